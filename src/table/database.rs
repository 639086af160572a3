//! All the tables of one store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::{Mutex, RwLock};

use super::catalog::CatalogBudget;
use super::destination::TemplatedTables;
use super::latest::LatestCache;
use super::notes::Notes;
use super::readings::Readings;
use super::rowkey::split_keys;
use super::settings::{TableSettings, check_table_name, is_evictable, schema_for};
use super::template::Template;
use crate::base::limits::{Budget, TABLES};
use crate::store::{self, Family, Schema, Store, Table, TableKind};

pub const DEFAULT_TABLE: &str = "readings";

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    /// Asking again will not help.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] store::Error),
}

pub struct Database {
    pub store: Arc<Store>,
    pub notes: Notes,
    pub budget: Budget,
    /// Held by whoever decides on a change to a table from its families or its state, until the change is made.
    pub altering: Mutex<()>,
    /// What running queries have claimed of [`Budget::query`].
    pub query_bytes: Arc<AtomicUsize>,
    tables: RwLock<BTreeMap<String, Arc<Readings>>>,
    /// Held while a table is created, altered or dropped.
    pub(super) settings: Mutex<Vec<TableSettings>>,
    pub(super) templated: TemplatedTables,
    catalog_budget: CatalogBudget,
    latest_cache: Arc<LatestCache>,
    /// How many regions a new table starts with.
    regions: usize,
}

impl Database {
    pub fn open(
        mut store: Store,
        budget: Budget,
        regions: usize,
        settings: Vec<TableSettings>,
    ) -> Result<Database, TableError> {
        super::crowding::forget_dead_series(&mut store, budget.catalogs());
        let database = Database {
            notes: Notes::open(&store)?,
            budget,
            altering: Mutex::default(),
            query_bytes: Arc::default(),
            store: Arc::new(store),
            tables: RwLock::default(),
            settings: Mutex::default(),
            templated: Mutex::default(),
            catalog_budget: CatalogBudget::new(budget.catalogs()),
            latest_cache: LatestCache::new(budget.latest_cache()),
            regions,
        };
        database.store.tables().into_iter().for_each(|table| drop(database.adopt(table)));
        database.apply_settings(settings)?;
        database.destination_or_create(DEFAULT_TABLE)?;
        Ok(database)
    }

    pub fn table(&self, name: &str) -> Option<Arc<Readings>> {
        self.tables.read().get(name).cloned()
    }

    pub fn tables(&self) -> Vec<Arc<Readings>> {
        self.tables.read().values().cloned().collect()
    }

    /// Waits for the disk if the table is new.
    pub fn table_or_create(&self, name: &str) -> Result<Arc<Readings>, TableError> {
        if let Some(table) = self.table(name) {
            return Ok(table);
        }
        check_table_name(name).map_err(TableError::Invalid)?;
        let settings = self.settings.lock();
        if let Some(table) = self.table(name) {
            return Ok(table);
        }
        self.check_room_for(name)?;
        let schema = schema_for(name, &settings);
        let splits = match Template::of(&schema) {
            Some(template) => template.split_keys(),
            None => salt_buckets(&schema).map_or(Vec::new(), |buckets| split_keys(buckets, self.regions)),
        };
        let table = self.store.create_table(name, schema, &splits)?;
        self.adopt(table).ok_or_else(|| TableError::Invalid(self.why_not_readings(name).unwrap_or_default()))
    }

    /// Creates a plain table, cut into regions at `splits`, which are sorted. Gives `None` if the name is taken.
    pub fn create_plain(
        &self,
        name: &str,
        families: Vec<Family>,
        splits: &[Vec<u8>],
    ) -> Result<Option<Arc<Table>>, TableError> {
        check_table_name(name).map_err(TableError::Invalid)?;
        let settings = self.settings.lock();
        if self.store.table(name).is_some() {
            return Ok(None);
        }
        self.check_room_for(name)?;
        let schema = Schema { kind: TableKind::Plain, families, ..schema_for(name, &settings) };
        if schema.rowkey.is_some() {
            let why = format!("a schema file gives table {name:?} a rowkey template, so its first reading creates it");
            return Err(TableError::Invalid(why));
        }
        Ok(Some(self.store.create_table(name, schema, splits)?))
    }

