//! The LSM core: `key -> run of (time, cells), newest first`, in tables of regions behind one WAL.
//!
//! It knows no protocol. Every operation on [`Store`] is an ordinary blocking call, which a test can make one at a
//! time; [`Workers`] is the threads that make them in a daemon.
//!
//! Locks are taken in this order: the allowance of space, `compacting`, `flushing`, `journal`, `node`, and then
//! those of tables and regions.

mod activity;
mod alter;
mod batch;
mod cells;
mod check;
mod checkpoint;
mod codec;
mod compaction;
mod context;
mod damage;
mod dictionary;
mod dictionary_log;
mod error;
mod file;
mod file_name;
mod flush;
mod frame;
mod journal;
mod key_sort;
mod log;
mod manifest;
mod memstore;
mod merge;
mod pruning;
mod read;
mod reader;
mod recovery;
mod region;
mod replay;
mod restoration;
mod schema;
mod space;
mod split;
mod table;
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::{Mutex, RwLock};

pub use activity::Activity;
pub use batch::{Batch, Change, Key, Label, RowWriter, Tombstone, for_each_entry};
pub use cells::{CellRead, Cells, Patience, Pending, PlainCell, Rows, Shape};
pub use check::Check;
pub use checkpoint::{Checkpoint, CheckpointFile};
pub use codec::chunk::{Header, Summary};
pub use compaction::Pace;
pub use context::Options;
pub use damage::{Damage, Harm};
pub use dictionary::{Dictionary, Field, FieldId, KeyId};
pub use error::{Error, Result};
pub use file::{BlockSizes, CacheCounts, Digest};
pub use frame::{Cell, Column, Columns, Frame};
pub use merge::{Scan, Shortcut};
pub use read::TimedValue;
pub use reader::{Reader, Snapshot};
pub use restoration::Restoration;
pub use schema::{Family, RowkeyTemplate, Schema, Storage, TableKind};
pub use space::Space;
pub use table::{FileStatus, Observer, RegionStatus, Table};
pub use workers::{SyncPolicy, Workers, Write};

use crate::base::clock::Timekeeper;
use crate::base::time::SECOND;
use context::Context;
use dictionary_log::DictionaryLog;
use error::InFile;
use file_name::FileName;
use journal::Journal;
pub use manifest::KeyRange;
use manifest::{NodeManifest, TableEntry};
use region::{Layers, Progress, Region};

/// After the disk has failed, writes are refused for this long before one may try it again.
const RETRY_AFTER: i64 = SECOND;

pub struct Store {
    context: Arc<Context>,
    tables: RwLock<BTreeMap<String, Arc<Table>>>,
    journal: Mutex<Journal>,
    node: Mutex<Node>,
    flushing: Mutex<()>,
    compacting: Mutex<()>,
    /// Why writes are refused, and since when by the clock's `elapsed`.
    failure: Mutex<Option<(Error, i64)>>,
    space: space::SpaceKeeper,
}

/// The state of the node manifest. Whoever holds it may change the list of tables, or a table's schema or regions.
struct Node {
    flushed_sequence: u64,
    segments: BTreeSet<u64>,
    /// The last write failed, so the manifest on disk may name things that the store has not adopted.
    in_doubt: bool,
}

impl Store {
    pub fn time(&self) -> &Timekeeper {
        &self.context.time
    }

    pub fn table(&self, name: &str) -> Option<Arc<Table>> {
        self.tables.read().get(name).cloned()
    }

    pub fn tables(&self) -> Vec<Arc<Table>> {
        self.tables.read().values().cloned().collect()
    }

    pub fn cache_counts(&self) -> CacheCounts {
        self.context.cache.counts()
    }

    /// The size of everything in the data directory.
    pub fn disk_bytes(&self) -> Result<u64> {
        let names = self.context.disk.list().in_file("the data directory")?;
        Ok(names.iter().filter_map(|name| self.context.disk.size(name).ok()).sum())
    }

    /// Why writes are being refused, if they are.
    pub fn failure(&self) -> Option<Error> {
        self.space.refusal().or_else(|| self.failure.lock().as_ref().map(|(error, _)| error.clone()))
    }

    /// Returns the table of this name, first creating it, cut into regions at `splits`, if there is none.
    pub fn create_table(&self, name: &str, schema: Schema, splits: &[Vec<u8>]) -> Result<Arc<Table>> {
        let mut node = self.node.lock();
        if let Some(table) = self.table(name) {
            return Ok(table);
        }
        let table = self.new_table(name, schema, splits)?;
        self.write_node_manifest(&mut node, Some(table.manifest_entry()))?;
        self.tables.write().insert(name.to_owned(), table.clone());
        Ok(table)
    }

