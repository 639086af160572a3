//! Runs an answer a few steps at a time, and hands its output over in chunks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::format::Format;
use super::meter::Claim;
use super::{Meter, QueryError, Result};
use crate::base::limits::KIB;
use crate::base::time::Time;
use crate::base::value::Value;
use crate::table::series::Series;

pub(super) const CHUNK_BYTES: usize = 256 * KIB;
/// A part of a result that is this large becomes a chunk as it is, instead of being copied into one.
const UNCOPIED_BYTES: usize = 32 * KIB;
/// A chunk also ends after this long, even if empty, so that a query stops soon after its client has left.
pub(super) const CHUNK_TIME: Duration = Duration::from_millis(100);

/// A query in progress.
pub trait Answer: Send {
    fn meter(&self) -> &Arc<Meter>;

    /// Whether its first chunk is quick and needs no disk, and so is not worth a hand-over to another thread.
    fn is_at_hand(&mut self) -> bool {
        false
    }

    /// Does a bounded amount of work, and says whether there is more.
    fn step(&mut self, output: &mut Output) -> Result<bool>;
}

/// Where an answer puts its series and their rows.
pub struct Output {
    format: Box<dyn Format>,
    /// Whole chunks, which come before `bytes`.
    chunks: VecDeque<Vec<u8>>,
    bytes: Vec<u8>,
    /// How many names and values it has been given, not counting those of its forks.
    cells: usize,
}

impl Output {
    fn new(format: Box<dyn Format>) -> Output {
        Output { format, chunks: VecDeque::new(), bytes: Vec::new(), cells: 0 }
    }

    pub fn series_alone(&mut self, series: Series) {
        self.cells += 1;
        self.format.series_alone(&mut self.bytes, series);
    }

    pub fn start_series(&mut self, series: Series, columns: &[&str]) {
        self.cells += 1 + columns.len();
        self.format.start_series(&mut self.bytes, series, columns);
    }

    /// `values` has an entry for each of the series' columns.
    #[inline]
    pub fn row(&mut self, time: Time, values: &[Option<Value>]) {
        self.cells += values.len();
        self.format.row(&mut self.bytes, time, values);
    }

    pub fn end_series(&mut self) {
        self.format.end_series(&mut self.bytes);
    }

    /// Whether rows are of any use now, or only the series and their columns.
    pub(super) fn wants_rows(&self) -> bool {
        self.format.wants_rows()
    }

    /// Fails if the format could not write something that it was given.
    pub(super) fn check(&self) -> Result<()> {
        self.format.failure().map_or(Ok(()), |reason| Err(QueryError::Invalid(reason.to_owned())))
    }

    /// Whether a step should stop for now.
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= CHUNK_BYTES || !self.chunks.is_empty()
    }

    /// The share of a chunk that it holds.
    pub(super) fn load(&self) -> f32 {
        self.bytes.len() as f32 / CHUNK_BYTES as f32
    }

    /// An output for some later series, if the format allows that. [`Output::join`] takes its bytes.
    pub(super) fn fork(&self) -> Option<Output> {
        let bytes = Vec::with_capacity(CHUNK_BYTES);
        self.format.fork().map(|format| Output { bytes, ..Output::new(format) })
    }

    pub(super) fn join(&mut self, mut part: Vec<u8>) {
        self.format.join(&mut self.bytes, &mut part);
        if part.len() < UNCOPIED_BYTES {
            return self.bytes.extend_from_slice(&part);
        }
        self.chunks.extend([std::mem::take(&mut self.bytes), part].into_iter().filter(|chunk| !chunk.is_empty()));
    }

    pub(super) fn take_bytes(&mut self) -> Vec<u8> {
        let next = Vec::with_capacity(if self.is_full() { CHUNK_BYTES + 16 * KIB } else { 0 });
        std::mem::replace(&mut self.bytes, next)
    }
}

/// A reply that is made a piece at a time.
pub trait Chunks: Send + 'static {
    fn content_type(&self) -> &'static str;

    fn meter(&self) -> &Arc<Meter>;

    fn is_finished(&self) -> bool;

    /// About how much of the result has been worked out without being handed over, since the last call.
    fn take_rehearsed_bytes(&mut self) -> usize {
        0
    }

    /// Whether the first chunk can be had without blocking.
    fn is_at_hand(&mut self) -> bool;

    /// Whether the next chunk has been made already.
    fn has_chunk(&self) -> bool {
        false
    }

    /// It may read files, so it belongs on a thread that may block.
    fn next_chunk(&mut self) -> Result<Vec<u8>>;
}

pub struct Results {
    answer: Box<dyn Answer>,
    /// The same answer again, for a format that takes `answer` as its rehearsal.
    encore: Option<Box<dyn Answer>>,
    output: Output,
    is_answered: bool,
    /// For what the format keeps.
    memory: Claim,
}

impl Results {
    pub fn new(answer: impl Answer + 'static, format: Box<dyn Format>) -> Results {
        let mut output = Output { bytes: Vec::with_capacity(KIB), ..Output::new(format) };
        output.format.start(&mut output.bytes);
        Results { memory: answer.meter().claim(), answer: Box::new(answer), encore: None, output, is_answered: false }
    }

    /// Calls `again` to prepare the same query once more, if the format needs a rehearsal.
    pub fn rehearsed(mut self, again: impl FnOnce() -> Result<Results>) -> Result<Results> {
        if self.output.format.is_rehearsing() {
            let encore = again()?;
            (self.encore, self.memory) = (Some(encore.answer), encore.memory);
        }
        Ok(self)
    }
}

impl Chunks for Results {
    fn content_type(&self) -> &'static str {
        self.output.format.content_type()
    }

    fn meter(&self) -> &Arc<Meter> {
        self.answer.meter()
    }

    fn take_rehearsed_bytes(&mut self) -> usize {
        let cells = std::mem::take(&mut self.output.cells);
        if self.encore.is_some() { cells * size_of::<f64>() } else { 0 }
    }

    fn is_finished(&self) -> bool {
        self.is_answered && self.output.chunks.is_empty() && self.output.bytes.is_empty()
    }

    fn is_at_hand(&mut self) -> bool {
        self.answer.is_at_hand() && self.encore.as_mut().is_none_or(|encore| encore.is_at_hand())
    }

    fn has_chunk(&self) -> bool {
        self.is_answered || !self.output.chunks.is_empty()
    }

    fn next_chunk(&mut self) -> Result<Vec<u8>> {
        let (started, meter) = (Instant::now(), self.meter().clone());
        while !self.is_answered && !self.output.is_full() && started.elapsed() < CHUNK_TIME {
            if !self.answer.step(&mut self.output)? {
                self.output.format.finish(&mut self.output.bytes);
                self.is_answered = self.encore.take().map(|encore| self.answer = encore).is_none();
            }
            self.memory.cover(self.output.format.held_bytes())?;
            meter.check().and(self.output.check())?;
        }
        Ok(self.output.chunks.pop_front().unwrap_or_else(|| self.output.take_bytes()))
    }
}
