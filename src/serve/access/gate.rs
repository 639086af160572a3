//! Whom one listener lets in.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use ipnet::IpNet;
use tokio_util::sync::CancellationToken;

use super::caller::{Caller, Standing};
use super::origin::{check_host, check_origin};
use super::user::{Right, Rights};
use super::users::Users;
use crate::serve::incidents::Incidents;

/// What those without credentials may do: `read+write@10.0.0.0/8+fd00::/8`. The rights default to write.
#[derive(Clone, Debug)]
pub struct Grant {
    rights: Vec<Right>,
    /// None means any address.
    ranges: Vec<IpNet>,
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Grant, String> {
        let (rights, ranges) = text.split_once('@').map_or((text, None), |(rights, ranges)| (rights, Some(ranges)));
        let right = |name: &str| {
            let found = Right::ALL.into_iter().find(|right| right.name() == name);
            found.ok_or(format!("{name:?} is not one of read, write and admin"))
        };
        let range = |text: &str| {
            let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            range.map_err(|_| format!("{text:?} is not an address or a range such as 10.0.0.0/8"))
        };
        Ok(Grant {
            rights: if rights.is_empty() { "write" } else { rights }.split('+').map(right).collect::<Result<_, _>>()?,
            ranges: ranges.into_iter().flat_map(|ranges| ranges.split('+')).map(range).collect::<Result<_, _>>()?,
        })
    }
}

/// What a client has sent to say who it is.
pub enum Credentials<'a> {
    /// A token, or `name:password`.
    Token(&'a [u8]),
    /// Either may be a token instead, and either may be empty.
    Password { name: &'a [u8], password: &'a [u8] },
}

pub struct Gate {
    pub users: Arc<Users>,
    /// The last whose ranges hold an address applies to it.
    anonymous: Vec<(Vec<IpNet>, Caller)>,
    /// Beside loopback's own, the names by which a browser on this machine may call the listener.
    host_names: Vec<String>,
    missing: Caller,
    wrong: Caller,
    failures: Incidents,
}

impl Gate {
    /// Without a grant, a listener `on_loopback` allows anyone anything until there is a user.
    pub fn new(users: Arc<Users>, grants: Vec<Grant>, on_loopback: bool, host_names: Vec<String>) -> Gate {
        let anyone = |rights: &[Right], revoked| {
            let standing = Standing::Anonymous { has_users: users.has_users.clone() };
            Caller::new(standing, Rights::on_all_tables(rights).into(), revoked)
        };
        let anonymous = if grants.is_empty() && on_loopback {
            vec![(Vec::new(), anyone(&Right::ALL, users.has_users.child_token()))]
        } else {
            grants.into_iter().map(|grant| (grant.ranges, anyone(&grant.rights, CancellationToken::new()))).collect()
        };
        let missing = Caller::stranger("credentials are needed: a token, a name and password, or a client certificate");
        let wrong = Caller::stranger("the credentials are wrong or revoked");
        Gate { users, anonymous, host_names, missing, wrong, failures: Incidents::default() }
    }
}

/// One connection, as far as it is known before it has said anything.
#[derive(Clone)]
pub struct Visitor {
    pub peer: SocketAddr,
    gate: Arc<Gate>,
    /// The name in its client certificate, which has been verified.
    certified: Option<Arc<str>>,
}

impl Visitor {
    pub fn new(gate: Arc<Gate>, peer: SocketAddr, certified: Option<Arc<str>>) -> Visitor {
        Visitor { peer: SocketAddr::new(peer.ip().to_canonical(), peer.port()), gate, certified }
    }

    /// Who it is by its certificate or its address alone.
    pub fn caller(&self) -> Caller {
        let Gate { users, anonymous, missing, .. } = &*self.gate;
        if let Some(name) = self.certified.as_ref().filter(|_| users.are_in_force()) {
            return users.named(name).unwrap_or_else(|| self.turn_away());
        }
        let holds = |ranges: &[IpNet]| ranges.is_empty() || ranges.iter().any(|it| it.contains(&self.peer.ip()));
        let granted = anonymous.iter().rfind(|(ranges, caller)| holds(ranges) && !caller.is_revoked());
        granted.map_or(missing, |(_, caller)| caller).clone()
    }

    /// Until there is a user, credentials are passed over: InfluxDB's clients cannot be told to send none.
    pub async fn sign_in(&self, credentials: Credentials<'_>) -> Caller {
        let users = &self.gate.users;
        let (name, password) = match credentials {
            _ if !users.are_in_force() => return self.caller(),
            Credentials::Token(b"") | Credentials::Password { name: b"", password: b"" } => return self.caller(),
            Credentials::Token(token) => match (users.with_token(token), memchr::memchr(b':', token)) {
                (None, Some(colon)) => (&token[..colon], &token[colon + 1..]),
                (found, _) => return found.unwrap_or_else(|| self.turn_away()),
            },
            Credentials::Password { name, password } => (name, password),
        };
        let text = String::from_utf8_lossy(name);
        let found = match users.with_token(password).or_else(|| users.with_token(name)) {
            // A name alone proves nothing, but devices send one with a certificate, or to be told apart.
            None if password.is_empty() && (self.certified.is_some() || users.named(&text).is_none()) => {
                Some(self.caller())
            }
            None => Box::pin(users.with_password(&text, password, self.peer.ip())).await,
            found => found,
        };
        found.unwrap_or_else(|| self.turn_away())
    }

    fn turn_away(&self) -> Caller {
        self.gate.failures.note(self.peer, "a client has wrong or revoked credentials");
        self.gate.wrong.clone()
    }

    /// Refuses a request that a web page from elsewhere has had a browser make, given its `Origin` and `Host`.
    pub fn check_browser(&self, origin: Option<&str>, host: &str, caller: &Caller) -> Result<(), String> {
        check_origin(origin, host)?;
        let is_trusted_for_its_place = caller.is_anonymous() && self.peer.ip().is_loopback();
        if is_trusted_for_its_place { check_host(host, &self.gate.host_names) } else { Ok(()) }
    }
}
