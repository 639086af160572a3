//! Runs an answer a few steps at a time, and hands its output over in chunks.

use super::Result;
use super::format::Format;
use crate::base::limits::KIB;
use crate::base::time::Time;
use crate::base::value::Value;
use crate::table::series::Series;

const CHUNK_BYTES: usize = 256 * KIB;
/// A chunk also ends after this many steps, even if empty, so that a query stops soon after its client has left.
const CHUNK_STEPS: usize = 1_024;

/// A query in progress.
pub trait Answer: Send {
    /// Does a bounded amount of work, and says whether there is more.
    fn step(&mut self, output: &mut Output) -> Result<bool>;
}

/// Where an answer puts its series and their rows.
pub struct Output {
    format: Box<dyn Format>,
    bytes: Vec<u8>,
}

impl Output {
    pub fn series_alone(&mut self, series: Series) {
        self.format.series_alone(&mut self.bytes, series);
    }

    pub fn start_series(&mut self, series: Series, columns: &[&str]) {
        self.format.start_series(&mut self.bytes, series, columns);
    }

    /// `values` has an entry for each of the series' columns.
    #[inline]
    pub fn row(&mut self, time: Time, values: &[Option<Value>]) {
        self.format.row(&mut self.bytes, time, values);
    }

    pub fn end_series(&mut self) {
        self.format.end_series(&mut self.bytes);
    }

    /// Whether a step should stop for now.
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= CHUNK_BYTES
    }
}

pub struct Results {
    answer: Box<dyn Answer>,
    output: Output,
    finished: bool,
}

impl Results {
    pub fn new(answer: impl Answer + 'static, mut format: Box<dyn Format>) -> Results {
        let mut bytes = Vec::with_capacity(KIB);
        format.start(&mut bytes);
        Results { answer: Box::new(answer), output: Output { format, bytes }, finished: false }
    }

    pub fn content_type(&self) -> &'static str {
        self.output.format.content_type()
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// It may read files, so it belongs on a thread that may block.
    pub fn next_chunk(&mut self) -> Result<Vec<u8>> {
        for _ in 0..CHUNK_STEPS {
            if self.finished || self.output.is_full() {
                break;
            } else if !self.answer.step(&mut self.output)? {
                self.output.format.finish(&mut self.output.bytes);
                self.finished = true;
            }
        }
        let next = Vec::with_capacity(if self.output.is_full() { CHUNK_BYTES + 16 * KIB } else { 0 });
        Ok(std::mem::replace(&mut self.output.bytes, next))
    }
}
