//! Gives a value to the buckets that have none.

use super::{Bucket, Outcome, Scalar};
use crate::base::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    Null,
    Value(Scalar),
    /// The last result before the bucket, or else the one `carried` in from before the range, provided that its newest
    /// reading was at most `max_age` before the bucket's start.
    Previous {
        carried: Option<Bucket>,
        max_age: u64,
    },
    /// A float on the line between the results on either side.
    Linear,
}

impl Fill {
    /// Every previous result, however old, but none from before the range.
    pub const PREVIOUS: Fill = Fill::Previous { carried: None, max_age: u64::MAX };

    /// A bucket for each of `starts`. Both they and `column` are oldest first.
    pub fn apply<'a>(&'a self, column: &'a [Bucket], starts: &'a [Time]) -> impl Iterator<Item = Bucket> + 'a {
        starts.iter().map(move |&start| Bucket { start, newest: start, outcome: self.outcome(column, start) })
    }

    /// The result of the bucket at `start`: its own if `column` has one.
    pub fn outcome(&self, column: &[Bucket], start: Time) -> Outcome {
        let (before, rest) = column.split_at(column.partition_point(|bucket| bucket.start < start));
        let filled = match (self, rest.first()) {
            (_, Some(own)) if own.start == start => return own.outcome.clone(),
            (Fill::Null, _) => None,
            (Fill::Value(value), _) => Some(value.clone()),
            (Fill::Previous { carried, max_age }, _) => {
                let is_fresh = |previous: &&Bucket| start.max(previous.newest).abs_diff(previous.newest) <= *max_age;
                before.last().or(carried.as_ref()).filter(is_fresh).and_then(|it| it.outcome.scalar().cloned())
            }
            (Fill::Linear, next) => before.last().zip(next).and_then(|(from, to)| between(from, to, start)),
        };
        filled.map_or(Outcome::Nothing, Outcome::Value)
    }
}

fn between(from: &Bucket, to: &Bucket, start: Time) -> Option<Scalar> {
    let (first, last) = (from.outcome.scalar()?.float()?, to.outcome.scalar()?.float()?);
    let share = start.abs_diff(from.start) as f64 / to.start.abs_diff(from.start) as f64;
    Some(Scalar::Float(first + (last - first) * share))
}
