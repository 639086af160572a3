//! The ways to read a readings table's run: page by page, and each column's newest cell.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use parking_lot::RwLockReadGuard;

use super::batch::Key;
use super::error::{AtOffset, Result};
use super::file::Cursor;
use super::frame::{Columns, Frame};
use super::memstore::{Memstore, Run};
use super::merge::{Masks, Merger, Runs, Scan};
use super::region::Layers;
use super::table::{Table, region_index};
use crate::base::time::{Order, Time, TimeRange};
use crate::base::value::{Kind, Value};

/// A cell that owns its value.
#[derive(Clone, Debug, PartialEq)]
pub struct TimedValue {
    pub time: Time,
    pub kind: Kind,
    pub word: u64,
    pub string: Box<[u8]>,
}

impl TimedValue {
    pub fn value(&self) -> Value<'_> {
        Value::from_parts(self.kind, self.word, &self.string)
    }
}

/// One key's view of its region.
struct Lookup<'a> {
    key: Key<'a>,
    bytes: &'a [u8],
    family: usize,
    layers: Arc<Layers>,
}

pub(super) struct Locked<'a> {
    key: Key<'a>,
    memstores: [Option<RwLockReadGuard<'a, Memstore>>; 2],
}

impl<'a> Locked<'a> {
    pub fn new(key: Key<'a>, layers: Option<&'a Layers>) -> Locked<'a> {
        let memstores = [layers.map(|layers| &layers.active), layers.and_then(|layers| layers.frozen.as_ref())];
        Locked { key, memstores: memstores.map(|memstore| memstore.map(|memstore| memstore.read())) }
    }
}

impl Runs for Locked<'_> {
    fn runs(&self) -> [Option<&Run>; 2] {
        self.memstores.each_ref().map(|memstore| memstore.as_ref()?.run(self.key))
    }
}

impl Lookup<'_> {
    fn lock(&self) -> Locked<'_> {
        Locked::new(self.key, Some(&self.layers))
    }

    fn files(&self, range: TimeRange) -> Vec<Cursor<'_>> {
        self.layers.cursors(self.family, range)
    }
}

impl Layers {
    /// The files of a family that matter to `range`, newest first.
    pub(super) fn cursors(&self, family: usize, range: TimeRange) -> Vec<Cursor<'_>> {
        let files = self.files.get(family).into_iter().flatten().rev();
        files.filter(|file| file.root.times().overlaps(range)).map(|file| Cursor::cached(file)).collect()
    }
}

impl Table {
    /// The times of a family's cells that have not expired.
    pub fn live_times(&self, family: usize) -> TimeRange {
        self.schema.read().live_times(family, || self.context.time.clock().wall())
    }

    fn look_up<'a>(&'a self, key: Key<'a>) -> Result<Lookup<'a>> {
        let (bytes, family) = self.resolve(key).at("the dictionary", 0)?;
        let regions = self.regions.read();
        Ok(Lookup { key, bytes, family, layers: regions[region_index(&regions, bytes)].layers() })
    }

    /// Reads the next page of a run that keeps all its versions, or leaves `frame` empty if the scan is over.
    pub fn next_page(&self, key: Key, scan: &mut Scan, frame: &mut Frame) -> Result<()> {
        let lookup = self.look_up(key)?;
        scan.remaining = scan.remaining.intersect(self.live_times(lookup.family));
        let (mut merger, mut files) = (Merger::default(), lookup.files(scan.remaining));
        let mut files: Vec<&mut Cursor> = files.iter_mut().collect();
        frame.clear();
        while frame.is_empty() && !scan.remaining.is_empty() {
            merger.page(lookup.bytes, || lookup.lock(), &mut files, &self.dictionary, scan, frame)?;
        }
        Ok(())
    }

    /// Each column's newest cell in `range`, at the cost of about one block in each file, however long the run is.
    ///
    /// `possible` gives how many columns the run can have at most. Once all are found, older files are not read.
    pub fn newest_cells(
        &self,
        key: Key,
        columns: &Columns,
        range: TimeRange,
        possible: &dyn Fn() -> usize,
    ) -> Result<BTreeMap<Vec<u8>, TimedValue>> {
        let lookup = self.look_up(key)?;
        let range = range.intersect(self.live_times(lookup.family));
        let mut newest = Newest { cells: BTreeMap::new(), possible };
        let (mut merger, mut frame, mut masks) = (Merger::default(), Frame::default(), Masks::default());

        let mut scan = Scan { columns, remaining: range, order: Order::NewestFirst, weight: 1 };
        while !scan.remaining.is_empty() && newest.could_gain_from(scan.remaining) {
            merger.page(lookup.bytes, || lookup.lock(), &mut [], &self.dictionary, &mut scan, &mut frame)?;
            newest.take_from(&frame);
            scan.weight = (scan.weight * 64).min(self.context.options.merge_weight);
        }
        for (rank, run) in lookup.lock().runs().into_iter().enumerate() {
            run.into_iter().for_each(|run| masks.add_run(rank, run, range));
        }

        for (index, file) in lookup.files(range).iter_mut().enumerate() {
            if newest.could_gain_from(file.file.root.cell_times) {
                let mut previous_is_seen = false;
                file.pieces(lookup.bytes, columns, range, Order::NewestFirst, |file, piece| {
                    if !newest.could_gain_from(piece.times) {
                        return Ok(ControlFlow::Break(()));
                    }
                    if piece.nothing_new && previous_is_seen {
                        return Ok(ControlFlow::Continue(()));
                    }
                    // Mostly the first row has every column, and then the rest need not be decoded.
                    for times in [TimeRange::at(piece.times.newest), piece.times] {
                        if times.overlaps(range) && newest.could_gain_from(times) {
                            frame.clear();
                            masks.read_piece(index, file, &piece, times.intersect(range), columns, &mut frame)?;
                            newest.take_from(&frame);
                        }
                    }
                    previous_is_seen = range.covers(piece.times) && !masks.touch_file(index, piece.times);
                    Ok(ControlFlow::Continue(()))
                })?;
            }
            masks.add_file(index, file, lookup.bytes, range)?;
        }
        Ok(newest.cells)
    }
}

/// The newest cells found so far, among sources that are read newest first.
struct Newest<'a> {
    cells: BTreeMap<Vec<u8>, TimedValue>,
    possible: &'a dyn Fn() -> usize,
}

impl Newest<'_> {
    fn could_gain_from(&self, times: TimeRange) -> bool {
        self.cells.len() < (self.possible)() || self.cells.values().any(|cell| cell.time < times.newest)
    }

    fn take_from(&mut self, frame: &Frame) {
        for column in frame.columns() {
            let cell = &column.cells[0];
            let time = frame.times[cell.row as usize];
            if self.cells.get(&column.name).is_none_or(|found| found.time < time) {
                let (word, string) = column.value(cell).to_parts();
                self.cells
                    .insert(column.name.clone(), TimedValue { time, kind: cell.kind, word, string: string.into() });
            }
        }
    }
}
