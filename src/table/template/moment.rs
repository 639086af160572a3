//! The ways to write a time into a rowkey. Each has a fixed width from 1970 on, so that keys sort by it.

use std::fmt::Write;

use chrono::format::{Item, StrftimeItems};
use chrono::{Offset, TimeZone};
use chrono_tz::Tz;

use crate::base::time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND, Time};

const YEAR: i64 = 366 * DAY;

/// The pieces of a formatted time, largest first.
const PIECES: [(&str, i64, &str); 9] = [
    ("%Y", YEAR, "year"),
    ("%m", 31 * DAY, "month"),
    ("%d", DAY, "day"),
    ("%H", HOUR, "hour"),
    ("%M", MINUTE, "minute"),
    ("%S", SECOND, "second"),
    ("%3f", MILLISECOND, "millisecond"),
    ("%6f", MICROSECOND, "microsecond"),
    ("%9f", 1, "nanosecond"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Moment {
    Formatted(Format),
    /// A count of this many nanoseconds.
    Epoch(i64),
    /// 2^63 - 1 minus that count.
    Reversed(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Format {
    text: String,
    items: Vec<Item<'static>>,
}

/// The nanoseconds in the unit of an epoch time.
pub fn unit(name: &str) -> Option<i64> {
    Some(match name {
        "s" => SECOND,
        "ms" | "" => MILLISECOND,
        "us" => MICROSECOND,
        "ns" => 1,
        _ => return None,
    })
}

impl Moment {
    pub fn formatted(text: &str) -> Option<Moment> {
        let is_known = |(at, _)| PIECES.iter().any(|(piece, ..)| text[at..].starts_with(piece));
        let is_valid = text.contains('%') && text.match_indices('%').all(is_known);
        let items = StrftimeItems::new(text).parse_to_owned().ok().filter(|_| is_valid)?;
        Some(Moment::Formatted(Format { text: text.into(), items }))
    }

    pub fn write(&self, time: Time, zone: Tz, key: &mut String) {
        _ = match self {
            Moment::Formatted(format) => {
                zone.timestamp_nanos(time).naive_local().format_with_items(format.items.iter()).write_to(key)
            }
            Moment::Epoch(unit) => write!(key, "{:0digits$}", time / unit, digits = 19 - unit.ilog10() as usize),
            Moment::Reversed(unit) => write!(key, "{:019}", i64::MAX - time / unit),
        };
    }
}

/// The shortest span that these tell apart together. A piece counts only if all larger ones are there.
pub fn resolution<'a>(moments: impl Iterator<Item = &'a Moment> + Clone) -> Option<i64> {
    let has = |piece| moments.clone().any(|it| matches!(it, Moment::Formatted(format) if format.text.contains(piece)));
    let whole = PIECES.iter().take_while(|(piece, span, _)| *span < SECOND || has(*piece));
    let counts = moments.clone().filter_map(|moment| match moment {
        Moment::Epoch(unit) | Moment::Reversed(unit) => Some(*unit),
        Moment::Formatted(_) => None,
    });
    whole.filter(|(piece, ..)| has(*piece)).map(|(_, span, _)| *span).chain(counts).min()
}

pub fn name_of(resolution: i64) -> &'static str {
    PIECES.iter().find(|(_, span, _)| *span <= resolution).map_or("", |(.., name)| name)
}

/// Whether a zone has summer time, by the last rules that it has made.
pub fn repeats_an_hour(zone: Tz) -> bool {
    let offset = |month| zone.with_ymd_and_hms(2035, month, 15, 12, 0, 0).single().map(|time| time.offset().fix());
    (2..=12).any(|month| offset(month) != offset(1))
}
