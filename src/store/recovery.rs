//! Opens a store: reads the manifests, removes what they do not name, and replays the WAL.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::{Context, Options};
use super::dictionary::Dictionary;
use super::error::{AtOffset, Error, InFile, Result};
use super::file::{BlockCache, StoreFile};
use super::file_name::FileName;
use super::journal::{Journal, Record};
use super::manifest::{self, NodeManifest, TableEntry};
use super::region::Region;
use super::table::Table;
use super::{Node, Store, log};
use crate::base::clock::{Clock, Timekeeper};
use crate::base::disk::Disk;

impl Store {
    pub fn open(disk: Arc<dyn Disk>, clock: Arc<dyn Clock>, options: Options) -> Result<Store> {
        // A killed process may have left a rename in the page cache only, and what it replaced is about to be removed.
        let names = disk.sync_names().and_then(|()| disk.list()).in_file("the data directory")?;
        let mut names: Vec<FileName> = names.iter().filter_map(|name| FileName::parse(name)).collect();
        names.sort_unstable();
        let node: Option<NodeManifest> = if names.contains(&FileName::NodeManifest) {
            Some(manifest::read(&*disk, FileName::NodeManifest)?)
        } else if names.iter().all(|name| matches!(name, FileName::Temporary(_))) {
            None
        } else {
            return Err(Error::Missing { file: FileName::NodeManifest.to_string() });
        };

        let numbers = names.iter().map(|name| name.number() + 1).chain(node.as_ref().map(|node| node.next_number));
        let context = Arc::new(Context {
            disk,
            time: Timekeeper::new(clock, node.as_ref().map(|node| node.time)),
            options,
            cache: BlockCache::new(options.cache_bytes),
            counters: Default::default(),
            next_number: numbers.max().unwrap_or(1).into(),
            closing: false.into(),
            pins: Default::default(),
        });
        let (is_new, flushed_sequence) = (node.is_none(), node.as_ref().map_or(0, |node| node.flushed_sequence));
        let open = |entry: TableEntry| Ok((entry.name.clone(), Arc::new(open_table(&context, entry, &names)?)));
        let tables = node.into_iter().flat_map(|node| node.tables).map(open).collect::<Result<BTreeMap<_, _>>>()?;
        let store = Store {
            context,
            tables: tables.into(),
            journal: Journal::after(flushed_sequence).into(),
            node: Node { flushed_sequence, in_doubt: false }.into(),
            flushing: Mutex::default(),
            compacting: Mutex::default(),
            failure: Mutex::default(),
        };
        if is_new {
            store.write_node_manifest(&mut store.node.lock(), None)?;
        }
        store.remove_leftovers(&names);
        store.replay(&names)?;
        Ok(store)
    }

    /// Removes the files of work that never committed, or that committed and was cut short.
    fn remove_leftovers(&self, names: &[FileName]) {
        let mut named = HashSet::new();
        for (_, region) in self.regions() {
            named.insert(FileName::RegionManifest(region.id));
            named.extend(region.layers().files.iter().flatten().map(|file| FileName::Store(file.number)));
        }
        let tables: HashSet<u64> = self.tables().iter().map(|table| table.id).collect();
        for &name in names {
            let counts = match name {
                FileName::NodeManifest | FileName::Wal(_) => true,
                FileName::Dictionary { table, .. } => tables.contains(&table),
                _ => named.contains(&name),
            };
            if !counts {
                self.context.discard(name);
            }
        }
    }

    fn replay(&self, names: &[FileName]) -> Result<()> {
        let tables: HashMap<u64, Arc<Table>> = self.tables().into_iter().map(|table| (table.id, table)).collect();
        for &name in names {
            let FileName::Wal(segment) = name else { continue };
            let name = name.to_string();
            log::replay(&*self.context.disk, &name, |offset, payload| {
                let record = Record::decode(payload).at(&name, offset)?;
                if record.sequence <= self.journal.lock().sequence {
                    return Ok(());
                }
                let mut journal = self.make_room()?;
                journal.sequence = record.sequence;
                self.context.time.resume(record.time);
                for (table, batch) in record.batches.iter().filter_map(|(id, batch)| Some((tables.get(id)?, batch))) {
                    journal.memstore_bytes += table.apply(batch, record.sequence).at(&name, offset)?;
                }
                Ok(())
            })?;
            self.journal.lock().segments.push(segment);
        }
        // A region may have flushed records that the WAL has lost, and it would skip new ones with their numbers.
        let flushed = self.regions().into_iter().map(|(_, region)| region.progress().flushed_sequence).max();
        let mut journal = self.journal.lock();
        journal.sequence = journal.sequence.max(flushed.unwrap_or(0));
        Ok(())
    }
}

fn open_table(context: &Arc<Context>, entry: TableEntry, names: &[FileName]) -> Result<Table> {
    let dictionary = Dictionary::default();
    for name in names.iter().filter(|name| matches!(name, FileName::Dictionary { table, .. } if *table == entry.id)) {
        let name = name.to_string();
        log::replay(&*context.disk, &name, |offset, record| dictionary.decode_record(record).at(&name, offset))?;
    }
    // Regions that split from one parent share files.
    let mut files: HashMap<u64, Arc<StoreFile>> = HashMap::new();
    let mut open_file = |number, size| match files.entry(number) {
        Entry::Occupied(file) => Ok(file.get().clone()),
        Entry::Vacant(slot) => Ok(slot.insert(StoreFile::open(context, number, size)?).clone()),
    };
    let regions = entry.regions.iter().map(|&id| Region::open(context, id, &mut open_file)).collect::<Result<_>>()?;
    Ok(Table::new(context, entry, regions, dictionary))
}
