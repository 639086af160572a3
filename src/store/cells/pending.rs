//! Writes that depend on what a row holds, such as increments, without row locks.
//!
//! Such a write is a [`Batch::planned`]. Its plan runs on the commit thread, just before its group is logged, and reads
//! the table together with the batches that are ahead of it in the group. Nothing can come between its read and its
//! write, any number of increments of one counter share a sync, and a group that fails takes all that was worked out
//! from it along. Nobody else sees the outcome until it is durable.

use std::sync::Arc;

use parking_lot::RwLock;

use super::visible::{CellRead, Cells, Patience, Rows};
use crate::base::time::{MILLISECOND, Time, TimeRange};
use crate::store::Store;
use crate::store::batch::{Batch, Key, Tombstone, for_each_entry};
use crate::store::error::{AtOffset, Result};
use crate::store::frame::Columns;
use crate::store::memstore::Memstore;
use crate::store::table::Table;

/// A table as it will be when the batches ahead of `batch` in its group, and `batch` so far, have been committed.
pub struct Pending<'a> {
    pub table: &'a Table,
    /// What the plan writes. A plan that fails empties it.
    pub batch: Batch,
    /// The time of the group, in milliseconds.
    pub now: Time,
    /// The size of the batches ahead of it, for all tables.
    pub bytes_ahead: usize,
    ahead: &'a [&'a (Arc<Table>, Batch)],
    overlay: &'a mut Overlay,
}

/// What one table's batches in a group have written, as far as anybody has asked.
#[derive(Default)]
struct Overlay {
    memstore: Arc<RwLock<Memstore>>,
    /// How many of the group's batches it has been through, and how many bytes of the next.
    applied: (usize, usize),
}

impl Store {
    /// Runs the plans and sets the times that were left open in batches that are about to be committed in this order.
    pub fn prepare<'a>(&self, batches: impl Iterator<Item = &'a mut (Arc<Table>, Batch)>) {
        let (mut ahead, mut overlays) = (Vec::<&(Arc<Table>, Batch)>::new(), hashbrown::HashMap::<_, Overlay>::new());
        let (mut now, mut bytes_ahead) = (None, 0);
        let mut now = || *now.get_or_insert_with(|| self.time().now().div_euclid(MILLISECOND));
        for entry in batches {
            let (table, batch) = &mut *entry;
            if let Some(plan) = batch.take_plan() {
                let (overlay, planned) = (overlays.entry(table.id).or_default(), std::mem::take(batch));
                let mut pending = Pending { table, batch: planned, now: now(), bytes_ahead, ahead: &ahead, overlay };
                plan(&mut pending);
                *batch = pending.batch;
            }
            batch.stamp(&mut now);
            bytes_ahead += batch.bytes().len();
            ahead.push(entry);
        }
    }
}

impl Pending<'_> {
    /// Takes back all that the plan has written.
    pub fn abandon(&mut self) {
        self.batch = Batch::default();
        if self.overlay.applied == (self.ahead.len(), 0) || self.overlay.applied.0 < self.ahead.len() {
            return;
        }
        *self.overlay = Overlay::default();
    }

    /// The time and the value of a column's newest cell.
    pub fn newest(&mut self, key: &[u8], family: usize, qualifier: &[u8]) -> Result<Option<(Time, Vec<u8>)>> {
        let families = [(family, Columns::named([qualifier]))];
        let mut cells = row_of(self.table, key, &families);
        cells.overlay = Some(self.catch_up()?);
        cells.settle()?;
        Ok(cells.current().map(|(_, cell)| (cell.time, cell.value.to_vec())))
    }

    /// Adds the [tombstones](Table::tombstones) that carry out a delete.
    pub fn delete(&mut self, key: &[u8], family: usize, delete: Tombstone) -> Result<()> {
        let table = self.table;
        let overlay = if delete.range.oldest > Time::MIN { Some(self.catch_up()?) } else { None };
        for tombstone in tombstones(table, overlay, key, family, delete)? {
            self.batch.delete(Key::Literal { family, key }, &tombstone);
        }
        Ok(())
    }

    fn catch_up(&mut self) -> Result<&Arc<RwLock<Memstore>>> {
        let Overlay { memstore, applied } = &mut *self.overlay;
        let ahead = self.ahead[applied.0..].iter().map(|(table, batch)| (table.id, batch));
        let (mut locked, mut skipped) = (memstore.write(), applied.1);
        for (table, batch) in ahead.chain([(self.table.id, &self.batch)]) {
            let bytes = &batch.bytes()[std::mem::take(&mut skipped)..];
            if table == self.table.id {
                let applied = for_each_entry(bytes, |key, change| match key {
                    Key::Literal { family, key } => locked.cells.apply(family, key, change),
                    Key::Interned(_) => Ok(()),
                });
                applied.at("a batch", 0)?;
            }
        }
        drop(locked);
        *applied = (self.ahead.len(), self.batch.bytes().len());
        Ok(memstore)
    }
}

impl Table {
    /// The tombstones that carry out a delete in a plain table. Nothing else may change the row until they are written.
    ///
    /// Versions beyond a family's limit stay on disk until they are compacted, and deleting a newer one must not bring
    /// them back. So a column that has such versions also has those masked.
    pub fn tombstones(&self, key: &[u8], family: usize, delete: Tombstone) -> Result<Vec<Tombstone>> {
        tombstones(self, None, key, family, delete)
    }
}

fn row_of<'a>(table: &Table, key: &'a [u8], families: &'a [(usize, Columns)]) -> Cells<'a> {
    Cells::unstarted(table, CellRead { rows: Rows::One(key), families, raw: false, patience: Patience::Waits })
}

fn tombstones(
    table: &Table,
    overlay: Option<&Arc<RwLock<Memstore>>>,
    key: &[u8],
    family: usize,
    delete: Tombstone,
) -> Result<Vec<Tombstone>> {
    let mut tombstones = Vec::new();
    if delete.range.oldest > Time::MIN {
        let families = [(family, delete.column.as_ref().map_or(Columns::ALL, |column| Columns::named([column])))];
        let mut cells = row_of(table, key, &families);
        let most = cells.keeps[0].versions;
        // Expired versions count too, since a clock that is set back would bring them to life.
        (cells.overlay, cells.keeps[0].versions) = (overlay, most.saturating_add(1));
        cells.keeps[0].times = if most == usize::MAX { TimeRange::EMPTY } else { TimeRange::ALL };
        cells.settle()?;
        let (mut column, mut versions) = (Vec::new(), 0);
        while let Some((_, cell)) = cells.current() {
            if cell.qualifier != column {
                (column, versions) = (cell.qualifier.to_vec(), 0);
            }
            versions += 1;
            if versions > most {
                let range = TimeRange { oldest: Time::MIN, newest: cell.time };
                tombstones.push(Tombstone { column: Some(column.clone()), range });
            }
            cells.step()?;
        }
    }
    tombstones.extend((!delete.range.is_empty()).then_some(delete));
    Ok(tombstones)
}
