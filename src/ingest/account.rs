//! The account of each source: received = stored + ignored + rejected.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

/// Counts of readings, and of lines or messages that gave none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    pub received: u64,
    pub stored: u64,
    pub ignored: u64,
    pub rejected: u64,
    /// Of the stored: those whose own time could not be used, and which have their time of arrival instead.
    pub unusable_times: u64,
}

/// A listener, or a broker that is subscribed to.
pub struct Account {
    pub source: Arc<str>,
    tally: Mutex<Tally>,
}

impl Account {
    pub(super) fn new(source: &str) -> Account {
        Account { source: source.into(), tally: Mutex::default() }
    }

    pub fn tally(&self) -> Tally {
        *self.tally.lock()
    }

    /// Enters a batch once its fate is known, so that the account balances at every moment.
    pub(super) fn settle(&self, batch: Tally) {
        let mut tally = self.tally.lock();
        tally.received += batch.stored + batch.ignored + batch.rejected;
        tally.stored += batch.stored;
        tally.ignored += batch.ignored;
        tally.rejected += batch.rejected;
        tally.unusable_times += batch.unusable_times;
    }
}
