//! Why a call on rows failed.

use crate::query::filter::SyntaxError;
use crate::store;
use crate::table::TableError;

pub type Result<T> = std::result::Result<T, RowsError>;

/// Those that hold only a string without a sentence hold the table's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RowsError {
    #[error("table {0} does not exist")]
    UnknownTable(String),
    #[error("table {table} has no column family {family}")]
    UnknownFamily { table: String, family: String },
    #[error("table {0} is disabled")]
    Disabled(String),
    #[error("table {0} is enabled; disable it first")]
    Enabled(String),
    #[error("table {0} already exists")]
    Exists(String),
    /// Asking again will not help.
    #[error("{0}")]
    Invalid(String),
    /// The server is full or its disk has failed. A write that ends so may or may not have been stored.
    #[error("{0}")]
    Retryable(String),
}

impl RowsError {
    pub(super) fn unknown_family(table: &store::Table, family: &[u8]) -> RowsError {
        RowsError::UnknownFamily {
            table: table.name.clone(),
            family: family.escape_ascii().take(200).map(char::from).collect(),
        }
    }
}

pub(super) fn invalid<T>(why: impl Into<String>) -> Result<T> {
    Err(RowsError::Invalid(why.into()))
}

impl From<store::Error> for RowsError {
    fn from(error: store::Error) -> RowsError {
        match error {
            store::Error::Dropped { table } => RowsError::UnknownTable(table),
            error => RowsError::Retryable(error.to_string()),
        }
    }
}

impl From<TableError> for RowsError {
    fn from(error: TableError) -> RowsError {
        match error {
            TableError::Invalid(why) => RowsError::Invalid(why),
            TableError::Store(error) => error.into(),
        }
    }
}

impl From<SyntaxError> for RowsError {
    fn from(error: SyntaxError) -> RowsError {
        RowsError::Invalid(error.to_string())
    }
}
