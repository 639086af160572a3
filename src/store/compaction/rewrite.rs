//! Merges store files, key by key and page by page, into one new file for each time window.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::windows::Windows;
use crate::base::time::{Order, TimeRange};
use crate::store::batch::{Key, Tombstone};
use crate::store::error::Result;
use crate::store::file::{Cursor, DamagedKeys, FileWriter, StoreFile};
use crate::store::frame::{Columns, Frame};
use crate::store::manifest::KeyRange;
use crate::store::memstore::Memstore;
use crate::store::merge::{Merger, Scan, VersionLimit};
use crate::store::table::Table;
use crate::store::{TableKind, cells};

pub struct Rewrite<'a> {
    pub table: &'a Table,
    pub family: usize,
    pub keys: &'a KeyRange,
    pub versions: Option<u32>,
    pub windows: Windows,
    /// The times that have not expired.
    pub live: TimeRange,
    /// Oldest first.
    pub inputs: &'a [Arc<StoreFile>],
    /// Newer files whose tombstones are applied, and stay where they are. The output's sequences then reach theirs.
    pub masks: Vec<Arc<StoreFile>>,
    /// Those whose cells cannot be read, and are left out.
    pub lost_keys: &'a DamagedKeys,
    /// The times of the cells in each file that will be older than the output. Only these still need tombstones.
    pub older_cells: Vec<TimeRange>,
}

impl Rewrite<'_> {
    pub fn run(&self) -> Result<Vec<Arc<StoreFile>>> {
        let sequences = || self.inputs.iter().chain(&self.masks).map(|file| &file.root.sequences);
        let (first, last) = (sequences().map(|it| *it.start()).min(), sequences().map(|it| *it.end()).max());
        let sequences = first.unwrap_or(0)..=last.unwrap_or(0);
        if self.table.schema().kind == TableKind::Plain {
            return cells::compact(self, sequences).map(Vec::from_iter);
        }
        let mut outputs = Outputs { table: self.table, sequences, writers: BTreeMap::new() };

        // Newest first, each with its next key.
        let mut inputs = Vec::new();
        for file in self.inputs.iter().rev().filter(|file| file.root.times().overlaps(self.live)) {
            let (mut cursor, mut key) = (Cursor::uncached(file), self.keys.start.clone());
            let key = cursor.advance(&mut key, true)?.then_some(key);
            inputs.push((cursor, key));
        }
        let mut masks: Vec<_> = self.masks.iter().map(|file| Cursor::uncached(file)).collect();
        let (mut merger, mut frame, mut key) = (Merger::default(), Frame::default(), Vec::new());
        while let Some(least) = inputs.iter().filter_map(|it| it.1.as_ref()).min().filter(|it| self.keys.contains(it)) {
            self.table.context.check_open()?;
            key.clone_from(least);
            let (mut files, next_keys): (Vec<_>, Vec<_>) =
                inputs.iter_mut().filter(|it| it.1.as_ref() == Some(&key)).map(|it| (&mut it.0, &mut it.1)).unzip();
            self.copy_tombstones(&key, &mut files, &mut outputs)?;
            if !self.lost_keys.contains_key(&key) {
                self.copy_cells(&key, &mut masks, &mut files, &mut merger, &mut frame, &mut outputs)?;
            }
            for (file, next_key) in files.into_iter().zip(next_keys) {
                let mut key = next_key.take().unwrap_or_default();
                *next_key = file.advance(&mut key, false)?.then_some(key);
            }
        }
        outputs.writers.into_values().map(FileWriter::finish).collect()
    }

    /// Copies each tombstone into every window in which an older file may hold its victims.
    fn copy_tombstones(&self, key: &[u8], files: &mut [&mut Cursor], outputs: &mut Outputs) -> Result<()> {
        let mut copies = Vec::new();
        for file in files {
            file.tombstones(key, self.live, |Tombstone { column, range }| {
                let range = range.intersect(self.live);
                for window in self.older_cells.iter().flat_map(|cells| self.windows.across(range.intersect(*cells))) {
                    copies.push((window, Tombstone { column: column.clone(), range: range.intersect(window) }));
                }
            })?;
        }
        copies.sort_unstable();
        copies.dedup();
        copies.iter().try_for_each(|(window, tombstone)| outputs.writer(*window)?.add_tombstone(key, tombstone))
    }

    fn copy_cells(
        &self,
        key: &[u8],
        masks: &mut [Cursor],
        files: &mut [&mut Cursor],
        merger: &mut Merger,
        frame: &mut Frame,
        outputs: &mut Outputs,
    ) -> Result<()> {
        // A merge takes a memstore's run to be newer than all files.
        let (mut newer, run) = (Memstore::default(), Key::Interned(0));
        for file in masks {
            file.tombstones(key, self.live, |tombstone| {
                let index = newer.run_index(0);
                newer.delete(index, tombstone);
            })?;
        }
        let weight = self.table.context.options.merge_weight;
        let mut scan = Scan { columns: &Columns::ALL, remaining: self.live, order: Order::NewestFirst, weight };
        let mut limit = VersionLimit::new(self.versions);
        while !scan.remaining.is_empty() {
            merger.page(key, || newer.run(run), files, &self.table.dictionary, &mut scan, frame)?;
            limit.apply(frame, &scan);
            let mut next_row = 0;
            while let Some(&time) = frame.times.get(next_row as usize) {
                let window = self.windows.around(time);
                let rows = frame.rows_in(window);
                next_row = rows.end;
                outputs.writer(window)?.add_rows(key, frame, rows)?;
            }
        }
        Ok(())
    }
}

struct Outputs<'a> {
    table: &'a Table,
    sequences: RangeInclusive<u64>,
    writers: BTreeMap<TimeRange, FileWriter>,
}

impl Outputs<'_> {
    fn writer(&mut self, window: TimeRange) -> Result<&mut FileWriter> {
        Ok(match self.writers.entry(window) {
            Entry::Occupied(writer) => writer.into_mut(),
            Entry::Vacant(slot) => slot.insert(FileWriter::create(&self.table.context, self.sequences.clone())?),
        })
    }
}
