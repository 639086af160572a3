//! A frame: a stretch of one run in memory, as columns. Reads, flushes and compactions all pass data in frames.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::base::time::{Time, TimeRange};
use crate::base::value::{Kind, Value};

/// A cleared frame keeps up to this many columns, since the next run is likely to have the same ones.
const COLUMNS_KEPT: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// An index into the frame's times.
    pub row: u32,
    pub kind: Kind,
    /// The value, or for a string its place in the column's text.
    pub word: u64,
}

/// The cells of one field or qualifier, by ascending row. A row need not have one.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: Vec<u8>,
    pub cells: Vec<Cell>,
    text: Vec<u8>,
}

impl Column {
    #[inline]
    pub fn value(&self, cell: &Cell) -> Value<'_> {
        Value::from_parts(cell.kind, cell.word, if cell.kind.is_string() { self.string(cell.word) } else { &[] })
    }

    #[inline]
    pub fn string(&self, word: u64) -> &[u8] {
        &self.text[(word >> 32) as usize..][..word as u32 as usize]
    }

    /// The kind of all the cells, if they agree.
    pub fn only_kind(&self) -> Option<Kind> {
        let first = self.cells.first()?.kind;
        (self.cells.iter().fold(0, |differences, cell| differences | cell.kind as u8 ^ first as u8) == 0)
            .then_some(first)
    }

    /// Copies a string into the column, and returns the word by which a cell names it.
    pub fn keep(&mut self, string: &[u8]) -> u64 {
        if string.is_empty() {
            return 0;
        }
        self.text.extend_from_slice(string);
        ((self.text.len() - string.len()) as u64) << 32 | string.len() as u64
    }

    /// Sets the cell of `row`, which is the last row that has one or a later row.
    #[inline]
    pub fn set(&mut self, row: u32, kind: Kind, word: u64, string: &[u8]) {
        let cell = Cell { row, kind, word: if kind.is_string() { self.keep(string) } else { word } };
        match self.cells.last_mut() {
            Some(last) if last.row == row => *last = cell,
            _ => self.cells.push(cell),
        }
    }

    #[inline]
    pub fn cells_in(&self, rows: Range<u32>) -> &[Cell] {
        // A cell's index is at most its row, and equal to it in a dense column.
        let index_of = |row: u32| match self.cells.get(row as usize) {
            Some(cell) if cell.row == row => row as usize,
            _ => self.cells.partition_point(|cell| cell.row < row),
        };
        &self.cells[index_of(rows.start)..index_of(rows.end)]
    }

    /// Appends the cells that `other` has in `rows`, renumbered from `first_row`.
    pub fn append(&mut self, other: &Column, rows: Range<u32>, first_row: u32) {
        let start = self.cells.len();
        let renumbered = |cell: &Cell| Cell { row: cell.row - rows.start + first_row, ..*cell };
        self.cells.extend(other.cells_in(rows.clone()).iter().map(renumbered));
        if other.text.is_empty() {
            return;
        }
        for index in start..self.cells.len() {
            if self.cells[index].kind.is_string() {
                self.cells[index].word = self.keep(other.string(self.cells[index].word));
            }
        }
    }

    /// The size of the cells in `rows`, in units of one numeric cell.
    pub fn weight(&self, rows: Range<u32>) -> usize {
        let cells = self.cells_in(rows);
        if self.text.is_empty() {
            return cells.len();
        }
        let text: usize = cells.iter().filter(|cell| cell.kind.is_string()).map(|cell| cell.word as u32 as usize).sum();
        cells.len() + text / size_of::<Cell>()
    }
}

/// Rows and their cells. A frame that a scan returns has its newest row first, no time twice and no empty row.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub times: Vec<Time>,
    /// In no order, and some may be empty.
    columns: Vec<Column>,
    by_name: HashTable<usize>,
    hasher: DefaultHashBuilder,
    /// Where the next column asked for probably is: they tend to come in the same order each time.
    next_guess: usize,
}

impl Frame {
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    pub fn rows(&self) -> u32 {
        self.times.len() as u32
    }

