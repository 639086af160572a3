//! `SELECT`. The series of its [sources](source) fall into groups, and each group becomes one series of the answer:
//!
//! ```text
//! rows merged by time --------------------------+
//!   | fold                                      +-> transformations -> arithmetic -> LIMIT
//!   +-> buckets <- the executor, or the cache   |
//!         +-> fill -----------------------------+
//! ```

mod at_hand;
mod buckets;
mod call;
mod columns;
mod derived;
mod fold;
mod plan;
mod reader;
mod reduce;
mod rows;
mod series;
mod source;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use at_hand::is_at_hand;
pub use reader::Reader;

use super::filter::compile_condition;
use super::scope::{Allowance, Policies, Scope};
use super::sink::{Heading, Sink, Steps};
use super::syntax::{Cast, Expr, Fill, Select, Source};
use super::{Result, refuse};
use crate::base::time::Order;
use buckets::BucketRows;
use derived::Collector;
use plan::Plan;
use reduce::Reduction;
use rows::{Request, Rows};
use series::{Input, Progress, SeriesAnswer};
use source::{Block, Member, Part};
use window::Window;

const ROWS_PER_STEP: usize = 4_096;
/// What each part of a condition on fields costs, once for each measurement.
const BYTES_PER_NODE: usize = 96;

pub struct Selecting {
    plan: Plan,
    allowance: Allowance,
    /// The parts of each name, with the next name last.
    names: Vec<Vec<Part>>,
    block: Option<BlockAnswer>,
}

struct BlockAnswer {
    block: Arc<Block>,
    /// With the one in hand last.
    groups: Vec<Vec<Member>>,
    work: Work,
    /// Of the group in hand, and whether its heading has been written.
    series: Option<(SeriesAnswer, bool)>,
}

enum Work {
    Raw(Arc<Request>),
    Reduce(Box<Reduction>),
}

impl Selecting {
    pub fn start(select: &Select, scope: &Scope) -> Result<Selecting> {
        Selecting::start_within(select, scope, Window::OPEN, &mut scope.allowance())
    }

    fn start_within(select: &Select, scope: &Scope, outer: Window, allowance: &mut Allowance) -> Result<Selecting> {
        let (window, terms) = outer.narrow(select, scope.now)?;
        compile_condition(&terms)?;
        let mut parts = Vec::new();
        let stored =
            select.sources.iter().filter_map(|it| if let Source::Measurements(it) = it { Some(it) } else { None });
        for measurement in scope.measurements(stored, Policies::Default)? {
            let selection = measurement.select(&terms)?;
            let nodes: usize = terms.iter().filter(|_| selection.filter.is_some()).map(Expr::size).sum();
            allowance.spend(nodes * BYTES_PER_NODE + size_of_val(&selection.series[..]), "choosing the series")?;
            parts.push(Part::Stored(selection));
        }
        for source in &select.sources {
            let Source::Subquery(inner) = source else { continue };
            for mut derived in Selecting::run_subquery(inner, select, scope, window, allowance)? {
                derived.retain(&terms, &scope.meter)?;
                parts.push(Part::Derived(derived));
            }
        }
        let plan = Plan::new(select, window, tag_keys(&select.dimensions, &parts)?, &parts)?;
        let windows = plan.slots.iter().flat_map(|slot| &slot.transforms).map(|transform| transform.window());
        allowance.spend(windows.sum::<usize>() * 2 * size_of::<f64>(), "the moving averages")?;

        let mut by_name: BTreeMap<String, Vec<Part>> = BTreeMap::new();
        parts.into_iter().for_each(|part| by_name.entry(part.name().into()).or_default().push(part));
        let mut names: Vec<_> = by_name.into_values().filter(|_| !plan.slots.is_empty()).collect();
        if window.order == Order::OldestFirst {
            names.reverse();
        }
        Ok(Selecting { plan, allowance: allowance.clone(), names, block: None })
    }

