//! Memory that the connections of a listener share. Nobody waits for it: whoever gets none makes do with less.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::limits::Budget;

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
