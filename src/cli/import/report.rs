//! Follows the import of one file: passes its readings on, counts them, and talks to the user.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};

use super::upload::Upload;
use crate::base::time::{TimeRange, to_rfc3339};
use crate::cli::progress::Progress;
use crate::cli::table::{self, counted, printable};
use crate::ingest::import::{Overwrites, Question, Reading, Sink};

const READINGS_SHOWN: u64 = 3;
/// More bad rows than this would only scroll the first ones off a terminal.
const BAD_ROWS_ON_SCREEN: u64 = 20;

pub struct Report<'a> {
    name: &'a str,
    /// `None` in a dry run.
    upload: Option<Upload>,
    progress: &'a Progress,
    overwrites: &'a mut Overwrites,
    has_screen: bool,
    may_ask: bool,
    /// How the file was read, and in a dry run its first readings.
    explanation: Vec<Vec<String>>,
    tables: Vec<String>,
    times: TimeRange,
    readings: u64,
    pub bad_rows: u64,
    last_bad_line: Option<u64>,
    /// How many rows overwrite others, and the line of the first.
    overwriting: Option<(u64, u64)>,
}

impl<'a> Report<'a> {
    pub fn new(
        name: &'a str,
        upload: Option<Upload>,
        progress: &'a Progress,
        overwrites: &'a mut Overwrites,
        is_stdin: bool,
    ) -> Report<'a> {
        Report {
            name,
            upload,
            progress,
            overwrites,
            has_screen: io::stderr().is_terminal(),
            may_ask: !is_stdin && io::stdin().is_terminal() && io::stderr().is_terminal(),
            explanation: Vec::new(),
            tables: Vec::new(),
            times: TimeRange::EMPTY,
            readings: 0,
            bad_rows: 0,
            last_bad_line: None,
            overwriting: None,
        }
    }

    /// Waits for the daemon to have stored what was read.
    pub fn finish(&mut self) -> Result<()> {
        let outcome = self.upload.as_mut().map_or(Ok(()), Upload::finish);
        self.hear_refusals();
        self.progress.clear();
        outcome
    }

    pub fn has_readings(&self) -> bool {
        self.readings > 0
    }

    pub fn summarise(&self, out: &mut impl Write) -> io::Result<()> {
        let verb = if self.upload.is_some() { "imported" } else { "would import" };
        write!(out, "{}: {verb} {}", printable(self.name), counted(self.readings, "reading"))?;
        if self.has_readings() {
            let [oldest, newest] = [self.times.oldest, self.times.newest].map(to_rfc3339);
            write!(out, " into {}, from {oldest} to {newest}", printable(&self.tables.join(", ")))?;
        }
        writeln!(out)?;
        table::print(out, "  ", &self.explanation)?;
        out.flush()?;
        if let Some((count, line)) = self.overwriting {
            let what = format!("{} had the series and time of an earlier row, and overwrote it", counted(count, "row"));
            self.warn(line, &format!("starting here, {what}; if a column tells them apart, name it with --tag"));
        }
        Ok(())
    }

    fn warn(&self, line: u64, message: &str) {
        self.progress.clear();
        // A closed standard error is no reason to stop importing.
        let _ = writeln!(io::stderr(), "{}", printable(&format!("{}: line {line}: {message}", self.name)));
    }

    fn reject(&mut self, line: u64, rows: u64, reason: &str) {
        if self.bad_rows < BAD_ROWS_ON_SCREEN || !self.has_screen {
            self.warn(line, reason);
        } else if self.bad_rows == BAD_ROWS_ON_SCREEN && rows > 0 {
            self.warn(line, "more bad rows follow; to list them all, add 2>FILE to the command");
        }
        self.bad_rows += rows;
    }

    fn hear_refusals(&mut self) {
        while let Some((line, count, reason)) = self.upload.as_ref().and_then(|it| it.refusals.try_recv().ok()) {
            self.readings = self.readings.saturating_sub(count);
            self.reject(line, count, &reason);
        }
    }
}

impl Sink for Report<'_> {
    fn reading(&mut self, reading: Reading) -> Result<()> {
        if self.overwrites.check(&reading) {
            self.overwriting.get_or_insert((0, reading.line)).0 += 1;
        }
        if !self.tables.iter().any(|table| table == reading.table) {
            self.tables.push(reading.table.to_owned());
        }
        self.times = self.times.hull(TimeRange::at(reading.time));
        self.readings += 1;
        if self.upload.is_none() && self.readings <= READINGS_SHOWN {
            let [series, fields] = [reading.series, reading.fields].map(String::from_utf8_lossy);
            self.explain(&format!("line {}", reading.line), &format!("{series} {fields} {}", to_rfc3339(reading.time)));
        } else if self.readings.is_multiple_of(4_096) {
            self.hear_refusals();
        }
        self.upload.as_mut().map_or(Ok(()), |upload| upload.add(&reading))
    }

    fn bad_row(&mut self, line: u64, reason: &str) {
        let is_new = self.last_bad_line.replace(line) != Some(line);
        self.reject(line, is_new.into(), reason);
    }

    fn explain(&mut self, subject: &str, decision: &str) {
        let row = vec![subject.to_owned(), printable(decision)];
        if !self.explanation.contains(&row) {
            self.explanation.push(row);
        }
    }

    fn ask(&mut self, Question { line, value, option, answers }: Question) -> Result<usize> {
        let [(one, one_meaning), (other, other_meaning)] = &answers;
        if self.may_ask {
            self.warn(line, &format!("what is {value:?}?"));
            eprint!("  1  {one_meaning} ({option} {one})\n  2  {other_meaning} ({option} {other})\n1 or 2: ");
            match io::stdin().lines().next().transpose()?.as_deref().map(str::trim) {
                Some("1") => return Ok(0),
                Some("2") => return Ok(1),
                _ => {}
            }
        }
        bail!("line {line}: {value:?} may be {one_meaning} or {other_meaning}; give {option} {one} or {option} {other}")
    }
}
