//! What strangers can cause at any rate is counted, and logged ever more rarely.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Incidents(AtomicU64);

impl Incidents {
    pub fn note(&self, peer: SocketAddr, what: impl Display) {
        let count = self.0.fetch_add(1, Relaxed) + 1;
        if count.is_power_of_two() {
            tracing::warn!(%peer, count, "{what}");
        }
    }

    pub fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
