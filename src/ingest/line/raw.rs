//! A line checked and cut into its parts, for a reader that passes it on as it is.

use super::reader::Precision;
use super::syntax::{Cursor, FaultDetail, Parsed, spell_series};
use crate::base::time::Time;

pub struct RawLine<'a> {
    /// Not checked yet: see [`check_series`].
    pub series: &'a [u8],
    pub fields: &'a [u8],
    pub time: Option<Time>,
    /// The bytes and the lines of text that it takes up. A string may hold newlines.
    pub len: usize,
    pub lines: u64,
}

impl<'a> RawLine<'a> {
    /// Reads the line that `text` starts with, which is neither blank nor a comment.
    pub fn read(text: &'a [u8], precision: Precision) -> Result<RawLine<'a>, Box<FaultDetail>> {
        let mut cursor = Cursor { text, at: 0, newlines: 0, strings_span_lines: true };
        cursor.find_line();
        RawLine::read_parts(cursor, precision).map_err(|fault| fault.0)
    }

    fn read_parts(mut cursor: Cursor<'a>, precision: Precision) -> Parsed<RawLine<'a>> {
        let series = cursor.series()?;
        let (start, mut scratch) = (cursor.at, String::new());
        loop {
            cursor.field_name()?;
            cursor.value(&mut scratch)?;
            if !cursor.has_more_fields() {
                break;
            }
        }
        let fields = &cursor.text[start..cursor.at];
        let time = cursor.time()?.map(|number| precision.to_time(number)).transpose()?;
        Ok(RawLine { series, fields, time, len: cursor.at, lines: cursor.newlines })
    }
}

pub fn check_series(raw: &[u8]) -> Result<(), String> {
    spell_series(raw, &mut String::new())
}
