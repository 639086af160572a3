//! One measurement of one table: its fields and tags, and the series that a condition chooses.
//!
//! The catalog never forgets a name. So whatever lists names asks the readings which of them are still in use.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use memchr::memmem::Finder;

use super::Result;
use super::datum::{Datum, Operator};
use super::filter::{Filter, Variable};
use super::syntax::{Cast, Expr, Name};
use crate::base::time::TimeRange;
use crate::base::value::Kind;
use crate::query::Meter;
use crate::query::aggregate::RowFilter;
use crate::store::{Columns, KeyId};
use crate::table::series::{Series, escape, unescape};
use crate::table::{FieldKinds, LatestCell, Readings};

/// The tag that every series seems to have, whose value is its measurement.
const MEASUREMENT_KEY: &str = "_name";

#[derive(Clone)]
pub struct Measurement {
    pub table: Arc<Readings>,
    pub name: String,
    /// Of the query that is about it.
    pub meter: Arc<Meter>,
    escaped: String,
}

/// The series of a measurement whose tags pass a condition, and what is left of that for their readings to pass.
#[derive(Clone)]
pub struct Selection {
    pub measurement: Measurement,
    pub series: Vec<KeyId>,
    pub filter: Option<Arc<Filter>>,
}

/// Finds one tag's value in a series, without reading its other tags.
#[derive(Clone)]
pub struct TagReader(Option<Finder<'static>>);

impl TagReader {
    pub fn new(key: &str) -> TagReader {
        TagReader((key != MEASUREMENT_KEY).then(|| Finder::new(&format!(",{}=", escape(key))).into_owned()))
    }

    /// It is empty if the series lacks the tag.
    pub fn value<'a>(&self, series: Series<'a>) -> Cow<'a, str> {
        let Some(finder) = &self.0 else { return series.measurement() };
        let rest = finder.find(series.0.as_bytes()).map_or("", |at| &series.0[at + finder.needle().len()..]);
        unescape(&rest[..memchr::memchr(b',', rest.as_bytes()).unwrap_or(rest.len())])
    }
}

impl Measurement {
    pub fn new(table: Arc<Readings>, name: String, meter: Arc<Meter>) -> Measurement {
        Measurement { table, escaped: escape(&name).into(), name, meter }
    }

    /// Calls `visit` with every field that it has had.
    pub fn catalog<T>(&self, visit: impl FnOnce(&BTreeMap<String, FieldKinds>) -> T) -> T {
        self.table.measurement_fields(Series(&self.escaped), visit)
    }

    /// A name is a field if there is one of that name, and otherwise a tag.
    pub fn resolve(&self, name: &Name) -> Result<Variable> {
        let is_tag_too =
            || self.table.tag_keys(|all| all.get(&self.name).is_some_and(|keys| keys.contains(&name.text)));
        let is_field = match name.cast {
            Some(cast) => cast != Cast::Tag,
            None if !self.catalog(|fields| fields.contains_key(&name.text)) => false,
            None => !is_tag_too() || self.fields(&[])?.contains_key(&name.text),
        };
        Ok(if is_field { Variable::Field(name.clone()) } else { Variable::Tag(TagReader::new(&name.text).into()) })
    }

    /// The fields that have a value, each with the kind of a recent one. The `likely` series are asked first.
    pub fn fields(&self, likely: &[KeyId]) -> Result<BTreeMap<String, Kind>> {
        let (mut fields, mut cells, possible) = (BTreeMap::new(), Vec::new(), self.catalog(BTreeMap::len));
        for id in self.starting_with(likely) {
            self.meter.check()?;
            self.table.latest(id, &Columns::ALL, TimeRange::ALL, &mut cells)?;
            for LatestCell { field, value } in &cells {
                if !fields.contains_key(self.table.field_name(*field)) {
                    fields.insert(self.table.field_name(*field).into(), value.kind);
                }
            }
            if fields.len() >= possible {
                break;
            }
        }
        Ok(fields)
    }

