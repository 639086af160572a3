//! The scanners that a listener's clients have opened, by number.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::error::{Result, RowsError};
use crate::base::limits::{SCANNER_IDLE_TIME, SCANNERS};

/// When there is no room, a scanner that has not been used for this long gives way.
const IDLE_TIME_WHEN_FULL: Duration = Duration::from_secs(60);

/// `T` is a [`Scanner`](super::Scanner), with whatever its protocol keeps beside it.
pub struct Scanners<T>(Mutex<HashMap<i32, (T, Instant)>>);

impl<T> Default for Scanners<T> {
    fn default() -> Scanners<T> {
        Scanners(Mutex::default())
    }
}

impl<T: Clone> Scanners<T> {
    /// Gives a positive number, at random, so that a client from before a restart does not get another's scanner.
    pub fn open(&self, scanner: T) -> Result<i32> {
        let (mut open, now) = (self.0.lock(), Instant::now());
        let idle_time = if open.len() < SCANNERS { SCANNER_IDLE_TIME } else { IDLE_TIME_WHEN_FULL };
        open.retain(|_, (_, used)| now - *used < idle_time);
        if open.len() >= SCANNERS {
            return Err(RowsError::Retryable(format!("{SCANNERS} scanners are open already; close some")));
        }
        loop {
            let id = fastrand::i32(1..);
            if !open.contains_key(&id) {
                open.insert(id, (scanner, now));
                return Ok(id);
            }
        }
    }

    /// `None` if it is unknown, closed or has expired.
    pub fn get(&self, id: i32) -> Option<T> {
        let mut open = self.0.lock();
        let (scanner, used) = open.get_mut(&id).filter(|(_, used)| used.elapsed() < SCANNER_IDLE_TIME)?;
        *used = Instant::now();
        Some(scanner.clone())
    }

    pub fn close(&self, id: i32) {
        self.0.lock().remove(&id);
    }
}
