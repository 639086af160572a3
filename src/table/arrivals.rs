//! The batches that have just been written to a table, for those who follow it live.
//!
//! A write costs one copy however many follow, and nothing if none does. It never waits for a follower: one that falls
//! too far behind is told that it has missed some.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::base::limits::MIB;

/// The most that is kept beside the newest batch.
const KEPT_BYTES: usize = 4 * MIB;
const BYTES_PER_BATCH: usize = 64;

#[derive(Default)]
pub struct Arrivals {
    recent: Mutex<Recent>,
    /// Each follower holds one of its receivers.
    news: watch::Sender<()>,
}

#[derive(Default)]
struct Recent {
    batches: VecDeque<Arc<[u8]>>,
    first_number: u64,
    bytes: usize,
    followers: usize,
}

pub enum Arrival {
    Batch(Arc<[u8]>),
    Missed,
}

pub struct Follower {
    arrivals: Arc<Arrivals>,
    news: watch::Receiver<()>,
    next_number: u64,
}

impl Arrivals {
    pub(super) fn add(&self, batch: &[u8]) {
        if self.news.receiver_count() == 0 {
            return;
        }
        let (batch, mut recent) = (Arc::<[u8]>::from(batch), self.recent.lock());
        while recent.bytes > KEPT_BYTES {
            recent.drop_oldest();
        }
        recent.bytes += batch.len() + BYTES_PER_BATCH;
        recent.batches.push_back(batch);
        drop(recent);
        self.news.send_replace(());
    }

    /// It gets the batches from now on.
    pub fn follow(self: &Arc<Self>) -> Follower {
        let (news, mut recent) = (self.news.subscribe(), self.recent.lock());
        recent.followers += 1;
        Follower { arrivals: self.clone(), news, next_number: recent.first_number + recent.batches.len() as u64 }
    }
}

impl Recent {
    fn drop_oldest(&mut self) {
        self.bytes -= self.batches.pop_front().map_or(0, |batch| batch.len() + BYTES_PER_BATCH);
        self.first_number += 1;
    }
}

impl Follower {
    /// The next arrival, if there is one yet. After [`Arrival::Missed`] it goes on from the newest batch.
    pub fn poll(&mut self) -> Option<Arrival> {
        let recent = self.arrivals.recent.lock();
        let Some(index) = self.next_number.checked_sub(recent.first_number) else {
            self.next_number = recent.first_number + recent.batches.len().saturating_sub(1) as u64;
            return Some(Arrival::Missed);
        };
        let batch = recent.batches.get(index as usize)?.clone();
        self.next_number += 1;
        Some(Arrival::Batch(batch))
    }

    /// Returns once a batch has arrived since it last did so.
    pub async fn wait(&mut self) {
        // The sender is in `self.arrivals`, so it cannot have gone.
        let _ = self.news.changed().await;
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let mut recent = self.arrivals.recent.lock();
        recent.followers -= 1;
        if recent.followers == 0 {
            *recent = Recent::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_that_falls_behind_is_told_and_catches_up() {
        let arrivals = Arc::<Arrivals>::default();
        arrivals.add(b"unheard");
        let mut follower = arrivals.follow();
        assert!(follower.poll().is_none());
        (0..8).for_each(|number| arrivals.add(&vec![number; MIB]));
        assert!(matches!(follower.poll(), Some(Arrival::Missed)));
        assert!(matches!(follower.poll(), Some(Arrival::Batch(batch)) if batch[0] == 7));
        assert!(follower.poll().is_none());
        drop(follower);
        assert_eq!(arrivals.recent.lock().bytes, 0);
    }
}
