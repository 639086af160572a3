//! A block: the rows of one long piece or of many short ones, as a chunk per column.
//!
//! A piece that has a block to itself is decoded afresh on each read, and only as far as the read reaches. In a shared
//! block a column spans the pieces, so it is decoded once, whole, and kept.

use std::ops::Range;
use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_64;

use super::page::Piece;
use crate::base::time::{Time, TimeRange};
use crate::store::codec::bytes::{Input, Put};
use crate::store::codec::{chunk, integers};
use crate::store::error::{Decoded, Malformed};
use crate::store::frame::{Cell, Column, Columns, Frame, rows_in};

pub const MAX_ROWS: usize = 1 << 16;

/// Encodes `rows` of a frame.
pub fn encode(frame: &Frame, rows: Range<u32>, one_run: bool, out: &mut Vec<u8>) {
    let mut columns: Vec<&Column> = frame.columns_in(rows.clone()).collect();
    columns.sort_unstable_by_key(|column| &column.name);
    out.put_varint(rows.len() as u64);
    out.put_varint(frame.weight(rows.clone()) as u64);
    let mut part = Vec::with_capacity(rows.len() * 2);
    integers::encode(&frame.times[rows.start as usize..rows.end as usize], &mut part);
    out.put_string(&part);
    for column in columns {
        part.clear();
        chunk::encode(column, rows.clone(), one_run, &mut part);
        out.put_string(&column.name);
        out.put_string(&part);
    }
}

pub struct Block {
    bytes: Vec<u8>,
    rows: usize,
    times: Range<usize>,
    /// Sorted by name.
    chunks: Vec<Place>,
    shared: Option<Shared>,
}

/// Where a column's name and chunk are. The name's hash lets a column be found without a visit to the others.
struct Place {
    hash: u32,
    name: Range<u32>,
    chunk: Range<u32>,
}

struct Shared {
    times: Vec<Time>,
    columns: Vec<OnceLock<Column>>,
    weight: usize,
}

/// What the headers of a piece's chunks say about it.
pub struct Digest<'a> {
    pub times: TimeRange,
    /// Whether the page being read holds all of those times.
    pub is_whole: bool,
    pub(super) block: &'a Block,
}

impl Digest<'_> {
    pub fn rows(&self) -> usize {
        self.block.rows
    }

    /// `None` if the piece has no cell in that column.
    pub fn column(&self, name: &[u8]) -> Option<chunk::Header> {
        let Block { rows, chunks, .. } = self.block;
        let header = chunk::decode_header(&mut Input(self.block.slice(&chunks[self.block.find(name)?].chunk)), *rows);
        // A header that says nothing gets the piece read, and that reports the damage.
        Some(header.unwrap_or(chunk::Header { kind: None, count: *rows, summary: None }))
    }
}

impl Block {
    /// Takes any one of the block's pieces, to tell whether there are others.
    pub fn decode(bytes: Vec<u8>, piece: &Piece) -> Decoded<Block> {
        let mut input = Input(&bytes);
        let (rows, weight) = (input.count(MAX_ROWS)?, input.count(u32::MAX as usize)?);
        let next = |input: &mut Input| {
            let len = input.string()?.len();
            Ok(bytes.len() - input.0.len() - len..bytes.len() - input.0.len())
        };
        let (times, mut chunks) = (next(&mut input)?, Vec::new());
        while !input.is_empty() {
            let (name, chunk) = (next(&mut input)?, next(&mut input)?);
            let narrow = |range: Range<usize>| range.start as u32..range.end as u32;
            chunks.push(Place { hash: xxh3_64(&bytes[name.clone()]) as u32, name: narrow(name), chunk: narrow(chunk) });
        }
        let shared = if piece.rows as usize == rows {
            None
        } else {
            let times = integers::decode(&mut Input(&bytes[times.clone()]), rows)?;
            Some(Shared { times, columns: vec![OnceLock::new(); chunks.len()], weight })
        };
        Ok(Block { bytes, rows, times, chunks, shared })
    }

    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    fn find(&self, name: &[u8]) -> Option<usize> {
        let hash = xxh3_64(name) as u32;
        self.chunks.iter().position(|place| place.hash == hash && self.slice(&place.name) == name)
    }

