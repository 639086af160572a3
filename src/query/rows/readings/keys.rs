//! Between whole rowkeys and the store's runs and times.

use crate::base::time::{MILLISECOND, Time, TimeRange};
use crate::table::rowkey::rowkey;
use crate::table::series::{Series, unescape};

/// The digits of the reversed time.
pub const TIME_LEN: usize = 20;

pub fn time_digits(time: Time) -> [u8; TIME_LEN] {
    let (mut padded, mut digits) = ([b'0'; TIME_LEN], itoa::Buffer::new());
    let digits = digits.format(Time::MAX.abs_diff(time));
    padded[TIME_LEN - digits.len()..].copy_from_slice(digits.as_bytes());
    padded
}

pub fn timestamp_of(time: Time) -> i64 {
    time.div_euclid(MILLISECOND)
}

/// The times whose timestamps are in a range.
pub fn times_of(timestamps: TimeRange) -> TimeRange {
    let start = |timestamp: i128| timestamp * i128::from(MILLISECOND);
    let oldest = start(timestamps.oldest.into()).max(Time::MIN.into()).try_into();
    let newest = (start(i128::from(timestamps.newest) + 1) - 1).min(Time::MAX.into()).try_into();
    if let (Ok(oldest), Ok(newest)) = (oldest, newest) { TimeRange { oldest, newest } } else { TimeRange::EMPTY }
}

/// The times at which a run has rowkeys from `start` up to `end`. Either may be any bytes.
pub fn times_between(run: &[u8], start: &[u8], end: Option<&[u8]>) -> TimeRange {
    let Some(newest) = newest_from(run, start) else { return TimeRange::EMPTY };
    let before_end = end.and_then(|end| newest_from(run, end)).map_or(TimeRange::ALL, TimeRange::after);
    TimeRange { oldest: Time::MIN, newest }.intersect(before_end)
}

/// The newest time whose rowkey is not before `bound`. Those of all older times are not either.
fn newest_from(run: &[u8], bound: &[u8]) -> Option<Time> {
    let Some(digits) = bound.strip_prefix(run) else { return (bound < run).then_some(Time::MAX) };
    let is_from_bound = |time: &Time| &time_digits(*time)[..] >= digits;
    let oldest = Some(Time::MIN).filter(is_from_bound)?;
    let step =
        |time: Time, bit: u32| Some(time.wrapping_add_unsigned(1_u64 << bit)).filter(is_from_bound).unwrap_or(time);
    Some((0..Time::BITS).rev().fold(oldest, step))
}

/// The series and time that a rowkey names. If it is not their rowkey, the error says what is, with `now` for a
/// time that is missing.
pub fn parse(key: &[u8], salt_buckets: u16, now: Time) -> Result<(String, Time), String> {
    let shape = "the rowkey of a reading is salt|measurement,tag=value|reversed time";
    let key = str::from_utf8(key).map_err(|_| format!("{shape}, in UTF-8"))?;
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (series, digits) = match key.split('|').collect::<Vec<_>>()[..] {
        [_, series, digits] => (series, digits),
        [series, digits] if is_number(digits) => (series, digits),
        [_, series] | [series] => (series, ""),
        _ => return Err(format!("{shape}; write | within a name as %7C")),
    };
    let mut terms = series.split(',');
    let measurement = unescape(terms.next().unwrap_or_default());
    let tags = terms.map(|term| term.split_once('=').unwrap_or((term, "")));
    let mut tags = Vec::from_iter(tags.map(|(name, value)| (unescape(name), unescape(value))));
    let mut text = String::new();
    let series = Series::spell(&mut text, &measurement, &mut tags).map_err(|why| format!("{shape}, but {why}"))?;
    let time = digits.parse().ok().map(|reversed| Time::MAX.wrapping_sub_unsigned(reversed));
    let right = rowkey(series, salt_buckets, time.unwrap_or(now));
    match time {
        Some(time) if right == key => Ok((text, time)),
        Some(_) => Err(format!("{shape}: for this series and time it is {right}")),
        None => Err(format!("{shape}: for this series now it is {right}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bounds_select_the_times_whose_keys_are_between_them() {
        let times = [Time::MIN, -1, 0, 1, 1_700_000_000_000_000_000, Time::MAX - 1, Time::MAX];
        let keys = times.map(|time| [b"0a|m|", &time_digits(time)[..]].concat());
        let cuts = keys.iter().flat_map(|key| (0..=key.len()).step_by(5).map(|length| &key[..length]));
        let bounds = Vec::from_iter(cuts.flat_map(|cut| [&b""[..], b"\0", b"5", b"~"].map(|end| [cut, end].concat())));
        for (start, end) in bounds.iter().flat_map(|start| bounds.iter().step_by(7).map(move |end| (start, end))) {
            let range = times_between(b"0a|m|", start, Some(end));
            assert_eq!(times.map(|time| range.contains(time)), keys.each_ref().map(|key| start <= key && key < end));
        }
    }
}
