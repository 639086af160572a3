//! One cell of a plain table, its place in the order of cells, and its bytes in a memstore or a block.

use std::ops::Range;

use crate::base::time::{Time, TimeRange};
use crate::base::value::Kind;
use crate::base::word::load_word;
use crate::store::codec::bytes::{Input, Put};
use crate::store::error::{Decoded, Malformed};

/// In place of a kind.
const COLUMN_TOMBSTONE: u8 = 6;
const FAMILY_TOMBSTONE: u8 = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shape {
    /// Masks cells of every column. Its qualifier is empty.
    #[default]
    FamilyTombstone,
    ColumnTombstone,
    Put(Kind),
}

/// A key and a column. A family's tombstones have no column, and so come first in their row.
pub type Place<'a> = (&'a [u8], Option<&'a [u8]>);

#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub key: &'a [u8],
    pub qualifier: &'a [u8],
    pub shape: Shape,
    /// Of a tombstone, the newest time that it masks.
    pub time: Time,
    /// A string, or else a little-endian word: a number, or the oldest time that a tombstone masks.
    pub value: &'a [u8],
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn is_put(&self) -> bool {
        matches!(self.shape, Shape::Put(_))
    }

    #[inline]
    pub(in crate::store) fn place(&self) -> Place<'a> {
        (self.key, (self.shape != Shape::FamilyTombstone).then_some(self.qualifier))
    }

    /// The order within a row's family: by column, its tombstones first, and then newest first.
    #[inline]
    pub(super) fn rank(&self) -> (Option<&'a [u8]>, bool, Time) {
        (self.place().1, self.is_put(), !self.time)
    }

    /// The times that a tombstone masks.
    pub fn masked_times(&self) -> TimeRange {
        TimeRange { oldest: load_word(self.value, 0) as Time, newest: self.time }
    }

    /// Appends all but the key, which the cells of a row share.
    #[inline]
    pub(super) fn encode_body(&self, out: &mut Vec<u8>) {
        out.push(match self.shape {
            Shape::FamilyTombstone => FAMILY_TOMBSTONE,
            Shape::ColumnTombstone => COLUMN_TOMBSTONE,
            Shape::Put(kind) => kind as u8,
        });
        out.put_string(self.qualifier);
        out.put_word(self.time as u64);
        out.put_string(self.value);
    }

    #[inline(always)]
    pub(super) fn decode_body(key: &'a [u8], input: &mut Input<'a>) -> Decoded<Cell<'a>> {
        let shape = match input.byte()? {
            FAMILY_TOMBSTONE => Shape::FamilyTombstone,
            COLUMN_TOMBSTONE => Shape::ColumnTombstone,
            code => Shape::Put(Kind::from_code(code).ok_or(Malformed)?),
        };
        Ok(Cell { key, shape, qualifier: input.string()?, time: input.word()? as Time, value: input.string()? })
    }

    /// Appends it to a block, without its key if the cell before it there has the same.
    #[inline]
    pub(in crate::store) fn encode(&self, starts_row: bool, out: &mut Vec<u8>) {
        if starts_row {
            out.put_varint(self.key.len() as u64 + 1);
            out.extend_from_slice(self.key);
        } else {
            out.push(0);
        }
        self.encode_body(out);
    }
}

/// A decoded cell, as places in the bytes of its block.
#[derive(Clone, Default)]
pub struct Head {
    /// See [`key_prefix`].
    pub prefix: u64,
    key: Range<usize>,
    qualifier: Range<usize>,
    /// Where it ends, the next cell starts.
    pub value: Range<usize>,
    shape: Shape,
    time: Time,
}

impl Head {
    /// What comes before the first cell of a block that starts at `start`.
    pub fn before(start: usize) -> Head {
        Head { value: start..start, ..Head::default() }
    }

    /// Moves on to the next cell of a block that ends where `bytes` does.
    #[inline(always)]
    pub fn step(&mut self, bytes: &[u8]) -> Decoded<()> {
        let mut input = Input(&bytes[self.value.end..]);
        if let Some(len) = input.varint()?.checked_sub(1) {
            let start = bytes.len() - input.0.len();
            self.prefix = key_prefix(input.take(len as usize)?);
            self.key = start..start + len as usize;
        }
        let cell = Cell::decode_body(&[], &mut input)?;
        let span = |part: &[u8]| {
            let start = part.as_ptr().addr() - bytes.as_ptr().addr();
            start..start + part.len()
        };
        (self.qualifier, self.value) = (span(cell.qualifier), span(cell.value));
        (self.shape, self.time) = (cell.shape, cell.time);
        Ok(())
    }

    #[inline(always)]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.key.clone()]
    }

    #[inline(always)]
    pub fn cell<'a>(&self, bytes: &'a [u8]) -> Cell<'a> {
        let (qualifier, value) = (&bytes[self.qualifier.clone()], &bytes[self.value.clone()]);
        Cell { key: self.key(bytes), qualifier, shape: self.shape, time: self.time, value }
    }
}

/// A key's first bytes as a number. Keys whose prefixes differ are in the order of those, which spares most comparisons
/// a visit to the keys themselves.
#[inline(always)]
pub fn key_prefix(key: &[u8]) -> u64 {
    let short = || std::array::from_fn(|index| key.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(key.first_chunk().copied().unwrap_or_else(short))
}

pub fn encode_place((key, column): Place, out: &mut Vec<u8>) {
    out.put_string(key);
    out.push(column.is_some().into());
    column.into_iter().for_each(|column| out.put_string(column));
}

#[inline]
pub fn decode_place<'a>(input: &mut Input<'a>) -> Decoded<Place<'a>> {
    Ok((input.string()?, if input.byte()? == 0 { None } else { Some(input.string()?) }))
}
