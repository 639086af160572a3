//! Clients that query while the fleet writes: in turn, a random device's latest values and its last hour.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use fastrand::Rng;

use crate::fleet::SECOND;
use crate::options::Plan;
use crate::pace::{Latencies, Pace};
use crate::progress::Progress;
use crate::query::Subject;

const HOUR: i64 = 3600 * SECOND;

/// Keeps the answers small when a device reports many times a second.
const MAX_RANGE_READINGS: i64 = 3600;

#[derive(Default)]
pub struct Outcome {
    pub latest: Latencies,
    pub range: Latencies,
    /// Why the reader stopped early.
    pub failure: Option<anyhow::Error>,
}

/// Queries on schedule until `writing` turns false or a query fails.
pub fn run(plan: &Plan, index: u64, start: Instant, sent: &Progress, writing: &AtomicBool) -> Outcome {
    let Plan { options, fleet, .. } = plan;
    let (api, mut rng) = (plan.api(), Rng::with_seed(fleet.seed.wrapping_add(index)));
    let readers = options.readers as f64;
    let mut pace = Pace::new(start, Some(options.read_rate as f64 / readers), index as f64 / readers, options.duration);
    let span = HOUR.min(fleet.interval.saturating_mul(MAX_RANGE_READINGS));

    let mut outcome = Outcome::default();
    for asks_latest in [true, false].into_iter().cycle() {
        let subject = Subject::new(&fleet.device(rng.u64(..fleet.devices)), options.payload);
        let Some(due) = pace.wait().filter(|_| writing.load(Ordering::Relaxed)) else { break };
        let now = fleet.start + (sent.readings() / fleet.devices) as i64 * fleet.interval;
        let (answer, latencies) = match asks_latest {
            true => (subject.latest(&api), &mut outcome.latest),
            false => (subject.range(&api, Some(now - span), Some(now)), &mut outcome.range),
        };
        if let Err(error) = answer {
            return Outcome { failure: Some(error), ..outcome };
        }
        latencies.record(due.elapsed());
    }
    outcome
}
