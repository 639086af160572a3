//! A batch: puts and deletes for one table, in the bytes that the WAL logs and the memstores keep.
//!
//! `docs/formats/wal.md` specifies the encoding.

use super::cells::Pending;
use super::codec::bytes::{Input, Put, unzigzag, zigzag};
use super::dictionary::{FieldId, KeyId};
use super::error::{Decoded, Malformed};
use crate::base::time::{Time, TimeRange};
use crate::base::value::{Kind, Value};
use crate::base::word::load_word;

/// The low bits of the varint that starts an entry.
const DELETE: u64 = 1;
const LITERAL_KEY: u64 = 2;

/// The high half of a cell's first byte. Below these, it counts the fields skipped since the previous cell's.
const NAME_FOLLOWS: u8 = 14;
const FIELD_FOLLOWS: u8 = 15;
/// The low half of a cell's first byte. Below this, it counts the bytes of a word.
const STRING_FOLLOWS: u8 = 9;

/// Names a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key<'a> {
    /// A key in the table's dictionary, in its one family.
    Interned(KeyId),
    Literal {
        family: usize,
        key: &'a [u8],
    },
}

/// Masks the cells of one run that were written before it, are in its range, and are in its column if it names one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tombstone {
    pub column: Option<Vec<u8>>,
    pub range: TimeRange,
}

/// Changes that are logged and become readable together, in order.
#[derive(Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    puts: usize,
    /// Where the times are that the commit fills in.
    open_times: Vec<usize>,
    plan: Option<Plan>,
}

type Planner = Box<dyn FnOnce(&mut Pending) + Send + Sync>;

struct Plan(Planner);

impl std::fmt::Debug for Plan {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Plan")
    }
}

impl Batch {
    pub fn with_capacity(bytes: usize) -> Batch {
        Batch { bytes: Vec::with_capacity(bytes), ..Batch::default() }
    }

    /// A batch for a plain table, of about this size, that `plan` fills when its turn comes. See [`Pending`].
    ///
    /// One that `may_put` counts as a put until then, which is what a full disk refuses.
    pub fn planned(bytes: usize, may_put: bool, plan: impl FnOnce(&mut Pending) + Send + Sync + 'static) -> Batch {
        Batch { plan: Some(Plan(Box::new(plan))), puts: may_put.into(), ..Batch::with_capacity(bytes) }
    }

    pub(super) fn take_plan(&mut self) -> Option<Planner> {
        self.plan.take().map(|plan| plan.0).inspect(|_| self.puts = 0)
    }

    pub(super) fn stamp(&mut self, mut now: impl FnMut() -> Time) {
        for at in self.open_times.drain(..) {
            self.bytes[at..at + 8].copy_from_slice(&now().to_le_bytes());
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn puts(&self) -> usize {
        self.puts
    }

    /// Starts a row. It is part of the batch once it is finished, and is taken back if it is dropped instead.
    #[inline(always)]
    pub fn put(&mut self, key: Key) -> RowWriter<'_> {
        let entry_start = self.bytes.len();
        self.put_key(key, 0);
        // Room for the time, and for a length below 128.
        self.bytes.extend_from_slice(&[0; 9]);
        RowWriter { cells_start: self.bytes.len(), keep: entry_start, next_field: 0, batch: self }
    }

    /// In a family with limited versions, get the tombstones from [`Table::tombstones`](super::Table::tombstones).
    pub fn delete(&mut self, key: Key, tombstone: &Tombstone) {
        self.put_key(key, DELETE);
        self.bytes.put_signed(tombstone.range.oldest);
        self.bytes.put_signed(tombstone.range.newest);
        self.bytes.push(tombstone.column.is_some().into());
        if let Some(column) = &tombstone.column {
            self.bytes.put_string(column);
        }
    }

    #[inline(always)]
    fn put_key(&mut self, key: Key, flags: u64) {
        match key {
            Key::Interned(id) => self.bytes.put_varint(u64::from(id) << 2 | flags),
            Key::Literal { family, key } => {
                self.bytes.put_varint((family as u64) << 2 | LITERAL_KEY | flags);
                self.bytes.put_string(key);
            }
        }
    }
}

pub struct RowWriter<'a> {
    batch: &'a mut Batch,
    /// The length that the batch is cut to when this is dropped.
    keep: usize,
    cells_start: usize,
    next_field: FieldId,
}

