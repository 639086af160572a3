//! Finds and reads the blocks of a plain table's store file.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::cache::Part;
use super::cell_index::CellIndex;
use super::{Extent, Layout, StoreFile, as_cells};
use crate::base::limits::KIB;
use crate::store::cells::{Head, Patience, Place};
use crate::store::codec::bytes::{Input, checked};
use crate::store::codec::packed;
use crate::store::error::{AtOffset, Decoded, Error, Result};

/// A cursor that goes from block to block reads twice as much each time, up to this.
const MOST_READ_AHEAD: usize = 128 * KIB;

/// Some cells: a range of bytes, whose neighbours may be other blocks.
#[derive(Clone, Default)]
pub struct CellBlock {
    pub bytes: bytes::Bytes,
    pub range: Range<usize>,
}

impl CellBlock {
    pub fn whole(bytes: Vec<u8>) -> CellBlock {
        CellBlock { range: 0..bytes.len(), bytes: bytes.into() }
    }
}

/// What a cursor keeps in the block cache.
#[derive(Clone, Copy, PartialEq)]
pub enum Caching {
    Nothing,
    Indexes,
    Blocks,
}

pub struct CellCursor {
    file: Arc<StoreFile>,
    caching: Caching,
    patience: Patience,
    skips_damage: bool,
    page: Option<(usize, Arc<CellIndex>)>,
    /// The last block that it gave out, with the index of its page and its index there.
    block: Option<((usize, usize), CellBlock)>,
    block_offset: u64,
    /// What it last read, and from where.
    window: (u64, bytes::Bytes),
}

impl CellCursor {
    pub fn new(file: Arc<StoreFile>, caching: Caching, patience: Patience) -> CellCursor {
        let (page, block, block_offset, window) = Default::default();
        CellCursor { file, caching, patience, skips_damage: false, page, block, block_offset, window }
    }

    /// Takes a damaged block for an empty one, to save the others.
    pub fn skipping_damage(self) -> CellCursor {
        CellCursor { skips_damage: true, ..self }
    }

    /// False if the file surely has no cell of this key.
    pub fn may_have(&mut self, key: &[u8]) -> Result<bool> {
        let page = self.page_at((key, None)).filter(|_| key >= &self.file.root.first_key[..]);
        let Some(page) = page else { return Ok(false) };
        let answer = self.index(page)?.may_contain(key);
        Ok(answer.inspect(|&answer| self.file.context.cache.count_bloom_check(answer)).unwrap_or(true))
    }

    /// The block that has the first cell at or after `place`, if there is such a cell.
    pub fn block_at(&mut self, place: Place) -> Result<Option<CellBlock>> {
        let Some(page) = self.page_at(place) else { return Ok(None) };
        let index = self.index(page)?.block_at(place);
        self.load((page, index), false).map(Some)
    }

    pub fn next_block(&mut self) -> Result<Option<CellBlock>> {
        let Some(((page, index), _)) = self.block else { return Ok(None) };
        let next = if index + 1 < self.index(page)?.len() { (page, index + 1) } else { (page + 1, 0) };
        (next.0 < self.file.root.pages.len()).then(|| self.load(next, true)).transpose()
    }

    /// The file's last key, or its last before `bound`.
    pub fn key_before(&mut self, bound: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        let Some((bound, page)) = bound.and_then(|bound| Some((bound, self.page_at((bound, None))?))) else {
            return Ok(self.file.root.pages.last().map(|page| page.last_key.to_vec()));
        };
        let index = self.index(page)?.block_at((bound, None));
        let CellBlock { bytes, range } = self.load((page, index), false)?;
        let (bytes, mut head, mut found) = (&bytes[..range.end], Head::before(range.start), None);
        while head.value.end < range.end {
            self.in_block(head.step(bytes))?;
            if head.key(bytes) >= bound {
                break;
            }
            found = Some(head.key(bytes));
        }
        Ok(match (found, index.checked_sub(1)) {
            (Some(key), _) => Some(key.to_vec()),
            (None, Some(previous)) => Some(self.index(page)?.entry(previous).0.0.to_vec()),
            (None, None) => page.checked_sub(1).map(|previous| self.file.root.pages[previous].last_key.to_vec()),
        })
    }

