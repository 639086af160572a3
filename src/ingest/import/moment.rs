//! A date and a time of day, in any of the usual spellings.
//!
//! Separators carry little meaning, so the text is read as a run of numbers and words: three parts of a date, then
//! hour, minute and second. That also reads a time whose parts were columns, once they are joined by spaces.

use chrono::{Month, NaiveDate, NaiveTime, TimeDelta, Weekday};

use crate::base::time::SECOND;
use crate::ingest::payload::clock::Moment;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    #[value(alias = "dmy")]
    DayFirst,
    #[value(alias = "mdy")]
    MonthFirst,
}

#[derive(Clone, Copy, Default)]
struct Number {
    value: u32,
    digits: usize,
}

/// What a text says, before the order of its day and month is known.
#[derive(Default)]
pub struct Parts {
    /// The date's, without a month that has a name, and then the clock's.
    numbers: [Number; 6],
    count: usize,
    named_month: Option<u32>,
    nanoseconds: u32,
    is_afternoon: Option<bool>,
    offset_seconds: Option<i32>,
    has_dashed_date: bool,
    /// Whether the clock is written so that a dash after it must be the sign of an offset.
    has_plain_clock: bool,
}

impl Parts {
    pub fn scan(text: &str) -> Option<Parts> {
        let (mut parts, mut rest, mut before) = (Parts::default(), text, ' ');
        while let Some(first) = rest.chars().next() {
            let run = |is_part: fn(&u8) -> bool| rest.split_at(rest.bytes().take_while(is_part).count());
            let may_be_offset = parts.has_clock() && (parts.has_plain_clock || before == ' ');
            let token;
            (token, rest) = match first {
                '0'..='9' => run(u8::is_ascii_digit),
                'a'..='z' | 'A'..='Z' => run(u8::is_ascii_alphabetic),
                '+' | '-' if may_be_offset || first == '+' => {
                    parts.offset_seconds = Some(offset(rest)?);
                    break;
                }
                _ => rest.split_at(first.len_utf8()),
            };
            match first {
                '0'..='9' => parts.add_digits(token, before)?,
                'a'..='z' | 'A'..='Z' => parts.add_word(token)?,
                '-' => parts.has_dashed_date |= parts.count < parts.date_len(),
                ':' => parts.has_plain_clock = true,
                '/' | '.' | ',' | '_' | '年' | '月' | '日' => {}
                _ if first.is_whitespace() => {}
                _ => return None,
            }
            before = first;
        }
        (parts.count >= parts.date_len()).then_some(parts)
    }

    pub fn has_clock(&self) -> bool {
        self.count > self.date_len()
    }

    fn date_len(&self) -> usize {
        if self.named_month.is_some() { 2 } else { 3 }
    }

    fn add_digits(&mut self, digits: &str, before: char) -> Option<()> {
        let clock_count = self.count.checked_sub(self.date_len());
        match (clock_count, digits.len()) {
            (Some(3), len) if matches!(before, '.' | ',') => {
                let len = len.min(9);
                self.nanoseconds = digits[..len].parse::<u32>().ok()? * 10_u32.pow(9 - len as u32);
                Some(())
            }
            (None, 8 | 12 | 14) if self.count == 0 => {
                self.push(&digits[..4]).and_then(|()| self.push_pairs(&digits[4..]))
            }
            (Some(0), 4 | 6) => self.push_pairs(digits),
            // 10.5 would be half past ten, not five past.
            (Some(1..), 1) if matches!(before, '.' | ',') => None,
            (None, 1 | 2 | 4) | (Some(0..3), 1 | 2) => self.push(digits),
            _ => None,
        }
    }

    fn push_pairs(&mut self, digits: &str) -> Option<()> {
        self.has_plain_clock = true;
        (0..digits.len()).step_by(2).try_for_each(|at| self.push(&digits[at..at + 2]))
    }

    fn push(&mut self, digits: &str) -> Option<()> {
        *self.numbers.get_mut(self.count)? = Number { value: digits.parse().ok()?, digits: digits.len() };
        self.count += 1;
        Some(())
    }

    fn add_word(&mut self, word: &str) -> Option<()> {
        let is_any = |words: &[&str]| words.iter().any(|it| it.eq_ignore_ascii_case(word));
        if is_any(&["z", "utc", "gmt"]) {
            self.offset_seconds = Some(0);
        } else if is_any(&["am", "pm"]) {
            self.is_afternoon = Some(is_any(&["pm"]));
        } else if !is_any(&["t", "at", "st", "nd", "rd", "th"]) && word.parse::<Weekday>().is_err() {
            let month = if is_any(&["sept"]) { Month::September } else { word.parse().ok()? };
            (self.count < 3 && self.named_month.replace(month.number_from_month()).is_none()).then_some(())?;
        }
        Some(())
    }

