//! Merges one run from memstores and store files. Every read, flush and compaction sees data through this.
//!
//! Sources are ranked newest first. Of two cells with one column and time the newer source's wins, and a source's
//! tombstones mask only the sources older than it.

use std::borrow::BorrowMut;
use std::ops::ControlFlow;

use hashbrown::HashMap;

use super::batch::Tombstone;
use super::dictionary::Dictionary;
use super::error::{AtOffset, Result};
use super::file::{Cursor, Digest, Piece};
use super::frame::{Columns, Frame};
use super::memstore::{Pick, Run};
use crate::base::time::{Order, TimeRange};

/// About what a cell takes in a memstore.
const MEMSTORE_BYTES_PER_CELL: usize = 2;

/// What to read next. Nothing else is kept between pages, so a scan can let go of its sources after each.
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a> {
    pub columns: &'a Columns,
    /// Each page takes its own times out of this, and the scan is over when it is empty.
    pub remaining: TimeRange,
    pub order: Order,
    /// About the most cells that a page decodes. A page is never smaller than one piece of each source that it meets.
    pub weight: usize,
}

/// Is shown each piece that nothing else overlaps or masks, and says whether it can be left out of the page.
pub type Shortcut<'a> = &'a mut dyn FnMut(&Digest) -> bool;

/// The space in which pages are merged.
#[derive(Default)]
pub struct Merger {
    picks: [Vec<Pick>; 2],
    /// Each with the index of its file.
    pieces: Vec<(usize, Piece)>,
    masks: Masks,
}

/// Tombstones, each with the rank of its source: 0 and 1 for the memstores, and then the files.
#[derive(Default)]
pub struct Masks(Vec<(usize, Tombstone)>);

const FIRST_FILE: usize = 2;

impl Masks {
    fn over(&self, rank: usize, times: TimeRange) -> impl Iterator<Item = &Tombstone> {
        self.0.iter().filter(move |mask| mask.0 < rank && mask.1.range.overlaps(times)).map(|mask| &mask.1)
    }

    /// Erases masked cells from the rows from `first_row` on, which came from the source of this rank.
    fn apply(&self, rank: usize, times: TimeRange, frame: &mut Frame, first_row: u32) {
        self.over(rank, times).for_each(|mask| frame.erase(first_row, mask.column.as_deref(), mask.range));
    }

    pub fn add_run(&mut self, rank: usize, run: &Run, range: TimeRange) {
        let overlapping = run.tombstones().filter(|tombstone| tombstone.range.overlaps(range));
        self.0.extend(overlapping.map(|tombstone| (rank, tombstone.clone())));
    }

    /// Notes a file's tombstones, for the files after it.
    pub fn add_file(&mut self, index: usize, file: &mut Cursor, key: &[u8], range: TimeRange) -> Result<()> {
        file.tombstones(key, range, |tombstone| self.0.push((FIRST_FILE + index, tombstone)))
    }

    pub fn touch_file(&self, index: usize, times: TimeRange) -> bool {
        self.over(FIRST_FILE + index, times).next().is_some()
    }

    /// Appends to `frame` what the tombstones leave of a piece.
    pub fn read_piece(
        &self,
        index: usize,
        file: &mut Cursor,
        piece: &Piece,
        range: TimeRange,
        columns: &Columns,
        frame: &mut Frame,
    ) -> Result<()> {
        let (rank, times, first_row) = (FIRST_FILE + index, piece.times.intersect(range), frame.rows());
        if !self.over(rank, times).any(|mask| mask.column.is_none() && mask.range.covers(times)) {
            file.read(piece, range, columns, frame)?;
            self.apply(rank, times, frame, first_row);
        }
        Ok(())
    }
}

impl Merger {
    /// Reads the next page of a scan of `key` into `frame`. The page may be empty before the scan is over.
    ///
    /// `runs` is called for the key's runs in the memstores, and what it returns is dropped before any block is read:
    /// it may be holding up writers.
    pub fn page<R: Runs>(
        &mut self,
        key: &[u8],
        runs: impl FnOnce() -> R,
        files: &mut [&mut Cursor],
        dictionary: &Dictionary,
        scan: &mut Scan,
        frame: &mut Frame,
    ) -> Result<()> {
        let range = self.start_page::<R, &mut Cursor>(key, runs, files, dictionary, scan, frame)?;
        self.finish_page::<&mut Cursor>(range, files, scan, None, frame)
    }

    /// The first half of [`Merger::page`]: reads the memstores, and returns the page's times.
    pub fn start_page<'f, R: Runs, F: BorrowMut<Cursor<'f>>>(
        &mut self,
        key: &[u8],
        runs: impl FnOnce() -> R,
        files: &mut [F],
        dictionary: &Dictionary,
        scan: &Scan,
        frame: &mut Frame,
    ) -> Result<TimeRange> {
        frame.clear();
        self.masks.0.clear();
        let mut range = self.choose_pieces(key, files, scan)?;
        self.read_memstores(runs().runs(), dictionary, scan, &mut range, frame)?;
        self.pieces.retain(|(_, piece)| piece.times.overlaps(range));
        let oldest_file = self.pieces.iter().map(|&(index, _)| index).max().unwrap_or(0);
        for (index, file) in files.iter_mut().enumerate().take(oldest_file) {
            self.masks.add_file(index, file.borrow_mut(), key, range)?;
        }
        Ok(range)
    }

