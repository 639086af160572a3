//! Creating, describing, changing and dropping tables.

use std::sync::Arc;

use super::error::{Result, RowsError, invalid};
use super::family::FamilySpec;
use super::mutate::check_rowkey;
use super::{Rows, check_enabled, off_reactor};
use crate::base::limits::{FAMILIES, FAMILIES_EVER, REGIONS};
use crate::base::time::TimeRange;
use crate::store::{Batch, Family, Key, RegionStatus, Table, TableKind, Tombstone};
use crate::table::{Database, template};

/// The series of a readings table that one batch empties.
const SERIES_PER_BATCH: u32 = 4_096;

#[derive(Clone, Debug)]
pub struct Description {
    pub enabled: bool,
    pub kind: TableKind,
    /// Sorted by name.
    pub families: Vec<Family>,
}

#[derive(Clone, Debug)]
pub enum Alteration {
    /// Adds a family, or changes the options named and keeps the others.
    Set(FamilySpec),
    /// Adds a family, or sets the options named and puts the others back to their defaults. Its cells stay.
    Replace(FamilySpec),
    Drop(String),
}

impl Rows {
    /// Sorted.
    pub fn names(&self) -> Vec<String> {
        self.database.all_tables().iter().map(|table| table.name.clone()).collect()
    }

    pub fn describe(&self, name: &str) -> Result<Description> {
        let table = self.table(name)?;
        Ok(Description { enabled: !table.is_disabled(), kind: table.schema().kind, families: families_of(&table) })
    }

    /// In key order.
    pub fn regions(&self, name: &str) -> Result<Vec<RegionStatus>> {
        Ok(self.table(name)?.region_statuses())
    }

    /// Creates a plain table. Each of `splits`, in any order, starts a region.
    pub async fn create(&self, name: &str, families: &[FamilySpec], mut splits: Vec<Vec<u8>>) -> Result<()> {
        let families = families.iter().map(|spec| spec.applied_to(None)).collect::<Result<Vec<_>>>()?;
        check_families(&families)?;
        check_region_count(splits.len() + 1)?;
        splits.iter().try_for_each(|key| check_rowkey(key))?;
        splits.sort();
        if let Some([key, _]) = splits.array_windows().find(|[one, next]| one == next) {
            return invalid(format!("the split key {} is given twice", key.escape_ascii()));
        }
        let (database, name) = (self.database.clone(), name.to_owned());
        off_reactor(move || database.create_plain(&name, families, &splits)?.map(drop).ok_or(RowsError::Exists(name)))
            .await
    }

    /// Makes all of the changes or none. Raising VERSIONS first rewrites the family's files.
    pub async fn alter(&self, name: &str, alterations: Vec<Alteration>) -> Result<()> {
        self.administer(name, move |database, table| {
            let schema = table.schema();
            if schema.kind != TableKind::Plain {
                return invalid(format!("table {} holds readings: its settings are in the schema files", table.name));
            }
            let mut families = families_of(table);
            alterations.iter().try_for_each(|alteration| alteration.apply(table, &mut families))?;
            let is_dropped = |name: &str| alterations.iter().any(|it| matches!(it, Alteration::Drop(it) if it == name));
            if let Some(Family { name, .. }) = families.iter().find(|family| is_dropped(&family.name)) {
                return invalid(format!("family {name} cannot be dropped and added at once; drop it first"));
            }
            check_families(&families)?;
            let kept = |all: &[Family]| {
                template::FAMILIES.map(|name| all.iter().find(|it| it.name == name).map(|it| (it.versions, it.ttl)))
            };
            if schema.rowkey.is_some() && kept(&families) != kept(&schema.families) {
                return invalid(
                    "with a rowkey template, cf and tag keep all versions, and a schema file gives their ttl",
                );
            }
            let added = families.iter().filter(|it| schema.family_named(it.name.as_bytes()).is_none()).count();
            if schema.families.len() + added > FAMILIES_EVER {
                return invalid(format!("a table can have had {FAMILIES_EVER} families since it was last truncated"));
            }
            Ok(database.store.set_families(table, &families)?)
        })
        .await
    }