    /// The columns that have a cell.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.cells.is_empty())
    }

    /// The columns that have a cell in `rows`.
    pub fn columns_in(&self, rows: Range<u32>) -> impl Iterator<Item = &Column> {
        self.columns().filter(move |column| !column.cells_in(rows.clone()).is_empty())
    }

    /// At least the count of [`Frame::columns`], without counting them.
    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn column(&self, name: &[u8]) -> Option<&Column> {
        self.find(name).map(|index| &self.columns[index])
    }

    /// The rows whose times are in `range`.
    pub fn rows_in(&self, range: TimeRange) -> Range<u32> {
        rows_in(&self.times, range)
    }

    pub fn weight(&self, rows: Range<u32>) -> usize {
        self.columns().map(|column| column.weight(rows.clone())).sum()
    }

    pub fn clear(&mut self) {
        self.times.clear();
        if self.columns.len() > COLUMNS_KEPT {
            self.columns.clear();
            self.by_name.clear();
        }
        for column in &mut self.columns {
            column.cells.clear();
            column.text.clear();
        }
    }

    fn find(&self, name: &[u8]) -> Option<usize> {
        self.by_name.find(self.hasher.hash_one(name), |&index| self.columns[index].name == name).copied()
    }

    /// The index of a column, which is added if it is new. It holds until the frame is cleared.
    pub(super) fn column_index(&mut self, name: &[u8]) -> usize {
        let guess = if self.next_guess < self.columns.len() { self.next_guess } else { 0 };
        let guessed = self.columns.get(guess).is_some_and(|column| column.name == name).then_some(guess);
        let index = guessed.or_else(|| self.find(name)).unwrap_or_else(|| {
            self.columns.push(Column { name: name.to_vec(), ..Column::default() });
            let hash = |&index: &usize| self.hasher.hash_one(&self.columns[index].name[..]);
            *self.by_name.insert_unique(hash(&(self.columns.len() - 1)), self.columns.len() - 1, hash).get()
        });
        self.next_guess = index + 1;
        index
    }

    #[inline]
    pub(super) fn column_at(&mut self, index: usize) -> &mut Column {
        &mut self.columns[index]
    }

    pub(super) fn column_mut(&mut self, name: &[u8]) -> &mut Column {
        let index = self.column_index(name);
        &mut self.columns[index]
    }

    pub(super) fn append(&mut self, other: &Frame, rows: Range<u32>) {
        self.append_columns(other, other.columns(), rows);
    }

    /// Appends `rows` of `other`, with the cells of some of its columns.
    pub(super) fn append_columns<'a>(
        &mut self,
        other: &Frame,
        columns: impl Iterator<Item = &'a Column>,
        rows: Range<u32>,
    ) {
        let first_row = self.rows();
        self.times.extend_from_slice(&other.times[rows.start as usize..rows.end as usize]);
        for column in columns {
            self.column_mut(&column.name).append(column, rows.clone(), first_row);
        }
    }

    /// Removes, from `first_row` on, the cells in `range` of one column or of all.
    pub(super) fn erase(&mut self, first_row: u32, name: Option<&[u8]>, range: TimeRange) {
        for column in self.columns.iter_mut().filter(|column| name.is_none_or(|name| column.name == name)) {
            column.cells.retain(|cell| cell.row < first_row || !range.contains(self.times[cell.row as usize]));
        }
    }

    /// Keeps the newest `kept(name, cells)` cells of each column.
    pub(super) fn truncate_columns(&mut self, mut kept: impl FnMut(&[u8], usize) -> usize) {
        for column in self.columns.iter_mut().filter(|column| !column.cells.is_empty()) {
            column.cells.truncate(kept(&column.name, column.cells.len()));
        }
    }

    /// Sorts the rows newest first and joins those of equal time. Of two cells there, the one appended first stays.
    pub(super) fn merge_rows(&mut self) {
        if self.times.is_sorted_by(|a, b| a > b) {
            return;
        }
        let mut order: Vec<(Time, u32)> = self.times.drain(..).zip(0..).collect();
        order.sort_by_key(|&(time, _)| Reverse(time));
        let mut new_rows = vec![0; order.len()];
        for (time, row) in order {
            if self.times.last() != Some(&time) {
                self.times.push(time);
            }
            new_rows[row as usize] = self.rows() - 1;
        }
        self.renumber(&new_rows);
        for column in &mut self.columns {
            column.cells.sort_by_key(|cell| cell.row);
            column.cells.dedup_by_key(|cell| cell.row);
        }
    }

    /// Keeps the rows whose entry in `keep` is true.
    pub fn retain_rows(&mut self, keep: &[bool]) {
        self.columns.iter_mut().for_each(|column| column.cells.retain(|cell| keep[cell.row as usize]));
        self.drop_empty_rows();
    }

    /// Keeps the columns that are `wanted`, and the rows that have a cell in one of those.
    pub fn retain_columns(&mut self, wanted: impl Fn(&[u8]) -> bool) {
        self.truncate_columns(|name, cells| if wanted(name) { cells } else { 0 });
        self.drop_empty_rows();
    }

    pub(super) fn drop_empty_rows(&mut self) {
        if self.columns.iter().any(|column| column.cells.len() == self.times.len()) {
            return;
        }
        let mut new_rows = vec![0; self.times.len()];
        self.columns.iter().flat_map(|column| &column.cells).for_each(|cell| new_rows[cell.row as usize] = 1);
        let mut kept = 0;
        for (row, new_row) in new_rows.iter_mut().enumerate() {
            self.times[kept as usize] = self.times[row];
            kept += std::mem::replace(new_row, kept);
        }
        self.times.truncate(kept as usize);
        self.renumber(&new_rows);
    }

    fn renumber(&mut self, new_rows: &[u32]) {
        let cells = self.columns.iter_mut().flat_map(|column| &mut column.cells);
        cells.for_each(|cell| cell.row = new_rows[cell.row as usize]);
    }
}

/// The indexes of those of `times`, which are newest first, that are in `range`.
pub(super) fn rows_in(times: &[Time], range: TimeRange) -> Range<u32> {
    let start = times.partition_point(|&time| time > range.newest);
    start as u32..(start + times[start..].partition_point(|&time| time >= range.oldest)) as u32
}

/// The columns that a read wants.
#[derive(Clone, Debug, Default)]
pub struct Columns(Option<Vec<Vec<u8>>>);

impl Columns {
    pub const ALL: Columns = Columns(None);

    pub fn named(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Columns {
        let mut names: Vec<Vec<u8>> = names.into_iter().map(|name| name.as_ref().to_vec()).collect();
        names.sort();
        names.dedup();
        Columns(Some(names))
    }

    /// The sorted names, unless all columns are wanted.
    pub fn names(&self) -> Option<&[Vec<u8>]> {
        self.0.as_deref()
    }

    #[inline]
    pub fn contains(&self, name: &[u8]) -> bool {
        self.any_between(name, name)
    }

    #[inline]
    pub(super) fn any_between(&self, first: &[u8], last: &[u8]) -> bool {
        self.names().is_none_or(|names| {
            names.get(names.partition_point(|name| &name[..] < first)).is_some_and(|name| &name[..] <= last)
        })
    }
}
