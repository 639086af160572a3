//! What a get or a scan asks for.

use super::error::{Result, RowsError, invalid};
use crate::base::key::successor;
use crate::base::time::TimeRange;
use crate::query::filter::Filter;
use crate::store::{Columns, KeyRange, Schema, Table};

/// A whole family, or one column of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub family: Vec<u8>,
    pub qualifier: Option<Vec<u8>>,
}

impl Column {
    pub fn parse(name: &[u8]) -> Column {
        let (family, qualifier) = Column::split(name);
        Column { family: family.into(), qualifier: qualifier.map(Into::into) }
    }

    /// At the first colon: `cf` is the family, and `cf:` its column with the empty qualifier.
    #[inline]
    pub fn split(name: &[u8]) -> (&[u8], Option<&[u8]>) {
        name.iter().position(|&byte| byte == b':').map_or((name, None), |at| (&name[..at], Some(&name[at + 1..])))
    }
}

/// Which of a row's cells are wanted. By default, the newest of each column.
#[derive(Clone, Debug)]
pub struct Selection {
    /// None means all.
    pub columns: Vec<Column>,
    /// Both ends are included, so HBase's `[a, b]` is `TimeRange::since(a).intersect(TimeRange::before(b))`.
    pub times: TimeRange,
    /// Of each column, at most.
    pub versions: u32,
    pub filter: Option<Filter>,
}

impl Default for Selection {
    fn default() -> Selection {
        Selection { columns: Vec::new(), times: TimeRange::ALL, versions: 1, filter: None }
    }
}

impl Selection {
    /// The families to read, sorted by name, each with its place in the schema and its wanted columns.
    pub(super) fn families(&self, table: &Table, schema: &Schema) -> Result<Vec<(usize, Columns)>> {
        if self.versions == 0 {
            return invalid("VERSIONS is at least 1");
        } else if let Some(unknown) = self.columns.iter().find(|it| schema.family_named(&it.family).is_none()) {
            return Err(RowsError::unknown_family(table, &unknown.family));
        }
        let mut families = Vec::new();
        for (index, family) in schema.live_families() {
            let named = self.columns.iter().filter(|column| column.family == family.name.as_bytes());
            match named.map(|column| column.qualifier.as_ref()).collect::<Option<Vec<_>>>() {
                Some(qualifiers) if !qualifiers.is_empty() => families.push((index, Columns::named(qualifiers))),
                Some(_) if !self.columns.is_empty() => {}
                _ => families.push((index, Columns::ALL)),
            }
        }
        families.sort_by_key(|&(index, _)| &schema.families[index].name);
        Ok(families)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ScanSpec {
    pub selection: Selection,
    /// The first row, and the row before which the scan stops. Empty is unbounded, and if they are equal that one row
    /// is read. In a reversed scan `start` is the higher.
    pub start: Vec<u8>,
    pub stop: Vec<u8>,
    /// Only rows that start with this, within `start` and `stop`.
    pub prefix: Vec<u8>,
    pub reversed: bool,
    /// The most rows that are returned.
    pub limit: Option<u64>,
    /// Cuts rows into pieces of this many cells, each of which comes as a row. A row of any size can be read so.
    pub batch: Option<usize>,
    /// Also gives tombstones, and the deleted, expired and surplus cells that are still stored.
    pub raw: bool,
}

impl ScanSpec {
    pub(super) fn check(&self) -> Result<()> {
        if self.raw && self.selection.columns.iter().any(|column| column.qualifier.is_some()) {
            invalid("a RAW scan can name families, but not columns")
        } else if self.batch == Some(0) {
            invalid("BATCH is at least 1")
        } else if self.batch.is_some() && self.raw {
            invalid("a RAW scan cannot have a BATCH")
        } else if self.batch.is_some() && self.selection.filter.as_ref().is_some_and(Filter::decides_per_row) {
            invalid("a scan cannot have both a BATCH and a filter that decides on whole rows")
        } else {
            Ok(())
        }
    }

    /// The keys to read, in the order in which they are read.
    pub(super) fn ranges(&self) -> Vec<KeyRange> {
        let given = |key: &[u8]| (!key.is_empty()).then(|| key.to_vec());
        let (start, end) = if self.start == self.stop {
            (self.start.clone(), given(&self.start).map(successor))
        } else if self.reversed {
            (given(&self.stop).map(successor).unwrap_or_default(), given(&self.start).map(successor))
        } else {
            (self.start.clone(), given(&self.stop))
        };
        let prefixed = KeyRange::with_prefix(&self.prefix);
        let keys = KeyRange { start: start.max(prefixed.start), end: end.into_iter().chain(prefixed.end).min() };
        match &self.selection.filter {
            _ if !keys.contains(&keys.start) => Vec::new(),
            Some(filter) => filter.ranges(&keys, self.reversed),
            None => vec![keys],
        }
    }
}
