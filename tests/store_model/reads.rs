//! Compares every kind of read with the model.

use std::collections::BTreeMap;

use saltern::base::time::{Order, Time, TimeRange};
use saltern::store::{Columns, Digest, Frame, Key, Result, Scan, TimedValue};

use crate::history::{Address, PLAIN, Query};
use crate::model::{Cells, Row};
use crate::trial::{Trial, run_key};

const MOST_OPEN_SCANS: usize = 4;

impl Trial {
    pub fn read(&mut self, query: &Query) {
        let (table, key) = &query.address;
        if *table != PLAIN {
            let mut scan = query.clone();
            while self.check_next_page(&mut scan) {}
            self.check_newest_cells(query, query.range);
            self.check_reader(query);
            self.open_scans.insert(0, query.clone());
            self.open_scans.truncate(MOST_OPEN_SCANS);
            self.turn_pages();
        } else {
            let expected = self.visible(PLAIN, self.current(&query.address), &query.columns);
            assert_same(&self.read_row(key, &query.columns), &expected);
            self.check_first_key_from(key);
        }
    }

    /// Whatever has happened since a scan's last page, its next shows that stretch of time as it is now.
    pub fn turn_pages(&mut self) {
        let mut scans = std::mem::take(&mut self.open_scans);
        scans.retain_mut(|scan| self.check_next_page(scan));
        self.open_scans = scans;
    }

    pub fn read_everything(&self) {
        for (address, model) in &self.model {
            assert_same(&self.read_key(address), &self.visible(address.0, Some(&model.current), &Columns::ALL));
        }
    }

    pub fn try_reading(&self) {
        for (address, model) in &self.model {
            if let Ok(found) = self.try_read_key(address) {
                assert_same(&found, &self.visible(address.0, Some(&model.current), &Columns::ALL));
            }
        }
    }

    /// After a restart, each key must be in one of the states that the model allows, and the model goes on from it.
    pub fn settle_what_survived(&mut self) {
        for (address, mut model) in std::mem::take(&mut self.model) {
            let is_listed = address.0 == PLAIN || self.table(address.0).dictionary.keys.find(&address.1).is_some();
            let (found, mut outcomes) = (self.read_key(&address), model.outcomes_of_crash(&self.schemas[address.0]));
            let visible = |row: &Row| self.visible(address.0, Some(row), &Columns::ALL);
            let outcome = outcomes.iter().rposition(|row| visible(row) == found).unwrap_or(0);
            assert_same(&found, &visible(&outcomes[outcome]));
            assert!(is_listed || found.iter().all(Cells::is_empty), "the dictionary has lost {address:?}");
            model.restart_with(outcomes.swap_remove(outcome));
            self.model.insert(address, model);
        }
    }

    fn current(&self, address: &Address) -> Option<&Row> {
        self.model.get(address).map(|model| &model.current)
    }

    /// By family, the cells of a row that have not expired.
    fn visible(&self, table: usize, row: Option<&Row>, columns: &Columns) -> Vec<Cells> {
        let of_family = |family| row.map(|row| row.cells(family, columns, self.unexpired(table, family)));
        (0..self.schemas[table].families.len()).map(|family| of_family(family).unwrap_or_default()).collect()
    }

    fn expected(&self, query: &Query, columns: &Columns, range: TimeRange) -> Cells {
        let range = range.intersect(self.unexpired(query.address.0, query.family));
        self.current(&query.address).map(|row| row.cells(query.family, columns, range)).unwrap_or_default()
    }

    fn read_row(&self, key: &[u8], columns: &Columns) -> Vec<Cells> {
        self.table(PLAIN).row(key, columns).unwrap().iter().map(cells_of).collect()
    }

    fn read_key(&self, address: &Address) -> Vec<Cells> {
        self.try_read_key(address).unwrap()
    }

    fn try_read_key(&self, (table, key): &Address) -> Result<Vec<Cells>> {
        if *table == PLAIN {
            return Ok(self.table(PLAIN).row(key, &Columns::ALL)?.iter().map(cells_of).collect());
        }
        let (table, mut frame, mut cells) = (self.table(*table), Frame::default(), Cells::new());
        let mut scan =
            Scan { columns: &Columns::ALL, remaining: TimeRange::ALL, order: Order::NewestFirst, weight: 999 };
        while !scan.remaining.is_empty() {
            table.next_page(run_key(&table, 0, key), &mut scan, &mut frame)?;
            cells_of(&frame).into_iter().for_each(|(name, older)| cells.entry(name).or_default().extend(older));
        }
        Ok(vec![cells])
    }

