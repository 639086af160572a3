//! Looks up the series of several lines before any of them is read.
//!
//! With thousands of series, a look-up mostly misses the processor's cache. Made one after another with nothing in
//! between, the misses overlap; made as each line is read, each would be waited for.

use super::syntax::Cursor;
use crate::table::{Fingerprint, Names, SeriesRef, Spelling};

const LINES: usize = 24;

#[derive(Clone, Copy, Default)]
struct Line {
    start: usize,
    fields_start: usize,
    fingerprint: Fingerprint,
    series: Option<SeriesRef>,
}

#[derive(Default)]
pub struct Lookahead {
    lines: [Line; LINES],
    next: usize,
    len: usize,
}

impl Lookahead {
    /// If the series of the line at the cursor is known, returns it and moves past it.
    #[inline(always)]
    pub fn series(&mut self, cursor: &mut Cursor, names: &Names) -> Option<SeriesRef> {
        // A newline inside a string looks like the start of a line too.
        while self.next < self.len && self.lines[self.next].start < cursor.at {
            self.next += 1;
        }
        if self.next == self.len {
            self.fill(*cursor, names);
        }
        let line = self.lines[..self.len].get(self.next).filter(|line| line.start == cursor.at)?;
        self.next += 1;
        line.series.inspect(|_| cursor.at = line.fields_start)
    }

    #[inline(never)]
    fn fill(&mut self, mut cursor: Cursor, names: &Names) {
        (self.next, self.len) = (0, 0);
        while self.len < LINES && cursor.find_line() {
            let start = cursor.at;
            let fingerprint = names.fingerprint(cursor.series().unwrap_or_default(), Spelling::LineProtocol);
            self.lines[self.len] = Line { start, fields_start: cursor.at, fingerprint, series: None };
            self.len += 1;
            cursor.skip_line();
        }
        for line in &mut self.lines[..self.len] {
            line.series = names.known_series(line.fingerprint);
        }
    }
}
