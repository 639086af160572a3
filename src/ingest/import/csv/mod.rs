//! CSV as people save it. The start of the file is read for its layout and types, and then all of it for its rows.

mod columns;
mod header;
mod number;
mod quotes;
mod rows;

use anyhow::{Result, bail};

use super::draft::Draft;
use super::source::Source;
use super::times::Times;
use super::{NO_MEASUREMENT, NOT_UTF8, Options, Sink};
use crate::base::time::Time;
use crate::base::value::Value;
use crate::query::format::{plain_value, unguard};
use columns::{Census, Column, Role, Survey};
use header::{Header, join};
pub use number::Decimal;
use number::{boolean, is_identifier, is_missing, is_missing_number};
use rows::{Dialect, EXPORT_START, Rows};
pub use rows::{Row, csv_rows};

/// The header and a fair number of data rows are expected among this many.
const LAYOUT_ROWS: usize = 200;

pub fn read(mut source: Source, options: &Options, sink: &mut impl Sink) -> Result<()> {
    let measurement = source.measurement.take().unwrap_or_default();
    let mut reader = Reader::survey(source.whole_lines(), measurement, options, sink)?;
    reader.explain(sink);
    let (mut rows, mut row) = (Rows::new(source.into_text(), reader.dialect), Row::default());
    while rows.next(&mut row)? {
        if !is_data(&row, &reader.header) {
            continue;
        }
        match reader.read_row(&row, sink) {
            Ok(time) => reader.draft.reading(row.line, options.table(), time).map_or(Ok(()), |it| sink.reading(it))?,
            Err(reason) => sink.bad_row(row.line, &reason),
        }
    }
    Ok(())
}

/// Files that were joined end to end repeat their header.
fn is_data(row: &Row, header: &Header) -> bool {
    row.line >= header.first_line && header.row.as_ref().is_none_or(|it| it.cells.as_slice() != row.cells.as_slice())
}

/// Saltern's own export has the columns `measurement`, the tags, `time` and the fields, and no local times.
fn is_export(start: &[u8], header: &Header, first_rows: &[Row]) -> bool {
    let [time] = header.time[..] else { return false };
    let is_absolute = |row: &Row| row.cell(time).ends_with('Z') || row.cell(time).parse::<i64>().is_ok();
    start.starts_with(EXPORT_START) && header.names[time] == "time" && first_rows.get(1).is_some_and(is_absolute)
}

struct Reader<'a> {
    options: &'a Options,
    measurement: String,
    dialect: Dialect,
    header: Header,
    is_export: bool,
    columns: Vec<Column>,
    times: Times,
    draft: Draft,
    scratch: String,
}

