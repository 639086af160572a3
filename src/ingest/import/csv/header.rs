//! Finds the header among a file's first rows, and the columns that hold the time.

use anyhow::{Context, Result, bail};

use super::number::Decimal;
use super::rows::{Row, usual_width};
use crate::ingest::import::moment::Parts;
use crate::ingest::import::times::Times;
use crate::ingest::import::{NOT_UTF8, Options};
use crate::ingest::payload::clock::{may_mean_time, means_time};

/// The names of the parts of a time, from the largest.
const PART_NAMES: [&[&str]; 6] = [
    &["year", "yr", "yyyy", "yy"],
    &["month", "mon", "mo"],
    &["day", "dy", "dd"],
    &["hour", "hr", "hh"],
    &["minute", "min", "mi", "mn"],
    &["second", "sec", "ss"],
];
/// Loggers put up to this many rows of units and the like under the header.
const UNIT_ROWS: usize = 3;

pub struct Header {
    /// One for each cell of a row. That of an unnamed column is empty.
    pub names: Vec<String>,
    pub row: Option<Row>,
    /// The rows from this line on are data.
    pub first_line: u64,
    /// The columns that give the time when they are joined by spaces.
    pub time: Vec<usize>,
}

impl Header {
    pub fn find(rows: &[Row], options: &Options, times: &Times) -> Result<Header> {
        let mut header = Header { names: options.columns.clone(), row: None, first_line: 0, time: Vec::new() };
        let mut data = rows;
        if header.names.is_empty() {
            let index = header_index(rows, options, times).context("no row names the columns; give --columns")?;
            let (row, below) = (&rows[index], &rows[index + 1..]);
            if !row.is_text() {
                bail!("line {}: {NOT_UTF8}", row.line);
            }
            let is_units = |row: &&Row| !row.filled().any(|cell| is_value(cell, times) || starts_with_digit(cell));
            let unit_rows = below.iter().take(UNIT_ROWS).take_while(is_units).count();
            data = &below[unit_rows..];
            header.first_line = rows[index + unit_rows].line + 1;
            header.names = column_names(row, data, times);
            header.row = Some(row.clone());
        }
        header.time = match &options.time[..] {
            _ if data.is_empty() && header.names.iter().any(|name| is_time_name(name)) => Vec::new(),
            [] => header.find_time(data, times)?,
            names => header.positions(names)?,
        };
        Ok(header)
    }

    pub fn positions(&self, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.position(name)).collect()
    }

    /// The column that an option names.
    pub fn position(&self, name: &str) -> Result<usize> {
        let exact = self.names.iter().position(|it| it == name);
        let found = exact.or_else(|| self.names.iter().position(|it| it.eq_ignore_ascii_case(name)));
        found.with_context(|| format!("there is no column {name:?}; there are {}", self.names.join(", ")))
    }

    /// A column with whole times if there is one. Otherwise a date, in one column or three, and what gives the hour.
    fn find_time(&self, data: &[Row], times: &Times) -> Result<Vec<usize>> {
        let mostly = |column: usize, holds: &dyn Fn(&str) -> bool| {
            2 * data.iter().filter(|row| holds(row.cell(column))).count() >= data.len()
        };
        let (mut named, others): (Vec<usize>, _) = (0..self.names.len()).partition(|&it| is_time_name(&self.names[it]));
        named.sort_by_key(|&it| !means_time(&self.names[it]));
        // A number that could be an epoch time may as well be a counter, unless its name says otherwise.
        let spelled_out = others.iter().filter(|&&it| !mostly(it, &|cell| cell.parse::<f64>().is_ok()));
        let dated =
            || named.iter().chain(spelled_out.clone()).copied().filter(|&it| mostly(it, &|it| times.is_time(it)));
        if let Some(whole) = dated().find(|&it| !mostly(it, &is_date_alone)) {
            return Ok(vec![whole]);
        }

        // Beside a maximum, `min` is no minute.
        let is_minimum = |name: &str| name == "min" && self.position("max").is_ok();
        let lowered = || self.names.iter().map(|name| name.to_lowercase());
        let part = |names: &&[&str]| lowered().position(|name| names.contains(&&name[..]) && !is_minimum(&name));
        let date = dated().next().map(|date| vec![date]).or_else(|| PART_NAMES[..3].iter().map(part).collect());
        let Some(mut columns) = date else {
            let Some(&column) = named.first() else {
                bail!("cannot tell where the time is; give --time with one or more of {}", self.names.join(", "));
            };
            bail!("line {}: {}", data[0].line, times.complaint(data[0].cell(column)));
        };
        let is_called_time = |&it: &usize| !columns.contains(&it) && self.names[it].eq_ignore_ascii_case("time");
        // Anywhere but right after the date, 01:30 with some other name may as well be a duration.
        let next = columns.last().map(|last| last + 1);
        let clock = named.iter().copied().chain(next).find(|&it| mostly(it, &is_time_of_day));
        match clock.or_else(|| named.iter().copied().find(is_called_time)) {
            Some(clock) => columns.push(clock),
            None => columns.extend(PART_NAMES[3..].iter().map_while(part)),
        }
        Ok(columns)
    }
}

