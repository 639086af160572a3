//! A readings table: a table of the store, with its catalog and its latest values.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::arrivals::Arrivals;
use super::catalog::{Catalog, CatalogBudget, FieldKinds};
use super::latest::{Latest, LatestCache, LatestCell};
use super::outline::Outline;
use super::rowkey::series_of;
use super::series::Series;
use super::spellings::Spellings;
use crate::base::time::TimeRange;
use crate::base::word::warm;
use crate::store::{Columns, Dictionary, Field, FieldId, Key, KeyId, Observer, Result, Table, TimedValue};

pub struct Readings {
    pub store: Arc<Table>,
    pub(super) catalog: Catalog,
    pub(super) spellings: Spellings,
    pub(super) latest: Arc<Latest>,
    pub(super) outline: Mutex<Outline>,
    pub arrivals: Arc<Arrivals>,
    /// The first so many series, sorted by name.
    sorted: Mutex<Arc<[KeyId]>>,
    /// The same, sorted by rowkey.
    by_key: Mutex<Arc<[KeyId]>>,
}

/// All that follows a table's writes.
struct Observers(Arc<Latest>, Arc<Arrivals>);

impl Observer for Observers {
    fn applied(&self, batch: &[u8], dictionary: &Dictionary) {
        self.0.applied(batch, dictionary);
        self.1.add(batch);
    }

    fn evicted(&self) {
        self.0.clear();
    }
}

impl Readings {
    pub(super) fn open(
        store: Arc<Table>,
        salt_buckets: u16,
        budget: &Arc<CatalogBudget>,
        cache: &Arc<LatestCache>,
    ) -> Readings {
        let (latest, arrivals) = (cache.add_table(), Arc::<Arrivals>::default());
        store.observe(Arc::new(Observers(latest.clone(), arrivals.clone())));
        let catalog = Catalog::load(&store, salt_buckets, budget.clone());
        let (spellings, outline, sorted, by_key) = Default::default();
        Readings { store, catalog, spellings, latest, outline, arrivals, sorted, by_key }
    }

    /// How many series have ever been written. Their ids are the numbers below this.
    pub fn series_count(&self) -> u32 {
        self.store.dictionary.keys.count()
    }

    pub fn series(&self, id: KeyId) -> Series<'_> {
        series_of(self.store.dictionary.keys.get(id).unwrap_or_default())
    }

    /// Every series, sorted by name.
    pub fn sorted_series(&self) -> Arc<[KeyId]> {
        self.sort(&self.sorted, |id| self.series(id))
    }

    /// Every series, in the order of its rowkeys.
    pub fn series_by_key(&self) -> Arc<[KeyId]> {
        self.sort(&self.by_key, |id| self.store.dictionary.keys.get(id))
    }

    /// Only the series that are new since the last call are sorted, and then merged in.
    fn sort<K: Ord>(&self, sorted: &Mutex<Arc<[KeyId]>>, key: impl Fn(KeyId) -> K) -> Arc<[KeyId]> {
        let (mut sorted, count) = (sorted.lock(), self.series_count());
        if sorted.len() < count as usize {
            let mut new: Vec<_> = (sorted.len() as KeyId..count).map(|id| (key(id), id)).collect();
            new.sort_unstable();
            let (mut merged, mut old) = (Vec::with_capacity(count as usize), &sorted[..]);
            for (series, id) in new {
                let before;
                (before, old) = old.split_at(old.partition_point(|&old| key(old) < series));
                merged.extend(before.iter().chain([&id]));
            }
            merged.extend(old);
            *sorted = merged.into();
        }
        sorted.clone()
    }

    pub fn field_name(&self, id: FieldId) -> &str {
        self.store.dictionary.field(id).and_then(|field| str::from_utf8(field.name).ok()).unwrap_or_default()
    }

    /// Every series that has all of `terms`, among others, unless that is more than `most`. A term is a measurement or
    /// a `key=value`, as they are spelled in a series.
    pub fn candidates(&self, terms: &[String], most: usize) -> Option<Vec<KeyId>> {
        self.catalog.candidates(terms, |candidates| match candidates {
            Ok(list) => (list.len() <= most).then(|| list.to_vec()),
            Err(count) => (count as usize <= most).then(|| (0..count).collect()),
        })
    }

    /// Calls `visit` with the fields that any series of this one's measurement has had.
    pub fn measurement_fields<T>(&self, series: Series, visit: impl FnOnce(&BTreeMap<String, FieldKinds>) -> T) -> T {
        self.catalog.fields(series, visit)
    }

    /// Brings the names of some series into the processor's cache all at once, instead of one after another.
    pub fn warm_up(&self, series: &[KeyId]) {
        warm(series.iter().filter_map(|&id| self.store.dictionary.keys.get(id)));
    }

    /// Sets `cells` to each field's newest value in `range`, if the cache can say. It reads no file.
    pub fn cached_latest(&self, id: KeyId, range: TimeRange, cells: &mut Vec<LatestCell>) -> bool {
        self.cached_latest_of_each(&[id], range, std::slice::from_mut(cells)) == 1
    }

    /// The same for up to 64 series at once, each with a list of its own and a bit in the result.
    pub fn cached_latest_of_each(&self, series: &[KeyId], range: TimeRange, lists: &mut [Vec<LatestCell>]) -> u64 {
        let (found, range) = (self.latest.get(series, lists), range.intersect(self.store.live_times(0)));
        let lists = lists.iter_mut().zip(0..u64::BITS).filter(|(_, bit)| found >> bit & 1 == 1);
        lists.map(|(cells, bit)| u64::from(narrow(cells, range)) << bit).sum()
    }

    /// Sets `cells` to each field's newest value in `range`. It may hold fields beyond `columns`.
    pub fn latest(&self, id: KeyId, columns: &Columns, range: TimeRange, cells: &mut Vec<LatestCell>) -> Result<()> {
        if self.latest.get(&[id], std::slice::from_mut(cells)) == 0 {
            *cells =
                self.latest.fill(id, &self.store.dictionary, || self.scan_latest(id, &Columns::ALL, TimeRange::ALL))?;
        }
        if !narrow(cells, range.intersect(self.store.live_times(0))) {
            *cells = self.scan_latest(id, columns, range)?;
        }
        Ok(())
    }

    fn scan_latest(&self, id: KeyId, columns: &Columns, range: TimeRange) -> Result<Vec<LatestCell>> {
        let series = self.series(id);
        let possible = || columns.names().map_or_else(|| self.measurement_fields(series, BTreeMap::len), <[_]>::len);
        let cell = |(name, value): (Vec<u8>, TimedValue)| {
            let field = Field { kind: value.kind, name: &name, scope: series.escaped_measurement().as_bytes() };
            LatestCell { field: self.store.dictionary.fields.intern(&field.definition()), value }
        };
        Ok(self.store.newest_cells(Key::Interned(id), columns, range, &possible)?.into_iter().map(cell).collect())
    }
}

/// Turns the newest values of all time into those of `range`, unless one is beyond it and may hide another.
fn narrow(cells: &mut Vec<LatestCell>, range: TimeRange) -> bool {
    cells.retain(|cell| cell.value.time >= range.oldest);
    cells.iter().all(|cell| cell.value.time <= range.newest)
}