    /// Repeating it is harmless.
    pub async fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        self.administer(name, move |database, table| Ok(database.store.set_disabled(table, !enabled)?)).await
    }

    /// The table must be disabled.
    pub async fn drop(&self, name: &str) -> Result<()> {
        self.administer(name, |database, table| match table.is_disabled() {
            true => Ok(database.drop_table(&table.name)?),
            false => Err(RowsError::Enabled(table.name.clone())),
        })
        .await
    }

    /// Empties a table, enabled or not, and leaves it enabled. A readings table always keeps its regions.
    pub async fn truncate(&self, name: &str, keep_splits: bool) -> Result<()> {
        if let Some(readings) = self.database.table(name) {
            let (everything, series) = (Tombstone { column: None, range: TimeRange::ALL }, readings.series_count());
            for first in (0..series).step_by(SERIES_PER_BATCH as usize) {
                let mut batch = Batch::default();
                (first..series)
                    .take(SERIES_PER_BATCH as usize)
                    .for_each(|id| batch.delete(Key::Interned(id), &everything));
                self.commit(readings.store.clone(), batch).await?;
            }
            return self.set_enabled(name, true).await;
        }
        self.administer(name, move |database, table| {
            let starts = table.region_statuses().into_iter().skip(1).map(|region| region.keys.start);
            let splits: Vec<_> = starts.filter(|_| keep_splits).collect();
            Ok(database.store.truncate_table(table, &splits)?)
        })
        .await
    }

    /// All tables share the WAL, and so are flushed together.
    pub async fn flush(&self, name: &str) -> Result<()> {
        let (_, store) = (self.enabled_table(name)?, self.database.store.clone());
        off_reactor(move || Ok(store.flush()?)).await
    }

    /// A major compaction of a table or of one family, with what is in the memstores. It returns when it is done.
    pub async fn compact(&self, name: &str, family: Option<&str>) -> Result<()> {
        let (table, store) = (self.enabled_table(name)?, self.database.store.clone());
        let place = |name: &[u8]| table.schema().family_named(name).ok_or(RowsError::unknown_family(&table, name));
        let family = family.map(|name| place(name.as_bytes())).transpose()?;
        off_reactor(move || Ok(store.flush().and_then(|()| store.compact_table(&table, family))?)).await
    }

    /// Makes `key` the first of a region. Without one, it halves each region that has rows enough.
    pub async fn split(&self, name: &str, key: Option<Vec<u8>>) -> Result<()> {
        key.iter().try_for_each(|key| check_rowkey(key))?;
        self.administer(name, move |database, table| {
            check_enabled(table)?;
            let keys = match key {
                Some(key) => vec![key],
                None => database.store.flush().and_then(|()| table.middle_keys())?,
            };
            check_region_count(table.region_statuses().len() + keys.len())?;
            Ok(keys.iter().try_for_each(|key| database.store.split(table, key))?)
        })
        .await
    }

    async fn administer(
        &self,
        name: &str,
        change: impl FnOnce(&Database, &Arc<Table>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (rows, name) = (self.clone(), name.to_owned());
        off_reactor(move || {
            let _altering = rows.database.altering.lock();
            change(&rows.database, &rows.table(&name)?)
        })
        .await
    }
}

impl Alteration {
    fn apply(&self, table: &Table, families: &mut Vec<Family>) -> Result<()> {
        let (Alteration::Set(FamilySpec { name, .. })
        | Alteration::Replace(FamilySpec { name, .. })
        | Alteration::Drop(name)) = self;
        let existing = families.iter().position(|family| family.name == *name).map(|index| families.remove(index));
        match self {
            Alteration::Set(spec) => families.push(spec.applied_to(existing.as_ref())?),
            Alteration::Replace(spec) => families.push(spec.applied_to(None)?),
            Alteration::Drop(_) if existing.is_none() => return Err(RowsError::unknown_family(table, name.as_bytes())),
            Alteration::Drop(_) => {}
        }
        Ok(())
    }
}

fn families_of(table: &Table) -> Vec<Family> {
    let mut families: Vec<Family> = table.schema().live_families().map(|(_, family)| family.clone()).collect();
    families.sort_by(|a, b| a.name.cmp(&b.name));
    families
}

fn check_families(families: &[Family]) -> Result<()> {
    if !(1..=FAMILIES).contains(&families.len()) {
        return invalid(format!("a table has from 1 to {FAMILIES} column families"));
    }
    let is_repeated = |&(index, family): &(usize, &Family)| families[..index].iter().any(|it| it.name == family.name);
    let repeated = families.iter().enumerate().find(is_repeated);
    repeated.map_or(Ok(()), |(_, family)| invalid(format!("the family {} is given twice", family.name)))
}

fn check_region_count(regions: usize) -> Result<()> {
    if regions > REGIONS { invalid(format!("a table can be cut into at most {REGIONS} regions")) } else { Ok(()) }
}
