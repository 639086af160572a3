//! Works out each group's aggregates, by the quickest means that gives InfluxQL's answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::call::Reducer;
use super::fold::fold;
use super::plan::Plan;
use super::rows::{Request, Rows};
use super::source::{Block, Member};
use crate::base::time::{Order, Time, TimeRange};
use crate::base::value::Kind;
use crate::query::Meter;
use crate::query::aggregate::{Accumulator, Aggregation, Bucket, Call, Executor, Function, Outcome, Point};
use crate::query::aggregate::{RowFilter, Scalar};
use crate::query::influxql::Result;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::measurement::Selection;
use crate::query::influxql::scope::Allowance;
use crate::query::influxql::syntax::Cast;
use crate::store::Columns;
use crate::table::{LatestCell, Readings};

/// The deviation of one value. It is written as null, but its bucket is not empty, and so is not filled.
pub const UNDEFINED: Outcome = Outcome::Value(Scalar::Float(f64::NAN));

/// One group's aggregates.
#[derive(Default)]
pub struct Reduced {
    /// For each slot, the buckets that have a result, oldest first.
    pub columns: Vec<Vec<Bucket>>,
    /// If values stand beside a selector, the rows that it chose. A point's `series` is then an index into these.
    pub chosen: Vec<Vec<Datum>>,
}

pub struct Reduction {
    means: Means,
    request: Arc<Request>,
    /// Of the group in hand.
    reduced: Reduced,
}

enum Means {
    /// Nothing but `last()` is asked for, and the latest-value cache has it.
    Latest(Latest),
    /// One executor for each range, since a transformation looks back and an aggregate beside it does not.
    Executors { each: Vec<(Vec<usize>, Executor)>, finished: usize },
    /// The group's rows in order of time, for what the executor cannot do.
    Rows,
}

impl Reduction {
    pub fn new(plan: &Plan, block: &Arc<Block>, groups: &[Vec<Member>], allowance: &Allowance) -> Result<Reduction> {
        let request = Request::new(block.clone(), plan.names(), plan.widest_range(), Order::OldestFirst, usize::MAX)?;
        let is_last = |(_, reducer): (_, &Reducer)| *reducer == Reducer::Plain(Function::Last);
        let means = match block.selection().filter(|_| plan.reducers().all(|it| suits_executor(plan, block, it))) {
            None => Means::Rows,
            Some(it) if it.filter.is_none() && plan.window.interval().is_none() && plan.reducers().all(is_last) => {
                Means::Latest(Latest::new(plan, it))
            }
            Some(selection) => Means::Executors { each: executors(plan, selection, groups, allowance), finished: 0 },
        };
        Ok(Reduction { means, request: request.into(), reduced: Reduced::default() })
    }

    /// Works on the next group, which has these members, and returns its aggregates if that completes them.
    pub fn step(&mut self, plan: &Plan, members: &[Member], allowance: &Allowance) -> Result<Option<Reduced>> {
        let columns = &mut self.reduced.columns;
        columns.resize(plan.slots.len(), Vec::new());
        match &mut self.means {
            Means::Rows => {
                return fold(plan, Rows::open(&self.request, members, allowance.clone())?, allowance.clone()).map(Some);
            }
            Means::Latest(latest) => latest.read(plan, members, columns, allowance.meter())?,
            Means::Executors { each, finished } => {
                let (slots, executor) = &mut each[*finished];
                let Some(group) = executor.step()? else { return Ok(None) };
                slots.iter().zip(group.columns).for_each(|(&slot, column)| add_column(&mut columns[slot], column));
                *finished = (*finished + 1) % each.len();
                if *finished > 0 {
                    return Ok(None);
                }
            }
        }
        for (slot, reducer) in plan.reducers() {
            columns[slot].iter_mut().for_each(|bucket| conclude(reducer, &mut bucket.outcome));
        }
        if plan.has_values_beside_selector() {
            self.read_chosen_rows(allowance.clone())?;
        }
        Ok(Some(std::mem::take(&mut self.reduced)))
    }

    fn read_chosen_rows(&mut self, mut allowance: Allowance) -> Result<()> {
        let Reduced { columns, chosen } = &mut self.reduced;
        for point in columns.iter_mut().flatten().flat_map(|bucket| points(&mut bucket.outcome)) {
            let row = self.request.row_at((0, point.series), point.time)?;
            allowance.spend(row.iter().map(Datum::bytes).sum(), "the selected readings")?;
            point.series = chosen.len() as u32;
            chosen.push(row);
        }
        Ok(())
    }
}

