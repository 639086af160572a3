//! `tail`: readings as they arrive.

use std::io::{BufRead, Write};

use anyhow::{Result, bail};
use serde_json::Value;

use super::options::{Conditions, Selection, given};
use super::reply::{self, Line};
use super::table::{cell, printable};

#[derive(clap::Args)]
pub struct Tail {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    conditions: Conditions,
    /// Times as numbers in this unit
    #[arg(long, value_name = "UNIT", value_parser = ["ns", "us", "ms", "s"])]
    epoch: Option<String>,
    #[arg(long, value_parser = ["table", "ndjson"], default_value = "table")]
    format: String,
}

impl Tail {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let Tail { selection, conditions, epoch, format } = self;
        let parameters = [selection.parameters(), conditions.parameters(), given([("epoch", epoch)])].concat();
        let (mut is_notice, mut widths) = (false, [0; 2]);
        for line in selection.client.get("/api/v1/tail", &parameters)?.lines().map_while(Result::ok) {
            match (line.split_once(':').map(|(key, text)| (key, text.trim_start())), is_notice) {
                (Some(("event", _)), _) => is_notice = true,
                // An event with a name is about the stream itself, such as readings that it had to leave out.
                (Some(("data", notice)), true) => {
                    eprintln!("saltern: {}", cell(&serde_json::from_str::<Value>(notice)?["error"]))
                }
                (Some(("data", reading)), false) if format == "ndjson" => reply::pass_on_line(reading, out)?,
                (Some(("data", reading)), false) => {
                    writeln!(out, "{}", self.row(&reply::parse(reading)?, &mut widths))?
                }
                (Some(_), _) => {}
                (None, _) => is_notice = false,
            }
            out.flush()?;
        }
        bail!("the daemon has closed the connection")
    }

    /// The columns only ever widen, so that they soon stand still.
    fn row(&self, reading: &Line, widths: &mut [usize; 2]) -> String {
        let (time, series) = (reply::time_cell(&reading.time, self.selection.tz), reading.series());
        *widths = [widths[0].max(time.len()), widths[1].max(series.chars().count())];
        let fields = reading.fields.iter().map(|(name, value)| format!("  {}={}", printable(name), cell(value)));
        format!("{time:0$}  {series:1$}{2}", widths[0], widths[1], fields.collect::<String>())
    }
}
