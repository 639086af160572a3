//! Reads some fields and tags of a stored series as rows, leaving out those that fail the condition.

use std::cmp::Reverse;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::base::time::{Order, Time, TimeRange};
use crate::query::Meter;
use crate::query::aggregate::RowFilter;
use crate::query::influxql::Result;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::filter::{Filter, Variable};
use crate::query::influxql::measurement::{Selection, TagReader};
use crate::query::influxql::syntax::{Cast, Name};
use crate::query::passing::read_passing;
use crate::query::plan::PAGE_WEIGHT;
use crate::store::{Columns, Frame, KeyId, Scan};
use crate::table::{LatestCell, Readings};

/// Rows with the next one last, so that it can be popped.
#[derive(Default)]
pub struct Buffer {
    pub times: Vec<Time>,
    /// One row after another.
    pub values: Vec<Datum>,
}

pub struct Reader {
    table: Arc<Readings>,
    meter: Arc<Meter>,
    filter: Option<Arc<Filter>>,
    variables: Vec<Variable>,
    /// For each field, its places among the variables.
    places: HashMap<String, Vec<usize>>,
    /// The fields among the variables, and those of the filter.
    columns: Columns,
    tested: Columns,
    order: Order,
}

impl Reader {
    pub fn new(selection: &Selection, names: &[Name], order: Order) -> Result<Reader> {
        let Selection { measurement, filter, .. } = selection;
        let variables: Vec<Variable> = names.iter().map(|name| measurement.resolve(name)).collect::<Result<_>>()?;
        let mut places: HashMap<String, Vec<usize>> = HashMap::new();
        for (place, field) in variables.iter().enumerate().filter_map(|(place, it)| Some((place, it.field()?))) {
            places.entry(field.into()).or_default().push(place);
        }
        let tested = filter.iter().flat_map(|filter| filter.fields());
        let columns = Columns::named(variables.iter().filter_map(Variable::field).chain(tested.clone()));
        let tested = Columns::named(tested);
        Ok(Reader {
            table: measurement.table.clone(),
            meter: measurement.meter.clone(),
            filter: filter.clone(),
            variables,
            places,
            columns,
            tested,
            order,
        })
    }

    /// Whether a series has a reading in `range` that passes the selection's filter.
    pub fn finds_a_row(selection: &Selection, series: KeyId, mut range: TimeRange) -> Result<bool> {
        let field = |name: &String| Name { text: name.clone(), cast: Some(Cast::Field) };
        let fields: Vec<Name> = selection.measurement.catalog(|fields| fields.keys().map(field).collect());
        let mut buffer = Buffer::default();
        Reader::new(selection, &fields, Order::NewestFirst)?.read(series, &mut range, 1, &mut buffer)?;
        Ok(!buffer.times.is_empty())
    }

    /// Fills an empty buffer with up to `quota` rows from `remaining`, and with none only if there are no more.
    pub fn read(&self, series: KeyId, remaining: &mut TimeRange, quota: usize, buffer: &mut Buffer) -> Result<()> {
        if self.places.is_empty() {
            return Ok(());
        }
        // A filter that passes readings without its fields has to be shown all readings.
        let narrowing = self.filter.as_deref().filter(|filter| !filter.admits_series(series));
        let (snapshot, mut frame) = (self.table.store.snapshot(*remaining), Frame::default());
        let (mut reader, mut weight) = (snapshot.reader(), quota.saturating_mul(self.variables.len()));
        while buffer.times.is_empty() && !remaining.is_empty() {
            let (columns, order) = (&self.columns, self.order);
            let mut scan = Scan { columns, remaining: *remaining, order, weight: weight.min(PAGE_WEIGHT) };
            match narrowing {
                Some(filter) => read_passing(filter, &self.tested, &mut reader, series, &mut scan, &mut frame)?,
                None => reader.page(series, &mut scan, None, &mut frame)?,
            }
            let mut rows = self.passing_rows(series, &frame);
            self.meter.check()?;
            let surplus = rows.len().saturating_sub(quota);
            rows.drain(..surplus);
            *remaining = match rows.first().filter(|_| surplus > 0) {
                Some(&last) => remaining.intersect(order.behind(frame.times[last as usize])),
                None => scan.remaining,
            };
            self.copy(series, &frame, &rows, buffer);
            weight = weight.saturating_mul(8);
        }
        Ok(())
    }

