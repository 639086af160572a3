//! A range as aggregates: compiles the request for the executor, and writes its groups as series.

mod options;
mod rows;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use options::Bucketing;

use super::aggregate::{Aggregation, Call, Executor, RowFilter};
use super::grouping::group_by;
use super::meter::Claim;
use super::{Answer, Meter, Output, Plan, Result};
use crate::store::KeyId;
use crate::table::series::Series;
use rows::Rows;

pub struct Bucketed {
    plan: Plan,
    bucketing: Bucketing,
    memory: usize,
    running: Option<Running>,
}

struct Running {
    executor: Executor,
    series: Vec<KeyId>,
    /// Without these, each series is a group.
    groups: Option<Vec<(String, Vec<KeyId>)>>,
    /// For each call.
    names: Vec<String>,
    /// Of the group being written.
    rows: Option<Rows>,
    /// For the lists of series and groups, whose size is `list_bytes`, and for the times of the rows.
    memory: Claim,
    list_bytes: usize,
}

impl Bucketed {
    pub fn new(plan: Plan, bucketing: Bucketing, memory: usize) -> Bucketed {
        Bucketed { plan, bucketing, memory, running: None }
    }
}

impl Answer for Bucketed {
    fn meter(&self) -> &Arc<Meter> {
        &self.plan.meter
    }

    fn step(&mut self, output: &mut Output) -> Result<bool> {
        let Bucketed { plan, bucketing, memory, running } = self;
        let Running { executor, series, groups, names, rows, memory, list_bytes } = match running {
            Some(running) => running,
            None => running.insert(Running::start(plan, bucketing, *memory)?),
        };
        if rows.is_none()
            && let Some(group) = executor.step()?
        {
            let (name, members) = match groups {
                Some(groups) => (Series(&groups[group.index].0), &groups[group.index].1[..]),
                None => (plan.table.series(series[group.index]), &series[group.index..=group.index]),
            };
            *rows = Rows::new(plan, bucketing, &executor.aggregation().calls, group.columns, members)?;
            if let Some(rows) = rows {
                memory.cover(*list_bytes + rows.time_bytes())?;
                output.start_series(name, &rows.calls().map(|call| &names[call][..]).collect::<Vec<_>>());
            }
        }
        if rows.take_if(|rows| rows.write(output)).is_some() {
            output.end_series();
        }
        Ok(rows.is_some() || !executor.is_finished())
    }
}

impl Running {
    fn start(plan: &Plan, bucketing: &Bucketing, memory: usize) -> Result<Running> {
        let series = plan.series()?;
        let (mut calls, mut names) = (Vec::new(), Vec::new());
        for field in plan.fields.clone().unwrap_or_else(|| all_fields(plan, &series)) {
            for (name, function) in &bucketing.functions {
                calls.push(Call { field: field.clone(), function: *function });
                names.push(if bucketing.functions.len() == 1 { field.clone() } else { format!("{field}_{name}") });
            }
        }
        let aggregation = Aggregation {
            buckets: bucketing.buckets,
            filter: (!plan.conditions.is_empty()).then(|| Arc::new(plan.conditions.clone()) as Arc<dyn RowFilter>),
            states_are_numbers: true,
            exact_times: false,
            now: plan.now,
            ..Aggregation::new(plan.table.clone(), calls, plan.range, memory)
        };
        let groups = bucketing.by.as_ref().map(|tags| group_by(&plan.table, &series, tags));
        let executor = match &groups {
            Some(groups) => Executor::new(aggregation, groups.iter().map(|(_, members)| members), &plan.meter),
            None => Executor::new(aggregation, series.chunks(1), &plan.meter),
        };
        let group_bytes = groups.iter().flatten().map(|group| size_of_val(group) + group.0.len()).sum::<usize>();
        let (memory, list_bytes) = (plan.meter.claim(), 2 * size_of_val(&series[..]) + group_bytes);
        memory.cover(list_bytes)?;
        Ok(Running { executor, series, groups, names, rows: None, memory, list_bytes })
    }
}

/// The fields of the measurements of some sorted series.
fn all_fields(plan: &Plan, series: &[KeyId]) -> Vec<String> {
    let (mut fields, mut measurement) = (BTreeSet::new(), "");
    for series in series.iter().map(|&id| plan.table.series(id)) {
        if std::mem::replace(&mut measurement, series.escaped_measurement()) != measurement {
            plan.table.measurement_fields(series, |all| fields.extend(all.keys().cloned()));
        }
    }
    fields.into_iter().collect()
}
