//! Who has a row's cells at one millisecond. A second reading there would overwrite the first, so it must be turned away.
//!
//! The store knows of committed readings, by their cells in the family of tags. The others are remembered here, for as
//! long as their batch lives.

use std::ops::Range;
use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use super::writer::MEASUREMENT;
use crate::base::time::Time;
use crate::store::{CellRead, Columns, Patience, Result, Rows, Table};

/// In place of a timestamp, for a row as a whole.
const ANY_TIME: i64 = -1;

/// Held until a batch has been committed, or has failed to be.
pub type Lease = Arc<()>;

/// A hash of what tells apart the readings of one row and millisecond.
#[derive(Clone, Copy, PartialEq)]
pub struct Identity(u64);

impl Identity {
    pub fn of<'a>(cells: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Identity {
        cells.fold(Identity(0), |identity, (name, value)| identity.with(name, value))
    }

    fn with(self, name: &[u8], value: &[u8]) -> Identity {
        Identity(self.0.wrapping_add(xxh3_64_with_seed(value, xxh3_64(name))))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Seat {
    InEmptyRow,
    /// The row has readings of other times.
    InSharedRow,
    Taken(Identity),
}

#[derive(Default)]
pub struct Seats {
    /// By a hash of the rowkey, and the timestamp.
    uncommitted: HashMap<(u128, i64), (Identity, Weak<()>)>,
    /// By a hash of the rowkey without its time: the earliest time that a reading without one may be given.
    next_arrivals: HashMap<u64, Time>,
}

impl Seats {
    pub fn look(&self, table: &Table, tag_family: usize, row: &str, timestamp: i64) -> Result<Seat> {
        let hash = xxh3_128(row.as_bytes());
        let held = |time| self.uncommitted.get(&(hash, time)).filter(|(_, lease)| lease.strong_count() > 0);
        // A lease ends only after its batch has become readable, so in this order nothing is missed.
        let is_shared = held(ANY_TIME).is_some();
        if let Some((identity, _)) = held(timestamp) {
            return Ok(Seat::Taken(*identity));
        }
        let stored = |patience| stored_seat(table, tag_family, row.as_bytes(), timestamp, patience);
        let seat = stored(Patience::AtHand).or_else(|_| tokio::task::block_in_place(|| stored(Patience::Waits)))?;
        Ok(if is_shared && seat == Seat::InEmptyRow { Seat::InSharedRow } else { seat })
    }

    pub fn take(&mut self, row: &str, timestamp: i64, identity: Identity, lease: &Lease) {
        sweep(&mut self.uncommitted, |(_, lease)| lease.strong_count() > 0);
        let hash = xxh3_128(row.as_bytes());
        self.uncommitted.extend([timestamp, ANY_TIME].map(|time| ((hash, time), (identity, Arc::downgrade(lease)))));
    }

    /// The first of `times` that is `step` after all that were given for this key before.
    pub fn next_arrival(&mut self, key: &str, times: Range<Time>, step: i64) -> Option<Time> {
        sweep(&mut self.next_arrivals, |&next| next > times.start);
        let next = self.next_arrivals.entry(xxh3_64(key.as_bytes())).or_insert(times.start);
        let time = Some(times.start.max(*next)).filter(|time| times.contains(time))?;
        *next = time.saturating_add(step);
        Some(time)
    }
}

/// Before a map would grow, forgets what no longer matters, and leaves room for as much again as is left.
fn sweep<K: Eq + std::hash::Hash, V>(map: &mut HashMap<K, V>, matters: impl Fn(&V) -> bool) {
    if map.len() + 2 > map.capacity() {
        map.retain(|_, value| matters(value));
        map.shrink_to(2 * map.len());
        map.reserve(map.len().max(64));
    }
}

fn stored_seat(table: &Table, family: usize, row: &[u8], timestamp: i64, patience: Patience) -> Result<Seat> {
    let families = &[(family, Columns::ALL)];
    let mut cells = table.cells(CellRead { rows: Rows::One(row), families, raw: false, patience })?;
    let (mut seat, mut identity, mut is_taken) = (Seat::InEmptyRow, Identity(0), false);
    while let Some((_, cell)) = cells.current() {
        seat = Seat::InSharedRow;
        if cell.time > timestamp {
            cells.step()?;
            continue;
        } else if cell.time == timestamp {
            identity = identity.with(cell.qualifier, cell.value);
            is_taken |= cell.qualifier == MEASUREMENT.as_bytes();
        }
        let next_column = [cell.qualifier, &[0]].concat();
        cells.skip_to(0, &next_column)?;
    }
    Ok(if is_taken { Seat::Taken(identity) } else { seat })
}