    /// The tag keys of the series that have a reading. The `likely` series are asked first.
    pub fn tag_keys(&self, likely: &[KeyId]) -> Result<BTreeSet<String>> {
        let possible = self.table.tag_keys(|all| all.get(&self.name).map_or(0, BTreeSet::len));
        let mut keys = BTreeSet::new();
        for id in self.starting_with(likely) {
            let tags = || self.table.series(id).tags();
            if tags().any(|(key, _)| !keys.contains(&*key)) && self.has_reading(id, TimeRange::ALL)? {
                keys.extend(tags().map(|(key, _)| key.into_owned()));
            }
            if keys.len() >= possible {
                break;
            }
        }
        Ok(keys)
    }

    pub fn has_reading(&self, id: KeyId, range: TimeRange) -> Result<bool> {
        self.meter.check()?;
        let mut cells = Vec::new();
        self.table.latest(id, &Columns::ALL, range, &mut cells)?;
        Ok(!cells.is_empty())
    }

    /// `first`, and then all of its series, which are looked up only if it comes to that.
    fn starting_with(&self, first: &[KeyId]) -> impl Iterator<Item = KeyId> {
        let all = std::iter::once_with(|| self.candidates(&[], usize::MAX).unwrap_or_default());
        first.iter().copied().chain(all.flatten())
    }

    /// `terms` must all hold.
    pub fn select(self, terms: &[Expr]) -> Result<Selection> {
        let (mut on_tags, mut on_fields) = (Vec::new(), Vec::new());
        for term in terms {
            let has_fields = !Filter::new(&self, std::slice::from_ref(term))?.fields().is_empty();
            (if has_fields { &mut on_fields } else { &mut on_tags }).push(term.clone());
        }
        let mut series = self.candidates(&on_tags, usize::MAX).unwrap_or_default();
        if !on_tags.is_empty() {
            let filter = Filter::new(&self, &on_tags)?;
            series.retain(|&id| self.meter.check().is_ok() && filter.admits_series(id));
        }
        self.meter.check()?;
        let filter = (!on_fields.is_empty()).then(|| Filter::new(&self, &on_fields)).transpose()?.map(Arc::new);
        Ok(Selection { measurement: self, series, filter })
    }

    /// Its series that may pass conditions on tags, by the shortest list in the index, unless that is over `most`.
    pub fn candidates(&self, on_tags: &[Expr], most: usize) -> Option<Vec<KeyId>> {
        let mut shortest: Option<Vec<KeyId>> = None;
        for alternatives in on_tags.iter().filter_map(index_terms).chain([vec![self.escaped.clone()]]) {
            let most = shortest.as_ref().map_or(most, Vec::len);
            let union = alternatives.into_iter().try_fold(Vec::new(), |mut ids, term| {
                ids.extend(self.table.candidates(&[term], most - ids.len())?);
                Some(ids)
            });
            shortest = union.or(shortest);
        }
        let mut ids = shortest?;
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|&id| self.table.series(id).escaped_measurement() == self.escaped);
        Some(ids)
    }
}

/// The `key=value`s of which a series must have one to pass a condition on tags, if they can be listed.
fn index_terms(condition: &Expr) -> Option<Vec<String>> {
    // The empty value is that of every series without the tag, and they have no list.
    let term = |key: &Name, value: &str| {
        (!value.is_empty() && key.text != MEASUREMENT_KEY).then(|| format!("{}={}", escape(&key.text), escape(value)))
    };
    let mut terms: Vec<String> = match condition {
        Expr::Binary(left, Operator::Equal, right) => match (&**left, &**right) {
            (Expr::Name(key), Expr::Literal(Datum::Text(value))) => vec![term(key, value)?],
            _ => return None,
        },
        Expr::Matches(text, pattern, true) if let Expr::Name(key) = &**text => {
            pattern.names()?.iter().map(|value| term(key, value)).collect::<Option<_>>()?
        }
        Expr::Any(branches) => branches.iter().map(index_terms).collect::<Option<Vec<_>>>()?.concat(),
        Expr::All(terms) => terms.iter().find_map(index_terms)?,
        _ => return None,
    };
    terms.sort_unstable();
    terms.dedup();
    Some(terms)
}
