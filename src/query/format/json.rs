//! Results as one JSON document, or as an object a line.

use super::{Format, Times};
use crate::base::time::Time;
use crate::base::value::Value;
use crate::table::series::Series;

/// `{"series":[{"measurement":..,"tags":{..},"columns":["time",..],"rows":[[..],..]},..]}`
pub struct Json {
    times: Times,
    has_series: bool,
    has_rows: bool,
    /// Those of the last series, which the next mostly shares, and the text from there up to the first row.
    columns: Vec<String>,
    heading: Vec<u8>,
}

impl Json {
    pub fn new(times: Times) -> Json {
        Json { times, has_series: false, has_rows: false, columns: Vec::new(), heading: Vec::new() }
    }

    fn set_columns(&mut self, columns: &[&str]) {
        self.columns = columns.iter().map(|&column| column.to_owned()).collect();
        self.heading.clear();
        self.heading.extend_from_slice(b",\"columns\":[\"time\"");
        for &column in columns {
            self.heading.push(b',');
            // A field may be called "time" too, and must not pass for the time in a client's map of the columns.
            write_text(&mut self.heading, if column == "time" { "time_1" } else { column });
        }
        self.heading.extend_from_slice(b"],\"rows\":[");
    }
}

impl Format for Json {
    fn content_type(&self) -> &'static str {
        "application/json"
    }

    fn start(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"{\"series\":[");
    }

    fn series_alone(&mut self, out: &mut Vec<u8>, series: Series) {
        comma_unless_first(out, &mut self.has_series);
        open_series(out, series);
        out.push(b'}');
    }

    fn start_series(&mut self, out: &mut Vec<u8>, series: Series, columns: &[&str]) {
        comma_unless_first(out, &mut self.has_series);
        open_series(out, series);
        if self.heading.is_empty() || self.columns != columns {
            self.set_columns(columns);
        }
        out.extend_from_slice(&self.heading);
        self.has_rows = false;
    }

    fn row(&mut self, out: &mut Vec<u8>, time: Time, values: &[Option<Value>]) {
        comma_unless_first(out, &mut self.has_rows);
        out.push(b'[');
        write_time(out, &mut self.times, time);
        for value in values {
            out.push(b',');
            write_value(out, *value);
        }
        out.push(b']');
    }

    fn end_series(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"]}");
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"]}\n");
    }

    fn fork(&self) -> Option<Box<dyn Format>> {
        Some(Box::new(Json { has_series: true, ..Json::new(self.times.clone()) }))
    }

    /// A fork puts a comma before each series, and the first of all must not have one.
    fn join(&mut self, _: &mut Vec<u8>, part: &mut Vec<u8>) {
        if !part.is_empty() && !std::mem::replace(&mut self.has_series, true) {
            part.remove(0);
        }
    }
}

/// `{"measurement":..,"tags":{..},"time":..,"fields":{..}}` for each reading.
pub struct JsonLines {
    times: Times,
    /// Of the current series: what each line starts with, and each column's `"name":`.
    opening: Vec<u8>,
    keys: Vec<Vec<u8>>,
}

impl JsonLines {
    pub fn new(times: Times) -> JsonLines {
        JsonLines { times, opening: Vec::new(), keys: Vec::new() }
    }
}

impl Format for JsonLines {
    fn content_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    fn series_alone(&mut self, out: &mut Vec<u8>, series: Series) {
        open_series(out, series);
        out.extend_from_slice(b"}\n");
    }

    fn start_series(&mut self, _: &mut Vec<u8>, series: Series, columns: &[&str]) {
        self.opening.clear();
        open_series(&mut self.opening, series);
        self.opening.extend_from_slice(b",\"time\":");
        self.keys.resize_with(columns.len(), Vec::new);
        for (key, column) in self.keys.iter_mut().zip(columns) {
            key.clear();
            write_text(key, column);
            key.push(b':');
        }
    }

    fn row(&mut self, out: &mut Vec<u8>, time: Time, values: &[Option<Value>]) {
        out.extend_from_slice(&self.opening);
        write_time(out, &mut self.times, time);
        out.extend_from_slice(b",\"fields\":{");
        let mut has_fields = false;
        for (key, value) in self.keys.iter().zip(values).filter(|(_, value)| value.is_some()) {
            comma_unless_first(out, &mut has_fields);
            out.extend_from_slice(key);
            write_value(out, *value);
        }
        out.extend_from_slice(b"}}\n");
    }