    /// A table of either kind, unless it is one of the daemon's own.
    pub fn any_table(&self, name: &str) -> Option<Arc<Table>> {
        self.store.table(name).filter(|table| is_users(table))
    }

    /// The tables of both kinds by name, but not the daemon's own.
    pub fn all_tables(&self) -> Vec<Arc<Table>> {
        self.store.tables().into_iter().filter(|table| is_users(table)).collect()
    }

    fn check_room_for(&self, name: &str) -> Result<(), TableError> {
        if self.store.table(name).is_none() && self.all_tables().len() >= TABLES {
            return Err(TableError::Invalid(format!(
                "cannot create table {name:?}: there are {TABLES} tables already"
            )));
        }
        Ok(())
    }

    /// Drops a table, if there is one. The default table cannot be dropped: the listeners hold it for good.
    pub fn drop_table(&self, name: &str) -> Result<(), TableError> {
        check_table_name(name).map_err(TableError::Invalid)?;
        if name == DEFAULT_TABLE {
            return Err(TableError::Invalid(format!("table {name:?} can be emptied, but not dropped")));
        }
        let _settings = self.settings.lock();
        // A write that comes from now on waits for the lock above, and then creates a new table.
        let table = self.tables.write().remove(name);
        table.inspect(|table| table.latest.clear());
        Ok(self.store.drop_table(name)?)
    }

    /// How long a table of this name keeps readings, or would if it were created. `None` is for ever.
    pub fn ttl_of(&self, name: &str) -> Option<i64> {
        schema_for(name, &self.settings.lock()).families[0].ttl
    }

    fn adopt(&self, table: Arc<Table>) -> Option<Arc<Readings>> {
        let buckets = salt_buckets(&table.schema())?;
        let readings = Arc::new(Readings::open(table, buckets, &self.catalog_budget.share(), &self.latest_cache));
        self.tables.write().insert(readings.store.name.clone(), readings.clone());
        Some(readings)
    }

    /// Puts settings in force, for the tables that exist too. Those keep their salt, which is in every rowkey.
    pub fn apply_settings(&self, settings: Vec<TableSettings>) -> Result<(), TableError> {
        let mut current = self.settings.lock();
        for TableSettings { name, salt_buckets: wanted, .. } in &settings {
            let actual = self.table(name).and_then(|table| salt_buckets(&table.store.schema()));
            if let Some((wanted, actual)) = wanted.zip(actual).filter(|(wanted, actual)| wanted != actual) {
                let reason = format!("table {name:?} has {actual} salt buckets, which cannot be changed to {wanted}");
                return Err(TableError::Invalid(reason));
            }
        }
        self.check_templates(&settings)?;
        self.apply_to_plain(&settings)?;
        for table in self.tables() {
            let (old, new) = (table.store.schema(), schema_for(&table.store.name, &settings));
            let families = vec![Family { ttl: new.families[0].ttl, ..old.families[0].clone() }];
            let new = Schema { families, region_bytes: new.region_bytes, ..(*old).clone() };
            if *old != new {
                self.store.alter_table(&table.store, new)?;
                table.latest.clear();
            }
        }
        let evictable = settings.clone();
        self.store.set_evictable(move |table| is_evictable(&table.name, &evictable));
        *current = settings;
        Ok(())
    }
}

fn is_users(table: &Table) -> bool {
    !table.name.starts_with('_')
}

fn salt_buckets(schema: &Schema) -> Option<u16> {
    if let TableKind::Readings { salt_buckets } = schema.kind { Some(salt_buckets) } else { None }
}
