//! Who is connected. A client id has one seat for each user, and whoever connects with both last takes it over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hashbrown::HashMap;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Seats(Mutex<HashMap<Arc<str>, Arc<Occupant>>>);

struct Occupant {
    dismissed: CancellationToken,
    gone: CancellationToken,
    resumed: AtomicBool,
}

/// The sole use of a client id and its session, until it is vacated or dropped.
pub struct Seat<'a> {
    pub key: Arc<str>,
    seats: &'a Seats,
    occupant: Arc<Occupant>,
}

/// What a seat and its session are known by. It is a digest because some devices use their token as their client id.
pub fn key(user: Option<&str>, client_id: &str) -> Arc<str> {
    // No user's name is empty or holds a NUL.
    let both = format!("{}\0{client_id}", user.unwrap_or_default());
    BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, both.as_bytes()).as_ref()[..18]).into()
}

impl Seats {
    /// Waits until the previous occupant has left. So its last messages and its will come before any of the new one's.
    pub async fn take(&self, key: Arc<str>, resumes: bool, shutdown: &CancellationToken) -> Seat<'_> {
        let (dismissed, gone) = (shutdown.child_token(), CancellationToken::new());
        let occupant = Arc::new(Occupant { dismissed, gone, resumed: false.into() });
        let previous = self.0.lock().insert(key.clone(), occupant.clone());
        let seat = Seat { key, seats: self, occupant };
        if let Some(previous) = previous {
            previous.resumed.store(resumes, SeqCst);
            previous.dismissed.cancel();
            previous.gone.cancelled().await;
        }
        seat
    }

    pub fn is_taken(&self, key: &str) -> bool {
        self.0.lock().contains_key(key)
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }
}

impl Seat<'_> {
    /// Cancelled on shutdown, and when another connection is waiting for the seat.
    pub fn dismissed(&self) -> &CancellationToken {
        &self.occupant.dismissed
    }

    /// Whether another connection is waiting to go on with the same session.
    pub fn is_resumed(&self) -> bool {
        self.occupant.resumed.load(SeqCst)
    }

    pub fn vacate(&self) {
        let mut seats = self.seats.0.lock();
        if seats.get(&self.key).is_some_and(|occupant| Arc::ptr_eq(occupant, &self.occupant)) {
            seats.remove(&self.key);
        }
        self.occupant.gone.cancel();
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.vacate();
    }
}
