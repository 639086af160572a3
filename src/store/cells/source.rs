//! The cells of one family in one memstore or one store file, in order, from a cursor that stays put.

use std::sync::Arc;

use parking_lot::RwLock;

use super::cell::{Cell, Head, Place};
use super::memory::Start;
use crate::base::limits::KIB;
use crate::store::error::{AtOffset, Result};
use crate::store::file::{CellBlock, CellCursor};
use crate::store::memstore::Memstore;

/// A copy from a memstore starts at two cells, which is enough for a get, and doubles up to these.
const MOST_COPIED_CELLS: usize = 256;
const MOST_COPIED_BYTES: usize = 32 * KIB;

pub struct Source {
    origin: Origin,
    /// Where its family is among those that are read.
    pub family: usize,
    /// Higher for a newer memstore or file.
    pub layer: u32,
    block: CellBlock,
    head: Head,
    /// How many of the block's cells it has met.
    met: usize,
    is_over: bool,
}

pub enum Origin {
    Memory(MemoryCursor),
    File(CellCursor),
}

pub struct MemoryCursor {
    memstore: Arc<RwLock<Memstore>>,
    family: usize,
    /// Where the arena ended when the read began.
    end: u32,
    /// In the arena, of each cell that was last copied.
    offsets: Vec<u32>,
}

impl MemoryCursor {
    pub fn new(memstore: &Arc<RwLock<Memstore>>, family: usize, end: u32) -> MemoryCursor {
        MemoryCursor { memstore: memstore.clone(), family, end, offsets: Vec::new() }
    }

    fn copy(&mut self, start: Start) -> Option<CellBlock> {
        let count = if let Start::At(_) = start { 2 } else { (self.offsets.len() * 2).min(MOST_COPIED_CELLS) };
        let (memstore, mut bytes, mut key) = (self.memstore.read(), Vec::with_capacity(count * 160), None);
        self.offsets.clear();
        for (cell, offset) in memstore.cells.cells(self.family, start, self.end, count) {
            cell.encode(key.replace(cell.key) != Some(cell.key), &mut bytes);
            self.offsets.push(offset);
            if bytes.len() >= MOST_COPIED_BYTES {
                break;
            }
        }
        (!bytes.is_empty()).then(|| CellBlock::whole(bytes))
    }
}

impl Source {
    /// It has no cell until it is told where to start.
    pub fn new(origin: Origin, family: usize, layer: usize) -> Source {
        let (block, head) = (CellBlock::default(), Head::default());
        Source { origin, family, layer: layer as u32, block, head, met: 0, is_over: true }
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    #[inline(always)]
    pub fn cell(&self) -> Cell<'_> {
        self.head.cell(&self.block.bytes)
    }

    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        self.head.key(&self.block.bytes)
    }

    #[inline(always)]
    pub fn prefix(&self) -> u64 {
        self.head.prefix
    }

    /// Higher for a cell that was written later. It is the same for all of a file, so none of those masks another.
    #[inline]
    pub fn recency(&self) -> u64 {
        let offset = if let Origin::Memory(memory) = &self.origin { memory.offsets[self.met - 1] } else { 0 };
        u64::from(self.layer) << 32 | u64::from(offset)
    }

    /// Goes to the first cell at or after `place`.
    pub fn start_at(&mut self, place: Place) -> Result<()> {
        let block = match &mut self.origin {
            Origin::Memory(memory) => memory.copy(Start::At(place)),
            Origin::File(file) => file.block_at(place)?,
        };
        self.enter(block)?;
        while !self.is_over && self.cell().place() < place {
            self.step()?;
        }
        Ok(())
    }

    /// Goes to the first cell of `row`, and is over if there is none.
    pub fn start_at_row(&mut self, row: &[u8]) -> Result<()> {
        let may_have = match &mut self.origin {
            Origin::Memory(memory) => memory.memstore.read().cells.has_key(memory.family, row),
            Origin::File(file) => file.may_have(row)?,
        };
        if !may_have {
            return Ok(());
        }
        self.start_at((row, None))?;
        self.is_over = self.is_over || self.key() != row;
        Ok(())
    }

    /// Goes to the first cell of the last row, or of the last row before `bound`.
    pub fn start_before(&mut self, bound: Option<&[u8]>) -> Result<()> {
        let row = match &mut self.origin {
            Origin::Memory(MemoryCursor { memstore, family, end, .. }) => {
                memstore.read().cells.key_before(*family, bound, *end).map(Vec::from)
            }
            Origin::File(file) => file.key_before(bound)?,
        };
        self.is_over = true;
        let Some(row) = row else { return Ok(()) };
        self.start_at((&row, None))?;
        // In a file that is out of order, a reversed read could come back to the same row for ever.
        if self.is_over || bound.is_none_or(|bound| self.key() < bound) { Ok(()) } else { self.damaged() }
    }

    /// Goes on to `place`, which is mostly near.
    pub fn skip_to(&mut self, place: Place) -> Result<()> {
        while self.cell().place() < place {
            if self.head.value.end == self.block.range.end {
                return self.start_at(place);
            }
            self.step()?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn step(&mut self) -> Result<()> {
        if self.head.value.end == self.block.range.end {
            return self.enter_next_block();
        }
        self.met += 1;
        if self.head.step(&self.block.bytes[..self.block.range.end]).is_err() { self.damaged() } else { Ok(()) }
    }

    #[cold]
    pub fn damaged(&self) -> Result<()> {
        let malformed = Err(crate::store::error::Malformed);
        match &self.origin {
            Origin::Memory(_) => malformed.at("a memstore", 0),
            Origin::File(file) => file.in_block(malformed),
        }
    }

    #[inline(never)]
    fn enter_next_block(&mut self) -> Result<()> {
        let block = match &mut self.origin {
            Origin::Memory(memory) => {
                memory.copy(Start::After(self.head.cell(&self.block.bytes), memory.offsets[self.met - 1]))
            }
            Origin::File(file) => file.next_block()?,
        };
        self.enter(block)
    }

    fn enter(&mut self, block: Option<CellBlock>) -> Result<()> {
        self.is_over = block.is_none();
        let Some(block) = block else { return Ok(()) };
        (self.head, self.met, self.block) = (Head::before(block.range.start), 0, block);
        self.step()
    }
}
