//! The rows of a CSV text, each with the number of its first line.

use std::io::{BufReader, Read};

use anyhow::Result;
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};

use super::quotes::{ClosedQuotes, NOT_CLOSED};

/// In the order of preference: a comma is the likeliest to be part of a cell.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const ROWS_COMPARED: usize = 200;
/// How Saltern's own CSV starts.
pub const EXPORT_START: &[u8] = b"measurement,";

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    /// A carriage return only if no line ends otherwise. One before a newline is trimmed off with the spaces.
    pub line_end: u8,
    /// Whether Saltern wrote it, so that its quotes are right.
    pub is_export: bool,
    /// Whether a space may come between a separator and an opening quote, which the parser then takes for text.
    has_spaced_quotes: bool,
}

impl Dialect {
    /// Chooses the separator that cuts the most rows into about the same number of cells.
    pub fn of(start: &[u8], given: Option<u8>) -> Dialect {
        let line_end = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
        if start.starts_with(EXPORT_START) {
            return Dialect { separator: b',', line_end, is_export: true, has_spaced_quotes: false };
        }
        let with = |separator| {
            let has_spaced_quotes = memchr::memmem::find(start, &[separator, b' ', b'"']).is_some();
            Dialect { separator, line_end, is_export: false, has_spaced_quotes }
        };
        let fitting_rows = |&separator: &u8| {
            let rows = Rows::new(start, with(separator)).first(ROWS_COMPARED);
            let usual = usual_width(&rows);
            rows.iter().filter(|row| usual > 1 && row.cells.len() >= (usual - 1).max(2)).count()
        };
        let best = || SEPARATORS.into_iter().rev().max_by_key(fitting_rows).unwrap_or(b',');
        with(given.unwrap_or_else(best))
    }
}

/// All the rows of a text that are not blank, whatever its separator.
pub fn csv_rows(text: &[u8]) -> Result<Vec<Row>> {
    let (mut rows, mut row) = (Rows::new(text, Dialect::of(text, None)), Row::default());
    std::iter::from_fn(|| rows.next(&mut row).map(|is_row| is_row.then(|| row.clone())).transpose()).collect()
}

/// The most common number of cells, or the larger of two that are as common.
pub fn usual_width(rows: &[Row]) -> usize {
    let widths = || rows.iter().map(|row| row.cells.len());
    widths().max_by_key(|&width| (widths().filter(|&other| other == width).count(), width)).unwrap_or(0)
}

#[derive(Clone, Default)]
pub struct Row {
    pub line: u64,
    pub cells: ByteRecord,
}

impl Row {
    /// A cell as it is written. It is empty if the row has no such cell, or if that is not text.
    #[inline]
    pub fn raw(&self, index: usize) -> &str {
        self.cells.get(index).and_then(|cell| str::from_utf8(cell).ok()).unwrap_or_default()
    }

    /// A cell without the spaces around it.
    #[inline]
    pub fn cell(&self, index: usize) -> &str {
        self.raw(index).trim()
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        (0..self.cells.len()).map(|index| self.cell(index)).filter(|cell| !cell.is_empty())
    }

    pub fn has_open_quote(&self) -> bool {
        self.cells.as_slice().ends_with(NOT_CLOSED)
    }

    pub fn is_text(&self) -> bool {
        self.cells.as_slice().is_ascii() || self.cells.iter().all(|cell| str::from_utf8(cell).is_ok())
    }
}

pub struct Rows<R> {
    reader: Reader<ClosedQuotes<BufReader<R>>>,
    dialect: Dialect,
    spare: ByteRecord,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, dialect: Dialect) -> Rows<R> {
        let Dialect { separator, line_end, .. } = dialect;
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).terminator(Terminator::Any(line_end));
        Rows {
            reader: builder.from_reader(ClosedQuotes::new(BufReader::new(text), dialect)),
            dialect,
            spare: ByteRecord::new(),
        }
    }

    /// Reads the next row that is not blank, and says whether there was one.
    pub fn next(&mut self, row: &mut Row) -> Result<bool> {
        loop {
            let earliest = self.reader.position().line();
            if !self.reader.read_byte_record(&mut row.cells)? {
                return Ok(false);
            }
            let position = self.reader.position();
            // The last line has an end too, so every row leaves the reader on the line after it.
            let line_breaks = memchr::memchr_iter(self.dialect.line_end, row.cells.as_slice()).count() as u64;
            row.line = match self.dialect.line_end {
                b'\n' => position.line().saturating_sub(1 + line_breaks).max(earliest),
                _ => position.record(),
            };
            if self.dialect.has_spaced_quotes {
                self.honour_spaced_quotes(&mut row.cells);
            }
            if !row.cells.as_slice().trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    /// Joins again what was cut at a separator between such quotes, and removes them.
    fn honour_spaced_quotes(&mut self, cells: &mut ByteRecord) {
        self.spare.clear();
        let mut index = 0;
        while let Some(cell) = cells.get(index) {
            let closes =
                |&last: &usize| cells[last][if last == index { 2 } else { 0 }..].trim_ascii_end().ends_with(b"\"");
            let Some(last) = cell.starts_with(b" \"").then(|| (index..cells.len()).find(closes)).flatten() else {
                self.spare.push_field(cell);
                index += 1;
                continue;
            };
            let joined = (index..=last).map(|it| &cells[it]).collect::<Vec<_>>().join(&self.dialect.separator);
            let mut inside = joined[2..joined.trim_ascii_end().len() - 1].to_vec();
            let mut is_second_quote = false;
            inside.retain(|&byte| {
                let is_kept = !(is_second_quote && byte == b'"');
                is_second_quote = is_kept && byte == b'"';
                is_kept
            });
            self.spare.push_field(&inside);
            index = last + 1;
        }
        std::mem::swap(cells, &mut self.spare);
    }

    pub fn first(mut self, count: usize) -> Vec<Row> {
        let mut row = Row::default();
        std::iter::from_fn(|| self.next(&mut row).ok()?.then(|| row.clone())).take(count).collect()
    }
}
