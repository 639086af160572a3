//! A memstore: the writes to one region that are not in a store file yet.
//!
//! A put costs one copy of the row's bytes to the end of its run. Sorting by time, choosing between two writes to one
//! cell and turning rows into columns are all left to whoever reads.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::batch::{Key, Label, Row, Tombstone};
use super::cells::SortedCells;
use super::codec::bytes::Input;
use super::dictionary::{Dictionary, FieldId, KeyId};
use super::error::{Decoded, Malformed};
use super::frame::{Columns, Frame};
use crate::base::limits::KIB;
use crate::base::time::{Order, Time, TimeRange};
use crate::base::value::Kind;
use crate::base::word::warm;

/// A run's first stretch doubles up to the smaller size. Later ones grow with the run, up to the larger.
const STRETCH_BYTES: std::ops::RangeInclusive<usize> = KIB..=16 * KIB;
/// What the allocator and the indexes spend on a run or a stretch, beside its own size.
const OVERHEAD_BYTES: usize = 40;

pub type RunIndex = u32;

#[derive(Default)]
pub struct Memstore {
    /// A readings table's.
    runs: Vec<Run>,
    indexes: HashMap<KeyId, RunIndex>,
    bytes: usize,
    /// A plain table's.
    pub cells: SortedCells,
}

/// One key's rows and tombstones, in write order.
#[derive(Clone, Default)]
pub struct Run {
    open: Stretch,
    /// Boxed, because with a million series most runs never have one.
    history: Option<Box<History>>,
}

#[derive(Clone, Default)]
struct History {
    sealed: Vec<Stretch>,
    /// Each with the count of stretches that were written before it.
    tombstones: Vec<(u32, Tombstone)>,
}

/// Consecutive rows of a run.
#[derive(Clone)]
struct Stretch {
    rows: Vec<u8>,
    times: TimeRange,
}

impl Default for Stretch {
    fn default() -> Stretch {
        Stretch { rows: Vec::new(), times: TimeRange::EMPTY }
    }
}

impl Memstore {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.cells.is_empty()
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        self.bytes + self.cells.bytes()
    }

    pub fn run(&self, key: Key) -> Option<&Run> {
        let Key::Interned(id) = key else { return None };
        self.indexes.get(&id).map(|&index| &self.runs[index as usize])
    }

    /// The index of a key's run, which is added if it is new.
    pub fn run_index(&mut self, id: KeyId) -> RunIndex {
        self.indexes.get(&id).copied().unwrap_or_else(|| self.insert(id, Run::default()))
    }

    /// Adds a run under a key that has none.
    pub fn insert(&mut self, id: KeyId, run: Run) -> RunIndex {
        let index = self.runs.len() as RunIndex;
        self.bytes += size_of::<Run>() + OVERHEAD_BYTES;
        self.bytes += run.stretches().map(|stretch| stretch.rows.capacity()).sum::<usize>();
        self.runs.push(run);
        self.indexes.insert(id, index);
        index
    }

    #[inline]
    pub fn put(&mut self, index: RunIndex, row: Row) {
        let run = &mut self.runs[index as usize];
        if run.open.rows.capacity() - run.open.rows.len() < row.bytes.len() {
            self.bytes += run.make_room(row.bytes.len());
        }
        run.open.rows.extend_from_slice(row.bytes);
        run.open.times = run.open.times.hull(TimeRange::at(row.time));
    }

    pub fn delete(&mut self, index: RunIndex, tombstone: Tombstone) {
        self.bytes += size_of::<(History, Tombstone)>() * 4 + tombstone.column.as_ref().map_or(0, Vec::len);
        let history = self.runs[index as usize].seal();
        history.tombstones.push((history.sealed.len() as u32, tombstone));
    }

    /// Every run by the id of its key, which is the order in which the dictionary has them in memory.
    pub fn runs(&self) -> impl Iterator<Item = (KeyId, &Run)> {
        let mut indexes: Vec<_> = self.indexes.iter().map(|(&id, &index)| (id, index)).collect();
        indexes.sort_unstable_by_key(|&(id, _)| id);
        indexes.into_iter().map(|(id, index)| (id, &self.runs[index as usize]))
    }
}

/// Where a row is in its run. These sort in write order among equal times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pick {
    time: Reverse<Time>,
    stretch: u32,
    offset: u32,
}

impl Run {
    /// Returns the bytes that it allocated.
    #[cold]
    fn make_room(&mut self, len: usize) -> usize {
        let capacity = self.open.rows.capacity();
        if capacity * 2 <= *STRETCH_BYTES.start() {
            self.open.rows.reserve_exact(capacity.max(len));
            return self.open.rows.capacity() - capacity;
        }
        let stretches = self.seal().sealed.len();
        let capacity = (stretches * KIB / 8).clamp(*STRETCH_BYTES.start(), *STRETCH_BYTES.end());
        self.open.rows.reserve_exact(capacity.next_multiple_of(len));
        self.open.rows.capacity() + size_of::<Stretch>() + OVERHEAD_BYTES
    }

    fn seal(&mut self) -> &mut History {
        let history = self.history.get_or_insert_default();
        if !self.open.rows.is_empty() {
            history.sealed.push(std::mem::take(&mut self.open));
        }
        history
    }

    fn stretches(&self) -> impl Iterator<Item = &Stretch> {
        self.history.iter().flat_map(|history| &history.sealed).chain([&self.open])
    }

    /// The bytes that a read starts with.
    pub fn newest_rows(&self) -> &[u8] {
        &self.open.rows
    }