    /// A table that no manifest lists yet.
    fn new_table(&self, name: &str, schema: Schema, splits: &[Vec<u8>]) -> Result<Arc<Table>> {
        let starts = [Vec::new()].into_iter().chain(splits.iter().cloned());
        let ends = splits.iter().cloned().map(Some).chain([None]);
        let create_region = |(start, end)| {
            let layers = Layers { files: vec![Vec::new(); schema.families.len()], ..Layers::default() };
            Region::create(&self.context, KeyRange { start, end }, Progress::default(), layers)
        };
        let regions = starts.zip(ends).map(create_region).collect::<Result<_>>()?;
        let id = self.context.next_number();
        let entry =
            TableEntry { id, name: name.to_owned(), schema, regions: Vec::new(), dictionary: None, disabled: false };
        Ok(Arc::new(Table::new(&self.context, entry, regions, Dictionary::default(), DictionaryLog::new(id))))
    }

    /// Changes the settings of a table. Its kind and the list of its families stay as they are.
    pub fn alter_table(&self, table: &Table, schema: Schema) -> Result<()> {
        let mut node = self.node.lock();
        table.check_exists()?;
        let schema = table.schema().with_settings_of(&schema);
        if *table.schema() != schema {
            self.write_node_manifest(&mut node, Some(TableEntry { schema: schema.clone(), ..table.manifest_entry() }))?;
            *table.schema.write() = Arc::new(schema);
        }
        Ok(())
    }

    /// Removes a table, if there is one of this name. Its store files go when the last reader lets go of it.
    ///
    /// If it fails, either manifest may be in force. The table may then be back after a crash, but it is gone until
    /// then, since a write to it could not be promised to last.
    pub fn drop_table(&self, name: &str) -> Result<()> {
        let _others_held_back = (self.compacting.lock(), self.flushing.lock(), self.journal.lock());
        let mut node = self.node.lock();
        let Some(table) = self.tables.write().remove(name) else {
            return if node.in_doubt { self.write_node_manifest(&mut node, None) } else { Ok(()) };
        };
        table.dropped.store(true, SeqCst);
        self.write_node_manifest(&mut node, None)?;
        self.discard_files_of(&table);
        Ok(())
    }

    fn discard_files_of(&self, table: &Table) {
        for region in table.regions().iter() {
            region.layers().files.iter().flatten().for_each(|file| file.retire());
            self.context.discard(FileName::RegionManifest(region.id));
        }
        self.discard_dictionary(table.dictionary_id());
    }

    /// The manifest of the store as it is, but for one table that is about to be added or changed.
    fn node_manifest(&self, node: &Node, changed: Option<TableEntry>) -> NodeManifest {
        let mut tables: Vec<TableEntry> = self.tables().iter().map(|table| table.manifest_entry()).collect();
        tables.retain(|table| changed.as_ref().is_none_or(|changed| changed.id != table.id));
        tables.extend(changed);
        let (next_number, time) = (self.context.next_number.load(Relaxed), self.context.time.mark());
        let losses = self.context.damage.lock().iter().filter(|damage| damage.harm == Harm::Lost).cloned().collect();
        let (flushed_sequence, segments) = (node.flushed_sequence, node.segments.clone());
        NodeManifest { next_number, flushed_sequence, time, jumps: self.context.time.jumps(), segments, losses, tables }
    }

    fn write_node_manifest(&self, node: &mut Node, changed: Option<TableEntry>) -> Result<()> {
        let manifest = self.node_manifest(node, changed);
        let written = manifest::write(&self.context, FileName::NodeManifest, &manifest);
        node.in_doubt = written.is_err();
        written
    }

    /// Logs batches and makes them readable. With `sync`, they and all before them are durable when it returns.
    ///
    /// It waits while the memstores are full. If it fails, the batches are not readable, though like any write that
    /// was never acknowledged they may be after a crash.
    ///
    /// A batch for a dropped table is passed over, so as not to fail its neighbours: ask [`Table::check_exists`]
    /// before acknowledging it.
    pub fn commit(&self, batches: &[(&Arc<Table>, &Batch)], sync: bool) -> Result<()> {
        if let Some((error, since)) = &*self.failure.lock()
            && self.context.time.clock().elapsed() - since < RETRY_AFTER
        {
            return Err(error.clone());
        }
        let enlist = |segment| {
            let mut node = self.node.lock();
            node.segments.insert(segment);
            self.write_node_manifest(&mut node, None)
        };
        let committed = self.make_room().and_then(|mut journal| journal.commit(&self.context, batches, sync, enlist));
        if committed.is_err() {
            self.release_ballast();
        }
        *self.failure.lock() = committed.clone().err().map(|error| (error, self.context.time.clock().elapsed()));
        committed
    }

    /// Returns the journal once it can take another record, doing whatever work that takes.
    fn make_room(&self) -> Result<parking_lot::MutexGuard<'_, Journal>> {
        let limit = self.context.options.memstore_bytes;
        let has_room = |journal: &Journal| journal.memstore_bytes < limit && journal.failed_at.is_none();
        loop {
            let mut journal = self.journal.lock();
            if !has_room(&journal) {
                journal.freeze(&self.tables());
            }
            if has_room(&journal) {
                return Ok(journal);
            }
            drop(journal);
            self.flush_frozen()?;
        }
    }

    pub fn is_synced(&self) -> bool {
        self.journal.lock().is_synced()
    }

    /// Makes a running compaction give up, and any later one too.
    pub fn stop_compacting(&self) {
        self.context.closing.store(true, Relaxed);
    }
}
