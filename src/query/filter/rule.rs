//! The filters that have no other inside them, and what each says of a key, a cell and a row.

use std::sync::Arc;

use super::{Cell, Comparison};

#[derive(Clone, Debug)]
pub struct Column {
    pub family: Vec<u8>,
    pub qualifier: Vec<u8>,
}

impl Column {
    fn has(&self, cell: &Cell) -> bool {
        cell.qualifier == self.qualifier && cell.family == self.family
    }
}

/// Each is named as in HBase, less the word `Filter`.
#[derive(Clone, Debug)]
pub enum Rule {
    Row(Comparison),
    Prefix(Vec<u8>),
    InclusiveStop(Vec<u8>),
    Page(u64),
    Family(Comparison),
    Qualifier(Comparison),
    Value(Comparison),
    KeyOnly {
        length_as_value: bool,
    },
    FirstKeyOnly,
    /// Made by [`Rule::column_prefixes`].
    ColumnPrefixes(Vec<Arc<[u8]>>),
    /// Each end is a qualifier, and whether it is included.
    ColumnRange {
        min: Option<(Arc<[u8]>, bool)>,
        max: Option<(Vec<u8>, bool)>,
    },
    ColumnPagination {
        limit: u64,
        offset: u64,
    },
    ColumnCountGet(u64),
    /// Made by [`Rule::timestamps`].
    Timestamps(Vec<i64>),
    DependentColumn {
        column: Column,
        drop: bool,
        comparison: Option<Comparison>,
    },
    ColumnValue(Column, Comparison),
    SingleColumnValue {
        column: Column,
        comparison: Comparison,
        if_missing: bool,
        latest_only: bool,
        exclude: bool,
    },
}

/// The next cell that a filter wants to see. Those before it are rejected unseen, by every term of an `AND`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resume {
    #[default]
    NextCell,
    NextColumn,
    /// A seek, within the family.
    Qualifier(Arc<[u8]>),
    /// HBase says "next row", but it reads each family by itself.
    NextFamily,
    /// A seek, to a later row.
    NextRow,
}

#[derive(Debug, PartialEq)]
pub(super) struct Verdict {
    pub keep: bool,
    pub resume: Resume,
}

impl Verdict {
    pub const KEEP: Verdict = Verdict { keep: true, resume: Resume::NextCell };

    pub fn reject(resume: Resume) -> Verdict {
        Verdict { keep: false, resume }
    }

    fn keep_or(keep: bool, resume: Resume) -> Verdict {
        if keep { Verdict::KEEP } else { Verdict::reject(resume) }
    }

    pub fn seeks(&self) -> bool {
        matches!(self.resume, Resume::Qualifier(_) | Resume::NextRow)
    }
}

/// What a filter has learnt.
#[derive(Debug, Default)]
pub(super) struct Memory {
    /// It will keep nothing more.
    pub done: bool,
    /// The row has passed its test, or has failed it. Neither is true before the test is made.
    pub passed: bool,
    pub failed: bool,
    /// Of the row.
    columns: u64,
    rows: u64,
    /// The times of the reference column in this row, newest first.
    timestamps: Vec<i64>,
    scratch: String,
}

impl Memory {
    pub fn start_row(&mut self) {
        (self.passed, self.failed, self.columns) = (false, false, 0);
        self.timestamps.clear();
    }
}

impl Rule {
    /// No prefix at all lets every column pass.
    pub fn column_prefixes(mut prefixes: Vec<Vec<u8>>) -> Rule {
        prefixes.sort();
        prefixes.dedup_by(|longer, shorter| longer.starts_with(shorter));
        if prefixes.is_empty() {
            prefixes.push(Vec::new());
        }
        Rule::ColumnPrefixes(prefixes.into_iter().map(Arc::from).collect())
    }

    pub fn timestamps(mut timestamps: Vec<i64>) -> Rule {
        timestamps.sort_unstable();
        Rule::Timestamps(timestamps)
    }

    pub(super) fn decides_per_row(&self) -> bool {
        matches!(self, Rule::Page(_) | Rule::DependentColumn { .. } | Rule::SingleColumnValue { .. })
    }

    pub(super) fn may_seek(&self) -> bool {
        matches!(self, Rule::Prefix(_) | Rule::ColumnPrefixes(_) | Rule::ColumnRange { .. })
    }

    pub(super) fn admits(&self, key: &[u8], reversed: bool, memory: &mut Memory) -> bool {
        let is_past = |other: &[u8]| if reversed { key < other } else { key > other };
        memory.passed = match self {
            Rule::Row(comparison) => comparison.holds(key, &mut memory.scratch),
            Rule::Prefix(prefix) => {
                let within = key.starts_with(prefix);
                memory.done = !within && is_past(prefix);
                within
            }
            Rule::InclusiveStop(last) => {
                memory.done = is_past(last);
                !memory.done
            }
            _ => return true,
        };
        memory.failed = !memory.passed;
        memory.passed
    }

