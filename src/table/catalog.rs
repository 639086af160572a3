//! The series catalog of one table: its measurements, their fields, and the tag index.
//!
//! The store's dictionary holds each key and field once, durably. All of this is rebuilt from it at start-up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};

use super::crowding::blame;
use super::rowkey::{run_key, series_of};
use super::series::Series;
use super::tag_index::TagIndex;
use crate::base::limits::{FIELD_NAME_BYTES, SERIES_BYTES};
use crate::base::value::Kind;
use crate::store::{Dictionary, Field, FieldId, KeyId, Table};

/// What the dictionary, the indexes and the allocator spend on each of these, beside its text.
const BYTES_PER_SERIES: usize = 96;
const BYTES_PER_TERM: usize = 12;
const BYTES_PER_FIELD: usize = 160;
const BYTES_PER_MEASUREMENT: usize = 600;

/// The memory that the catalogs of all tables share.
pub struct CatalogBudget {
    used: Arc<AtomicUsize>,
    /// What has been spent through this share, and is given back with it.
    own: AtomicUsize,
    limit: usize,
    /// What the largest catalog that has run into the limit had spent, and what is said of it.
    offender: Arc<Mutex<(usize, String)>>,
}

impl Drop for CatalogBudget {
    fn drop(&mut self) {
        self.used.fetch_sub(*self.own.get_mut(), Relaxed);
        *self.offender.lock() = Default::default();
    }
}

impl CatalogBudget {
    pub fn new(limit: usize) -> CatalogBudget {
        CatalogBudget { used: Arc::default(), own: 0.into(), limit, offender: Arc::default() }
    }

    /// The same budget, for one table to spend from.
    pub fn share(&self) -> Arc<CatalogBudget> {
        let (used, offender) = (self.used.clone(), self.offender.clone());
        Arc::new(CatalogBudget { used, own: 0.into(), limit: self.limit, offender })
    }

    pub fn spend(&self, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
        self.own.fetch_add(bytes, Relaxed);
    }

    /// New series stop short of the limit, so that known series can still gain a field or a spelling.
    fn has_room_for_series(&self) -> bool {
        self.used.load(Relaxed) < self.limit / 16 * 15
    }

    pub fn has_room(&self) -> bool {
        self.used.load(Relaxed) < self.limit
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SeriesRef {
    pub key: KeyId,
    /// The measurement's number in this process.
    pub measurement: u32,
}

/// The kinds of value that a field has had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FieldKinds(u8);

impl FieldKinds {
    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |&kind| self.0 & 1 << kind as u8 != 0)
    }
}

pub struct Catalog {
    pub budget: Arc<CatalogBudget>,
    table: String,
    salt_buckets: u16,
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    /// Each measurement's number, by its name as it is spelled in a series.
    numbers: HashMap<Box<str>, u32>,
    measurements: Vec<Measurement>,
    index: TagIndex,
    series_count: u32,
}

struct Measurement {
    name: Box<str>,
    fields: BTreeMap<String, FieldKinds>,
}

impl Catalog {
    pub fn load(table: &Table, salt_buckets: u16, budget: Arc<CatalogBudget>) -> Catalog {
        let (mut state, dictionary) = (State::default(), &table.dictionary);
        for (id, key) in (0..).map_while(|id| Some((id, dictionary.keys.get(id)?))) {
            state.add_series(id, series_of(key), &budget);
        }
        for Field { kind, name, scope } in (0..).map_while(|id| dictionary.field(id)) {
            let measurement = state.measurement(&String::from_utf8_lossy(scope), &budget);
            state.add_field(measurement, &String::from_utf8_lossy(name), kind, &budget);
        }
        let catalog = Catalog { budget, table: table.name.clone(), salt_buckets, state: state.into() };
        catalog.own_up_if_full(dictionary);
        catalog
    }

    /// The budget is shared, so the table that is refused need not be the one that has taken it.
    fn own_up_if_full(&self, dictionary: &Dictionary) {
        if !self.budget.has_room_for_series() {
            let (own, mut offender) = (self.budget.own.load(Relaxed), self.budget.offender.lock());
            if own > offender.0 + offender.0 / 16 {
                *offender = (own, blame(&self.table, dictionary));
            }
        }
    }

