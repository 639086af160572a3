//! The results of a query as they arrive: read a line at a time, or passed on as they are.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, IsTerminal, Read, Write};

use anyhow::{Context, Result, anyhow, bail};
use chrono::{DateTime, SecondsFormat};
use chrono_tz::Tz;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::table::{cell, printable};
use crate::base::limits::KIB;
use crate::base::time::Time;

const CUT_SHORT: &str = "the daemon broke off, so the results are incomplete; its log says why";

/// One line of NDJSON: a reading, or a series alone.
#[derive(Deserialize)]
pub struct Line {
    measurement: String,
    tags: BTreeMap<String, String>,
    #[serde(default)]
    pub time: Value,
    #[serde(default, deserialize_with = "in_order")]
    pub fields: Vec<(String, Value)>,
}

impl Line {
    /// The series as a pattern that selects it.
    pub fn series(&self) -> String {
        let escape =
            |name: &str| [",", "=", "*"].iter().fold(printable(name), |name, it| name.replace(it, &format!("\\{it}")));
        let tags = self.tags.iter().map(|(key, value)| format!(",{}={}", escape(key), escape(value)));
        escape(&self.measurement) + &tags.collect::<String>()
    }

    pub fn field(&self, name: &str) -> &Value {
        self.fields.iter().find(|field| field.0 == name).map_or(&Value::Null, |field| &field.1)
    }
}

fn in_order<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(String, Value)>, D::Error> {
    struct Members;
    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(String, Value)>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<Self::Value, M::Error> {
            std::iter::from_fn(|| members.next_entry().transpose()).collect()
        }
    }
    input.deserialize_map(Members)
}

pub fn lines(body: impl BufRead) -> impl Iterator<Item = Result<Line>> {
    body.lines().map(|line| parse(&line.map_err(|_| anyhow!(CUT_SHORT))?))
}

pub fn parse(line: &str) -> Result<Line> {
    serde_json::from_str(line).context("cannot read the daemon's reply")
}

/// The instant of a time in RFC 3339.
pub fn instant(time: &Value) -> Option<Time> {
    DateTime::parse_from_rfc3339(time.as_str()?).ok()?.timestamp_nanos_opt()
}

/// A time as a cell, in the user's zone if there is one.
pub fn time_cell(time: &Value, zone: Option<Tz>) -> String {
    let local =
        || Some(DateTime::from_timestamp_nanos(instant(time).filter(|_| zone.is_some())?).with_timezone(&zone?));
    local().map_or_else(|| cell(time), |local| local.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

/// The names of the fields of some readings, in the order of the columns that they came from.
pub fn column_names<'a>(readings: impl IntoIterator<Item = &'a Line>, asked: &'a [String]) -> Vec<&'a str> {
    let mut names: Vec<&str> = Vec::new();
    for reading in readings {
        let mut next = 0;
        for (name, _) in &reading.fields {
            if !names.contains(&&name[..]) {
                let later = names[next..].iter().position(|&other| other > &name[..]);
                names.insert(later.map_or(names.len(), |later| next + later), name);
            }
            next = names.iter().position(|known| known == name).map_or(next, |position| position + 1);
        }
    }
    names.sort_by_key(|&name| asked.iter().position(|it| it == name));
    names
}

/// Writes a body in one of the daemon's formats to standard output.
pub fn pass_on(body: impl BufRead, format: &str, out: &mut impl Write) -> Result<()> {
    if !io::stdout().is_terminal() {
        return copy(body, out);
    } else if format == "parquet" {
        bail!("Parquet is not text; send it to a file");
    }
    body.lines().try_for_each(|line| Ok(pass_on_line(&line.map_err(|_| anyhow!(CUT_SHORT))?, out)?))
}

/// Only a terminal has its control characters escaped.
pub fn pass_on_line(line: &str, out: &mut impl Write) -> io::Result<()> {
    if io::stdout().is_terminal() { writeln!(out, "{}", printable(line)) } else { writeln!(out, "{line}") }
}

/// Unlike [`io::copy`], it tells a failure to read from a failure to write.
pub fn copy(mut body: impl Read, out: &mut impl Write) -> Result<()> {
    let mut buffer = vec![0; 256 * KIB];
    loop {
        match body.read(&mut buffer).map_err(|_| anyhow!(CUT_SHORT))? {
            0 => return Ok(()),
            len => out.write_all(&buffer[..len])?,
        }
    }
}
