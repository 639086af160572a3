//! The readings of each series in a range of time.

use std::collections::BTreeSet;
use std::ops;

use super::aggregate::RowFilter;
use super::each::{EachSeries, SeriesWriter};
use super::passing::read_passing;
use super::plan::PAGE_WEIGHT;
use super::{Output, Plan, Result};
use crate::base::time::{Order, TimeRange};
use crate::store::{Cell, Column, Columns, Frame, KeyId, Reader};

pub type Range = EachSeries<RangeWriter>;

#[derive(Clone, Default)]
pub struct RangeWriter {
    /// Of the series being written.
    pager: Option<Pager>,
    /// Its columns, once it has been started.
    names: Option<Vec<String>>,
    page: Page,
    /// The fields found so far, and where the search for more has got to.
    search: Option<(BTreeSet<String>, Pager)>,
}

#[derive(Clone, Default)]
struct Page {
    frame: Frame,
    /// The rows that are within the limit and still to be written.
    rows: ops::Range<u32>,
    tested: Option<Columns>,
}

#[derive(Clone, Copy)]
struct Pager {
    series: KeyId,
    remaining: TimeRange,
    rows_left: usize,
}

impl Pager {
    fn is_over(&self) -> bool {
        self.rows_left == 0 || self.remaining.is_empty()
    }

    /// The page may be empty before the series is over.
    fn read(&mut self, plan: &Plan, reader: &mut Reader, page: &mut Page) -> Result<()> {
        if plan.conditions.is_empty() {
            let mut scan = plan.scan(self.remaining, self.rows_left);
            reader.page(self.series, &mut scan, None, &mut page.frame)?;
            self.remaining = scan.remaining;
        } else {
            self.read_passing(plan, reader, page)?;
        }
        let count = page.frame.times.len().min(self.rows_left);
        self.rows_left -= count;
        page.rows = match plan.order {
            Order::NewestFirst => 0..count as u32,
            Order::OldestFirst => page.frame.rows() - count as u32..page.frame.rows(),
        };
        Ok(())
    }

    fn read_passing(&mut self, plan: &Plan, reader: &mut Reader, page: &mut Page) -> Result<()> {
        let Page { frame, tested, .. } = page;
        let tested = tested.get_or_insert_with(|| Columns::named(plan.conditions.fields()));
        let mut scan = plan.scan(self.remaining, usize::MAX);
        read_passing(&plan.conditions, tested, reader, self.series, &mut scan, frame)?;
        self.remaining = scan.remaining;
        if let Some(fields) = &plan.fields {
            frame.retain_columns(|name| fields.iter().any(|field| field.as_bytes() == name));
        }
        Ok(())
    }
}

impl SeriesWriter for RangeWriter {
    fn is_at_hand(plan: &Plan, series: &[KeyId]) -> bool {
        let snapshot = plan.table.store.snapshot(plan.range);
        let add = |total: usize, &id| Some(total + snapshot.cached_weight(id).ok()??).filter(|&sum| sum <= PAGE_WEIGHT);
        series.iter().try_fold(0, add).is_some()
    }

    fn write(&mut self, plan: &Plan, series: KeyId, reader: &mut Reader, output: &mut Output) -> Result<bool> {
        let pager = self.pager.get_or_insert(Pager { series, remaining: plan.range, rows_left: plan.limit });
        if self.page.rows.is_empty() {
            pager.read(plan, reader, &mut self.page)?;
        }
        let mut pager = *pager;
        if !self.page.rows.is_empty() {
            if self.names.is_none() {
                self.names = plan.fields.clone().map_or_else(|| self.search(plan, pager, reader), |it| Ok(Some(it)))?;
                let Some(names) = &self.names else { return Ok(false) };
                output.start_series(plan.table.series(series), &names.iter().map(String::as_str).collect::<Vec<_>>());
            }
            let names = self.names.as_deref().unwrap_or_default();
            if output.wants_rows() {
                write_rows(&self.page.frame, &mut self.page.rows, names, plan.order, output);
            } else {
                (self.page.rows, pager.rows_left) = (0..0, 0);
            }
        }
        let is_done = self.page.rows.is_empty() && pager.is_over();
        if is_done && self.pager.take().and(self.names.take()).is_some() {
            output.end_series();
        }
        Ok(is_done)
    }
}

impl RangeWriter {
    /// Takes a step towards the fields that have a value in the series' answer, whose first page has been read.
    ///
    /// They must be known before the first row is sent. So the other pages are read an extra time, until every field
    /// of the measurement has been seen; mostly the first page has them all.
    fn search(&mut self, plan: &Plan, pager: Pager, reader: &mut Reader) -> Result<Option<Vec<String>>> {
        let present = |Page { frame, rows, .. }: &Page| -> Vec<String> {
            let columns = frame.columns_in(rows.clone());
            columns.map(|column| String::from_utf8_lossy(&column.name).into_owned()).collect()
        };
        let (names, pager) = match self.search.take() {
            None => (BTreeSet::from_iter(present(&self.page)), pager),
            Some((mut names, mut pager)) => {
                let mut page = Page::default();
                pager.read(plan, reader, &mut page)?;
                names.extend(present(&page));
                (names, pager)
            }
        };
        let series = plan.table.series(pager.series);
        if pager.is_over() || names.len() >= plan.table.measurement_fields(series, |all| all.len()) {
            return Ok(Some(names.into_iter().collect()));
        }
        self.search = Some((names, pager));
        Ok(None)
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
