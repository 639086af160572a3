//! The memstore of a plain table: an arena to which cells are only ever added, and for each family a sorted index.
//!
//! A cell's offset in the arena says when it was written. So a reader has a snapshot in the arena's length, and needs
//! the lock only while it copies a few cells out.

use std::cmp::Reverse;

use super::cell::{Cell, Place, Shape, key_prefix};
use crate::base::time::Time;
use crate::base::word::warm;
use crate::store::batch::{Change, Label};
use crate::store::codec::bytes::{Input, Put};
use crate::store::error::{Decoded, Malformed};

const LEAF_SLOTS: usize = 64;
/// Cells that are neighbours in order are scattered over the arena, so this much of each is fetched ahead.
const WARMED_BYTES: usize = 128;
/// A slot, and its share of a leaf that is two thirds full.
const INDEX_BYTES_PER_CELL: usize = size_of::<Slot>() * 3 / 2;

#[derive(Default)]
pub struct SortedCells {
    arena: Vec<u8>,
    families: Vec<Index>,
    cells: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    prefix: u64,
    key_at: u32,
    body_at: u32,
}

/// A tree of two levels, which is enough for a memstore's size.
#[derive(Default)]
struct Index {
    /// None is empty.
    leaves: Vec<Vec<Slot>>,
    /// The last slot of each leaf.
    lasts: Vec<Slot>,
}

impl Index {
    /// The leaf and the place in it of the first slot that is not `before`, among those that share `prefix`.
    #[inline]
    fn find(&self, prefix: u64, before: impl Fn(&Slot) -> bool) -> (usize, usize) {
        let past_ties = |slots: &[Slot], first: usize| match slots.get(first) {
            Some(slot) if slot.prefix == prefix => {
                first + slots[first..].partition_point(|slot| slot.prefix == prefix && before(slot))
            }
            _ => first,
        };
        let leaf = past_ties(&self.lasts, self.lasts.partition_point(|slot| slot.prefix < prefix));
        let leaf = leaf.min(self.lasts.len().saturating_sub(1));
        // A leaf is rarely in the processor's cache. Counting fetches all its lines at once, where halving waits for each.
        let place = |slots: &Vec<Slot>| past_ties(slots, slots.iter().filter(|slot| slot.prefix < prefix).count());
        (leaf, self.leaves.get(leaf).map_or(0, place))
    }

    fn insert(&mut self, (leaf, at): (usize, usize), slot: Slot) {
        if self.leaves.is_empty() {
            self.leaves.push(Vec::new());
            self.lasts.push(slot);
        }
        let slots = &mut self.leaves[leaf];
        slots.insert(at, slot);
        if at + 1 == slots.len() {
            self.lasts[leaf] = slot;
        }
        if slots.len() == LEAF_SLOTS {
            let mut upper = Vec::with_capacity(LEAF_SLOTS);
            upper.extend(slots.drain(LEAF_SLOTS / 2..));
            self.lasts.insert(leaf, slots[LEAF_SLOTS / 2 - 1]);
            self.leaves.insert(leaf + 1, upper);
        }
    }

    fn from(&self, (leaf, at): (usize, usize)) -> impl Iterator<Item = &Slot> + Clone {
        let first = self.leaves.get(leaf).map_or(&[][..], |slots| &slots[at..]);
        first.iter().chain(self.leaves.iter().skip(leaf + 1).flatten())
    }
}

/// Where in a memstore a copy starts.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    At(Place<'a>),
    /// After this cell, which is at this offset.
    After(Cell<'a>, u32),
}

impl SortedCells {
    pub fn is_empty(&self) -> bool {
        self.cells == 0
    }

    pub fn bytes(&self) -> usize {
        self.arena.len() + self.cells * INDEX_BYTES_PER_CELL
    }

    /// Cells that are written from now on have at least this offset.
    pub(super) fn end(&self) -> u32 {
        self.arena.len() as u32
    }

    pub fn apply(&mut self, family: usize, key: &[u8], change: Change) -> Decoded<()> {
        if self.families.len() <= family {
            self.families.resize_with(family + 1, Index::default);
        }
        let key_at = self.end();
        self.arena.put_string(key);
        match change {
            Change::Put(row) if row.is_empty() => {
                self.arena.truncate(key_at as usize);
                Ok(())
            }
            Change::Put(row) => row.for_each_cell(|label, payload| {
                let Label::Column(qualifier, kind) = label else { return Err(Malformed) };
                let word = payload.word(kind).to_le_bytes();
                let value = if kind.is_string() { payload.string } else { &word };
                self.insert(family, key_at, Cell { key, qualifier, shape: Shape::Put(kind), time: row.time, value });
                Ok(())
            }),
            Change::Delete(tombstone) => {
                let shape = if tombstone.column.is_some() { Shape::ColumnTombstone } else { Shape::FamilyTombstone };
                let (qualifier, range) = (tombstone.column.as_deref().unwrap_or_default(), tombstone.range);
                let value = &Time::to_le_bytes(range.oldest);
                self.insert(family, key_at, Cell { key, qualifier, shape, time: range.newest, value });
                Ok(())
            }
        }
    }

