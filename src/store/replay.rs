//! Reads the WAL back into the memstores. What is damaged is named, and the records after it still count.

use std::collections::HashMap;
use std::sync::Arc;

use super::Store;
use super::damage::{Damage, describe_times};
use super::error::{AtOffset, Error, Result};
use super::file_name::FileName;
use super::journal::Record;
use super::log;
use super::table::Table;
use crate::base::time::{Time, TimeRange};

impl Store {
    pub(super) fn replay(&self) -> Result<()> {
        let tables: HashMap<u64, Arc<Table>> = self.tables().into_iter().map(|table| (table.id, table)).collect();
        for segment in self.segments() {
            self.read_segment(segment, |record, offset| {
                if record.sequence <= self.journal.lock().sequence {
                    return Ok(());
                }
                let mut journal = self.make_room()?;
                journal.sequence = record.sequence;
                self.context.time.resume(record.time);
                for (table, batch) in record.batches.iter().filter_map(|(id, batch)| Some((tables.get(id)?, batch))) {
                    let name = FileName::Wal(segment).to_string();
                    match table.apply(batch, record.sequence).at(&name, offset) {
                        Ok(bytes) => journal.memstore_bytes += bytes,
                        Err(cause) => self.context.report(Damage::lost(name, &cause, "some of that record's writes")),
                    }
                }
                Ok(())
            })?;
            self.journal.lock().segments.push(segment);
        }
        // A region may have flushed records that the WAL has lost, and it would skip new ones with their numbers.
        let flushed = self.regions().into_iter().map(|(_, region)| region.progress().flushed_sequence).max();
        let mut journal = self.journal.lock();
        journal.sequence = journal.sequence.max(flushed.unwrap_or(0));
        Ok(())
    }

    pub(super) fn segments(&self) -> Vec<u64> {
        self.node.lock().segments.iter().copied().collect()
    }

    /// Calls `visit` with each sound record and its offset, and reports the rest.
    pub(super) fn read_segment(&self, segment: u64, mut visit: impl FnMut(Record, u64) -> Result<()>) -> Result<()> {
        let name = FileName::Wal(segment).to_string();
        // Where each record is and when it was written, to say when the writes in a gap arrived.
        let (mut written, mut undecodable): (Vec<(u64, Time)>, Vec<u64>) = Default::default();
        let gaps = log::replay(&*self.context.disk, &name, |offset, payload| match Record::decode(payload) {
            Ok(record) => {
                written.push((offset, record.time.trusted));
                visit(record, offset)
            }
            Err(_) => {
                undecodable.push(offset);
                Ok(())
            }
        });
        let gaps = match gaps {
            Err(cause @ Error::Missing { .. }) => {
                self.context.report(Damage::lost(name, &cause, "the writes that had not been flushed from it"));
                return Ok(());
            }
            gaps => gaps?,
        };
        for offset in gaps.into_iter().map(|gap| gap.start).chain(undecodable) {
            let (before, after) = written.split_at(written.partition_point(|record| record.0 < offset));
            let oldest = before.last().map_or(Time::MIN, |record| record.1);
            let times = TimeRange { oldest, newest: after.first().map_or(Time::MAX, |record| record.1) };
            let what = format!("some of the writes and deletes that arrived {}", describe_times(times));
            self.context.report(Damage::lost(name.clone(), &Error::Damaged { file: name.clone(), offset }, &what));
        }
        Ok(())
    }
}
