//! The times of one file's rows: their notation, the order of day and month, and their zone.

use std::str::FromStr;

use anyhow::Result;
use chrono::{DateTime, MappedLocalTime, NaiveDateTime, TimeZone};
use chrono_tz::Tz;
use hashbrown::HashMap;

use super::moment::{DateOrder, Parts};
use super::{Options, Question, Sink};
use crate::base::time::{DAY, MILLISECOND, Time};
use crate::ingest::payload::clock::{Moment, TimeFormat, parse_epoch};

const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];
/// The day number that spreadsheets give to 1970-01-01.
const SPREADSHEET_EPOCH: f64 = 25_569.0;

/// The value of `--time-format`.
#[derive(Clone, Debug)]
pub enum Notation {
    Format(TimeFormat),
    SpreadsheetDays,
}

impl FromStr for Notation {
    type Err = String;

    fn from_str(text: &str) -> Result<Notation, String> {
        if text == "excel" { Ok(Notation::SpreadsheetDays) } else { text.to_owned().try_into().map(Notation::Format) }
    }
}

pub struct Times {
    notation: Option<Notation>,
    zone: Tz,
    order: Option<DateOrder>,
    /// The last local time that was not in an hour which the clocks repeat.
    last_plain: Option<Time>,
    /// Within such an hour: each series' last local time, and whether it is passing through for the second time.
    repeats: HashMap<Vec<u8>, (NaiveDateTime, bool)>,
}

impl Times {
    pub fn new(options: &Options) -> Times {
        let (notation, zone) = (options.time_format.clone(), options.tz.unwrap_or(Tz::UTC));
        Times { notation, zone, order: options.dates, last_plain: None, repeats: HashMap::new() }
    }

    /// Whether `text` is a time in one order or the other.
    pub fn is_time(&self, text: &str) -> bool {
        ORDERS.into_iter().any(|order| self.moment(text, order).is_some())
    }

    /// Takes the order from a date that is possible in only one. Returns whether the date is still in doubt.
    pub fn learn(&mut self, text: &str) -> bool {
        match self.both_ways(text) {
            Some([Some(_), None]) => self.order = Some(DateOrder::DayFirst),
            Some([None, Some(_)]) => self.order = Some(DateOrder::MonthFirst),
            Some([one, other]) => return one != other,
            None => {}
        }
        false
    }

    /// Asks for the order if `text` depends on it and nothing has shown it.
    pub fn settle(&mut self, text: &str, line: u64, sink: &mut impl Sink) -> Result<()> {
        if self.learn(text)
            && let Some([Some(one), Some(other)]) = self.both_ways(text)
        {
            let answers = [("day-first", day_of(one)), ("month-first", day_of(other))];
            self.order = Some(ORDERS[sink.ask(Question { line, value: text, option: "--dates", answers })?]);
        }
        Ok(())
    }

    /// `None` unless the order is still open and matters to the spelling.
    fn both_ways(&self, text: &str) -> Option<[Option<Moment>; 2]> {
        if self.order.is_some() || self.notation.is_some() || starts_with_year(text) {
            return None;
        }
        let parts = Parts::scan(text).filter(Parts::depends_on_order)?;
        Some(ORDERS.map(|order| parts.moment(order)))
    }

    pub fn describe(&self) -> String {
        let order = match self.order {
            Some(DateOrder::DayFirst) => "day first, ",
            Some(DateOrder::MonthFirst) => "month first, ",
            None => "",
        };
        format!("{order}in {} where no zone is stated", self.zone)
    }

    pub fn read(&mut self, text: &str, series: &[u8]) -> Result<Time, String> {
        match self.moment(text, self.order.unwrap_or(DateOrder::DayFirst)) {
            Some(Moment::Instant(time)) => Ok(time),
            Some(Moment::Local(local)) => self.localise(local, series),
            None => Err(self.complaint(text)),
        }
    }

    pub fn complaint(&self, text: &str) -> String {
        let advice = match text.parse::<f64>() {
            _ if text.trim().is_empty() => return "the row has no time".into(),
            _ if self.notation.is_some() => "does not fit --time-format",
            _ if self.is_time(text) => "has its day and month in another order than the rest of the file",
            Ok(20_000.0..80_000.0) => "may be a spreadsheet's day number; if so, give --time-format excel",
            Ok(_) => "is a number of unclear meaning; give --time-format s, ms, us, ns or a pattern",
            Err(_) => "is not a date and time; if it is one, describe it with --time-format",
        };
        format!("the time \"{text:.60}\" {advice}")
    }

    fn moment(&self, text: &str, order: DateOrder) -> Option<Moment> {
        match &self.notation {
            Some(Notation::Format(format)) => format.read(text),
            Some(Notation::SpreadsheetDays) => from_day_number(text),
            // 2026030417 is an hour in 2026 as likely as a second in 2034.
            None if text.len() == 10 && text.starts_with("20") && text.parse::<u32>().is_ok() => None,
            None => Parts::scan(text)
                .and_then(|parts| parts.moment(order))
                .or_else(|| parse_epoch(text).map(Moment::Instant)),
        }
    }

    fn localise(&mut self, local: NaiveDateTime, series: &[u8]) -> Result<Time, String> {
        let in_range = |time: DateTime<Tz>| time.timestamp_nanos_opt().ok_or("the time is not between 1678 and 2262");
        match self.zone.from_local_datetime(&local) {
            MappedLocalTime::Single(time) => {
                self.repeats.clear();
                Ok(*self.last_plain.insert(in_range(time)?))
            }
            MappedLocalTime::Ambiguous(early, late) => {
                Ok(self.choose_pass(local, [in_range(early)?, in_range(late)?], series))
            }
            MappedLocalTime::None => Err(format!("the clocks of {} skipped {local}; is --tz right?", self.zone)),
        }
    }

    /// When the clocks go back, an hour comes twice. A series is in its second pass once its times have stepped back.
    fn choose_pass(&mut self, local: NaiveDateTime, [early, late]: [Time; 2], series: &[u8]) -> Time {
        let is_newest_first = self.last_plain.is_some_and(|last| (late..late + DAY).contains(&last));
        let steps_back = |last| if is_newest_first { local >= last } else { local <= last };
        let is_second = self.repeats.get(series).is_some_and(|&(last, is_second)| is_second || steps_back(last));
        self.repeats.insert(series.to_vec(), (local, is_second));
        if is_second == is_newest_first { early } else { late }
    }
}

fn starts_with_year(text: &str) -> bool {
    text.bytes().take(4).all(|byte| byte.is_ascii_digit())
}

/// A day number has too few digits to mean less than a millisecond, and mostly means a whole second.
fn from_day_number(text: &str) -> Option<Moment> {
    let days = text.replace(',', ".").parse::<f64>().ok().filter(|days| days.is_finite())?;
    let milliseconds = ((days - SPREADSHEET_EPOCH) * (DAY / MILLISECOND) as f64).round();
    Some(Moment::Local(DateTime::from_timestamp_millis(milliseconds as i64)?.naive_utc()))
}

fn day_of(moment: Moment) -> String {
    let local = match moment {
        Moment::Instant(time) => DateTime::from_timestamp_nanos(time).naive_utc(),
        Moment::Local(local) => local,
    };
    local.format("%-d %B %Y").to_string()
}
