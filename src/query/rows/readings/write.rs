//! Puts and deletes of rows that are readings.

use std::sync::Arc;

use super::keys::{self, timestamp_of};
use super::text;
use crate::base::time::{Order, Time, TimeRange};
use crate::base::value::{Kind, Value};
use crate::query::rows::error::{Result, RowsError, invalid};
use crate::query::rows::mutate::family_of;
use crate::query::rows::{Action, Mutation, Rows, off_reactor};
use crate::store::{Batch, Columns, Frame, Key, Scan, Table, Tombstone};
use crate::table::series::Series;
use crate::table::{Readings, Writer};

/// The reading that a rowkey names.
#[derive(Clone, Copy)]
struct Reading<'a> {
    table: &'a Arc<Readings>,
    rowkey: &'a [u8],
    series: Series<'a>,
    time: Time,
}

impl Rows {
    /// Deleting from such a table takes the right to administer it, as it does over HTTP: a device may only write.
    pub fn holds_readings(&self, table: &str) -> bool {
        self.database.table(table).is_some()
    }

    pub(in crate::query::rows) async fn mutate_readings(
        &self,
        table: &Table,
        salt_buckets: u16,
        mutations: &[Mutation<'_>],
    ) -> Result<()> {
        // A reading's timestamp can be negative.
        self.check(&Vec::from_iter(mutations.iter().map(|&mutation| Mutation { timestamp: None, ..mutation })))?;
        let table = super::of(&self.database, table)?;
        for mutation in mutations.iter().filter(|mutation| mutation.action != Action::DeleteRow) {
            family_of(&table.store, &table.store.schema(), mutation.family)?;
        }
        let (mut writer, now) = (Writer::new(table.clone(), Batch::default()), self.database.store.time().now());
        let is_put = |mutation: &Mutation| matches!(mutation.action, Action::Put(_));
        for group in mutations.chunk_by(|one, next| one.row == next.row && is_put(one) && is_put(next)) {
            let (series, time) = keys::parse(group[0].row, salt_buckets, now).map_err(RowsError::Invalid)?;
            let reading = Reading { table: &table, rowkey: group[0].row, series: Series(&series), time };
            let mut fields = Vec::new();
            for mutation in group {
                match mutation.action {
                    Action::Put(bytes) => fields.push(reading.field(mutation, bytes).await?),
                    _ => reading.delete(mutation, &mut writer.batch),
                }
            }
            if !fields.is_empty() {
                writer.put(reading.series, time, fields).map_err(RowsError::Invalid)?;
            }
        }
        self.commit(table.store.clone(), writer.batch).await
    }
}

impl Reading<'_> {
    /// `None` if the series has never been written.
    fn run(&self) -> Option<Key<'static>> {
        self.table.store.dictionary.keys.find(&self.rowkey[..self.rowkey.len() - keys::TIME_LEN]).map(Key::Interned)
    }

    async fn field<'m>(&self, put: &Mutation<'m>, bytes: &'m [u8]) -> Result<(&'m str, Value<'m>)> {
        let own = timestamp_of(self.time);
        if let Some(given) = put.time().filter(|&given| given != own) {
            return invalid(format!("a reading's time is in its rowkey: this one's is {own}, not {given}"));
        }
        let Some(name) = str::from_utf8(put.qualifier).ok().filter(|name| !name.is_empty()) else {
            return invalid("a reading's qualifier is the name of a field: UTF-8, and not empty");
        };
        let kinds = self.table.measurement_fields(self.series, |fields| fields.get(name).copied());
        let kinds = Vec::from_iter(kinds.unwrap_or_default().iter());
        let value = text::read(bytes, &kinds);
        if kinds == [value.kind()] || kinds.is_empty() {
            return Ok((name, value));
        }
        // Values of two kinds can have one spelling, and putting back what is there must change nothing.
        let stored = self.stored(name).await?;
        Ok((
            name,
            stored
                .and_then(|(kind, word, shown)| (shown == bytes).then(|| Value::from_parts(kind, word, bytes)))
                .unwrap_or(value),
        ))
    }

    /// A field's kind, word and spelling.
    async fn stored(&self, name: &str) -> Result<Option<(Kind, u64, Vec<u8>)>> {
        let Some(run) = self.run() else { return Ok(None) };
        let (table, columns, remaining) = (self.table.clone(), Columns::named([name]), TimeRange::at(self.time));
        off_reactor(move || {
            let (mut scan, mut frame) =
                (Scan { columns: &columns, remaining, order: Order::NewestFirst, weight: 1 }, Frame::default());
            table.store.next_page(run, &mut scan, &mut frame)?;
            Ok(frame.columns().next().map(|column| {
                let (value, mut shown) = (column.value(&column.cells[0]), Vec::new());
                value.write_text(&mut shown);
                (value.kind(), value.to_parts().0, shown)
            }))
        })
        .await
    }

    fn delete(&self, delete: &Mutation, batch: &mut Batch) {
        let own = timestamp_of(self.time);
        let applies = match delete.action {
            Action::DeleteVersion | Action::DeleteFamilyVersion => delete.time().is_none_or(|given| own == given),
            _ => delete.time().is_none_or(|given| own <= given),
        };
        let column =
            matches!(delete.action, Action::DeleteVersion | Action::DeleteColumn).then(|| delete.qualifier.into());
        if let Some(run) = self.run().filter(|_| applies) {
            batch.delete(run, &Tombstone { column, range: TimeRange::at(self.time) });
        }
    }
}
