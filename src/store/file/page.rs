//! A page of the block index: pieces and tombstones, sorted by key. A key's tombstones come first, and then its pieces,
//! newest first.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Extent;
use crate::base::time::TimeRange;
use crate::store::codec::bytes::{Input, Put};
use crate::store::codec::{integers, packed};
use crate::store::error::{Decoded, Malformed};

pub const MAX_ENTRIES: usize = 1 << 12;

const HAS_COLUMNS: i64 = 1;
const NOTHING_NEW: i64 = 2;

/// Consecutive rows of one run. The pieces of a run share no time, except that very wide rows are cut by column into
/// pieces that all have the same `times`.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub times: TimeRange,
    /// The size when decoded, in cells.
    pub weight: u32,
    /// Whether the piece before it has all of its columns, which lets a search for the newest values pass it by.
    pub nothing_new: bool,
    pub(super) block: Extent,
    pub(super) first_row: u32,
    pub(super) rows: u32,
}

/// Where an entry sorts: by key, then `None` for a tombstone or the rank of a piece's oldest time, newest first.
pub type Place<'a> = (&'a [u8], Option<i64>);

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub key: &'a [u8],
    /// The first and last column of a piece that was cut by column, or twice the column of a tombstone.
    pub columns: Option<(&'a [u8], &'a [u8])>,
    /// A tombstone is a piece with no rows.
    pub piece: Piece,
}

impl<'a> Entry<'a> {
    pub fn is_tombstone(&self) -> bool {
        self.piece.rows == 0
    }

    pub fn place(&self) -> Place<'a> {
        (self.key, (!self.is_tombstone()).then_some(!self.piece.times.oldest))
    }
}

type Span = Range<u32>;

struct Stored {
    key: Span,
    columns: Option<Box<(Span, Span)>>,
    piece: Piece,
}

#[derive(Default)]
pub struct Page {
    names: Vec<u8>,
    entries: Vec<Stored>,
    /// Each key's entries, in a page that has been [indexed](Page::indexed).
    by_key: HashTable<Range<u16>>,
    hasher: DefaultHashBuilder,
}

impl Page {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn memory(&self) -> usize {
        self.names.len() + size_of_val(&self.entries[..]) + self.by_key.allocation_size()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Entry<'_>> {
        self.entries.get(index).map(|stored| self.entry(stored))
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        self.entries.last().map(|stored| self.entry(stored))
    }

    /// The index of the first entry that is not `before`.
    pub fn partition_point(&self, before: impl Fn(Place) -> bool) -> usize {
        self.entries.partition_point(|stored| before(self.entry(stored).place()))
    }

    /// Like [`Page::partition_point`], for a place at `key`.
    #[inline]
    pub fn partition_point_at(&self, key: &[u8], before: impl Fn(Place) -> bool) -> usize {
        let has_key = |run: &Range<u16>| self.entry(&self.entries[usize::from(run.start)]).key == key;
        let run = self.by_key.find(self.hasher.hash_one(key), has_key);
        let run = run.map_or(0..self.len(), |run| run.start.into()..run.end.into());
        run.start + self.entries[run].partition_point(|stored| before(self.entry(stored).place()))
    }

    /// Lets keys be found by their hash. Each step of a search by halving misses the processor's cache twice.
    pub fn indexed(mut self) -> Page {
        let hash = |run: &Range<u16>| self.hasher.hash_one(self.entry(&self.entries[usize::from(run.start)]).key);
        let (mut by_key, mut start) = (HashTable::with_capacity(self.len()), 0);
        for entries in self.entries.chunk_by(|a, b| a.key == b.key) {
            let run = start..start + entries.len() as u16;
            start = run.end;
            by_key.insert_unique(hash(&run), run, hash);
        }
        self.by_key = by_key;
        self
    }

    #[inline]
    fn entry(&self, stored: &Stored) -> Entry<'_> {
        let name = |span: &Span| &self.names[span.start as usize..span.end as usize];
        let columns = stored.columns.as_deref().map(|(first, last)| (name(first), name(last)));
        Entry { key: name(&stored.key), columns, piece: stored.piece }
    }

    pub fn push(&mut self, entry: Entry) {
        let same_key =
            self.entries.last().filter(|last| self.entry(last).key == entry.key).map(|last| last.key.clone());
        let key = same_key.unwrap_or_else(|| self.keep(entry.key));
        let columns = entry.columns.map(|(first, last)| Box::new((self.keep(first), self.keep(last))));
        self.entries.push(Stored { key, columns, piece: entry.piece });
    }

    fn keep(&mut self, name: &[u8]) -> Span {
        self.names.extend_from_slice(name);
        (self.names.len() - name.len()) as u32..self.names.len() as u32
    }

    /// Gives a block to the pieces that were pushed without one.
    pub fn assign_block(&mut self, block: Extent) {
        let pieces = self.entries.iter_mut().map(|stored| &mut stored.piece);
        pieces.filter(|piece| piece.rows > 0 && piece.block.len == 0).for_each(|piece| piece.block = block);
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let (mut numbers, mut names, mut previous_key) = ([const { Vec::new() }; 9], Vec::new(), &[][..]);
        for Entry { key, columns, piece } in self.entries.iter().map(|stored| self.entry(stored)) {
            let shared = common_prefix(key, std::mem::replace(&mut previous_key, key));
            names.put_string(&key[shared..]);
            columns.into_iter().flat_map(<[_; 2]>::from).for_each(|name| names.put_string(name));
            let row = [
                i64::from(columns.is_some()) * HAS_COLUMNS + i64::from(piece.nothing_new) * NOTHING_NEW,
                shared as i64,
                piece.times.newest,
                piece.times.newest.wrapping_sub(piece.times.oldest),
                piece.block.offset as i64,
                piece.block.len.into(),
                piece.first_row.into(),
                piece.rows.into(),
                piece.weight.into(),
            ];
            numbers.iter_mut().zip(row).for_each(|(numbers, number)| numbers.push(number));
        }
        out.put_varint(self.len() as u64);
        numbers.iter().for_each(|numbers| integers::encode(numbers, out));
        packed::encode(&names, out);
    }

    pub fn decode(bytes: &[u8]) -> Decoded<Page> {
        let mut input = Input(bytes);
        let count = input.count(MAX_ENTRIES)?;
        let numbers = (0..9).map(|_| integers::decode(&mut input, count)).collect::<Decoded<Vec<_>>>()?;
        let names = packed::decode(&mut input)?;
        let mut names = Input(&names);
        let (mut page, mut key) = (Page { entries: Vec::with_capacity(count), ..Page::default() }, Vec::new());
        let numbers_of = |entry: usize| std::array::from_fn(|column| numbers[column][entry]);
        for [flags, shared, newest, span, offset, len, first_row, rows, weight] in (0..count).map(numbers_of) {
            if shared as usize > key.len() {
                return Err(Malformed);
            }
            key.truncate(shared as usize);
            key.extend_from_slice(names.string()?);
            let columns = if flags & HAS_COLUMNS == 0 { None } else { Some((names.string()?, names.string()?)) };
            let piece = Piece {
                times: TimeRange { oldest: newest.wrapping_sub(span), newest },
                weight: weight as u32,
                nothing_new: flags & NOTHING_NEW != 0,
                block: Extent { offset: offset as u64, len: len as u32 },
                first_row: first_row as u32,
                rows: rows as u32,
            };
            page.push(Entry { key: &key, columns, piece });
        }
        page.names.shrink_to_fit();
        Ok(page)
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count() * 8;
    words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()
}
