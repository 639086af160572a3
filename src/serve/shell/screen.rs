//! The output of one command, laid out as HBase's shell does it.

use std::fmt::{Display, Write};
use std::time::Duration;

use chrono::{DateTime, Timelike};
use chrono_tz::Tz;
use unicode_width::UnicodeWidthChar;

use crate::base::value::is_printable;

/// Below this, a terminal is treated as a pipe.
const LEAST_WIDTH: usize = 20;

pub struct Screen {
    /// What has not been sent yet.
    pub(super) text: String,
    /// Of the terminal, if the output goes to one.
    pub(super) width: Option<usize>,
    zone: Tz,
    echoes: bool,
    /// What the command returns, as Ruby would show it.
    pub(super) result: Option<String>,
}

pub fn took(elapsed: Duration) -> String {
    format!("Took {:.4} seconds", elapsed.as_secs_f64())
}

/// Printable ASCII as itself, but for the backslash, and any other byte as `\xNN`.
pub fn binary(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\x{byte:02X}"),
        }
    }
    text
}

/// UTF-8 as itself, but for what could move a terminal's cursor or reverse its text.
pub fn readable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            if is_printable(letter) {
                text.push(letter);
            } else {
                text += &binary(letter.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        text += &binary(chunk.invalid());
    }
    text
}

impl Screen {
    pub fn new(width: Option<usize>, zone: Tz, echoes: bool) -> Screen {
        Screen { text: String::new(), width: width.filter(|&width| width >= LEAST_WIDTH), zone, echoes, result: None }
    }

    pub(super) fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "{line}");
    }

    pub(super) fn row_count(&mut self, count: impl Display) {
        self.line(format_args!("{count} row(s)"));
    }

    pub(super) fn heading(&mut self, left: &str, right: &str) {
        self.columns("", left, "  ", right);
    }

    pub(super) fn pair(&mut self, left: &str, right: &str) {
        self.columns(" ", left, " ", right);
    }

    /// On a terminal, a quarter of the width and the rest, each wrapped within itself.
    fn columns(&mut self, indent: &str, mut left: &str, gap: &str, mut right: &str) {
        let Some(width) = self.width else { return self.text.extend([indent, left, gap, right, "\n"]) };
        while !left.is_empty() || !right.is_empty() {
            let ((first, room), (second, _)) = (cut(&mut left, width / 4), cut(&mut right, width - width / 4 - 2));
            self.line(format_args!("{indent}{first}{:room$}{gap}{second}", ""));
        }
    }

    /// Local time, without a zero fraction and then without zero seconds. Beyond the calendar, the number itself.
    pub(super) fn timestamp(&self, milliseconds: i64) -> String {
        let time = DateTime::from_timestamp_millis(milliseconds).filter(|_| milliseconds.unsigned_abs() < 1 << 52);
        let Some(time) = time.map(|time| time.with_timezone(&self.zone)) else { return milliseconds.to_string() };
        let is_whole_minute = time.second() == 0 && time.nanosecond() == 0;
        time.format(if is_whole_minute { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S%.f" }).to_string()
    }

    pub(super) fn finish(&mut self, elapsed: Duration) {
        self.line(took(elapsed));
        if let Some(result) = self.result.take().filter(|_| self.echoes) {
            self.line(format_args!("=> {result}"));
        }
    }
}

/// Takes as much from the start of `text` as fits in `room` columns, and says how many are left.
fn cut<'a>(text: &mut &'a str, mut room: usize) -> (&'a str, usize) {
    let overflows = |letter: char| room.checked_sub(letter.width().unwrap_or(0)).map(|left| room = left).is_none();
    let taken;
    (taken, *text) = text.split_at(text.find(overflows).unwrap_or(text.len()));
    (taken, room)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_a_terminal_each_column_wraps_within_itself() {
        let mut screen = Screen::new(Some(24), Tz::UTC, false);
        screen.heading("ROW", "CELL");
        screen.pair("서울1호기", "0123456789abcdefghij");
        assert_eq!(screen.text, "ROW     CELL\n 서울1  0123456789abcdef\n 호기   ghij\n");
    }

    #[test]
    fn timestamps_drop_what_is_zero() {
        let screen = Screen::new(None, Tz::Asia__Seoul, false);
        let shown = [1_765_854_000_000, 1_765_854_001_000, 1_765_854_000_250, i64::MAX].map(|it| screen.timestamp(it));
        assert_eq!(
            shown,
            ["2025-12-16T12:00", "2025-12-16T12:00:01", "2025-12-16T12:00:00.250", "9223372036854775807"]
        );
    }
}
