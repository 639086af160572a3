//! `explain`: what an MQTT message would become, with no daemon.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::table::{self, printable};
use crate::base::clock::{Clock, SystemClock};
use crate::base::limits::MIB;
use crate::base::time::{Time, to_rfc3339};
use crate::base::value::Value;
use crate::daemon::schemas::{SchemaFiles, Schemas};
use crate::ingest::decoder::Decoder;
use crate::ingest::line::Point;
use crate::ingest::message::{Message, Outcome, Untimed};
use crate::ingest::payload::sparkplug::Aliases;
use crate::ingest::rules::Rules;
use crate::store::TableKind;
use crate::table::rowkey::rowkey;
use crate::table::series::Series;
use crate::table::settings::{TableSettings, schema_for};

#[derive(clap::Args)]
pub struct Explain {
    topic: String,
    /// The payload, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    payload: std::ffi::OsString,
    /// The directory of your schema files
    #[arg(long, env = "SALTERN_SCHEMAS", value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// The publisher's user name
    #[arg(long)]
    user: Option<String>,
    /// The publisher's client id
    #[arg(long)]
    client_id: Option<String>,
    /// As if a broker were replaying it as a retained message
    #[arg(long)]
    retained: bool,
}

impl Explain {
    pub fn run(self, out: &mut impl Write) -> Result<()> {
        let Schemas { tables, rules } = SchemaFiles::read(self.schemas.as_deref())?.parse()?;
        let mut payload = self.payload.into_vec();
        if payload == b"-" {
            payload.clear();
            io::stdin().read_to_end(&mut payload)?;
        }
        let (user, client_id, arrival) =
            (self.user.as_deref(), self.client_id.as_deref(), SystemClock::default().wall());
        let message =
            Message { topic: &self.topic, payload: &payload, user, client_id, retained: self.retained, arrival };
        let mut report = Report { tables, arrival, rows: Vec::new(), fields: Vec::new(), rejected: false };
        let rules = Rules::new(rules);
        let rule = Decoder::default().decode(&rules, &Aliases::new(16 * MIB), &message, |outcome| report.add(outcome));
        report.rows.insert(0, vec!["rule".into(), printable(rule.name())]);
        table::print(out, "", &report.rows)?;
        if report.rejected {
            out.flush()?;
            bail!("the message, or a part of it, would be rejected");
        }
        Ok(())
    }
}

struct Report {
    tables: Vec<TableSettings>,
    arrival: Time,
    rows: Vec<Vec<String>>,
    /// Of the reading that comes next.
    fields: Vec<String>,
    rejected: bool,
}

impl Report {
    fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Reading(reading) => {
                reading.fields().for_each(|(name, value)| self.field(name, value));
                self.reading(reading.table, reading.series, reading.time, reading.time_unusable);
            }
            Outcome::Lines { table, text, untimed } => Point::read_all(text, self, Report::field, |report, point| {
                match (point, untimed) {
                    (Ok(Point { time: None, .. }), Untimed::Ignore(reason)) => report.add(Outcome::Ignored(reason)),
                    (Ok(Point { time: None, .. }), Untimed::Reject(reason)) => report.add(Outcome::Rejected(reason)),
                    (Ok(Point { series, time }), _) => report.reading(table, Series(&series), time, false),
                    (Err(reason), _) => report.add(Outcome::Rejected(&reason)),
                }
                report.fields.clear();
            }),
            Outcome::Ignored(reason) => self.row("ignored", reason),
            Outcome::Rejected(reason) => {
                self.rejected = true;
                self.row("rejected", reason);
            }
            Outcome::Publish { topic, .. } => self.row("publishes", topic),
            Outcome::Remember { .. } => {}
        }
    }

    fn row(&mut self, label: &str, text: &str) {
        self.rows.push(vec![label.to_owned(), printable(text)]);
    }

    fn field(&mut self, name: &str, value: Value) {
        self.fields.push(match value {
            Value::Float(float) => format!("{name} = {float} (float)"),
            Value::Int(int) => format!("{name} = {int} (integer)"),
            Value::Uint(uint) => format!("{name} = {uint} (unsigned)"),
            Value::Bool(flag) => format!("{name} = {flag} (boolean)"),
            Value::Text(text) => format!("{name} = {text:?} (text)"),
            Value::Bytes(bytes) => format!("{name} = {} (bytes)", bytes.escape_ascii()),
        });
    }

    fn reading(&mut self, table: &str, series: Series, time: Option<Time>, time_unusable: bool) {
        let whose = match time {
            Some(_) => "the device's own",
            None if time_unusable => "arrival, since the device's time is not usable",
            None => "arrival",
        };
        let time = time.unwrap_or(self.arrival);
        self.rows.push(Vec::new());
        self.row("table", table);
        self.row("series", series.0);
        if let TableKind::Readings { salt_buckets } = schema_for(table, &self.tables).kind {
            self.row("rowkey", &rowkey(series, salt_buckets, time));
        }
        self.row("time", &format!("{} ({whose})", to_rfc3339(time)));
        for (index, field) in std::mem::take(&mut self.fields).iter().enumerate() {
            self.row(if index == 0 { "fields" } else { "" }, field);
        }
    }
}
