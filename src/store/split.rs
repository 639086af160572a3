//! Splits: a region becomes two, while serving.
//!
//! No store file is rewritten. Both children list the parent's files and read their own keys from them, until
//! compaction gives each its own. The commit point is the node manifest that lists the children instead of the parent.

use std::sync::Arc;

use super::Store;
use super::batch::Key;
use super::error::{AtOffset, Result};
use super::file_name::FileName;
use super::manifest::{KeyRange, TableEntry};
use super::memstore::Memstore;
use super::region::{Layers, Progress, Region};
use super::schema::TableKind;
use super::table::{Table, region_index};

/// The roots of a smaller plain region have too few keys to find its middle by.
const SAMPLED_BYTES: u64 = 16 << 20;

impl Store {
    /// Makes `key` the first key of a region.
    pub fn split(&self, table: &Table, key: &[u8]) -> Result<()> {
        let _compacting = self.compacting.lock();
        table.check_exists()?;
        self.split_while_compacting(table, key)
    }

    /// Splits one region that has outgrown its table's limit, and says whether there was one.
    pub(super) fn split_one_large_region(&self) -> Result<bool> {
        let mut large = self.regions().into_iter().filter(|(table, it)| it.file_bytes() > table.schema().region_bytes);
        let Some((table, key)) =
            large.find_map(|(table, region)| Some((table.clone(), table.middle_of(&region).ok()??)))
        else {
            return Ok(false);
        };
        self.split_while_compacting(&table, &key).map(|()| true)
    }

    fn split_while_compacting(&self, table: &Table, key: &[u8]) -> Result<()> {
        // With the journal held and nothing frozen, no memstore or file of the parent can change.
        let _journal = loop {
            self.flush_frozen_now()?;
            let journal = self.journal.lock();
            if journal.frozen.is_none() {
                break journal;
            }
        };
        let mut node = self.node.lock();
        let mut regions = table.regions().to_vec();
        let index = region_index(&regions, key);
        let parent = regions[index].clone();
        if parent.keys.start == key {
            return Ok(());
        }
        let lower = KeyRange { start: parent.keys.start.clone(), end: Some(key.to_vec()) };
        let upper = KeyRange { start: key.to_vec(), end: parent.keys.end.clone() };
        regions.splice(index..=index, [child(table, &parent, lower)?, child(table, &parent, upper)?]);

        let ids = regions.iter().map(|region| region.id).collect();
        self.write_node_manifest(&mut node, Some(TableEntry { regions: ids, ..table.manifest_entry() }))?;
        table.replace_regions(regions);
        self.context.discard(FileName::RegionManifest(parent.id));
        Ok(())
    }
}

impl Table {
    /// For each region that can be halved, where. Only store files count.
    pub fn middle_keys(&self) -> Result<Vec<Vec<u8>>> {
        self.regions().iter().filter_map(|region| self.middle_of(region).transpose()).collect()
    }

    fn middle_of(&self, region: &Region) -> Result<Option<Vec<u8>>> {
        match self.schema().kind {
            TableKind::Plain if region.file_bytes() < SAMPLED_BYTES => self.middle_row(&region.keys),
            _ => Ok(middle_key(region)),
        }
    }
}

fn child(table: &Table, parent: &Region, keys: KeyRange) -> Result<Arc<Region>> {
    let layers = parent.layers();
    let mut memstore = Memstore::default();
    memstore.cells = layers.active.read().cells.part(|key| keys.contains(key));
    for (key, run) in layers.active.read().runs() {
        if keys.contains(table.resolve(Key::Interned(key)).at("a memstore", 0)?.0) {
            memstore.insert(key, run.clone());
        }
    }
    let progress = Progress { epoch: parent.progress().epoch + 1, ..parent.progress() };
    let layers = Layers { active: Arc::new(memstore.into()), frozen: None, files: layers.files.clone() };
    Region::create(&table.context, keys, progress, layers)
}

/// A key with about half of the region's bytes before it, unless they are nearly all under one key.
fn middle_key(region: &Region) -> Option<Vec<u8>> {
    let layers = region.layers();
    let sample =
        layers.files.iter().flatten().filter(|file| file.damage().is_none()).flat_map(|file| file.root.key_sample());
    let mut sample: Vec<(&[u8], u64)> = sample.filter(|(key, _)| region.keys.contains(key)).collect();
    sample.sort_unstable();
    let (total, mut before) = (sample.iter().map(|(_, bytes)| bytes).sum::<u64>(), 0);
    let cuts = sample.windows(2).filter_map(|pair| {
        before += pair[0].1;
        (pair[0].0 != pair[1].0).then_some((before.abs_diff(total / 2), pair[1].0))
    });
    cuts.min().map(|(_, key)| key.to_vec())
}
