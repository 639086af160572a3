//! Which tables a statement means. A database is a table, and each further retention policy the table `database/policy`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::measurement::Measurement;
use super::syntax::Measurements;
use super::{Result, refuse};
use crate::base::limits::MIB;
use crate::base::time::Time;
use crate::query::meter::{Claim, Meter};
use crate::table::{DEFAULT_TABLE, Database, Readings};

pub const DEFAULT_POLICY: &str = "autogen";

pub fn table_name(database: &str, policy: Option<&str>) -> String {
    let database = if database.is_empty() { DEFAULT_TABLE } else { database };
    match policy.filter(|policy| !["", "default", DEFAULT_POLICY].contains(policy)) {
        Some(policy) => format!("{database}/{policy}"),
        None => database.strip_suffix("/autogen").unwrap_or(database).into(),
    }
}

/// A table's database and retention policy.
pub fn split_table_name(table: &str) -> (&str, &str) {
    table.split_once('/').unwrap_or((table, DEFAULT_POLICY))
}

/// What holds for all the statements of a request.
pub struct Scope {
    pub database: Arc<Database>,
    /// The request's `db` and `rp`, for statements that name none.
    pub default_database: String,
    pub default_policy: Option<String>,
    pub now: Time,
    /// Whether the caller may learn of a table.
    pub is_visible: Box<dyn Fn(&str) -> bool + Send + Sync>,
    pub meter: Arc<Meter>,
}

/// What a source that names no retention policy means.
#[derive(Clone, Copy, PartialEq)]
pub enum Policies {
    Default,
    All,
}

impl Scope {
    pub fn new(database: Arc<Database>, name: Option<String>, default_policy: Option<String>) -> Scope {
        let (default_database, now) = (table_name(&name.unwrap_or_default(), None), database.store.time().now());
        Scope {
            meter: Meter::new(&database),
            database,
            default_database,
            default_policy,
            now,
            is_visible: Box::new(|_| true),
        }
    }

    pub fn visible_tables(&self) -> Vec<Arc<Readings>> {
        self.database.tables().into_iter().filter(|table| (self.is_visible)(&table.store.name)).collect()
    }

    /// The tables of all of a database's retention policies.
    pub fn tables_of(&self, database: &str) -> Vec<Arc<Readings>> {
        let mut tables = self.visible_tables();
        tables.retain(|table| table.store.name == database || split_table_name(&table.store.name).0 == database);
        tables
    }

    pub fn existing_tables_of(&self, database: &str) -> Result<Vec<Arc<Readings>>> {
        let tables = self.tables_of(database);
        let why = || self.why_not_readings(database).unwrap_or_else(|| format!("database not found: {database}"));
        if tables.is_empty() { refuse(why()) } else { Ok(tables) }
    }

    fn why_not_readings(&self, table: &str) -> Option<String> {
        self.database.why_not_readings(table).filter(|_| (self.is_visible)(table))
    }

    fn tables(&self, source: &Measurements, policies: Policies) -> Result<Vec<Arc<Readings>>> {
        let database = source.database.as_ref().unwrap_or(&self.default_database);
        if policies == Policies::All && source.policy.is_none() {
            return self.existing_tables_of(database);
        }
        let policy = source.policy.as_deref().or(self.default_policy.as_deref());
        let name = table_name(database, policy);
        match self.database.table(&name).filter(|_| (self.is_visible)(&name)) {
            Some(table) => Ok(vec![table]),
            None if let Some(why) = self.why_not_readings(&name) => refuse(why),
            None => match self.existing_tables_of(database).map(|_| split_table_name(&name).1)? {
                DEFAULT_POLICY => Ok(Vec::new()),
                policy => refuse(format!("retention policy not found: {policy}")),
            },
        }
    }

    /// The measurements that any of `sources` names, each once, sorted by name.
    pub fn measurements<'a>(
        &self,
        sources: impl IntoIterator<Item = &'a Measurements>,
        policies: Policies,
    ) -> Result<Vec<Measurement>> {
        let mut found = BTreeMap::new();
        for source in sources {
            for table in self.tables(source, policies)? {
                self.meter.check()?;
                let matching =
                    |all: &BTreeMap<String, _>| all.keys().filter(|it| source.names.matches(it)).cloned().collect();
                for name in source.names.names().cloned().unwrap_or_else(|| table.tag_keys(matching)) {
                    found.insert(
                        (name.clone(), table.store.name.clone()),
                        Measurement::new(table.clone(), name, self.meter.clone()),
                    );
                }
            }
        }
        Ok(found.into_values().collect())
    }

    pub fn allowance(&self) -> Allowance {
        let whole = self.database.budget.query();
        Allowance { left: whole, whole, claim: self.meter.claim().into() }
    }
}

/// The memory that a statement may still take. A clone is for a stage whose memory is free again when it is over.
#[derive(Clone)]
pub struct Allowance {
    pub left: usize,
    whole: usize,
    /// Covers the most that the statement has taken at any stage.
    claim: Arc<Claim>,
}

impl Allowance {
    pub fn meter(&self) -> &Arc<Meter> {
        &self.claim.meter
    }

    pub fn spend(&mut self, bytes: usize, on_what: &str) -> Result<()> {
        let Some(left) = self.left.checked_sub(bytes) else {
            let mebibytes = self.whole / MIB;
            return refuse(format!(
                "{on_what} would take more than the {mebibytes} MiB that a query may use; ask for less, or raise --memory"
            ));
        };
        self.left = left;
        self.claim.cover(self.whole - left)
    }
}
