//! One core's share of an aggregation: reads some series page by page, into a tally for each of their groups.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::feed::Feed;
use super::ranks::Sample;
use super::tally::Tally;
use super::{Aggregation, Bucket, Call, Function};
use crate::base::limits::MIB;
use crate::base::time::{Order, TimeRange};
use crate::query::Result;
use crate::query::meter::Claim;
use crate::query::parallel::{Progress, Task, most_tasks};
use crate::query::plan::PAGE_WEIGHT;
use crate::store::{self, Columns, Digest, Frame, KeyId, Reader};

/// The cells that a scan reads in one turn, and what a page costs beside its cells.
const CELLS_PER_RUN: usize = 1 << 21;
const CELLS_PER_PAGE: usize = 256;
const WARMED_AT_ONCE: usize = 32;
/// The most results that a scan holds before they are taken.
const MOST_SHARE_BYTES: usize = MIB;

/// What the scans of one aggregation share.
pub struct Job {
    pub aggregation: Aggregation,
    /// By tallies, and by results that wait for their turn.
    pub memory_used: AtomicUsize,
    waiting_bytes: AtomicUsize,
    /// Covers the most that those have come to, which also stands for the group that is being written.
    pub memory: Claim,
    /// By group, and beside that the index of each one's group.
    series: Vec<KeyId>,
    groups: Vec<usize>,
    pub calls_by_field: BTreeMap<Vec<u8>, Vec<usize>>,
    pub columns: Columns,
    order: Order,
    uses_summaries: bool,
}

impl Job {
    pub fn new(aggregation: Aggregation, (groups, series): (Vec<usize>, Vec<KeyId>), memory: Claim) -> Job {
        let Aggregation { calls, filter, .. } = &aggregation;
        let mut calls_by_field = BTreeMap::<_, Vec<_>>::new();
        for (index, call) in calls.iter().enumerate() {
            calls_by_field.entry(call.field.clone().into_bytes()).or_default().push(index);
        }
        let tested = filter.iter().flat_map(|filter| filter.fields());
        let columns = Columns::named(calls.iter().map(|call| &call.field[..]).chain(tested));
        let has_spans = calls.iter().any(|call| call.function.spans_readings());
        let order = if has_spans { Order::OldestFirst } else { Order::NewestFirst };
        let summary_will_do = |call: &Call| match call.function {
            Function::Count | Function::Sum | Function::Mean | Function::Spread => true,
            Function::Min | Function::Max => !aggregation.exact_times,
            _ => false,
        };
        let uses_summaries = filter.is_none() && calls.iter().all(summary_will_do);
        let (memory_used, waiting_bytes) = Default::default();
        Job {
            aggregation,
            memory_used,
            waiting_bytes,
            memory,
            series,
            groups,
            calls_by_field,
            columns,
            order,
            uses_summaries,
        }
    }

    pub fn claim_memory(&self) -> Result<()> {
        let members = size_of_val(&self.series[..]) + size_of_val(&self.groups[..]);
        self.memory.cover(members + self.memory_used.load(Relaxed) + self.waiting_bytes.load(Relaxed))
    }

    /// Whether the series at this place is the first of its group, or there is none.
    fn starts_group(&self, at: usize) -> bool {
        at == 0 || self.groups.get(at) != self.groups.get(at - 1)
    }
}

pub struct Scan {
    job: Arc<Job>,
    /// The first is being read.
    members: Range<usize>,
    /// Of the series being read, unless it has not been started.
    remaining: Option<TimeRange>,
    /// That series' last sample so far, for each call that spans readings.
    previous: BTreeMap<usize, Sample>,
    /// Of its group, and whether this scan has read that group from its first series.
    tally: Option<(Tally, bool)>,
    shares: Vec<(usize, Share)>,
    share_bytes: usize,
}

/// What one scan found for a group.
pub enum Share {
    Whole(Vec<Vec<Bucket>>),
    /// Other scans have other series of the group.
    Part(Tally),
}

