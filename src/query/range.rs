//! The readings of each series in a range of time.

use std::collections::BTreeSet;
use std::ops;

use super::{Answer, Output, Plan, Result};
use crate::base::time::{Order, TimeRange};
use crate::store::{Cell, Column, Frame, KeyId};

pub struct Range {
    plan: Plan,
    series: Option<std::vec::IntoIter<KeyId>>,
    /// The series whose rows are being written, and the names of its columns.
    current: Option<(Progress, Vec<String>)>,
    frame: Frame,
    /// The rows of `frame` that are still to be written.
    unwritten: ops::Range<u32>,
}

#[derive(Clone, Copy)]
struct Progress {
    series: KeyId,
    remaining: TimeRange,
    rows_left: usize,
}

impl Progress {
    /// Reads the next page, and returns its rows that are within the limit: none at the end.
    fn next_page(&mut self, plan: &Plan, frame: &mut Frame) -> Result<ops::Range<u32>> {
        if self.rows_left == 0 || self.remaining.is_empty() {
            return Ok(0..0);
        }
        plan.next_page(self.series, &mut self.remaining, self.rows_left, frame)?;
        let count = frame.times.len().min(self.rows_left);
        self.rows_left -= count;
        Ok(match plan.order {
            Order::NewestFirst => 0..count as u32,
            Order::OldestFirst => frame.rows() - count as u32..frame.rows(),
        })
    }
}

impl Range {
    pub fn new(plan: Plan) -> Range {
        Range { plan, series: None, current: None, frame: Frame::default(), unwritten: 0..0 }
    }

    /// The fields that have a value in the series' answer, whose first page has been read.
    ///
    /// They must be known before the first row is sent. So the other pages are read an extra time, until every field
    /// of the measurement has been seen; mostly the first page has them all.
    fn fields_present(&self, mut progress: Progress) -> Result<Vec<String>> {
        let (table, series) = (&self.plan.table, self.plan.table.series(progress.series));
        let mut names = BTreeSet::new();
        let mut add = |frame: &Frame, rows: ops::Range<u32>| {
            let present = frame.columns().filter(|column| !column.cells_in(rows.clone()).is_empty());
            names.extend(present.map(|column| String::from_utf8_lossy(&column.name).into_owned()));
            !rows.is_empty() && names.len() < table.measurement_fields(series, |all| all.len())
        };
        let (mut more, mut frame) = (add(&self.frame, self.unwritten.clone()), Frame::default());
        while more {
            let rows = progress.next_page(&self.plan, &mut frame)?;
            more = add(&frame, rows);
        }
        Ok(names.into_iter().collect())
    }
}

impl Answer for Range {
    fn step(&mut self, output: &mut Output) -> Result<bool> {
        let Some((progress, names)) = &mut self.current else {
            let Some(series) = self.series.get_or_insert_with(|| self.plan.series()).next() else { return Ok(false) };
            let mut progress = Progress { series, remaining: self.plan.range, rows_left: self.plan.limit };
            self.unwritten = progress.next_page(&self.plan, &mut self.frame)?;
            if !self.unwritten.is_empty() {
                let names = self.plan.fields.clone().map_or_else(|| self.fields_present(progress), Ok)?;
                output.start_series(
                    self.plan.table.series(series),
                    &names.iter().map(String::as_str).collect::<Vec<_>>(),
                );
                self.current = Some((progress, names));
            }
            return Ok(true);
        };
        write_rows(&self.frame, &mut self.unwritten, names, self.plan.order, output);
        if self.unwritten.is_empty() {
            self.unwritten = progress.next_page(&self.plan, &mut self.frame)?;
        }
        if self.unwritten.is_empty() {
            output.end_series();
            self.current = None;
        }
        Ok(true)
    }
}

/// Writes rows, taking them out of `rows`, until the output is full.
fn write_rows(frame: &Frame, rows: &mut ops::Range<u32>, names: &[String], order: Order, output: &mut Output) {
    let absent = Column::default();
    let columns = names.iter().map(|name| frame.column(name.as_bytes()).unwrap_or(&absent));
    let mut columns: Vec<(&Column, &[Cell])> = columns.map(|column| (column, column.cells_in(rows.clone()))).collect();
    let mut values = vec![None; names.len()];
    while !output.is_full() {
        let Some(row) = (if order == Order::NewestFirst { rows.next() } else { rows.next_back() }) else { break };
        for (value, (column, cells)) in values.iter_mut().zip(&mut columns) {
            let next = if order == Order::NewestFirst { cells.split_first() } else { cells.split_last() };
            *value = next.filter(|(cell, _)| cell.row == row).map(|(cell, rest)| {
                *cells = rest;
                column.value(cell)
            });
        }
        // A row can be empty if its only field was written after the columns were settled.
        if values.iter().any(Option::is_some) {
            output.row(frame.times[row as usize], &values);
        }
    }
}
