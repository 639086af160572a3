//! Writes what counts of a plain table's memstore, or of some of its files, to a new file.

use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::RwLock;

use super::position::Keeps;
use super::source::{MemoryCursor, Origin, Source};
use super::visible::{CellRead, Cells, Patience, Rows};
use crate::base::time::TimeRange;
use crate::store::compaction;
use crate::store::error::Result;
use crate::store::file::{Caching, CellCursor, CellWriter, StoreFile};
use crate::store::frame::Columns;
use crate::store::manifest::KeyRange;
use crate::store::memstore::Memstore;
use crate::store::table::Table;

struct Rewrite<'a> {
    table: &'a Table,
    family: usize,
    keys: &'a KeyRange,
    sequences: RangeInclusive<u64>,
    /// The times that have not expired.
    live: TimeRange,
    /// Only tombstones that overlap one of these are kept.
    older_cells: &'a [TimeRange],
    /// The sources from this one on are read only for what they mask.
    masks_from: Option<usize>,
    /// A compaction gives up when the store closes. A flush is what lets it close.
    gives_up: bool,
}

/// `None` if the family has nothing in the memstore.
pub fn flush(
    table: &Table,
    family: usize,
    memstore: &Arc<RwLock<Memstore>>,
    sequences: RangeInclusive<u64>,
) -> Result<Option<Arc<StoreFile>>> {
    let live = if table.schema().families[family].dropped { TimeRange::EMPTY } else { TimeRange::ALL };
    let (keys, older_cells) = (&KeyRange::default(), &[TimeRange::ALL]);
    let origin = Origin::Memory(MemoryCursor::new(memstore, family, u32::MAX));
    Rewrite { table, family, keys, sequences, live, older_cells, masks_from: None, gives_up: false }
        .run([origin].into_iter())
}

pub fn compact(merge: &compaction::rewrite::Rewrite, sequences: RangeInclusive<u64>) -> Result<Option<Arc<StoreFile>>> {
    let &compaction::rewrite::Rewrite { table, family, keys, live, ref older_cells, .. } = merge;
    let inputs: Vec<_> = merge.inputs.iter().filter(|file| file.root.times().overlaps(live)).collect();
    let origin = |file: &Arc<StoreFile>| {
        let cursor = CellCursor::new(file.clone(), Caching::Nothing, Patience::Waits);
        Origin::File(if merge.lost_keys.is_empty() { cursor } else { cursor.skipping_damage() })
    };
    let masks_from = (!merge.masks.is_empty()).then_some(inputs.len());
    let rewrite = Rewrite { table, family, keys, sequences, live, older_cells, masks_from, gives_up: true };
    rewrite.run(inputs.into_iter().chain(&merge.masks).map(origin))
}

impl Rewrite<'_> {
    fn run(self, origins: impl Iterator<Item = Origin>) -> Result<Option<Arc<StoreFile>>> {
        if self.live.is_empty() {
            return Ok(None);
        }
        let (context, family) = (&self.table.context, &self.table.schema().families[self.family]);
        let start = |(layer, origin)| {
            let mut source = Source::new(origin, 0, layer);
            source.start_at((&self.keys.start, None)).map(|()| source)
        };
        let sources = origins.enumerate().map(start).collect::<Result<_>>()?;
        let rows = Rows::Between { start: &self.keys.start, end: self.keys.end.as_deref(), reversed: false };
        let read = CellRead { rows, families: &[(self.family, Columns::ALL)], raw: false, patience: Patience::Waits };
        // Masks need not be neighbours, so their versions may never have been there together, and must not be counted.
        let versions = family.versions.filter(|_| self.masks_from.is_none());
        let keeps = Keeps { times: self.live, versions: versions.map_or(usize::MAX, |most| most as usize) };
        let (mut cells, mut writer) = (Cells::kept_of(self.table, read, keeps, sources)?, None);
        while let Some((_, cell)) = cells.current() {
            if self.gives_up {
                context.check_open()?;
            }
            let has_victims = |older: &TimeRange| older.intersect(self.live).overlaps(cell.masked_times());
            let is_input = self.masks_from.is_none_or(|first_mask| cells.layer() < first_mask);
            if is_input && (cell.is_put() || self.older_cells.iter().any(has_victims)) {
                let writer = match &mut writer {
                    Some(writer) => writer,
                    none => none.insert(CellWriter::create(context, self.sequences.clone(), family.storage)?),
                };
                writer.add(&cell, cells.row_number())?;
            }
            cells.step()?;
        }
        writer.map(CellWriter::finish).transpose()
    }
}
