//! Puts and deletes.

use super::Rows;
use super::error::{Result, RowsError, invalid};
use crate::base::limits::{QUALIFIER_BYTES, ROWKEY_BYTES, VALUE_BYTES};
use crate::base::time::{Time, TimeRange};
use crate::base::value::Value;
use crate::store::{Batch, Key, Pending, Schema, Table, TableKind, Tombstone};

/// About what a batch spends on a mutation, beside its names and its value.
const BYTES_PER_MUTATION: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mutation<'a> {
    pub row: &'a [u8],
    /// Ignored by [`Action::DeleteRow`].
    pub family: &'a [u8],
    /// Ignored by the deletes of a family or a row.
    pub qualifier: &'a [u8],
    /// Without one, or with `i64::MAX`, it is the time of the commit.
    pub timestamp: Option<i64>,
    pub action: Action<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action<'a> {
    Put(&'a [u8]),
    /// The column's version at exactly the timestamp, or without one its newest.
    DeleteVersion,
    /// The column's versions up to and including the timestamp.
    DeleteColumn,
    /// The family's cells at exactly the timestamp.
    DeleteFamilyVersion,
    /// The family's cells up to and including the timestamp.
    DeleteFamily,
    /// The same in every family.
    DeleteRow,
}

impl Mutation<'_> {
    /// The timestamp, unless it is left to the commit.
    pub fn time(&self) -> Option<i64> {
        self.timestamp.filter(|&timestamp| timestamp < i64::MAX)
    }

    fn value(&self) -> &[u8] {
        if let Action::Put(value) = self.action { value } else { &[] }
    }

    /// Whether it and the next can be one entry of a batch.
    fn goes_with(&self, next: &Mutation) -> bool {
        let are_puts = matches!((self.action, next.action), (Action::Put(_), Action::Put(_)));
        are_puts && (self.row, self.family, self.timestamp) == (next.row, next.family, next.timestamp)
    }
}

impl Rows {
    /// Applies mutations in their order, all or none. A reader sees all of those of one row at once.
    pub async fn mutate(&self, table: &str, mutations: &[Mutation<'_>]) -> Result<()> {
        let table = self.enabled_table(table)?;
        let schema = table.schema();
        if let TableKind::Readings { salt_buckets } = schema.kind {
            return self.mutate_readings(&table, salt_buckets, mutations).await;
        }
        let bytes = self.check(mutations)?;
        if mutations.iter().all(|mutation| matches!(mutation.action, Action::Put(_))) {
            let mut batch = Batch::with_capacity(bytes);
            for puts in mutations.chunk_by(Mutation::goes_with) {
                put(&mut batch, family_of(&table, &schema, puts[0].family)?, puts);
            }
            return self.commit(table, batch).await;
        }
        let script = Script::new(&table, mutations)?;
        self.plan(table, bytes, script.has_puts(), move |pending| script.run(pending)).await
    }

    /// Gives about the size of their batch.
    pub(super) fn check(&self, mutations: &[Mutation]) -> Result<usize> {
        let (mut bytes, most) = (0, self.database.budget.rows());
        for entry in mutations.chunk_by(Mutation::goes_with) {
            check_rowkey(entry[0].row)?;
            if let Some(timestamp @ ..0) = entry[0].timestamp {
                return invalid(format!("a timestamp cannot be negative, as {timestamp} is"));
            }
            bytes += entry[0].row.len();
            for mutation in entry {
                check_length("qualifier", mutation.qualifier, QUALIFIER_BYTES)?;
                check_length("value", mutation.value(), VALUE_BYTES)?;
                bytes += mutation.qualifier.len() + mutation.value().len() + BYTES_PER_MUTATION;
            }
        }
        if bytes > most {
            return invalid(format!("one request can write {}; send smaller batches", bytesize::ByteSize(most as u64)));
        }
        Ok(bytes)
    }
}

pub(super) fn family_of(table: &Table, schema: &Schema, name: &[u8]) -> Result<usize> {
    schema.family_named(name).ok_or_else(|| RowsError::unknown_family(table, name))
}

pub(super) fn check_rowkey(key: &[u8]) -> Result<()> {
    if key.is_empty() { invalid("a rowkey cannot be empty") } else { check_length("rowkey", key, ROWKEY_BYTES) }
}

#[inline]
pub(super) fn check_length(what: &str, bytes: &[u8], most: usize) -> Result<()> {
    if bytes.len() > most { invalid(format!("a {what} has at most {most} bytes, not {}", bytes.len())) } else { Ok(()) }
}

#[inline]
fn put(batch: &mut Batch, family: usize, puts: &[Mutation]) {
    let mut row = batch.put(Key::Literal { family, key: puts[0].row });
    puts.iter().for_each(|put| row.column(put.qualifier, Value::Bytes(put.value())));
    match puts[0].time() {
        Some(time) => row.finish(time),
        None => row.finish_at_commit(),
    }
}

/// Mutations that own their bytes, for the commit thread to carry out.
pub(super) struct Script(Vec<Step>);

enum Step {
    Puts { row: Vec<u8>, family: usize, time: Option<Time>, cells: Vec<(Vec<u8>, Vec<u8>)> },
    Delete { row: Vec<u8>, families: Vec<usize>, column: Option<Vec<u8>>, time: Option<Time>, one_version: bool },
}

impl Script {
    pub fn new(table: &Table, mutations: &[Mutation]) -> Result<Script> {
        let schema = table.schema();
        let step = |entry: &[Mutation]| {
            let Mutation { row, family, qualifier, action, .. } = entry[0];
            let (row, time, family) = (row.to_vec(), entry[0].time(), || family_of(table, &schema, family));
            let families = match action {
                Action::Put(_) => {
                    let cells = entry.iter().map(|put| (put.qualifier.to_vec(), put.value().to_vec())).collect();
                    return Ok(Step::Puts { row, family: family()?, time, cells });
                }
                Action::DeleteRow => schema.live_families().map(|(index, _)| index).collect(),
                _ => vec![family()?],
            };
            let column = matches!(action, Action::DeleteVersion | Action::DeleteColumn).then(|| qualifier.to_vec());
            let one_version = matches!(action, Action::DeleteVersion | Action::DeleteFamilyVersion);
            Ok(Step::Delete { row, families, column, time, one_version })
        };
        mutations.chunk_by(Mutation::goes_with).map(step).collect::<Result<_>>().map(Script)
    }

    pub fn has_puts(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::Puts { .. }))
    }

    pub fn run(self, pending: &mut Pending) -> Result<()> {
        self.0.into_iter().try_for_each(|step| step.run(pending))
    }
}

impl Step {
    fn run(self, pending: &mut Pending) -> Result<()> {
        match self {
            Step::Puts { row, family, time, cells } => {
                let mut row = pending.batch.put(Key::Literal { family, key: &row });
                cells.iter().for_each(|(qualifier, value)| row.column(qualifier, Value::Bytes(value)));
                row.finish(time.unwrap_or(pending.now));
            }
            Step::Delete { row, families, column, time, one_version } => {
                for family in families {
                    let newest = match (time, &column) {
                        (None, Some(column)) if one_version => pending.newest(&row, family, column)?.map(|it| it.0),
                        _ => Some(time.unwrap_or(pending.now)),
                    };
                    let Some(newest) = newest else { continue };
                    let range = TimeRange { oldest: if one_version { newest } else { Time::MIN }, newest };
                    pending.delete(&row, family, Tombstone { column: column.clone(), range })?;
                }
            }
        }
        Ok(())
    }
}
