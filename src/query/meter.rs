//! What a running query answers to: the memory that all queries share, and the order to stop.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::plan::PAGE_WEIGHT;
use super::results::CHUNK_BYTES;
use super::{QueryError, Result};
use crate::base::limits::{Budget, KIB, MIB};
use crate::base::time::Time;
use crate::store::Cell;
use crate::table::Database;

/// A claim grows in steps of this size, so that queries seldom meet at the counter and small ones never do.
const CLAIMED_AT_ONCE: usize = 64 * KIB;

pub struct Meter {
    budget: Budget,
    /// By all queries, and by this one.
    claimed: Arc<AtomicUsize>,
    own: AtomicUsize,
    stopped_because: OnceLock<String>,
}

impl Meter {
    pub fn new(database: &Database) -> Arc<Meter> {
        let (budget, claimed) = (database.budget, database.query_bytes.clone());
        Arc::new(Meter { budget, claimed, own: 0.into(), stopped_because: OnceLock::new() })
    }

    /// Makes the query fail at its next [`Meter::check`]. Any thread may call it.
    pub fn stop(&self, why: impl Into<String>) {
        self.stopped_because.get_or_init(|| why.into());
    }

    /// Any loop that the data can make long must call this. It costs one load.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.stopped_because.get().map_or(Ok(()), |why| Err(QueryError::Invalid(why.clone())))
    }

    /// The cells of a page that is kept from one step to the next.
    pub fn page_weight(&self) -> usize {
        (self.budget.total / (4 * KIB)).clamp(PAGE_WEIGHT / 4, PAGE_WEIGHT)
    }

    /// What one scan keeps between steps: a page, and a chunk. Every running query may have one without a claim.
    pub fn scan_bytes(&self) -> usize {
        self.page_weight() * (size_of::<Cell>() + size_of::<Time>()) + CHUNK_BYTES
    }

    /// What may be claimed only to go faster. Most of the memory is kept for what cannot be done without.
    fn spare_bytes(&self) -> usize {
        (self.budget.query() / 4).saturating_sub(self.claimed.load(Relaxed))
    }

    pub fn claim(self: &Arc<Meter>) -> Claim {
        Claim { meter: self.clone(), bytes: 0.into() }
    }

    fn count(&self, more: usize) -> (usize, usize) {
        (self.claimed.fetch_add(more, Relaxed) + more, self.own.fetch_add(more, Relaxed) + more)
    }
}

/// Memory that a part of a query holds, until this is dropped.
pub struct Claim {
    pub meter: Arc<Meter>,
    bytes: AtomicUsize,
}

impl Claim {
    /// Grows to at least `bytes`. It fails only for the sake of other queries: one that is alone has limits of its own,
    /// whose refusals say what to ask for instead.
    #[inline]
    pub fn cover(&self, bytes: usize) -> Result<()> {
        if bytes < self.bytes.load(Relaxed) + CLAIMED_AT_ONCE { Ok(()) } else { self.grow(bytes) }
    }

    #[cold]
    fn grow(&self, bytes: usize) -> Result<()> {
        let (all, own) = self.meter.count(bytes.saturating_sub(self.bytes.fetch_max(bytes, Relaxed)));
        let share = self.meter.budget.query();
        if all <= share.max(own) {
            return Ok(());
        }
        Err(QueryError::Busy(format!(
            "other queries are using the {} MiB that queries share; try again, or raise --memory",
            share / MIB
        )))
    }

    /// Grows by up to `wanted` times `unit` bytes, as far as they can be spared, and returns how many times.
    pub fn add_spare(&self, wanted: usize, unit: usize) -> usize {
        let units = wanted.min(self.meter.spare_bytes() / unit.max(1));
        if units > 0 {
            self.bytes.fetch_add(units * unit, Relaxed);
            self.meter.count(units * unit);
        }
        units
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let bytes @ 1.. = *self.bytes.get_mut() {
            self.meter.claimed.fetch_sub(bytes, Relaxed);
            self.meter.own.fetch_sub(bytes, Relaxed);
        }
    }
}
