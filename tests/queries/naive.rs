//! Each aggregate by its definition, from every reading at once.

use std::collections::BTreeMap;

use chrono::{Datelike, TimeZone};
use chrono_tz::Europe::Berlin;
use saltern::base::time::{HOUR, MINUTE, SECOND, Time};

/// One field of one series, with `None` for a value that is not a number.
pub type History = BTreeMap<Time, Option<f64>>;

pub const WIDTHS: [&str; 5] = ["", "20m", "1h", "1d", "1mo"];
pub const FUNCTIONS: [&str; 13] = [
    "count", "sum", "mean", "min", "max", "spread", "stddev", "median", "p90", "increase", "rate", "integral", "twmean",
];

/// In Berlin, whose offsets are whole hours.
fn bucket_start(every: &str, time: Time, from: Time) -> Time {
    let local = Berlin.timestamp_nanos(time);
    let midnight =
        |day| Berlin.with_ymd_and_hms(local.year(), local.month(), day, 0, 0, 0).unwrap().timestamp() * SECOND;
    match every {
        "20m" => time - time % (20 * MINUTE),
        "1h" => time - time % HOUR,
        "1d" => midnight(local.day()),
        "1mo" => midnight(1),
        _ => from,
    }
}

/// By the start of each bucket. Readings and the ends of the range are all at whole minutes.
pub fn aggregate(function: &str, every: &str, group: &[History], (from, to): (Time, Time)) -> BTreeMap<Time, f64> {
    let start = |time| bucket_start(every, time, from);
    let mut parts = BTreeMap::<Time, Vec<f64>>::new();
    for history in group {
        let numbers = history.range(..to).filter_map(|(&time, &number)| Some((time, number?)));
        let mut points: Vec<(Time, f64)> = numbers.filter(|point| point.0 >= from).collect();
        let before = history.range(..from).next_back().and_then(|(&time, &number)| Some((time, number?)));
        let mut add = |time, part| parts.entry(start(time)).or_default().push(part);
        match function {
            "count" => history.range(from..to).for_each(|(&time, _)| add(time, 1.0)),
            "increase" | "rate" => {
                let mut rises = BTreeMap::<Time, (f64, f64)>::new();
                for (earlier, &(time, value)) in before.or(points.first().copied()).iter().chain(&points).zip(&points) {
                    let (rise, seconds) = rises.entry(start(time)).or_default();
                    *rise += if value < earlier.1 { value } else { value - earlier.1 };
                    *seconds += ((time - earlier.0) / SECOND) as f64;
                }
                let part = |(rise, seconds)| if function == "rate" { rise / seconds } else { rise };
                rises.into_iter().filter(|it| part(it.1).is_finite()).for_each(|(time, rise)| add(time, part(rise)));
            }
            "integral" => {
                points.iter().for_each(|point| add(point.0, 0.0));
                for &[(t0, v0), (t1, v1)] in points.array_windows() {
                    let middle = |minute: Time| v0 + (v1 - v0) * (minute + MINUTE / 2 - t0) as f64 / (t1 - t0) as f64;
                    minutes(t0, t1).for_each(|minute| add(minute, middle(minute) * 60.0));
                }
            }
            "twmean" => {
                let Some(&(last, value)) = points.last() else { continue };
                points.push((minutes(last, to).find(|&minute| start(minute) != start(last)).unwrap_or(to), value));
                points.splice(..0, before.map(|(_, value)| (from, value)));
                for &[(t0, value), (t1, _)] in points.array_windows() {
                    minutes(t0, t1).for_each(|minute| add(minute, value));
                }
            }
            _ => points.iter().for_each(|&(time, value)| add(time, value)),
        }
    }
    parts.into_iter().map(|(start, parts)| (start, combine(function, parts))).filter(|it| !it.1.is_nan()).collect()
}

fn minutes(from: Time, to: Time) -> impl Iterator<Item = Time> {
    (from..to).step_by(MINUTE as usize)
}

fn combine(function: &str, mut parts: Vec<f64>) -> f64 {
    parts.sort_by(f64::total_cmp);
    let (count, sum, least, greatest) =
        (parts.len() as f64, parts.iter().sum::<f64>(), parts[0], parts[parts.len() - 1]);
    let quantile = |share: f64| {
        let place = (count - 1.0) * share;
        parts[place.floor() as usize] * (1.0 - place.fract()) + parts[place.ceil() as usize] * place.fract()
    };
    match function {
        "mean" | "twmean" => sum / count,
        "min" => least,
        "max" => greatest,
        "spread" => greatest - least,
        "stddev" => (parts.iter().map(|part| (part - sum / count).powi(2)).sum::<f64>() / (count - 1.0)).sqrt(),
        "median" => quantile(0.5),
        "p90" => quantile(0.9),
        _ => sum,
    }
}
