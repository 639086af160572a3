//! Lays a group's aggregates out as rows: one for each bucket, filled as `fill()` says, or one for each selected value.

use std::sync::Arc;

use super::plan::Plan;
use super::reduce::{Reduced, points};
use crate::base::time::{Order, Time, TimeRange};
use crate::query::aggregate::{self, Bucket, Outcome, Point};
use crate::query::influxql::Result;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::syntax::Fill;
use crate::query::meter::{Claim, Meter};

/// A slot's part of a row. `None` is no part in it, which is less than a null: a row of nothing else is left out.
pub type Cell = Option<Datum>;

pub struct BucketRows {
    reduced: Reduced,
    /// For each slot, the starts of the buckets that are filled if they are empty.
    filled: Vec<TimeRange>,
    /// The starts of the buckets to come, with the next one last.
    starts: Vec<Time>,
    /// For a function that gives many, the rest of the current bucket's, with the next one last.
    points: Vec<Point>,
    previous: Vec<Datum>,
    _memory: Claim,
}

impl BucketRows {
    pub fn new(plan: &Plan, reduced: Reduced, meter: &Arc<Meter>) -> Result<BucketRows> {
        let buckets = plan.window.buckets;
        let mut filled = vec![TimeRange::EMPTY; plan.slots.len()];
        let fills = plan.window.interval().is_some() && plan.fill != Fill::None;
        for (slot, _) in plan.reducers().filter(|(_, reducer)| fills && reducer.is_filled()) {
            if let Some(first) = reduced.columns[slot].first() {
                let TimeRange { oldest, newest } = plan.range_of(slot);
                let oldest = if oldest == Time::MIN { first.start } else { buckets.around(oldest).oldest };
                filled[slot] = TimeRange { oldest, newest };
            }
        }
        let mut starts = buckets.starts(filled.iter().copied().fold(TimeRange::EMPTY, TimeRange::hull))?;
        starts.extend(reduced.columns.iter().flatten().map(|bucket| bucket.start));
        starts.sort();
        starts.dedup();
        if plan.window.order == Order::OldestFirst {
            starts.reverse();
        }
        let (memory, previous) = (meter.claim(), vec![Datum::Null; plan.slots.len()]);
        memory.cover(size_of_val(&starts[..]))?;
        Ok(BucketRows { reduced, filled, starts, points: Vec::new(), previous, _memory: memory })
    }

    /// Sets `cells` to those of the next row, and returns its time.
    pub fn next(&mut self, plan: &Plan, cells: &mut Vec<Cell>) -> Option<Time> {
        let start = *self.starts.last()?;
        let mut time = match plan.window.range.oldest {
            _ if plan.window.interval().is_some() => start,
            _ if plan.reducers().all(|(_, reducer)| reducer.function().spans_readings()) => 0,
            Time::MIN => 0,
            oldest => oldest,
        };
        cells.clear();
        cells.resize(plan.slots.len(), None);
        for (slot, reducer) in plan.reducers() {
            let column = &mut self.reduced.columns[slot];
            let own = column.binary_search_by_key(&start, |bucket| bucket.start).ok().map(|index| &mut column[index]);
            let Some(Bucket { outcome, .. }) = own else {
                cells[slot] =
                    self.filled[slot].contains(start).then(|| self.filling(plan, slot, reducer.counts(), start));
                continue;
            };
            if reducer.gives_many() && self.points.is_empty() {
                self.points.extend_from_slice(points(outcome));
                self.points.sort_by_key(|point| plan.window.order.rank(point.time));
                self.points.reverse();
            }
            let popped = self.points.pop();
            let point = popped.as_ref().or(if let Outcome::Point(point) = &*outcome { Some(point) } else { None });
            if let Some(row) = point.and_then(|point| self.reduced.chosen.get(point.series as usize)) {
                cells.iter_mut().zip(row).for_each(|(cell, value)| *cell = Some(value.clone()));
            }
            time = point.filter(|_| plan.shows_selected_times()).map_or(time, |point| point.time);
            self.previous[slot] = point.map(|point| &point.value).or(outcome.scalar()).into();
            cells[slot] = Some(self.previous[slot].clone());
        }
        self.starts.pop_if(|_| self.points.is_empty());
        Some(time)
    }

    /// A number that is made up is of the type of those around it.
    fn filling(&self, plan: &Plan, slot: usize, counts: bool, start: Time) -> Datum {
        let column = &self.reduced.columns[slot];
        let model = || Datum::from(column.first().and_then(|bucket| bucket.outcome.scalar()));
        match &plan.fill {
            Fill::Null if counts => Datum::Int(0),
            Fill::Null | Fill::None => Datum::Null,
            Fill::Number(_) => plan.fillers[slot].clone().like(&model()),
            Fill::Previous => self.previous[slot].clone(),
            Fill::Linear => Datum::from(aggregate::Fill::Linear.outcome(column, start).scalar()).like(&model()),
        }
    }
}
