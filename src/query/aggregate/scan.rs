//! One core's share of an aggregation: reads some series page by page, into a tally for each of their groups.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::ranks::Sample;
use super::tally::Tally;
use super::{Aggregation, Call, Function};
use crate::base::time::{Order, TimeRange};
use crate::base::value::Kind;
use crate::query::Result;
use crate::query::parallel::{Progress, Task, most_tasks};
use crate::query::plan::PAGE_WEIGHT;
use crate::query::scalar::Number;
use crate::store::{self, Column, Columns, Digest, Frame, KeyId, Reader};

/// The rows that a scan reads in one turn, and what a page costs beside its rows.
const ROWS_PER_RUN: usize = 1 << 20;
const ROWS_PER_PAGE: usize = 256;

/// What the scans of one aggregation share.
pub struct Job {
    pub aggregation: Aggregation,
    pub memory_used: AtomicUsize,
    /// Each series with its group, by group.
    members: Vec<(usize, KeyId)>,
    calls_by_field: BTreeMap<Vec<u8>, Vec<usize>>,
    columns: Columns,
    order: Order,
    uses_summaries: bool,
}

impl Job {
    pub fn new(aggregation: Aggregation, members: Vec<(usize, KeyId)>) -> Job {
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
        Job { aggregation, memory_used: 0.into(), members, calls_by_field, columns, order, uses_summaries }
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
    tallies: Vec<(usize, Tally)>,
    /// The size of all tallies but the last.
    closed_bytes: usize,
}

impl Task for Scan {
    type Output = Vec<(usize, Tally)>;

    fn run(&mut self) -> Result<Progress> {
        let (job, mut frame, mut rows) = (self.job.clone(), Frame::default(), 0);
        let snapshot = job.aggregation.table.store.snapshot(job.aggregation.range);
        let mut reader = snapshot.reader();
        let room = job.aggregation.memory / 4 / most_tasks();
        while let Some(&(group, series)) = job.members[self.members.clone()].first() {
            if rows >= ROWS_PER_RUN {
                return Ok(Progress::Working);
            }
            if self.tallies.last().is_none_or(|last| last.0 != group) {
                self.closed_bytes += self.tallies.last().map_or(0, |last| last.1.bytes());
                if self.closed_bytes > room {
                    return Ok(Progress::Full);
                }
                self.tallies.push((group, Tally::new(job.clone())));
            }
            rows += self.read_page(series, &mut reader, &mut frame)? + ROWS_PER_PAGE;
        }
        Ok(Progress::Done { room_to_spare: self.closed_bytes < room / 2 })
    }

    fn take(&mut self) -> Self::Output {
        self.closed_bytes = 0;
        std::mem::take(&mut self.tallies)
    }
}

impl Scan {
    pub fn new(job: Arc<Job>, members: Range<usize>) -> Scan {
        Scan { job, members, remaining: None, previous: BTreeMap::new(), tallies: Vec::new(), closed_bytes: 0 }
    }

    /// Adds the next page of a series to the last tally, and returns the count of rows read.
    fn read_page(&mut self, series: KeyId, reader: &mut Reader, frame: &mut Frame) -> Result<usize> {
        let Scan { job, previous, tallies, .. } = self;
        let Some((_, tally)) = tallies.last_mut() else { return Ok(0) };
        let mut feed = Feed { job, aggregation: &job.aggregation, series, tally, previous };
        if self.remaining.is_none() && job.order == Order::OldestFirst {
            feed.look_back()?;
        }
        let remaining = self.remaining.unwrap_or(job.aggregation.range);
        let mut scan = store::Scan { columns: &job.columns, remaining, order: job.order, weight: PAGE_WEIGHT };
        let mut failure = Ok(());
        let mut shortcut = |digest: &Digest| feed.digest(digest).map_err(|error| failure = Err(error)).unwrap_or(true);
        reader.page(series, &mut scan, job.uses_summaries.then_some(&mut shortcut), frame)?;
        failure?;
        let rows = frame.times.len();
        feed.page(frame)?;
        self.remaining = Some(scan.remaining).filter(|remaining| !remaining.is_empty());
        if self.remaining.is_none() {
            feed.hold_last_values()?;
            self.members.start += 1;
        }
        Ok(rows)
    }
}

/// Gives one series' readings to a tally.
struct Feed<'a> {
    job: &'a Job,
    aggregation: &'a Aggregation,
    series: KeyId,
    tally: &'a mut Tally,
    previous: &'a mut BTreeMap<usize, Sample>,
}

