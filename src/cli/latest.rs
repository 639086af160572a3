//! `latest`: a line for each series, with the age of its values.

use std::io::{self, Write};

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::options::{Output, Period, Rows, Selection, TestsOfLatest};
use super::read::NO_MATCH;
use super::reply::{self, Line};
use super::table::{self, cell, printable};
use crate::base::clock::{Clock, SystemClock};
use crate::base::time::{DAY, HOUR, MINUTE, SECOND, Time};

/// Series are aligned this many at a time, so that the output streams.
const SERIES_PER_PAGE: usize = 2_000;
/// Values get at least this much room, however long the series' names are.
const NARROWEST_VALUES: usize = 30;

#[derive(clap::Args)]
pub struct Latest {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    tests: TestsOfLatest,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    rows: Rows,
    #[command(flatten)]
    output: Output,
}

impl Latest {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let Latest { selection, tests, period, rows, output } = self;
        let narrowing = [selection.parameters(), tests.parameters()].concat();
        let mut parameters = [narrowing, period.parameters(), rows.parameters(), output.parameters()].concat();
        // A table shows ages, not times.
        parameters.retain(|&(name, _)| name != "epoch" || output.raw_format().is_some());
        let body = selection.client.get("/api/v1/latest", &parameters)?;
        if let Some(format) = output.raw_format() {
            return reply::pass_on(body, format, out);
        }
        let mut page = Page { series: Vec::new(), asked: selection.field_names(), now: SystemClock::default().wall() };
        for line in reply::lines(body) {
            let line = line?;
            let name = line.series();
            if let Some((_, readings)) = page.series.last_mut().filter(|last| last.0 == name) {
                readings.push(line);
                continue;
            } else if page.series.len() == SERIES_PER_PAGE {
                page.print(out)?;
                page.series.clear();
            }
            page.series.push((name, vec![line]));
        }
        if page.series.is_empty() {
            eprintln!("{NO_MATCH}");
            return Ok(());
        }
        Ok(page.print(out)?)
    }
}

struct Page {
    /// Each has a reading for every distinct time among its latest values.
    series: Vec<(String, Vec<Line>)>,
    asked: Vec<String>,
    now: Time,
}

impl Page {
    /// Fields are columns if that fits the terminal and fills most cells. Otherwise each series lists its own.
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let width = table::terminal_width();
        let columns = self.as_columns().filter(|lines| lines.iter().all(|line| line.width() <= width));
        columns.unwrap_or_else(|| self.as_lists(width)).iter().try_for_each(|line| writeln!(out, "{line}"))
    }

    fn as_columns(&self) -> Option<Vec<String>> {
        let readings = || self.series.iter().flat_map(|(_, readings)| readings);
        let names = reply::column_names(readings(), &self.asked);
        let values: usize = readings().map(|reading| reading.fields.len()).sum();
        if self.asked.is_empty() && 2 * values <= names.len() * self.series.len() {
            return None;
        }
        let mut rows = vec![["series", " age"].iter().chain(&names).map(|name| printable(name)).collect()];
        for (series, readings) in &self.series {
            let values = names.iter().map(|name| self.value(readings, name));
            rows.push([series.clone(), format!("{:>4}", self.age_of(readings))].into_iter().chain(values).collect());
        }
        Some(table::lines(&rows).collect())
    }

    fn as_lists(&self, width: usize) -> Vec<String> {
        let name_width = self.series.iter().map(|(name, _)| name.width()).max().unwrap_or(0).max("series".len());
        let age_width = self.series.iter().map(|(_, readings)| self.age_of(readings).len()).max().unwrap_or(0).max(3);
        let indent = name_width + 2 + age_width;
        let start = |name: &str, age: &str| format!("{name}{}{age}", " ".repeat(indent - name.width() - age.len()));
        let mut lines = vec![start("series", "age") + "  values"];
        for (series, readings) in &self.series {
            let mut line = start(series, &self.age_of(readings));
            for name in reply::column_names(readings, &self.asked) {
                let item = format!("  {}={}", printable(name), self.value(readings, name));
                if line.width() > indent && line.width() + item.width() > width.max(indent + NARROWEST_VALUES) {
                    lines.push(std::mem::replace(&mut line, " ".repeat(indent)));
                }
                line += &item;
            }
            lines.push(line);
        }
        lines
    }

    /// The age of the newest of `readings`.
    fn age_of(&self, readings: &[Line]) -> String {
        let newest = readings.iter().filter_map(|reading| reply::instant(&reading.time)).max();
        newest.map_or(String::new(), |time| age(self.now.saturating_sub(time)))
    }

    /// A field's value, with its own age if that is not the series' age.
    fn value(&self, readings: &[Line], name: &str) -> String {
        let Some(reading) = readings.iter().find(|reading| !reading.field(name).is_null()) else {
            return String::new();
        };
        let (value, own_age) = (cell(reading.field(name)), self.age_of(std::slice::from_ref(reading)));
        if own_age == self.age_of(readings) { value } else { format!("{value} ({own_age})") }
    }
}

/// A length of time in the largest unit of which it has two. A time that is yet to come is `in 5m`.
fn age(length: i64) -> String {
    let units = [(365 * DAY, "y"), (DAY, "d"), (HOUR, "h"), (MINUTE, "m")];
    let size = length.saturating_abs();
    let (unit, symbol) = units.into_iter().find(|(unit, _)| size >= 2 * unit).unwrap_or((SECOND, "s"));
    format!("{}{}{symbol}", if length <= -SECOND { "in " } else { "" }, size / unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_short_and_never_off_by_half() {
        let lengths = [0, 119 * SECOND, 2 * MINUTE, 47 * HOUR, 400 * DAY, 800 * DAY, -5 * MINUTE, i64::MIN];
        assert_eq!(lengths.map(age), ["0s", "119s", "2m", "47h", "400d", "2y", "in 5m", "in 292y"]);
    }
}
