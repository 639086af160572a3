//! From a source's cells to a page: the time range, the filter, the versions asked for, batches and limits.

use super::error::{Result, invalid};
use super::page::{Cell, CellKind, Page};
use super::source::{Source, SourceCell};
use super::spec::{ScanSpec, Selection};
use crate::base::key::successor;
use crate::base::limits::MIB;
use crate::base::time::TimeRange;
use crate::query::filter::{self, Sieve};
use crate::store::{Columns, Schema};

/// A page of a scan ends with the row that brings it to this size, or to this many cells looked at.
const PAGE_BYTES: usize = MIB;
const PAGE_STEPS: usize = 1 << 18;

/// All that a read remembers from one page to the next.
pub struct Pipeline {
    pub times: TimeRange,
    versions: u32,
    sieve: Option<Sieve>,
    decides_per_row: bool,
    raw: bool,
    batch: usize,
    rows_left: u64,
    /// The last column of this row of which a version was kept, and how many were.
    column: (usize, Vec<u8>),
    versions_kept: u32,
    /// Whether a batch of this row has been given out.
    row_is_begun: bool,
    /// Where the last page ended, if that was within a row.
    within_row: Option<Bookmark>,
}

/// The cell that comes next.
struct Bookmark {
    key: Vec<u8>,
    family: usize,
    qualifier: Vec<u8>,
    timestamp: i64,
}

/// Fills one page.
pub struct Drain<'a> {
    pub pipeline: &'a mut Pipeline,
    pub page: &'a mut Page,
    pub schema: &'a Schema,
    pub families: &'a [(usize, Columns)],
    /// The page ends at this many rows. `None` for a get, which is never cut into pages.
    pub most_rows: Option<usize>,
    /// The read fails at this size.
    pub most_bytes: usize,
    pub steps: usize,
    /// Set if the page ended before the source: the key at which to go on.
    pub next_key: Option<Vec<u8>>,
}

impl Pipeline {
    pub fn of_get(selection: &Selection) -> Pipeline {
        Pipeline::new(selection, &ScanSpec::default())
    }

    pub fn new(selection: &Selection, scan: &ScanSpec) -> Pipeline {
        Pipeline {
            times: selection.times,
            versions: selection.versions,
            sieve: selection.filter.as_ref().map(|filter| Sieve::new(filter, scan.reversed)),
            decides_per_row: selection.filter.as_ref().is_some_and(filter::Filter::decides_per_row),
            raw: scan.raw,
            batch: scan.batch.unwrap_or(usize::MAX),
            rows_left: scan.limit.unwrap_or(u64::MAX),
            column: (0, Vec::new()),
            versions_kept: 0,
            row_is_begun: false,
            within_row: None,
        }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.rows_left == 0 || self.sieve.as_ref().is_some_and(Sieve::is_done)
    }

    /// Counts a version, and says whether its column has room for it.
    #[inline(always)]
    fn has_room_for(column: &mut (usize, Vec<u8>), kept: &mut u32, most: u32, cell: &SourceCell) -> bool {
        if *kept == 0 || column.0 != cell.family || column.1 != cell.qualifier {
            (column.0, *kept) = (cell.family, 0);
            cell.qualifier.clone_into(&mut column.1);
        }
        *kept += 1;
        *kept <= most
    }
}

