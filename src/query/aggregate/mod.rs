//! The executor of aggregates, to which every query language compiles.
//!
//! An [`Aggregation`] says what to compute, and an [`Executor`] computes it for groups of series, on every core. Each
//! group comes out in its turn, as a column of buckets for each [`Call`]. Only buckets that have a result are listed;
//! [`Fill`] adds the others. An [`Accumulator`] also works alone, for values that come from somewhere else.
//!
//! ```
//! # use std::sync::Arc;
//! # use saltern::base::time::{HOUR, TimeRange};
//! # use saltern::query::aggregate::*;
//! # use saltern::{query::Meter, table::Readings};
//! # fn hourly(table: Arc<Readings>, range: TimeRange, meter: &Arc<Meter>) -> saltern::query::Result<()> {
//! let buckets = Buckets::Fixed { width: HOUR, offset: 0, zone: chrono_tz::UTC };
//! let calls = vec![Call { field: "temp".into(), function: Function::Mean }];
//! let aggregation = Aggregation { buckets, ..Aggregation::new(table, calls, range, 64 << 20) };
//! let mut executor = Executor::new(aggregation, [vec![0, 1], vec![2]], meter);
//! while !executor.is_finished() {
//!     let Some(group) = executor.step()? else { continue };
//!     let starts = buckets.starts(range)?;
//!     for bucket in Fill::Linear.apply(&group.columns[0], &starts) {
//!         println!("group {} from {}: {:?}", group.index, bucket.start, bucket.outcome.scalar());
//!     }
//! }
//! # Ok(()) }
//! ```

mod accumulator;
mod buckets;
mod feed;
mod fill;
mod function;
mod ranks;
mod scan;
mod spans;
mod sums;
mod tally;

use std::collections::VecDeque;
use std::sync::Arc;

pub use accumulator::Accumulator;
pub use buckets::{Buckets, MOST_BUCKETS};
pub use fill::Fill;
pub use function::{Function, Outcome, Point};

use super::parallel::{InOrder, most_tasks};
pub use super::scalar::Scalar;
use super::{Meter, Result};
use crate::base::time::{Time, TimeRange};
use crate::store::{Digest, Frame, KeyId};
use crate::table::Readings;
use scan::{Job, Scan, Share};

/// One function of one field.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub field: String,
    pub function: Function,
}

/// Chooses the readings that count.
pub trait RowFilter: Send + Sync {
    /// The fields that it looks at, which are read along with those of the calls.
    fn fields(&self) -> Vec<&str>;

    /// `keep` has an entry for each row of the frame, all true at first. It clears those of the rows to leave out.
    fn apply(&self, series: KeyId, frame: &Frame, keep: &mut [bool]);

    /// Whether the least and greatest values of a piece show that none of its readings passes.
    fn rules_out(&self, digest: &Digest) -> bool;
}

#[derive(Clone)]
pub struct Aggregation {
    pub table: Arc<Readings>,
    pub calls: Vec<Call>,
    pub range: TimeRange,
    pub buckets: Buckets,
    pub filter: Option<Arc<dyn RowFilter>>,
    /// Whether booleans and words such as ON and OFF count as 1 and 0. If not, only the functions that take any kind
    /// of value see them.
    pub states_are_numbers: bool,
    /// Whether the times of a minimum or maximum must be exact. If not, the summaries in store files can stand in for
    /// readings there too.
    pub exact_times: bool,
    /// The time-weighted mean holds a series' last value no later than this.
    pub now: Time,
    /// The bytes of buckets and kept values beyond which the query is refused.
    pub memory: usize,
}

impl Aggregation {
    /// With one bucket and no filter.
    pub fn new(table: Arc<Readings>, calls: Vec<Call>, range: TimeRange, memory: usize) -> Aggregation {
        let (buckets, filter, now) = (Buckets::One, None, Time::MAX);
        Aggregation { table, calls, range, buckets, filter, states_are_numbers: false, exact_times: true, now, memory }
    }
}

/// The result of one call in one bucket.
#[derive(Clone, Debug, PartialEq)]
pub struct Bucket {
    /// It may be before the range. The one bucket of [`Buckets::One`] starts at [`Time::MIN`].
    pub start: Time,
    /// The time of the newest reading that went into it.
    pub newest: Time,
    pub outcome: Outcome,
}

impl Bucket {
    fn memory(&self) -> usize {
        let text = |value: &Scalar| value.value().to_parts().1.len();
        size_of::<Bucket>()
            + match &self.outcome {
                Outcome::Points(points) => points.iter().map(|point| size_of::<Point>() + text(&point.value)).sum(),
                outcome => outcome.scalar().map_or(0, text),
            }
    }
}

/// The results of one group of series.
#[derive(Debug)]
pub struct Group {
    /// Its place among the groups that the executor was given.
    pub index: usize,
    /// For each call, the buckets that have a result, oldest first. All are empty if the group has no reading.
    pub columns: Vec<Vec<Bucket>>,
}

pub struct Executor {
    job: Arc<Job>,
    scans: InOrder<Scan>,
    /// Each with its group, in order. The last may be only a part of its group.
    shares: VecDeque<(usize, Share)>,
}

impl Executor {
    /// Every group that has a series comes out, in this order.
    pub fn new(
        aggregation: Aggregation,
        groups: impl IntoIterator<Item = impl AsRef<[KeyId]>>,
        meter: &Arc<Meter>,
    ) -> Executor {
        let mut members = (Vec::new(), Vec::new());
        for (index, group) in groups.into_iter().enumerate() {
            members.extend(group.as_ref().iter().map(|&series| (index, series)));
        }
        let scans = InOrder::new(members.0.len(), most_tasks());
        Executor { job: Arc::new(Job::new(aggregation, members, meter.claim())), scans, shares: VecDeque::new() }
    }

    pub fn aggregation(&self) -> &Aggregation {
        &self.job.aggregation
    }

    pub fn is_finished(&self) -> bool {
        self.shares.is_empty() && self.scans.is_finished()
    }

    /// Does a bounded amount of work, and returns the next group if that completes it. It may block.
    pub fn step(&mut self) -> Result<Option<Group>> {
        if self.shares.len() < 2 {
            for (group, share) in self.scans.step(|members| Scan::new(self.job.clone(), members))?.unwrap_or_default() {
                match (self.shares.back_mut(), share) {
                    (Some((last, Share::Part(earlier))), Share::Part(tally)) if *last == group => {
                        earlier.merge(tally)?
                    }
                    (_, share) => self.shares.push_back((group, share)),
                }
            }
        }
        let first_is_complete = self.shares.len() > 1 || self.scans.is_finished();
        self.job.memory.meter.check()?;
        Ok(self.shares.pop_front_if(|_| first_is_complete).map(|(index, share)| match share {
            Share::Whole(columns) => Group { index, columns },
            Share::Part(tally) => Group { index, columns: tally.finish() },
        }))
    }
}
