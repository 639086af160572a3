//! Runs queries: a bounded number at once, each for a bounded time and only while its client is there.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use prometheus::HistogramTimer;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use super::blocking;
use super::reply::{self, Failure, Reply};
use crate::base::limits::{Budget, QUERY_PROGRESS_BYTES, QUERY_WAIT_TIME, WAITING_QUERIES};
use crate::query::{Chunks, Meter};

pub struct Queries {
    seats: Arc<Semaphore>,
    queue: Semaphore,
    pub time_limit: Duration,
}

/// The right of one query to keep a page and a chunk in memory.
pub type Seat = OwnedSemaphorePermit;

impl Queries {
    pub fn new(budget: Budget, time_limit: Duration) -> Queries {
        Queries {
            seats: Semaphore::new(budget.queries_at_once()).into(),
            queue: Semaphore::new(WAITING_QUERIES),
            time_limit,
        }
    }

    pub async fn seat(&self) -> Result<Seat, Failure> {
        let busy = || Failure::unavailable("too many queries are running; try again, or raise --memory");
        let _place = self.queue.try_acquire().map_err(|_| busy())?;
        timeout(QUERY_WAIT_TIME, self.seats.clone().acquire_owned()).await.ok().and_then(Result::ok).ok_or_else(busy)
    }

    pub fn clock(&self) -> Clock {
        Clock { limit: self.time_limit, spent: Duration::ZERO, bytes: 0 }
    }

    /// A failure in the first chunk is an ordinary error reply. A later one breaks the connection before the chunk that
    /// ends the body, so that what was sent cannot pass for all of it.
    pub async fn send(
        &self,
        mut results: impl Chunks,
        seat: Option<Seat>,
        timer: HistogramTimer,
    ) -> Result<Reply, Failure> {
        let content_type = results.content_type();
        let whole = |body| Ok(reply::with_body(StatusCode::OK, content_type, reply::whole(body)));
        let mut first = if results.is_at_hand() { results.next_chunk()? } else { Vec::new() };
        if results.is_finished() {
            return whole(first);
        }
        let seat = if let Some(seat) = seat { seat } else { self.seat().await? };
        let mut running = Running { results, _seat: seat, _timer: timer };
        let mut clock = self.clock();
        while first.is_empty() && !running.results.is_finished() {
            (first, running) = running.next_chunk(&mut clock).await?;
        }
        if running.results.is_finished() {
            return whole(first);
        }
        let rest = stream::try_unfold((running, clock), |(running, mut clock)| async move {
            if running.results.is_finished() {
                return Ok(None);
            }
            let (chunk, running) = running.next_chunk(&mut clock).await.map_err(|failure| {
                tracing::warn!("a query failed after its first rows were sent: {}", failure.message);
                io::Error::other(failure.message)
            })?;
            Ok(Some((chunk, (running, clock))))
        });
        let frames = stream::iter([Ok(first)]).chain(rest).map(|chunk| chunk.map(|chunk| Frame::data(chunk.into())));
        Ok(reply::with_body(StatusCode::OK, content_type, StreamBody::new(frames).boxed_unsync()))
    }
}

/// It goes along to the thread that works on it, so that the seat is free only when the memory is.
struct Running<C> {
    results: C,
    _seat: Seat,
    _timer: HistogramTimer,
}

impl<C: Chunks> Running<C> {
    async fn next_chunk(mut self, clock: &mut Clock) -> Result<(Vec<u8>, Running<C>), Failure> {
        let chunk;
        (chunk, self) = match self.results.has_chunk() {
            true => (self.results.next_chunk(), self),
            false => clock.run(self.results.meter().clone(), move || (self.results.next_chunk(), self)).await?,
        };
        let chunk = chunk?;
        clock.note_progress(chunk.len() + self.results.take_rehearsed_bytes());
        Ok((chunk, self))
    }
}

/// Times one query. It runs only while the daemon works on the query, and starts afresh as the result grows, so neither
/// a slow reader nor the size of an export counts against the limit.
pub struct Clock {
    limit: Duration,
    spent: Duration,
    bytes: usize,
}

impl Clock {
    /// Does blocking work, and stops its query when the time is up or when nobody waits for the outcome any more.
    pub async fn run<T: Send + 'static>(
        &mut self,
        meter: Arc<Meter>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (started, mut work, mut waiter) = (Instant::now(), pin!(blocking(work)), Waiter(Some(&meter)));
        let in_time = match self.limit.checked_sub(self.spent) {
            Some(left) => timeout(left, &mut work).await.ok(),
            None => None,
        };
        let outcome = match in_time {
            Some(outcome) => outcome,
            None => {
                let limit = humantime::format_duration(self.limit);
                meter.stop(format!("the query took more than {limit}; ask for less, or raise --query-timeout"));
                work.await
            }
        };
        (waiter.0, self.spent) = (None, self.spent + started.elapsed());
        outcome
    }

    fn note_progress(&mut self, bytes: usize) {
        self.bytes += bytes;
        if self.bytes >= QUERY_PROGRESS_BYTES {
            (self.spent, self.bytes) = (Duration::ZERO, 0);
        }
    }
}

/// A handler is dropped where it waits when its client leaves.
struct Waiter<'a>(Option<&'a Meter>);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.inspect(|meter| meter.stop("the client has left"));
    }
}