impl<'a> Reader<'a> {
    /// Settles all that the start of the file can, and asks about the rest before any row is stored.
    fn survey(start: &[u8], measurement: String, options: &'a Options, sink: &mut impl Sink) -> Result<Reader<'a>> {
        let (mut times, mut scratch) = (Times::new(options), String::new());
        let dialect = Dialect::of(start, options.separator);
        let first_rows = Rows::new(start, dialect).first(LAYOUT_ROWS);
        let header = Header::find(&first_rows, options, &times)?;
        let is_export = is_export(start, &header, &first_rows);
        if measurement.is_empty() && !is_export && !header.time.is_empty() {
            bail!(NO_MEASUREMENT);
        }

        let mut censuses = vec![Census::default(); header.names.len()];
        let (mut rows, mut row, mut open_date) = (Rows::new(start, dialect), Row::default(), None);
        while !is_export && rows.next(&mut row)? {
            if is_data(&row, &header) {
                let time = join(&row, &header.time, &mut scratch);
                if times.learn(time) && open_date.is_none() {
                    open_date = Some((time.to_owned(), row.line));
                }
                censuses.iter_mut().enumerate().for_each(|(column, it)| it.add(&row, column, options, &mut scratch));
            }
        }
        if let Some((time, line)) = open_date {
            times.settle(&time, line, sink)?;
        }
        let survey = Survey { header: &header, censuses, separator: dialect.separator, is_export, options };
        let (columns, draft) = (survey.columns(sink)?, Draft::default());
        Ok(Reader { options, measurement, dialect, header, is_export, columns, times, draft, scratch })
    }

    fn explain(&self, sink: &mut impl Sink) {
        let header = self.header.row.as_ref().map_or("no header".into(), |row| format!("header on line {}", row.line));
        sink.explain("form", &format!("CSV with {:?} between cells, {header}", char::from(self.dialect.separator)));
        let time: Vec<&str> = self.header.time.iter().map(|&column| &self.columns[column].name[..]).collect();
        sink.explain("time", &format!("{}; {}", time.join(" + "), self.times.describe()));
        if !self.is_export {
            sink.explain("measurement", &self.measurement);
        }
        let mut roles = vec![Role::Time];
        for Column { role, .. } in &self.columns {
            if !roles.contains(role) {
                let names = self.columns.iter().filter(|it| it.role == *role).map(|it| &it.name[..]);
                sink.explain(role.describe(), &names.collect::<Vec<_>>().join(", "));
                roles.push(*role);
            }
        }
    }

    /// Fills the draft. A cell that is not of its column's type costs only itself.
    fn read_row(&mut self, row: &Row, sink: &mut impl Sink) -> Result<Time, String> {
        self.check_shape(row)?;
        let Reader { options, columns, draft, scratch, is_export, .. } = self;
        let has_returns = self.header.row.as_ref().is_some_and(|header| header.cells.as_slice().ends_with(b"\r"));
        let cell = |index: usize| match row.raw(index) {
            _ if !*is_export => row.cell(index),
            last if has_returns && index + 1 == columns.len() => last.strip_suffix('\r').unwrap_or(last),
            raw => raw,
        };
        let label = |index| if *is_export { unguard(cell(index)) } else { cell(index) };

        draft.clear();
        draft.name(if columns[0].role == Role::Measurement { label(0) } else { &self.measurement }, options)?;
        for (index, column) in columns.iter().enumerate().filter(|(_, column)| column.role == Role::Tag) {
            draft.tag(&column.name, label(index))?;
        }
        let time = self.times.read(join(row, &self.header.time, scratch), &draft.series)?;
        for (index, Column { name, spelled, role }) in columns.iter().enumerate() {
            let text = cell(index);
            match value(text, *role, scratch) {
                _ if options.missing.iter().any(|mark| mark == text) => {}
                Ok(value) => value.map_or(Ok(()), |value| draft.spelled_field(spelled, value))?,
                Err(expected) => {
                    let advice = "the rest of the row is kept; see --missing, --mixed and --text";
                    sink.bad_row(row.line, &format!("\"{text:.60}\" in column {name:?} is not {expected} ({advice})"));
                }
            }
        }
        Ok(time)
    }

    /// With a cell too many or too few, there is no telling which values belong to which column.
    fn check_shape(&self, row: &Row) -> Result<(), String> {
        let (cells, names) = (row.cells.len(), &self.header.names);
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if row.has_open_quote() {
            Err("a quote is not closed".into())
        } else if !row.is_text() {
            Err(NOT_UTF8.into())
        } else if cells < named || (names.len()..cells).any(|extra| !row.cell(extra).is_empty()) {
            Err(format!("the header has {named} cells, and this row has {cells}"))
        } else {
            Ok(())
        }
    }
}

/// The field value that a cell gives, if any, or what it should have been.
#[inline]
fn value<'c>(text: &'c str, role: Role, scratch: &mut String) -> Result<Option<Value<'c>>, &'static str> {
    let or_missing = |value: Option<Value<'c>>, expected| match value {
        None if !is_missing_number(text) => Err(expected),
        value => Ok(value),
    };
    match role {
        _ if text.is_empty() => Ok(None),
        Role::Time | Role::Measurement | Role::Tag | Role::Skipped => Ok(None),
        Role::Number(decimal) => or_missing(decimal.read(text, scratch), "a number"),
        Role::Boolean => or_missing(boolean(text).map(Value::Bool), "true or false"),
        Role::Text => Ok((!is_missing(text)).then_some(Value::Text(text))),
        Role::Mixed(_) if is_missing_number(text) => Ok(None),
        Role::Mixed(decimal) => {
            let number = decimal.read(text, scratch).filter(|_| !is_identifier(text));
            Ok(number.or(boolean(text).map(Value::Bool)).or(Some(Value::Text(text))))
        }
        Role::Exported => Ok(plain_value(text).or(Some(Value::Text(unguard(text))))),
    }
}