    /// The second half: reads the pieces, but for those that `shortcut` takes.
    pub fn finish_page<'f, F: BorrowMut<Cursor<'f>>>(
        &mut self,
        range: TimeRange,
        files: &mut [F],
        scan: &mut Scan,
        mut shortcut: Option<Shortcut>,
        frame: &mut Frame,
    ) -> Result<()> {
        let in_memory = frame.times.iter().fold(TimeRange::EMPTY, |times, &time| times.hull(TimeRange::at(time)));
        self.pieces.sort_by_key(|(_, piece)| !piece.times.newest);
        let overlapping = self.pieces.windows(2).any(|pair| pair[0].1.times.overlaps(pair[1].1.times));
        if overlapping {
            self.pieces.sort_by_key(|&(index, _)| index);
        }
        for (index, piece) in &self.pieces {
            let file = files[*index].borrow_mut();
            if let Some(shortcut) = &mut shortcut
                && !(overlapping || in_memory.overlaps(piece.times) || self.masks.touch_file(*index, piece.times))
                && file.digest(piece, range)?.is_some_and(|digest| shortcut(&digest))
            {
                continue;
            }
            self.masks.read_piece(*index, file, piece, range, scan.columns, frame)?;
        }
        // Pieces that share no time have been read newest first, so only rows from elsewhere need sorting in.
        if overlapping || !in_memory.is_empty() {
            frame.merge_rows();
        }
        frame.drop_empty_rows();
        scan.remaining = scan.remaining.intersect(scan.order.behind(scan.order.end(range)));
        Ok(())
    }

    /// Lists the pieces that the scan meets next, up to its weight, and returns the times for which that is all of them.
    fn choose_pieces<'f>(
        &mut self,
        key: &[u8],
        files: &mut [impl BorrowMut<Cursor<'f>>],
        scan: &Scan,
    ) -> Result<TimeRange> {
        let mut range = scan.remaining;
        self.pieces.clear();
        for (index, file) in files.iter_mut().enumerate() {
            let mut quota = Quota::new(scan);
            file.borrow_mut().pieces(key, scan.columns, range, scan.order, |_, piece| {
                Ok(quota.admit(&piece, &mut range).map_continue(|()| self.pieces.push((index, piece))))
            })?;
        }
        self.pieces.sort_unstable_by_key(|(_, piece)| scan.order.rank(scan.order.start(piece.times)));
        let mut quota = Quota::new(scan);
        let _ = self.pieces.iter().try_for_each(|(_, piece)| quota.admit(piece, &mut range));
        Ok(range)
    }

    /// Appends the memstores' rows, narrowing `range` if they are too many, and notes their tombstones.
    fn read_memstores(
        &mut self,
        runs: [Option<&Run>; 2],
        dictionary: &Dictionary,
        scan: &Scan,
        range: &mut TimeRange,
        frame: &mut Frame,
    ) -> Result<()> {
        let runs = || runs.into_iter().enumerate().filter_map(|(rank, run)| Some((rank, run?)));
        let bytes = scan.weight.saturating_mul(MEMSTORE_BYTES_PER_CELL);
        for (rank, run) in runs() {
            run.pick(range, scan.order, bytes, &mut self.picks[rank]).at("a memstore", 0)?;
        }
        for (rank, run) in runs() {
            let first_row = frame.rows();
            run.read(&self.picks[rank], *range, scan.columns, dictionary, frame).at("a memstore", 0)?;
            self.masks.apply(rank, *range, frame, first_row);
            self.masks.add_run(rank, run, *range);
        }
        Ok(())
    }
}

/// Gives a key's runs in the active and the frozen memstore.
pub trait Runs {
    fn runs(&self) -> [Option<&Run>; 2];
}

impl Runs for Option<&Run> {
    fn runs(&self) -> [Option<&Run>; 2] {
        [*self, None]
    }
}

/// Decides where a page ends, given pieces in the order in which the scan enters them.
struct Quota {
    order: Order,
    weight_left: usize,
    /// The rank of the first time at which an admitted piece ends. A page reaches at least that far, so that each
    /// page finishes a piece.
    first_end: i64,
}

impl Quota {
    fn new(scan: &Scan) -> Quota {
        Quota { order: scan.order, weight_left: scan.weight, first_end: i64::MAX }
    }

    /// Admits the piece, or ends `range` before it.
    fn admit(&mut self, piece: &Piece, range: &mut TimeRange) -> ControlFlow<()> {
        let start = self.order.start(piece.times);
        if self.weight_left < piece.weight as usize && self.order.rank(start) > self.first_end {
            *range = range.intersect(self.order.ahead_of(start));
            return ControlFlow::Break(());
        }
        self.weight_left = self.weight_left.saturating_sub(piece.weight as usize);
        self.first_end = self.first_end.min(self.order.rank(self.order.end(piece.times)));
        ControlFlow::Continue(())
    }
}

/// Keeps the newest few cells of each column, across the pages of one scan that runs newest first.
pub struct VersionLimit {
    versions: usize,
    kept: HashMap<Vec<u8>, usize>,
}

impl VersionLimit {
    pub fn new(versions: Option<u32>) -> VersionLimit {
        VersionLimit { versions: versions.map_or(usize::MAX, |versions| versions as usize), kept: HashMap::new() }
    }

    pub fn apply(&mut self, frame: &mut Frame, scan: &Scan) {
        let only_page = self.kept.is_empty() && scan.remaining.is_empty();
        if self.versions == usize::MAX || (only_page && frame.times.len() <= self.versions) {
            return;
        }
        frame.truncate_columns(|name, cells| {
            let kept = self.kept.entry_ref(name).or_default();
            let more = cells.min(self.versions - *kept);
            *kept += more;
            more
        });
        frame.drop_empty_rows();
    }
}
