//! Feeds a group's rows to accumulators, oldest first, one bucket at a time.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::call::{Reducer, Slot};
use super::plan::Plan;
use super::reduce::{Reduced, UNDEFINED, conclude, points};
use super::rows::Rows;
use crate::base::time::{Time, TimeRange};
use crate::base::value::Value;
use crate::query::aggregate::{Accumulator, Bucket, Function, Outcome, Scalar};
use crate::query::influxql::Result;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::scope::Allowance;

const BYTES_PER_ROW: usize = 128;

pub fn fold(plan: &Plan, mut rows: Rows, mut allowance: Allowance) -> Result<Reduced> {
    let mut folds: Vec<Fold> = plan.reducers().map(|(slot, reducer)| Fold::new(plan, slot, reducer)).collect();
    let mut reduced = Reduced { columns: vec![Vec::new(); plan.slots.len()], chosen: Vec::new() };
    let (mut row, mut most_bytes) = (Vec::new(), 0);
    while let Some(time) = rows.next(&mut row)? {
        allowance.meter().check()?;
        folds.iter_mut().for_each(|fold| fold.add(time, &row, &mut reduced));
        let bytes = folds.iter().map(Fold::bytes).sum::<usize>().max(most_bytes);
        allowance.spend(bytes - std::mem::replace(&mut most_bytes, bytes), "the buckets and the values they keep")?;
    }
    for fold in &mut folds {
        // An integral whose last bucket has only the reading at its start has no area there.
        if fold.previous.is_none_or(|(time, _)| time != fold.bucket.oldest) {
            fold.close_bucket(&mut reduced);
        }
    }
    Ok(reduced)
}

/// One slot's work.
struct Fold<'a> {
    plan: &'a Plan,
    slot: usize,
    reducer: &'a Reducer,
    /// The rows are those of the slot that looks back farthest, and any other takes only these.
    range: TimeRange,
    /// What follows is about this bucket, which is empty until there is a value.
    bucket: TimeRange,
    accumulator: Accumulator,
    count: usize,
    has_booleans: bool,
    /// The rows that a selector may yet choose. The accumulator knows each by its index, as if that were its series.
    kept: Vec<(Time, Vec<Datum>)>,
    kept_bytes: usize,
    /// The slots of the names by which `top` or `bottom` chooses, and the row kept for each combination of them.
    key_slots: Vec<usize>,
    leaders: HashMap<String, usize>,
    /// The last value that went into an integral.
    previous: Option<(Time, f64)>,
    /// The size of the buckets before this one.
    closed_bytes: usize,
}

