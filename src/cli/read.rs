//! `latest`, `range`, `series` and `delete`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::client::{Client, Parameters};
use super::table;

/// A long series is printed as several tables of this many rows, so that it streams.
const ROWS_PER_TABLE: usize = 10_000;

#[derive(clap::Args)]
pub struct Selection {
    /// A measurement and any tags, with * as a wildcard: `weather`, `cpu,host=a`, `*,site=roof*` [default: all]
    #[arg(value_name = "MATCH")]
    patterns: Vec<String>,
    #[arg(long = "match", hide = true)]
    more_patterns: Vec<String>,
    /// An MQTT filter on the topic tag, such as `zigbee2mqtt/#`
    #[arg(long, value_name = "FILTER")]
    topic: Vec<String>,
    /// [default: readings]
    #[arg(long)]
    table: Option<String>,
    /// Field names between commas [default: all]
    #[arg(long)]
    fields: Option<String>,
    /// The oldest time, included: 2026-12-31, 2026-12-31T08:00:00Z, -15m, now or an epoch number
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<String>,
    /// The newest time, not included
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<String>,
    /// The zone of dates and local times, such as Europe/Lisbon [default: UTC]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Selection {
    fn parameters(&self) -> Parameters {
        let Selection { patterns, more_patterns, topic, table, fields, from, to, tz, .. } = self;
        let mut parameters = given([("table", table), ("fields", fields), ("from", from), ("to", to), ("tz", tz)]);
        parameters.extend(patterns.iter().chain(more_patterns).map(|pattern| ("match", pattern.clone())));
        parameters.extend(topic.iter().map(|filter| ("topic", filter.clone())));
        parameters
    }
}

fn given<const N: usize>(options: [(&'static str, &Option<String>); N]) -> Parameters {
    options.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
}

#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    selection: Selection,
    /// The most rows of each series
    #[arg(long, value_name = "ROWS")]
    limit: Option<String>,
    /// `desc` (newest first) or `asc` [default: desc]
    #[arg(long)]
    order: Option<String>,
    /// Times as numbers of ns, us, ms or s
    #[arg(long, value_name = "UNIT")]
    epoch: Option<String>,
    /// table, json or ndjson [default: table]
    #[arg(long)]
    format: Option<String>,
}

/// One line of NDJSON: a reading, or a series alone.
#[derive(Deserialize)]
struct Line {
    measurement: String,
    tags: BTreeMap<String, String>,
    #[serde(default)]
    time: Value,
    #[serde(default)]
    fields: BTreeMap<String, Value>,
}

impl Line {
    /// The series as a pattern that selects it.
    fn series(&self) -> String {
        let escape = |name: &str| {
            [",", "=", "*"].iter().fold(table::printable(name), |name, it| name.replace(it, &format!("\\{it}")))
        };
        let tags = self.tags.iter().map(|(key, value)| format!(",{}={}", escape(key), escape(value)));
        escape(&self.measurement) + &tags.collect::<String>()
    }
}

impl Query {
    pub fn run(&self, path: &str, out: &mut impl Write) -> Result<()> {
        let mut parameters = self.selection.parameters();
        parameters.extend(given([("limit", &self.limit), ("order", &self.order), ("epoch", &self.epoch)]));
        let raw_format = self.format.as_deref().filter(|&format| format != "table");
        parameters.push(("format", raw_format.unwrap_or("ndjson").into()));
        let mut body = self.selection.client.get(path, &parameters)?;
        if raw_format.is_some() {
            return io::copy(&mut body, out).map(drop).context("the results are incomplete");
        }
        let (mut series, mut readings) = (None, Vec::new());
        for line in body.lines() {
            let line: Line = serde_json::from_str(&line.context("the results are incomplete")?)?;
            let name = line.series();
            if series.as_ref() != Some(&name) || readings.len() == ROWS_PER_TABLE {
                print_readings(out, &std::mem::take(&mut readings))?;
                writeln!(out, "{}", series.insert(name))?;
            }
            readings.extend(Some(line).filter(|line| !line.time.is_null()));
        }
        if series.is_none() {
            eprintln!("nothing matches");
        }
        Ok(print_readings(out, &readings)?)
    }
}

fn print_readings(out: &mut impl Write, readings: &[Line]) -> io::Result<()> {
    if readings.is_empty() {
        return Ok(());
    }
    let names: BTreeSet<&String> = readings.iter().flat_map(|reading| reading.fields.keys()).collect();
    let heading = ["time".to_owned()].into_iter().chain(names.iter().map(|name| table::printable(name))).collect();
    let row = |reading: &Line| {
        let values = names.iter().map(|&name| reading.fields.get(name).unwrap_or(&Value::Null));
        [&reading.time].into_iter().chain(values).map(table::cell).collect()
    };
    table::print(out, "  ", &[heading].into_iter().chain(readings.iter().map(row)).collect::<Vec<_>>())
}

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    selection: Selection,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Only count what would be removed
    #[arg(long)]
    dry_run: bool,
}

impl Delete {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let delete = |dry_run: bool| {
            let parameters = [self.selection.parameters(), vec![("dry_run", dry_run.to_string())]].concat();
            let counts = self.selection.client.post("/api/v1/delete", &parameters)?;
            let text = format!(
                "{} values from {} readings of {} series",
                counts["values"], counts["readings"], counts["series"]
            );
            anyhow::Ok((counts["values"] != 0, text))
        };
        if self.dry_run || !self.yes {
            let (is_any, counts) = delete(true)?;
            writeln!(out, "this would remove {counts}")?;
            if self.dry_run || !is_any {
                return Ok(());
            }
            out.flush()?;
            confirm()?;
        }
        Ok(writeln!(out, "removed {}", delete(false)?.1)?)
    }
}

fn confirm() -> Result<()> {
    if io::stdin().is_terminal() {
        eprint!("remove them for good? [y/N] ");
    }
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    if !["y", "yes"].contains(&&answer.trim().to_lowercase()[..]) {
        bail!("nothing was removed; answer y, or give --yes");
    }
    Ok(())
}