    #[inline]
    pub(super) fn cell(&self, cell: &Cell, memory: &mut Memory) -> Verdict {
        use Resume::{NextCell, NextColumn, NextFamily, NextRow};
        let scratch = &mut memory.scratch;
        match self {
            Rule::Value(comparison) => Verdict::keep_or(comparison.holds(cell.value, scratch), NextCell),
            Rule::Qualifier(comparison) => Verdict::keep_or(comparison.holds(cell.qualifier, scratch), NextCell),
            Rule::Family(comparison) => Verdict::keep_or(comparison.holds(cell.family, scratch), NextFamily),
            Rule::Row(_) | Rule::InclusiveStop(_) => Verdict::keep_or(!memory.failed, NextFamily),
            Rule::Prefix(_) => Verdict::keep_or(memory.passed, if memory.failed { NextRow } else { NextFamily }),
            Rule::Page(_) | Rule::KeyOnly { .. } => Verdict::KEEP,
            Rule::FirstKeyOnly => Verdict::keep_or(!std::mem::replace(&mut memory.passed, true), NextFamily),
            Rule::ColumnPrefixes(prefixes) => by_prefix(prefixes, cell.qualifier),
            Rule::ColumnRange { min, max } => match (min, max) {
                (Some((min, _)), _) if cell.qualifier < &min[..] => Verdict::reject(Resume::Qualifier(min.clone())),
                (Some((min, false)), _) if cell.qualifier == &min[..] => Verdict::reject(NextColumn),
                (_, Some((max, true))) => Verdict::keep_or(cell.qualifier <= &max[..], NextFamily),
                (_, Some((max, false))) => Verdict::keep_or(cell.qualifier < &max[..], NextFamily),
                (_, None) => Verdict::KEEP,
            },
            Rule::ColumnPagination { limit, offset } if memory.columns >= offset.saturating_add(*limit) => {
                Verdict::reject(NextFamily)
            }
            Rule::ColumnPagination { offset, .. } => {
                memory.columns += 1;
                Verdict { keep: memory.columns > *offset, resume: NextColumn }
            }
            Rule::ColumnCountGet(limit) => {
                memory.columns += 1;
                memory.done = memory.columns > *limit;
                Verdict { keep: !memory.done, resume: NextColumn }
            }
            Rule::Timestamps(timestamps) => match timestamps.binary_search(&cell.timestamp) {
                Err(0) => Verdict::reject(NextColumn),
                found => Verdict::keep_or(found.is_ok(), NextCell),
            },
            Rule::DependentColumn { column, .. } if !column.has(cell) => Verdict::KEEP,
            Rule::DependentColumn { drop, comparison, .. } => {
                let holds = comparison.as_ref().is_none_or(|comparison| comparison.holds(cell.value, scratch));
                memory.timestamps.extend(holds.then_some(cell.timestamp));
                Verdict::keep_or(holds && !drop, NextCell)
            }
            Rule::ColumnValue(column, comparison) if column.has(cell) => {
                memory.passed = true;
                Verdict::keep_or(comparison.holds(cell.value, scratch), NextCell)
            }
            Rule::ColumnValue(..) => Verdict::reject(if memory.passed { NextFamily } else { NextColumn }),
            Rule::SingleColumnValue { column, comparison, latest_only, .. } => {
                let settled = memory.passed || (memory.failed && *latest_only);
                if !settled && column.has(cell) {
                    memory.passed = comparison.holds(cell.value, scratch);
                    memory.failed = !memory.passed;
                }
                Verdict::keep_or(!(memory.failed && *latest_only), NextFamily)
            }
        }
    }

    pub(super) fn retains(&self, cell: &Cell, memory: &Memory) -> bool {
        match self {
            Rule::DependentColumn { .. } => memory.timestamps.binary_search_by(|time| cell.timestamp.cmp(time)).is_ok(),
            Rule::SingleColumnValue { column, exclude: true, .. } => !column.has(cell),
            _ => true,
        }
    }

    pub(super) fn accepts_row(&self, memory: &mut Memory) -> bool {
        match self {
            Rule::Row(_) => !memory.failed,
            Rule::Prefix(_) => memory.passed,
            Rule::Page(rows) => {
                memory.rows += 1;
                memory.done = memory.rows >= *rows;
                memory.rows <= *rows
            }
            Rule::SingleColumnValue { if_missing, .. } => memory.passed || !(memory.failed || *if_missing),
            _ => true,
        }
    }
}

/// `prefixes` are sorted, and none starts with another.
fn by_prefix(prefixes: &[Arc<[u8]>], qualifier: &[u8]) -> Verdict {
    let (before, after) = prefixes.split_at(prefixes.partition_point(|prefix| &prefix[..] <= qualifier));
    if before.last().is_some_and(|prefix| qualifier.starts_with(prefix)) {
        return Verdict::KEEP;
    }
    Verdict::reject(after.first().map_or(Resume::NextFamily, |next| Resume::Qualifier(next.clone())))
}
