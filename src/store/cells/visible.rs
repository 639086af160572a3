//! The cells that count: those that are wanted, and are neither overwritten, masked, expired nor surplus versions.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;

use super::cell::Cell;
use super::merge::Merge;
use super::position::{Keeps, Position, Verdict};
use super::source::{MemoryCursor, Origin, Source};
use crate::base::time::TimeRange;
use crate::store::error::{Error, Result};
use crate::store::file::{Caching, CellCursor};
use crate::store::frame::Columns;
use crate::store::memstore::Memstore;
use crate::store::region::{Layers, Region};
use crate::store::table::{Table, region_index};

/// The most cells that a read goes through where it must not take long.
const STEPS_AT_HAND: usize = 2_048;

/// Which rows to read, and in which order.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    One(&'a [u8]),
    /// From `start` up to `end`, which is not included, and if `reversed` the last of them first.
    Between {
        start: &'a [u8],
        end: Option<&'a [u8]>,
        reversed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// Fail rather than wait for the disk or work for long. Whoever gets an error tries again with [`Patience::Waits`].
    AtHand,
    Waits,
}

#[derive(Clone, Copy, Debug)]
pub struct CellRead<'a> {
    pub rows: Rows<'a>,
    /// Each family's place in the schema, and which of its columns are wanted. A row's families come in this order.
    pub families: &'a [(usize, Columns)],
    /// Also shows tombstones, and the masked, expired and surplus cells that are still stored.
    pub raw: bool,
    pub patience: Patience,
}

/// A cursor. It keeps memstores and files alive, so it is for one bounded step and never waits for a client.
///
/// It sees each row at one instant.
pub struct Cells<'a> {
    read: CellRead<'a>,
    /// For each of the families that are read.
    pub(super) keeps: Vec<Keeps>,
    caches: Vec<Caching>,
    /// Whether it stops at tombstones too.
    shows_tombstones: bool,
    regions: Arc<[Arc<Region>]>,
    /// The indexes of the regions that it has yet to enter.
    regions_left: Range<usize>,
    /// The keys that are read in this region.
    bounds: (Vec<u8>, Option<Vec<u8>>),
    /// Writes that count as newer than the table's own.
    pub(super) overlay: Option<&'a Arc<RwLock<Memstore>>>,
    merge: Merge,
    at: Position,
    steps_left: usize,
}

impl Table {
    pub fn cells<'a>(&self, read: CellRead<'a>) -> Result<Cells<'a>> {
        let mut cells = Cells::unstarted(self, read);
        cells.settle()?;
        Ok(cells)
    }
}