impl Drain<'_> {
    pub fn take_from(&mut self, source: &mut impl Source) -> Result<()> {
        if let Some(bookmark) = self.pipeline.within_row.take() {
            if !go_back_to(source, &bookmark)? {
                self.finish_row();
            } else if !self.take_row(source)? {
                return Ok(());
            }
        }
        while let Some(cell) = source.current().filter(|_| !self.pipeline.is_done()) {
            if self.is_full() {
                self.next_key = Some(cell.key.to_vec());
                break;
            }
            if self.pipeline.sieve.as_mut().is_some_and(|sieve| !sieve.admits(cell.key)) {
                self.steps += 1;
                source.skip_to(usize::MAX, &[])?;
            } else if !self.take_row(source)? {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn is_full(&self) -> bool {
        let is_full = |rows| self.page.len() >= rows || self.page.bytes() >= PAGE_BYTES || self.steps >= PAGE_STEPS;
        self.most_rows.is_some_and(is_full)
    }

    /// A batch of large cells ends early, so that a row of any size can be read in batches.
    #[inline(always)]
    fn is_batch_full(&self) -> bool {
        let (cells, most) = (self.page.open_cells(), self.pipeline.batch);
        most != usize::MAX && (cells >= most || (cells > 0 && self.page.bytes() >= PAGE_BYTES + self.most_bytes / 4))
    }

    /// Says whether it got to the row's end.
    #[inline(always)]
    fn take_row(&mut self, source: &mut impl Source) -> Result<bool> {
        let row = source.row_number();
        while let Some(cell) = source.current().filter(|_| source.row_number() == row) {
            if self.is_batch_full() && self.finish_batch(&cell) {
                return Ok(false);
            }
            self.steps += 1;
            if self.take_cell(&cell)? {
                source.step()?;
            } else {
                let (family, next_qualifier) = (cell.family, successor(cell.qualifier));
                source.skip_to(family, &next_qualifier)?;
            }
        }
        self.finish_row();
        Ok(true)
    }

    /// Says whether an older version of the column could be of use.
    #[inline(always)]
    fn take_cell(&mut self, cell: &SourceCell) -> Result<bool> {
        let Pipeline { times, sieve, column, versions_kept, versions, raw, .. } = &mut *self.pipeline;
        let SourceCell { qualifier, timestamp, value, kind, .. } = *cell;
        if !times.contains(timestamp) {
            return Ok(*raw || timestamp > times.newest);
        }
        let place = self.families[cell.family].0;
        let family = self.schema.families[place].name.as_bytes();
        let sifted = |sieve| Sieve::cell(sieve, filter::Cell { family, qualifier, timestamp, value });
        let Some(value) = sieve.as_mut().map_or(Some(value), sifted) else { return Ok(true) };
        if kind == CellKind::Put && !Pipeline::has_room_for(column, versions_kept, *versions, cell) {
            return Ok(false);
        }
        self.page.push(cell.key, place, Cell { family, qualifier, timestamp, value, kind });
        // In a scan, the rows before this one take less than a page.
        if self.page.bytes() > self.most_bytes + self.most_rows.map_or(0, |_| PAGE_BYTES) {
            let most = bytesize::ByteSize(self.most_bytes as u64);
            return invalid(format!("the answer is over {most}: ask for fewer rows or columns, or scan with a BATCH"));
        }
        Ok(true)
    }

    /// Says whether the page ends here, before `next`.
    #[cold]
    fn finish_batch(&mut self, next: &SourceCell) -> bool {
        self.pipeline.row_is_begun = self.page.close_row();
        if self.is_full() {
            let (key, qualifier) = (next.key.to_vec(), next.qualifier.to_vec());
            self.next_key = Some(key.clone());
            self.pipeline.within_row =
                Some(Bookmark { key, family: next.family, qualifier, timestamp: next.timestamp });
        }
        self.next_key.is_some()
    }

    #[inline(always)]
    fn finish_row(&mut self) {
        let pipeline = &mut *self.pipeline;
        if let Some(sieve) = pipeline.sieve.as_mut().filter(|_| pipeline.decides_per_row) {
            self.page.retain_open(|Cell { family, qualifier, timestamp, value, .. }| {
                sieve.retains(filter::Cell { family, qualifier, timestamp, value })
            });
            if self.page.open_cells() > 0 && !sieve.accepts_row() {
                self.page.retain_open(|_| false);
            }
        }
        if pipeline.raw {
            self.page.sort_open();
        }
        pipeline.rows_left -= u64::from(self.page.close_row() | pipeline.row_is_begun);
        (pipeline.row_is_begun, pipeline.versions_kept) = (false, 0);
    }
}

/// Moves a source that has just been opened to a bookmark, and says whether its row has anything left.
fn go_back_to(source: &mut impl Source, bookmark: &Bookmark) -> Result<bool> {
    let column = (bookmark.family, &bookmark.qualifier[..]);
    while let Some(cell) = source.current().filter(|cell| cell.key == bookmark.key) {
        if (cell.family, cell.qualifier) < column {
            source.skip_to(column.0, column.1)?;
        } else if (cell.family, cell.qualifier) == column && cell.timestamp > bookmark.timestamp {
            source.step()?;
        } else {
            return Ok(true);
        }
    }
    Ok(false)
}
