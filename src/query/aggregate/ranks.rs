//! The state of the functions that order values or tell them apart, and so must keep some or all of them.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;

use super::function::Point;
use crate::base::time::Time;
use crate::base::value::Value;
use crate::query::scalar::Number;
use crate::store::KeyId;

/// A number and where it came from. These sort by number, and then oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    pub number: Number,
    pub time: Time,
    pub series: KeyId,
}

impl Sample {
    pub fn point(self) -> Point {
        Point { time: self.time, series: self.series, value: self.number.value().into() }
    }

    #[inline]
    pub fn greatest_first(&self, other: &Sample) -> Ordering {
        other.number.cmp(&self.number).then((self.time, self.series).cmp(&(other.time, other.series)))
    }
}

pub type Ranking = fn(&Sample, &Sample) -> Ordering;

/// Keeps in `best` whichever of it and `samples` ranks first.
#[inline]
pub fn keep_best(
    best: &mut Option<Sample>,
    samples: impl Iterator<Item = Sample>,
    ranking: impl Fn(&Sample, &Sample) -> Ordering,
) {
    if let Some(sample) =
        samples.min_by(&ranking).filter(|it| best.as_ref().is_none_or(|best| ranking(it, best).is_lt()))
    {
        *best = Some(sample);
    }
}

/// Cuts `samples` down to the `count` that rank first, in no order.
pub fn keep_leaders(samples: &mut Vec<Sample>, count: usize, ranking: Ranking) {
    if samples.len() > count {
        samples.select_nth_unstable_by(count, ranking);
        samples.truncate(count);
    }
}

pub fn quantile(samples: &mut [Sample], share: f64) -> Option<f64> {
    let position = samples.len().checked_sub(1)? as f64 * share.clamp(0.0, 1.0);
    let (_, below, greater) = samples.select_nth_unstable(position as usize);
    let (below, above) = (below.number.float(), greater.iter().min().map(|above| above.number.float()));
    Some(above.filter(|_| position.fract() > 0.0).map_or(below, |above| below + (above - below) * position.fract()))
}

pub fn percentile(samples: &mut [Sample], percent: f64) -> Option<Sample> {
    let index = ((samples.len() as f64 * percent / 100.0 + 0.5) as usize).checked_sub(1)?;
    (index < samples.len()).then(|| *samples.select_nth_unstable(index).1)
}

/// Tells values apart and orders them. An integer and a float of equal value are the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    Bool(bool),
    Number(Number),
    Bytes(Box<[u8]>),
}

impl Identity {
    pub fn of(value: Value) -> Identity {
        match value {
            Value::Bool(flag) => Identity::Bool(flag),
            _ => Number::of(value, false).map_or_else(|| Identity::Bytes(value.to_parts().1.into()), Identity::Number),
        }
    }
}

/// How often each value has appeared, and where it first did.
#[derive(Clone, Debug, Default)]
pub struct Frequencies {
    seen: BTreeMap<Identity, (u64, Point)>,
    pub bytes: usize,
}

impl Frequencies {
    pub fn add(&mut self, time: Time, series: KeyId, value: Value, count: u64) {
        let point = || Point { time, series, value: value.into() };
        let (total, first) = self.seen.entry(Identity::of(value)).or_insert_with(|| {
            self.bytes += 2 * (size_of::<(Identity, u64, Point)>() + value.to_parts().1.len());
            (0, point())
        });
        *total += count;
        if (time, series) < (first.time, first.series) {
            *first = point();
        }
    }

    pub fn merge(&mut self, other: Frequencies) {
        for (count, first) in other.seen.into_values() {
            self.add(first.time, first.series, first.value.value(), count);
        }
    }

    pub fn mode(self) -> Option<Point> {
        let rank = |(count, first): &(u64, Point)| (Reverse(*count), (*count > 1).then_some(first.time));
        self.seen.into_values().min_by_key(rank).map(|(_, first)| first)
    }

    pub fn distinct(self) -> Vec<Point> {
        let mut points: Vec<Point> = self.seen.into_values().map(|(_, first)| first).collect();
        points.sort_by_key(|point| point.time);
        points
    }
}
