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
}

impl Schema {
    /// This schema with the settings that `other` gives the table and the families that both have.
    pub(super) fn with_settings_of(&self, other: &Schema) -> Schema {
        let updated =
            |family: &Family| other.families.iter().find(|it| it.name == family.name).unwrap_or(family).clone();
        Schema {
            kind: self.kind,
            families: self.families.iter().map(updated).collect(),
            region_bytes: other.region_bytes,
        }
    }

    /// The times of a family's cells that have not expired by `now`.
    pub fn live_times(&self, family: usize, now: impl FnOnce() -> Time) -> TimeRange {
        let Some(ttl) = self.families[family].ttl else { return TimeRange::ALL };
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
        let family = |name: &str, ttl| Family { name: name.into(), versions: None, ttl };
        let schema = |kind, families, region_bytes| Schema { kind, families, region_bytes };
        let old = schema(TableKind::Plain, vec![family("a", Some(1)), family("b", None)], 1);
        let new = schema(TableKind::Readings { salt_buckets: 4 }, vec![family("b", Some(2)), family("c", None)], 2);
        let expected = schema(TableKind::Plain, vec![family("a", Some(1)), family("b", Some(2))], 2);
        assert_eq!(old.with_settings_of(&new), expected);
    }
}
