//! What the daemon itself must remember, such as rejected messages, as keys and values in a plain table.
//!
//! A note changes through a batch, so it commits in the same WAL record as the readings that it goes with.
//! One that is in a damaged file counts as not set, so that the daemon starts. The store names the file.

use std::sync::Arc;

use crate::base::key::successor;
use crate::base::time::TimeRange;
use crate::base::value::Value;
use crate::store::{Batch, Columns, Family, Key, Result, Schema, Store, Table, TableKind, Tombstone};

const TABLE: &str = "_notes";

/// Each user of it starts its keys with a word of its own and a slash.
pub struct Notes {
    pub table: Arc<Table>,
}

impl Notes {
    pub(super) fn open(store: &Store) -> Result<Notes> {
        Notes::open_in(store, TABLE)
    }

    /// Notes that have a table to themselves. Its name starts with `_`, which keeps clients out of it.
    pub fn open_in(store: &Store, table: &str) -> Result<Notes> {
        let families = vec![Family::new("n", Some(1), None)];
        let schema = Schema { kind: TableKind::Plain, families, region_bytes: 1 << 30, rowkey: None };
        Ok(Notes { table: store.create_table(table, schema, &[])? })
    }

    /// Sets a note, or with `None` removes it. All are written at time 0, so only the order of writes counts.
    pub fn set(batch: &mut Batch, key: &[u8], value: Option<&[u8]>) {
        let key = Key::Literal { family: 0, key };
        let Some(value) = value else { return batch.delete(key, &Tombstone { column: None, range: TimeRange::ALL }) };
        let mut row = batch.put(key);
        row.column(b"", Value::Bytes(value));
        row.finish(0);
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let row = unless_damaged(self.table.row(key, &Columns::ALL))?;
        let column = row.iter().flat_map(|family| family.columns()).next();
        Ok(column.map(|column| column.string(column.cells[0].word).to_vec()))
    }

    /// Calls `visit` with the rest of the key, and the value, of each note whose key starts with `prefix`, in order.
    pub fn for_each(&self, prefix: &[u8], mut visit: impl FnMut(&[u8], Vec<u8>)) -> Result<()> {
        let mut from = prefix.to_vec();
        while let Some(key) = unless_damaged(self.table.first_key_from(&from))?.filter(|key| key.starts_with(prefix)) {
            self.get(&key)?.into_iter().for_each(|value| visit(&key[prefix.len()..], value));
            from = successor(key);
        }
        Ok(())
    }
}

fn unless_damaged<T: Default>(read: Result<T>) -> Result<T> {
    read.or_else(|error| if error.is_passing() { Err(error) } else { Ok(T::default()) })
}
