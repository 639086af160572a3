//! Times, which are nanoseconds since the Unix epoch, and ranges of them.

use chrono::{DateTime, Datelike};

pub type Time = i64;

pub const MICROSECOND: i64 = 1_000;
pub const MILLISECOND: i64 = 1_000_000;
pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The years 2001 to 2099 in epoch seconds: where a number of unknown unit is taken to be a time.
const PLAUSIBLE_SECONDS: std::ops::Range<i64> = 978_307_200..4_102_444_800;

/// The unit, in nanoseconds, that puts an epoch number between 2001 and 2100. At most one does.
#[inline]
pub fn plausible_unit(number: i64) -> Option<i64> {
    [1, SECOND, MILLISECOND, MICROSECOND].into_iter().find(|unit| {
        let per_second = SECOND / unit;
        (PLAUSIBLE_SECONDS.start * per_second..PLAUSIBLE_SECONDS.end * per_second).contains(&number)
    })
}

/// An epoch number of unstated unit: nanoseconds, unless another unit puts it between 2001 and 2100.
#[inline]
pub fn from_epoch_number(number: i64) -> Time {
    number * plausible_unit(number).unwrap_or(1)
}

/// A duration such as `90s`, `1h30m`, `7d` or `2y`, in nanoseconds.
pub fn parse_duration(text: &str) -> Option<i64> {
    humantime::parse_duration(text).ok()?.as_nanos().try_into().ok()
}

pub fn to_rfc3339(time: Time) -> String {
    let mut text = Vec::new();
    Rfc3339::default().write(time, &mut text);
    text.into_iter().map(char::from).collect()
}

/// Writes times in UTC, with as many fractional digits as they need. It keeps the last date, which rarely changes.
#[derive(Clone, Default)]
pub struct Rfc3339 {
    day: Option<i64>,
    text: [u8; 19],
}

impl Rfc3339 {
    #[inline]
    pub fn write(&mut self, time: Time, out: &mut Vec<u8>) {
        let (day, second, nanos) = (time.div_euclid(DAY), time.rem_euclid(DAY) / SECOND, time.rem_euclid(SECOND));
        if self.day.replace(day) != Some(day) {
            let date = DateTime::from_timestamp_nanos(time);
            self.text = *b"0000-00-00T00:00:00";
            write_digits(&mut self.text[..4], date.year() as u32);
            write_digits(&mut self.text[5..7], date.month());
            write_digits(&mut self.text[8..10], date.day());
        }
        for (at, number) in [(11, second / 3_600), (14, second / 60 % 60), (17, second % 60)] {
            write_digits(&mut self.text[at..at + 2], number as u32);
        }
        out.extend_from_slice(&self.text);
        if nanos != 0 {
            let mut fraction = [b'.'; 10];
            write_digits(&mut fraction[1..], nanos as u32);
            out.extend_from_slice(&fraction[..=fraction.iter().rposition(|&digit| digit != b'0').unwrap_or(0)]);
        }
        out.push(b'Z');
    }
}

#[inline]
fn write_digits(digits: &mut [u8], mut number: u32) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

/// The times from `oldest` to `newest`, both included, so that a range can hold every time there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeRange {
    pub oldest: Time,
    pub newest: Time,
}

impl TimeRange {
    pub const ALL: TimeRange = TimeRange { oldest: Time::MIN, newest: Time::MAX };
    pub const EMPTY: TimeRange = TimeRange { oldest: Time::MAX, newest: Time::MIN };

    pub fn at(time: Time) -> TimeRange {
        TimeRange { oldest: time, newest: time }
    }

    pub fn since(oldest: Time) -> TimeRange {
        TimeRange { oldest, newest: Time::MAX }
    }

    /// `from` is included and `to` is not, as users give ranges. `None` if they are the wrong way round.
    pub fn half_open(from: Option<Time>, to: Option<Time>) -> Option<TimeRange> {
        let range =
            from.map_or(TimeRange::ALL, TimeRange::since).intersect(to.map_or(TimeRange::ALL, TimeRange::before));
        from.zip(to).is_none_or(|(from, to)| from <= to).then_some(range)
    }

    pub fn after(time: Time) -> TimeRange {
        time.checked_add(1).map_or(TimeRange::EMPTY, TimeRange::since)
    }

