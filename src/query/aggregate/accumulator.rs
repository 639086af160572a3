//! The running state of one function in one bucket.

use std::cmp::Ordering;

use super::function::{Function, Outcome, Point};
use super::ranks::{self, Frequencies, Identity, Ranking, Sample, keep_best, keep_leaders};
use super::spans::Spans;
use super::sums::{Sum, Variance};
use crate::base::time::{Time, TimeRange};
use crate::base::value::Value;
use crate::query::scalar::{Number, Scalar};
use crate::store::{Header, KeyId, Summary};

/// It takes values in any order, unless its function [spans readings](Function::spans_readings).
///
/// ```
/// # use saltern::base::value::Value;
/// # use saltern::query::aggregate::*;
/// let mut sum = Accumulator::new(Function::Sum, false);
/// sum.add(10, 0, Value::Int(i64::MAX));
/// sum.add(20, 0, Value::Int(1));
/// assert_eq!(sum.finish(), Outcome::Value(Scalar::Int(1 << 63)));
/// ```
#[derive(Clone, Debug)]
pub struct Accumulator {
    function: Function,
    states_are_numbers: bool,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    Count(u64),
    Sum(Sum),
    Variance(Variance),
    Extremes { least: Option<Sample>, greatest: Option<Sample> },
    Edge(Option<Point>),
    Samples(Vec<Sample>),
    Frequencies(Frequencies),
    Spans(Box<Spans>),
}

impl Accumulator {
    pub fn new(function: Function, states_are_numbers: bool) -> Accumulator {
        use Function::*;
        let state = match function {
            Count => State::Count(0),
            Sum | Mean => State::Sum(Default::default()),
            Stddev => State::Variance(Variance::default()),
            Min | Max | Spread => State::Extremes { least: None, greatest: None },
            First | Last => State::Edge(None),
            Median | Quantile(_) | Percentile(_) | Top(_) | Bottom(_) => State::Samples(Vec::new()),
            Mode | Distinct => State::Frequencies(Frequencies::default()),
            Integral { .. } | TimeWeightedMean | Increase | Rate => State::Spans(Box::default()),
        };
        Accumulator { function, states_are_numbers, state }
    }

    /// `series` only comes back in a [`Point`], and tells where one series' readings end and the next one's begin.
    pub fn add(&mut self, time: Time, series: KeyId, value: Value) {
        self.add_all(series, [(time, value)].into_iter());
    }