    fn slice(&self, range: &Range<u32>) -> &[u8] {
        &self.bytes[range.start as usize..range.end as usize]
    }

    /// The most memory that it will come to use.
    pub fn memory(&self) -> usize {
        let decoded = |shared: &Shared| {
            size_of_val(&shared.times[..]) + size_of_val(&shared.columns[..]) + shared.weight * size_of::<Cell>()
        };
        self.bytes.len() + size_of_val(&self.chunks[..]) + self.shared.as_ref().map_or(0, decoded)
    }

    /// Appends to `frame` the part of a piece that is in `range`.
    pub fn read(&self, piece: &Piece, range: TimeRange, columns: &Columns, frame: &mut Frame) -> Decoded<()> {
        let first_row = frame.rows();
        let rows = self.read_times(piece, range, &mut frame.times)?;
        if rows.is_empty() {
            return Ok(());
        }
        let mut read = |index| self.read_column(index, rows.clone(), first_row, frame);
        match columns.names() {
            Some(names) if names.len() < self.chunks.len() => {
                names.iter().filter_map(|name| self.find(name)).try_for_each(&mut read)
            }
            _ => {
                let is_wanted = |&index: &usize| columns.contains(self.slice(&self.chunks[index].name));
                (0..self.chunks.len()).filter(is_wanted).try_for_each(&mut read)
            }
        }
    }

    fn read_column(&self, index: usize, rows: Range<u32>, first_row: u32, frame: &mut Frame) -> Decoded<()> {
        let (name, chunk) = (self.slice(&self.chunks[index].name), self.slice(&self.chunks[index].chunk));
        let Some(shared) = &self.shared else {
            return chunk::decode(chunk, self.rows, rows, first_row, frame.column_mut(name));
        };
        let column = match shared.columns[index].get() {
            Some(column) => column,
            None => {
                let mut column = Column::default();
                chunk::decode(chunk, self.rows, 0..self.rows as u32, 0, &mut column)?;
                shared.columns[index].get_or_init(|| column)
            }
        };
        if !column.cells_in(rows.clone()).is_empty() {
            frame.column_mut(name).append(column, rows, first_row);
        }
        Ok(())
    }

    /// Appends the piece's times that are in `range`, and returns their rows in the block.
    fn read_times(&self, piece: &Piece, range: TimeRange, out: &mut Vec<Time>) -> Decoded<Range<u32>> {
        if let Some(shared) = &self.shared {
            let times = shared.times.get(piece.first_row as usize..).and_then(|it| it.get(..piece.rows as usize));
            let times = times.ok_or(Malformed)?;
            let rows = rows_in(times, range);
            out.extend_from_slice(&times[rows.start as usize..rows.end as usize]);
            return Ok(rows.start + piece.first_row..rows.end + piece.first_row);
        }
        // Try first with as many rows as the range would need if they were evenly spaced.
        let span = |oldest: Time| piece.times.newest.abs_diff(oldest) as f64;
        let likely = (self.rows as f64 * span(range.oldest) / span(piece.times.oldest).max(1.0) * 1.1 + 4.0) as usize;
        let start = out.len();
        for wanted in [likely, self.rows] {
            out.truncate(start);
            let input = &mut Input(&self.bytes[self.times.clone()]);
            integers::decode_prefix(input, self.rows, wanted, |times| out.extend_from_slice(times))?;
            if wanted >= self.rows || out.last().is_some_and(|&time| time <= range.oldest) {
                break;
            }
        }
        let rows = rows_in(&out[start..], range);
        out.truncate(start + rows.end as usize);
        out.drain(start..start + rows.start as usize);
        Ok(rows)
    }
}