impl Feed<'_> {
    /// Adds a piece by its summaries, if it is within one bucket and they say enough, and says whether it did.
    fn digest(&mut self, digest: &Digest) -> Result<bool> {
        if !digest.is_whole {
            return Ok(false);
        }
        let bucket = self.aggregation.buckets.around(digest.times.newest);
        let headers =
            || self.job.calls_by_field.iter().filter_map(|(field, calls)| Some((digest.column(field)?, calls)));
        // A column with gaps does not say when its newest value is from.
        let says_enough = |header: store::Header| {
            let is_number = self.aggregation.states_are_numbers || header.kind != Some(Kind::Bool);
            header.summary.is_some() && is_number && header.count == digest.rows()
        };
        if !bucket.covers(digest.times) || !headers().all(|(header, _)| says_enough(header)) {
            return Ok(false);
        }
        let (series, newest) = (self.series, digest.times.newest);
        for (header, calls) in headers() {
            for &call in calls {
                self.tally.update(call, bucket.oldest, newest, |it| it.add_summary(newest, series, &header))?;
            }
        }
        Ok(true)
    }

    fn page(&mut self, frame: &mut Frame) -> Result<()> {
        if let Some(filter) = &self.aggregation.filter {
            let mut keep = vec![true; frame.times.len()];
            filter.apply(self.series, frame, &mut keep);
            frame.retain_rows(&keep);
        }
        for column in frame.columns() {
            for &call in self.job.calls_by_field.get(&column.name).into_iter().flatten() {
                match self.aggregation.calls[call].function.spans_readings() {
                    true => self.spans(call, frame, column)?,
                    false => self.values(call, frame, column)?,
                }
            }
        }
        Ok(())
    }

    fn values(&mut self, call: usize, frame: &Frame, column: &Column) -> Result<()> {
        let (time, mut cells) = (|cell: &store::Cell| frame.times[cell.row as usize], &column.cells[..]);
        while let Some(newest) = cells.first().map(time) {
            let start = self.aggregation.buckets.around(newest).oldest;
            let inside;
            (inside, cells) = cells.split_at(cells.partition_point(|cell| time(cell) >= start));
            let values = inside.iter().map(|cell| (time(cell), column.value(cell)));
            self.tally.update(call, start, newest, |accumulator| accumulator.add_all(self.series, values))?;
        }
        Ok(())
    }

    fn spans(&mut self, call: usize, frame: &Frame, column: &Column) -> Result<()> {
        let (mut previous, mut bucket) = (self.previous.get(&call).copied(), TimeRange::EMPTY);
        for cell in column.cells.iter().rev() {
            let Some(number) = Number::of(column.value(cell), self.aggregation.states_are_numbers) else { continue };
            let sample = Sample { number, time: frame.times[cell.row as usize], series: self.series };
            self.span(call, previous.replace(sample).unwrap_or(sample), sample, &mut bucket)?;
        }
        self.previous.extend(previous.map(|sample| (call, sample)));
        Ok(())
    }

    /// Shares a span among the buckets that it counts in. `bucket` is the one last used, and mostly the next too.
    fn span(&mut self, call: usize, from: Sample, to: Sample, bucket: &mut TimeRange) -> Result<()> {
        let Aggregation { calls, buckets, range, .. } = self.aggregation;
        let is_counter = matches!(calls[call].function, Function::Increase | Function::Rate);
        let mut time = if is_counter { to.time } else { from.time.max(range.oldest) };
        loop {
            if !bucket.contains(time) {
                *bucket = buckets.around(time);
            }
            let (within, newest) =
                (bucket.intersect(*range), if bucket.contains(to.time) { to.time } else { from.time });
            self.tally.update(call, bucket.oldest, newest, |accumulator| accumulator.add_span(from, to, within))?;
            if within.newest >= to.time.min(range.newest) {
                return Ok(());
            }
            time = bucket.newest + 1;
        }
    }

    /// Finds the value that held when the range began, so that a bucket does not depend on where the range starts.
    fn look_back(&mut self) -> Result<()> {
        let Aggregation { table, calls, range, filter: None, states_are_numbers, .. } = self.aggregation else {
            return Ok(());
        };
        let looks_back =
            |function| matches!(function, Function::TimeWeightedMean | Function::Increase | Function::Rate);
        let before = TimeRange::before(range.oldest);
        if before.is_empty() || range.is_empty() || !calls.iter().any(|call| looks_back(call.function)) {
            return Ok(());
        }
        let mut cells = Vec::new();
        table.latest(self.series, &self.job.columns, before, &mut cells)?;
        for cell in cells {
            let Some(number) = Number::of(cell.value.value(), *states_are_numbers) else { continue };
            let of_field = self.job.calls_by_field.get(table.field_name(cell.field).as_bytes()).into_iter().flatten();
            let sample = Sample { number, time: cell.value.time, series: self.series };
            self.previous
                .extend(of_field.filter(|&&call| looks_back(calls[call].function)).map(|&call| (call, sample)));
        }
        Ok(())
    }

    /// For a time-weighted mean, a series' last value in the range holds to the end of its bucket, the range or now.
    fn hold_last_values(&mut self) -> Result<()> {
        let Aggregation { calls, buckets, range, now, .. } = self.aggregation;
        for (call, last) in std::mem::take(self.previous) {
            if calls[call].function == Function::TimeWeightedMean && range.contains(last.time) {
                let bucket = buckets.around(last.time);
                let end = bucket.newest.min(range.newest).saturating_add(1).min(*now).max(last.time.saturating_add(1));
                let to = Sample { time: end, ..last };
                self.tally.update(call, bucket.oldest, last.time, |it| it.add_span(last, to, TimeRange::ALL))?;
            }
        }
        Ok(())
    }
}
