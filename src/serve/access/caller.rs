//! Who is at the other end, and what they may do.

use std::sync::Arc;

use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::topics::Topics;
use super::user::{Right, Rights};
use crate::ingest::Permit;
use crate::ingest::rules::Glob;
use crate::query::rows::Rows;

/// It is cheap to clone, and its rights never change: a change of rights revokes it.
#[derive(Clone)]
pub struct Caller(Arc<Identity>);

struct Identity {
    standing: Standing,
    rights: Arc<Rights>,
    revoked: CancellationToken,
}

pub(super) enum Standing {
    User(Arc<str>),
    /// `has_users` is cancelled once credentials could give it more.
    Anonymous {
        has_users: CancellationToken,
    },
    /// Its credentials are missing or wrong, as this says.
    Stranger(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The credentials are missing or wrong: HTTP's 401.
    #[error("{0}")]
    Unknown(String),
    /// The caller is known, and has too few rights: HTTP's 403.
    #[error("{0}")]
    Forbidden(String),
}

impl Caller {
    pub(super) fn new(standing: Standing, rights: Arc<Rights>, revoked: CancellationToken) -> Caller {
        Caller(Arc::new(Identity { standing, rights, revoked }))
    }

    pub(super) fn stranger(why: &'static str) -> Caller {
        Caller::new(Standing::Stranger(why), Arc::default(), CancellationToken::new())
    }

    /// `None` unless it is a user.
    pub fn name(&self) -> Option<&Arc<str>> {
        if let Standing::User(name) = &self.0.standing { Some(name) } else { None }
    }

    pub fn rights(&self) -> &Arc<Rights> {
        &self.0.rights
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.0.standing, Standing::Anonymous { .. })
    }

    pub fn is_stranger(&self) -> bool {
        matches!(self.0.standing, Standing::Stranger(_))
    }

    pub fn is_same(&self, other: &Caller) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn may(&self, right: Right, table: &str) -> bool {
        self.0.rights.tables(right).any(|pattern| pattern.matches_table(table))
    }

    pub fn may_on_all(&self, right: Right) -> bool {
        self.0.rights.cover_all(right)
    }

    /// Whether it may learn that a table exists. Lists of tables are filtered by this.
    pub fn knows(&self, table: &str) -> bool {
        self.may(Right::Read, table) || self.may(Right::Write, table)
    }

    pub fn require(&self, right: Right, table: &str) -> Result<(), Refusal> {
        self.refuse_unless(self.may(right, table), || format!("{} table {table:?}", right.name()))
    }

    /// In a plain table a delete is a write. Deleting readings takes the same right as in the rest of the API.
    pub fn require_to_delete(&self, rows: &Rows, table: &str) -> Result<(), Refusal> {
        self.require(Right::Write, table)?;
        if rows.holds_readings(table) { self.require(Right::Admin, table) } else { Ok(()) }
    }

    /// For what concerns the whole daemon.
    pub fn require_on_all(&self, right: Right) -> Result<(), Refusal> {
        self.refuse_unless(self.may_on_all(right), || format!("{} all tables", right.name()))
    }

    /// For what is then narrowed to the caller's own tables.
    pub fn require_on_some(&self, right: Right) -> Result<(), Refusal> {
        self.refuse_unless(self.0.rights.tables(right).next().is_some(), || format!("{} any table", right.name()))
    }

    /// Refuses only a stranger.
    pub fn require_admission(&self) -> Result<(), Refusal> {
        self.refuse_unless(!self.is_stranger(), String::new)
    }

    fn refuse_unless(&self, is_allowed: bool, action: impl FnOnce() -> String) -> Result<(), Refusal> {
        Err(match &self.0.standing {
            _ if is_allowed => return Ok(()),
            Standing::User(name) => Refusal::Forbidden(format!("user {name:?} may not {}", action())),
            Standing::Anonymous { has_users } if has_users.is_cancelled() => {
                Refusal::Unknown(format!("credentials are needed to {}", action()))
            }
            Standing::Anonymous { .. } => {
                Refusal::Forbidden(format!("this listener does not allow anyone to {}; see --anonymous", action()))
            }
            Standing::Stranger(why) => Refusal::Unknown((*why).into()),
        })
    }

    /// Completes when its user is revoked or replaced or, if it needed no credentials, when the first user is added.
    pub fn revoked(&self) -> WaitForCancellationFutureOwned {
        // A token of its own, so that the connections of one caller do not share a lock each time that they wait.
        self.0.revoked.child_token().cancelled_owned()
    }

    pub fn is_revoked(&self) -> bool {
        self.0.revoked.is_cancelled()
    }

    pub(super) fn revoke(&self) {
        self.0.revoked.cancel();
    }

    pub fn topics_to_publish(&self) -> Topics {
        self.topics(self.require_on_some(Right::Write).is_ok(), &self.0.rights.publish)
    }

    /// A topic may feed any table, so only a reader of all of them needs no topic rights.
    pub fn topics_to_subscribe(&self) -> Topics {
        self.topics(self.0.rights.subscribe.is_empty() && self.may_on_all(Right::Read), &self.0.rights.subscribe)
    }

    fn topics(&self, has_all: bool, templates: &[String]) -> Topics {
        if has_all { Topics::All } else { Topics::of(templates, self.name().map_or("", |name| name)) }
    }

    /// What its MQTT messages may become, unless that is anything.
    pub fn permit(&self) -> Option<Permit> {
        let Rights { write, admin, publish, .. } = &*self.0.rights;
        let tables: Vec<Glob> = write.iter().chain(admin).cloned().collect();
        let owner = self.name().filter(|_| !publish.is_empty()).map(|name| name.to_string());
        (!self.may_on_all(Right::Write)).then_some(Permit { tables, owner })
    }
}
