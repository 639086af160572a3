//! A readings table as rows: one for each reading, under its whole rowkey, with a cell of text for each field.
//!
//! The store keeps a series' key once and its times as a column, so rowkeys are spelled only here, as they are read.

mod keys;
mod source;
mod text;
mod write;

use std::sync::Arc;

pub use source::drain;

use super::error::{Result, RowsError};
use crate::store::Table;
use crate::table::{Database, Readings};

/// Fails if the table has been dropped, even if another now has its name.
pub fn of(database: &Database, table: &Table) -> Result<Arc<Readings>> {
    let readings = database.table(&table.name).filter(|readings| std::ptr::eq(&*readings.store, table));
    readings.ok_or_else(|| RowsError::UnknownTable(table.name.clone()))
}
