//! How a statement hands over its answer.

use std::borrow::Cow;

use chrono_tz::Tz;

use super::Result;
use super::datum::Datum;
use crate::base::time::Time;

/// A statement in progress.
pub trait Steps: Send {
    /// Writes a bounded part of the answer, and says whether there is more.
    fn step(&mut self, sink: &mut dyn Sink) -> Result<bool>;
}

/// What a series of the answer starts with.
pub struct Heading<'a> {
    /// It may be empty.
    pub name: &'a str,
    pub tag_keys: &'a [String],
    pub tag_values: &'a [Cow<'a, str>],
    /// The time's is first, if rows have one.
    pub columns: &'a [String],
    pub zone: Tz,
}

pub trait Sink {
    /// It is called only for a series that has a row.
    fn start_series(&mut self, heading: Heading) -> Result<()>;

    fn row(&mut self, time: Option<Time>, values: &[Datum]) -> Result<()>;

    /// Whether a step should stop for now.
    fn is_full(&self) -> bool;
}
