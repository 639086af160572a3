//! Finds a key's pieces and tombstones in a store file, and reads them.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::block::{Block, Digest};
use super::cache::Part;
use super::page::{Entry, Page, Piece, Place};
use super::{Extent, StoreFile, bloom};
use crate::base::time::{Order, TimeRange};
use crate::store::batch::Tombstone;
use crate::store::error::{AtOffset, Result};
use crate::store::frame::{Columns, Frame};

/// The index of a page, and of an entry in it.
type Position = (usize, usize);

const EARLIER_PAGES: usize = 32;

/// It holds on to its last page and blocks, so that reading keys in order decodes each once.
pub struct Cursor<'a> {
    pub file: &'a StoreFile,
    /// Compactions read everything once, and so leave the cache to queries.
    use_cache: bool,
    page: Option<(usize, Arc<Page>)>,
    /// Cached pages that it has left, each at its index modulo [`EARLIER_PAGES`]. Queries take keys in the order of
    /// their names, which hops between pages, and cores that all went to the cache for those would queue there.
    earlier_pages: Vec<Option<(usize, Arc<Page>)>>,
    /// The last block of one piece, and the last shared one.
    blocks: [Option<(Extent, Arc<Block>)>; 2],
}

impl<'a> Cursor<'a> {
    pub fn cached(file: &'a StoreFile) -> Cursor<'a> {
        Cursor { file, use_cache: true, page: None, earlier_pages: Vec::new(), blocks: [None, None] }
    }

    pub fn uncached(file: &'a StoreFile) -> Cursor<'a> {
        Cursor { use_cache: false, ..Cursor::cached(file) }
    }

    /// Sets `key` to the first key at or after it, or only after it, and says whether there is one.
    pub fn advance(&mut self, key: &mut Vec<u8>, inclusive: bool) -> Result<bool> {
        let position = self.seek(|place| if inclusive { place.0 < &key[..] } else { place.0 <= &key[..] })?;
        let Some(entry) = self.entry(position)? else { return Ok(false) };
        entry.key.clone_into(key);
        Ok(true)
    }

    /// Calls `visit` with each of the key's tombstones that overlaps `range`.
    pub fn tombstones(&mut self, key: &[u8], range: TimeRange, mut visit: impl FnMut(Tombstone)) -> Result<()> {
        if !self.file.root.tombstone_times.overlaps(range) {
            return Ok(());
        }
        let Some(mut position) = self.seek_key(key, |place| place.0 < key)? else { return Ok(()) };
        while let Some(entry) = self.entry(position)?.filter(|entry| entry.key == key && entry.is_tombstone()) {
            if entry.piece.times.overlaps(range) {
                visit(Tombstone { column: entry.columns.map(|(column, _)| column.to_vec()), range: entry.piece.times });
            }
            position = self.after(position)?;
        }
        Ok(())
    }

    /// Calls `visit`, in `order`, with each of the key's pieces that overlaps `range` and may hold one of `columns`.
    pub fn pieces(
        &mut self,
        key: &[u8],
        columns: &Columns,
        range: TimeRange,
        order: Order,
        mut visit: impl FnMut(&mut Self, Piece) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if !self.file.root.cell_times.overlaps(range) {
            return Ok(());
        }
        let belongs = |entry: &Entry| entry.key == key && !entry.is_tombstone() && entry.piece.times.overlaps(range);
        let mut next = match order {
            Order::NewestFirst => self.seek_key(key, |place| place < (key, Some(!range.newest)))?,
            Order::OldestFirst => {
                let Some(mut end) = self.seek_key(key, |place| place <= (key, Some(!range.oldest)))? else {
                    return Ok(());
                };
                while self.entry(end)?.is_some_and(|entry| belongs(&entry)) {
                    end = self.after(end)?;
                }
                self.before(end)?
            }
        };
        while let Some(position) = next {
            let Some(entry) = self.entry(position)?.filter(belongs) else { break };
            let (piece, wanted) =
                (entry.piece, entry.columns.is_none_or(|(first, last)| columns.any_between(first, last)));
            if wanted && visit(self, piece)?.is_break() {
                break;
            }
            next = match order {
                Order::NewestFirst => Some(self.after(position)?),
                Order::OldestFirst => self.before(position)?,
            };
        }
        Ok(())
    }

    /// Appends to `frame` the part of a piece that is in `range`.
    pub fn read(&mut self, piece: &Piece, range: TimeRange, columns: &Columns, frame: &mut Frame) -> Result<()> {
        let file = self.file;
        self.block(piece)?.read(piece, range, columns, frame).at(&file.name, piece.block.offset)
    }

    /// `None` if the piece shares its block, whose headers then speak of other runs too.
    pub fn digest(&mut self, piece: &Piece, range: TimeRange) -> Result<Option<Digest<'_>>> {
        let block = self.block(piece)?;
        Ok((!block.is_shared()).then_some(Digest { times: piece.times, is_whole: range.covers(piece.times), block }))
    }

    /// The weight of the key's pieces in `range`, if they can all be read without the disk.
    pub fn cached_weight(&mut self, key: &[u8], range: TimeRange) -> Result<Option<usize>> {
        let (first, last) = (self.page_index(&|place| place.0 < key), self.page_index(&|place| place.0 <= key));
        if !self.file.root.pages.iter().take(last + 1).skip(first).all(|link| self.look_up(link.extent).is_some()) {
            return Ok(None);
        }
        let mut weight = Some(0);
        self.pieces(key, &Columns::ALL, range, Order::NewestFirst, |file, piece| {
            weight = file.look_up(piece.block).and(weight).map(|weight| weight + piece.weight as usize);
            Ok(if weight.is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(weight)
    }

    fn block(&mut self, piece: &Piece) -> Result<&Block> {
        let extent = piece.block;
        let slot = usize::from(self.blocks[1].as_ref().is_some_and(|held| held.0 == extent));
        let block = match self.blocks[slot].take_if(|held| held.0 == extent) {
            Some((_, block)) => block,
            None => match self.look_up(extent) {
                Some(Part::Block(block)) => block,
                _ => {
                    let block = self.file.read(extent, |bytes| Block::decode(bytes, piece))?;
                    self.remember(extent, Arc::new(block), Part::Block)
                }
            },
        };
        Ok(&self.blocks[usize::from(block.is_shared())].insert((extent, block)).1)
    }

    /// Like [`Cursor::seek`], for a place at `key`. Gives `None` if the file turns out not to have the key.
    fn seek_key(&mut self, key: &[u8], before: impl Fn(Place) -> bool) -> Result<Option<Position>> {
        let pages = &self.file.root.pages;
        let index = self.page_index(&before);
        // The key may end on the page before, and then that page's filter is the one that has it.
        let ends_before = index.checked_sub(1).is_some_and(|previous| *pages[previous].last_key == *key);
        let Some(link) = pages.get(index) else { return Ok(ends_before.then_some((index, 0))) };
        if self.use_cache && !ends_before && !self.turn_to(index) {
            let may_contain = bloom::may_contain(&self.filter(link.filter)?, key);
            self.file.context.cache.count_bloom_check(may_contain);
            if !may_contain {
                return Ok(None);
            }
        }
        Ok(Some((index, self.page(index)?.map_or(0, |page| page.partition_point_at(key, before)))))
    }

    /// The position of the first entry that is not `before`, which may be the end of the file.
    fn seek(&mut self, before: impl Fn(Place) -> bool) -> Result<Position> {
        let index = self.page_index(&before);
        Ok((index, self.page(index)?.map_or(0, |page| page.partition_point(before))))
    }

    fn page_index(&self, before: &impl Fn(Place) -> bool) -> usize {
        let pages = &self.file.root.pages;
        let is_it = |&index: &usize| {
            !before(pages[index].last_place()) && (index == 0 || before(pages[index - 1].last_place()))
        };
        let held = self.page.as_ref().map(|held| held.0).filter(is_it);
        held.unwrap_or_else(|| pages.partition_point(|page| before(page.last_place())))
    }

    fn entry(&mut self, (page, index): Position) -> Result<Option<Entry<'_>>> {
        Ok(self.page(page)?.and_then(|page| page.get(index)))
    }

    fn after(&mut self, (page, index): Position) -> Result<Position> {
        Ok(if index + 1 < self.page(page)?.map_or(0, Page::len) { (page, index + 1) } else { (page + 1, 0) })
    }

    fn before(&mut self, position: Position) -> Result<Option<Position>> {
        Ok(match position {
            (0, 0) => None,
            (page, 0) => self.page(page - 1)?.map(|previous| (page - 1, previous.len().saturating_sub(1))),
            (page, index) => Some((page, index - 1)),
        })
    }

    /// Makes a page the one held, if that takes no reading, and says whether it now is.
    #[inline]
    fn turn_to(&mut self, index: usize) -> bool {
        self.page.as_ref().is_some_and(|held| held.0 == index) || self.turn_to_other(index)
    }

    fn turn_to_other(&mut self, index: usize) -> bool {
        let earlier = self.earlier_pages.get_mut(index % EARLIER_PAGES);
        let page = earlier.and_then(|slot| slot.take_if(|held| held.0 == index)).or_else(|| {
            let Part::Page(page) = self.look_up(self.file.root.pages.get(index)?.extent)? else { return None };
            Some((index, page))
        });
        let Some(page) = page else { return false };
        if let Some((left, page)) = self.page.replace(page) {
            self.earlier_pages.resize(EARLIER_PAGES, None);
            self.earlier_pages[left % EARLIER_PAGES] = Some((left, page));
        }
        true
    }

    #[inline]
    fn page(&mut self, index: usize) -> Result<Option<&Page>> {
        let is_held = self.turn_to(index) || self.load_page(index)?;
        Ok(self.page.as_ref().filter(|_| is_held).map(|held| &*held.1))
    }

    /// Says whether there is such a page.
    fn load_page(&mut self, index: usize) -> Result<bool> {
        let Some(extent) = self.file.root.pages.get(index).map(|link| link.extent) else { return Ok(false) };
        let page = self.file.read(extent, |bytes| Page::decode(&bytes))?;
        let page = if self.use_cache { page.indexed() } else { page };
        self.page = Some((index, self.remember(extent, Arc::new(page), Part::Page)));
        Ok(true)
    }

    fn filter(&self, extent: Extent) -> Result<Arc<[u8]>> {
        Ok(match self.look_up(extent) {
            Some(Part::Filter(filter)) => filter,
            _ => self.remember(extent, self.file.read(extent, |bytes| Ok(bytes.into()))?, Part::Filter),
        })
    }

    fn look_up(&self, extent: Extent) -> Option<Part> {
        self.use_cache.then(|| self.file.context.cache.get((self.file.number, extent.offset))).flatten()
    }

    fn remember<T: Clone>(&self, extent: Extent, value: T, part: fn(T) -> Part) -> T {
        if self.use_cache {
            self.file.context.cache.insert((self.file.number, extent.offset), part(value.clone()));
        }
        value
    }
}