    fn refusal(&self, dictionary: &Dictionary, what: &str) -> String {
        self.own_up_if_full(dictionary);
        let offender = &self.budget.offender.lock().1;
        format!("no memory is left for a new {what}: {offender}; known ones go on, and --memory raises the limit")
    }

    /// Finds a series, or adds it if there is room.
    pub fn define_series(&self, dictionary: &Dictionary, series: Series) -> Result<SeriesRef, String> {
        if series.0.len() > SERIES_BYTES {
            return Err(format!("the measurement and tags are more than {SERIES_BYTES} bytes"));
        }
        let key = run_key(series, self.salt_buckets);
        let mut state = self.state.write();
        let id = if self.budget.has_room_for_series() {
            dictionary.keys.intern(key.as_bytes())
        } else {
            dictionary.keys.find(key.as_bytes()).ok_or_else(|| self.refusal(dictionary, "series"))?
        };
        if id == state.series_count {
            state.add_series(id, series, &self.budget);
            self.own_up_if_full(dictionary);
        }
        Ok(SeriesRef { key: id, measurement: state.measurement(series.escaped_measurement(), &self.budget) })
    }

    /// Finds a field of a measurement, or adds it if there is room.
    pub fn define_field(
        &self,
        dictionary: &Dictionary,
        measurement: u32,
        name: &str,
        kind: Kind,
    ) -> Result<FieldId, String> {
        if name.len() > FIELD_NAME_BYTES {
            return Err(format!("a field's name is more than {FIELD_NAME_BYTES} bytes"));
        }
        let mut state = self.state.write();
        let scope = state.measurements[measurement as usize].name.as_bytes();
        let definition = Field { kind, name: name.as_bytes(), scope }.definition();
        match dictionary.fields.find(&definition) {
            Some(id) => Ok(id),
            None if self.budget.has_room() => {
                state.add_field(measurement, name, kind, &self.budget);
                Ok(dictionary.fields.intern(&definition))
            }
            None => Err(self.refusal(dictionary, "field")),
        }
    }

    /// Calls `visit` with the shortest list that holds every series which has all of `terms`, and perhaps others.
    /// With no terms there is no such list, and it gets the count of all series instead.
    pub fn candidates<T>(&self, terms: &[String], visit: impl FnOnce(Result<&[KeyId], u32>) -> T) -> T {
        let state = self.state.read();
        visit(
            terms
                .iter()
                .map(|term| state.index.series_with(term))
                .min_by_key(|list| list.len())
                .ok_or(state.series_count),
        )
    }

    /// Calls `visit` with the fields that any series of this one's measurement has had.
    pub fn fields<T>(&self, series: Series, visit: impl FnOnce(&BTreeMap<String, FieldKinds>) -> T) -> T {
        let state = self.state.read();
        let measurement = state.numbers.get(series.escaped_measurement()).map(|&it| &state.measurements[it as usize]);
        visit(measurement.map_or(&BTreeMap::new(), |measurement| &measurement.fields))
    }
}

impl State {
    fn measurement(&mut self, name: &str, budget: &CatalogBudget) -> u32 {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            budget.spend(BYTES_PER_MEASUREMENT + 2 * name.len());
            self.measurements.push(Measurement { name: name.into(), fields: BTreeMap::new() });
            *self.numbers.entry(name.into()).or_insert(self.measurements.len() as u32 - 1)
        })
    }

    fn add_series(&mut self, id: KeyId, series: Series, budget: &CatalogBudget) {
        budget.spend(series_cost(series));
        self.index.add(id, series);
        self.series_count += 1;
    }

    fn add_field(&mut self, measurement: u32, name: &str, kind: Kind, budget: &CatalogBudget) {
        let measurement = &mut self.measurements[measurement as usize];
        budget.spend(BYTES_PER_FIELD + 2 * name.len() + measurement.name.len());
        measurement.fields.entry(name.to_owned()).or_default().0 |= 1 << kind as u8;
    }
}

pub fn series_cost(series: Series) -> usize {
    let terms = memchr::memchr_iter(b',', series.0.as_bytes()).count() + 1;
    BYTES_PER_SERIES + series.0.len() + BYTES_PER_TERM * terms
}