impl Task for Scan {
    type Output = Vec<(usize, Share)>;

    fn run(&mut self) -> Result<Progress> {
        let (job, mut frame, mut cells) = (self.job.clone(), Frame::default(), 0);
        let snapshot = job.aggregation.table.store.snapshot(job.aggregation.range);
        let (mut reader, mut warm_until, waiting_before) = (snapshot.reader(), 0, self.share_bytes);
        let room = MOST_SHARE_BYTES.min(job.aggregation.memory / 4 / most_tasks()).max(1);
        while let Some(at) = self.members.clone().next() {
            job.memory.meter.check()?;
            if self.share_bytes > room || cells >= CELLS_PER_RUN {
                break;
            } else if at >= warm_until {
                warm_until = self.members.end.min(at + WARMED_AT_ONCE);
                job.aggregation.table.warm_up(&job.series[at..warm_until]);
            }
            cells += self.read_page(at, &mut reader, &mut frame)? + CELLS_PER_PAGE;
            if self.remaining.is_none() {
                self.end_series(at);
            }
        }
        job.waiting_bytes.fetch_add(self.share_bytes - waiting_before, Relaxed);
        job.claim_memory()?;
        Ok(match self.members.is_empty() {
            true => Progress::Done { load: self.share_bytes as f32 / room as f32 },
            false if self.share_bytes > room => Progress::Full,
            false => Progress::Working,
        })
    }

    fn take(&mut self) -> Self::Output {
        self.job.waiting_bytes.fetch_sub(std::mem::take(&mut self.share_bytes), Relaxed);
        std::mem::take(&mut self.shares)
    }
}

impl Scan {
    pub fn new(job: Arc<Job>, members: Range<usize>) -> Scan {
        Scan {
            job,
            members,
            remaining: None,
            previous: BTreeMap::new(),
            tally: None,
            shares: Vec::new(),
            share_bytes: 0,
        }
    }

    /// Adds the next page of the series `at` that place to the tally, and returns the count of cells read.
    fn read_page(&mut self, at: usize, reader: &mut Reader, frame: &mut Frame) -> Result<usize> {
        let (job, series) = (&self.job, self.job.series[at]);
        let (tally, _) = self.tally.get_or_insert_with(|| (Tally::new(job.clone()), job.starts_group(at)));
        let mut feed = Feed { job, aggregation: &job.aggregation, series, tally, previous: &mut self.previous };
        if self.remaining.is_none() && job.order == Order::OldestFirst {
            feed.look_back()?;
        }
        let remaining = self.remaining.unwrap_or(job.aggregation.range);
        let mut scan = store::Scan { columns: &job.columns, remaining, order: job.order, weight: PAGE_WEIGHT };
        let mut failure = Ok(());
        let mut shortcut = |digest: &Digest| feed.digest(digest).map_err(|error| failure = Err(error)).unwrap_or(true);
        reader.page(series, &mut scan, job.uses_summaries.then_some(&mut shortcut), frame)?;
        failure?;
        let cells = frame.weight(0..frame.rows());
        feed.page(frame)?;
        self.remaining = Some(scan.remaining).filter(|remaining| !remaining.is_empty());
        if self.remaining.is_none() && job.order == Order::OldestFirst {
            feed.hold_last_values()?;
        }
        Ok(cells)
    }

    fn end_series(&mut self, at: usize) {
        self.members.start = at + 1;
        let ends_group = self.job.starts_group(at + 1);
        let Some((tally, is_from_start)) = self.tally.take_if(|_| ends_group || self.members.is_empty()) else {
            return;
        };
        let share = if is_from_start && ends_group { Share::Whole(tally.finish()) } else { Share::Part(tally) };
        self.share_bytes += match &share {
            Share::Whole(columns) => {
                size_of_val(&columns[..]) + columns.iter().flatten().map(Bucket::memory).sum::<usize>()
            }
            Share::Part(tally) => tally.bytes(),
        };
        self.shares.push((self.job.groups[at], share));
    }
}
