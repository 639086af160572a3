//! The result of a subquery, held in memory for the statement around it.

use std::collections::BTreeMap;

use crate::base::time::{Order, Time};
use crate::base::value::Kind;
use crate::query::Meter;
use crate::query::influxql::Result;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::filter::compile_condition;
use crate::query::influxql::scope::Allowance;
use crate::query::influxql::sink::{Heading, Sink};
use crate::query::influxql::syntax::{Cast, Expr, Name};

const BYTES_PER_ROW: usize = size_of::<Row>() * 2 + 16;
const BYTES_PER_SERIES: usize = 256;

pub type Row = (Time, Box<[Datum]>);

/// The series of one name.
pub struct Derived {
    pub name: String,
    pub tag_keys: Vec<String>,
    /// Without the time's.
    columns: Vec<String>,
    pub series: Vec<DerivedSeries>,
}

pub struct DerivedSeries {
    tag_values: Vec<String>,
    /// Oldest first.
    pub rows: Vec<Row>,
}

/// Where a name's value is to be found, for one series.
pub enum Place {
    Column(usize, Option<Cast>),
    Constant(Datum),
}

impl Place {
    pub fn read(&self, row: &[Datum]) -> Datum {
        match self {
            Place::Column(index, cast) => row[*index].clone().cast(*cast),
            Place::Constant(datum) => datum.clone(),
        }
    }
}

impl Derived {
    pub fn tag(&self, series: u32, key: &str) -> Option<&str> {
        let index = self.tag_keys.iter().position(|known| known == key)?;
        Some(&self.series[series as usize].tag_values[index])
    }

    fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }

    pub fn place(&self, series: u32, name: &Name) -> Place {
        match (self.column(&name.text), self.tag(series, &name.text)) {
            (Some(index), tag) if tag.is_none() || name.cast != Some(Cast::Tag) => Place::Column(index, name.cast),
            (_, tag) => Place::Constant(tag.map_or(Datum::Null, Datum::text)),
        }
    }

    /// That of a column's first value.
    pub fn kind(&self, column: &str) -> Option<Kind> {
        let (index, mut rows) = (self.column(column)?, self.series.iter().flat_map(|series| &series.rows));
        rows.find_map(|(_, row)| row[index].value()).map(|value| value.kind())
    }

    pub fn fields(&self) -> BTreeMap<String, Kind> {
        self.columns.iter().map(|name| (name.clone(), self.kind(name).unwrap_or_default())).collect()
    }

    /// Keeps the rows for which all of `terms` hold.
    pub fn retain(&mut self, terms: &[Expr], meter: &Meter) -> Result<()> {
        let (formula, names) = compile_condition(terms)?;
        for id in 0..self.series.len() {
            let places: Vec<Place> = names.iter().map(|name| self.place(id as u32, name)).collect();
            let inputs = |row: &[Datum]| places.iter().map(|place| place.read(row)).collect::<Vec<_>>();
            self.series[id].rows.retain(|(_, row)| meter.check().is_ok() && formula.holds(&inputs(row)));
        }
        meter.check()
    }
}

pub struct Collector<'a> {
    results: Vec<Derived>,
    allowance: &'a mut Allowance,
}

impl Collector<'_> {
    pub fn new(allowance: &mut Allowance) -> Collector<'_> {
        Collector { results: Vec::new(), allowance }
    }

    /// `order` is that in which the rows came.
    pub fn finish(mut self, order: Order) -> Vec<Derived> {
        if order == Order::NewestFirst {
            self.results.iter_mut().flat_map(|it| &mut it.series).for_each(|series| series.rows.reverse());
        }
        self.results
    }
}

impl Sink for Collector<'_> {
    fn start_series(&mut self, heading: Heading) -> Result<()> {
        let bytes_of = |names: &[String]| names.iter().map(|name| size_of::<String>() + name.len()).sum::<usize>();
        let tag_values: Vec<String> = heading.tag_values.iter().map(|value| value.to_string()).collect();
        self.allowance.spend(BYTES_PER_SERIES + bytes_of(&tag_values), "the result of the subquery")?;
        if self.results.last().is_none_or(|last| last.name != heading.name) {
            let (tag_keys, columns) = (heading.tag_keys.to_vec(), heading.columns[1..].to_vec());
            self.allowance.spend(bytes_of(&tag_keys) + bytes_of(&columns), "the result of the subquery")?;
            self.results.push(Derived { name: heading.name.into(), tag_keys, columns, series: Vec::new() });
        }
        if let Some(derived) = self.results.last_mut() {
            derived.series.push(DerivedSeries { tag_values, rows: Vec::new() });
        }
        Ok(())
    }

    fn row(&mut self, time: Option<Time>, values: &[Datum]) -> Result<()> {
        let bytes = BYTES_PER_ROW + values.iter().map(Datum::bytes).sum::<usize>();
        self.allowance.spend(bytes, "the result of the subquery")?;
        if let Some(series) = self.results.last_mut().and_then(|derived| derived.series.last_mut()) {
            series.rows.push((time.unwrap_or_default(), values.into()));
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        false
    }
}
