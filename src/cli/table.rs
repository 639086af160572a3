//! Text for a terminal: aligned columns, and values made safe to show.

use std::io::{self, Write};

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::base::value::is_printable;

/// The width to fill when the output is not a terminal.
const DEFAULT_WIDTH: usize = 100;

/// The first row is the heading. A column of numbers is aligned on their decimal points, against its right edge.
pub fn print(out: &mut impl Write, indent: &str, rows: &[Vec<String>]) -> io::Result<()> {
    lines(rows).try_for_each(|line| writeln!(out, "{}", format!("{indent}{line}").trim_end()))
}

pub fn lines(rows: &[Vec<String>]) -> impl Iterator<Item = String> {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let columns: Vec<Column> = (0..count).map(|index| Column::measure(rows, index)).collect();
    rows.iter().enumerate().map(move |(index, row)| {
        let padded: Vec<String> = row.iter().zip(&columns).map(|(cell, column)| column.pad(cell, index == 0)).collect();
        padded.join("  ").trim_end().to_owned()
    })
}

struct Column {
    width: usize,
    /// For numbers, the length of the longest fraction.
    fraction: Option<usize>,
}

impl Column {
    fn measure(rows: &[Vec<String>], index: usize) -> Column {
        let cells = || rows.iter().filter_map(|row| row.get(index));
        let body = || cells().skip(1).filter(|cell| !cell.is_empty());
        let is_numeric = body().all(|cell| cell.parse::<f64>().is_ok());
        let fraction = body().map(|cell| fraction_len(cell)).max().filter(|_| is_numeric);
        let aligned = body().filter_map(|cell| Some(cell.len() + fraction? - fraction_len(cell)));
        Column { width: cells().map(|cell| cell.width()).chain(aligned).max().unwrap_or(0), fraction }
    }

    fn pad(&self, cell: &str, is_heading: bool) -> String {
        let room = self.width - cell.width();
        let after = match self.fraction {
            None => room,
            Some(_) if is_heading => 0,
            Some(longest) => (longest - fraction_len(cell)).min(room),
        };
        format!("{}{cell}{}", " ".repeat(room - after), " ".repeat(after))
    }
}

fn fraction_len(number: &str) -> usize {
    number.find('.').map_or(0, |point| number.len() - point)
}

pub fn terminal_width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(DEFAULT_WIDTH, |(width, _)| width.0.into())
}

/// A value as a cell shows it.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        other => other.to_string().trim_end_matches(".0").to_owned(),
    }
}

/// Text from a device must not be able to move the cursor, set the terminal's title or reverse what follows it.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_printable(character) {
            shown.push(character);
        } else {
            shown.extend(character.escape_default());
        }
    }
    shown
}

/// `1 row`, `2 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_line_up_on_their_points() {
        let rows = [["room", "temp", "n"], ["厨房", "-3.25", ""], ["hall", "100", "12"]];
        let rows = rows.map(|row| row.map(String::from).to_vec());
        assert_eq!(lines(&rows).collect::<Vec<_>>(), ["room    temp   n", "厨房   -3.25", "hall  100     12"]);
    }
}
