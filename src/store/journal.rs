//! The write path: log a group of batches, sync it, and apply it to the memstores, all in one order.
//!
//! The memstores of all regions are frozen and flushed together, with the WAL segments that fed them. So a quiet
//! region never pins the log, and the log is never much larger than the memstores.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::Batch;
use super::codec::bytes::{Input, Put};
use super::context::Context;
use super::error::{AtOffset, Decoded, Result};
use super::file_name::FileName;
use super::log::LogWriter;
use super::table::Table;
use crate::base::clock::TimeMark;
use crate::base::limits::MIB;

/// Syncing this often keeps any one sync short, even when nobody waits for it.
const MAX_UNSYNCED_BYTES: u64 = 8 * MIB as u64;

/// What a record adds to its batches. It is counted towards a flush, or lone readings would make the log much the larger.
const BYTES_PER_RECORD: usize = 40;

/// The WAL records behind one set of memstores.
#[derive(Clone)]
pub struct Generation {
    pub sequences: RangeInclusive<u64>,
    pub segments: Vec<u64>,
}

#[derive(Default)]
pub struct Journal {
    /// Of the last record, whether or not it reached the disk.
    pub sequence: u64,
    /// Of the last record that is not in the active memstores.
    pub frozen_sequence: u64,
    /// The segments behind the active memstores.
    pub segments: Vec<u64>,
    /// The size of the active memstores, and of the records around their batches.
    pub memstore_bytes: usize,
    pub frozen: Option<Generation>,
    /// The WAL failed at this record. What it had not synced is only in the memstores, so no write is taken until a
    /// flush has passed it.
    pub failed_at: Option<u64>,
    /// How long the last sync took, until somebody takes note of it.
    pub sync_time: Option<Duration>,
    writer: Option<LogWriter>,
}

impl Journal {
    /// A journal with nothing in its memstores, and everything up to `sequence` in store files.
    pub fn after(sequence: u64) -> Journal {
        Journal { sequence, frozen_sequence: sequence, ..Journal::default() }
    }

    /// Logs the batches as one record and makes them readable. With `sync`, it and all before it are durable first.
    ///
    /// `enlist` puts a new segment in the node manifest, so that it will be missed if it goes.
    pub fn commit(
        &mut self,
        context: &Context,
        batches: &[(&Arc<Table>, &Batch)],
        sync: bool,
        enlist: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        let batches: &Vec<_> = &batches.iter().copied().filter(|(table, _)| table.check_exists().is_ok()).collect();
        if batches.is_empty() {
            return if sync { self.sync() } else { Ok(()) };
        }
        self.append(context, batches, enlist).inspect_err(|_| self.abandon_segment())?;
        if sync || self.writer.as_ref().is_some_and(|writer| writer.unsynced_bytes() >= MAX_UNSYNCED_BYTES) {
            self.sync()?;
        }
        self.memstore_bytes += BYTES_PER_RECORD;
        for (table, batch) in batches {
            self.memstore_bytes += table.apply(batch.bytes(), self.sequence).at("a batch", 0)?;
        }
        Ok(())
    }

    fn append(
        &mut self,
        context: &Context,
        batches: &[(&Arc<Table>, &Batch)],
        enlist: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        self.sequence += 1;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let segment = context.next_number();
                self.segments.push(segment);
                let writer = LogWriter::create(&context.disk, FileName::Wal(segment).to_string())?;
                enlist(segment)?;
                none.insert(writer)
            }
        };
        batches.iter().try_for_each(|(table, _)| table.dictionary_log.lock().catch_up(context, &table.dictionary))?;
        writer.append(|record| {
            let time = context.time.mark();
            record.put_varint(self.sequence);
            record.put_signed(time.trusted);
            record.put_signed(time.last_jump);
            for (table, batch) in batches {
                record.put_varint(table.id);
                record.put_string(batch.bytes());
            }
        })
    }

    pub fn is_synced(&self) -> bool {
        self.writer.as_ref().is_none_or(|writer| writer.unsynced_bytes() == 0)
    }

    fn sync(&mut self) -> Result<()> {
        let Some(writer) = self.writer.as_mut().filter(|writer| writer.unsynced_bytes() > 0) else { return Ok(()) };
        let started = Instant::now();
        let synced = writer.sync();
        self.sync_time = Some(started.elapsed());
        synced.inspect_err(|_| self.abandon_segment())
    }

    fn abandon_segment(&mut self) {
        self.writer = None;
        self.failed_at = Some(self.sequence);
    }

    /// Sets the active memstores aside for flushing, unless others still are or there is nothing to flush.
    pub fn freeze(&mut self, tables: &[Arc<Table>]) {
        if self.frozen.is_some() || (self.sequence == self.frozen_sequence && self.segments.is_empty()) {
            return;
        }
        // A failure here is recorded in `failed_at`, and the flush is what makes up for it.
        let _ = self.sync();
        self.writer = None;
        tables.iter().for_each(|table| table.freeze());
        let sequences = self.frozen_sequence + 1..=self.sequence;
        self.frozen = Some(Generation { sequences, segments: std::mem::take(&mut self.segments) });
        (self.frozen_sequence, self.memstore_bytes) = (self.sequence, 0);
    }
}

/// What [`Journal::commit`] logs.
pub struct Record<'a> {
    pub sequence: u64,
    pub time: TimeMark,
    /// Each with the id of its table.
    pub batches: Vec<(u64, &'a [u8])>,
}

impl Record<'_> {
    pub fn decode(payload: &[u8]) -> Decoded<Record<'_>> {
        let mut input = Input(payload);
        let (sequence, time) = (input.varint()?, TimeMark { trusted: input.signed()?, last_jump: input.signed()? });
        let mut batches = Vec::new();
        while !input.is_empty() {
            batches.push((input.varint()?, input.string()?));
        }
        Ok(Record { sequence, time, batches })
    }
}