    /// A subquery is also grouped by the tags of the statement around it, and does not fill with nulls.
    fn run_subquery(
        inner: &Select,
        outer: &Select,
        scope: &Scope,
        window: Window,
        allowance: &mut Allowance,
    ) -> Result<Vec<derived::Derived>> {
        let mut inner = inner.clone();
        inner.dimensions.extend(outer.dimensions.iter().filter(|it| matches!(it, Expr::Name(_))).cloned());
        inner.fill = inner.fill.filter(|fill| *fill != Fill::Null).or(Some(Fill::None));
        let mut selecting = Selecting::start_within(&inner, scope, window.for_subquery(outer), &mut allowance.clone())?;
        let mut collector = Collector::new(allowance);
        while selecting.step(&mut collector)? {
            scope.meter.check()?;
        }
        Ok(collector.finish(selecting.plan.window.order))
    }

    fn open_block(&self, parts: Vec<Part>) -> Result<BlockAnswer> {
        let Selecting { plan, allowance, .. } = self;
        let (block, Window { range, order, .. }) = (Arc::new(Block::new(parts, &plan.tag_keys)), plan.window);
        let mut groups = block.groups(plan.series, order, allowance.clone())?;
        let work = match plan.reducers().next() {
            Some(_) => Work::Reduce(Reduction::new(plan, &block, &groups, allowance)?.into()),
            None => Work::Raw(Request::new(block.clone(), plan.names(), range, order, plan.rows_read())?.into()),
        };
        groups.reverse();
        Ok(BlockAnswer { block, groups, work, series: None })
    }
}

impl Steps for Selecting {
    fn step(&mut self, sink: &mut dyn Sink) -> Result<bool> {
        if let Some(block) = &mut self.block
            && block.step(&self.plan, &self.allowance, sink)?
        {
            return Ok(true);
        }
        self.block = self.names.pop().map(|parts| self.open_block(parts)).transpose()?;
        Ok(self.block.is_some())
    }
}

impl BlockAnswer {
    fn step(&mut self, plan: &Plan, allowance: &Allowance, sink: &mut dyn Sink) -> Result<bool> {
        let Some(members) = self.groups.last() else { return Ok(false) };
        let Some((series, has_heading)) = &mut self.series else {
            let input = match &mut self.work {
                Work::Raw(request) => Some(Input::Raw(Rows::open(request, members, allowance.clone())?)),
                Work::Reduce(reduction) => {
                    let reduced = reduction.step(plan, members, allowance)?;
                    reduced.map(|it| BucketRows::new(plan, it, allowance.meter())).transpose()?.map(Input::Buckets)
                }
            };
            self.series = input.map(|input| (SeriesAnswer::new(plan, input), false));
            return Ok(true);
        };
        for _ in 0..ROWS_PER_STEP {
            let progress = series.next(plan)?;
            allowance.meter().check()?;
            match progress {
                Progress::Row(time, values) => {
                    if !std::mem::replace(has_heading, true) {
                        let (name, tag_keys, columns) = (self.block.parts[0].name(), &plan.tag_keys, &plan.columns);
                        let tag_values = &self.block.tag_values(members[0]).collect::<Vec<_>>();
                        sink.start_series(Heading { name, tag_keys, tag_values, columns, zone: plan.window.zone })?;
                    }
                    sink.row(Some(time), values)?;
                }
                Progress::Skipped => {}
                Progress::Done => {
                    self.series = None;
                    self.groups.pop();
                    break;
                }
            }
            if sink.is_full() {
                break;
            }
        }
        Ok(true)
    }
}

/// The tags of `GROUP BY`, sorted.
fn tag_keys(dimensions: &[Expr], parts: &[Part]) -> Result<Vec<String>> {
    let mut keys = BTreeSet::new();
    let all = || parts.iter().map(Part::tag_keys).collect::<Result<Vec<_>>>().map(|keys| keys.into_iter().flatten());
    for dimension in dimensions {
        match dimension {
            _ if dimension.is_time() => return refuse("time() is a function and expects at least one argument"),
            Expr::Call(function, _) if function == "time" => {}
            Expr::Name(name) => drop(keys.insert(name.text.clone())),
            Expr::Wildcard(None | Some(Cast::Tag)) => keys.extend(all()?),
            Expr::Regex(pattern) => keys.extend(all()?.filter(|key| pattern.matches(key))),
            _ => return refuse("only time() and tags are allowed in GROUP BY"),
        }
    }
    Ok(keys.into_iter().collect())
}
