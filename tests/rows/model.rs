//! What a plain table should hold: each mutation applied in write order, and each column trimmed after every put.

use std::collections::BTreeMap;

use saltern::query::rows::{Action, Mutation, Selection};

use crate::node::{OwnedCell, OwnedRow};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub versions: usize,
    pub ttl_seconds: Option<i64>,
}

/// A row, a family and a qualifier.
type Column = (Vec<u8>, String, Vec<u8>);

#[derive(Clone, Default)]
pub struct Model {
    pub families: BTreeMap<String, Settings>,
    pub columns: BTreeMap<Column, BTreeMap<i64, Vec<u8>>>,
}

impl Model {
    /// Adds or changes a family, or with `None` drops it.
    pub fn set_family(&mut self, name: &str, settings: Option<Settings>) {
        self.families.remove(name);
        self.families.extend(settings.map(|settings| (name.into(), settings)));
        self.trim();
    }

    fn trim(&mut self) {
        for ((_, family, _), versions) in &mut self.columns {
            while versions.len() > self.families.get(family).map_or(0, |family| family.versions) {
                versions.pop_first();
            }
        }
    }

    /// Newest first.
    fn unexpired(&self, column: &Column, now: i64) -> impl Iterator<Item = (&i64, &Vec<u8>)> {
        let ttl = self.families.get(&column.1).and_then(|family| family.ttl_seconds);
        let oldest = ttl.map_or(0, |seconds| now - seconds * 1_000);
        self.columns.get(column).into_iter().flat_map(move |versions| versions.range(oldest..).rev())
    }

    pub fn newest(&self, of: &Mutation, now: i64) -> Option<(i64, Vec<u8>)> {
        self.unexpired(&column_of(of), now).next().map(|(&time, value)| (time, value.clone()))
    }

    pub fn apply(&mut self, mutation: &Mutation, now: i64) {
        let (column, time) = (column_of(mutation), mutation.timestamp.unwrap_or(now));
        let (depth, times) = match mutation.action {
            Action::Put(value) => {
                self.columns.entry(column).or_default().insert(time, value.into());
                return self.trim();
            }
            Action::DeleteVersion => {
                let newest = self.newest(mutation, now).map(|(time, _)| time);
                let Some(time) = mutation.timestamp.or(newest) else { return };
                (3, time..=time)
            }
            Action::DeleteColumn => (3, 0..=time),
            Action::DeleteFamilyVersion => (2, time..=time),
            Action::DeleteFamily => (2, 0..=time),
            Action::DeleteRow => (1, 0..=time),
        };
        for (other, versions) in &mut self.columns {
            if [other.0 == column.0, other.1 == column.1, other.2 == column.2][..depth].iter().all(|&same| same) {
                versions.retain(|time, _| !times.contains(time));
            }
        }
    }

    /// The rows in key order, with the selected cells whose values `pass`.
    pub fn select(&self, selection: &Selection, now: i64, pass: impl Fn(&[u8]) -> bool) -> Vec<OwnedRow> {
        let mut rows = BTreeMap::<Vec<u8>, Vec<OwnedCell>>::new();
        for column @ (row, family, qualifier) in self.columns.keys() {
            let is_named = selection.columns.iter().any(|named| {
                named.family == family.as_bytes() && named.qualifier.as_ref().is_none_or(|named| named == qualifier)
            });
            let versions = self.unexpired(column, now).filter(|_| is_named || selection.columns.is_empty());
            let versions = versions.filter(|&(&time, value)| selection.times.contains(time) && pass(value));
            for (&time, value) in versions.take(selection.versions as usize) {
                rows.entry(row.clone()).or_default().push((family.clone(), qualifier.clone(), time, value.clone()));
            }
        }
        rows.into_iter().collect()
    }

    pub fn everything(&self, now: i64) -> Vec<OwnedRow> {
        self.select(&Selection { versions: u32::MAX, ..Selection::default() }, now, |_| true)
    }
}

fn column_of(mutation: &Mutation) -> Column {
    (mutation.row.into(), String::from_utf8(mutation.family.into()).unwrap(), mutation.qualifier.into())
}
