//! When to send, and how long the answers took.
//!
//! A client that times each request from the moment it was sent leaves out the requests that a stall kept it from
//! sending (coordinated omission). So a schedule is fixed beforehand, a request that is overdue is sent at once, and
//! its latency counts from when it was due.

use std::fmt;
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

/// How long after its end a schedule may go on catching up.
const OVERTIME: Duration = Duration::from_secs(10);

pub struct Pace {
    next: Instant,
    /// Without one, every request is due when the client is ready for it.
    period: Option<Duration>,
    end: Option<Instant>,
}

impl Pace {
    /// `phase`, from 0 to 1, shifts the schedule by part of a period, so that several clients do not send together.
    pub fn new(start: Instant, per_second: Option<f64>, phase: f64, duration: Option<Duration>) -> Pace {
        let period = per_second.map(|per_second| Duration::from_secs_f64(1.0 / per_second));
        let next = start + period.unwrap_or_default().mul_f64(phase);
        Pace { next, period, end: duration.map(|duration| start + duration) }
    }

    /// Waits until the next request is due and says when that was, or nothing once the time is up.
    pub fn wait(&mut self) -> Option<Instant> {
        let now = Instant::now();
        let due = if self.period.is_some() { self.next } else { now };
        if self.end.is_some_and(|end| due >= end || now >= end + OVERTIME) {
            return None;
        }
        thread::sleep(due.saturating_duration_since(now));
        self.next = due + self.period.unwrap_or_default();
        Some(due)
    }
}

/// Microseconds, to three digits.
pub struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Latencies {
        Latencies(Histogram::new(3).expect("three digits are within what a histogram can keep"))
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.record(latency.as_micros() as u64).expect("the histogram grows to fit");
    }

    pub fn add(&mut self, other: &Latencies) {
        self.0 += &other.0;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Latencies {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (name, quantile) in [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)] {
            write!(out, "{name} {:.2}  ", self.0.value_at_quantile(quantile) as f64 / 1e3)?;
        }
        write!(out, "ms, of {}", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_that_a_stall_held_up_keep_their_due_times() {
        let stalled_since = Instant::now() - Duration::from_secs(2);
        let mut pace = Pace::new(stalled_since, Some(4.0), 0.5, Some(Duration::from_secs(1)));
        let due: Vec<_> = std::iter::from_fn(|| pace.wait()).map(|due| (due - stalled_since).as_millis()).collect();
        assert_eq!(due, [125, 375, 625, 875]);
    }

    #[test]
    fn nothing_is_sent_early() {
        let start = Instant::now();
        let mut pace = Pace::new(start, Some(100.0), 0.0, None);
        pace.wait();
        assert_eq!(pace.wait(), Some(start + Duration::from_millis(10)));
        assert!(start.elapsed() >= Duration::from_millis(10));
    }

    #[test]
    fn a_hopeless_backlog_is_given_up() {
        let second = Duration::from_secs(1);
        assert_eq!(Pace::new(Instant::now() - second - OVERTIME, Some(1e9), 0.0, Some(second)).wait(), None);
    }
}
