//! Where readings go: to a readings table, or through a rowkey template to a plain one.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::database::{Database, TableError};
use super::readings::Readings;
use super::settings::{TableSettings, risks_of, schema_for};
use super::template::{FAMILIES, Template, Templated, TemplatedWriter, shared_row_warning};
use crate::store::{Schema, Table, TableKind};

#[derive(Clone)]
pub enum Destination {
    Readings(Arc<Readings>),
    /// It is looked up for each batch, since truncating a plain table replaces it.
    Templated(String),
}

/// By name. An entry is for one table, and not for a later one of that name.
pub(super) type TemplatedTables = Mutex<BTreeMap<String, (Weak<Table>, Arc<Templated>)>>;

impl Destination {
    pub fn name(&self) -> &str {
        match self {
            Destination::Readings(table) => &table.store.name,
            Destination::Templated(name) => name,
        }
    }
}

impl Database {
    pub fn destination(&self, name: &str) -> Option<Destination> {
        let templated = || self.templated(name).map(|_| Destination::Templated(name.into()));
        self.table(name).map(Destination::Readings).or_else(templated)
    }

    /// Waits for the disk if the table is new.
    pub fn destination_or_create(&self, name: &str) -> Result<Destination, TableError> {
        let created = || self.table_or_create(name).map(Destination::Readings);
        self.destination(name).map_or_else(|| created().or_else(|error| self.destination(name).ok_or(error)), Ok)
    }

    pub fn templated(&self, name: &str) -> Option<Arc<Templated>> {
        self.templated_of(&self.any_table(name)?)
    }

    /// `None` unless the table has a template.
    pub fn templated_writer(&self, name: &str) -> Option<TemplatedWriter> {
        let table = self.any_table(name)?;
        self.templated_of(&table).map(|shared| TemplatedWriter::new(table, shared))
    }

    fn templated_of(&self, table: &Arc<Table>) -> Option<Arc<Templated>> {
        let mut known = self.templated.lock();
        if let Some((_, shared)) = known.get(&table.name).filter(|(its, _)| its.as_ptr() == Arc::as_ptr(table)) {
            return Some(shared.clone());
        }
        let shared = Arc::new(Templated::new(table, Template::of(&table.schema())?));
        known.retain(|_, (table, _)| table.strong_count() > 0);
        known.insert(table.name.clone(), (Arc::downgrade(table), shared.clone()));
        Some(shared)
    }

    /// If there is a plain table of this name, what to tell whoever took it for a readings table.
    pub fn why_not_readings(&self, name: &str) -> Option<String> {
        let schema = self.any_table(name).map(|table| table.schema()).filter(|it| it.kind == TableKind::Plain)?;
        let cause = match schema.rowkey {
            Some(_) => "has a rowkey template, so it holds rows and not series",
            None => "is a plain table, which holds rows and not readings",
        };
        Some(format!("table {name:?} {cause}; read it with scan or get in `saltern shell`, or over REST or Thrift"))
    }

    /// How different readings may share a row, by the schemas, and where they have been seen to.
    pub fn rowkey_warnings(&self) -> Vec<String> {
        let mut warnings = risks_of(&self.settings.lock());
        for (name, (table, shared)) in self.templated.lock().iter() {
            let is_there = table.upgrade().is_some_and(|table| table.check_exists().is_ok());
            warnings.extend(shared.shared_row.get().filter(|_| is_there).map(|row| shared_row_warning(name, row)));
        }
        warnings
    }

    /// A template is in every rowkey, so a table keeps the one that it was created with, or its lack of one.
    pub(super) fn check_templates(&self, settings: &[TableSettings]) -> Result<(), TableError> {
        for table in self.all_tables() {
            let (name, wanted) = (&table.name, Template::of(&schema_for(&table.name, settings)));
            let has = match (Template::of(&table.schema()), &wanted) {
                (Some(actual), Some(wanted)) if actual != *wanted => format!("has the rowkey {actual}"),
                (None, Some(_)) if settings.iter().any(|entry| entry.name == *name) => "has no rowkey template".into(),
                (None, Some(_)) => {
                    tracing::warn!(
                        "table {name:?} is older than the rowkey template that fits its name, and stays without"
                    );
                    continue;
                }
                _ => continue,
            };
            let wanted = wanted.map(|wanted| wanted.to_string()).unwrap_or_default();
            let why = format!("table {name:?} {has}, which cannot be changed to {wanted}; use a table of another name");
            return Err(TableError::Invalid(why));
        }
        Ok(())
    }

    /// Gives plain tables their `region_size` and those with templates their `ttl`, and points out what is risky.
    pub(super) fn apply_to_plain(&self, settings: &[TableSettings]) -> Result<(), TableError> {
        for table in self.all_tables().into_iter().filter(|table| table.schema().kind == TableKind::Plain) {
            let (mut schema, wanted) = (Schema::clone(&table.schema()), schema_for(&table.name, settings));
            let has_template = schema.rowkey.is_some();
            let families = schema.families.iter_mut().filter(|it| has_template && FAMILIES.contains(&it.name.as_str()));
            families.for_each(|family| family.ttl = wanted.families[0].ttl);
            self.store.alter_table(&table, Schema { region_bytes: wanted.region_bytes, ..schema })?;
        }
        risks_of(settings).iter().for_each(|risk| tracing::warn!("{risk}"));
        Ok(())
    }
}
