//! Finds a reading's own time, and decides whether to believe it.

use std::ops::Range;

use chrono::format::{Item as FormatItem, Parsed, StrftimeItems};
use chrono::{NaiveDateTime, NaiveTime, TimeZone};
use chrono_tz::Tz;
use serde::Deserialize;

use super::document::{Document, Node};
use super::zoned;
use crate::base::time::{self, DAY, MICROSECOND, MILLISECOND, MINUTE, SECOND, Time};

/// A time further ahead than this is a wrong clock, and would pass for the latest value until it came.
const MAX_AHEAD: i64 = DAY;

/// Where clocks stand that were never set: around 1970, at the start of 2000, and at the zeros of GPS, OLE and NTP.
const UNSET_CLOCKS: [Range<Time>; 4] =
    [-DAY..365 * DAY, 10_957 * DAY..10_958 * DAY, 3_657 * DAY..3_658 * DAY, -25_569 * DAY..-25_566 * DAY];

/// What a reading says about its own time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stamp {
    Absent,
    /// It has one, but without a zone, or from a clock that is plainly wrong.
    Unusable,
    At(Time),
    /// It is dated by its distance from the moment it was sent.
    Relative(Time),
}

impl Stamp {
    /// Believes `time` unless it shows a wrong clock.
    pub fn judge(time: Option<Time>, arrival: Time) -> Stamp {
        let is_plausible = |time: &Time| {
            *time <= arrival.saturating_add(MAX_AHEAD) && !UNSET_CLOCKS.iter().any(|unset| unset.contains(time))
        };
        time.filter(is_plausible).map_or(Stamp::Unusable, Stamp::At)
    }
}

/// A time as it is written, which may lack a zone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Instant(Time),
    Local(NaiveDateTime),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum TimeFormat {
    /// An epoch number in units of this many nanoseconds.
    Epoch(i64),
    Strftime(Vec<FormatItem<'static>>),
}

impl TimeFormat {
    pub fn read(&self, text: &str) -> Option<Moment> {
        let mut parsed = Parsed::new();
        match self {
            TimeFormat::Epoch(unit) => return scale(text, *unit).map(Moment::Instant),
            TimeFormat::Strftime(items) => chrono::format::parse(&mut parsed, text, items.iter()).ok()?,
        }
        if let Ok(zoned) = parsed.to_datetime() {
            return zoned.timestamp_nanos_opt().map(Moment::Instant);
        }
        let has_clock_time = parsed.hour_mod_12().is_some();
        if has_clock_time && parsed.minute().is_none() {
            parsed.set_minute(0).ok()?;
        }
        let time_of_day = if has_clock_time { parsed.to_naive_time().ok()? } else { NaiveTime::MIN };
        Some(Moment::Local(parsed.to_naive_date().ok()?.and_time(time_of_day)))
    }

    /// Whether it gives an instant without the help of a time zone.
    pub fn is_absolute(&self) -> bool {
        let TimeFormat::Strftime(items) = self else { return true };
        let has = |specifier| StrftimeItems::new(specifier).all(|item| items.contains(&item));
        ["%z", "%:z", "%#z", "%+", "%s"].into_iter().any(has)
    }
}

impl TryFrom<String> for TimeFormat {
    type Error = String;

    fn try_from(text: String) -> Result<TimeFormat, String> {
        let units = [("s", SECOND), ("ms", MILLISECOND), ("us", MICROSECOND), ("ns", 1)];
        if let Some((_, unit)) = units.into_iter().find(|(name, _)| *name == text) {
            return Ok(TimeFormat::Epoch(unit));
        }
        let items = StrftimeItems::new(&text).parse_to_owned().ok().filter(|_| text.contains('%'));
        items.map(TimeFormat::Strftime).ok_or_else(|| {
            format!("{text:?} is not a time format: use s, ms, us, ns or a pattern such as \"%d.%m.%Y %H:%M:%S\"")
        })
    }
}

/// How to read the times of one kind of message. The default looks for the usual names and unambiguous forms.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// The fields that may hold the time, in place of the usual names.
    pub fields: Option<Vec<String>>,
    pub format: Option<TimeFormat>,
    /// The zone of times that state none.
    pub zone: Option<Tz>,
}

impl Clock {
    /// Removes from the current fields the first that holds a usable time, a doubtful name coming last. An unusable one
    /// stays an ordinary field.
    #[inline]
    pub fn take(&self, document: &mut Document, arrival: Time) -> Stamp {
        let (mut found, mut doubtful) = (Stamp::Absent, None);
        for (position, field) in document.fields.iter().enumerate() {
            let name = document.str(field.name);
            match self.read(name, document, field, arrival) {
                Stamp::Absent => {}
                Stamp::Unusable => found = Stamp::Unusable,
                usable if self.fields.is_none() && !means_time(name) => _ = doubtful.get_or_insert((position, usable)),
                usable => {
                    document.fields.remove(position);
                    return usable;
                }
            }
        }
        let Some((position, usable)) = doubtful else { return found };
        document.fields.remove(position);
        usable
    }

    /// What a node called `name` says about the time: nothing, unless that is a name for one.
    #[inline]
    pub fn read(&self, name: &str, document: &Document, node: &Node, arrival: Time) -> Stamp {
        let stamp = || Stamp::judge(self.parse(document.str(node.text).trim_ascii(), arrival), arrival);
        match &self.fields {
            Some(fields) if fields.iter().any(|field| field == name) => stamp(),
            None if means_time(name) => stamp(),
            None if may_mean_time(name) || is_wrapped_time(name) => {
                Some(stamp()).filter(|stamp| *stamp != Stamp::Unusable).unwrap_or(Stamp::Absent)
            }
            _ => Stamp::Absent,
        }
    }

