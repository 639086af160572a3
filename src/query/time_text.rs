//! Times as people write them in a query.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;

use crate::base::time::{Time, from_epoch_number, parse_duration};

const EXPECTED: &str =
    "expected a time such as 2026-12-31T08:00:00Z, 2026-12-31, \"2026-12-31 08:00\", now, -15m or 1798704000";

/// Reads RFC 3339, a date or local time in `zone`, `now`, a distance from now, or an epoch number.
pub fn parse_time(text: &str, zone: Tz, now: Time) -> Result<Time, String> {
    let text = text.trim_end();
    if let Ok(number) = text.parse() {
        return Ok(from_epoch_number(number));
    }
    relative(text, now).or_else(|| absolute(text.trim_start(), zone)).ok_or(EXPECTED.into())
}

/// A duration above zero, in nanoseconds.
pub fn parse_span(text: &str) -> Result<i64, String> {
    parse_duration(text).filter(|&span| span > 0).ok_or("expected a length of time such as 30s, 5m or 1h30m".into())
}

pub fn parse_zone(text: &str) -> Result<Tz, String> {
    let named =
        || chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(&text.replace(' ', "+")));
    text.parse().ok().or_else(named).ok_or("expected a time zone such as UTC or Europe/Lisbon".into())
}

/// A `+` that was not escaped in a URL arrives as a space, here and before an offset.
fn relative(text: &str, now: Time) -> Option<Time> {
    let distance = text.strip_prefix("now").unwrap_or(text);
    match distance.split_at_checked(1) {
        None if text == "now" => Some(now),
        Some(("-", duration)) => Some(now.saturating_sub(parse_duration(duration)?)),
        Some(("+" | " ", duration)) => Some(now.saturating_add(parse_duration(duration)?)),
        _ => None,
    }
}

pub(super) fn absolute(text: &str, zone: Tz) -> Option<Time> {
    let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}")).unwrap_or_default();
    if let Ok(time) = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc3339(&with_plus)) {
        return Some(clamped(time));
    }
    let formats = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"];
    let local = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&text.replace('T', " "), format).ok());
    from_local(
        local.or_else(|| Some(NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()?.and_time(NaiveTime::MIN)))?,
        zone,
    )
}

/// A local time that happens twice is the first; one that the clocks skip is the moment they do so.
pub fn from_local(local: NaiveDateTime, zone: Tz) -> Option<Time> {
    let minute = local.with_second(0)?.with_nanosecond(0)?;
    let later = (1..=48 * 60).filter_map(|minutes| minute.checked_add_signed(TimeDelta::minutes(minutes)));
    [local].into_iter().chain(later).find_map(|local| zone.from_local_datetime(&local).earliest()).map(clamped)
}

/// A bound beyond the years 1678 to 2262 selects the same readings as the nearest time there is.
fn clamped(time: DateTime<impl TimeZone>) -> Time {
    time.timestamp_nanos_opt().unwrap_or(if time.timestamp() < 0 { Time::MIN } else { Time::MAX })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::to_rfc3339;

    #[test]
    fn each_spelling_of_a_time_is_understood() {
        let now = 1_782_900_000_000_000_000;
        let read = |text| parse_time(text, parse_zone("europe/berlin").unwrap(), now).map(to_rfc3339);
        for (text, expected) in [
            ("now", "2026-07-01T10:00:00Z"),
            ("-1h30m", "2026-07-01T08:30:00Z"),
            ("now-7d", "2026-06-24T10:00:00Z"),
            (" 1h", "2026-07-01T11:00:00Z"),
            ("1782900000000", "2026-07-01T10:00:00Z"),
            ("2026-07-01", "2026-06-30T22:00:00Z"),
            ("2026-01-01 08:15", "2026-01-01T07:15:00Z"),
            ("2026-01-01T08:15:01.5", "2026-01-01T07:15:01.5Z"),
            ("2026-01-01T08:15:00 05:00", "2026-01-01T03:15:00Z"),
            ("2026-03-29 02:30:15", "2026-03-29T01:00:00Z"),
            ("9999-01-01", "2262-04-11T23:47:16.854775807Z"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
        }
        for text in ["", "yesterday", "15m", "01/02/2026", "2026-13-01"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