    /// Whether a series' next row can be had from [`Reader::read_newest`].
    pub fn wants_newest(&self) -> bool {
        self.order == Order::NewestFirst && self.filter.is_none()
    }

    /// Fills an empty buffer with the newest row in `remaining`, which the latest-value cache mostly has.
    pub fn read_newest(&self, series: KeyId, remaining: &mut TimeRange, buffer: &mut Buffer) -> Result<()> {
        self.meter.check()?;
        let (mut cells, mut newest) = (Vec::new(), None);
        self.table.latest(series, &self.columns, *remaining, &mut cells)?;
        cells.sort_unstable_by_key(|cell| Reverse(cell.value.time));
        for LatestCell { field, value } in &cells {
            let Some(places) = self.places.get(self.table.field_name(*field)) else { continue };
            if *newest.get_or_insert(value.time) != value.time {
                break;
            }
            buffer.values.resize(self.variables.len(), Datum::Null);
            for &place in places {
                let cast = if let Variable::Field(name) = &self.variables[place] { name.cast } else { None };
                buffer.values[place] = Datum::from(value.value()).cast(cast);
            }
        }
        for (value, variable) in buffer.values.iter_mut().zip(&self.variables) {
            if let Variable::Tag(tag) = variable {
                *value = self.tag_value(series, tag);
            }
        }
        buffer.times.extend(newest);
        *remaining = remaining.intersect(newest.map_or(TimeRange::EMPTY, TimeRange::before));
        Ok(())
    }

    fn tag_value(&self, series: KeyId, tag: &TagReader) -> Datum {
        let value = tag.value(self.table.series(series));
        if value.is_empty() { Datum::Null } else { Datum::text(&value) }
    }

    /// The rows that pass the filter and have one of the fields asked for, with the next one last.
    fn passing_rows(&self, series: KeyId, frame: &Frame) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..frame.rows()).collect();
        if let Some(filter) = &self.filter {
            let mut keep = vec![true; rows.len()];
            filter.apply(series, frame, &mut keep);
            let asked: Vec<_> = self.variables.iter().filter_map(|it| frame.column(it.field()?.as_bytes())).collect();
            rows.retain(|&row| keep[row as usize] && asked.iter().any(|it| !it.cells_in(row..row + 1).is_empty()));
        }
        if self.order == Order::NewestFirst {
            rows.reverse();
        }
        rows
    }

    fn copy(&self, series: KeyId, frame: &Frame, rows: &[u32], buffer: &mut Buffer) {
        let width = self.variables.len();
        buffer.times.extend(rows.iter().map(|&row| frame.times[row as usize]));
        buffer.values.resize(rows.len() * width, Datum::Null);
        for (index, variable) in self.variables.iter().enumerate().filter(|_| !rows.is_empty()) {
            let places = buffer.values[index..].iter_mut().step_by(width);
            match variable {
                Variable::Tag(tag) => {
                    let value = self.tag_value(series, tag);
                    places.for_each(|place| *place = value.clone());
                }
                Variable::Field(name) => {
                    let Some(column) = frame.column(name.text.as_bytes()) else { continue };
                    for (place, &row) in places.zip(rows) {
                        let cell = column.cells.get(row as usize).filter(|cell| cell.row == row);
                        if let Some(cell) = cell.or_else(|| column.cells_in(row..row + 1).first()) {
                            *place = Datum::from(column.value(cell)).cast(name.cast);
                        }
                    }
                }
            }
        }
    }
}