    /// Says where the current block is, if it turned out to be malformed.
    pub fn in_block<T>(&self, decoded: Decoded<T>) -> Result<T> {
        decoded.at(&self.file.name, self.block_offset).map_err(|error| self.file.blame(error))
    }

    fn page_at(&self, place: Place) -> Option<usize> {
        let pages = &self.file.root.pages;
        let last = |page: usize| (&*pages[page].last_key, pages[page].last_column.as_deref());
        let is_it = |&page: &usize| last(page) >= place && (page == 0 || last(page - 1) < place);
        let search = || pages.partition_point(|page| (&*page.last_key, page.last_column.as_deref()) < place);
        Some(self.page.as_ref().map(|held| held.0).filter(is_it).unwrap_or_else(search)).filter(|&it| it < pages.len())
    }

    fn index(&mut self, page: usize) -> Result<&CellIndex> {
        let held = match self.page.take().filter(|held| held.0 == page) {
            Some(held) => held,
            None => (page, self.load_index(page)?),
        };
        Ok(&self.page.insert(held).1)
    }

    fn load_index(&self, page: usize) -> Result<Arc<CellIndex>> {
        let (file, extent) = (&self.file, self.file.root.pages[page].extent);
        let (cache, address) = (&file.context.cache, (file.number, extent.offset));
        if let Some(Part::CellIndex(index)) = cache.get(address) {
            return Ok(index);
        } else if self.patience == Patience::AtHand {
            return Err(Error::not_at_hand());
        } else if file.layout == Layout::Columns {
            return as_cells::index(file, page).map(Arc::new);
        }
        let index = Arc::new(file.read(extent, CellIndex::decode)?);
        if self.caching != Caching::Nothing {
            cache.insert(address, Part::CellIndex(index.clone()));
        }
        Ok(index)
    }

    fn load(&mut self, position: (usize, usize), is_next: bool) -> Result<CellBlock> {
        if let Some((_, block)) = self.block.as_ref().filter(|held| held.0 == position) {
            return Ok(block.clone());
        }
        let block = if self.file.layout == Layout::Columns {
            as_cells::block(&self.file, position.0).map(CellBlock::whole)
        } else {
            let extent = self.index(position.0)?.entry(position.1).1;
            self.block_offset = extent.offset;
            self.fetch(extent, is_next)
        };
        let block = match block {
            Err(error) if self.skips_damage && !error.is_passing() => CellBlock::default(),
            block => block?,
        };
        Ok(self.block.insert((position, block)).1.clone())
    }

    fn fetch(&mut self, extent: Extent, is_next: bool) -> Result<CellBlock> {
        let (cache, address) = (&self.file.context.cache, (self.file.number, extent.offset));
        let (len, may_cache) = (extent.len as usize, self.caching == Caching::Blocks);
        let start = extent.offset.checked_sub(self.window.0).map(|start| start as usize);
        if let Some(start) = start.filter(|start| start.saturating_add(len) <= self.window.1.len()) {
            return self.in_block(unpack(&self.window.1, start..start + len));
        } else if let Some(Part::Cells(block)) = may_cache.then(|| cache.get(address)).flatten() {
            return Ok(block);
        }
        let ahead = if is_next { (self.window.1.len() * 2).min(MOST_READ_AHEAD) } else { 0 };
        let wanted = ahead.min(self.file.size.saturating_sub(extent.offset) as usize).max(len);
        self.window = (extent.offset, self.file.read_often(extent.offset, wanted, self.patience)?.into());
        let block = self.in_block(unpack(&self.window.1, 0..len))?;
        // A scan would push everything else out of the cache, for blocks that it reads once.
        if may_cache && !is_next && cache.is_wanted_again(address) {
            cache.insert(address, Part::Cells(block.clone()));
        } else if self.caching != Caching::Nothing {
            cache.count_miss();
        }
        Ok(block)
    }
}

/// Checks the block at `range`, and finds or decompresses its cells.
fn unpack(window: &bytes::Bytes, range: Range<usize>) -> Decoded<CellBlock> {
    let body = checked(&window[range.clone()])?;
    let (input, end) = (&mut Input(body), range.start + body.len());
    Ok(match packed::decode(input)? {
        Cow::Borrowed(cells) => {
            CellBlock { bytes: window.clone(), range: end - input.0.len() - cells.len()..end - input.0.len() }
        }
        Cow::Owned(cells) => CellBlock::whole(cells),
    })
}
