//! Answers in which each series is written without regard to the others, and so can be written on every core.

use std::ops::Range;
use std::sync::Arc;

use super::meter::Claim;
use super::parallel::{InOrder, Progress, Task, most_tasks};
use super::{Answer, Meter, Output, Plan, Result};
use crate::store::{KeyId, Reader};

/// Up to this many series may be answered where the request arrives, if all that they need is in memory.
pub(super) const FEW_SERIES: usize = 32;
/// The calls to [`SeriesWriter::write`] in one turn.
const WRITES_PER_RUN: usize = 1_024;

pub trait SeriesWriter: Clone + Send + 'static {
    /// Changes the defaults of a plan to those of this kind of query.
    fn adjust(_plan: &mut Plan) {}

    /// Whether these series can be written quickly and without the disk.
    fn is_at_hand(_plan: &Plan, _series: &[KeyId]) -> bool {
        false
    }

    /// Is told which few series come next.
    fn look_ahead(&mut self, _plan: &Plan, _series: &[KeyId]) {}

    /// Does a bounded amount of the work for one series, and says whether that was all.
    fn write(&mut self, plan: &Plan, series: KeyId, reader: &mut Reader, output: &mut Output) -> Result<bool>;
}

pub struct EachSeries<W> {
    plan: Arc<Plan>,
    /// Each stretch starts with a copy.
    writer: W,
    stage: Stage<W>,
    memory: Claim,
}

enum Stage<W> {
    Unselected,
    Alone(Stretch<W>),
    Shared(Arc<[KeyId]>, InOrder<Part<W>>),
}

impl<W: SeriesWriter> EachSeries<W> {
    pub fn new(plan: Plan) -> EachSeries<W>
    where
        W: Default,
    {
        EachSeries::with(plan, W::default())
    }

    pub fn with(mut plan: Plan, writer: W) -> EachSeries<W> {
        W::adjust(&mut plan);
        EachSeries { memory: plan.meter.claim(), plan: Arc::new(plan), writer, stage: Stage::Unselected }
    }

    fn alone(&self, series: Arc<[KeyId]>) -> Stage<W> {
        Stage::Alone(Stretch::new(&self.plan, &self.writer, &series, 0..series.len()))
    }
}

impl<W: SeriesWriter> Answer for EachSeries<W> {
    fn meter(&self) -> &Arc<Meter> {
        &self.plan.meter
    }

    fn is_at_hand(&mut self) -> bool {
        let few = self.plan.selector.select(&self.plan.table, FEW_SERIES, &self.plan.meter);
        let Some(series) = few.filter(|series| W::is_at_hand(&self.plan, series)) else { return false };
        self.stage = self.alone(series.into());
        true
    }

    fn step(&mut self, output: &mut Output) -> Result<bool> {
        match &mut self.stage {
            Stage::Unselected => {
                let series: Arc<[KeyId]> = self.plan.series()?.into();
                self.memory.cover(size_of_val(&series[..]))?;
                self.stage = match series.len() > 1 && output.fork().is_some() {
                    true => {
                        let more = self.memory.add_spare(most_tasks().min(series.len()) - 1, self.meter().scan_bytes());
                        Stage::Shared(series.clone(), InOrder::new(series.len(), 1 + more))
                    }
                    false => self.alone(series),
                };
                Ok(true)
            }
            Stage::Alone(stretch) => stretch.write(output).map(|()| !stretch.unwritten.is_empty()),
            Stage::Shared(series, parts) => loop {
                let part = |range| Part {
                    stretch: Stretch::new(&self.plan, &self.writer, series, range),
                    output: output.fork(),
                };
                if let Some(bytes) = parts.step(part)? {
                    output.join(bytes);
                }
                if !parts.has_output() {
                    return Ok(!parts.is_finished());
                }
            },
        }
    }
}

/// Consecutive series of an answer.
struct Stretch<W> {
    plan: Arc<Plan>,
    series: Arc<[KeyId]>,
    unwritten: Range<usize>,
    /// Where the series that the writer has been told of end.
    looked_ahead: usize,
    writer: W,
}

impl<W: SeriesWriter> Stretch<W> {
    fn new(plan: &Arc<Plan>, writer: &W, series: &Arc<[KeyId]>, unwritten: Range<usize>) -> Stretch<W> {
        Stretch { plan: plan.clone(), series: series.clone(), unwritten, looked_ahead: 0, writer: writer.clone() }
    }

    fn write(&mut self, output: &mut Output) -> Result<()> {
        let snapshot = self.plan.table.store.snapshot(self.plan.range);
        let mut reader = snapshot.reader();
        for _ in 0..WRITES_PER_RUN {
            if self.unwritten.is_empty() || output.is_full() {
                break;
            }
            if self.unwritten.start >= self.looked_ahead {
                self.looked_ahead = self.unwritten.end.min(self.unwritten.start + FEW_SERIES);
                let next = &self.series[self.unwritten.start..self.looked_ahead];
                self.plan.table.warm_up(next);
                self.writer.look_ahead(&self.plan, next);
            }
            self.plan.meter.check()?;
            let is_done = self.writer.write(&self.plan, self.series[self.unwritten.start], &mut reader, output)?;
            self.unwritten.start += usize::from(is_done);
        }
        output.check()
    }
}

/// A stretch with an output of its own.
struct Part<W> {
    stretch: Stretch<W>,
    output: Option<Output>,
}

impl<W: SeriesWriter> Task for Part<W> {
    type Output = Vec<u8>;

    fn run(&mut self) -> Result<Progress> {
        let Some(output) = &mut self.output else { return Ok(Progress::Done { load: 0.0 }) };
        self.stretch.write(output)?;
        Ok(match self.stretch.unwritten.is_empty() {
            true => Progress::Done { load: output.load() },
            false if output.is_full() => Progress::Full,
            false => Progress::Working,
        })
    }

    fn take(&mut self) -> Vec<u8> {
        self.output.as_mut().map(Output::take_bytes).unwrap_or_default()
    }
}