    /// Puts a cell before those that are equal to it, so that the later write is met first.
    #[inline]
    fn insert(&mut self, family: usize, key_at: u32, cell: Cell) {
        let slot = Slot { prefix: key_prefix(cell.key), key_at, body_at: self.end() };
        cell.encode_body(&mut self.arena);
        let position = self.families[family].find(slot.prefix, |other| {
            let by_key = self.key(other).cmp(cell.key);
            by_key.then_with(|| self.cell(other).rank().cmp(&cell.rank())).is_lt()
        });
        self.families[family].insert(position, slot);
        self.cells += 1;
    }

    #[inline]
    fn key(&self, slot: &Slot) -> &[u8] {
        Input(&self.arena[slot.key_at as usize..]).string().expect("the arena has what was put in it")
    }

    #[inline]
    fn cell(&self, slot: &Slot) -> Cell<'_> {
        let body = &mut Input(&self.arena[slot.body_at as usize..]);
        Cell::decode_body(self.key(slot), body).expect("the arena has what was put in it")
    }

    pub(super) fn has_key(&self, family: usize, key: &[u8]) -> bool {
        let prefix = key_prefix(key);
        let first =
            self.families.get(family).and_then(|it| it.from(it.find(prefix, |slot| self.key(slot) < key)).next());
        first.is_some_and(|slot| slot.prefix == prefix && self.key(slot) == key)
    }

    /// Up to `count` of a family's cells from `start` on that were written before `end`, each with its offset.
    pub(super) fn cells(
        &self,
        family: usize,
        start: Start,
        end: u32,
        count: usize,
    ) -> impl Iterator<Item = (Cell<'_>, u32)> {
        let slots = self.families.get(family).map(|index| {
            index.from(match start {
                Start::At(place) => index.find(key_prefix(place.0), |slot| self.cell(slot).place() < place),
                Start::After(last, offset) => index.find(key_prefix(last.key), |slot| {
                    let cell = self.cell(slot);
                    (cell.key, cell.rank(), Reverse(slot.body_at)) <= (last.key, last.rank(), Reverse(offset))
                }),
            })
        });
        let written = slots.into_iter().flatten().filter(move |slot| slot.body_at < end).take(count);
        let near = |at: u32, len: usize| &self.arena[at as usize..self.arena.len().min(at as usize + len)];
        warm(written.clone().flat_map(|slot| [near(slot.key_at, 1), near(slot.body_at, WARMED_BYTES)]));
        written.map(|slot| (self.cell(slot), slot.body_at))
    }

    /// A family's last key, or its last before `bound`, among the cells that were written before `end`.
    pub(super) fn key_before(&self, family: usize, bound: Option<&[u8]>, end: u32) -> Option<&[u8]> {
        let index = self.families.get(family)?;
        let prefix = bound.map_or(u64::MAX, key_prefix);
        let (leaf, at) = index.find(prefix, |slot| bound.is_none_or(|bound| self.key(slot) < bound));
        let mut earlier = index.leaves[..leaf].iter().flatten().chain(&index.leaves.get(leaf)?[..at]);
        earlier.rfind(|slot| slot.body_at < end).map(|slot| self.key(slot))
    }

    /// A copy with the keys that are `wanted`.
    pub fn part(&self, wanted: impl Fn(&[u8]) -> bool) -> SortedCells {
        let mut part = SortedCells::default();
        for index in &self.families {
            let slots: Vec<Slot> = index.from((0, 0)).filter(|slot| wanted(self.key(slot))).copied().collect();
            let leaves: Vec<Vec<Slot>> = slots.chunks(LEAF_SLOTS / 2).map(<[_]>::to_vec).collect();
            part.families.push(Index { lasts: leaves.iter().map(|leaf| leaf[leaf.len() - 1]).collect(), leaves });
            part.cells += slots.len();
        }
        if !part.is_empty() {
            part.arena = self.arena.clone();
        }
        part
    }
}