impl RowWriter<'_> {
    /// Adds a cell of a field in the table's dictionary, whose kind must be the value's.
    #[inline(always)]
    pub fn field(&mut self, field: FieldId, value: Value) {
        let skipped = field.wrapping_sub(self.next_field);
        self.next_field = field.wrapping_add(1);
        if skipped < NAME_FOLLOWS.into() {
            self.put_value(skipped as u8, value);
        } else {
            self.put_value(FIELD_FOLLOWS, value);
            self.batch.bytes.put_varint(field.into());
        }
    }

    pub fn column(&mut self, name: &[u8], value: Value) {
        self.put_value(NAME_FOLLOWS, value);
        self.batch.bytes.push(value.kind() as u8);
        self.batch.bytes.put_string(name);
    }

    #[inline(always)]
    fn put_value(&mut self, label: u8, value: Value) {
        let (bytes, kind, (word, string)) = (&mut self.batch.bytes, value.kind(), value.to_parts());
        if kind.is_string() {
            bytes.push(label << 4 | STRING_FOLLOWS);
            return bytes.put_string(string);
        }
        // Writing the whole word and cutting it short takes no branch on its length.
        let word = shorten(kind, word);
        let (start, len) = (bytes.len(), (71 - word.leading_zeros()) / 8);
        let mut cell = [label << 4 | len as u8; 9];
        cell[1..].copy_from_slice(&word.to_le_bytes());
        bytes.extend_from_slice(&cell);
        bytes.truncate(start + 1 + len as usize);
    }

    /// Leaves the time of a plain table's row to its commit, so that of two such writes the later is never the older.
    pub fn finish_at_commit(self) {
        self.batch.open_times.push(self.cells_start - 9);
        self.finish(0);
    }

    #[inline(always)]
    pub fn finish(mut self, time: Time) {
        let (bytes, start) = (&mut self.batch.bytes, self.cells_start);
        let len = bytes.len() - start;
        bytes[start - 9..start - 1].copy_from_slice(&time.to_le_bytes());
        if len < 0x80 {
            bytes[start - 1] = len as u8;
        } else {
            // The length's low seven bits fill the room left for it, and the others are rotated in behind them.
            bytes[start - 1] = len as u8 | 0x80;
            bytes.put_varint(len as u64 >> 7);
            let added = bytes.len() - start - len;
            bytes[start..].rotate_right(added);
        }
        self.keep = bytes.len();
        self.batch.puts += 1;
    }
}

impl Drop for RowWriter<'_> {
    #[inline]
    fn drop(&mut self) {
        self.batch.bytes.truncate(self.keep);
    }
}

/// Moves the bytes that are most often zero to the top of the word, where they are left off.
#[inline(always)]
fn shorten(kind: Kind, word: u64) -> u64 {
    match kind {
        Kind::Float => word.swap_bytes(),
        Kind::Int => zigzag(word as i64),
        _ => word,
    }
}

pub enum Change<'a> {
    Put(Row<'a>),
    Delete(Tombstone),
}

/// Calls `visit` with each entry of a batch's bytes.
#[inline]
pub fn for_each_entry<'a>(batch: &'a [u8], mut visit: impl FnMut(Key<'a>, Change<'a>) -> Decoded<()>) -> Decoded<()> {
    let mut input = Input(batch);
    while !input.is_empty() {
        let head = input.varint()?;
        let key = match head & LITERAL_KEY {
            0 => Key::Interned((head >> 2) as KeyId),
            _ => Key::Literal { family: (head >> 2) as usize, key: input.string()? },
        };
        let change = if head & DELETE == 0 {
            Change::Put(Row::decode(&mut input)?)
        } else {
            let range = TimeRange { oldest: input.signed()?, newest: input.signed()? };
            let column = if input.byte()? == 0 { None } else { Some(input.string()?.to_vec()) };
            Change::Delete(Tombstone { column, range })
        };
        visit(key, change)?;
    }
    Ok(())
}

/// The cells that one put wrote at one time.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub time: Time,
    /// The whole row, as a memstore keeps it.
    pub bytes: &'a [u8],
    /// The cells and whatever follows them, which lets the last one be read as a whole word too.
    cells: &'a [u8],
    cells_len: usize,
}

/// How a cell names its column.
pub enum Label<'a> {
    Field(FieldId),
    Column(&'a [u8], Kind),
}

/// A cell's value, which needs the kind from its label to be understood.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    word: u64,
    pub string: &'a [u8],
}

impl Payload<'_> {
    #[inline]
    pub fn word(self, kind: Kind) -> u64 {
        match kind {
            Kind::Float => self.word.swap_bytes(),
            Kind::Int => unzigzag(self.word) as u64,
            _ => self.word,
        }
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn decode(input: &mut Input<'a>) -> Decoded<Row<'a>> {
        let start = input.0;
        let (time, cells_len) = (input.word()? as Time, input.varint()? as usize);
        let cells = input.0;
        input.take(cells_len)?;
        Ok(Row { time, bytes: &start[..start.len() - input.0.len()], cells, cells_len })
    }

    pub fn is_empty(&self) -> bool {
        self.cells_len == 0
    }

    #[inline(always)]
    pub fn for_each_cell(self, mut visit: impl FnMut(Label<'a>, Payload<'a>) -> Decoded<()>) -> Decoded<()> {
        let (mut input, mut next_field): (_, FieldId) = (Input(self.cells), 0);
        while input.0.len() > self.cells.len() - self.cells_len {
            let head = input.byte()?;
            let payload = match head & 15 {
                len @ ..STRING_FOLLOWS => {
                    let word = load_word(input.0, 0) & ((1u128 << (8 * len)) - 1) as u64;
                    input.take(len.into())?;
                    Payload { word, string: &[] }
                }
                _ => Payload { word: 0, string: input.string()? },
            };
            let field = match head >> 4 {
                NAME_FOLLOWS => {
                    let kind = Kind::from_code(input.byte()?).ok_or(Malformed)?;
                    visit(Label::Column(input.string()?, kind), payload)?;
                    continue;
                }
                FIELD_FOLLOWS => input.varint()? as FieldId,
                skipped => next_field.wrapping_add(skipped.into()),
            };
            next_field = field.wrapping_add(1);
            visit(Label::Field(field), payload)?;
        }
        Ok(())
    }
}
