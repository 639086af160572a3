//! Memory that the connections of a listener share. Nobody waits for it: whoever gets none makes do with less.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crate::base::limits::{Budget, KIB, Pace};

/// Any connection may hold the first of these of unfinished input. Beyond the second, it must keep coming.
const FREE_BYTES: usize = 2 * KIB;
const UNHURRIED_BYTES: usize = 16 * KIB;

#[derive(Clone)]
pub struct Rooms {
    /// For reading and batching in large pieces, which is only a matter of speed.
    pub busy: Room,
    /// For large lines, heads and bodies of which only a part has arrived. What does not fit is refused.
    pub unfinished: Room,
    /// For replies that a client is not taking.
    pub stalled: Room,
}

impl Rooms {
    pub fn new(budget: Budget) -> Rooms {
        let [busy, unfinished, stalled] =
            [budget.busy_connections(), budget.unfinished_input(), budget.stalled_replies()].map(Room::new);
        Rooms { busy, unfinished, stalled }
    }
}

/// The bytes that are free.
#[derive(Clone)]
pub struct Room(Arc<AtomicUsize>);

/// A part of a room, until it is dropped.
pub struct Lease {
    room: Room,
    bytes: usize,
}

impl Room {
    pub fn new(bytes: usize) -> Room {
        Room(Arc::new(bytes.into()))
    }

    pub fn empty_lease(&self) -> Lease {
        Lease { room: self.clone(), bytes: 0 }
    }

    pub fn lease(&self, bytes: usize) -> Option<Lease> {
        let mut lease = self.empty_lease();
        lease.resize(bytes).then_some(lease)
    }
}

impl Lease {
    /// Returns false, and stays as it was, if there is no room to grow.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let (free, held) = (&self.room.0, self.bytes);
        let fits = bytes == held || free.try_update(Relaxed, Relaxed, |free| (free + held).checked_sub(bytes)).is_ok();
        self.bytes = if fits { bytes } else { held };
        fits
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// The room that a line or a body holds until it is whole, and the time that it has to become so.
pub struct Unfinished {
    lease: Lease,
    pace: Option<Pace>,
}

impl Unfinished {
    pub const NO_ROOM: &str = "too much large input is arriving at once; try again";

    pub fn new(rooms: &Rooms) -> Unfinished {
        Unfinished { lease: rooms.unfinished.empty_lease(), pace: None }
    }

    /// Notes that `held` bytes are unfinished now that `arrived` more have come. False if there is no room for them.
    pub fn hold(&mut self, held: usize, arrived: usize) -> bool {
        self.pace = (held > UNHURRIED_BYTES).then(|| {
            let now = Instant::now();
            let mut pace = self.pace.unwrap_or(Pace::new(now));
            pace.note(arrived, now);
            pace
        });
        self.lease.resize(held.saturating_sub(FREE_BYTES))
    }

    /// Completes when more is overdue.
    pub async fn overdue(&self) {
        match self.pace {
            Some(pace) => Box::pin(tokio::time::sleep_until(pace.due().into())).await,
            None => std::future::pending().await,
        }
    }
}
