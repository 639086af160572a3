//! Where each series was silent for longer than expected.

use super::each::{EachSeries, SeriesWriter};
use super::format::Times;
use super::{Output, Parameters, Plan, QueryError, Result};
use crate::base::time::{Order, SECOND, Time, TimeRange, to_rfc3339};
use crate::base::value::Value;
use crate::store::{Frame, KeyId, Reader};

pub type Gaps = EachSeries<GapWriter>;

impl Gaps {
    /// Takes `expect`.
    pub fn take(plan: Plan, parameters: &mut Parameters) -> Result<Gaps> {
        let missing =
            || QueryError::Invalid("give expect, the longest silence that is normal, such as expect=5m".into());
        let expect = parameters.take_duration("expect")?.ok_or_else(missing)?;
        // The end of a gap is written like its start, so the format needs `epoch` too.
        let times = Times::take(&mut parameters.clone())?;
        Ok(Gaps::with(plan, GapWriter { expect, times, search: None, frame: Frame::default() }))
    }
}

#[derive(Clone)]
pub struct GapWriter {
    expect: i64,
    times: Times,
    search: Option<Search>,
    frame: Frame,
}

/// The search through one series.
#[derive(Clone, Copy)]
struct Search {
    series: KeyId,
    remaining: TimeRange,
    /// The last reading met, or at first the end of the range at which the search began.
    edge: Option<Time>,
    has_readings: bool,
    gaps: usize,
}

/// The ends of the range, in the plan's order. Without `from` there is no older end, and the future is not silent yet.
fn ends(plan: &Plan) -> (Option<Time>, Option<Time>) {
    let older = (plan.range.oldest > Time::MIN).then_some(plan.range.oldest);
    let newer = Some(plan.range.newest.saturating_add(1).min(plan.now));
    if plan.order == Order::OldestFirst { (older, newer) } else { (newer, older) }
}

impl SeriesWriter for GapWriter {
    fn write(&mut self, plan: &Plan, series: KeyId, reader: &mut Reader, output: &mut Output) -> Result<bool> {
        let (first_end, last_end) = ends(plan);
        let fresh = Search { series, remaining: plan.range, edge: first_end, has_readings: false, gaps: 0 };
        let mut search = self.search.take().unwrap_or(fresh);
        let mut scan = plan.scan(search.remaining, usize::MAX);
        reader.page(series, &mut scan, None, &mut self.frame)?;
        search.remaining = scan.remaining;
        search.has_readings |= !self.frame.is_empty();
        if plan.order == Order::OldestFirst {
            self.frame.times.reverse();
        }
        self.frame.times.iter().for_each(|&time| self.reach(time, &mut search, plan, output));
        if !search.remaining.is_empty() && search.gaps < plan.limit {
            self.search = Some(search);
            return Ok(false);
        }
        if let Some(end) = last_end {
            // A series that has been deleted, or never had these fields, is not silent.
            if !search.has_readings {
                plan.next_page(series, &mut { TimeRange::ALL }, 1, &mut self.frame)?;
            }
            if search.has_readings || !self.frame.is_empty() {
                self.reach(end, &mut search, plan, output);
            }
        }
        if search.gaps > 0 {
            output.end_series();
        }
        Ok(true)
    }
}

impl GapWriter {
    /// Moves the search on to `time`, and writes the gap that it crosses, if that is one.
    fn reach(&self, time: Time, search: &mut Search, plan: &Plan, output: &mut Output) {
        let Some(edge) = search.edge.replace(time) else { return };
        let (start, end) = if plan.order == Order::OldestFirst { (edge, time) } else { (time, edge) };
        if end.saturating_sub(start) <= self.expect || search.gaps >= plan.limit {
            return;
        }
        if search.gaps == 0 {
            output.start_series(plan.table.series(search.series), &["until", "seconds"]);
        }
        search.gaps += 1;
        let text = to_rfc3339(end);
        let until =
            if let Times::Epoch(unit) = self.times { Value::Int(end.div_euclid(unit)) } else { Value::Text(&text) };
        output.row(start, &[Some(until), Some(Value::Float(end.abs_diff(start) as f64 / SECOND as f64))]);
    }
}
