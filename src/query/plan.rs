//! What a query is about: a table, some of its series, some fields and a range of time.

use std::sync::Arc;

use chrono_tz::Tz;

use super::aggregate::RowFilter;
use super::condition::Conditions;
use super::selector::{Pattern, Selector};
use super::time_text::{parse_time, parse_zone};
use super::{Meter, Parameters, QueryError, Result};
use crate::base::time::{Order, Time, TimeRange};
use crate::store::{Columns, Frame, Key, KeyId, Scan};
use crate::table::{DEFAULT_TABLE, Database, Readings};

/// The cells that one step of a query decodes.
pub(super) const PAGE_WEIGHT: usize = 1 << 16;

pub struct Plan {
    pub table: Arc<Readings>,
    pub selector: Selector,
    /// In the order in which they were asked for. `None` is all of them.
    pub fields: Option<Vec<String>>,
    pub columns: Columns,
    pub range: TimeRange,
    pub zone: Tz,
    pub now: Time,
    pub order: Order,
    /// The most rows of each series.
    pub limit: usize,
    pub conditions: Conditions,
    /// For how long a series must have had no reading.
    pub silent: Option<i64>,
    pub meter: Arc<Meter>,
}

impl Plan {
    /// Takes `table`, `match`, `series`, `topic`, `fields`, `from`, `to` and `tz`.
    pub fn take(parameters: &mut Parameters, database: &Database) -> Result<Plan> {
        let name = parameters.take_text("table")?.unwrap_or_else(|| DEFAULT_TABLE.into());
        let table = database.table(&name).ok_or_else(|| {
            if let Some(why) = database.why_not_readings(&name) {
                return QueryError::Invalid(why);
            }
            let names: Vec<String> = database.tables().iter().take(20).map(|table| table.store.name.clone()).collect();
            QueryError::NotFound(format!("there is no table {name:?}; there are {}", names.join(", ")))
        })?;
        let selector = Selector {
            patterns: [parameters.take_all("match", str::parse)?, parameters.take_all("series", Pattern::exactly)?]
                .concat(),
            topics: parameters.take_all("topic", str::parse)?,
        };
        let fields = parameters.take("fields", parse_names)?;
        let (zone, now) = (parameters.take("tz", parse_zone)?.unwrap_or(Tz::UTC), database.store.time().now());
        let from = parameters.take("from", |text| parse_time(text, zone, now))?;
        let to = parameters.take("to", |text| parse_time(text, zone, now))?;
        let range = TimeRange::half_open(from, to)
            .ok_or_else(|| QueryError::Invalid("from is after to; from is the older end of the range".into()))?;
        let columns = fields.as_ref().map_or(Columns::ALL, Columns::named);
        let (order, limit, conditions, silent) = (Order::default(), usize::MAX, Conditions::default(), None);
        let meter = Meter::new(database);
        Ok(Plan { table, selector, fields, columns, range, zone, now, order, limit, conditions, silent, meter })
    }

    /// Takes `limit` and `order` too.
    pub fn take_with_order(parameters: &mut Parameters, database: &Database) -> Result<Plan> {
        let plan = Plan::take(parameters, database)?;
        let order = parameters.take_choice("order", &[("desc", Order::NewestFirst), ("asc", Order::OldestFirst)])?;
        Ok(Plan {
            order: order.unwrap_or(plan.order),
            limit: parameters.take_count("limit")?.unwrap_or(plan.limit),
            ..plan
        })
    }

    /// Takes `where`. The fields that it tests are read too.
    pub fn with_conditions(mut self, parameters: &mut Parameters) -> Result<Plan> {
        self.conditions = Conditions::take(parameters)?;
        if let Some(fields) = &self.fields {
            self.columns = Columns::named(fields.iter().map(String::as_str).chain(self.conditions.fields()));
        }
        Ok(self)
    }

    /// Takes `where` and `silent`.
    pub fn with_tests_of_latest(self, parameters: &mut Parameters) -> Result<Plan> {
        Plan { silent: parameters.take_duration("silent")?, ..self }.with_conditions(parameters)
    }

    /// The series that it is about, sorted by name. Some may have no reading in the range.
    pub fn series(&self) -> Result<Vec<KeyId>> {
        let series = self.selector.select(&self.table, usize::MAX, &self.meter);
        self.meter.check().map(|()| series.unwrap_or_default())
    }

    /// A scan of `remaining`, of which about `rows` rows are wanted.
    pub fn scan(&self, remaining: TimeRange, rows: usize) -> Scan<'_> {
        let weight = rows.saturating_mul(16).min(self.meter.page_weight());
        Scan { columns: &self.columns, remaining, order: self.order, weight }
    }

    /// Reads the next page of a series from `remaining`, of which about `rows` more rows are wanted. The frame is empty
    /// only when there is no more.
    pub fn next_page(&self, series: KeyId, remaining: &mut TimeRange, rows: usize, frame: &mut Frame) -> Result<()> {
        self.meter.check()?;
        let mut scan = self.scan(*remaining, rows);
        self.table.store.next_page(Key::Interned(series), &mut scan, frame)?;
        *remaining = scan.remaining;
        Ok(())
    }
}

/// Names between commas, in which `\,` is a comma.
pub fn parse_names(text: &str) -> std::result::Result<Vec<String>, String> {
    let mut names: Vec<String> = Vec::new();
    for part in text.split(',') {
        match names.last_mut().filter(|name| name.ends_with('\\')) {
            Some(name) => name.replace_range(name.len() - 1.., &format!(",{part}")),
            None => names.push(part.to_owned()),
        }
    }
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    if seen.contains("") { Err("expected names between commas, such as temp,humidity".into()) } else { Ok(names) }
}
