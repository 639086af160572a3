//! Stays awake for a client that asks one small question after another.
//!
//! Waking a sleeping core takes several times as long as answering from a cache. So when a client's query has followed
//! the last reply at once, its connection is polled for a moment after this one too. Other clients cost nothing.

use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MOMENT: Duration = Duration::from_micros(150);

/// When the last query was answered, and whether that was within a moment of the one before.
#[derive(Default)]
pub struct Alert(Mutex<Option<(Instant, bool)>>);

impl Alert {
    pub fn note_answer(&self) {
        let (mut last, now) = (self.0.lock(), Instant::now());
        *last = Some((now, last.is_some_and(|(answered, _)| now - answered < MOMENT)));
    }

    pub async fn run<F: Future>(&self, connection: F) -> F::Output {
        let mut connection = pin!(connection);
        poll_fn(|context| {
            let polled = connection.as_mut().poll(context);
            if self.0.lock().is_some_and(|(answered, is_eager)| is_eager && answered.elapsed() < MOMENT) {
                // This has the task polled again after every other that is ready, and after a look at the sockets.
                let _ = pin!(tokio::task::yield_now()).poll(context);
            }
            polled
        })
        .await
    }
}
