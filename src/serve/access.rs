//! Who may do what. On loopback anyone may do anything; beyond it, only what the user has granted.

use std::net::IpAddr;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Read,
    Write,
    /// Deleting, flushing and compacting.
    Admin,
}

impl Right {
    pub const ALL: [Right; 3] = [Right::Read, Right::Write, Right::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Right::Read => "read",
            Right::Write => "write",
            Right::Admin => "admin",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rights(u8);

impl Rights {
    pub const ALL: Rights = Rights(0b111);
    pub const WRITE: Rights = Rights(1 << Right::Write as u8);

    pub fn allow(self, right: Right) -> bool {
        self.0 & 1 << right as u8 != 0
    }
}

/// Names joined by `+`, such as `read+write`.
impl FromStr for Rights {
    type Err = String;

    fn from_str(text: &str) -> Result<Rights, String> {
        text.split('+').try_fold(Rights(0), |rights, name| {
            let right = Right::ALL.into_iter().find(|right| right.name() == name);
            Ok(Rights(rights.0 | 1 << right.ok_or(format!("{name:?} is not one of read, write and admin"))? as u8))
        })
    }
}

/// Refuses a request that a web page from elsewhere has had the user's browser make, given its `Origin` and `Host`.
///
/// A page can also point a name of its own at 127.0.0.1 and pass for the same origin. So if the listener's rights come
/// only from being on loopback, a browser must have called it by a loopback name.
pub fn check_origin(origin: Option<&str>, host: &str, from_browser: bool, trusts_loopback: bool) -> Result<(), String> {
    if let Some(origin) = origin.filter(|origin| origin.split_once("://").is_none_or(|(_, origin)| origin != host)) {
        return Err(format!("requests from a web page at another origin ({origin}) are refused"));
    }
    let name = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
    let is_loopback = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    if from_browser && trusts_loopback && !is_loopback && name != "localhost" {
        return Err(format!("a browser must call this listener localhost or 127.0.0.1, not {name}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_daemons_own_pages_may_call_it_from_a_browser() {
        let allowed = |origin, host, from_browser| check_origin(origin, host, from_browser, true).is_ok();
        assert!(allowed(None, "saltern.lan:8086", false));
        assert!(allowed(Some("http://localhost:8086"), "localhost:8086", true));
        assert!(allowed(None, "[::1]:8086", true));
        assert!(!allowed(Some("https://example.com"), "127.0.0.1:8086", true));
        assert!(!allowed(Some("null"), "127.0.0.1:8086", true));
        assert!(!allowed(None, "example.com:8086", true));
    }
}
