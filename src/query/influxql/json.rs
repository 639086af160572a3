//! Answers in InfluxDB's JSON: `{"results":[{"statement_id":0,"series":[{"name":..,"columns":..,"values":..}]}]}`.
//!
//! A chunked reply is such a document on each line, with `"partial":true` on whatever goes on in the next. So nothing
//! is closed until it is known what follows it.

use std::io::Write;

use chrono::{Offset, TimeZone};
use chrono_tz::Tz;

use super::datum::Datum;
use super::sink::{Heading, Sink};
use super::{Result, refuse};
use crate::base::limits::MIB;
use crate::base::time::{MINUTE, Rfc3339, Time};
use crate::query::format::json::{write_text, write_value};
use crate::query::results::CHUNK_BYTES;

const ROW_BYTES: usize = 8 * MIB;
/// The floats up to this that are whole are written without a fraction, as clients of InfluxDB expect.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Times as counts of this many nanoseconds, and otherwise as text.
    pub epoch: Option<i64>,
    /// The most rows of a chunk, if the reply is in chunks.
    pub chunk_rows: Option<usize>,
    pub pretty: bool,
}

pub struct Json {
    style: Style,
    out: Vec<u8>,
    indenter: Indenter,
    statement: usize,
    /// The current series up to its first row, and how many rows it has in this chunk.
    heading: Vec<u8>,
    rows: usize,
    has_open_series: bool,
    zone: Tz,
    times: Rfc3339,
}

impl Json {
    pub fn new(style: Style) -> Json {
        let (out, indenter, heading, times) = Default::default();
        Json { style, out, indenter, statement: 0, heading, rows: 0, has_open_series: false, zone: Tz::UTC, times }
    }

    pub fn start_statement(&mut self) {
        let starts_document = self.statement == 0 || self.style.chunk_rows.is_some();
        self.out.extend_from_slice(if starts_document { b"{\"results\":[" } else { b"," });
        self.out.extend_from_slice(b"{\"statement_id\":");
        self.out.extend_from_slice(itoa::Buffer::new().format(self.statement).as_bytes());
    }

    /// An error follows whatever rows have been written, so that they cannot pass for the whole answer.
    pub fn end_statement(&mut self, error: Option<&str>, is_last: bool) {
        if std::mem::take(&mut self.has_open_series) {
            self.out.extend_from_slice(b"]}]");
        }
        if let Some(error) = error {
            self.out.extend_from_slice(b",\"error\":");
            write_text(&mut self.out, error);
        }
        self.out.extend_from_slice(if is_last || self.style.chunk_rows.is_some() { b"}]}\n" } else { b"}" });
        self.statement += 1;
    }

    /// What has been written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        let next = Vec::with_capacity(if self.is_full() { CHUNK_BYTES + CHUNK_BYTES / 8 } else { 0 });
        let bytes = std::mem::replace(&mut self.out, next);
        if self.style.pretty { self.indenter.indent(&bytes) } else { bytes }
    }

    /// Closes the open series, if any, and opens the one in `heading`. `goes_on` if they are the same.
    fn open_series(&mut self, goes_on: bool) {
        if self.has_open_series && self.style.chunk_rows.is_some() {
            self.out.extend_from_slice(if goes_on { b"],\"partial\":true}" } else { b"]}" });
            self.out.extend_from_slice(b"],\"partial\":true}]}\n");
            self.start_statement();
            self.has_open_series = false;
        }
        self.out.extend_from_slice(if self.has_open_series { b"]}," } else { b",\"series\":[" });
        self.out.extend_from_slice(&self.heading);
        (self.rows, self.has_open_series) = (0, true);
    }

    fn write_time(&mut self, time: Time) {
        if let Some(unit) = self.style.epoch {
            return self.out.extend_from_slice(itoa::Buffer::new().format(time / unit).as_bytes());
        }
        let offset = match self.zone {
            Tz::UTC => 0,
            zone => zone.timestamp_nanos(time).offset().fix().local_minus_utc() / 60,
        };
        let local = time.checked_add(i64::from(offset) * MINUTE).filter(|_| offset != 0);
        self.out.push(b'"');
        self.times.write(local.unwrap_or(time), &mut self.out);
        if local.is_some() {
            self.out.pop();
            let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs());
            // Writing to a `Vec` cannot fail.
            let _ = write!(self.out, "{sign}{:02}:{:02}", minutes / 60, minutes % 60);
        }
        self.out.push(b'"');
    }
}

impl Sink for Json {
    fn start_series(&mut self, Heading { name, tag_keys, tag_values, columns, zone }: Heading) -> Result<()> {
        let out = &mut self.heading;
        out.clear();
        out.push(b'{');
        if !name.is_empty() {
            out.extend_from_slice(b"\"name\":");
            write_text(out, name);
            out.push(b',');
        }
        for (index, (key, value)) in tag_keys.iter().zip(tag_values).enumerate() {
            out.extend_from_slice(if index == 0 { b"\"tags\":{" } else { b"," });
            write_text(out, key);
            out.push(b':');
            write_text(out, value);
        }
        out.extend_from_slice(if tag_keys.is_empty() { b"" } else { b"}," });
        for (index, column) in columns.iter().enumerate() {
            out.extend_from_slice(if index == 0 { b"\"columns\":[" } else { b"," });
            write_text(out, column);
        }
        out.extend_from_slice(b"],\"values\":[");
        self.zone = zone;
        self.open_series(false);
        Ok(())
    }

    fn row(&mut self, time: Option<Time>, values: &[Datum]) -> Result<()> {
        if values.iter().map(Datum::bytes).sum::<usize>() > ROW_BYTES {
            return refuse(format!("a row of the answer is larger than {ROW_BYTES} bytes"));
        }
        if Some(self.rows) == self.style.chunk_rows {
            self.open_series(true);
        }
        self.out.extend_from_slice(if self.rows == 0 { b"[" } else { b",[" });
        self.rows += 1;
        if let Some(time) = time {
            self.write_time(time);
            self.out.push(b',');
        }
        for value in values {
            match *value {
                Datum::Float(float)
                    if float.abs() <= LARGEST_EXACT && (float as i64 as f64).to_bits() == float.to_bits() =>
                {
                    write_value(&mut self.out, Datum::Int(float as i64).value());
                }
                _ => write_value(&mut self.out, value.value()),
            }
            self.out.push(b',');
        }
        self.out.pop_if(|last| *last == b',');
        self.out.push(b']');
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.out.len() >= CHUNK_BYTES
    }
}

/// Spreads JSON over lines, a piece at a time.
#[derive(Default)]
struct Indenter {
    depth: usize,
    in_string: bool,
    after_backslash: bool,
}

impl Indenter {
    fn indent(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len() * 3);
        let new_line =
            |out: &mut Vec<u8>, depth| out.extend([b'\n'].into_iter().chain(std::iter::repeat_n(b' ', 4 * depth)));
        for &byte in bytes {
            if !self.in_string && matches!(byte, b'}' | b']') {
                self.depth -= 1;
                new_line(&mut out, self.depth);
            }
            out.push(byte);
            match byte {
                _ if std::mem::take(&mut self.after_backslash) => {}
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.after_backslash = byte == b'\\',
                b':' => out.push(b' '),
                b',' | b'{' | b'[' => {
                    self.depth += usize::from(byte != b',');
                    new_line(&mut out, self.depth);
                }
                _ => {}
            }
        }
        out
    }
}
