//! Questions to a readings table: which series, their latest values, ranges, aggregates and gaps, and deletes.
//!
//! A request's parameters become a [`Plan`]. An [`Answer`] carries it out one bounded step at a time, and [`Results`]
//! turns the steps into chunks of bytes. Nothing is held between steps, so a stalled reader holds up nobody.

pub mod aggregate;
mod bucketed;
mod condition;
mod delete;
mod each;
pub mod filter;
pub mod format;
mod gaps;
mod grouping;
pub mod influxql;
mod latest;
mod meter;
mod parallel;
mod parameters;
mod passing;
mod plan;
mod range;
mod results;
pub mod rows;
pub mod scalar;
mod search;
pub mod selector;
mod series;
mod tail;
pub mod time_text;

pub use bucketed::{Bucketed, Bucketing};
pub use delete::Deletion;
pub use gaps::Gaps;
pub use latest::LatestValues;
pub use meter::Meter;
pub use parameters::Parameters;
pub use plan::{Plan, parse_names};
pub use range::Range;
pub use results::{Answer, Chunks, Output, Results};
pub use search::Search;
pub use series::SeriesList;
pub use tail::Tail;

use crate::table::TableError;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    /// Says what is wrong with the request, and what would be right.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The same request may succeed later.
    #[error("{0}")]
    Busy(String),
    #[error(transparent)]
    Store(#[from] crate::store::Error),
}

impl From<TableError> for QueryError {
    fn from(error: TableError) -> QueryError {
        match error {
            TableError::Invalid(why) => QueryError::Invalid(why),
            TableError::Store(error) => error.into(),
        }
    }
}

pub type Result<T> = std::result::Result<T, QueryError>;
