//! A line read on its own, with no table to put it in.

use super::reader::Precision;
use super::syntax::{Cursor, Parsed, spell_series};
use crate::base::time::Time;
use crate::base::value::Value;

/// What a line says, but for its fields.
pub struct Point {
    /// In canonical spelling.
    pub series: String,
    pub time: Option<Time>,
}

impl Point {
    /// Reads each line of `text`, calling `field` with its fields and then `done` with the rest or with its fault.
    pub fn read_all<T>(
        text: &[u8],
        state: &mut T,
        field: impl Fn(&mut T, &str, Value),
        done: impl Fn(&mut T, Result<Point, String>),
    ) {
        let mut cursor = Cursor { text, at: 0, newlines: 0, strings_span_lines: true };
        while cursor.find_line() {
            let (mut start, mut series) = (cursor, String::new());
            let mut read = || {
                spell_series(cursor.series()?, &mut series)?;
                read_rest(&mut cursor, Precision::Auto, |name, value| field(state, name, value))
            };
            let point = read().map(|time| Point { series, time }).map_err(|fault| fault.0.reason);
            if point.is_err() {
                start.skip_line();
                cursor = start;
            }
            done(state, point);
        }
    }
}

/// Reads what follows a line's series.
pub fn read_rest(
    cursor: &mut Cursor,
    precision: Precision,
    mut field: impl FnMut(&str, Value),
) -> Parsed<Option<Time>> {
    let mut scratch = String::new();
    loop {
        let name = cursor.field_name()?;
        field(&name, cursor.value(&mut scratch)?);
        if !cursor.has_more_fields() {
            return cursor.time()?.map(|number| precision.to_time(number)).transpose();
        }
    }
}
