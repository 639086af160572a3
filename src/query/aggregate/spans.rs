//! The state of the functions that look at the spans between consecutive readings of a series.

use super::function::{Function, Outcome};
use super::ranks::Sample;
use super::sums::Sum;
use crate::base::time::{SECOND, TimeRange};
use crate::query::scalar::Number;
use crate::store::KeyId;

#[derive(Clone, Debug, Default)]
pub struct Spans {
    /// Of areas, or of a counter's rises.
    sum: Sum,
    nanoseconds: f64,
    /// A rate is worked out for one series at a time: this one, and the sum for those before it.
    series: KeyId,
    earlier_rates: Option<f64>,
    /// The sample last given to [`Spans::add`].
    previous: Option<Sample>,
}

impl Spans {
    /// Takes a series' samples, oldest first.
    pub fn add(&mut self, function: Function, sample: Sample) {
        let previous = self.previous.replace(sample).filter(|previous| previous.series == sample.series);
        self.add_span(function, previous.unwrap_or(sample), sample, TimeRange::ALL);
    }

    /// Adds the part of a span that is `within` a bucket. A series' first sample is a span from itself to itself.
    pub fn add_span(&mut self, function: Function, from: Sample, to: Sample, within: TimeRange) {
        let (start, end) = (from.time.max(within.oldest), to.time.min(within.newest.saturating_add(1)));
        let (length, whole_length) = (end.abs_diff(start) as f64, to.time.abs_diff(from.time) as f64);
        match function {
            Function::Integral { .. } => {
                let middle = (start.abs_diff(from.time) as f64 + length / 2.0) / whole_length.max(1.0);
                let height = from.number.float() + (to.number.float() - from.number.float()) * middle;
                self.sum.add(Number::Float(height * length));
            }
            Function::TimeWeightedMean => {
                self.sum.add(Number::Float(from.number.float() * length));
                self.nanoseconds += length;
            }
            _ => {
                if function == Function::Rate && std::mem::replace(&mut self.series, to.series) != to.series {
                    self.settle_rate();
                }
                self.sum.merge(rise(from.number, to.number));
                self.nanoseconds += whole_length;
            }
        }
    }

    fn settle_rate(&mut self) {
        let (sum, nanoseconds) = (std::mem::take(&mut self.sum), std::mem::take(&mut self.nanoseconds));
        if nanoseconds > 0.0 {
            *self.earlier_rates.get_or_insert(0.0) += sum.float() / (nanoseconds / SECOND as f64);
        }
    }

    /// The two must be of different series.
    pub fn merge(&mut self, function: Function, mut other: Spans) {
        if function == Function::Rate {
            other.settle_rate();
            self.earlier_rates = self.earlier_rates.into_iter().chain(other.earlier_rates).reduce(|a, b| a + b);
        }
        self.sum.merge(other.sum);
        self.nanoseconds += other.nanoseconds;
    }

    pub fn finish(mut self, function: Function) -> Outcome {
        match function {
            Function::Integral { unit } => Outcome::float((self.sum.count > 0).then(|| self.sum.float() / unit as f64)),
            Function::TimeWeightedMean => {
                Outcome::float((self.nanoseconds > 0.0).then(|| self.sum.float() / self.nanoseconds))
            }
            Function::Rate => {
                self.settle_rate();
                Outcome::float(self.earlier_rates)
            }
            _ => self.sum.total().map_or(Outcome::Nothing, Outcome::Value),
        }
    }
}

/// A counter that falls has been reset, and has since risen from zero.
fn rise(from: Number, to: Number) -> Sum {
    let from = if to < from { Number::Int(0) } else { from };
    match to.whole().zip(from.whole()) {
        Some((to, from)) => Sum::of_integers(1, to - from),
        None => Sum::of_floats(1, to.float() - from.float()),
    }
}
