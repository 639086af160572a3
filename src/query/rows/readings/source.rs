//! Reads series in the order of their keys, each a page at a time, and spells the pages out as cells.

use std::ops::Range;
use std::sync::Arc;

use super::keys::{TIME_LEN, time_digits, times_between, times_of, timestamp_of};
use crate::base::key::successor;
use crate::base::time::{Order, TimeRange};
use crate::query::rows::error::Result;
use crate::query::rows::page::CellKind;
use crate::query::rows::pipeline::Drain;
use crate::query::rows::source::{Source, SourceCell};
use crate::store::{CellRead, Columns, Frame, KeyId, Reader, Rows, Scan};
use crate::table::Readings;

/// The cells that a page decodes. Pages start small, since a client may want only a row or two.
const WEIGHTS: Range<usize> = 256..16_384;
/// After so many series the source ends early, so that a search through empty ones is made in bounded steps.
const SERIES_PER_STEP: usize = 8_192;

pub fn drain(table: &Readings, read: CellRead, drain: &mut Drain) -> Result<()> {
    let keys = &table.store.dictionary.keys;
    let (series, start, end, reversed): (Arc<[KeyId]>, _, _, _) = match read.rows {
        Rows::One(key) => {
            let run = &key[..key.len().saturating_sub(TIME_LEN)];
            (keys.find(run).into_iter().collect(), key, Some(successor(key)), false)
        }
        Rows::Between { start, end, reversed } => (table.series_by_key(), start, end.map(Vec::from), reversed),
    };
    let run = |&id: &KeyId| keys.get(id).unwrap_or_default();
    let series = &series[series.partition_point(|id| run(id) < start && !start.starts_with(run(id)))..];
    let series = &series[..series.partition_point(|id| end.as_ref().is_none_or(|end| run(id) < &end[..]))];
    let now = series.len().min(SERIES_PER_STEP);
    // Where a scan goes on: the first rowkey that the next series could have, in the scan's direction.
    let (series, next_key) = match series.split_at(if reversed { series.len() - now } else { now }) {
        (later, now) if reversed => (now, later.last().map(|id| [run(id), &[b'9'; TIME_LEN]].concat())),
        (now, later) => (now, later.first().map(|id| run(id).to_vec())),
    };

    let snapshot = table.store.snapshot(times_of(drain.pipeline.times));
    let columns = read.families.first().map_or(Columns::ALL, |(_, columns)| columns.clone());
    let order = if reversed { Order::OldestFirst } else { Order::NewestFirst };
    let mut source = ReadingsSource {
        table,
        reader: snapshot.reader(),
        bounds: (start, end.as_deref()),
        series: series.iter(),
        id: 0,
        scan: Scan { columns: &columns, remaining: TimeRange::EMPTY, order, weight: WEIGHTS.start },
        frame: Frame::default(),
        spelled: Spelled::default(),
        position: 0,
        key: Vec::new(),
        row_number: 0,
    };
    source.next_page()?;
    drain.take_from(&mut source)?;
    if drain.next_key.is_none() && !drain.pipeline.is_done() {
        drain.next_key = next_key;
    }
    Ok(())
}

struct ReadingsSource<'a> {
    table: &'a Readings,
    reader: Reader<'a>,
    bounds: (&'a [u8], Option<&'a [u8]>),
    /// Those that have not been started.
    series: std::slice::Iter<'a, KeyId>,
    id: KeyId,
    scan: Scan<'a>,
    frame: Frame,
    spelled: Spelled,
    /// The current cell's place in `spelled`, and its rowkey.
    position: usize,
    key: Vec<u8>,
    row_number: u64,
}

/// A frame's cells, by row and then by name.
#[derive(Default)]
struct Spelled {
    cells: Vec<SpelledCell>,
    bytes: Vec<u8>,
}

struct SpelledCell {
    row: u32,
    name: Range<usize>,
    value: Range<usize>,
}

impl Spelled {
    fn fill(&mut self, frame: &Frame, order: Order) {
        self.cells.clear();
        self.bytes.clear();
        let mut columns = Vec::from_iter(frame.columns());
        columns.sort_unstable_by_key(|column| &column.name);
        for column in columns {
            let name = self.bytes.len()..self.bytes.len() + column.name.len();
            self.bytes.extend_from_slice(&column.name);
            for cell in &column.cells {
                let start = self.bytes.len();
                column.value(cell).write_text(&mut self.bytes);
                self.cells.push(SpelledCell { row: cell.row, name: name.clone(), value: start..self.bytes.len() });
            }
        }
        self.cells.sort_by_key(|cell| if order == Order::NewestFirst { cell.row } else { !cell.row });
    }
}

impl ReadingsSource<'_> {
    /// Goes to the first cell of the next page that has one.
    fn next_page(&mut self) -> Result<()> {
        self.frame.clear();
        while self.frame.is_empty() && (!self.scan.remaining.is_empty() || self.next_series()) {
            self.reader.page(self.id, &mut self.scan, None, &mut self.frame)?;
            self.scan.weight = (self.scan.weight * 2).min(WEIGHTS.end);
        }
        self.spelled.fill(&self.frame, self.scan.order);
        self.position = 0;
        self.start_row();
        Ok(())
    }

    fn next_series(&mut self) -> bool {
        let next = if self.scan.order == Order::NewestFirst { self.series.next() } else { self.series.next_back() };
        let Some(&id) = next else { return false };
        self.table.store.dictionary.keys.get(id).unwrap_or_default().clone_into(&mut self.key);
        (self.id, self.scan.remaining) = (id, times_between(&self.key, self.bounds.0, self.bounds.1));
        self.key.extend([0; TIME_LEN]);
        true
    }

    fn start_row(&mut self) {
        self.row_number += 1;
        if let (Some(cell), Some(digits)) = (self.spelled.cells.get(self.position), self.key.last_chunk_mut()) {
            *digits = time_digits(self.frame.times[cell.row as usize]);
        }
    }
}

impl Source for ReadingsSource<'_> {
    #[inline]
    fn current(&self) -> Option<SourceCell<'_>> {
        let (cell, bytes) = (self.spelled.cells.get(self.position)?, &self.spelled.bytes);
        let (qualifier, value) = (&bytes[cell.name.clone()], &bytes[cell.value.clone()]);
        let timestamp = timestamp_of(self.frame.times[cell.row as usize]);
        Some(SourceCell { key: &self.key, family: 0, qualifier, timestamp, value, kind: CellKind::Put })
    }

    fn row_number(&self) -> u64 {
        self.row_number
    }

    #[inline]
    fn step(&mut self) -> Result<()> {
        self.position += 1;
        match self.spelled.cells.get(self.position - 1..=self.position) {
            Some([last, next]) if last.row == next.row => {}
            Some(_) => self.start_row(),
            None => self.next_page()?,
        }
        Ok(())
    }
}