    fn parse(&self, text: &str, arrival: Time) -> Option<Time> {
        match &self.format {
            Some(format) => match format.read(text)? {
                Moment::Instant(time) => Some(time),
                Moment::Local(local) => self.localise(local, arrival),
            },
            None => parse_epoch(text).or_else(|| self.parse_iso(text, arrival)),
        }
    }

    fn parse_iso(&self, text: &str, arrival: Time) -> Option<Time> {
        zoned::parse(text)
            .or_else(|| self.zone.and_then(|_| self.localise(text.replacen(' ', "T", 1).parse().ok()?, arrival)))
    }

    /// When the clocks go back a local time comes twice, and only a reading that has just been taken shows which.
    fn localise(&self, local: NaiveDateTime, arrival: Time) -> Option<Time> {
        let zoned = self.zone?.from_local_datetime(&local);
        let [first, last] = [zoned.earliest()?, zoned.latest()?].map(|time| time.timestamp_nanos_opt());
        let is_fresh = |time: &Time| time.abs_diff(arrival) < 30 * MINUTE as u64;
        if first == last { first } else { first.filter(is_fresh).or(last.filter(is_fresh)) }
    }
}

#[inline]
#[rustfmt::skip]
pub fn means_time(name: &str) -> bool {
    matches!(
        name,
        "time" | "Time" | "TIME" | "_time" | "ts" | "TS" | "epoch" | "unixtime" | "unix_time" | "time_ms" | "ts_ms"
        | "timestamp" | "Timestamp" | "timeStamp" | "TimeStamp" | "TIMESTAMP" | "time_stamp" | "@timestamp"
        | "timestamp_ms" | "datetime" | "dateTime" | "DateTime" | "date_time" | "eventTime" | "event_time"
        | "measured_at" | "measuredAt" | "observed_at" | "observedAt" | "recorded_at" | "recordedAt" | "sampled_at"
        | "Ts" | "tstamp" | "timestampMs" | "timeMs" | "epoch_ms" | "epochTime" | "epoch_time" | "unixTime" | "Datetime"
        | "unix_timestamp" | "timestamp_utc" | "timestampUtc" | "time_utc" | "sourceTimestamp" | "SourceTimestamp"
    )
}

/// Names that as often mean something else, such as a temperature, and so count only when they hold a usable time.
#[inline]
pub fn may_mean_time(name: &str) -> bool {
    matches!(name, "t" | "dt" | "date" | "Date")
}

/// A time one level down, in a member that only wraps the reading or describes it.
#[inline]
fn is_wrapped_time(name: &str) -> bool {
    let wrappers = ["d.", "data.", "payload.", "header.", "meta.", "metadata."];
    wrappers.iter().any(|wrapper| name.strip_prefix(wrapper).is_some_and(means_time))
}

/// An epoch number in whichever unit makes it recent.
#[inline]
pub fn parse_epoch(text: &str) -> Option<Time> {
    match text.parse() {
        Ok(whole) => time::plausible_unit(whole).map(|unit| whole * unit),
        Err(_) => scale(text, time::plausible_unit(scale(text, 1)?)?),
    }
}

/// A decimal number times `unit`, rounded towards zero. A float would lose the last digits of a time.
pub fn scale(text: &str, unit: i64) -> Option<i64> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.get(..fraction.len().min(18))?;
    let mut digits = whole.parse::<i128>().ok()?.checked_abs()?;
    for digit in fraction.chars() {
        digits = digits.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())?;
    }
    let shift = i32::from(exponent.parse::<i16>().ok()?) + unit.ilog10() as i32 - fraction.len() as i32;
    let power = 10_i128.checked_pow(shift.unsigned_abs())?;
    let magnitude = i64::try_from(if shift < 0 { digits / power } else { digits.checked_mul(power)? }).ok()?;
    Some(if whole.starts_with('-') { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    fn at(text: &str) -> Time {
        DateTime::parse_from_rfc3339(text).unwrap().timestamp_nanos_opt().unwrap()
    }

    #[test]
    fn epoch_numbers_keep_every_digit() {
        assert_eq!(parse_epoch("1741944413.123456789"), Some(1_741_944_413_123_456_789));
        assert_eq!(parse_epoch("1.741944413001e+12"), Some(1_741_944_413_001_000_000));
        assert_eq!(scale("-0.25", SECOND), Some(-250 * MILLISECOND));
        assert_eq!(scale("1e30", SECOND), None);
    }

    #[test]
    fn offsets_may_be_written_loosely() {
        for text in ["2025-03-14 10:26:53+01:00", "2025-03-14T10:26:53+0100", "2025-03-14 09:26:53 UTC"] {
            assert_eq!(Clock::default().parse(text, 0), Some(at("2025-03-14T09:26:53Z")), "{text}");
        }
    }

    #[test]
    fn a_repeated_local_hour_is_settled_by_arrival() {
        let clock = Clock { zone: Some(Tz::Europe__Berlin), ..Clock::default() };
        for utc in [at("2025-10-26T00:30:00Z"), at("2025-10-26T01:30:00Z")] {
            assert_eq!(clock.parse("2025-10-26 02:30:00", utc + SECOND), Some(utc));
        }
        assert_eq!(clock.parse("2025-10-26 02:30:00", at("2025-11-01T00:00:00Z")), None);
    }
}
