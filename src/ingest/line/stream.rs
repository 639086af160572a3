//! Lines that arrive in pieces which may end anywhere. Only an unfinished line is ever copied or kept.

use memchr::{memchr, memrchr};

use super::reader::{BadLine, Dialect, too_long};
use crate::base::limits::LINE_BYTES;
use crate::ingest::Intake;
use crate::table::Destination;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct LineStream {
    table: Destination,
    dialect: Dialect,
    /// The start of a line whose end has not come.
    unfinished: Vec<u8>,
    /// When `unfinished` holds an open string, it is not read again until it has this length, so that a slow sender
    /// cannot make the work quadratic.
    retry_len: usize,
    /// Whether the rest of a line that was too long is still to come.
    skipping: bool,
    newlines: u64,
}

impl LineStream {
    pub fn new(table: Destination, dialect: Dialect) -> LineStream {
        LineStream { table, dialect, unfinished: Vec::new(), retry_len: 0, skipping: false, newlines: 0 }
    }

    pub fn feed(&mut self, mut piece: &[u8], intake: &mut Intake) {
        intake.renew_arrivals();
        while self.skipping || !self.unfinished.is_empty() {
            let newline = memchr(b'\n', piece);
            let (head, rest) = piece.split_at(newline.map_or(piece.len(), |at| at + 1));
            piece = rest;
            if self.skipping {
                self.skipping = newline.is_none();
            } else {
                self.unfinished.extend_from_slice(head);
                if (newline.is_some() && self.unfinished.len() >= self.retry_len) || self.unfinished.len() > LINE_BYTES
                {
                    let text = std::mem::take(&mut self.unfinished);
                    self.read_whole_lines(&text, intake);
                }
            }
            if newline.is_none() {
                return;
            }
        }
        self.read_whole_lines(piece, intake);
    }

    /// Reads the lines that `text` completes, and keeps the rest.
    fn read_whole_lines(&mut self, text: &[u8], intake: &mut Intake) {
        let text = self.without_byte_order_mark(text);
        let end = memrchr(b'\n', text).map_or(0, |at| at + 1);
        let has_room = text.len() - end <= LINE_BYTES;
        let mut read = intake.lines(&self.table, &text[..end], self.dialect, has_room, &mut self.newlines);
        if text.len() - read > LINE_BYTES {
            read += intake.lines(&self.table, &text[read..end], self.dialect, false, &mut self.newlines);
        }
        self.retry_len = 2 * (end - read);
        if has_room {
            self.unfinished = text[read..].to_vec();
        } else {
            self.reject(&text[end..], too_long(), intake);
            self.skipping = true;
        }
    }

    /// The memory that the start of an unfinished line takes.
    pub fn held_bytes(&self) -> usize {
        self.unfinished.capacity()
    }

    /// Reads what is left, when nothing more will come.
    pub fn finish(&mut self, intake: &mut Intake) {
        let text = std::mem::take(&mut self.unfinished);
        let text = self.without_byte_order_mark(&text);
        if self.dialect.framed {
            intake.lines(&self.table, text, self.dialect, false, &mut self.newlines);
        } else if text.trim_ascii().first().is_some_and(|&first| first != b'#') {
            self.reject(text, "the last line has no newline, so it may have been cut short".into(), intake);
        }
    }

    fn without_byte_order_mark<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        text.strip_prefix(BYTE_ORDER_MARK).filter(|_| self.newlines == 0).unwrap_or(text)
    }

    /// Rejects a line that did not come whole, and so must never be replayed.
    fn reject(&mut self, text: &[u8], reason: String, intake: &mut Intake) {
        self.newlines += 1;
        intake.reject_incomplete(&self.table, BadLine { number: self.newlines, text, reason });
    }
}