    fn fork(&self) -> Option<Box<dyn Format>> {
        Some(Box::new(JsonLines::new(self.times.clone())))
    }
}

#[inline]
fn comma_unless_first(out: &mut Vec<u8>, has_items: &mut bool) {
    if std::mem::replace(has_items, true) {
        out.push(b',');
    }
}

fn open_series(out: &mut Vec<u8>, series: Series) {
    out.extend_from_slice(b"{\"measurement\":");
    if !series.0.bytes().fold(false, |found, byte| found | matches!(byte, ..b' ' | b'"' | b'\\' | b'%')) {
        return write_plain_series(out, series.0.as_bytes());
    }
    write_text(out, &series.measurement());
    out.extend_from_slice(b",\"tags\":{");
    let mut has_tags = false;
    for (key, value) in series.tags() {
        comma_unless_first(out, &mut has_tags);
        write_text(out, &key);
        out.push(b':');
        write_text(out, &value);
    }
    out.push(b'}');
}

/// Writes a series in which nothing is escaped or needs to be, so that only its separators change.
fn write_plain_series(out: &mut Vec<u8>, text: &[u8]) {
    let Some(comma) = memchr::memchr(b',', text) else {
        return [b"\"", text, b"\",\"tags\":{}"].into_iter().for_each(|part| out.extend_from_slice(part));
    };
    out.push(b'"');
    out.extend_from_slice(&text[..comma]);
    out.extend_from_slice(b"\",\"tags\":{\"");
    // Names are short, so a table beats a search and a copy for each. The mask only spares a bounds check.
    let mut buffer = [0; 512 + 4];
    for bytes in text[comma + 1..].chunks(128) {
        let len = bytes.iter().fold(0, |at, &byte| {
            let spelling = SPELLINGS[usize::from(byte)];
            buffer[at & 511..][..4].copy_from_slice(&spelling);
            at + usize::from(spelling[3])
        });
        out.extend_from_slice(&buffer[..len]);
    }
    out.extend_from_slice(b"\"}");
}

/// What each byte among a plain series' tags becomes: up to three bytes, and then their count.
static SPELLINGS: [[u8; 4]; 256] = {
    let (mut spellings, mut byte) = ([[0; 4]; 256], 0);
    while byte < 256 {
        spellings[byte] = [byte as u8, 0, 0, 1];
        byte += 1;
    }
    spellings[b'=' as usize] = [b'"', b':', b'"', 3];
    spellings[b',' as usize] = [b'"', b',', b'"', 3];
    spellings
};

#[inline]
fn write_time(out: &mut Vec<u8>, times: &mut Times, time: Time) {
    match times {
        Times::Epoch(_) => times.write(time, out),
        Times::Text(text) => {
            out.push(b'"');
            text.write(time, out);
            out.push(b'"');
        }
    }
}

/// A float always has a point or an exponent, so that it can be told from an integer.
#[inline(always)]
pub fn write_value(out: &mut Vec<u8>, value: Option<Value>) {
    match value {
        Some(Value::Float(float)) if float.is_finite() => {
            out.extend_from_slice(zmij::Buffer::new().format_finite(float).as_bytes())
        }
        Some(Value::Int(small @ 0..100)) => {
            let (tens, ones) = (b'0' + small as u8 / 10, b'0' + small as u8 % 10);
            out.extend_from_slice(&[if small < 10 { ones } else { tens }, ones]);
            out.truncate(out.len() - usize::from(small < 10));
        }
        Some(Value::Int(int)) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
        Some(Value::Uint(uint)) => out.extend_from_slice(itoa::Buffer::new().format(uint).as_bytes()),
        Some(Value::Bool(flag)) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
        Some(Value::Text(text)) => write_text(out, text),
        Some(Value::Bytes(bytes)) => write_text(out, &bytes.escape_ascii().to_string()),
        Some(Value::Float(_)) | None => out.extend_from_slice(b"null"),
    }
}

pub fn write_text(out: &mut Vec<u8>, text: &str) {
    // Writing to a `Vec` cannot fail.
    let _ = serde_json::to_writer(out, text);
}
