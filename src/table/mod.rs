//! Readings tables: schemas, rowkeys, the series catalog and the latest-value cache, on top of the store.

mod arrivals;
mod catalog;
mod crowding;
mod database;
mod destination;
mod latest;
mod notes;
mod outline;
mod readings;
pub mod rowkey;
pub mod series;
pub mod settings;
mod spellings;
mod tag_index;
pub mod template;
mod writer;

pub use arrivals::{Arrival, Follower};
pub use catalog::{FieldKinds, SeriesRef};
pub use database::{DEFAULT_TABLE, Database, TableError};
pub use destination::Destination;
pub use latest::LatestCell;
pub use notes::Notes;
pub use readings::Readings;
pub use spellings::Fingerprint;
pub use writer::{Names, Spelling, Writer};
