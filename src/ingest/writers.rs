//! The writers of a batch in the making, one for each table that it touches.

use std::sync::Arc;

use super::Batches;
use crate::store::{self, Batch};
use crate::table::template::{Lease, TemplatedWriter};
use crate::table::{Database, Destination, Readings, TableError, Writer};

#[derive(Default)]
pub(super) struct Writers {
    readings: Vec<Writer>,
    templated: Vec<TemplatedWriter>,
    /// A table could not be created, so the batch is incomplete and must not be acknowledged.
    pub failure: Option<store::Error>,
}

pub(super) enum AnyWriter<'a> {
    Readings(&'a mut Writer),
    Templated(&'a mut TemplatedWriter),
}

impl Writers {
    /// The sum of some size of the batches.
    #[inline]
    pub fn total(&self, size: impl Fn(&Batch) -> usize) -> usize {
        self.readings.iter().map(|it| size(&it.batch)).sum::<usize>()
            + self.templated.iter().map(|it| size(&it.batch)).sum::<usize>()
    }

    pub fn readings(&self) -> u64 {
        self.readings.iter().map(|it| it.batch.puts() as u64).chain(self.templated.iter().map(|it| it.readings)).sum()
    }

    pub fn of(&mut self, table: &Arc<Readings>, capacity: usize) -> &mut Writer {
        match self.readings.iter().position(|writer| Arc::ptr_eq(writer.table(), &table.store)) {
            Some(index) => &mut self.readings[index],
            None => self.readings.push_mut(Writer::new(table.clone(), Batch::with_capacity(capacity))),
        }
    }

    /// Creates the table if it is new.
    #[inline]
    pub fn named(&mut self, database: &Database, name: &str) -> Result<AnyWriter<'_>, String> {
        match self.readings.iter().position(|writer| writer.table().name == name) {
            Some(index) => Ok(AnyWriter::Readings(&mut self.readings[index])),
            None => self.other(database, name),
        }
    }

    #[inline(never)]
    fn other(&mut self, database: &Database, name: &str) -> Result<AnyWriter<'_>, String> {
        if let Some(index) = self.templated.iter().position(|writer| writer.table.name == name) {
            return Ok(AnyWriter::Templated(&mut self.templated[index]));
        }
        let error = match database.destination_or_create(name) {
            Ok(Destination::Readings(table)) => return Ok(AnyWriter::Readings(self.of(&table, 0))),
            Ok(Destination::Templated(table)) => match database.templated_writer(name) {
                Some(writer) => return Ok(AnyWriter::Templated(self.templated.push_mut(writer))),
                None => store::Error::Dropped { table },
            },
            Err(TableError::Invalid(why)) => return Err(why),
            Err(TableError::Store(error)) => error,
        };
        Err(self.failure.insert(error).to_string())
    }

    /// The batches, and what must be held until they are committed.
    pub fn finish(&mut self) -> (Batches, Vec<Lease>) {
        let leases = self.templated.iter().map(|writer| writer.lease.clone()).collect();
        let readings = self.readings.drain(..).map(|writer| (writer.table().clone(), writer.batch));
        (readings.chain(self.templated.drain(..).map(|writer| (writer.table, writer.batch))).collect(), leases)
    }
}
