//! Writes that depend on what a row holds. The store's `Pending` says how they are atomic without row locks.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::error::{Result, RowsError, invalid};
use super::mutate::{Action, Mutation, Script, check_length, family_of};
use super::{Rows, off_reactor};
use crate::base::limits::VALUE_BYTES;
use crate::base::value::Value;
use crate::store::{self, Batch, CellRead, Columns, Key, Patience, Pending, Table, TableKind};

/// What to add to one column: a number, or bytes.
#[derive(Clone, Copy, Debug)]
pub struct Update<'a, T> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub by: T,
}

/// The cell that an update wrote.
#[derive(Clone, Debug, PartialEq)]
pub struct Updated<T> {
    pub timestamp: i64,
    pub value: T,
}

/// That a column's newest value is `expected`. An empty one also matches a missing cell.
#[derive(Clone, Copy, Debug)]
pub struct Check<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub expected: &'a [u8],
}

/// Makes a column's new value, and the answer, from its old value and an operand.
type Combine<T> = fn(Option<Vec<u8>>, T) -> Result<(Vec<u8>, T)>;

impl Rows {
    /// Adds to some of a row's counters at once. A counter is 8 bytes, big-endian and signed; it starts at 0, and wraps.
    pub async fn increment(&self, table: &str, row: &[u8], updates: &[Update<'_, i64>]) -> Result<Vec<Updated<i64>>> {
        self.update(
            table,
            row,
            updates,
            |&by| (by, 8),
            |value, by| {
                let sum = value.map_or(Ok(0), counter_value)?.wrapping_add(by);
                Ok((sum.to_be_bytes().into(), sum))
            },
        )
        .await
    }

    /// Adds bytes to the end of some of a row's columns at once.
    pub async fn append(
        &self,
        table: &str,
        row: &[u8],
        updates: &[Update<'_, &[u8]>],
    ) -> Result<Vec<Updated<Vec<u8>>>> {
        self.update(
            table,
            row,
            updates,
            |by| (by.to_vec(), by.len()),
            |value, by| {
                let value = [value.unwrap_or_default(), by].concat();
                check_length("value", &value, VALUE_BYTES).map(|()| (value.clone(), value))
            },
        )
        .await
    }

    /// Applies mutations of the checked row if the check holds, and says whether it did.
    pub async fn check_and_mutate(&self, table: &str, check: Check<'_>, mutations: &[Mutation<'_>]) -> Result<bool> {
        let table = self.plain_table(table)?;
        if mutations.iter().any(|mutation| mutation.row != check.row) {
            return invalid("the row that is checked and the row that is changed must be the same");
        }
        let bytes = self.check(mutations)? + check.expected.len();
        let (script, family) = (Script::new(&table, mutations)?, family_of(&table, &table.schema(), check.family)?);
        fetch(&table, check.row, family, check.qualifier).await?;
        let [row, qualifier, expected] = [check.row, check.qualifier, check.expected].map(Vec::from);
        self.plan(table, bytes, script.has_puts(), move |pending| {
            let holds = pending.newest(&row, family, &qualifier)?.unwrap_or_default().1 == expected;
            if holds { script.run(pending).map(|()| true) } else { Ok(false) }
        })
        .await
    }

    /// `own` gives an update's operand and its size.
    async fn update<B, T: Send + Sync + 'static>(
        &self,
        table: &str,
        row: &[u8],
        updates: &[Update<'_, B>],
        own: impl Fn(&B) -> (T, usize),
        combine: Combine<T>,
    ) -> Result<Vec<Updated<T>>> {
        let (table, mut bytes, mut columns) = (self.plain_table(table)?, 0, Vec::new());
        for &Update { family, qualifier, ref by } in updates {
            let (by, size) = own(by);
            bytes +=
                size + self.check(&[Mutation { row, family, qualifier, timestamp: None, action: Action::Put(&[]) }])?;
            let family = family_of(&table, &table.schema(), family)?;
            fetch(&table, row, family, qualifier).await?;
            columns.push((family, qualifier.to_vec(), by));
        }
        let (key, most) = (row.to_vec(), self.database.budget.rows());
        self.plan(table, bytes.min(most), true, move |pending| {
            let update = |(family, qualifier, by): (usize, Vec<u8>, T)| {
                let (time, value) = pending.newest(&key, family, &qualifier)?.unzip();
                // HBase adds 1 to the old time, and a busy counter then runs ahead of the clock and hides later puts.
                let (timestamp, (bytes, value)) = (pending.now.max(time.unwrap_or(0)), combine(value, by)?);
                if pending.batch.bytes().len() + bytes.len() > most {
                    return invalid(format!("one request can write {}", bytesize::ByteSize(most as u64)));
                }
                let mut row = pending.batch.put(Key::Literal { family, key: &key });
                row.column(&qualifier, Value::Bytes(&bytes));
                row.finish(timestamp);
                Ok(Updated { timestamp, value })
            };
            columns.into_iter().map(update).collect()
        })
        .await
    }

    /// Has the commit thread run `plan`, and gives its answer once all that it read and wrote is durable.
    pub(super) async fn plan<T: Send + 'static>(
        &self,
        table: Arc<Table>,
        bytes: usize,
        may_put: bool,
        plan: impl FnOnce(&mut Pending) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let ((sender, answer), most_ahead) = (oneshot::channel(), self.database.budget.rows() * 2);
        let busy = || RowsError::Retryable("too much is being written at once; try again".into());
        let batch = Batch::planned(bytes, may_put, move |pending| {
            // A small append can write a large value, which the queue has not counted.
            let outcome = if pending.bytes_ahead > most_ahead { Err(busy()) } else { plan(pending) };
            let _ = sender.send(outcome.inspect_err(|_| pending.abandon()));
        });
        self.commit(table, batch).await?;
        answer.await.map_err(|_| busy())?
    }

    fn plain_table(&self, name: &str) -> Result<Arc<Table>> {
        let table = self.enabled_table(name)?;
        match table.schema().kind {
            TableKind::Plain => Ok(table),
            TableKind::Readings { .. } => {
                invalid(format!("table {name} holds readings, which cannot be incremented, appended to or checked"))
            }
        }
    }
}

/// Brings a column into memory, so that the commit thread, and every writer behind it, need not wait for the disk.
async fn fetch(table: &Arc<Table>, row: &[u8], family: usize, qualifier: &[u8]) -> Result<()> {
    let families = [(family, Columns::named([qualifier]))];
    let read = |table: &Table, row: &[u8], families: &[_], patience| {
        table.cells(CellRead { rows: store::Rows::One(row), families, raw: false, patience }).map(drop)
    };
    if read(table, row, &families, Patience::AtHand).is_ok() {
        return Ok(());
    }
    let (table, row) = (table.clone(), row.to_vec());
    off_reactor(move || Ok(read(&table, &row, &families, Patience::Waits)?)).await
}

/// The number in a cell that is used as a counter.
pub fn counter_value(value: impl AsRef<[u8]>) -> Result<i64> {
    let value = value.as_ref();
    value
        .try_into()
        .map(i64::from_be_bytes)
        .or_else(|_| invalid(format!("Field is not a long, it's {} bytes wide", value.len())))
}
