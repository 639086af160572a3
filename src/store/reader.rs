//! Reads many runs of a readings table one after another, without setting up afresh for each.

use std::sync::Arc;

use super::batch::Key;
use super::dictionary::KeyId;
use super::error::{AtOffset, Result};
use super::file::Cursor;
use super::frame::Frame;
use super::merge::{Merger, Runs, Scan, Shortcut};
use super::read::Locked;
use super::region::{Layers, Region};
use super::table::{Table, region_index};
use crate::base::time::TimeRange;

/// Everything written to a table so far, and perhaps some later writes. It keeps memstores and files alive, so it is
/// for one bounded step of a query and never waits for a client.
pub struct Snapshot<'a> {
    table: &'a Table,
    regions: Arc<[Arc<Region>]>,
    /// For each region, with whether anything was in its memstores. Cores that all locked those would queue there.
    layers: Vec<(bool, Arc<Layers>)>,
    /// The times that may be read: those asked for that have not expired.
    range: TimeRange,
}

pub struct Reader<'a> {
    snapshot: &'a Snapshot<'a>,
    /// For each region that has been read, its files that matter to the range, newest first.
    files: Vec<Option<Vec<Cursor<'a>>>>,
    merger: Merger,
}

impl Table {
    pub fn snapshot(&self, range: TimeRange) -> Snapshot<'_> {
        let range = range.intersect(self.live_times(0));
        let (regions, layers) = {
            let regions = self.regions.read();
            (regions.clone(), regions.iter().map(|region| region.layers()).collect::<Vec<_>>())
        };
        let is_in_use = |layers: &Layers| layers.frozen.is_some() || !layers.active.read().is_empty();
        let layers = layers.into_iter().map(|layers| (is_in_use(&layers), layers)).collect();
        Snapshot { table: self, regions, layers, range }
    }
}

impl Snapshot<'_> {
    pub fn reader(&self) -> Reader<'_> {
        Reader { snapshot: self, files: self.layers.iter().map(|_| None).collect(), merger: Merger::default() }
    }

    /// About how many cells a run has in the range, if all can be read without the disk.
    pub fn cached_weight(&self, id: KeyId) -> Result<Option<usize>> {
        let (key, region) = self.locate(id)?;
        let locked = self.lock(id, region);
        let mut weight = locked.runs().into_iter().flatten().map(|run| run.bytes_in(self.range)).sum();
        drop(locked);
        for mut file in self.files(region) {
            let Some(more) = file.cached_weight(key, self.range)? else { return Ok(None) };
            weight += more;
        }
        Ok(Some(weight))
    }

    fn locate(&self, id: KeyId) -> Result<(&[u8], usize)> {
        let (key, _) = self.table.resolve(Key::Interned(id)).at("the dictionary", 0)?;
        Ok((key, region_index(&self.regions, key)))
    }

    fn lock(&self, id: KeyId, region: usize) -> Locked<'_> {
        let (is_in_use, layers) = &self.layers[region];
        Locked::new(Key::Interned(id), is_in_use.then_some(layers))
    }

    fn files(&self, region: usize) -> Vec<Cursor<'_>> {
        self.layers[region].1.cursors(0, self.range)
    }
}

impl Reader<'_> {
    /// Reads the next page of a run, less the pieces that `shortcut` takes. It may be empty before the scan is over.
    pub fn page(&mut self, id: KeyId, scan: &mut Scan, shortcut: Option<Shortcut>, frame: &mut Frame) -> Result<()> {
        let snapshot = self.snapshot;
        scan.remaining = scan.remaining.intersect(snapshot.range);
        if scan.remaining.is_empty() {
            frame.clear();
            return Ok(());
        }
        let (key, region) = snapshot.locate(id)?;
        let files = self.files[region].get_or_insert_with(|| snapshot.files(region));
        let runs = || snapshot.lock(id, region);
        let range = self.merger.start_page(key, runs, files, &snapshot.table.dictionary, scan, frame)?;
        self.merger.finish_page(range, files, scan, shortcut, frame)
    }
}
