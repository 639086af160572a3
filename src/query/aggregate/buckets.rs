//! Cuts time into buckets.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Offset, TimeZone};
use chrono_tz::Tz;

use crate::base::time::{HOUR, SECOND, Time, TimeRange};
use crate::query::time_text::from_local;
use crate::query::{QueryError, Result};

/// The most buckets in one column of one group.
pub const MOST_BUCKETS: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buckets {
    One,
    /// A bucket starts whenever the zone's clocks show `offset` plus a multiple of `width` since 1970. So a day may have
    /// 23 or 25 hours, while with a width of an hour or less a repeated hour has buckets of its own.
    Fixed {
        width: i64,
        offset: i64,
        zone: Tz,
    },
    /// Calendar months, counted from a January.
    Months {
        count: u32,
        zone: Tz,
    },
}

impl Buckets {
    /// The bucket that holds `time`.
    #[inline]
    pub fn around(self, time: Time) -> TimeRange {
        match self {
            Buckets::One => TimeRange::ALL,
            Buckets::Fixed { width, offset, zone: Tz::UTC } => TimeRange::aligned(time, width.max(1), offset),
            Buckets::Fixed { width, offset, zone } if width <= HOUR => short(time, width.max(1), offset, zone),
            Buckets::Fixed { width, offset, zone } => {
                let (width, offset) = (i128::from(width), i128::from(offset));
                let start = |index: i128| {
                    let local = clamped(index * width + offset);
                    let start = || from_local(DateTime::from_timestamp_nanos(local).naive_utc(), zone);
                    if local == Time::MIN || local == Time::MAX { local } else { start().unwrap_or(local) }
                };
                numbered(
                    time,
                    (i128::from(time) + i128::from(zone_offset(zone, time)) - offset).div_euclid(width),
                    start,
                )
            }
            Buckets::Months { count, zone } => {
                let (local, count) = (zone.timestamp_nanos(time), i128::from(count.max(1)));
                let month = i128::from(local.year()) * 12 + i128::from(local.month0());
                numbered(time, month / count, |index| month_start(index * count, zone))
            }
        }
    }

    /// The buckets that overlap `range`, oldest first.
    pub fn over(self, range: TimeRange) -> impl Iterator<Item = TimeRange> {
        let first = (!range.is_empty()).then(|| self.around(range.oldest));
        std::iter::successors(first, move |bucket| {
            (bucket.newest < range.newest).then(|| self.around(bucket.newest + 1))
        })
    }

    /// The starts of the buckets that overlap `range`, unless they are too many.
    pub fn starts(self, range: TimeRange) -> Result<Vec<Time>> {
        let starts: Vec<Time> = self.over(range).take(MOST_BUCKETS + 1).map(|bucket| bucket.oldest).collect();
        if starts.len() > MOST_BUCKETS { Err(too_many()) } else { Ok(starts) }
    }
}

pub(super) fn too_many() -> QueryError {
    QueryError::Invalid(format!("that is more than {MOST_BUCKETS} buckets; make them wider or the range shorter"))
}

/// A bucket of at most an hour, which is cut short where the clocks change by other than whole buckets.
fn short(time: Time, width: i64, offset: i64, zone: Tz) -> TimeRange {
    let shift = zone_offset(zone, time);
    let TimeRange { oldest, newest } = TimeRange::aligned(time, width, offset.rem_euclid(width) - shift);
    let reach_towards = |mut outside: Time| {
        if (zone_offset(zone, outside) - shift) % width == 0 {
            return outside;
        }
        let mut inside = time;
        while inside.abs_diff(outside) > 1 {
            let middle = inside.midpoint(outside);
            *(if zone_offset(zone, middle) == shift { &mut inside } else { &mut outside }) = middle;
        }
        inside
    };
    TimeRange { oldest: reach_towards(oldest), newest: reach_towards(newest) }
}

/// The bucket that holds `time`, given each bucket's `start` and the `index` that the clocks suggest. That is too low
/// when they have been set back across a start.
fn numbered(time: Time, mut index: i128, start: impl Fn(i128) -> Time) -> TimeRange {
    let mut end = start(index + 1);
    while end <= time && end < Time::MAX {
        index += 1;
        end = start(index + 1);
    }
    TimeRange { oldest: start(index).min(time), newest: if end == Time::MAX { end } else { end - 1 } }
}

fn month_start(month: i128, zone: Tz) -> Time {
    let date = NaiveDate::from_ymd_opt((month / 12).min(9_999) as i32, (month % 12) as u32 + 1, 1);
    date.and_then(|date| from_local(date.and_time(NaiveTime::MIN), zone)).unwrap_or(Time::MAX)
}

fn zone_offset(zone: Tz, time: Time) -> i64 {
    i64::from(zone.timestamp_nanos(time).offset().fix().local_minus_utc()) * SECOND
}

fn clamped(time: i128) -> Time {
    time.clamp(Time::MIN.into(), Time::MAX.into()) as Time
}

#[cfg(test)]
mod tests {
    use chrono_tz::{America, Australia, Europe, Pacific};

    use super::*;
    use crate::base::time::{DAY, MINUTE, to_rfc3339};
    use crate::query::time_text::parse_time;

    fn time(text: &str) -> Time {
        parse_time(text, Tz::UTC, 0).unwrap()
    }

    #[test]
    fn buckets_follow_the_clocks() {
        let fixed = |width| Buckets::Fixed { width, offset: 0, zone: Europe::Berlin };
        for (buckets, at, start, hours) in [
            (fixed(DAY), "2026-03-29 12:00", "2026-03-28T23:00:00Z", 23),
            (fixed(DAY), "2026-10-25 12:00", "2026-10-24T22:00:00Z", 25),
            (fixed(6 * HOUR), "2026-10-25 01:30", "2026-10-24T22:00:00Z", 7),
            (fixed(HOUR), "2026-10-25 01:30", "2026-10-25T01:00:00Z", 1),
            (Buckets::Months { count: 1, zone: Europe::Berlin }, "2026-02-28 23:00", "2026-02-28T23:00:00Z", 743),
        ] {
            let bucket = buckets.around(time(at));
            assert_eq!((&to_rfc3339(bucket.oldest)[..], bucket.newest + 1 - bucket.oldest), (start, hours * HOUR));
        }
    }

    #[test]
    fn every_time_is_in_exactly_one_bucket() {
        for (zone, change) in [
            (Tz::UTC, "1970-01-01"),
            (Europe::Berlin, "2026-10-25"),
            (Europe::Berlin, "2026-03-29"),
            (America::Havana, "2026-11-01"),
            (Australia::Lord_Howe, "2026-04-05"),
            (Pacific::Apia, "2011-12-30"),
        ] {
            let fixed =
                [7, 60, 150, 1_440].map(|minutes| Buckets::Fixed { width: minutes * MINUTE, offset: -SECOND, zone });
            for buckets in fixed.into_iter().chain([Buckets::Months { count: 3, zone }]) {
                for bucket in buckets.over(TimeRange { oldest: time(change) - DAY, newest: time(change) + 2 * DAY }) {
                    assert_eq!(
                        [buckets.around(bucket.oldest), buckets.around(bucket.newest)],
                        [bucket; 2],
                        "{buckets:?}"
                    );
                    assert_eq!(buckets.around(bucket.newest + 1).oldest, bucket.newest + 1, "{buckets:?}");
                }
                assert!([Time::MIN, Time::MAX].into_iter().all(|time| buckets.around(time).contains(time)));
            }
        }
    }
}
