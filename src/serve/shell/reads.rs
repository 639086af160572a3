//! `get`, `scan`, `count` and `get_counter`.

use super::arguments::{Arguments, Options};
use super::cells::Presentation;
use super::syntax::{Mistake, Node, Parsed};
use super::writes::Address;
use super::{Outcome, Session};
use crate::base::time::TimeRange;
use crate::query::filter::{Filter, Rule};
use crate::query::rows::{Column, ScanSpec, Selection, counter_value};

pub const GET: &[&str] =
    &["COLUMN", "COLUMNS", "TIMESTAMP", "TIMERANGE", "VERSIONS", "FILTER", "FORMATTER", "MAXLENGTH"];
#[rustfmt::skip]
pub const SCAN: &[&str] = &[
    "LIMIT", "STARTROW", "STOPROW", "ENDROW", "ROWPREFIXFILTER", "REVERSED", "COLUMNS", "COLUMN", "TIMESTAMP",
    "TIMERANGE", "VERSIONS", "FILTER", "RAW", "BATCH", "FORMATTER", "MAXLENGTH", "CACHE", "CACHE_BLOCKS",
];
#[rustfmt::skip]
pub const COUNT: &[&str] = &[
    "INTERVAL", "STARTROW", "STOPROW", "ENDROW", "ROWPREFIXFILTER", "COLUMNS", "COLUMN", "TIMERANGE", "FILTER", "CACHE",
    "CACHE_BLOCKS",
];

pub async fn get(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let key = arguments.required("a rowkey")?.bytes()?;
    let named: Vec<Node> = std::iter::from_fn(|| arguments.optional()).flat_map(Node::list).collect();
    let mut options = arguments.finish()?;
    let mut presentation = Presentation::take(&mut options)?;
    let page = session.rows.get(table, &[&key], &selection(named, &mut options, &mut presentation)?).await?;
    session.screen.heading("COLUMN", "CELL");
    for row in page.rows() {
        for cell in row.cells() {
            session.screen.pair(&presentation.column_name(cell), &presentation.content(cell, &session.screen));
            session.send_if_full().await;
        }
    }
    session.screen.row_count(page.len());
    Ok(())
}

pub async fn counter(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let Address { row, family, qualifier } = Address::take(&mut arguments)?;
    arguments.finish()?;
    let selection = Selection { columns: vec![Column { family, qualifier: Some(qualifier) }], ..Selection::default() };
    let page = session.rows.get(table, &[&row], &selection).await?;
    let Some(value) = page.rows().flat_map(|row| row.cells()).map(|cell| cell.value).next() else {
        session.screen.line("No counter found at specified coordinates");
        return Ok(());
    };
    session.screen.line(format_args!("COUNTER VALUE = {}", counter_value(value)?));
    Ok(())
}

pub async fn scan(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    let mut options = arguments.finish()?;
    let mut presentation = Presentation::take(&mut options)?;
    let scanner = session.rows.scanner(table, &scan_spec(&mut options, &mut presentation)?)?;
    session.screen.heading("ROW", "COLUMN+CELL");
    let mut count = 0;
    while let Some(page) = session.next_page(&scanner).await? {
        for row in page.rows() {
            let key = (presentation.name)(row.key);
            for cell in row.cells() {
                let (column, content) = (presentation.column_name(cell), presentation.content(cell, &session.screen));
                session.screen.pair(&key, &format!("column={column}, {content}"));
                session.send_if_full().await;
            }
        }
        count += page.len();
    }
    session.screen.row_count(count);
    Ok(())
}

pub async fn count(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let (bare_interval, mut options) = (arguments.optional(), arguments.finish()?);
    let interval = options.take("INTERVAL").or(bare_interval).map_or(Ok(1_000), |it| it.integer(1..=i64::MAX))?;
    let mut presentation = Presentation::take(&mut options)?;
    let mut spec = scan_spec(&mut options, &mut presentation)?;
    spec.selection.filter.get_or_insert_with(first_key_only);
    let (scanner, mut count) = (session.rows.scanner(table, &spec)?, 0);
    while let Some(page) = session.next_page(&scanner).await? {
        for row in page.rows() {
            count += 1;
            if count % interval == 0 {
                session.screen.line(format_args!("Current count: {count}, row: {}", (presentation.name)(row.key)));
            }
        }
    }
    session.screen.row_count(count);
    session.screen.result = Some(count.to_string());
    Ok(())
}

pub fn first_key_only() -> Filter {
    Filter::Rule(Rule::FirstKeyOnly)
}

fn scan_spec(options: &mut Options, presentation: &mut Presentation) -> Parsed<ScanSpec> {
    let mut key = |name| options.read(name, Node::bytes);
    let (start, stop, prefix) = (key("STARTROW")?, key("STOPROW")?.or(key("ENDROW")?), key("ROWPREFIXFILTER")?);
    let [start, stop] = [start, stop].map(|bound| bound.filter(|_| prefix.is_none()).unwrap_or_default());
    let limit = options.read("LIMIT", |limit| limit.integer(i64::MIN..=i64::MAX))?;
    Ok(ScanSpec {
        selection: selection(Vec::new(), options, presentation)?,
        start,
        stop,
        prefix: prefix.unwrap_or_default(),
        reversed: options.read("REVERSED", Node::flag)?.unwrap_or(false),
        limit: limit.filter(|&limit| limit > 0).map(i64::cast_unsigned),
        batch: options.read("BATCH", |cells| cells.integer(1..=i32::MAX.into()))?.map(|cells| cells as usize),
        raw: options.read("RAW", Node::flag)?.unwrap_or(false),
    })
}

fn selection(mut columns: Vec<Node>, options: &mut Options, presentation: &mut Presentation) -> Parsed<Selection> {
    columns.extend(["COLUMN", "COLUMNS"].into_iter().filter_map(|name| options.take(name)).flat_map(Node::list));
    let instant = options.read("TIMESTAMP", Node::timestamp)?.map_or(TimeRange::ALL, TimeRange::at);
    Ok(Selection {
        columns: columns.into_iter().map(|column| presentation.column(column)).collect::<Parsed<_>>()?,
        times: options.read("TIMERANGE", time_range)?.map_or(instant, |range| range.intersect(instant)),
        versions: options.read("VERSIONS", |versions| versions.integer(1..=i32::MAX.into()))?.unwrap_or(1) as u32,
        filter: options.read("FILTER", filter)?.flatten(),
    })
}

fn time_range(range: Node) -> Parsed<TimeRange> {
    let mistake = range.mistake("expected [from, to] in milliseconds, with the earlier first");
    match range.list().into_iter().map(Node::timestamp).collect::<Parsed<Vec<_>>>()?[..] {
        [from, to] => TimeRange::half_open(Some(from), Some(to)).ok_or(mistake),
        _ => Err(mistake),
    }
}

fn filter(text: Node) -> Parsed<Option<Filter>> {
    let text = text.quoted()?;
    let filter = (!text.bytes.trim_ascii().is_empty()).then(|| Filter::parse(&text.bytes)).transpose();
    filter.map_err(|error| {
        let is_curly = ["‘", "’"]
            .iter()
            .any(|quote| text.bytes.get(error.at..).is_some_and(|it| it.starts_with(quote.as_bytes())));
        let why = if is_curly { "this is a curly quote; type a straight ' instead" } else { &error.why };
        Mistake::new(text.place_of(error.at), format!("in the filter, {why}"))
    })
}
