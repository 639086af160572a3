//! Files to readings: CSV, JSON Lines and line protocol. `docs/import-export.md` is the manual.
//!
//! Every form comes out as line protocol with a time in nanoseconds, ready for a daemon. No row takes its time from
//! the clock, so reading a file again gives the same readings.

mod csv;
mod draft;
mod json;
mod lines;
mod moment;
mod overwrites;
mod source;
mod times;

use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use chrono_tz::Tz;
use encoding_rs::Encoding;

pub use self::csv::{Decimal, Row, csv_rows};
use crate::base::time::Time;
use crate::query::time_text::parse_zone;
pub use moment::DateOrder;
pub use overwrites::Overwrites;
use source::Source;
pub use times::Notation;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Form {
    Csv,
    #[value(alias = "jsonl")]
    Ndjson,
    Lp,
}

/// What the user says about the files. Whatever is not said is worked out from each file.
#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The table to write to [default: readings, or the databases that an influx_inspect export names]
    #[arg(long)]
    table: Option<String>,
    /// The measurement of the rows [default: the file's name]
    #[arg(long, value_name = "NAME")]
    measurement: Option<String>,
    /// A column that says which series a row belongs to, or KEY=VALUE for a tag on every row
    #[arg(long = "tag", value_name = "COLUMN", value_delimiter = ',')]
    tags: Vec<String>,
    /// The column with the time, or several to join, such as `date,time` [default: found by name]
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    time: Vec<String>,
    /// s, ms, us or ns for epoch numbers, `excel` for day numbers, or a pattern such as "%d.%m.%Y %H:%M"
    #[arg(long, value_name = "FORMAT", alias = "precision")]
    time_format: Option<Notation>,
    /// The zone of times that state none, such as Europe/Lisbon [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone)]
    tz: Option<Tz>,
    /// How to read 01/02/2026, if the file does not show it
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// How to read 1,234 and 1.234, if the file does not show it
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// A column to keep as text, though it looks like numbers
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    text: Vec<String>,
    /// A column of numbers, though it looks like identifiers, as 007 does
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    number: Vec<String>,
    /// A column in which numbers, booleans and text are each taken for what they look like
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    mixed: Vec<String>,
    /// A column to leave out
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    skip: Vec<String>,
    /// Another mark for a missing value, such as -9999
    #[arg(long, value_name = "MARK", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The names of the columns, for a CSV file without a header
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// The character between cells, or `tab` [default: whichever of , ; | and tab fits]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_separator)]
    separator: Option<u8>,
    /// Such as windows-1252 [default: UTF-8, or UTF-16 after a byte order mark]
    #[arg(long, value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// [default: from the file's name and first lines]
    #[arg(long)]
    format: Option<Form>,
}

impl Options {
    fn fixed_tags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tags.iter().filter_map(|tag| tag.split_once('='))
    }

    fn tag_columns(&self) -> impl Iterator<Item = &String> {
        self.tags.iter().filter(|tag| !tag.contains('='))
    }

    fn table(&self) -> &str {
        self.table.as_deref().unwrap_or(crate::table::DEFAULT_TABLE)
    }
}

fn parse_separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("expected one character, or `tab`"),
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(label.as_bytes()).ok_or("expected an encoding such as windows-1252, shift_jis or utf-16le")
}

/// One row of a file, with its series and fields spelled as line protocol.
pub struct Reading<'a> {
    /// Where the row starts in its file, counted from 1.
    pub line: u64,
    pub table: &'a str,
    pub series: &'a [u8],
    pub fields: &'a [u8],
    pub time: Time,
}

/// Something that a file leaves open, and on which every later row depends.
pub struct Question<'a> {
    pub line: u64,
    pub value: &'a str,
    /// The option that would have settled it.
    pub option: &'static str,
    /// Each value of that option, and what it would make of `value`.
    pub answers: [(&'static str, String); 2],
}

/// Takes what a file holds.
pub trait Sink {
    fn reading(&mut self, reading: Reading) -> Result<()>;

    /// A row, or one cell of it, that cannot be stored.
    fn bad_row(&mut self, line: u64, reason: &str);

    /// Tells of one decision about how to read the file.
    fn explain(&mut self, subject: &str, decision: &str);

    /// Returns the index of the answer, or fails if there is nobody to ask.
    fn ask(&mut self, question: Question) -> Result<usize>;
}

/// Reads a file to its end. Of `path`, which standard input lacks, only the name is used.
pub fn read(bytes: impl Read, path: Option<&Path>, options: &Options, sink: &mut impl Sink) -> Result<()> {
    let source = Source::open(bytes, path, options)?;
    if source.start.trim_ascii().is_empty() {
        bail!("the file is empty");
    }
    match options.format.map_or_else(|| source.form(), Ok)? {
        Form::Csv => csv::read(source, options, sink),
        Form::Ndjson => json::read(source, options, sink),
        Form::Lp => lines::read(source, options, sink),
    }
}

const NOT_UTF8: &str = "the text is not UTF-8; give its encoding, as in --encoding windows-1252";
const NO_MEASUREMENT: &str = "standard input has no name to use as the measurement; give --measurement";