    /// Takes a page out of the query's range, and says whether there may be another.
    fn check_next_page(&self, query: &mut Query) -> bool {
        let (table, mut frame) = (self.table(query.address.0), Frame::default());
        let Query { range, order, weight, .. } = *query;
        let mut scan = Scan { columns: &query.columns, remaining: range, order, weight };
        table.next_page(run_key(&table, query.family, &query.address.1), &mut scan, &mut frame).unwrap();

        let (rest, is_over) = (scan.remaining, scan.remaining.is_empty());
        assert!(is_over || (range.covers(rest) && !frame.is_empty()), "{range:?} became {rest:?}");
        let covered = if is_over { range } else { range.intersect(order.ahead_of(order.start(rest))) };
        assert_same(&[cells_of(&frame)], &[self.expected(query, &query.columns, covered)]);
        query.range = rest;
        !is_over
    }

    /// One reader is asked twice, to show that it keeps nothing stale. The second time it takes every shortcut that it
    /// is offered: what those say must be true, and the pages must hold exactly the rest.
    fn check_reader(&self, query: &Query) {
        let table = self.table(query.address.0);
        let Key::Interned(id) = run_key(&table, query.family, &query.address.1) else { return };
        let (snapshot, mut frame) = (table.snapshot(query.range), Frame::default());
        let mut reader = snapshot.reader();
        for takes_shortcuts in [false, true] {
            let Query { columns, range, order, weight, .. } = query;
            let mut scan = Scan { columns, remaining: *range, order: *order, weight: *weight };
            let (mut found, mut expected) = (Cells::new(), self.expected(query, columns, *range));
            let mut shortcut = |digest: &Digest| {
                for (name, cells) in expected.iter_mut().filter(|_| digest.is_whole) {
                    let inside = cells.extract_if(.., |cell| digest.times.contains(cell.time)).count();
                    assert_eq!(digest.column(name).map_or(0, |header| header.count), inside);
                }
                digest.is_whole
            };
            while !scan.remaining.is_empty() {
                reader.page(id, &mut scan, takes_shortcuts.then_some(&mut shortcut), &mut frame).unwrap();
                cells_of(&frame).into_iter().for_each(|(name, cells)| found.entry(name).or_default().extend(cells));
            }
            found.values_mut().for_each(|cells| cells.sort_by_key(|cell| !cell.time));
            expected.retain(|_, cells| !cells.is_empty());
            assert_same(&[found], &[expected]);
        }
    }

    fn check_newest_cells(&self, query: &Query, range: TimeRange) {
        let table = self.table(query.address.0);
        let key = run_key(&table, query.family, &query.address.1);
        let expected = self.expected(query, &query.columns, range);
        let expected: BTreeMap<_, _> = expected.into_iter().map(|(name, mut it)| (name, it.swap_remove(0))).collect();
        // The tightest bound lets the search stop soonest, and the loosest never.
        for possible in [expected.len(), usize::MAX] {
            assert_eq!(table.newest_cells(key, &query.columns, range, &|| possible).unwrap(), expected);
        }
    }

    /// The store may name a key whose row is dead, but may neither invent one nor pass over a live one.
    fn check_first_key_from(&self, start: &[u8]) {
        let found = self.table(PLAIN).first_key_from(start).unwrap();
        for ((_, key), model) in self.model.range((PLAIN, start.to_vec())..) {
            if found.as_ref() == Some(key) {
                return;
            }
            let families = self.visible(PLAIN, Some(&model.current), &Columns::ALL);
            assert!(families.iter().all(Cells::is_empty), "{found:?} passes over {key:?}");
        }
        assert_eq!(found, None);
    }
}

/// Also checks what a frame promises: newest first, no time twice and no empty row.
fn cells_of(frame: &Frame) -> Cells {
    assert!(frame.times.is_sorted_by(|a, b| a > b), "{:?}", frame.times);
    let (mut cells, mut is_filled) = (Cells::new(), vec![false; frame.times.len()]);
    for column in frame.columns() {
        let versions = column.cells.iter().map(|cell| {
            is_filled[cell.row as usize] = true;
            let (word, string) = column.value(cell).to_parts();
            TimedValue { time: frame.times[cell.row as usize], kind: cell.kind, word, string: string.into() }
        });
        assert!(cells.insert(column.name.clone(), versions.collect()).is_none(), "a column comes twice");
    }
    assert!(!is_filled.contains(&false), "a row is empty");
    cells
}

/// Reports only the first column that differs, since a row can hold thousands of cells.
#[track_caller]
fn assert_same(found: &[Cells], expected: &[Cells]) {
    if found == expected {
        return;
    }
    assert_eq!(found.len(), expected.len());
    for (family, (found, expected)) in found.iter().zip(expected).enumerate() {
        for name in found.keys().chain(expected.keys()) {
            let times = |cells: &Cells| cells.get(name).into_iter().flatten().map(|it| it.time).collect::<Vec<Time>>();
            let place = format!("family {family}, column \"{}\"", name.escape_ascii());
            assert_eq!(times(found), times(expected), "found and expected times of {place}");
            assert_eq!(found.get(name), expected.get(name), "found and expected cells of {place}");
        }
    }
}