/// The text of a row's time.
pub fn join<'a>(row: &'a Row, columns: &[usize], buffer: &'a mut String) -> &'a str {
    if let [only] = columns {
        return row.cell(*only);
    }
    buffer.clear();
    for &column in columns {
        // Without one of its parts, the later ones would move up into the wrong places.
        if row.cell(column).is_empty() {
            return "";
        }
        buffer.extend([row.cell(column), " "]);
    }
    buffer.trim_end()
}

/// Among the rows that hold no values, the best header is as wide as the data, names a time, is no comment, and has
/// the most names, in that order. Of equals it is the first.
fn header_index(rows: &[Row], options: &Options, times: &Times) -> Option<usize> {
    let is_given = |cell: &str| options.time.iter().any(|name| name.eq_ignore_ascii_case(cell));
    let width = usual_width(&rows[rows.len() / 2..]);
    let rank = |row: &Row| {
        let names_time = row.filled().any(|cell| is_time_name(cell) || is_given(cell));
        let is_data = |cell| if names_time { times.is_time(cell) } else { is_value(cell, times) };
        let filled = row.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        let (fits, is_comment) = (row.cells.len().abs_diff(width) <= 1, row.cell(0).starts_with('#'));
        let rank = (fits, names_time && filled > width.div_ceil(4), !is_comment, filled);
        (row.cells.len() > 1 && !row.filled().any(is_data)).then_some(rank)
    };
    let ranked = rows.iter().enumerate().filter_map(|(index, row)| Some((rank(row)?, index)));
    ranked.rev().max_by_key(|&(rank, _)| rank).map(|(_, index)| index)
}

/// R writes a row number before each row, and no name for it.
fn column_names(header: &Row, data: &[Row], times: &Times) -> Vec<String> {
    let name = |index| header.cell(index).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut names: Vec<String> = (0..header.cells.len()).map(name).collect();
    let is_numbered = |row: &&Row| {
        let is_number = row.cell(0).parse::<u64>().is_ok() && !times.is_time(row.cell(0));
        row.cells.len() == names.len() + 1 && is_number
    };
    // If the extra cell is always empty, the rows merely end in a separator.
    let fills_extra_cell = data.iter().any(|row| !row.cell(names.len()).is_empty());
    if fills_extra_cell && 2 * data.iter().filter(is_numbered).count() > data.len() {
        names.insert(0, String::new());
    }
    names
}

fn is_time_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|it: char| !it.is_alphanumeric());
    words.any(|word| means_time(word) || may_mean_time(word) || word == "year") || means_time(&name)
}

fn is_value(cell: &str, times: &Times) -> bool {
    times.is_time(cell) || Decimal::BOTH.iter().any(|decimal| decimal.read(cell, &mut String::new()).is_some())
}

fn starts_with_digit(cell: &str) -> bool {
    cell.starts_with(|first: char| first.is_ascii_digit())
}

fn is_time_of_day(cell: &str) -> bool {
    cell.split_once(':').is_some_and(|(hour, _)| hour.parse::<u8>().is_ok())
}

fn is_date_alone(cell: &str) -> bool {
    Parts::scan(cell).is_some_and(|parts| !parts.has_clock())
}