impl<'a> Cells<'a> {
    pub(super) fn unstarted(table: &Table, read: CellRead<'a>) -> Cells<'a> {
        let (schema, regions) = (table.schema(), table.regions());
        let keeps = |&(index, _): &(usize, Columns)| match schema.families.get(index) {
            Some(family) if family.dropped || !read.raw => Keeps {
                times: schema.live_times(index, || table.context.time.clock().wall()),
                versions: family.versions.map_or(usize::MAX, |versions| versions as usize),
            },
            Some(_) => Keeps { times: TimeRange::ALL, versions: usize::MAX },
            None => Keeps { times: TimeRange::EMPTY, versions: 0 },
        };
        let caches = |&(index, _): &(usize, Columns)| match schema.families.get(index) {
            Some(family) if family.storage.block_cache => Caching::Blocks,
            _ => Caching::Indexes,
        };
        let (first, last) = match read.rows {
            Rows::One(row) => (row, Some(row)),
            Rows::Between { start, end, .. } => (start, end),
        };
        Cells {
            read,
            keeps: read.families.iter().map(keeps).collect(),
            caches: read.families.iter().map(caches).collect(),
            shows_tombstones: read.raw,
            regions_left: region_index(&regions, first)
                ..last.map_or(regions.len(), |it| region_index(&regions, it) + 1),
            regions,
            bounds: Default::default(),
            overlay: None,
            merge: Merge::default(),
            at: Position::default(),
            steps_left: if read.patience == Patience::AtHand { STEPS_AT_HAND } else { usize::MAX },
        }
    }

    /// What a flush or a compaction keeps of `sources`: the visible cells, and the tombstones.
    pub(super) fn kept_of(table: &Table, read: CellRead<'a>, keeps: Keeps, sources: Vec<Source>) -> Result<Cells<'a>> {
        let Rows::Between { start, end, .. } = read.rows else { return table.cells(read) };
        let mut cells = Cells { shows_tombstones: true, regions_left: 0..0, ..Cells::unstarted(table, read) };
        (cells.keeps, cells.bounds) = (vec![keeps], (start.to_vec(), end.map(Vec::from)));
        cells.merge = Merge::new(sources, false);
        cells.settle()?;
        Ok(cells)
    }

    /// The current cell, with the place of its family among those that are read. `None` at the end.
    #[inline(always)]
    pub fn current(&self) -> Option<(usize, Cell<'_>)> {
        self.merge.next().map(|source| (source.family, source.cell()))
    }

    /// The place of the current cell's source among all, oldest first.
    pub(super) fn layer(&self) -> usize {
        self.merge.next().map_or(0, |source| source.layer as usize)
    }

    /// Changes whenever the current cell is in another row than the one before.
    #[inline]
    pub fn row_number(&self) -> u64 {
        self.at.row_number
    }

    #[inline(always)]
    pub fn step(&mut self) -> Result<()> {
        self.merge.advance(&self.at.row, Source::step)?;
        self.settle()
    }

    /// Leaves the current cell for the row's first at or after a later column, or for the next row.
    pub fn skip_to(&mut self, family: usize, qualifier: &[u8]) -> Result<()> {
        self.at.set_floor(family, qualifier);
        self.step()
    }

    /// Goes on until the next source is at a cell that counts.
    #[inline]
    pub(super) fn settle(&mut self) -> Result<()> {
        loop {
            let Some(source) = self.merge.next() else {
                if self.enter_next_region()? { continue } else { return Ok(()) }
            };
            let (cell, family) = (source.cell(), source.family);
            if self.at.row_number == 0 || cell.key != self.at.row {
                if !self.is_wanted(cell.key) {
                    self.merge = Merge::default();
                    continue;
                }
                // Whoever resumes after a key that is out of order would go round for ever.
                if self.at.row_number > 0
                    && matches!(self.read.rows, Rows::Between { reversed: false, .. })
                    && cell.key < &self.at.row[..]
                {
                    return source.damaged();
                }
                self.at.enter_row(cell.key, family);
            } else if family != self.at.family {
                self.at.enter_family(family);
            }
            self.steps_left = self.steps_left.checked_sub(1).ok_or_else(Error::not_at_hand)?;
            let (columns, keeps) = (&self.read.families[family].1, self.keeps[family]);
            match self.at.judge(&cell, source.recency(), columns, keeps, self.read.raw) {
                Verdict::Stop if cell.is_put() || self.shows_tombstones => return Ok(()),
                Verdict::Stop | Verdict::Step => self.merge.advance(&self.at.row, Source::step)?,
                Verdict::SkipToFloor => self.skip_to_floor()?,
            }
        }
    }

    #[inline(always)]
    fn is_wanted(&self, key: &[u8]) -> bool {
        match self.read.rows {
            Rows::One(row) => key == row,
            Rows::Between { reversed: true, .. } => key >= &self.bounds.0[..],
            Rows::Between { .. } => self.bounds.1.as_ref().is_none_or(|end| key < &end[..]),
        }
    }

    fn skip_to_floor(&mut self) -> Result<()> {
        let Position { row, family, floor, floor_column, .. } = &mut self.at;
        if *floor == Some(*family) {
            return self.merge.advance(row, |source| source.skip_to((row, Some(floor_column))));
        }
        if matches!(self.read.rows, Rows::One(_)) && floor.is_some_and(|floor| floor >= self.keeps.len()) {
            self.merge = Merge::default();
            return Ok(());
        }
        row.push(0);
        let skipped = self.merge.advance(&row[..row.len() - 1], |source| source.skip_to((row, None)));
        row.pop();
        skipped
    }

    /// Says whether there was one.
    fn enter_next_region(&mut self) -> Result<bool> {
        let reversed = matches!(self.read.rows, Rows::Between { reversed: true, .. });
        let next = if reversed { self.regions_left.next_back() } else { self.regions_left.next() };
        let Some(region) = next.map(|index| &self.regions[index]) else { return Ok(false) };
        if let Rows::Between { start, end, .. } = self.read.rows {
            let end = end.into_iter().chain(region.keys.end.as_deref()).min();
            self.bounds = (start.max(&region.keys.start).to_vec(), end.map(Vec::from));
        }
        let mut sources = Vec::with_capacity(4);
        self.for_each_source(&region.layers(), |mut source| {
            match self.read.rows {
                Rows::One(row) => source.start_at_row(row)?,
                Rows::Between { reversed: true, .. } => source.start_before(self.bounds.1.as_deref())?,
                Rows::Between { .. } => source.start_at((&self.bounds.0, None))?,
            }
            sources.extend((!source.is_over()).then_some(source));
            Ok(())
        })?;
        self.merge = Merge::new(sources, reversed);
        Ok(true)
    }

    fn for_each_source(&self, layers: &Layers, mut visit: impl FnMut(Source) -> Result<()>) -> Result<()> {
        // Oldest first. One end for all of a memstore's families is what makes a row atomic.
        let memstores = [layers.frozen.as_ref(), Some(&layers.active), self.overlay];
        let memstores = memstores.map(|memstore| memstore.map(|it| (it, it.read().cells.end())).filter(|it| it.1 > 0));
        for (place, &(family, _)) in self.read.families.iter().enumerate() {
            if self.keeps[place].times.is_empty() {
                continue;
            }
            let (caching, patience) = (self.caches[place], self.read.patience);
            let files = layers.files.get(family).into_iter().flatten();
            let files = files.map(|file| Origin::File(CellCursor::new(file.clone(), caching, patience)));
            let in_memory =
                memstores.iter().flatten().map(|(it, end)| Origin::Memory(MemoryCursor::new(it, family, *end)));
            files.chain(in_memory).enumerate().try_for_each(|(layer, it)| visit(Source::new(it, place, layer)))?;
        }
        Ok(())
    }
}