    /// Adds values of one series, which are newest first.
    #[inline]
    pub(super) fn add_all<'a, I>(&mut self, series: KeyId, mut values: I)
    where
        I: DoubleEndedIterator<Item = (Time, Value<'a>)> + ExactSizeIterator + Clone,
    {
        let (function, states) = (self.function, self.states_are_numbers);
        let sample = move |(time, value)| Some(Sample { number: Number::of(value, states)?, time, series });
        let samples = values.clone().filter_map(sample);
        match &mut self.state {
            State::Count(count) => *count += values.len() as u64,
            State::Sum(sum) => {
                let mut part = Sum::default();
                samples.for_each(|sample| part.add(sample.number));
                sum.merge(part);
            }
            State::Variance(variance) => samples.for_each(|sample| variance.add(sample.number.float())),
            State::Extremes { least, greatest } => {
                if function != Function::Max {
                    keep_best(least, samples.clone(), Sample::cmp);
                }
                if function != Function::Min {
                    keep_best(greatest, samples, Sample::greatest_first);
                }
            }
            State::Edge(edge) => {
                let candidate = if function == Function::Last { values.next() } else { values.next_back() };
                candidate.into_iter().for_each(|(time, value)| keep_edge(edge, function, time, series, value));
            }
            State::Samples(kept) => {
                kept.extend(samples);
                trim(kept, function);
            }
            State::Frequencies(seen) => values.for_each(|(time, value)| seen.add(time, series, value, 1)),
            State::Spans(spans) => samples.rev().for_each(|sample| spans.add(function, sample)),
        }
    }

    /// Adds all the values of a chunk, for a count, sum, mean, minimum, maximum or spread.
    pub(super) fn add_summary(&mut self, time: Time, series: KeyId, header: &Header) {
        let (count, sample) = (header.count as u64, |number| Sample { number, time, series });
        let state = match (&self.state, header.summary) {
            (State::Count(_), _) => State::Count(count),
            (State::Sum(_), Some(Summary::Floats { sum, .. })) => State::Sum(Sum::of_floats(count, sum)),
            (State::Sum(_), Some(Summary::Integers { sum, .. })) => State::Sum(Sum::of_integers(count, sum)),
            _ => {
                let (least, greatest) = Number::bounds(header).unzip();
                State::Extremes { least: least.map(sample), greatest: greatest.map(sample) }
            }
        };
        self.merge(Accumulator { state, ..*self });
    }

    /// Adds the part of the span between two consecutive readings that is `within` this bucket.
    pub(super) fn add_span(&mut self, from: Sample, to: Sample, within: TimeRange) {
        if let State::Spans(spans) = &mut self.state {
            spans.add_span(self.function, from, to, within);
        }
    }

    /// Adds what another accumulator of the same function has taken.
    pub fn merge(&mut self, other: Accumulator) {
        match (&mut self.state, other.state) {
            (State::Count(count), State::Count(more)) => *count += more,
            (State::Sum(sum), State::Sum(more)) => sum.merge(more),
            (State::Variance(variance), State::Variance(more)) => variance.merge(more),
            (State::Extremes { least, greatest }, State::Extremes { least: low, greatest: high }) => {
                keep_best(least, low.into_iter(), Sample::cmp);
                keep_best(greatest, high.into_iter(), Sample::greatest_first);
            }
            (State::Edge(edge), State::Edge(Some(Point { time, series, value }))) => {
                keep_edge(edge, self.function, time, series, value.value());
            }
            (State::Samples(kept), State::Samples(more)) => {
                kept.extend(more);
                trim(kept, self.function);
            }
            (State::Frequencies(seen), State::Frequencies(more)) => seen.merge(more),
            (State::Spans(spans), State::Spans(more)) => spans.merge(self.function, *more),
            _ => {}
        }
    }

    /// The bytes that it uses, beside its own size.
    pub fn memory(&self) -> usize {
        match &self.state {
            State::Samples(kept) => kept.capacity() * size_of::<Sample>(),
            State::Frequencies(seen) => seen.bytes,
            State::Edge(Some(Point { value: Scalar::Text(text), .. })) => text.len(),
            State::Spans(_) => size_of::<Spans>(),
            _ => 0,
        }
    }

    /// [`Outcome::Nothing`] if it has had no value that it could use, even for a count.
    pub fn finish(self) -> Outcome {
        let value = |value: Option<Scalar>| value.map_or(Outcome::Nothing, Outcome::Value);
        match (self.state, self.function) {
            (State::Count(count), _) => value((count > 0).then_some(Scalar::Int(count.into()))),
            (State::Sum(sum), Function::Mean) => Outcome::float(sum.mean()),
            (State::Sum(sum), _) => value(sum.total()),
            (State::Variance(variance), _) => Outcome::float(variance.sample_deviation()),
            (State::Extremes { least, .. }, Function::Min) => Outcome::point(least.map(Sample::point)),
            (State::Extremes { greatest, .. }, Function::Max) => Outcome::point(greatest.map(Sample::point)),
            (State::Extremes { least, greatest }, _) => {
                value(greatest.zip(least).map(|(a, b)| a.number.minus(b.number)))
            }
            (State::Edge(edge), _) => Outcome::point(edge),
            (State::Samples(kept), function) => finish_samples(kept, function),
            (State::Frequencies(seen), Function::Mode) => value(seen.mode().map(|point| point.value)),
            (State::Frequencies(seen), _) => Outcome::points(seen.distinct()),
            (State::Spans(spans), function) => spans.finish(function),
        }
    }
}

fn keep_edge(edge: &mut Option<Point>, function: Function, time: Time, series: KeyId, value: Value) {
    let beats = |held: &Point| match time.cmp(&held.time) {
        Ordering::Equal => Identity::of(value) > Identity::of(held.value.value()),
        order => order.is_gt() == (function == Function::Last),
    };
    if edge.as_ref().is_none_or(beats) {
        *edge = Some(Point { time, series, value: value.into() });
    }
}

/// How many samples a function gives, and in which order, if it needs no others.
fn leaders(function: Function) -> Option<(usize, Ranking)> {
    match function {
        Function::Top(count) => Some((count, Sample::greatest_first)),
        Function::Bottom(count) => Some((count, Sample::cmp)),
        _ => None,
    }
}

/// Letting the list grow to twice its size first makes the cost per sample constant.
fn trim(samples: &mut Vec<Sample>, function: Function) {
    if let Some((count, ranking)) = leaders(function).filter(|&(count, _)| samples.len() / 2 > count) {
        keep_leaders(samples, count, ranking);
        samples.shrink_to(count * 4);
    }
}

fn finish_samples(mut samples: Vec<Sample>, function: Function) -> Outcome {
    if let Some((count, ranking)) = leaders(function) {
        keep_leaders(&mut samples, count, ranking);
        samples.sort_unstable_by(ranking);
        return Outcome::points(samples.into_iter().map(Sample::point).collect());
    }
    match function {
        Function::Percentile(percent) => Outcome::point(ranks::percentile(&mut samples, percent).map(Sample::point)),
        Function::Quantile(share) => Outcome::float(ranks::quantile(&mut samples, share)),
        _ => Outcome::float(ranks::quantile(&mut samples, 0.5)),
    }
}
