//! The time windows that compaction sorts files into.
//!
//! They are aligned, and widen with age: days, then eight days, and so on. Late readings so land in small files beside
//! old history instead of rewriting it, expiry drops whole files, and ten years of a few sensors stay a few files. A
//! file does not record its window: it is *settled* when all its times are in one, as the windows are now.

use crate::base::time::{DAY, Time, TimeRange};
use crate::store::schema::{Schema, TableKind};

/// Widest first. Each is a multiple of the next, so windows nest.
const WIDTHS: [i64; 5] = [4_096 * DAY, 512 * DAY, 64 * DAY, 8 * DAY, DAY];

#[derive(Clone, Copy, Debug)]
pub struct Windows {
    /// The start of today. `None` in a plain table, which has one window.
    today: Option<Time>,
    /// A fraction of the TTL, so that little of a file has expired while the rest has not.
    widest: i64,
}

impl Windows {
    pub fn new(schema: &Schema, family: usize, now: Time) -> Windows {
        Windows {
            today: (schema.kind != TableKind::Plain).then(|| TimeRange::aligned(now, DAY, 0).oldest),
            widest: schema.families.get(family).and_then(|family| family.ttl).map_or(i64::MAX, |ttl| ttl / 4),
        }
    }

    pub fn around(self, time: Time) -> TimeRange {
        let Some(today) = self.today else { return TimeRange::ALL };
        let future = TimeRange::since(today.saturating_add(2 * DAY));
        if future.contains(time) {
            return future;
        }
        let mut windows =
            WIDTHS.into_iter().filter(|&width| width <= self.widest).map(|width| TimeRange::aligned(time, width, 0));
        windows.find(|window| window.newest < today).unwrap_or(TimeRange::aligned(time, DAY, 0))
    }

    /// The window that holds all of `times`, if one does.
    pub fn holding(self, times: TimeRange) -> Option<TimeRange> {
        Some(self.around(times.newest)).filter(|window| window.covers(times))
    }

    /// The windows that `times` overlaps, newest first.
    pub fn across(self, mut times: TimeRange) -> impl Iterator<Item = TimeRange> {
        std::iter::from_fn(move || {
            let window = (!times.is_empty()).then(|| self.around(times.newest))?;
            times = times.intersect(TimeRange::before(window.oldest));
            Some(window)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_years_are_a_few_windows_and_all_time_not_many_more() {
        for today in (20_000..21_000).map(|day| day * DAY) {
            let windows = Windows { today: Some(today), widest: i64::MAX };
            assert!(windows.across(TimeRange { oldest: today - 3_653 * DAY, newest: today }).count() <= 30);
            let all: Vec<TimeRange> = windows.across(TimeRange::ALL).collect();
            assert!(all.len() < 70 && all.windows(2).all(|pair| pair[1].newest + 1 == pair[0].oldest));
        }
    }
}
