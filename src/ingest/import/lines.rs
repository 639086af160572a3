//! Line protocol files, among them those of `influx_inspect export`, whose comments name the database of each part.

use std::io::{BufRead, Read};

use anyhow::{Result, bail};
use hashbrown::HashSet;
use memchr::memrchr;

use super::draft::Draft;
use super::source::Source;
use super::{Notation, Options, Reading, Sink};
use crate::base::limits::{LINE_BYTES, MIB};
use crate::ingest::line::{Precision, RawLine, check_series};
use crate::ingest::payload::clock::TimeFormat;
use crate::query::format::spelling::PRECISION_COMMENT;
use crate::query::influxql::table_name;

const PIECE_BYTES: usize = MIB;
/// The most series that are remembered as well spelled.
const CHECKED_SERIES: usize = 100_000;
/// InfluxDB's measurements of itself.
const INTERNAL_DATABASE: &str = "_internal";

pub fn is_line_protocol(start: &[u8]) -> bool {
    let is_sign = |line: &[u8]| {
        let is_reading = || !line.starts_with(b"#") && RawLine::read(line, Precision::Auto).is_ok();
        [&b"# DDL"[..], b"# DML", PRECISION_COMMENT.as_bytes()].iter().any(|it| line.starts_with(it)) || is_reading()
    };
    let lines = start.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    lines.take(20).any(is_sign)
}

pub fn read(source: Source, options: &Options, sink: &mut impl Sink) -> Result<()> {
    let names_columns = [&options.time, &options.text, &options.number, &options.mixed, &options.skip]
        .iter()
        .any(|columns| !columns.is_empty());
    if names_columns || options.measurement.is_some() || options.tag_columns().next().is_some() {
        bail!("line protocol names its own series and fields, so --measurement and options about columns do not apply");
    }
    let precision = match options.time_format {
        None => Precision::Auto,
        Some(Notation::Format(TimeFormat::Epoch(unit))) => Precision::Nanoseconds(unit),
        Some(_) => bail!("the times of line protocol are numbers: --time-format is s, ms, us or ns"),
    };
    sink.explain("form", "line protocol");
    let context = Context { options, precision, database: None, table: options.table().into(), is_ddl: false };
    let mut reader = Reader { context, line: 1, checked: HashSet::new(), draft: Draft::default() };
    reader.read_all(source.into_text(), sink)
}

/// What the comments so far have said about the lines that follow.
struct Context<'a> {
    options: &'a Options,
    precision: Precision,
    database: Option<String>,
    table: String,
    /// Whether the lines are statements that create databases, which writing to a table does anyway.
    is_ddl: bool,
}

impl Context<'_> {
    fn comment(&mut self, comment: &str, sink: &mut impl Sink) {
        let mut precision = comment.strip_prefix(PRECISION_COMMENT).and_then(|unit| unit.parse().ok());
        if comment == "# DDL" || comment == "# DML" {
            (self.is_ddl, precision) = (comment == "# DDL", Some(Precision::Nanoseconds(1)));
        } else if let Some(database) = comment.strip_prefix("# CONTEXT-DATABASE:").map(str::trim) {
            self.database = Some(database.to_owned());
            self.set_table("autogen");
            let fate = if self.is_internal() { "is InfluxDB's own, and is left out" } else { "is imported" };
            sink.explain("database", &format!("{database} {fate}"));
        } else if let Some(policy) = comment.strip_prefix("# CONTEXT-RETENTION-POLICY:") {
            self.set_table(policy.trim());
        }
        if self.options.time_format.is_none() {
            self.precision = precision.unwrap_or(self.precision);
        }
    }

    /// `--table` replaces only the database's name, so that two policies never overwrite each other.
    fn set_table(&mut self, policy: &str) {
        let name = self.options.table.as_deref().or(self.database.as_deref()).unwrap_or(self.options.table());
        self.table = table_name(name, Some(policy));
    }

    fn is_internal(&self) -> bool {
        self.database.as_deref() == Some(INTERNAL_DATABASE)
    }
}

struct Reader<'a> {
    context: Context<'a>,
    line: u64,
    checked: HashSet<Vec<u8>>,
    draft: Draft,
}

impl Reader<'_> {
    fn read_all(&mut self, mut text: impl BufRead, sink: &mut impl Sink) -> Result<()> {
        let mut piece = Vec::new();
        loop {
            let more_follows = text.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece)? > 0;
            let end = if more_follows { memrchr(b'\n', &piece).map_or(0, |at| at + 1) } else { piece.len() };
            let read = self.read_lines(&piece[..end], more_follows, sink)?;
            piece.drain(..read);
            if !more_follows {
                return Ok(());
            } else if piece.len() > 2 * LINE_BYTES {
                bail!("line {} is more than {LINE_BYTES} bytes", self.line);
            }
        }
    }

    /// Returns the bytes read, which stop before a string that more text may close.
    fn read_lines(&mut self, text: &[u8], more_follows: bool, sink: &mut impl Sink) -> Result<usize> {
        let mut rest = text;
        while !rest.is_empty() {
            let first_line = &rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)];
            let (mut len, mut lines) = (first_line.len(), 1);
            match first_line.trim_ascii() {
                [] => {}
                comment @ [b'#', ..] => self.context.comment(&String::from_utf8_lossy(comment), sink),
                _ if self.context.is_ddl || self.context.is_internal() => {}
                _ => match RawLine::read(rest, self.context.precision) {
                    Ok(raw) => {
                        (len, lines) = (raw.len, raw.lines);
                        match self.check(&raw) {
                            Ok(reading) => sink.reading(reading)?,
                            Err(reason) => sink.bad_row(self.line, &reason),
                        }
                    }
                    Err(fault) if fault.cut_short && more_follows && rest.len() <= LINE_BYTES => break,
                    Err(fault) => sink.bad_row(self.line, &fault.reason),
                },
            }
            (rest, self.line) = (&rest[len..], self.line + lines);
        }
        Ok(text.len() - rest.len())
    }

    fn check<'r>(&'r mut self, raw: &RawLine<'r>) -> Result<Reading<'r>, String> {
        let time = raw.time.ok_or("the line has no time")?;
        self.draft.clear();
        self.draft.series.extend_from_slice(raw.series);
        self.context.options.fixed_tags().try_for_each(|(key, value)| self.draft.tag(key, value))?;
        let series = &self.draft.series;
        if !self.checked.contains(series) {
            check_series(series)?;
            if self.checked.len() < CHECKED_SERIES {
                self.checked.insert(series.clone());
            }
        }
        Ok(Reading { line: self.line, table: &self.context.table, series, fields: raw.fields, time })
    }
}
