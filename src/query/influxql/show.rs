//! `SHOW`: the names that are in use, one measurement at a time.

use std::collections::{BTreeSet, VecDeque};

use chrono_tz::Tz;

use super::bounds::Present;
use super::datum::Datum;
use super::measurement::{Measurement, Selection};
use super::scope::{Allowance, DEFAULT_POLICY, Policies, Scope, split_table_name};
use super::select::Reader;
use super::sink::{Heading, Sink, Steps};
use super::syntax::{Expr, Measurements, Page, Show, Subject};
use super::{Result, refuse};
use crate::base::time::{DAY, HOUR, MINUTE, SECOND, TimeRange};
use crate::base::value::Kind;
use crate::store::KeyId;
use crate::table::series::Series;

const BYTES_PER_ROW: usize = 192;

pub struct Showing {
    subject: Subject,
    range: TimeRange,
    terms: Vec<Expr>,
    allowance: Allowance,
    /// Sorted by name. A name comes once for each retention policy that has it.
    measurements: VecDeque<Measurement>,
    /// The series of the answer that is being written: its name, its rows in hand and how many came before them.
    name: String,
    rows: VecDeque<Vec<Datum>>,
    count: usize,
    page: Page,
}

impl Showing {
    pub fn start(show: Show, scope: &Scope) -> Result<Showing> {
        let Show { subject, database, mut sources, condition, rows: page } = show;
        let (range, terms) = Present { now: scope.now, zone: Tz::UTC }.split(condition.as_ref())?;
        let (mut measurements, mut rows) = (Vec::new(), Vec::new());
        let database = database.as_ref().unwrap_or(&scope.default_database);
        match subject {
            Subject::Databases => rows = databases(scope),
            Subject::Policies => rows = policies(scope, database)?,
            // This is Grafana's health check, which passes before the first write has created the database.
            Subject::Measurements if scope.tables_of(database).is_empty() => {}
            Subject::FieldKeys if condition.is_some() => return refuse("SHOW FIELD KEYS takes no WHERE"),
            _ => {
                sources.resize_with(sources.len().max(1), Measurements::default);
                sources
                    .iter_mut()
                    .for_each(|source| source.database = source.database.take().or(Some(database.clone())));
                let policies = if matches!(subject, Subject::FieldKeys) { Policies::Default } else { Policies::All };
                measurements = scope.measurements(&sources, policies)?;
            }
        }
        let name = match subject {
            Subject::Databases => "databases",
            Subject::Measurements => "measurements",
            _ => "",
        };
        let (allowance, measurements, rows) = (scope.allowance(), measurements.into(), rows.into());
        Ok(Showing { subject, range, terms, allowance, measurements, name: name.into(), rows, count: 0, page })
    }

    fn columns(&self) -> &'static [&'static str] {
        match self.subject {
            Subject::Databases | Subject::Measurements => &["name"],
            Subject::Policies => &["name", "duration", "shardGroupDuration", "replicaN", "default"],
            Subject::Series => &["key"],
            Subject::FieldKeys => &["fieldKey", "fieldType"],
            Subject::TagKeys(_) => &["tagKey"],
            Subject::TagValues(_) => &["key", "value"],
        }
    }

    fn read_measurement(&mut self, name: String) -> Result<()> {
        let (mut rows, mut allowance) = (BTreeSet::new(), self.allowance.clone());
        while let Some(measurement) = self.measurements.pop_front_if(|next| next.name == name) {
            self.add_rows(measurement.select(&self.terms)?, &mut rows, &mut allowance)?;
        }
        let width = self.columns().len();
        self.rows =
            rows.iter().map(|row: &[String; 2]| row[..width].iter().map(|it| Datum::text(it)).collect()).collect();
        if !matches!(self.subject, Subject::Measurements | Subject::Series) {
            (self.name, self.count) = (name, 0);
        }
        Ok(())
    }

    fn add_rows(
        &self,
        selection: Selection,
        rows: &mut BTreeSet<[String; 2]>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        let Selection { measurement, series, .. } = &selection;
        if let Subject::FieldKeys = self.subject {
            rows.extend(measurement.fields(series)?.into_iter().map(|(name, kind)| [name, type_name(kind).into()]));
            return Ok(());
        }
        for &id in series {
            measurement.meter.check()?;
            let mut new_rows = self.rows_of(measurement.table.series(id));
            new_rows.retain(|row| !rows.contains(row));
            if new_rows.is_empty() || !self.has_reading(&selection, id)? {
                continue;
            }
            for row in new_rows {
                allowance.spend(BYTES_PER_ROW + 2 * (row[0].len() + row[1].len()), "the list")?;
                rows.insert(row);
            }
            // No more can be on the page, whose end makes a long list fit in memory.
            while rows.len() > self.page.end() {
                allowance.left += rows.pop_last().map_or(0, |row| BYTES_PER_ROW + 2 * (row[0].len() + row[1].len()));
            }
            if let Subject::Measurements = self.subject {
                break;
            }
        }
        Ok(())
    }

    /// What a series adds to the list, if it has a reading. A row of one column has an empty second.
    fn rows_of(&self, series: Series) -> Vec<[String; 2]> {
        match &self.subject {
            Subject::TagKeys(keys) => {
                series.tags().filter(|tag| keys.matches(&tag.0)).map(|tag| [tag.0.into(), String::new()]).collect()
            }
            Subject::TagValues(keys) => {
                series.tags().filter(|tag| keys.matches(&tag.0)).map(|tag| [tag.0.into(), tag.1.into()]).collect()
            }
            Subject::Series => vec![[series_key(series), String::new()]],
            _ => vec![[series.measurement().into(), String::new()]],
        }
    }

    fn has_reading(&self, selection: &Selection, id: KeyId) -> Result<bool> {
        match selection.filter {
            None => selection.measurement.has_reading(id, self.range),
            Some(_) => Reader::finds_a_row(selection, id, self.range),
        }
    }
}

