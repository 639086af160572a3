//! Readings tables: schemas, rowkeys, the series catalog and the latest-value cache, on top of the store.

pub mod rowkey;
pub mod series;
