//! The parameters that turn a range into aggregates: `every`, `agg`, `fill` and `by`.

use chrono_tz::Tz;

use crate::base::time::{DAY, SECOND};
use crate::query::aggregate::{Buckets, Fill, Function, Scalar};
use crate::query::plan::parse_names;
use crate::query::time_text::parse_span;
use crate::query::{Parameters, QueryError, Result};

const FUNCTIONS: [(&str, Function); 15] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("mean", Function::Mean),
    ("avg", Function::Mean),
    ("min", Function::Min),
    ("max", Function::Max),
    ("first", Function::First),
    ("last", Function::Last),
    ("spread", Function::Spread),
    ("stddev", Function::Stddev),
    ("median", Function::Median),
    ("mode", Function::Mode),
    ("twmean", Function::TimeWeightedMean),
    ("increase", Function::Increase),
    ("rate", Function::Rate),
];

/// 1970 began on a Thursday.
const FIRST_MONDAY: i64 = 4 * DAY;

pub struct Bucketing {
    pub(super) buckets: Buckets,
    /// Each with its name as it was given.
    pub(super) functions: Vec<(String, Function)>,
    /// `None` leaves empty buckets out.
    pub(super) fill: Option<Fill>,
    /// `None` keeps each series apart.
    pub(super) by: Option<Vec<String>>,
}

impl Bucketing {
    /// `None` if the request is for the readings themselves.
    pub fn take(parameters: &mut Parameters, zone: Tz) -> Result<Option<Bucketing>> {
        let buckets = parameters.take("every", |text| parse_every(text, zone))?;
        let functions = parameters.take("agg", parse_functions)?;
        let fill = parameters.take("fill", parse_fill)?.flatten();
        let by = parameters.take("by", |text| if text.is_empty() { Ok(Vec::new()) } else { parse_names(text) })?;
        if fill.is_some() && buckets.is_none() {
            return Err(QueryError::Invalid("fill needs buckets to fill; add every, such as every=5m".into()));
        } else if buckets.is_none() && functions.is_none() {
            let refusal = || QueryError::Invalid("by groups aggregates; add agg or every, such as agg=mean".into());
            return by.map_or(Ok(None), |_| Err(refusal()));
        }
        Ok(Some(Bucketing {
            buckets: buckets.unwrap_or(Buckets::One),
            functions: functions.unwrap_or_else(|| vec![("mean".into(), Function::Mean)]),
            fill,
            by: by.filter(|tags| *tags != ["*"]),
        }))
    }
}

fn parse_every(text: &str, zone: Tz) -> std::result::Result<Buckets, String> {
    let (count, unit) = text.split_at(text.find(|character: char| !character.is_ascii_digit()).unwrap_or(0));
    let months_each = match unit.trim() {
        "mo" | "M" | "month" | "months" => 1,
        "y" | "year" | "years" => 12,
        unit => {
            let width = parse_span(text).map_err(|_| "expected a width such as 10s, 5m, 1h, 1d, 1w, 1mo or 1y")?;
            let offset = if matches!(unit, "w" | "week" | "weeks") { FIRST_MONDAY } else { 0 };
            return Ok(Buckets::Fixed { width, offset, zone });
        }
    };
    let count = count.parse::<u16>().ok().filter(|&count| count > 0).ok_or("expected a count above 0, as in 3mo")?;
    Ok(Buckets::Months { count: u32::from(count) * months_each, zone })
}

fn parse_functions(text: &str) -> std::result::Result<Vec<(String, Function)>, String> {
    let expected = |name: &str| {
        let names = FUNCTIONS.map(|function| function.0).join(", ");
        format!("{name:?} is not a function; there are {names}, integral, integral:1h and percentiles such as p95")
    };
    let names = parse_names(text).map_err(|_| expected(""))?;
    names
        .into_iter()
        .map(|name| parse_function(&name.to_ascii_lowercase()).ok_or_else(|| expected(&name)).map(|it| (name, it)))
        .collect()
}

fn parse_function(name: &str) -> Option<Function> {
    if let Some(percent) = name.strip_prefix('p') {
        let percent = percent.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
        return percent.map(|percent: f64| Function::Quantile(percent / 100.0));
    }
    match name.split_once(':') {
        Some(("integral", unit)) => Some(Function::Integral { unit: parse_span(unit).ok()? }),
        None if name == "integral" => Some(Function::Integral { unit: SECOND }),
        _ => FUNCTIONS.iter().find(|function| function.0 == name).map(|function| function.1),
    }
}

fn parse_fill(text: &str) -> std::result::Result<Option<Fill>, String> {
    if let Some(age) = text.strip_prefix("previous:") {
        return Ok(Some(Fill::Previous { carried: None, max_age: parse_span(age)?.unsigned_abs() }));
    }
    Ok(Some(match text {
        "none" => return Ok(None),
        "null" => Fill::Null,
        "previous" => Fill::PREVIOUS,
        "linear" => Fill::Linear,
        _ => {
            let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float);
            let number = text.parse().ok().map(Scalar::Int).or_else(float);
            Fill::Value(number.ok_or("expected none, null, previous, previous:2h, linear or a number")?)
        }
    }))
}
