//! The accumulators of one group, and the limit on their memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::buckets::{MOST_BUCKETS, too_many};
use super::scan::Job;
use super::{Accumulator, Bucket, Outcome};
use crate::base::limits::{KIB, MIB};
use crate::base::time::Time;
use crate::query::{QueryError, Result};

/// A tally draws on its query's memory in steps of this size, so that cores seldom meet at the counter.
const DRAWN_AT_ONCE: usize = 16 * KIB;
/// The nodes of a B-tree that is filled in order are half empty.
const BYTES_PER_BUCKET: usize = 2 * size_of::<(Time, Slot)>();

struct Slot {
    accumulator: Accumulator,
    newest: Time,
}

pub struct Tally {
    job: Arc<Job>,
    /// For each call, by the start of the bucket.
    columns: Vec<BTreeMap<Time, Slot>>,
    bytes: usize,
    drawn: usize,
}

impl Tally {
    pub fn new(job: Arc<Job>) -> Tally {
        let columns: Vec<_> = job.aggregation.calls.iter().map(|_| BTreeMap::new()).collect();
        Tally { bytes: size_of_val(&columns[..]), columns, job, drawn: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Lets `add` give readings up to the time `newest` to a call's accumulator in the bucket at `start`.
    #[inline]
    pub fn update(&mut self, call: usize, start: Time, newest: Time, add: impl FnOnce(&mut Accumulator)) -> Result<()> {
        let (aggregation, mut before) = (&self.job.aggregation, None);
        let slot = self.columns[call].entry(start).and_modify(|slot| before = Some(slot.accumulator.memory()));
        let slot = slot.or_insert_with(|| {
            self.bytes += BYTES_PER_BUCKET;
            let function = aggregation.calls[call].function;
            Slot { accumulator: Accumulator::new(function, aggregation.states_are_numbers), newest }
        });
        add(&mut slot.accumulator);
        slot.newest = slot.newest.max(newest);
        self.bytes = self.bytes + slot.accumulator.memory() - before.unwrap_or(0);
        if self.bytes > self.drawn + DRAWN_AT_ONCE { self.draw(call) } else { Ok(()) }
    }

    #[cold]
    fn draw(&mut self, call: usize) -> Result<()> {
        let more = self.bytes - std::mem::replace(&mut self.drawn, self.bytes);
        if self.job.memory_used.fetch_add(more, Relaxed) + more > self.job.aggregation.memory {
            return Err(QueryError::Invalid(format!(
                "this aggregate needs more than the {} MiB that a query may use for its buckets and for the values that \
                 medians, percentiles and modes keep; ask for fewer buckets or readings in a group, or raise --memory",
                self.job.aggregation.memory / MIB
            )));
        }
        if self.columns[call].len() > MOST_BUCKETS { Err(too_many()) } else { self.job.claim_memory() }
    }

    pub fn merge(&mut self, mut other: Tally) -> Result<()> {
        let columns = std::mem::take(&mut other.columns);
        drop(other);
        for (call, column) in columns.into_iter().enumerate() {
            for (start, Slot { accumulator, newest }) in column {
                self.update(call, start, newest, |own| own.merge(accumulator))?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Vec<Vec<Bucket>> {
        let bucket = |(start, slot): (Time, Slot)| {
            let bucket = Bucket { start, newest: slot.newest, outcome: slot.accumulator.finish() };
            (bucket.outcome != Outcome::Nothing).then_some(bucket)
        };
        self.columns.drain(..).map(|column| column.into_iter().filter_map(bucket).collect()).collect()
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        if self.drawn > 0 {
            self.job.memory_used.fetch_sub(self.drawn, Relaxed);
        }
    }
}