    /// `None` if there is no such date or time. Most spellings give the same in either order.
    pub fn moment(&self, order: DateOrder) -> Option<Moment> {
        let local = self.date(order)?.and_time(NaiveTime::MIN).checked_add_signed(self.time_of_day()?)?;
        let Some(offset) = self.offset_seconds else { return Some(Moment::Local(local)) };
        let utc = local.checked_sub_signed(TimeDelta::nanoseconds(i64::from(offset) * SECOND))?;
        utc.and_utc().timestamp_nanos_opt().map(Moment::Instant)
    }

    /// Whether the date is two numbers and then a year.
    pub fn depends_on_order(&self) -> bool {
        self.named_month.is_none() && self.numbers[0].digits != 4
    }

    fn date(&self, order: DateOrder) -> Option<NaiveDate> {
        let [first, second, third, ..] = self.numbers;
        let (year, month, day) = match (self.named_month, order) {
            (Some(month), _) if first.digits == 4 => (first, month, second.value),
            (Some(month), _) => (second, month, first.value),
            (None, _) if first.digits == 4 => (first, second.value, third.value),
            // In 24-01-31 the year may as well come first.
            (None, _) if self.has_dashed_date && third.digits != 4 => return None,
            (None, DateOrder::DayFirst) => (third, second.value, first.value),
            (None, DateOrder::MonthFirst) => (third, first.value, second.value),
        };
        let century = match (year.digits, year.value) {
            (4, _) => 0,
            (2, 69..) => 1900,
            (2, _) => 2000,
            _ => return None,
        };
        NaiveDate::from_ymd_opt((century + year.value) as i32, month, day)
    }

    /// 24:00 is the end of a day, as hourly records often have it.
    fn time_of_day(&self) -> Option<TimeDelta> {
        let [hour, minute, second] = [0, 1, 2].map(|index| self.numbers[self.date_len() + index].value);
        let hour = match self.is_afternoon {
            Some(is_afternoon) => (hour <= 12).then_some(hour % 12 + if is_afternoon { 12 } else { 0 })?,
            None => hour,
        };
        let seconds = (hour * 60 + minute) * 60 + second;
        let is_valid = minute < 60 && second < 60 && (seconds, self.nanoseconds) <= (24 * 3_600, 0);
        TimeDelta::new(seconds.into(), self.nanoseconds).filter(|_| is_valid)
    }
}

/// `+01`, `-0530` or `+5:30` in seconds. A zone's name may follow.
fn offset(text: &str) -> Option<i32> {
    let (sign, digits) = text.split(' ').next()?.split_at_checked(1)?;
    let packed = || if digits.len() == 4 { digits.split_at_checked(2) } else { Some((digits, "0")) };
    let (hours, minutes) = digits.split_once(':').or_else(packed)?;
    let (hours, minutes) = (i32::from(hours.parse::<u8>().ok()?), i32::from(minutes.parse::<u8>().ok()?));
    (hours < 24 && minutes < 60).then_some((hours * 60 + minutes) * if sign == "-" { -60 } else { 60 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::to_rfc3339;

    fn read(text: &str) -> Option<String> {
        Some(match Parts::scan(text)?.moment(DateOrder::DayFirst)? {
            Moment::Instant(time) => to_rfc3339(time),
            Moment::Local(local) => local.to_string(),
        })
    }

    #[test]
    fn each_spelling_is_understood() {
        for text in [
            "2026-03-04 17:05",
            "2026/3/4 5:05:00 pm",
            "04.03.26 17.05",
            "4-Mar-26 17:05",
            "Wed, March 4th, 2026 at 5:05 PM",
            "20260304T170500",
            "202603041705",
            "2026-03-04_17-05-00",
            "2026 3 4 17 5",
            "2026年3月4日 17:05",
        ] {
            assert_eq!(read(text).as_deref(), Some("2026-03-04 17:05:00"), "{text}");
        }
        assert_eq!(read("2026 12 31 24").as_deref(), Some("2027-01-01 00:00:00"));
        for text in ["2026-03-04T17:05:00.25Z", "2026-03-04 12:05:00,250-05:00", "4 Mar 2026 22:35:00.25 GMT+0530"] {
            assert_eq!(read(text).as_deref(), Some("2026-03-04T17:05:00.25Z"), "{text}");
        }
    }

    #[test]
    fn what_is_unclear_is_no_time() {
        for text in [
            "",
            "17:05",
            "21.5",
            "1.2.3",
            "26-03-04",
            "2026-02-30",
            "2026-03-04 24:01",
            "2026-03-04 17:05 CET",
            "2026 3 4 10.5",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
