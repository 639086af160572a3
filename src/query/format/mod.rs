//! The forms in which results are written.

mod cell;
mod columns;
mod csv;
pub(super) mod json;
mod line_protocol;
mod parquet;
pub mod spelling;

use super::{Parameters, Result};
use crate::base::time::{MICROSECOND, MILLISECOND, Rfc3339, SECOND, Time};
use crate::base::value::Value;
use crate::table::series::Series;
pub use cell::{plain_value, unguard};
use columns::Rehearsed;
pub use json::JsonLines;

const UNITS: [(&str, i64); 4] = [("ns", 1), ("us", MICROSECOND), ("ms", MILLISECOND), ("s", SECOND)];

/// Appends each part of a result to `out`, in the order of the methods here.
pub trait Format: Send {
    fn content_type(&self) -> &'static str;

    /// Whether it has to be given the whole answer once, up to `finish`, before it writes it the second time.
    fn is_rehearsing(&self) -> bool {
        false
    }

    /// An answer may leave out the rows while this is false.
    fn wants_rows(&self) -> bool {
        true
    }

    /// Why the answer cannot be written in this format. What was appended since the last check must not be sent.
    fn failure(&self) -> Option<&str> {
        None
    }

    /// What it keeps of rows that it has not written yet.
    fn held_bytes(&self) -> usize {
        0
    }

    fn start(&mut self, _out: &mut Vec<u8>) {}

    /// A series in a list of series, with no columns or rows.
    fn series_alone(&mut self, out: &mut Vec<u8>, series: Series);

    fn start_series(&mut self, out: &mut Vec<u8>, series: Series, columns: &[&str]);

    fn row(&mut self, out: &mut Vec<u8>, time: Time, values: &[Option<Value>]);

    fn end_series(&mut self, _out: &mut Vec<u8>) {}

    fn finish(&mut self, _out: &mut Vec<u8>) {}

    /// A format in which some of the series can be written on another core, if they do not depend on those before
    /// them. It is neither started nor finished.
    fn fork(&self) -> Option<Box<dyn Format>> {
        None
    }

    /// Is called before the next `part` that a fork has written is appended to `out`.
    fn join(&mut self, _out: &mut Vec<u8>, _part: &mut Vec<u8>) {}
}

/// Takes `format` and `epoch`.
pub fn take(parameters: &mut Parameters) -> Result<Box<dyn Format>> {
    let times = Times::take(parameters)?;
    let json: fn(Times) -> Box<dyn Format> = |times| Box::new(json::Json::new(times));
    let formats = [
        ("json", json),
        ("ndjson", |times| Box::new(json::JsonLines::new(times))),
        ("csv", |times| Box::new(Rehearsed::<csv::Csv>::new(times))),
        ("lp", |times| Box::new(line_protocol::LineProtocol::new(times))),
        ("parquet", |times| Box::new(Rehearsed::<parquet::Parquet>::new(times))),
    ];
    Ok(parameters.take_choice("format", &formats)?.unwrap_or(json)(times))
}

/// How times are written.
#[derive(Clone)]
pub enum Times {
    Text(Rfc3339),
    /// As a count of this many nanoseconds, rounded down.
    Epoch(i64),
}

impl Times {
    /// Takes `epoch`.
    pub fn take(parameters: &mut Parameters) -> Result<Times> {
        Ok(parameters.take_choice("epoch", &UNITS)?.map_or(Times::Text(Rfc3339::default()), Times::Epoch))
    }

    #[inline]
    fn write(&mut self, time: Time, out: &mut Vec<u8>) {
        match self {
            Times::Text(text) => text.write(time, out),
            Times::Epoch(unit) => out.extend_from_slice(itoa::Buffer::new().format(time.div_euclid(*unit)).as_bytes()),
        }
    }
}