impl Steps for Showing {
    fn step(&mut self, sink: &mut dyn Sink) -> Result<bool> {
        while let Some(row) = self.rows.pop_front_if(|_| !sink.is_full()) {
            if self.count == self.page.offset {
                let columns = &self.columns().iter().map(|&column| column.into()).collect::<Vec<_>>();
                sink.start_series(Heading {
                    name: &self.name,
                    tag_keys: &[],
                    tag_values: &[],
                    columns,
                    zone: Tz::UTC,
                })?;
            }
            if (self.page.offset..self.page.end()).contains(&self.count) {
                sink.row(None, &row)?;
            }
            self.count += 1;
        }
        if self.rows.is_empty() {
            let Some(next) = self.measurements.front() else { return Ok(false) };
            self.read_measurement(next.name.clone())?;
        }
        Ok(true)
    }
}

fn databases(scope: &Scope) -> Vec<Vec<Datum>> {
    let tables = scope.visible_tables();
    let names: BTreeSet<&str> = tables.iter().map(|table| split_table_name(&table.store.name).0).collect();
    names.into_iter().map(|name| vec![Datum::text(name)]).collect()
}

/// Saltern has no shards. Their duration is given as what InfluxDB would choose, for the clients that show it.
fn policies(scope: &Scope, database: &str) -> Result<Vec<Vec<Datum>>> {
    let mut tables: Vec<String> = scope.existing_tables_of(database)?.iter().map(|it| it.store.name.clone()).collect();
    if tables[0] != database {
        tables.insert(0, database.into());
    }
    let row = |table: &String| {
        let (name, ttl) = (split_table_name(table).1, scope.database.ttl_of(table));
        let shard = ttl.map_or(7 * DAY, |ttl| {
            if ttl < 2 * DAY {
                HOUR
            } else if ttl < 180 * DAY {
                DAY
            } else {
                7 * DAY
            }
        });
        let durations = [ttl.unwrap_or(0), shard].map(|duration| match duration {
            0 => Datum::text("0s"),
            _ => Datum::text(&format!("{}h{}m{}s", duration / HOUR, duration / MINUTE % 60, duration / SECOND % 60)),
        });
        [&[Datum::text(name)], &durations[..], &[Datum::Int(1), Datum::Bool(name == DEFAULT_POLICY)]].concat()
    };
    Ok(tables.iter().map(row).collect())
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Float => "float",
        Kind::Int => "integer",
        Kind::Uint => "unsigned",
        Kind::Bool => "boolean",
        Kind::Text | Kind::Bytes => "string",
    }
}

/// As line protocol spells it.
fn series_key(series: Series) -> String {
    let escaped = |name: &str| name.replace(',', "\\,").replace(' ', "\\ ");
    let tags = series.tags().map(|(key, value)| [key, value].map(|name| escaped(&name).replace('=', "\\=")).join("="));
    [escaped(&series.measurement())].into_iter().chain(tags).collect::<Vec<_>>().join(",")
}
