//! The rules by which a cell counts, given what came before it in its row.

use super::cell::{Cell, Shape};
use crate::base::time::{Time, TimeRange};
use crate::store::frame::Columns;

/// What a family keeps.
#[derive(Clone, Copy)]
pub struct Keeps {
    pub times: TimeRange,
    pub versions: usize,
}

/// Where a cursor is, and what it has met there.
#[derive(Default)]
pub struct Position {
    /// Counts the rows entered.
    pub row_number: u64,
    pub row: Vec<u8>,
    pub family: usize,
    has_column: bool,
    column: Vec<u8>,
    /// Each with its recency: the family's tombstones, and after `family_masks` of them the column's.
    masks: Vec<(TimeRange, u64)>,
    family_masks: usize,
    versions: usize,
    last_time: Option<Time>,
    /// The cells of this row before this family and column are passed over.
    pub floor: Option<usize>,
    pub floor_column: Vec<u8>,
}

pub enum Verdict {
    Stop,
    Step,
    SkipToFloor,
}

impl Position {
    #[inline(always)]
    pub fn enter_row(&mut self, key: &[u8], family: usize) {
        self.row.clear();
        self.row.extend_from_slice(key);
        (self.row_number, self.floor) = (self.row_number + 1, None);
        self.enter_family(family);
    }

    #[inline(always)]
    pub fn enter_family(&mut self, family: usize) {
        self.masks.clear();
        (self.family, self.has_column, self.family_masks) = (family, false, 0);
    }

    pub fn set_floor(&mut self, family: usize, column: &[u8]) -> Verdict {
        self.floor = Some(family);
        column.clone_into(&mut self.floor_column);
        Verdict::SkipToFloor
    }

    fn is_below_floor(&self, floor: usize, cell: &Cell) -> bool {
        let is_before = |column: &[u8]| column < &self.floor_column[..];
        self.family < floor || (self.family == floor && cell.place().1.is_some_and(is_before))
    }

    #[inline(always)]
    pub fn judge(&mut self, cell: &Cell, recency: u64, columns: &Columns, keeps: Keeps, raw: bool) -> Verdict {
        if self.floor.is_some_and(|floor| self.is_below_floor(floor, cell)) {
            return Verdict::SkipToFloor;
        }
        if cell.shape != Shape::FamilyTombstone && !(self.has_column && cell.qualifier == self.column) {
            if let Some(names) = columns.names() {
                match names.get(names.partition_point(|name| &name[..] < cell.qualifier)) {
                    Some(name) if name == cell.qualifier => {}
                    Some(name) => return self.set_floor(self.family, name),
                    None => return self.set_floor(self.family + 1, &[]),
                }
            }
            self.column.clear();
            self.column.extend_from_slice(cell.qualifier);
            self.masks.truncate(self.family_masks);
            (self.has_column, self.versions, self.last_time) = (true, 0, None);
        }
        if !cell.is_put() {
            return if raw || self.add_mask(cell, recency) { Verdict::Stop } else { Verdict::Step };
        }
        if self.versions >= keeps.versions || cell.time < keeps.times.oldest {
            self.set_floor(self.family, cell.qualifier);
            self.floor_column.push(0);
            return Verdict::SkipToFloor;
        }
        let is_masked = |&(times, later): &(TimeRange, u64)| later > recency && times.contains(cell.time);
        if self.last_time.replace(cell.time) == Some(cell.time) || self.masks.iter().any(is_masked) {
            return Verdict::Step;
        }
        self.versions += 1;
        Verdict::Stop
    }

    /// Says whether it adds anything. A row that is deleted again and again has a tombstone that covers all the others.
    fn add_mask(&mut self, tombstone: &Cell, recency: u64) -> bool {
        let times = tombstone.masked_times();
        if self.masks.last().is_some_and(|&(last, later)| later >= recency && last.covers(times)) {
            return false;
        }
        self.masks.push((times, recency));
        self.family_masks += usize::from(tombstone.shape == Shape::FamilyTombstone);
        true
    }
}
