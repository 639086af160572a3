//! What a table is: its kind, its column families and their settings.

use serde::{Deserialize, Serialize};

use crate::base::time::{MILLISECOND, Time, TimeRange};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub kind: TableKind,
    /// Batches and manifests name a family by its place here.
    pub families: Vec<Family>,
    /// A region that grows past this is split.
    pub region_bytes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rowkey: Option<RowkeyTemplate>,
}

/// How readings become rows of a plain table. The store only keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowkeyTemplate {
    pub pattern: String,
    pub salt_buckets: u16,
    pub time_zone: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    /// Keys and fields are in the dictionary, times are nanoseconds, and files are kept apart by time window.
    Readings { salt_buckets: u16 },
    /// HBase's: keys and qualifiers are given with each write, and times are milliseconds.
    Plain,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    pub name: String,
    /// How many of a column's cells are kept, newest first. All, if `None`.
    pub versions: Option<u32>,
    /// The nanoseconds after its own time at which a cell expires.
    pub ttl: Option<i64>,
    #[serde(default, skip_serializing_if = "Storage::is_usual")]
    pub storage: Storage,
    /// It only keeps its place, so that no other family gets that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dropped: bool,
}

/// How a family of a plain table is kept. A change holds for the files that are written from then on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub bloom_filter: bool,
    pub block_cache: bool,
    pub compressed: bool,
}

impl Default for Storage {
    fn default() -> Storage {
        Storage { bloom_filter: true, block_cache: true, compressed: false }
    }
}

impl Storage {
    fn is_usual(&self) -> bool {
        *self == Storage::default()
    }
}

impl Family {
    pub fn new(name: &str, versions: Option<u32>, ttl: Option<i64>) -> Family {
        Family { name: name.into(), versions, ttl, storage: Storage::default(), dropped: false }
    }
}

impl Schema {
    /// The families that have not been dropped, each with its place.
    pub fn live_families(&self) -> impl Iterator<Item = (usize, &Family)> {
        self.families.iter().enumerate().filter(|(_, family)| !family.dropped)
    }

    /// The place of the family that has this name now.
    pub fn family_named(&self, name: &[u8]) -> Option<usize> {
        self.live_families().find(|(_, family)| family.name.as_bytes() == name).map(|(index, _)| index)
    }

    /// This schema with exactly these families. Those that it has stay in their places.
    pub(super) fn with_families(&self, wanted: &[Family]) -> Schema {
        let updated = |old: &Family| {
            let new = wanted.iter().find(|new| !old.dropped && new.name == old.name);
            new.cloned().unwrap_or_else(|| Family { dropped: true, ..old.clone() })
        };
        let added = wanted.iter().filter(|new| self.family_named(new.name.as_bytes()).is_none()).cloned();
        Schema { families: self.families.iter().map(updated).chain(added).collect(), ..self.clone() }
    }

    /// This schema with the settings that `other` gives the table and the families that both have.
    pub(super) fn with_settings_of(&self, other: &Schema) -> Schema {
        let updated = |old: &Family| {
            other.live_families().map(|it| it.1).find(|it| !old.dropped && it.name == old.name).unwrap_or(old).clone()
        };
        Schema {
            kind: self.kind,
            families: self.families.iter().map(updated).collect(),
            region_bytes: other.region_bytes,
            rowkey: self.rowkey.clone(),
        }
    }

    /// The times of a family's cells that have not expired by `now`.
    pub fn live_times(&self, family: usize, now: impl FnOnce() -> Time) -> TimeRange {
        let Some(family) = self.families.get(family).filter(|family| !family.dropped) else { return TimeRange::EMPTY };
        let Some(ttl) = family.ttl else { return TimeRange::ALL };
        TimeRange::since(now().saturating_sub(ttl).div_euclid(self.time_unit()))
    }

    /// The nanoseconds in one step of the table's times.
    pub(super) fn time_unit(&self) -> i64 {
        if self.kind == TableKind::Plain { MILLISECOND } else { 1 }
    }

    pub(super) fn in_nanoseconds(&self, TimeRange { oldest, newest }: TimeRange) -> TimeRange {
        TimeRange { oldest: oldest.saturating_mul(self.time_unit()), newest: newest.saturating_mul(self.time_unit()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_settings_change_neither_the_kind_nor_the_list_of_families() {
        let family = |name: &str, ttl| Family::new(name, None, ttl);
        let schema = |kind, families, region_bytes| Schema { kind, families, region_bytes, rowkey: None };
        let old = schema(TableKind::Plain, vec![family("a", Some(1)), family("b", None)], 1);
        let new = schema(TableKind::Readings { salt_buckets: 4 }, vec![family("b", Some(2)), family("c", None)], 2);
        let expected = schema(TableKind::Plain, vec![family("a", Some(1)), family("b", Some(2))], 2);
        assert_eq!(old.with_settings_of(&new), expected);
    }
}
