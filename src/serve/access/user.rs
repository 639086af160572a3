//! A user as it is stored: a name, the hash of a secret, and rights.

use serde::{Deserialize, Serialize};

use super::secret::Secret;
use super::topics;
use crate::base::limits::{PATTERNS_PER_RIGHT, TABLE_NAME_BYTES, USER_NAME_BYTES};
use crate::ingest::rules::Glob;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Read,
    /// It includes creating a table by writing to it.
    Write,
    /// Deleting, altering and dropping, and the other two. On every table it is also the right to manage the daemon.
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

/// Patterns of table names, and templates of topic filters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rights {
    pub read: Vec<Glob>,
    pub write: Vec<Glob>,
    pub admin: Vec<Glob>,
    /// If there are any, `write` holds only for what is published to them.
    pub publish: Vec<String>,
    pub subscribe: Vec<String>,
}

impl Rights {
    pub fn on_all_tables(rights: &[Right]) -> Rights {
        let all = |right| rights.contains(&right).then(|| Glob::from("*".to_owned())).into_iter().collect();
        Rights { read: all(Right::Read), write: all(Right::Write), admin: all(Right::Admin), ..Rights::default() }
    }

    /// The patterns of the tables on which a right holds outside MQTT.
    pub(super) fn tables(&self, right: Right) -> impl Iterator<Item = &Glob> {
        let own = match right {
            Right::Read => &self.read[..],
            Right::Write if self.publish.is_empty() => &self.write,
            Right::Write | Right::Admin => &[],
        };
        own.iter().chain(&self.admin)
    }

    pub(super) fn cover_all(&self, right: Right) -> bool {
        self.tables(right).any(Glob::matches_all)
    }

    fn check(&self) -> Result<(), String> {
        let (tables, topics) = ([&self.read, &self.write, &self.admin], [&self.publish, &self.subscribe]);
        let is_table_pattern = |pattern: &Glob| (1..=TABLE_NAME_BYTES).contains(&pattern.to_string().len());
        if *self == Rights::default() {
            Err("it has no right; give it read, write, admin, publish or subscribe".into())
        } else if tables.map(Vec::len).into_iter().chain(topics.map(Vec::len)).any(|len| len > PATTERNS_PER_RIGHT) {
            Err(format!("a right has more than {PATTERNS_PER_RIGHT} tables or topics; use a wildcard"))
        } else if !tables.into_iter().flatten().all(is_table_pattern) {
            Err(format!("a table's name has 1 to {TABLE_NAME_BYTES} bytes"))
        } else if !self.publish.is_empty() && !self.admin.is_empty() {
            Err("an admin may write any series, so it cannot be held to topics".into())
        } else if !self.publish.is_empty() && self.write.is_empty() {
            Err("it may publish, so say which tables it may write".into())
        } else {
            topics.into_iter().flatten().try_for_each(|template| topics::check_template(template))
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: String,
    /// Without one, only a client certificate in its name identifies it.
    #[serde(default)]
    pub secret: Option<Secret>,
    pub rights: Rights,
}

impl User {
    pub fn check(&self) -> Result<(), String> {
        let User { name, secret, rights } = self;
        // The first three would widen a topic template, and a colon ends the name in Basic credentials.
        let is_special = |c: char| ['/', '+', '#', ':'].contains(&c) || c.is_control();
        // A spreadsheet takes some other first characters for the start of a formula.
        let is_plain = name.starts_with(|c: char| c.is_alphanumeric() || c == '_') && name.trim() == name;
        if name.len() > USER_NAME_BYTES || name.contains(is_special) || !is_plain {
            return Err(format!(
                "{name:.80?} cannot be a user's name: that starts with a letter or digit, and has at most \
                 {USER_NAME_BYTES} bytes and none of / + # :"
            ));
        }
        secret.iter().try_for_each(Secret::check).and(rights.check()).map_err(|why| format!("user {name:?}: {why}"))
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Add(Vec<User>),
    /// Adds them, in the place of any that have their names.
    Replace(Vec<User>),
    Revoke(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub struct Listing {
    pub users: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// `token`, `password` or `certificate`.
    pub secret: String,
    pub rights: Rights,
}