    fn stretch(&self, index: u32) -> &Stretch {
        self.history.as_ref().and_then(|history| history.sealed.get(index as usize)).unwrap_or(&self.open)
    }

    fn ordered_tombstones(&self) -> &[(u32, Tombstone)] {
        self.history.as_ref().map_or(&[], |history| &history.tombstones)
    }

    /// About how many bytes of rows a read of `range` goes through.
    pub fn bytes_in(&self, range: TimeRange) -> usize {
        self.stretches().filter(|stretch| stretch.times.overlaps(range)).map(|stretch| stretch.rows.len()).sum()
    }

    /// These mask older memstores and files. [`Run::read`] applies them to the run's own rows.
    pub fn tombstones(&self) -> impl Iterator<Item = &Tombstone> {
        self.ordered_tombstones().iter().map(|(_, tombstone)| tombstone)
    }

    /// Picks the rows that a scan of `range` meets first, about `bytes` of them but at least one, and narrows `range`
    /// to the part that they complete.
    pub fn pick(&self, range: &mut TimeRange, order: Order, bytes: usize, picks: &mut Vec<Pick>) -> Decoded<()> {
        picks.clear();
        let overlapping = (0..).zip(self.stretches()).filter(|(_, stretch)| stretch.times.overlaps(*range));
        let mut stretches: Vec<(u32, &Stretch)> = overlapping.collect();
        stretches.sort_unstable_by_key(|(_, stretch)| order.rank(order.start(stretch.times)));
        let (mut bytes_seen, mut rows_seen, mut kept) = (0, 0, 0);
        for (index, stretch) in stretches {
            if !stretch.times.overlaps(*range) {
                break;
            }
            warm([&stretch.rows[..]].into_iter());
            let (mut input, start) = (Input(&stretch.rows), picks.len());
            while !input.is_empty() {
                let offset = (stretch.rows.len() - input.0.len()) as u32;
                let time = Row::decode(&mut input)?.time;
                rows_seen += 1;
                if range.contains(time) {
                    picks.push(Pick { time: Reverse(time), stretch: index, offset });
                }
            }
            if order == Order::NewestFirst {
                // Rows mostly come oldest first, so this leaves the sort below nothing to do.
                picks[start..].reverse();
            }
            bytes_seen += stretch.rows.len();
            let wanted = (bytes / (bytes_seen / rows_seen)).max(1);
            if picks.len() > wanted.max(kept) * 2 {
                let rank = |pick: &Pick| order.rank(pick.time.0);
                picks.sort_unstable_by_key(rank);
                let last = picks[wanted - 1];
                picks.truncate(picks.partition_point(|pick| rank(pick) <= rank(&last)));
                *range = range.intersect(TimeRange::at(last.time.0).hull(order.ahead_of(last.time.0)));
                kept = picks.len();
            }
        }
        picks.sort_unstable();
        Ok(())
    }

    /// Appends to `frame` those of the picked rows that are in `range`.
    pub fn read(
        &self,
        picks: &[Pick],
        range: TimeRange,
        columns: &Columns,
        dictionary: &Dictionary,
        frame: &mut Frame,
    ) -> Decoded<()> {
        let first_row = frame.rows();
        let mut routes = Routes([(FieldId::MAX, None); ROUTES]);
        let mut masks = Vec::new();
        for pick in picks.iter().filter(|pick| range.contains(pick.time.0)) {
            let row = Row::decode(&mut Input(&self.stretch(pick.stretch).rows[pick.offset as usize..]))?;
            if frame.rows() == first_row || frame.times.last() != Some(&row.time) {
                frame.times.push(row.time);
            }
            let at = frame.rows() - 1;
            let later = self.ordered_tombstones().iter().rev().take_while(|(before, _)| pick.stretch < *before);
            masks.clear();
            masks.extend(later.filter(|(_, tombstone)| tombstone.range.contains(row.time)).map(|(_, it)| &it.column));
            row.for_each_cell(
                #[inline(always)]
                |label, payload| {
                    let route = match label {
                        Label::Field(id) => routes.of(id, dictionary, columns, frame)?,
                        Label::Column(name, kind) => route(name, kind, columns, frame),
                    };
                    if let Some((index, kind)) = route {
                        let column = frame.column_at(index as usize);
                        if !masks.iter().any(|mask| mask.as_ref().is_none_or(|name| *name == column.name)) {
                            column.set(at, kind, payload.word(kind), payload.string);
                        }
                    }
                    Ok(())
                },
            )?;
        }
        Ok(())
    }
}

/// The index in a frame and the kind of a wanted column.
type Route = Option<(u32, Kind)>;

fn route(name: &[u8], kind: Kind, columns: &Columns, frame: &mut Frame) -> Route {
    columns.contains(name).then(|| (frame.column_index(name) as u32, kind))
}

const ROUTES: usize = 64;

/// Remembers where each field's cells go, so that a name is looked at once per read and not once per cell.
struct Routes([(FieldId, Route); ROUTES]);

impl Routes {
    #[inline(always)]
    fn of(&mut self, id: FieldId, dictionary: &Dictionary, columns: &Columns, frame: &mut Frame) -> Decoded<Route> {
        let slot = &mut self.0[id as usize % ROUTES];
        if slot.0 != id {
            let field = dictionary.field(id).ok_or(Malformed)?;
            *slot = (id, route(field.name, field.kind, columns, frame));
        }
        Ok(slot.1)
    }
}