pub fn points(outcome: &mut Outcome) -> &mut [Point] {
    match outcome {
        Outcome::Point(point) => std::slice::from_mut(point),
        Outcome::Points(points) => points,
        Outcome::Nothing | Outcome::Value(_) => &mut [],
    }
}

/// Turns the outcome of a reducer's [function](Reducer::function) into its own.
pub fn conclude(reducer: &Reducer, outcome: &mut Outcome) {
    if let (Reducer::CountDistinct, Outcome::Points(values)) = (reducer, &outcome) {
        *outcome = Outcome::Value(Scalar::Int(values.len() as i128));
    }
}

/// If the slot has a column already, that is the count that goes with these deviations.
fn add_column(column: &mut Vec<Bucket>, results: Vec<Bucket>) {
    let mut results = results.into_iter().peekable();
    for bucket in column.iter_mut() {
        bucket.outcome = results.next_if(|next| next.start == bucket.start).map_or(UNDEFINED, |own| own.outcome);
    }
    column.extend(results);
}

/// InfluxQL's integral runs through the readings of all of a group's series, where the executor's keeps them apart.
fn suits_executor(plan: &Plan, block: &Block, (slot, reducer): (usize, &Reducer)) -> bool {
    let slot = &plan.slots[slot];
    let has_booleans = || block.parts.iter().any(|part| part.kinds(&slot.name.text).contains(&Kind::Bool));
    matches!(reducer, Reducer::Plain(_) | Reducer::CountDistinct)
        && matches!(slot.name.cast, None | Some(Cast::Field))
        && !reducer.function().spans_readings()
        && !(slot.orders_booleans() && has_booleans())
}

fn executors(
    plan: &Plan,
    selection: &Selection,
    groups: &[Vec<Member>],
    allowance: &Allowance,
) -> Vec<(Vec<usize>, Executor)> {
    let mut by_range: BTreeMap<TimeRange, (Vec<usize>, Vec<Call>)> = BTreeMap::new();
    for (slot, reducer) in plan.reducers() {
        let (slots, calls) = by_range.entry(plan.range_of(slot)).or_default();
        // A count before a deviation finds the buckets of one value, which the executor leaves out.
        let count = (reducer.function() == Function::Stddev).then_some(Function::Count);
        for function in count.into_iter().chain([reducer.function()]) {
            slots.push(slot);
            calls.push(Call { field: plan.slots[slot].name.text.clone(), function });
        }
    }
    let memory = allowance.left / by_range.len().max(1);
    let executor = |(range, (slots, calls))| {
        let aggregation = Aggregation {
            buckets: plan.window.buckets,
            filter: selection.filter.clone().map(|filter| filter as Arc<dyn RowFilter>),
            exact_times: plan.shows_selected_times() || plan.has_values_beside_selector(),
            ..Aggregation::new(selection.measurement.table.clone(), calls, range, memory)
        };
        let series = groups.iter().map(|members| members.iter().map(|member| member.1).collect::<Vec<_>>());
        (slots, Executor::new(aggregation, series, allowance.meter()))
    };
    by_range.into_iter().map(executor).collect()
}

struct Latest {
    table: Arc<Readings>,
    columns: Columns,
    slots_by_field: HashMap<String, Vec<usize>>,
    cells: Vec<LatestCell>,
}

impl Latest {
    fn new(plan: &Plan, selection: &Selection) -> Latest {
        let mut slots_by_field: HashMap<String, Vec<usize>> = HashMap::new();
        for (slot, _) in plan.reducers() {
            slots_by_field.entry(plan.slots[slot].name.text.clone()).or_default().push(slot);
        }
        let (table, columns) = (selection.measurement.table.clone(), Columns::named(slots_by_field.keys()));
        Latest { table, columns, slots_by_field, cells: Vec::new() }
    }

    fn read(&mut self, plan: &Plan, members: &[Member], columns: &mut [Vec<Bucket>], meter: &Meter) -> Result<()> {
        let mut lasts = vec![Accumulator::new(Function::Last, false); columns.len()];
        for &(_, series) in members {
            meter.check()?;
            self.table.latest(series, &self.columns, plan.window.range, &mut self.cells)?;
            for LatestCell { field, value } in &self.cells {
                for &slot in self.slots_by_field.get(self.table.field_name(*field)).into_iter().flatten() {
                    lasts[slot].add(value.time, series, value.value());
                }
            }
        }
        for (column, last) in columns.iter_mut().zip(lasts) {
            if let Outcome::Point(point) = last.finish() {
                *column = vec![Bucket { start: Time::MIN, newest: point.time, outcome: Outcome::Point(point) }];
            }
        }
        Ok(())
    }
}
