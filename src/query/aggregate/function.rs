//! The aggregate functions, and what they give.

use crate::base::time::Time;
use crate::query::scalar::Scalar;
use crate::store::KeyId;

/// `Count`, `First`, `Last`, `Mode` and `Distinct` take values of any kind. The others pass over all but numbers.
///
/// Of equal values a selector takes the oldest, and of values at one time the greatest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Count,
    /// Exact for integers. One float makes it a float.
    Sum,
    Mean,
    Min,
    Max,
    First,
    Last,
    Spread,
    /// Of a sample: it divides by one less than the count, and so needs two values.
    Stddev,
    Median,
    /// From 0 to 1, interpolating between the two nearest values.
    Quantile(f64),
    /// From 0 to 100: selects the value whose rank, counted from 1, is nearest to that share of the count, if any is.
    Percentile(f64),
    /// The most frequent value, and of those the first to appear. If none is repeated, the least.
    Mode,
    /// Each value's first appearance, oldest first.
    Distinct,
    /// The greatest few, greatest first.
    Top(usize),
    Bottom(usize),
    /// The area under straight lines between each series' readings, with time counted in `unit` nanoseconds.
    Integral {
        unit: i64,
    },
    /// Each value weighs as much as the time for which it held.
    TimeWeightedMean,
    /// The rise of counters. A fall is a reset to zero, and each rise counts in the bucket of the reading that shows it.
    Increase,
    /// Each counter's increase per second, added up.
    Rate,
}

impl Function {
    /// Whether it looks at pairs of consecutive readings of a series, and so needs them oldest first.
    pub fn spans_readings(self) -> bool {
        matches!(self, Function::Integral { .. } | Function::TimeWeightedMean | Function::Increase | Function::Rate)
    }

    pub fn takes_any_kind(self) -> bool {
        matches!(self, Function::Count | Function::First | Function::Last | Function::Mode | Function::Distinct)
    }
}

/// A value that a function selected, and where it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub time: Time,
    pub series: KeyId,
    pub value: Scalar,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Nothing,
    Value(Scalar),
    /// Of `Min`, `Max`, `First`, `Last` and `Percentile`.
    Point(Point),
    /// Of `Distinct`, `Top` and `Bottom`. Never empty.
    Points(Vec<Point>),
}

impl Outcome {
    /// The value, if there is just one.
    pub fn scalar(&self) -> Option<&Scalar> {
        match self {
            Outcome::Value(value) | Outcome::Point(Point { value, .. }) => Some(value),
            Outcome::Nothing | Outcome::Points(_) => None,
        }
    }

    pub(super) fn float(float: Option<f64>) -> Outcome {
        float.map_or(Outcome::Nothing, |float| Outcome::Value(Scalar::Float(float)))
    }

    pub(super) fn point(point: Option<Point>) -> Outcome {
        point.map_or(Outcome::Nothing, Outcome::Point)
    }

    pub(super) fn points(points: Vec<Point>) -> Outcome {
        if points.is_empty() { Outcome::Nothing } else { Outcome::Points(points) }
    }
}
