//! The readings that a row has around one time, from its cells in the family of tags.
//!
//! The store finds a version only by passing all newer ones. A row may have thousands, so one walk serves the many
//! readings near it that a backfill or a repeated import brings.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::base::key::successor;
use crate::base::time::TimeRange;
use crate::store::{CellRead, Columns, Patience, Result, Rows, Table};

/// The most that a window holds, and that are passed in looking for a single one.
const READINGS: usize = 256;

/// A hash of what tells apart the readings of one row and millisecond.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Identity(u64);

impl Identity {
    pub fn of<'a>(cells: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Identity {
        cells.fold(Identity(0), |identity, (name, value)| identity.with(name, value))
    }

    fn with(self, name: &[u8], value: &[u8]) -> Identity {
        Identity(self.0.wrapping_add(xxh3_64_with_seed(value, xxh3_64(name))))
    }
}

pub struct Window {
    /// The row has no other readings at these timestamps.
    pub times: TimeRange,
    /// `None` for one that was not committed when it was noted, and may never be.
    pub readings: BTreeMap<i64, Option<Identity>>,
    pub is_row_empty: bool,
}

/// A place in a table.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub table: &'a Table,
    pub tag_family: usize,
    pub row: &'a str,
    pub timestamp: i64,
}

impl Window {
    /// Of the spot alone. `None` if that is deep in its row.
    pub fn at(spot: Spot, patience: Patience) -> Result<Option<Window>> {
        let window = Window::walk(spot, TimeRange::at(spot.timestamp), READINGS, patience)?;
        Ok(Some(window).filter(|window| !window.times.is_empty()))
    }

    pub fn around(spot: Spot) -> Result<Window> {
        Window::walk(spot, TimeRange::ALL, usize::MAX, Patience::Waits)
    }

    /// If it gives up, the window has no times.
    fn walk(spot: Spot, times: TimeRange, mut most_passed: usize, patience: Patience) -> Result<Window> {
        let (rows, families) = (Rows::One(spot.row.as_bytes()), &[(spot.tag_family, Columns::ALL)]);
        let mut cells = spot.table.cells(CellRead { rows, families, raw: false, patience })?;
        let mut window = Window { times, readings: BTreeMap::new(), is_row_empty: cells.current().is_none() };
        while let Some((_, cell)) = cells.current() {
            if cell.time < window.times.oldest {
                let next_column = successor(cell.qualifier);
                cells.skip_to(0, &next_column)?;
                continue;
            } else if cell.time <= window.times.newest {
                let identity = window.readings.entry(cell.time).or_default();
                *identity = Some(identity.unwrap_or_default().with(cell.qualifier, cell.value));
                window.narrow_towards(spot.timestamp);
            } else if most_passed == 0 {
                return Ok(Window { times: TimeRange::EMPTY, ..window });
            } else {
                most_passed -= 1;
            }
            cells.step()?;
        }
        Ok(window)
    }

    fn narrow_towards(&mut self, timestamp: i64) {
        if self.readings.len() > READINGS {
            let ends = [self.readings.first_key_value(), self.readings.last_key_value()];
            let ends = ends.into_iter().flatten().map(|(&time, _)| time);
            let farthest = ends.max_by_key(|time| time.abs_diff(timestamp)).unwrap_or(timestamp);
            self.readings.remove(&farthest);
            let rest = if farthest > timestamp { TimeRange::before(farthest) } else { TimeRange::after(farthest) };
            self.times = self.times.intersect(rest);
        }
    }

    /// Notes a reading that is on its way to the store. To make room, it forgets what is farthest from `centre`.
    pub fn expect(&mut self, timestamp: i64, centre: i64) {
        if self.times.contains(timestamp) {
            self.readings.entry(timestamp).or_default();
            self.narrow_towards(centre);
        }
    }
}
