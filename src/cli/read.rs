//! `range`, `series` and `gaps`: a table for each series.

use std::io::{self, Write};

use anyhow::Result;
use chrono_tz::Tz;

use super::client::Parameters;
use super::options::{Output, Period, Readings, Rows, Selection, TestsOfLatest};
use super::plot;
use super::reply::{self, Line};
use super::table;

/// A long series is printed as several tables of this many rows, so that it streams.
const ROWS_PER_TABLE: usize = 10_000;
pub const NO_MATCH: &str = "nothing matches";

#[derive(clap::Args)]
pub struct Range {
    #[command(flatten)]
    readings: Readings,
    /// Draw each field as a chart
    #[arg(long, conflicts_with_all = ["format", "epoch"])]
    plot: bool,
    #[command(flatten)]
    output: Output,
}

impl Range {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let (selection, parameters) = (&self.readings.selection, self.readings.parameters());
        if !self.plot {
            return show("/api/v1/range", parameters, selection, &self.output, NO_MATCH, out);
        }
        let body = selection.client.get("/api/v1/range", &[parameters, self.output.parameters()].concat())?;
        plot::print(out, reply::lines(body), selection.tz.unwrap_or(Tz::UTC))
    }
}

#[derive(clap::Args)]
pub struct Series {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    tests: TestsOfLatest,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    output: Output,
}

impl Series {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let parameters = [self.selection.parameters(), self.tests.parameters(), self.period.parameters()].concat();
        show("/api/v1/series", parameters, &self.selection, &self.output, NO_MATCH, out)
    }
}

#[derive(clap::Args)]
pub struct Gaps {
    /// The longest silence that is not a gap, such as 10m
    #[arg(long, value_name = "LENGTH")]
    expect: String,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    rows: Rows,
    #[command(flatten)]
    output: Output,
}

impl Gaps {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let expect = vec![("expect", self.expect.clone())];
        let parameters =
            [self.selection.parameters(), self.period.parameters(), self.rows.parameters(), expect].concat();
        show("/api/v1/gaps", parameters, &self.selection, &self.output, "no matching series has a gap", out)
    }
}

fn show(
    path: &str,
    parameters: Parameters,
    selection: &Selection,
    output: &Output,
    if_empty: &str,
    out: &mut impl Write,
) -> Result<()> {
    let body = selection.client.get(path, &[parameters, output.parameters()].concat())?;
    if let Some(format) = output.raw_format() {
        return reply::pass_on(body, format, out);
    }
    let (mut series, mut readings) = (None, Vec::new());
    for line in reply::lines(body) {
        let line = line?;
        let name = line.series();
        if series.as_ref() != Some(&name) || readings.len() == ROWS_PER_TABLE {
            if !readings.is_empty() {
                print_readings(out, &std::mem::take(&mut readings), selection)?;
                writeln!(out)?;
            }
            writeln!(out, "{}", series.insert(name))?;
        }
        readings.extend(Some(line).filter(|line| !line.time.is_null()));
    }
    if series.is_none() {
        eprintln!("{if_empty}");
    } else if !readings.is_empty() {
        print_readings(out, &readings, selection)?;
    }
    Ok(())
}

fn print_readings(out: &mut impl Write, readings: &[Line], selection: &Selection) -> io::Result<()> {
    let asked = selection.field_names();
    let names = reply::column_names(readings, &asked);
    let heading = ["time"].iter().chain(&names).map(|name| table::printable(name)).collect();
    let row = |reading: &Line| {
        let values = names.iter().map(|name| table::cell(reading.field(name)));
        [reply::time_cell(&reading.time, selection.tz)].into_iter().chain(values).collect()
    };
    table::print(out, "  ", &[heading].into_iter().chain(readings.iter().map(row)).collect::<Vec<_>>())
}
