//! Tables as HBase's clients see them: rows of families of versioned cells. Thrift, REST and the shell all call
//! [`Rows`], which `Ingest::rows` gives. It checks no rights: that is for them to do first, by the table's name.
//!
//! | to | call |
//! |---|---|
//! | look at tables | [`Rows::names`], [`Rows::describe`], [`Rows::regions`], and [`attributes`] of a family |
//! | change them | [`Rows::create`], `alter`, `set_enabled`, `drop`, `truncate`, `flush`, `compact`, `split` |
//! | read some rows | [`Rows::get`] with a [`Selection`], which gives a [`Page`] |
//! | scan | [`Rows::scanner`] with a [`ScanSpec`], and then [`Scanner::next`] until it gives an empty page |
//! | keep scanners between requests | [`Scanners`] |
//! | put and delete | [`Rows::mutate`] with any number of [`Mutation`]s, of one row or many |
//! | read and write at once | [`Rows::increment`], [`Rows::append`], [`Rows::check_and_mutate`] |
//!
//! Every `async` call may be made on the reactor, and a write is durable when it returns. Times are milliseconds.
//! Tables whose names start with `_` do not exist here. Whoever writes to a plain table in another way gives values as
//! bytes or text, and first looks at `Table::is_disabled`.
//!
//! A read takes its cells from a [`source::Source`], which has dealt with TTL, tombstones, the choice of columns and the
//! family's limit on versions. `pipeline` adds the time range, the filter, the versions asked for and the limits.

mod admin;
mod error;
mod family;
mod mutate;
mod page;
mod pipeline;
mod readings;
mod scanner;
mod scanners;
mod source;
mod spec;
mod update;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

pub use admin::{Alteration, Description};
pub use error::{Result, RowsError};
pub use family::{FamilySpec, attributes};
pub use mutate::{Action, Mutation};
pub use page::{Cell, CellKind, Page, Row};
pub use scanner::Scanner;
pub use scanners::Scanners;
pub use spec::{Column, ScanSpec, Selection};
pub use update::{Check, Update, Updated, counter_value};

use crate::store::{self, Batch, Table};
use crate::table::Database;

/// The way to the WAL. It resolves once the batch has been through `Store::prepare` and is durable.
pub trait Queue: Send + Sync {
    fn submit(self: Arc<Self>, table: Arc<Table>, batch: Batch) -> BoxFuture<'static, store::Result<()>>;
}

#[derive(Clone)]
pub struct Rows {
    database: Arc<Database>,
    queue: Arc<dyn Queue>,
    /// How long a scan may look for its next row.
    time_limit: Duration,
}

impl Rows {
    pub fn new(database: Arc<Database>, queue: Arc<dyn Queue>, time_limit: Duration) -> Rows {
        Rows { database, queue, time_limit }
    }

    fn table(&self, name: &str) -> Result<Arc<Table>> {
        self.database.any_table(name).ok_or_else(|| RowsError::UnknownTable(name.into()))
    }

    fn enabled_table(&self, name: &str) -> Result<Arc<Table>> {
        self.table(name).and_then(|table| check_enabled(&table).map(|()| table))
    }

    async fn commit(&self, table: Arc<Table>, batch: Batch) -> Result<()> {
        Ok(self.queue.clone().submit(table, batch).await?)
    }
}

fn check_enabled(table: &Table) -> Result<()> {
    table.check_exists()?;
    if table.is_disabled() { Err(RowsError::Disabled(table.name.clone())) } else { Ok(()) }
}

/// Does work that may wait for the disk on a thread that is there for it.
async fn off_reactor<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| RowsError::Retryable(error.to_string()))?
}
