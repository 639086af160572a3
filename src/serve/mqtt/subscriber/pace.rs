//! Lets a steady trickle of messages gather, so that they share an fsync instead of costing one each.
//!
//! To wait would throttle a broker that sends only so many messages unacknowledged, and no broker says how many. But
//! that number is at least the most that one read has held, so after a read as full as that there is no waiting.

use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(5);
const HURRY_TIME: Duration = Duration::from_millis(100);
/// A read of this many is worth its fsync.
const ENOUGH_MESSAGES: usize = 256;

#[derive(Default)]
pub struct Pace {
    fullest_read: usize,
    hurry_until: Option<Instant>,
}

impl Pace {
    /// How long to wait after a read that held `messages` to acknowledge.
    pub fn pause_after(&mut self, messages: usize, now: Instant) -> Option<Duration> {
        if messages >= self.fullest_read.min(ENOUGH_MESSAGES) {
            (self.fullest_read, self.hurry_until) = (self.fullest_read.max(messages), Some(now + HURRY_TIME));
        }
        (messages > 0 && self.hurry_until.is_some_and(|until| until <= now)).then_some(PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_only_while_the_broker_could_send_more() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        let reads = [(20, 0), (3, 50), (3, 150), (19, 155), (20, 160), (3, 165), (900, 300), (300, 500), (0, 700)];
        let waits = reads.map(|(messages, at)| pace.pause_after(messages, start + Duration::from_millis(at)).is_some());
        assert_eq!(waits, [false, false, true, true, false, false, false, false, false]);
    }
}
