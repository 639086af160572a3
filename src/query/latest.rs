//! Each field's newest value, with one row for each distinct time among them.

use super::each::{EachSeries, SeriesWriter};
use super::{Output, Plan, Result};
use crate::base::time::{DAY, Time, TimeRange};
use crate::store::{FieldId, KeyId, Reader};
use crate::table::LatestCell;

pub type LatestValues = EachSeries<LatestWriter>;

/// The newest values of one series after another.
#[derive(Clone, Default)]
pub struct Newest {
    cells: Vec<LatestCell>,
    /// What the cache had for the next series, and a bit for each that says whether that was an answer.
    ahead: Vec<Vec<LatestCell>>,
    found_ahead: u64,
    next_ahead: usize,
    /// The fields of `cells`. The next series mostly has the same, and then `columns` holds for it too.
    fields: Option<Vec<FieldId>>,
    /// The names to show, each with its index in `cells`.
    columns: Vec<(String, Option<usize>)>,
}

impl Newest {
    /// With no `to`, readings from more than a day ahead are passed over: a wrong clock must not pin the latest value.
    pub fn limit_future(plan: &mut Plan) {
        if plan.range.newest == Time::MAX {
            plan.range = plan.range.intersect(TimeRange::before(plan.now.saturating_add(DAY)));
        }
    }

    /// Asks the cache about the series that will be loaded next, and says whether it had them all.
    pub fn look_ahead(&mut self, plan: &Plan, series: &[KeyId]) -> bool {
        self.ahead.resize_with(series.len(), Vec::new);
        (self.found_ahead, self.next_ahead) =
            (plan.table.cached_latest_of_each(series, plan.range, &mut self.ahead), 0);
        self.found_ahead.count_ones() as usize == series.len()
    }

    /// Says whether the series has a value to show, and passes `where` and `silent`.
    pub fn load(&mut self, plan: &Plan, series: KeyId) -> Result<bool> {
        match self.found_ahead & 1 {
            1 => std::mem::swap(&mut self.cells, &mut self.ahead[self.next_ahead]),
            _ => plan.table.latest(series, &plan.columns, plan.range, &mut self.cells)?,
        }
        (self.found_ahead, self.next_ahead) = (self.found_ahead >> 1, self.next_ahead + 1);
        let fields = self.cells.iter().map(|cell| cell.field);
        if !self.fields.as_ref().is_some_and(|known| known.iter().copied().eq(fields.clone())) {
            self.fields = Some(fields.collect());
            self.choose_columns(plan);
        }
        let Some(newest) = self.times().max() else { return Ok(false) };
        let age = plan.now.min(plan.range.newest.saturating_add(1)).saturating_sub(newest);
        let cell = |name: &str| self.cells.iter().find(|cell| plan.table.field_name(cell.field) == name);
        Ok(plan.silent.is_none_or(|silent| age > silent)
            && plan.conditions.hold(|name| Some(cell(name)?.value.value())))
    }

    fn choose_columns(&mut self, plan: &Plan) {
        let mut named: Vec<_> = self.cells.iter().map(|cell| plan.table.field_name(cell.field)).zip(0..).collect();
        named.sort_unstable();
        let find = |name: &str| Some(named[named.binary_search_by_key(&name, |it| it.0).ok()?].1);
        self.columns = match &plan.fields {
            Some(fields) => fields.iter().map(|name| (name.clone(), find(name))).collect(),
            None => named.iter().map(|&(name, index)| (name.to_owned(), Some(index))).collect(),
        };
    }

    fn times(&self) -> impl Iterator<Item = Time> {
        self.columns.iter().filter_map(|(_, index)| Some(self.cells[(*index)?].value.time))
    }
}

#[derive(Clone, Default)]
pub struct LatestWriter {
    newest: Newest,
    times: Vec<Time>,
}

impl SeriesWriter for LatestWriter {
    fn adjust(plan: &mut Plan) {
        Newest::limit_future(plan);
    }

    fn is_at_hand(plan: &Plan, series: &[KeyId]) -> bool {
        Newest::default().look_ahead(plan, series)
    }

    fn look_ahead(&mut self, plan: &Plan, series: &[KeyId]) {
        self.newest.look_ahead(plan, series);
    }

    fn write(&mut self, plan: &Plan, series: KeyId, _: &mut Reader, output: &mut Output) -> Result<bool> {
        let LatestWriter { newest, times } = self;
        if !newest.load(plan, series)? {
            return Ok(true);
        }
        times.clear();
        times.extend(newest.times());
        times.dedup();
        times.sort_unstable_by_key(|&time| plan.order.rank(time));
        times.dedup();
        times.truncate(plan.limit);

        let names: Vec<&str> = newest.columns.iter().map(|(name, _)| &name[..]).collect();
        output.start_series(plan.table.series(series), &names);
        let mut row = Vec::with_capacity(names.len());
        for &time in times.iter() {
            let values = newest.columns.iter().map(|(_, index)| index.map(|index| &newest.cells[index].value));
            row.clear();
            row.extend(values.map(|value| value.filter(|value| value.time == time).map(|value| value.value())));
            output.row(time, &row);
        }
        output.end_series();
        Ok(true)
    }
}