impl<'a> Fold<'a> {
    fn new(plan: &'a Plan, slot: usize, reducer: &'a Reducer) -> Fold<'a> {
        let is_key = |slot: &Slot| matches!(reducer, Reducer::Leaders(_, keys) if keys.contains(&slot.name));
        Fold {
            plan,
            slot,
            reducer,
            range: Some(plan.range_of(slot)).filter(|&range| range != plan.widest_range()).unwrap_or(TimeRange::ALL),
            bucket: TimeRange::EMPTY,
            accumulator: Accumulator::new(reducer.function(), false),
            count: 0,
            has_booleans: false,
            kept: Vec::new(),
            kept_bytes: 0,
            key_slots: (0..plan.slots.len()).filter(|&slot| is_key(&plan.slots[slot])).collect(),
            leaders: HashMap::new(),
            previous: None,
            closed_bytes: 0,
        }
    }

    fn bytes(&self) -> usize {
        self.closed_bytes + self.kept_bytes + self.accumulator.memory()
    }

    fn add(&mut self, time: Time, row: &[Datum], reduced: &mut Reduced) {
        let Some(mut value) = row[self.slot].value().filter(|_| self.range.contains(time)) else { return };
        if let (Value::Bool(flag), true) = (value, self.plan.slots[self.slot].orders_booleans()) {
            value = Value::Int(flag.into());
        }
        if !self.bucket.contains(time) {
            self.open_bucket(time, row[self.slot].as_float(), reduced);
        }
        self.count += 1;
        self.has_booleans |= matches!(row[self.slot], Datum::Bool(_));
        match self.reducer {
            Reducer::Leaders(function, _) => self.keep_if_leading(*function, time, row),
            Reducer::Sample(size) if self.count <= *size => self.keep(time, row),
            Reducer::Sample(_) => {
                self.kept.get_mut(fastrand::usize(..self.count)).into_iter().for_each(|it| *it = (time, row.to_vec()));
            }
            _ if self.plan.has_values_beside_selector() => {
                self.accumulator.add(time, self.kept.len() as u32, value);
                self.keep(time, row);
            }
            _ => self.accumulator.add(time, 0, value),
        }
        if self.reducer.function().spans_readings() {
            self.previous = row[self.slot].as_float().map(|float| (time, float)).or(self.previous);
        }
    }

    fn keep(&mut self, time: Time, row: &[Datum]) {
        self.kept_bytes += BYTES_PER_ROW + row.iter().map(Datum::bytes).sum::<usize>();
        self.kept.push((time, row.to_vec()));
    }

    fn keep_if_leading(&mut self, function: Function, time: Time, row: &[Datum]) {
        let key = format!("{:?}", self.key_slots.iter().map(|&slot| &row[slot]).collect::<Vec<_>>());
        let index = *self.leaders.entry(key).or_insert(self.kept.len());
        let Some(leader) = self.kept.get_mut(index) else { return self.keep(time, row) };
        let better = if matches!(function, Function::Top(_)) { Ordering::Greater } else { Ordering::Less };
        if row[self.slot].compare_numbers(&leader.1[self.slot]) == Some(better) {
            *leader = (time, row.to_vec());
        }
    }

    /// An integral's line is cut where the old bucket ends, and all the rest of it counts in the new one.
    fn open_bucket(&mut self, time: Time, number: Option<f64>, reduced: &mut Reduced) {
        let end = self.bucket.newest.saturating_add(1);
        let cut = self.previous.zip(number).map(|((then, before), number)| {
            Value::Float(before + (number - before) * (end.abs_diff(then) as f64 / time.abs_diff(then) as f64))
        });
        cut.into_iter().for_each(|cut| self.accumulator.add(end, 0, cut));
        self.close_bucket(reduced);
        self.bucket = self.plan.window.buckets.around(time);
        cut.into_iter().for_each(|cut| self.accumulator.add(end, 0, cut));
    }

    fn close_bucket(&mut self, reduced: &mut Reduced) {
        let mut outcome = self.finish_accumulator();
        if self.count == 1 && self.reducer.function() == Function::Stddev {
            outcome = UNDEFINED;
        }
        conclude(self.reducer, &mut outcome);
        self.closed_bytes += 2 * size_of::<Bucket>();
        for point in points(&mut outcome) {
            if let (Scalar::Int(number), true) = (&point.value, self.has_booleans) {
                point.value = Scalar::Bool(*number != 0);
            }
            self.closed_bytes += size_of_val(point) + point.value.value().to_parts().1.len();
            if let Some((_, row)) = self.kept.get_mut(point.series as usize) {
                point.value = row[self.slot].value().map_or(point.value.clone(), Scalar::from);
                point.series = reduced.chosen.len() as u32;
                self.closed_bytes += row.iter().map(Datum::bytes).sum::<usize>();
                reduced.chosen.push(std::mem::take(row));
            }
        }
        if outcome != Outcome::Nothing {
            reduced.columns[self.slot].push(Bucket { start: self.bucket.oldest, newest: self.bucket.oldest, outcome });
        }
        (self.count, self.has_booleans, self.kept_bytes) = (0, false, 0);
        self.kept.clear();
        self.leaders.clear();
    }

    /// Leaders and samples are known only now. A sample's rows all rank alike, and so are all chosen.
    fn finish_accumulator(&mut self) -> Outcome {
        let mut accumulator =
            std::mem::replace(&mut self.accumulator, Accumulator::new(self.reducer.function(), false));
        for (index, (time, row)) in (0..).zip(&self.kept) {
            match (self.reducer, row[self.slot].value()) {
                (Reducer::Leaders(..), Some(value)) => accumulator.add(*time, index, value),
                (Reducer::Sample(_), _) => accumulator.add(*time, index, Value::Int(0)),
                _ => break,
            }
        }
        accumulator.finish()
    }
}
