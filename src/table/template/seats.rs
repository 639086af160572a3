//! Who has a row's cells at one millisecond. A second reading there would overwrite the first, so it must be turned away.
//!
//! The store knows of committed readings. The others are remembered here, for as long as their batch lives.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use tokio::task::block_in_place;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::window::{Identity, Spot, Window};
use crate::base::time::Time;
use crate::store::{Change, Dictionary, Observer, Patience, Result, Table, for_each_entry};

/// In place of a timestamp, for a row as a whole.
const ANY_TIME: i64 = -1;
/// The rows whose windows are kept, at about 10 KiB each.
const WINDOWS: usize = 512;

/// Held until a batch has been committed, or has failed to be.
pub type Lease = Arc<()>;

#[derive(Clone, Copy, PartialEq)]
pub enum Seat {
    InEmptyRow,
    /// The row has readings of other times.
    InSharedRow,
    Taken(Identity),
}

/// Rows are known here by a hash of their keys.
#[derive(Default)]
pub struct Seats {
    /// By row and timestamp.
    uncommitted: BTreeMap<(u128, i64), (Identity, Weak<()>)>,
    windows: HashMap<u128, Window>,
    deletes: Arc<Deletes>,
    /// By the rowkey without its time: the earliest time that a reading without one may be given.
    next_arrivals: HashMap<u64, Time>,
    /// The sizes at which `uncommitted` and `next_arrivals` next forget what no longer matters.
    sweep_at: [usize; 2],
}

/// Whether something has been deleted from the table, which makes its windows stale.
#[derive(Default)]
struct Deletes(AtomicBool);

impl Observer for Deletes {
    fn applied(&self, batch: &[u8], _: &Dictionary) {
        _ = for_each_entry(batch, |_, change| {
            if let Change::Delete(_) = change {
                self.0.store(true, SeqCst);
            }
            Ok(())
        });
    }
}

impl Seats {
    pub fn of(table: &Table) -> Seats {
        let seats = Seats::default();
        table.observe(seats.deletes.clone());
        seats
    }

    pub fn look(&mut self, spot: Spot) -> Result<Seat> {
        let row = xxh3_128(spot.row.as_bytes());
        let held = |time| self.uncommitted.get(&(row, time)).filter(|(_, lease)| lease.strong_count() > 0);
        // A lease ends only after its batch has become readable, so in this order nothing is missed.
        let is_shared = held(ANY_TIME).is_some();
        if let Some((identity, _)) = held(spot.timestamp) {
            return Ok(Seat::Taken(*identity));
        }
        let seat = self.stored(row, spot)?;
        Ok(if is_shared && seat == Seat::InEmptyRow { Seat::InSharedRow } else { seat })
    }

    fn stored(&mut self, row: u128, spot: Spot) -> Result<Seat> {
        let seat = |window: &Window| match window.readings.get(&spot.timestamp) {
            Some(&Some(identity)) => Seat::Taken(identity),
            _ if window.is_row_empty => Seat::InEmptyRow,
            _ => Seat::InSharedRow,
        };
        if self.deletes.0.swap(false, SeqCst) {
            self.windows.clear();
        }
        let knows = |it: &&Window| it.times.contains(spot.timestamp) && it.readings.get(&spot.timestamp) != Some(&None);
        if let Some(window) = self.windows.get(&row).filter(knows) {
            return Ok(seat(window));
        }
        let near = Window::at(spot, Patience::AtHand).or_else(|_| block_in_place(|| Window::at(spot, Patience::Waits)));
        if let Some(window) = near? {
            return Ok(seat(&window));
        }
        let on_their_way = self.uncommitted.range((row, 0)..=(row, i64::MAX)).filter(|(_, it)| it.1.strong_count() > 0);
        let on_their_way: Vec<i64> = on_their_way.map(|(&(_, timestamp), _)| timestamp).collect();
        let mut window = block_in_place(|| Window::around(spot))?;
        on_their_way.into_iter().for_each(|timestamp| window.expect(timestamp, spot.timestamp));
        if self.windows.len() >= WINDOWS {
            self.windows.extract_if(|_, _| true).next();
        }
        Ok(seat(self.windows.entry(row).insert(window).get()))
    }

    pub fn take(&mut self, row: &str, timestamp: i64, identity: Identity, lease: &Lease) {
        if self.uncommitted.len() >= self.sweep_at[0] {
            self.uncommitted.retain(|_, (_, lease)| lease.strong_count() > 0);
            self.sweep_at[0] = next_sweep(self.uncommitted.len());
        }
        let row = xxh3_128(row.as_bytes());
        self.uncommitted.extend([timestamp, ANY_TIME].map(|time| ((row, time), (identity, Arc::downgrade(lease)))));
        self.windows.get_mut(&row).into_iter().for_each(|window| window.expect(timestamp, timestamp));
    }

    /// The first of `times` that is `step` after all that were given for this key before.
    pub fn next_arrival(&mut self, key: &str, times: Range<Time>, step: i64) -> Option<Time> {
        if self.next_arrivals.len() >= self.sweep_at[1] {
            self.next_arrivals.retain(|_, next| *next > times.start);
            self.sweep_at[1] = next_sweep(self.next_arrivals.len());
        }
        let next = self.next_arrivals.entry(xxh3_64(key.as_bytes())).or_insert(times.start);
        let time = Some(times.start.max(*next)).filter(|time| times.contains(time))?;
        *next = time.saturating_add(step);
        Some(time)
    }
}

fn next_sweep(kept: usize) -> usize {
    2 * kept + 1_024
}
