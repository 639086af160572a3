//! Gives one series' readings to the accumulators of their buckets.

use std::collections::BTreeMap;

use super::ranks::Sample;
use super::scan::Job;
use super::tally::Tally;
use super::{Aggregation, Function};
use crate::base::time::{Time, TimeRange};
use crate::base::value::{Kind, Value};
use crate::query::Result;
use crate::query::scalar::Number;
use crate::store::{self, Cell, Column, Digest, Frame, KeyId};

pub struct Feed<'a> {
    pub job: &'a Job,
    pub aggregation: &'a Aggregation,
    pub series: KeyId,
    pub tally: &'a mut Tally,
    pub previous: &'a mut BTreeMap<usize, Sample>,
}

impl Feed<'_> {
    /// Adds a piece by its summaries, if it is within one bucket and they say enough, and says whether it did.
    pub fn digest(&mut self, digest: &Digest) -> Result<bool> {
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

    pub fn page(&mut self, frame: &mut Frame) -> Result<()> {
        if let Some(filter) = &self.aggregation.filter {
            let mut keep = vec![true; frame.times.len()];
            filter.apply(self.series, frame, &mut keep);
            frame.retain_rows(&keep);
        }
        for column in frame.columns() {
            for &call in self.job.calls_by_field.get(&column.name).into_iter().flatten() {
                match self.aggregation.calls[call].function.spans_readings() {
                    true => self.spans(call, frame, column)?,
                    false => self.column(call, frame, column)?,
                }
            }
        }
        Ok(())
    }

    /// Most columns are of one numeric kind, and get a loop that is compiled for it.
    fn column(&mut self, call: usize, frame: &Frame, column: &Column) -> Result<()> {
        let (times, cells) = (&frame.times[..], &column.cells[..]);
        match column.only_kind() {
            Some(Kind::Float) => self.values(call, times, cells, |cell| Value::Float(f64::from_bits(cell.word))),
            Some(Kind::Int) => self.values(call, times, cells, |cell| Value::Int(cell.word as i64)),
            _ => self.values(call, times, cells, |cell| column.value(cell)),
        }
    }

    fn values<'v>(
        &mut self,
        call: usize,
        times: &[Time],
        mut cells: &[Cell],
        value: impl Fn(&Cell) -> Value<'v> + Copy,
    ) -> Result<()> {
        // With no panic in it, this is left out for the functions that ignore times.
        let time = |cell: &Cell| times.get(cell.row as usize).copied().unwrap_or_default();
        while let Some(newest) = cells.first().map(time) {
            let start = self.aggregation.buckets.around(newest).oldest;
            let inside;
            (inside, cells) = cells.split_at(cells.partition_point(|cell| time(cell) >= start));
            let values = inside.iter().map(move |cell| (time(cell), value(cell)));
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
    pub fn look_back(&mut self) -> Result<()> {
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
    pub fn hold_last_values(&mut self) -> Result<()> {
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
