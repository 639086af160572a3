//! The readings of a group's series as one sequence of rows, merged by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use rayon::prelude::*;

use super::derived::{Derived, Place};
use super::reader::{Buffer, Reader};
use super::source::{Block, Member, Part};
use crate::base::limits::KIB;
use crate::base::time::{Order, Time, TimeRange};
use crate::query::each::FEW_SERIES;
use crate::query::influxql::Result;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::scope::Allowance;
use crate::query::influxql::syntax::Name;
use crate::query::meter::Claim;
use crate::query::plan::PAGE_WEIGHT;

/// The values that a group's series hold ready together, if there is the memory.
const VALUES_READY: usize = 1 << 21;
/// What they may hold however little there is.
const LEAST_BYTES_READY: usize = 512 * KIB;

/// What to read, for any group of one block.
pub struct Request {
    block: Arc<Block>,
    names: Vec<Name>,
    /// For each part that is stored.
    readers: Vec<Option<Reader>>,
    range: TimeRange,
    order: Order,
    /// No more rows of a group will be taken.
    rows_wanted: usize,
}

impl Request {
    pub fn new(
        block: Arc<Block>,
        names: Vec<Name>,
        range: TimeRange,
        order: Order,
        rows_wanted: usize,
    ) -> Result<Request> {
        let reader = |part: &Part| match part {
            Part::Stored(selection) => Reader::new(selection, &names, order).map(Some),
            Part::Derived(_) => Ok(None),
        };
        let readers = block.parts.iter().map(reader).collect::<Result<_>>()?;
        Ok(Request { block, names, readers, range, order, rows_wanted })
    }

    /// The values of a stored series at one time.
    pub fn row_at(&self, member: Member, time: Time) -> Result<Vec<Datum>> {
        let mut cursor = Cursor { member, remaining: TimeRange::at(time), taken: 0, buffer: Buffer::default() };
        self.refill(&mut cursor, 1)?;
        cursor.buffer.values.resize(self.names.len(), Datum::Null);
        Ok(cursor.buffer.values)
    }

    /// Reads up to `quota` more rows into an empty buffer, and none only if there are no more.
    fn refill(&self, cursor: &mut Cursor, quota: usize) -> Result<()> {
        let (part, id) = cursor.member;
        match (&self.block.parts[part], &self.readers[part]) {
            (Part::Derived(derived), _) => self.copy_rows(derived, cursor, quota),
            (_, Some(reader)) if self.rows_wanted == 1 && reader.wants_newest() => {
                reader.read_newest(id, &mut cursor.remaining, &mut cursor.buffer)?;
            }
            (_, Some(reader)) => reader.read(id, &mut cursor.remaining, quota, &mut cursor.buffer)?,
            (_, None) => {}
        }
        Ok(())
    }

    /// A subquery has kept to the range itself, and the start of its first bucket may be before it.
    fn copy_rows(&self, derived: &Derived, Cursor { member, taken, buffer, .. }: &mut Cursor, quota: usize) {
        let places: Vec<Place> = self.names.iter().map(|name| derived.place(member.1, name)).collect();
        let rows = &derived.series[member.1 as usize].rows;
        while buffer.times.is_empty() && *taken < rows.len() {
            let indexes = *taken..rows.len().min(*taken + quota);
            *taken = indexes.end;
            for index in indexes.rev() {
                let (time, row) = &rows[if self.order == Order::OldestFirst { index } else { rows.len() - 1 - index }];
                if places.iter().any(|place| matches!(place, Place::Column(..)) && !place.read(row).is_null()) {
                    buffer.times.push(*time);
                    buffer.values.extend(places.iter().map(|place| place.read(row)));
                }
            }
        }
    }
}

struct Cursor {
    member: Member,
    /// How far it has been read: by time if it is stored, and otherwise by count.
    remaining: TimeRange,
    taken: usize,
    buffer: Buffer,
}

pub struct Rows {
    request: Arc<Request>,
    cursors: Vec<Cursor>,
    /// The rank of each cursor's next time, and its index.
    queue: BinaryHeap<Reverse<(i64, usize)>>,
    /// The rows that a cursor holds at most.
    quota: usize,
    _memory: Claim,
}

impl Rows {
    pub fn open(request: &Arc<Request>, members: &[Member], mut allowance: Allowance) -> Result<Rows> {
        let row_bytes = size_of::<Time>() + request.names.len() * size_of::<Datum>();
        allowance.spend(members.len() * (size_of::<Cursor>() + 64 + row_bytes), "merging so many series by time")?;
        let room = (VALUES_READY * size_of::<Datum>()).min(allowance.left / 2);
        // One more row for each member costs this much. No member reads more than a page at a time.
        let (layer_bytes, memory) = (row_bytes * members.len().max(1), allowance.meter().claim());
        let wanted = (room / layer_bytes).min(request.rows_wanted).min(PAGE_WEIGHT / request.names.len().max(1));
        let granted = wanted.min(LEAST_BYTES_READY / layer_bytes);
        let quota = (granted + memory.add_spare(wanted - granted, layer_bytes)).max(1);

        let mut members = members.to_vec();
        members.sort_by_key(|&member| request.block.sort_key(member));
        let open = |&member: &Member| {
            let mut cursor = Cursor { member, remaining: request.range, taken: 0, buffer: Buffer::default() };
            request.refill(&mut cursor, quota).map(|()| cursor)
        };
        let cursors: Vec<Cursor> = match members.len() {
            ..=FEW_SERIES => members.iter().map(open).collect::<Result<_>>()?,
            _ => members.par_iter().map(open).collect::<Result<_>>()?,
        };
        let entry =
            |(index, it): (usize, &Cursor)| Some(Reverse((request.order.rank(*it.buffer.times.last()?), index)));
        let queue = cursors.iter().enumerate().filter_map(entry).collect();
        Ok(Rows { request: request.clone(), cursors, queue, quota, _memory: memory })
    }

    /// Sets `values` to those of the next row, in the order of the request's names, and returns its time.
    pub fn next(&mut self, values: &mut Vec<Datum>) -> Result<Option<Time>> {
        // The cursor of the last row moves on only now, so that nothing is read for a row that nobody takes.
        if let Some(mut last) = self.queue.peek_mut() {
            let cursor = &mut self.cursors[last.0.1];
            if cursor.buffer.times.is_empty() {
                self.request.refill(cursor, self.quota)?;
            }
            match cursor.buffer.times.last() {
                Some(&next) => last.0.0 = self.request.order.rank(next),
                None => drop(PeekMut::pop(last)),
            }
        }
        let Some(&Reverse((_, first))) = self.queue.peek() else { return Ok(None) };
        let buffer = &mut self.cursors[first].buffer;
        let time = buffer.times.pop();
        values.clear();
        values.extend(buffer.values.drain(buffer.times.len() * self.request.names.len()..));
        Ok(time)
    }
}
