//! What can go wrong in the store.

use std::io;

use bytesize::ByteSize;

pub type Result<T> = std::result::Result<T, Error>;

/// It is `Clone` because one failed group commit fails every write in the group.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("cannot use {file}: {cause}")]
    Io { file: String, cause: String },
    #[error("{file} is damaged at byte {offset}")]
    Damaged { file: String, offset: u64 },
    #[error("{file} is in format {version}, which needs a newer Saltern")]
    NewerFormat { file: String, version: u32 },
    #[error("{file} is missing")]
    Missing { file: String },
    #[error("the disk is full: {free} is free, and {reserve} is kept for deletes and compactions")]
    DiskFull { free: ByteSize, reserve: ByteSize },
    #[error("the data has reached its size cap of {cap}")]
    OverCap { cap: ByteSize },
    #[error("table {table:?} has been dropped")]
    Dropped { table: String },
    #[error("the store is shutting down")]
    Closed,
}

impl Error {
    /// Whether the same request may work later.
    pub fn is_passing(&self) -> bool {
        !matches!(self, Error::Damaged { .. } | Error::NewerFormat { .. } | Error::Missing { .. })
    }
}

impl Error {
    /// For a read that was not to wait, and whose caller now tries one that may.
    pub(super) fn not_at_hand() -> Error {
        Error::Io { file: String::new(), cause: String::new() }
    }
}

/// Bytes that do not follow their format. Whoever knows the file turns this into [`Error::Damaged`].
#[derive(Debug, PartialEq)]
pub struct Malformed;

pub type Decoded<T> = std::result::Result<T, Malformed>;

pub(super) trait InFile<T> {
    fn in_file(self, file: &str) -> Result<T>;
}

impl<T> InFile<T> for io::Result<T> {
    fn in_file(self, file: &str) -> Result<T> {
        self.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::Missing { file: file.to_owned() },
            _ => Error::Io { file: file.to_owned(), cause: cause.to_string() },
        })
    }
}

pub(super) trait AtOffset<T> {
    fn at(self, file: &str, offset: u64) -> Result<T>;
}

impl<T> AtOffset<T> for Decoded<T> {
    fn at(self, file: &str, offset: u64) -> Result<T> {
        self.map_err(|Malformed| Error::Damaged { file: file.to_owned(), offset })
    }
}
