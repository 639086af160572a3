//! Builds a batch for one readings table, turning series and field names into their numbers.

use std::sync::Arc;

use super::catalog::SeriesRef;
use super::readings::Readings;
use super::series::Series;
use super::spellings::{BYTES_PER_SPELLING, Fingerprint, View};
use crate::base::time::Time;
use crate::base::value::{Kind, Value};
use crate::store::{Batch, FieldId, Key, Table};

/// The ways in which a series can be spelled. The same bytes may mean another series in another.
#[derive(Clone, Copy)]
pub enum Spelling {
    Canonical = 0,
    LineProtocol = 1,
}

/// Fields have a context for each measurement and kind, after those of [`Spelling`].
const FIRST_FIELD_CONTEXT: u64 = 8;

pub struct Writer {
    pub names: Names,
    pub batch: Batch,
}

/// The look-ups, apart from the batch so that they can be made while a row is being written.
pub struct Names {
    table: Arc<Readings>,
    known: Arc<View>,
}

impl Writer {
    pub fn new(table: Arc<Readings>, batch: Batch) -> Writer {
        Writer { names: Names { known: table.spellings.view(), table }, batch }
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.names.table.store
    }

    /// Adds a whole reading, or on failure nothing.
    pub fn put<'a>(
        &mut self,
        series: Series,
        time: Time,
        fields: impl IntoIterator<Item = (&'a str, Value<'a>)>,
    ) -> Result<(), String> {
        let Writer { names, batch } = self;
        let series = names.series(series.0.as_bytes(), Spelling::Canonical, |text| {
            text.push_str(series.0);
            Ok::<(), String>(())
        })?;
        let mut row = batch.put(Key::Interned(series.key));
        for (name, value) in fields {
            row.field(names.field(series, name, value.kind())?, value);
        }
        row.finish(time);
        Ok(())
    }
}

impl Names {
    #[inline]
    pub fn fingerprint(&self, series: &[u8], spelling: Spelling) -> Fingerprint {
        self.known.fingerprint(series, spelling as u64)
    }

    #[inline]
    pub fn known_series(&self, fingerprint: Fingerprint) -> Option<SeriesRef> {
        self.known
            .get(fingerprint)
            .map(|meaning| SeriesRef { key: meaning as u32, measurement: (meaning >> 32) as u32 })
    }

    /// Only for a spelling that is new is `canonical` asked to write the series out.
    #[inline]
    pub fn series<E: From<String>>(
        &mut self,
        bytes: &[u8],
        spelling: Spelling,
        canonical: impl FnOnce(&mut String) -> Result<(), E>,
    ) -> Result<SeriesRef, E> {
        let fingerprint = self.fingerprint(bytes, spelling);
        if let Some(series) = self.known_series(fingerprint) {
            return Ok(series);
        }
        let mut text = String::with_capacity(bytes.len());
        canonical(&mut text)?;
        let series = self.table.catalog.define_series(&self.table.store.dictionary, Series(&text))?;
        self.remember(fingerprint, u64::from(series.measurement) << 32 | u64::from(series.key));
        Ok(series)
    }

    #[inline]
    pub fn field(&mut self, series: SeriesRef, name: &str, kind: Kind) -> Result<FieldId, String> {
        let context = FIRST_FIELD_CONTEXT + (u64::from(series.measurement) << 3 | kind as u64);
        let fingerprint = self.known.fingerprint(name.as_bytes(), context);
        if let Some(field) = self.known.get(fingerprint) {
            return Ok(field as FieldId);
        }
        let field = self.table.catalog.define_field(&self.table.store.dictionary, series.measurement, name, kind)?;
        self.remember(fingerprint, field.into());
        Ok(field)
    }

    fn remember(&mut self, fingerprint: Fingerprint, meaning: u64) {
        if self.table.catalog.budget.has_room() {
            self.table.catalog.budget.spend(BYTES_PER_SPELLING);
            self.table.spellings.insert(fingerprint, meaning, &mut self.known);
        }
    }
}