    pub fn before(time: Time) -> TimeRange {
        time.checked_sub(1).map_or(TimeRange::EMPTY, |newest| TimeRange { oldest: Time::MIN, newest })
    }

    /// The range of `width` that holds `time`, among those that start at `offset` plus a multiple of `width`.
    #[inline]
    pub fn aligned(time: Time, width: i64, offset: i64) -> TimeRange {
        let phase = if offset == 0 { 0 } else { offset.rem_euclid(width) };
        let past = time.rem_euclid(width) - phase;
        let past = if past < 0 { past + width } else { past };
        TimeRange { oldest: time.saturating_sub(past), newest: time.saturating_add(width - 1 - past) }
    }

    pub fn is_empty(self) -> bool {
        self.oldest > self.newest
    }

    #[inline]
    pub fn contains(self, time: Time) -> bool {
        self.oldest <= time && time <= self.newest
    }

    pub fn covers(self, other: TimeRange) -> bool {
        self.oldest <= other.oldest && other.newest <= self.newest
    }

    pub fn overlaps(self, other: TimeRange) -> bool {
        !self.intersect(other).is_empty()
    }

    pub fn intersect(self, other: TimeRange) -> TimeRange {
        TimeRange { oldest: self.oldest.max(other.oldest), newest: self.newest.min(other.newest) }
    }

    /// The smallest range that holds both. [`TimeRange::EMPTY`] adds nothing.
    #[inline]
    pub fn hull(self, other: TimeRange) -> TimeRange {
        TimeRange { oldest: self.oldest.min(other.oldest), newest: self.newest.max(other.newest) }
    }
}

/// The direction in which a scan passes through time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    NewestFirst,
    OldestFirst,
}

impl Order {
    /// Maps times to numbers that ascend in this order. It is its own inverse.
    #[inline]
    pub fn rank(self, time: Time) -> i64 {
        match self {
            Order::NewestFirst => !time,
            Order::OldestFirst => time,
        }
    }

    /// The time at which a scan enters `range`.
    pub fn start(self, range: TimeRange) -> Time {
        match self {
            Order::NewestFirst => range.newest,
            Order::OldestFirst => range.oldest,
        }
    }

    /// The time at which a scan leaves `range`.
    pub fn end(self, range: TimeRange) -> Time {
        self.reversed().start(range)
    }

    /// The times that a scan meets before `time`.
    pub fn ahead_of(self, time: Time) -> TimeRange {
        self.reversed().behind(time)
    }

    /// The times that a scan meets after `time`.
    pub fn behind(self, time: Time) -> TimeRange {
        match self {
            Order::NewestFirst => TimeRange::before(time),
            Order::OldestFirst => TimeRange::after(time),
        }
    }

    fn reversed(self) -> Order {
        match self {
            Order::NewestFirst => Order::OldestFirst,
            Order::OldestFirst => Order::NewestFirst,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_number_is_read_in_the_unit_that_makes_it_recent() {
        for number in [1_741_944_413, 1_741_944_413_000, 1_741_944_413_000_000, 1_741_944_413_000_000_000] {
            assert_eq!(to_rfc3339(from_epoch_number(number)), "2025-03-14T09:26:53Z");
        }
        for number in [0, -1, 978_307_199, 4_102_444_800, i64::MAX, i64::MIN] {
            assert_eq!(from_epoch_number(number), number);
        }
    }

    #[test]
    fn any_time_is_written_so_that_it_reads_back() {
        let mut random = fastrand::Rng::with_seed(4);
        for time in (0..1_000).map(|_| random.i64(..) / 1_000 * 1_000).chain([Time::MIN, -1, 0, Time::MAX]) {
            assert_eq!(DateTime::parse_from_rfc3339(&to_rfc3339(time)).unwrap().timestamp_nanos_opt(), Some(time));
        }
        assert_eq!(to_rfc3339(250 * MILLISECOND), "1970-01-01T00:00:00.25Z");
    }

    #[test]
    fn nothing_lies_beyond_the_ends_of_time() {
        assert!(Order::NewestFirst.behind(Time::MIN).is_empty());
        assert!(Order::OldestFirst.behind(Time::MAX).is_empty());
        assert_eq!(Order::NewestFirst.ahead_of(5), TimeRange::since(6));
    }
}
