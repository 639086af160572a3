//! Turns one group's columns of buckets into rows, with the empty buckets filled.

use super::Bucketing;
use crate::base::time::{Order, Time, TimeRange};
use crate::query::aggregate::{Accumulator, Bucket, Buckets, Call, Fill, Function, Outcome, Scalar};
use crate::query::{Output, Plan, Result};
use crate::store::KeyId;
use crate::table::LatestCell;

pub struct Rows {
    columns: Vec<Column>,
    /// The starts of the buckets still to be written, the next one last.
    starts: Vec<Time>,
    /// The time to show for the one bucket of a query without `every`, which has no start.
    label: Option<Time>,
}

struct Column {
    call: usize,
    buckets: Vec<Bucket>,
    fill: Fill,
}

impl Column {
    fn has_values(&self) -> bool {
        !self.buckets.is_empty() || matches!(self.fill, Fill::Previous { carried: Some(_), .. })
    }
}

impl Rows {
    /// `None` if the group has nothing to show.
    pub fn new(
        plan: &Plan,
        bucketing: &Bucketing,
        calls: &[Call],
        buckets: Vec<Vec<Bucket>>,
        members: &[KeyId],
    ) -> Result<Option<Rows>> {
        let fill = bucketing.fill.as_ref().unwrap_or(&Fill::Null);
        let carries = matches!(fill, Fill::Previous { .. }) && plan.conditions.is_empty();
        let before = if carries { values_before(plan, members)? } else { Vec::new() };
        let column = |(call, buckets)| Column { call, buckets, fill: fill_for(plan, &calls[call], fill, &before) };
        let mut columns: Vec<Column> = buckets.into_iter().enumerate().map(column).collect();
        if !columns.iter().any(Column::has_values) {
            return Ok(None);
        }
        columns.retain(|column| plan.fields.is_some() || column.has_values());

        let buckets = || columns.iter().flat_map(|column| &column.buckets);
        let mut starts: Vec<Time> = buckets().map(|bucket| bucket.start).collect();
        starts.sort();
        starts.dedup();
        if bucketing.fill.is_some() {
            starts = bucketing.buckets.starts(range_to_fill(plan, &starts))?;
        }
        if plan.order == Order::OldestFirst {
            starts.reverse();
        }
        starts.drain(..starts.len().saturating_sub(plan.limit));
        let from = (plan.range.oldest > Time::MIN).then_some(plan.range.oldest);
        let label = (bucketing.buckets == Buckets::One).then(|| from.or(buckets().map(|it| it.newest).max())).flatten();
        Ok((!starts.is_empty()).then_some(Rows { columns, starts, label }))
    }

    pub fn time_bytes(&self) -> usize {
        self.starts.capacity() * size_of::<Time>()
    }

    pub fn calls(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().map(|column| column.call)
    }

    /// Writes rows until the output is full, and says whether that was all of them.
    pub fn write(&mut self, output: &mut Output) -> bool {
        let mut outcomes = Vec::with_capacity(self.columns.len());
        while let Some(start) = self.starts.pop_if(|_| !output.is_full()) {
            outcomes.clear();
            outcomes.extend(self.columns.iter().map(|column| column.fill.outcome(&column.buckets, start)));
            let values: Vec<_> = outcomes.iter().map(|outcome| outcome.scalar().map(Scalar::value)).collect();
            output.row(self.label.unwrap_or(start), &values);
        }
        self.starts.is_empty()
    }
}

/// From `from` to `to`. Without `from` it starts at the first result; without `to` it ends now if there is a `from`,
/// and else at the last result.
fn range_to_fill(plan: &Plan, starts: &[Time]) -> TimeRange {
    let TimeRange { oldest, newest } = plan.range;
    let (first, last) = (starts.first().copied().unwrap_or(Time::MAX), starts.last().copied().unwrap_or(Time::MIN));
    match (oldest > Time::MIN, newest < Time::MAX) {
        (true, true) => plan.range,
        (true, false) => TimeRange { oldest, newest: last.max(plan.now) },
        (false, true) => TimeRange { oldest: first, newest },
        (false, false) => TimeRange { oldest: first, newest: last },
    }
}

/// Each field's last value before the range, in each series of a group.
fn values_before(plan: &Plan, members: &[KeyId]) -> Result<Vec<LatestCell>> {
    let (before, mut values, mut cells) = (TimeRange::before(plan.range.oldest), Vec::new(), Vec::new());
    for &series in members.iter().filter(|_| !before.is_empty()) {
        plan.table.latest(series, &plan.columns, before, &mut cells)?;
        values.append(&mut cells);
    }
    Ok(values)
}

/// What is carried in is the function of the values from before the range, where that says what the level was.
fn fill_for(plan: &Plan, call: &Call, fill: &Fill, before: &[LatestCell]) -> Fill {
    use Function::*;
    let (function, max_age) = match (call.function, fill) {
        // That nothing happened is known, and needs no guess.
        (Count, Fill::Null | Fill::Previous { .. } | Fill::Linear) => return Fill::Value(Scalar::Int(0)),
        (TimeWeightedMean, Fill::Previous { max_age, .. }) => (Mean, *max_age),
        (Mean | Min | Max | First | Last | Median | Quantile(_) | Mode, Fill::Previous { max_age, .. }) => {
            (call.function, *max_age)
        }
        _ => return fill.clone(),
    };
    let (mut accumulator, mut newest) = (Accumulator::new(function, true), Time::MIN);
    for LatestCell { field, value } in before {
        if plan.table.field_name(*field) == call.field && plan.range.oldest.abs_diff(value.time) <= max_age {
            accumulator.add(value.time, 0, value.value());
            newest = newest.max(value.time);
        }
    }
    let outcome = Some(accumulator.finish()).filter(|outcome| *outcome != Outcome::Nothing);
    Fill::Previous { carried: outcome.map(|outcome| Bucket { start: newest, newest, outcome }), max_age }
}
