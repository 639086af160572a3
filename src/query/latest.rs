//! Each field's newest value, with one row for each distinct time among them.

use super::{Answer, Output, Plan, Result};
use crate::base::time::{DAY, Time, TimeRange};
use crate::store::KeyId;
use crate::table::LatestCell;

/// The most series for which an answer from the cache is quicker than a hand-over to another thread.
const FEW_SERIES: usize = 32;

pub struct LatestValues {
    plan: Plan,
    series: Option<std::vec::IntoIter<KeyId>>,
    cells: Vec<LatestCell>,
    times: Vec<Time>,
}

impl LatestValues {
    /// With no `to`, readings from more than a day ahead are passed over: a wrong clock must not pin the latest value.
    pub fn new(mut plan: Plan) -> LatestValues {
        if plan.range.newest == Time::MAX {
            plan.range = plan.range.intersect(TimeRange::before(plan.now.saturating_add(DAY)));
        }
        LatestValues { plan, series: None, cells: Vec::new(), times: Vec::new() }
    }

    /// Whether it is about a few series that are all in the cache, and so can be answered without blocking.
    pub fn is_at_hand(&mut self) -> bool {
        let LatestValues { plan, series, cells, .. } = self;
        *series = plan.selector.select(&plan.table, FEW_SERIES).map(Vec::into_iter);
        series
            .as_ref()
            .is_some_and(|series| series.as_slice().iter().all(|&id| plan.table.cached_latest(id, plan.range, cells)))
    }
}

impl Answer for LatestValues {
    fn step(&mut self, output: &mut Output) -> Result<bool> {
        let LatestValues { plan, series, cells, times } = self;
        let Some(id) = series.get_or_insert_with(|| plan.series()).next() else { return Ok(false) };
        plan.table.latest(id, &plan.columns, plan.range, cells)?;
        let named = cells.iter().map(|cell| (plan.table.field_name(cell.field), &cell.value));
        let mut named: Vec<_> = named.filter(|(name, _)| plan.columns.contains(name.as_bytes())).collect();
        if named.is_empty() {
            return Ok(true);
        }
        named.sort_unstable_by_key(|&(name, _)| name);
        times.clear();
        times.extend(named.iter().map(|(_, value)| value.time));
        times.sort_unstable_by_key(|&time| plan.order.rank(time));
        times.dedup();
        times.truncate(plan.limit);

        let find = |name: &str| Some(named[named.binary_search_by_key(&name, |it| it.0).ok()?].1);
        let (columns, newest): (Vec<&str>, Vec<_>) = match &plan.fields {
            Some(fields) => fields.iter().map(|name| (&name[..], find(name))).unzip(),
            None => named.iter().map(|&(name, value)| (name, Some(value))).unzip(),
        };
        output.start_series(plan.table.series(id), &columns);
        let mut row = Vec::with_capacity(columns.len());
        for &time in times.iter() {
            row.clear();
            row.extend(newest.iter().map(|value| value.filter(|value| value.time == time).map(|value| value.value())));
            output.row(time, &row);
        }
        output.end_series();
        Ok(true)
    }
}
