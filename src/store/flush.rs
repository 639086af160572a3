//! Flushes: frozen memstores become store files, and the WAL segments behind them are removed.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::batch::{Key, Tombstone};
use super::error::{AtOffset, Result};
use super::file::{FileWriter, StoreFile};
use super::file_name::FileName;
use super::frame::{Columns, Frame};
use super::memstore::Run;
use super::merge::{Merger, Scan, VersionLimit};
use super::region::Region;
use super::table::Table;
use super::{Store, TableKind, cells, key_sort};
use crate::base::time::{Order, TimeRange};
use crate::base::word::warm;

const WARMED_AT_ONCE: usize = 32;

impl Store {
    /// Returns when everything committed before the call is in store files, and its WAL segments are gone.
    pub fn flush(&self) -> Result<()> {
        let sequence = self.journal.lock().sequence;
        loop {
            let mut journal = self.journal.lock();
            journal.freeze(&self.tables());
            let is_last = journal.frozen_sequence >= sequence;
            drop(journal);
            self.flush_frozen()?;
            if is_last {
                return Ok(());
            }
        }
    }

    pub(super) fn has_frozen(&self) -> bool {
        self.journal.lock().frozen.is_some()
    }

    /// Flushes what is frozen, or waits for whoever is doing so. After a failure, the next call does what is left.
    pub(super) fn flush_frozen(&self) -> Result<()> {
        self.hold_back_while_crowded();
        self.flush_frozen_now()
    }

    pub(super) fn flush_frozen_now(&self) -> Result<()> {
        let _flushing = self.flushing.lock();
        let Some(generation) = self.journal.lock().frozen.clone() else { return Ok(()) };
        let mut regions = self.regions();
        regions.retain(|(_, region)| region.layers().frozen.is_some());
        self.context.in_parallel(&regions, |(table, region)| flush_region(table, region, &generation.sequences))?;

        let mut node = self.node.lock();
        node.flushed_sequence = *generation.sequences.end();
        node.segments.retain(|segment| !generation.segments.contains(segment));
        self.write_node_manifest(&mut node, None)?;
        drop(node);
        self.context.counters.flushes.fetch_add(1, Relaxed);
        for name in generation.segments.into_iter().map(FileName::Wal) {
            let is_damaged = self.context.damage.lock().iter().any(|damage| damage.file == name.to_string());
            self.context.discard_or_set_aside(name, is_damaged);
        }
        let mut journal = self.journal.lock();
        journal.frozen = None;
        journal.failed_at.take_if(|sequence| *sequence <= *generation.sequences.end());
        Ok(())
    }

    pub(super) fn files(&self) -> Vec<Arc<StoreFile>> {
        self.tables().iter().flat_map(|table| table.files()).collect()
    }

    pub(super) fn regions(&self) -> Vec<(Arc<Table>, Arc<Region>)> {
        let of_table = |table: Arc<Table>| table.regions().to_vec().into_iter().map(move |it| (table.clone(), it));
        self.tables().into_iter().flat_map(of_table).collect()
    }
}

fn flush_region(table: &Table, region: &Region, sequences: &RangeInclusive<u64>) -> Result<()> {
    let Some(frozen) = region.layers().frozen.clone() else { return Ok(()) };
    let memstore = frozen.read();
    let mut families = vec![Vec::new(); table.schema().families.len()];
    for (key, run) in memstore.runs() {
        let (key, family) = table.resolve(Key::Interned(key)).at("a memstore", 0)?;
        families[family].push((key, run));
    }
    let write = |(family, runs)| match table.schema().kind {
        TableKind::Readings { .. } => write_file(table, family, runs, sequences),
        TableKind::Plain => cells::flush(table, family, &frozen, sequences.clone()),
    };
    let new_files = families.into_iter().enumerate().map(write).collect::<Result<Vec<_>>>()?;
    region.commit(&table.context, Some(*sequences.end()), |files| {
        files.iter_mut().zip(new_files).for_each(|(files, new_file)| files.extend(new_file));
    })
}

fn write_file(
    table: &Table,
    family: usize,
    runs: Vec<(&[u8], &Run)>,
    sequences: &RangeInclusive<u64>,
) -> Result<Option<Arc<StoreFile>>> {
    if runs.is_empty() {
        return Ok(None);
    }
    let runs = key_sort::sorted(runs);
    let versions = table.schema().families[family].versions;
    let mut writer = FileWriter::create(&table.context, sequences.clone())?;
    let (mut merger, mut frame) = (Merger::default(), Frame::default());
    for (index, &(key, run)) in runs.iter().enumerate() {
        if index % WARMED_AT_ONCE == 0 {
            warm(runs[index..].iter().take(WARMED_AT_ONCE).flat_map(|&(key, run)| [key, run.newest_rows()]));
        }
        let mut tombstones: Vec<&Tombstone> = run.tombstones().collect();
        tombstones.sort_unstable();
        tombstones.dedup();
        tombstones.into_iter().try_for_each(|tombstone| writer.add_tombstone(key, tombstone))?;

        let weight = table.context.options.merge_weight;
        let mut scan = Scan { columns: &Columns::ALL, remaining: TimeRange::ALL, order: Order::NewestFirst, weight };
        let mut limit = VersionLimit::new(versions);
        while !scan.remaining.is_empty() {
            merger.page(key, || Some(run), &mut [], &table.dictionary, &mut scan, &mut frame)?;
            limit.apply(&mut frame, &scan);
            writer.add_rows(key, &frame, 0..frame.rows())?;
        }
    }
    writer.finish().map(Some)
}
