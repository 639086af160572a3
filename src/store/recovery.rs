//! Opens a store: reads the manifests, mends what has a sound copy, removes what they do not name, and replays the WAL.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::{Context, Options};
use super::damage::Damage;
use super::dictionary_log::{DictionaryEntry, DictionaryLog};
use super::error::{Error, InFile, Result};
use super::file::{BlockCache, StoreFile};
use super::file_name::FileName;
use super::journal::Journal;
use super::manifest::{self, FileEntry, Mismatch, NodeManifest, TableEntry};
use super::region::Region;
use super::space::largest_file;
use super::table::Table;
use super::{Node, Store};
use crate::base::clock::{Clock, Timekeeper};
use crate::base::disk::Disk;

/// A store as its manifests describe it, without what is in the WAL. Nothing on disk has been changed.
pub(super) struct Loaded {
    pub store: Store,
    pub is_new: bool,
    names: Vec<FileName>,
    mismatches: Vec<Mismatch>,
}

impl Store {
    pub fn open(disk: Arc<dyn Disk>, clock: Arc<dyn Clock>, options: Options) -> Result<Store> {
        Loaded::read(disk, clock, options)?.recover()
    }

    /// Removes the files of work that never committed, or that committed and was cut short.
    fn remove_leftovers(&self, names: &[FileName]) {
        let mut named = HashSet::new();
        for (_, region) in self.regions() {
            named.insert(FileName::RegionManifest(region.id));
            named.extend(region.layers().files.iter().flatten().map(|file| FileName::Store(file.number)));
        }
        let dictionaries: HashSet<u64> = self.tables().iter().map(|table| table.dictionary_id()).collect();
        for &name in names {
            let counts = match name {
                FileName::NodeManifest | FileName::Wal(_) => true,
                FileName::Dictionary { id, .. } => dictionaries.contains(&id),
                _ => named.contains(&name),
            };
            if !counts {
                self.context.discard(name);
            }
        }
    }
}

impl Loaded {
    pub fn read(disk: Arc<dyn Disk>, clock: Arc<dyn Clock>, options: Options) -> Result<Loaded> {
        // A killed process may have left a rename in the page cache only, and what it replaced is about to be removed.
        disk.sync_names().in_file("the data directory")?;
        let (names, mut mismatches) = (FileName::list(&*disk)?, Vec::new());
        let node: Option<NodeManifest> = if names.contains(&FileName::NodeManifest) {
            Some(manifest::read(&*disk, FileName::NodeManifest, &mut mismatches)?)
        } else if names.iter().all(|name| matches!(name, FileName::Temporary(_))) {
            None
        } else {
            return Err(Error::Missing { file: FileName::NodeManifest.to_string() });
        };

        let largest_file = largest_file(disk.capacity().in_file("the data directory")?.total);
        let options = Options { memstore_bytes: largest_file.min(options.memstore_bytes as u64) as usize, ..options };
        let numbers = names.iter().map(|name| name.number() + 1).chain(node.as_ref().map(|node| node.next_number));
        let jumps = node.as_ref().map_or(Vec::new(), |node| node.jumps.clone());
        let context = Arc::new(Context {
            disk,
            time: Timekeeper::new(clock, node.as_ref().map(|node| node.time), jumps),
            options,
            cache: BlockCache::new(options.cache_bytes),
            next_number: numbers.max().unwrap_or(1).into(),
            closing: false.into(),
            counters: Default::default(),
            pins: Default::default(),
            damage: Mutex::default(),
        });
        let is_new = node.is_none();
        let NodeManifest { flushed_sequence, mut segments, losses, tables, .. } = node.unwrap_or_default();
        let open = |entry: TableEntry| {
            Ok((entry.name.clone(), Arc::new(open_table(&context, entry, &names, &mut mismatches)?)))
        };
        let tables = tables.into_iter().map(open).collect::<Result<BTreeMap<_, _>>>()?;
        // The very first manifest has no earlier one to fall back on, so a crash can leave its copy alone.
        let faults = mismatches.iter().filter(|_| !tables.is_empty()).filter_map(Mismatch::damage);
        losses.into_iter().chain(faults).for_each(|damage: Damage| context.report(damage));
        segments.extend(names.iter().filter_map(|name| if let FileName::Wal(it) = name { Some(it) } else { None }));

        let store = Store {
            context,
            tables: tables.into(),
            journal: Journal::after(flushed_sequence).into(),
            node: Node { flushed_sequence, segments, in_doubt: false }.into(),
            flushing: Mutex::default(),
            compacting: Mutex::default(),
            failure: Mutex::default(),
            space: Default::default(),
        };
        Ok(Loaded { store, is_new, names, mismatches })
    }

    pub fn recover(self) -> Result<Store> {
        let Loaded { store, is_new, names, mismatches } = self;
        if is_new {
            store.write_node_manifest(&mut store.node.lock(), None)?;
        }
        mismatches.iter().try_for_each(|mismatch| mismatch.mend(&store.context))?;
        store.remove_leftovers(&names);
        store.replay()?;
        for table in store.tables().into_iter().filter(|table| table.dictionary_log.lock().is_frail) {
            // On a full disk, one copy will do until the next start.
            if let Err(error) = store.rewrite_dictionary(&table) {
                tracing::warn!(%error, table = table.name, "cannot write the dictionary out afresh");
            }
        }
        Ok(store)
    }
}

fn open_table(
    context: &Arc<Context>,
    entry: TableEntry,
    names: &[FileName],
    mismatches: &mut Vec<Mismatch>,
) -> Result<Table> {
    let dictionary = entry.dictionary.unwrap_or(DictionaryEntry { id: entry.id, logged: Default::default() });
    let (log, dictionary) = DictionaryLog::read(context, dictionary, names)?;
    // Regions that split from one parent share files.
    let mut files: HashMap<u64, Arc<StoreFile>> = HashMap::new();
    let mut open_file = |entry: FileEntry| match files.entry(entry.number) {
        Entry::Occupied(file) => Ok(file.get().clone()),
        Entry::Vacant(slot) => Ok(slot.insert(StoreFile::open(context, entry)?).clone()),
    };
    let open_region = |&id: &u64| {
        Region::open(id, manifest::read(&*context.disk, FileName::RegionManifest(id), mismatches)?, &mut open_file)
    };
    let regions = entry.regions.iter().map(open_region).collect::<Result<_>>()?;
    Ok(Table::new(context, entry, regions, dictionary, log))
}
