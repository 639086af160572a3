//! A table: its regions, and the routing of a batch's entries to their memstores.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use super::batch::{Change, Key, for_each_entry};
use super::context::Context;
use super::dictionary::Dictionary;
use super::dictionary_log::DictionaryLog;
use super::error::{Decoded, Error, Malformed, Result};
use super::file::StoreFile;
use super::file_name::FileName;
use super::manifest::{KeyRange, TableEntry};
use super::memstore::{Memstore, RunIndex};
use super::region::Region;
use super::schema::Schema;
use crate::base::time::TimeRange;

/// Sees each batch of a table, in WAL order, after it has become readable and before it is acknowledged.
pub trait Observer: Send + Sync {
    fn applied(&self, batch: &[u8], dictionary: &Dictionary);
    /// Old cells have been removed without a batch.
    fn evicted(&self) {}
}

pub struct Table {
    pub name: String,
    pub dictionary: Dictionary,
    pub(super) id: u64,
    pub(super) context: Arc<Context>,
    pub(super) schema: RwLock<Arc<Schema>>,
    /// In key order, with no gaps.
    pub(super) regions: RwLock<Arc<[Arc<Region>]>>,
    /// Taken only by whoever holds the journal.
    routes: Mutex<Routes>,
    pub(super) dictionary_log: Mutex<DictionaryLog>,
    observer: OnceLock<Arc<dyn Observer>>,
    /// Set with the journal and the node held.
    pub(super) dropped: AtomicBool,
    pub(super) disabled: AtomicBool,
}

/// Where writes go.
#[derive(Default)]
struct Routes {
    /// Each region's active memstore, until the next freeze.
    memstores: Vec<Arc<RwLock<Memstore>>>,
    /// By key id.
    keys: Vec<Route>,
}

#[derive(Clone, Copy)]
struct Route {
    /// The index of the key's region, until the next split.
    region: u32,
    /// Its run in that region's memstore, until the next freeze.
    run: RunIndex,
}

const UNKNOWN: u32 = u32::MAX;
const NO_ROUTE: Route = Route { region: UNKNOWN, run: UNKNOWN };

#[derive(Debug, serde::Serialize)]
pub struct RegionStatus {
    pub start: String,
    pub end: Option<String>,
    pub memstore_bytes: usize,
    pub files: usize,
    pub file_bytes: u64,
    /// The readings, rows and deletes written to it since the daemon started or the region was made.
    pub writes: u64,
    #[serde(skip)]
    pub id: u64,
    #[serde(skip)]
    pub keys: KeyRange,
}

/// One store file as a region lists it. After a split, two regions list the same file.
#[derive(Debug)]
pub struct FileStatus {
    pub name: String,
    /// An index into [`Table::region_statuses`].
    pub region: usize,
    pub family: usize,
    pub cell_times: TimeRange,
    /// Empty if there are no tombstones.
    pub tombstone_times: TimeRange,
}

impl Table {
    pub(super) fn new(
        context: &Arc<Context>,
        entry: TableEntry,
        regions: Vec<Arc<Region>>,
        dictionary: Dictionary,
        dictionary_log: DictionaryLog,
    ) -> Table {
        Table {
            name: entry.name,
            id: entry.id,
            context: context.clone(),
            schema: Arc::new(entry.schema).into(),
            regions: RwLock::new(regions.into()),
            routes: Mutex::default(),
            dictionary_log: dictionary_log.into(),
            dictionary,
            observer: OnceLock::new(),
            dropped: false.into(),
            disabled: entry.disabled.into(),
        }
    }

    /// Fails once the table has been dropped. Whoever still holds it then can read it, but not change it.
    pub fn check_exists(&self) -> Result<()> {
        if self.dropped.load(SeqCst) { Err(Error::Dropped { table: self.name.clone() }) } else { Ok(()) }
    }

    pub fn is_disabled(&self) -> bool {
        self.disabled.load(SeqCst)
    }

    pub fn schema(&self) -> Arc<Schema> {
        self.schema.read().clone()
    }

