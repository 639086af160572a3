//! The last stages of one series of the answer: transformations, arithmetic, and `LIMIT` and `OFFSET`.

use super::buckets::{BucketRows, Cell};
use super::plan::Plan;
use super::rows::Rows;
use crate::base::time::Time;
use crate::query::influxql::Result;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::syntax::Fill;
use crate::query::influxql::transform::Transformer;

pub enum Input {
    Raw(Rows),
    Buckets(BucketRows),
}

pub enum Progress<'a> {
    Row(Time, &'a [Datum]),
    /// A row was read that is not part of the answer.
    Skipped,
    Done,
}

pub struct SeriesAnswer {
    input: Input,
    /// For each slot. Empty if no slot has any.
    transformers: Vec<Vec<Transformer>>,
    /// The rows so far, those that `OFFSET` skips included.
    count: usize,
    /// A row at each stage: as read, transformed, filled, and worked out.
    read: Vec<Datum>,
    cells: Vec<Cell>,
    slots: Vec<Datum>,
    outputs: Vec<Datum>,
}

impl SeriesAnswer {
    pub fn new(plan: &Plan, input: Input) -> SeriesAnswer {
        let transforms = plan.slots.iter().any(|slot| !slot.transforms.is_empty());
        let slots = plan.slots.iter().filter(|_| transforms);
        let transformers = slots.map(|slot| slot.transforms.iter().copied().map(Transformer::new).collect()).collect();
        let (read, cells, slots, outputs) = Default::default();
        SeriesAnswer { input, transformers, count: 0, read, cells, slots, outputs }
    }

    pub fn next(&mut self, plan: &Plan) -> Result<Progress<'_>> {
        let fills = matches!(plan.fill, Fill::Number(_) | Fill::Previous);
        let is_plain = matches!(self.input, Input::Raw(_)) && self.transformers.is_empty() && !fills;
        let time = match &mut self.input {
            _ if self.count >= plan.rows.end() => None,
            Input::Raw(rows) => rows.next(if is_plain { &mut self.slots } else { &mut self.read })?,
            Input::Buckets(buckets) => buckets.next(plan, &mut self.cells),
        };
        let Some(time) = time else { return Ok(Progress::Done) };
        if !is_plain && !self.transform(plan, time) {
            return Ok(Progress::Skipped);
        }
        self.count += 1;
        if self.count <= plan.rows.offset {
            return Ok(Progress::Skipped);
        }
        if !plan.has_arithmetic {
            return Ok(Progress::Row(time, &self.slots));
        }
        self.outputs.clear();
        self.outputs.extend(plan.outputs.iter().map(|output| output.evaluate(&self.slots)));
        Ok(Progress::Row(time, &self.outputs))
    }

    /// Leaves the slots' final values in `slots`, and says whether any has a part in the row.
    fn transform(&mut self, plan: &Plan, time: Time) -> bool {
        if matches!(self.input, Input::Raw(_)) {
            self.cells.clear();
            self.cells.extend(self.read.drain(..).map(|value| Some(value).filter(|value| !value.is_null())));
        }
        for (cell, transformers) in self.cells.iter_mut().zip(&mut self.transformers) {
            *cell = transformers.iter_mut().fold(cell.take(), |cell, transformer| transformer.feed(time, cell?));
        }
        if self.cells.iter().all(Option::is_none) {
            return false;
        }
        self.slots.resize(self.cells.len(), Datum::Null);
        for ((value, cell), filler) in self.slots.iter_mut().zip(self.cells.drain(..)).zip(&plan.fillers) {
            if cell.is_some() || plan.fill != Fill::Previous {
                *value = cell.unwrap_or_else(|| filler.clone());
            }
        }
        true
    }
}
