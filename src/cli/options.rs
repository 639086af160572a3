//! The query parameters of the HTTP API, as options. The daemon checks their values.

use chrono_tz::Tz;

use super::client::{Client, Parameters};
use crate::query::parse_names;
use crate::query::time_text::parse_zone;

/// Which series and fields.
#[derive(clap::Args)]
pub struct Selection {
    /// A measurement and any tags, with * as a wildcard: `weather`, `cpu,host=a`, `*,site=roof*` [default: all]
    #[arg(value_name = "MATCH")]
    patterns: Vec<String>,
    #[arg(long = "match", hide = true)]
    more_patterns: Vec<String>,
    /// One whole series, with all its tags in order: `cpu,host=a,site=roof`
    #[arg(long)]
    series: Vec<String>,
    /// An MQTT filter on the topic tag, such as `zigbee2mqtt/#`
    #[arg(long, value_name = "FILTER")]
    topic: Vec<String>,
    /// [default: readings]
    #[arg(long)]
    table: Option<String>,
    /// Field names between commas [default: all]
    #[arg(long)]
    fields: Option<String>,
    /// The zone in which times are given and shown, such as Europe/Lisbon [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone)]
    pub tz: Option<Tz>,
    #[command(flatten)]
    pub client: Client,
}

impl Selection {
    pub fn parameters(&self) -> Parameters {
        let zone = self.tz.map(|zone| zone.name().to_owned());
        let mut parameters = given([("table", &self.table), ("fields", &self.fields), ("tz", &zone)]);
        parameters.extend(each("match", &self.patterns).chain(each("match", &self.more_patterns)));
        parameters.extend(each("series", &self.series).chain(each("topic", &self.topic)));
        parameters
    }

    /// The fields that were asked for, in that order.
    pub fn field_names(&self) -> Vec<String> {
        self.fields.as_deref().and_then(|names| parse_names(names).ok()).unwrap_or_default()
    }
}

#[derive(clap::Args)]
pub struct Period {
    /// The oldest time, included: 2026-12-31, 2026-12-31T08:00:00Z, -15m, now or an epoch number
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<String>,
    /// The newest time, not included
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<String>,
}

impl Period {
    pub fn parameters(&self) -> Parameters {
        given([("from", &self.from), ("to", &self.to)])
    }
}

#[derive(clap::Args)]
pub struct Conditions {
    /// A test on a field, such as 'temp>8'; all must hold
    #[arg(long = "where", value_name = "TEST")]
    tests: Vec<String>,
}

impl Conditions {
    pub fn parameters(&self) -> Parameters {
        each("where", &self.tests).collect()
    }
}

/// Which series, by their newest values.
#[derive(clap::Args)]
pub struct TestsOfLatest {
    #[command(flatten)]
    conditions: Conditions,
    /// Only the series that have sent nothing for this long, such as 30m
    #[arg(long, value_name = "LENGTH")]
    silent: Option<String>,
}

impl TestsOfLatest {
    pub fn parameters(&self) -> Parameters {
        [self.conditions.parameters(), given([("silent", &self.silent)])].concat()
    }
}

#[derive(clap::Args)]
pub struct Rows {
    /// The most rows of each series
    #[arg(long, value_name = "ROWS")]
    limit: Option<String>,
    /// Newest or oldest first
    #[arg(long, value_parser = ["desc", "asc"])]
    pub order: Option<String>,
}

impl Rows {
    pub fn parameters(&self) -> Parameters {
        given([("limit", &self.limit), ("order", &self.order)])
    }
}

#[derive(clap::Args)]
pub struct Aggregation {
    /// Aggregate over buckets of this length, such as 5m, 1d or 1mo
    #[arg(long, value_name = "LENGTH")]
    every: Option<String>,
    /// Functions between commas, such as min,max,p95,integral [default with --every: mean]
    #[arg(long, value_name = "FUNCTIONS")]
    agg: Option<String>,
    /// What an empty bucket holds: null, previous, previous:2h, linear or a number [default: none]
    #[arg(long, allow_hyphen_values = true)]
    fill: Option<String>,
    /// Aggregate together the series that share these tags
    #[arg(long, value_name = "TAGS")]
    by: Option<String>,
}

impl Aggregation {
    pub fn parameters(&self) -> Parameters {
        given([("every", &self.every), ("agg", &self.agg), ("fill", &self.fill), ("by", &self.by)])
    }
}

/// The options of a query for readings, which `range` and `export` share.
#[derive(clap::Args)]
pub struct Readings {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    aggregation: Aggregation,
    #[command(flatten)]
    pub rows: Rows,
}

impl Readings {
    pub fn parameters(&self) -> Parameters {
        let Readings { selection, period, conditions, aggregation, rows } = self;
        let narrowing = [selection.parameters(), period.parameters(), conditions.parameters()];
        [narrowing.concat(), aggregation.parameters(), rows.parameters()].concat()
    }
}

#[derive(clap::Args)]
pub struct Output {
    /// Times as numbers in this unit
    #[arg(long, value_name = "UNIT", value_parser = ["ns", "us", "ms", "s"])]
    epoch: Option<String>,
    #[arg(long, value_parser = ["table", "json", "ndjson", "csv", "lp", "parquet"], default_value = "table")]
    format: String,
}

impl Output {
    /// The daemon's format that was asked for, if any.
    pub fn raw_format(&self) -> Option<&str> {
        Some(&self.format[..]).filter(|&format| format != "table")
    }

    /// A table is made from NDJSON, which can be read as it arrives.
    pub fn parameters(&self) -> Parameters {
        given([("epoch", &self.epoch), ("format", &Some(self.raw_format().unwrap_or("ndjson").into()))])
    }
}

pub fn given<const N: usize>(options: [(&'static str, &Option<String>); N]) -> Parameters {
    options.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
}

fn each(name: &'static str, values: &[String]) -> impl Iterator<Item = (&'static str, String)> {
    values.iter().map(move |value| (name, value.clone()))
}
