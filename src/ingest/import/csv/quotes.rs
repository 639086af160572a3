//! Keeps a stray quote from swallowing the rows after it.
//!
//! A quoted cell may hold line breaks, so a CSV parser reads on until the next quote, however far away that is. This
//! stands in front of the parser, and ends the cell with its own line if the lines after it look like rows instead.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use memchr::{memchr, memchr_iter};

use super::rows::Dialect;
use crate::base::limits::LINE_BYTES;

/// What a cell that was never closed is made to end with. No text has it.
pub const NOT_CLOSED: &[u8] = b"\xff\xfe";

pub struct ClosedQuotes<R> {
    text: R,
    dialect: Dialect,
    /// Lines that have been read to see whether a quote is closed, each with its end.
    ahead: VecDeque<Vec<u8>>,
    /// The whole row that is being passed on, and how much of it has been.
    row: Vec<u8>,
    passed: usize,
    /// The separators in the last row that had any.
    separators: usize,
}

impl<R: BufRead> ClosedQuotes<R> {
    pub fn new(text: R, dialect: Dialect) -> ClosedQuotes<R> {
        ClosedQuotes { text, dialect, ahead: VecDeque::new(), row: Vec::new(), passed: 0, separators: 0 }
    }

    /// Reads a line and gives it an end if it is the last and has none. It stays empty at the end of the text.
    fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<()> {
        if self.text.read_until(self.dialect.line_end, line)? > 0 && line.last() != Some(&self.dialect.line_end) {
            line.push(self.dialect.line_end);
        }
        Ok(())
    }

    fn next_row(&mut self) -> io::Result<()> {
        let mut row = self.ahead.pop_front().unwrap_or_default();
        if row.is_empty() {
            row = std::mem::take(&mut self.row);
            row.clear();
            self.read_line(&mut row)?;
        }
        if !self.ends_in_quotes(&row, false) {
            self.separators = Some(self.count_separators(&row)).filter(|&count| count > 0).unwrap_or(self.separators);
        } else if let Some(lines) = self.lines_until_closed()? {
            row.extend(self.ahead.drain(..lines).flatten());
        } else {
            row.splice(row.len() - 1..row.len() - 1, [NOT_CLOSED, b"\""].concat());
        }
        (self.row, self.passed) = (row, 0);
        Ok(())
    }

    /// How many of the next lines belong to the row that has an open quote, unless it turns out to be a stray one.
    fn lines_until_closed(&mut self) -> io::Result<Option<usize>> {
        let (mut lines, mut bytes) = (0, 0);
        while bytes <= LINE_BYTES {
            if lines == self.ahead.len() {
                let mut line = Vec::new();
                self.read_line(&mut line)?;
                self.ahead.extend(Some(line).filter(|line| !line.is_empty()));
            }
            let Some(line) = self.ahead.get(lines).filter(|line| !self.is_a_row_of_its_own(line)) else { break };
            (lines, bytes) = (lines + 1, bytes + line.len());
            if !self.ends_in_quotes(line, true) {
                return Ok(Some(lines));
            }
        }
        Ok(None)
    }

    /// Whether a line that starts inside quotes is as wide as a row, and does not close them where a cell ends.
    fn is_a_row_of_its_own(&self, line: &[u8]) -> bool {
        let ends_cell = |rest: &[u8]| rest.first() == Some(&self.dialect.separator) || rest.trim_ascii().is_empty();
        let is_wide = (1..=self.count_separators(line)).contains(&self.separators);
        !self.dialect.is_export && is_wide && !after_closing_quote(line).is_some_and(ends_cell)
    }

    fn count_separators(&self, line: &[u8]) -> usize {
        memchr_iter(self.dialect.separator, line).count()
    }

    /// As the parser sees it: a quote opens only at the start of a cell.
    fn ends_in_quotes(&self, line: &[u8], starts_in_quotes: bool) -> bool {
        let (mut rest, mut is_open) = (line, starts_in_quotes);
        loop {
            if is_open {
                let Some(after) = after_closing_quote(rest) else { return true };
                rest = after;
            }
            let opens = |&at: &usize| at.checked_sub(1).is_none_or(|before| rest[before] == self.dialect.separator);
            let Some(at) = memchr_iter(b'"', rest).find(opens) else { return false };
            (rest, is_open) = (&rest[at + 1..], true);
        }
    }
}

/// What follows the first quote that is not doubled.
fn after_closing_quote(mut text: &[u8]) -> Option<&[u8]> {
    loop {
        text = &text[memchr(b'"', text)? + 1..];
        let Some(after_doubled) = text.strip_prefix(b"\"") else { return Some(text) };
        text = after_doubled;
    }
}

impl<R: BufRead> Read for ClosedQuotes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.passed == self.row.len() {
            self.next_row()?;
        }
        let len = (&self.row[self.passed..]).read(buffer)?;
        self.passed += len;
        Ok(len)
    }
}
