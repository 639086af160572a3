//! Who is connected. A client id has one seat, and whoever connects with it last takes it over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use hashbrown::HashMap;
use parking_lot::Mutex;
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
    pub client_id: Arc<str>,
    seats: &'a Seats,
    occupant: Arc<Occupant>,
}

impl Seats {
    /// Waits until the previous occupant has left. So its last messages and its will come before any of the new one's.
    pub async fn take(&self, client_id: Arc<str>, resumes: bool, shutdown: &CancellationToken) -> Seat<'_> {
        let (dismissed, gone) = (shutdown.child_token(), CancellationToken::new());
        let occupant = Arc::new(Occupant { dismissed, gone, resumed: false.into() });
        let previous = self.0.lock().insert(client_id.clone(), occupant.clone());
        let seat = Seat { client_id, seats: self, occupant };
        if let Some(previous) = previous {
            previous.resumed.store(resumes, SeqCst);
            previous.dismissed.cancel();
            previous.gone.cancelled().await;
        }
        seat
    }

    pub fn is_taken(&self, client_id: &str) -> bool {
        self.0.lock().contains_key(client_id)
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
        if seats.get(&self.client_id).is_some_and(|occupant| Arc::ptr_eq(occupant, &self.occupant)) {
            seats.remove(&self.client_id);
        }
        self.occupant.gone.cancel();
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.vacate();
    }
}