    /// A table has one observer, for good; later calls do nothing.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        self.observer.get_or_init(|| observer);
    }

    pub fn region_statuses(&self) -> Vec<RegionStatus> {
        let status = |region: &Arc<Region>| {
            let layers = region.layers();
            RegionStatus {
                start: region.keys.start.escape_ascii().to_string(),
                end: region.keys.end.as_ref().map(|end| end.escape_ascii().to_string()),
                memstore_bytes: layers.frozen.iter().chain([&layers.active]).map(|it| it.read().bytes()).sum(),
                files: layers.files.iter().map(Vec::len).sum(),
                file_bytes: region.file_bytes(),
                writes: region.writes.load(Relaxed),
                id: region.id,
                keys: region.keys.clone(),
            }
        };
        self.regions().iter().map(status).collect()
    }

    /// By region and family, oldest first.
    pub fn file_statuses(&self) -> Vec<FileStatus> {
        let mut statuses = Vec::new();
        for (region, layers) in self.regions().iter().map(|region| region.layers()).enumerate() {
            for (family, files) in layers.files.iter().enumerate() {
                statuses.extend(files.iter().map(|file| FileStatus {
                    name: FileName::Store(file.number).to_string(),
                    region,
                    family,
                    cell_times: file.root.cell_times,
                    tombstone_times: file.root.tombstone_times,
                }));
            }
        }
        statuses
    }

    pub(super) fn regions(&self) -> Arc<[Arc<Region>]> {
        self.regions.read().clone()
    }

    pub(super) fn manifest_entry(&self) -> TableEntry {
        let regions = self.regions().iter().map(|region| region.id).collect();
        let dictionary = Some(self.dictionary_log.lock().entry);
        let (name, schema) = (self.name.clone(), (*self.schema()).clone());
        TableEntry { id: self.id, name, schema, regions, dictionary, disabled: self.is_disabled() }
    }

    pub(super) fn dictionary_id(&self) -> u64 {
        self.dictionary_log.lock().entry.id
    }

    /// Each once, though two regions may list it.
    pub(super) fn files(&self) -> Vec<Arc<StoreFile>> {
        let mut files: Vec<_> = self.regions().iter().flat_map(|region| region.layers().files.concat()).collect();
        files.sort_unstable_by_key(|file| file.number);
        files.dedup_by_key(|file| file.number);
        files
    }

    pub(super) fn note_eviction(&self) {
        self.observer.get().inspect(|observer| observer.evicted());
    }

    /// The bytes of a key, and its family.
    pub(super) fn resolve<'a>(&'a self, key: Key<'a>) -> Decoded<(&'a [u8], usize)> {
        match key {
            Key::Interned(id) => Ok((self.dictionary.keys.get(id).ok_or(Malformed)?, 0)),
            Key::Literal { family, key } => Ok((key, family)),
        }
    }

    /// Applies a logged batch to the memstores of the regions that have not flushed it already, and returns the bytes
    /// by which they grew. The regions stay locked to the end, so readers see all of a row's families change at once.
    pub(super) fn apply(&self, batch: &[u8], sequence: u64) -> Decoded<usize> {
        let (regions, families) = (self.regions(), self.schema.read().families.len());
        let Routes { memstores, keys } = &mut *self.routes.lock();
        if memstores.is_empty() {
            memstores.extend(regions.iter().map(|region| region.layers().active.clone()));
        }
        keys.resize(self.dictionary.keys.count() as usize, NO_ROUTE);
        let mut locked: Vec<_> = memstores.iter().map(|_| None).collect();
        for_each_entry(batch, |key, change| {
            let route = match key {
                Key::Interned(id) => keys.get_mut(id as usize).ok_or(Malformed)?,
                Key::Literal { family, .. } if family < families => &mut { NO_ROUTE },
                Key::Literal { .. } => return Err(Malformed),
            };
            if route.region == UNKNOWN {
                route.region = region_index(&regions, self.resolve(key)?.0) as u32;
            }
            let region = route.region as usize;
            if sequence <= regions[region].flushed_at_start {
                return Ok(());
            }
            let (memstore, _, writes) = locked[region].get_or_insert_with(|| {
                let memstore = memstores[region].write();
                let bytes_before = memstore.bytes();
                (memstore, bytes_before, 0)
            });
            *writes += 1;
            if route.run == UNKNOWN {
                match key {
                    Key::Interned(id) => route.run = memstore.run_index(id),
                    Key::Literal { family, key } => return memstore.cells.apply(family, key, change),
                }
            }
            match change {
                Change::Put(row) => memstore.put(route.run, row),
                Change::Delete(tombstone) => memstore.delete(route.run, tombstone),
            }
            Ok(())
        })?;
        let mut grown = 0;
        for (region, (memstore, before, writes)) in regions.iter().zip(locked).filter_map(|it| Some((it.0, it.1?))) {
            region.writes.fetch_add(writes, Relaxed);
            grown += memstore.bytes() - before;
        }
        if let Some(observer) = self.observer.get() {
            observer.applied(batch, &self.dictionary);
        }
        Ok(grown)
    }

    /// Sets each region's active memstore aside for flushing. The journal must be held.
    pub(super) fn freeze(&self) {
        self.regions().iter().for_each(|region| region.freeze());
        let routes = &mut *self.routes.lock();
        routes.memstores.clear();
        routes.keys.iter_mut().for_each(|route| route.run = UNKNOWN);
    }

    /// The journal must be held.
    pub(super) fn replace_regions(&self, regions: Vec<Arc<Region>>) {
        *self.regions.write() = regions.into();
        *self.routes.lock() = Routes::default();
    }
}

pub(super) fn region_index(regions: &[Arc<Region>], key: &[u8]) -> usize {
    regions.partition_point(|region| &region.keys.start[..] <= key).saturating_sub(1)
}
