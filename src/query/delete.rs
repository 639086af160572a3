//! Deletes what a plan selects, as a tombstone for each series and field.

use super::{Plan, Result};
use crate::base::limits::KIB;
use crate::store::{Batch, Frame, Key, KeyId, Tombstone};

pub(super) const BATCH_BYTES: usize = 64 * KIB;

pub struct Deletion {
    /// The series that lose something.
    pub series: u64,
    /// The readings that lose at least one value.
    pub readings: u64,
    pub values: u64,
    plan: Plan,
    remaining_series: Option<std::vec::IntoIter<KeyId>>,
}

impl Deletion {
    pub fn new(plan: Plan) -> Deletion {
        Deletion { series: 0, readings: 0, values: 0, plan, remaining_series: None }
    }

    /// Counts what the next few series would lose, and returns the batch that removes it. Nothing is deleted until the
    /// batch is committed.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let (plan, mut batch, mut frame) = (&self.plan, Batch::default(), Frame::default());
        let columns = plan.columns.names().map_or(vec![None], |names| names.iter().cloned().map(Some).collect());
        let tombstones: Vec<Tombstone> =
            columns.into_iter().map(|column| Tombstone { column, range: plan.range }).collect();
        if self.remaining_series.is_none() {
            self.remaining_series = Some(plan.series()?.into_iter());
        }
        for id in self.remaining_series.iter_mut().flatten() {
            let (mut remaining, readings_before) = (plan.range, self.readings);
            while !remaining.is_empty() {
                plan.next_page(id, &mut remaining, usize::MAX, &mut frame)?;
                self.readings += u64::from(frame.rows());
                self.values += frame.columns().map(|column| column.cells.len() as u64).sum::<u64>();
            }
            if self.readings > readings_before {
                self.series += 1;
                tombstones.iter().for_each(|tombstone| batch.delete(Key::Interned(id), tombstone));
            }
            if batch.bytes().len() >= BATCH_BYTES {
                break;
            }
        }
        Ok(Some(batch).filter(|batch| !batch.bytes().is_empty()))
    }
}
