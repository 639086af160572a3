//! The languages of queries.

use std::sync::LazyLock;

use saltern::base::disk::MemoryDisk;
use saltern::base::time::{Time, to_rfc3339};
use saltern::query::Chunks;
use saltern::query::filter::{Cell, Filter, Sieve};
use saltern::query::influxql::{Bindings, Effect, Query, Scope, Style};
use saltern::query::time_text::{parse_span, parse_time, parse_zone};

use super::sample::{NOW, Sample};
use super::{arguments_of, seeds, split};

/// A time that has been read is written as a text that reads the same.
pub fn time(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let mut is_accepted = parse_span(&text).is_ok() | parse_zone(&text).is_ok();
    for (zone, now) in [("UTC", NOW), ("Europe/Berlin", Time::MAX), ("Pacific/Apia", Time::MIN)] {
        let zone = parse_zone(zone).unwrap();
        if let Ok(time) = parse_time(&text, zone, now) {
            assert_eq!(parse_time(&to_rfc3339(time), zone, now), Ok(time));
            is_accepted = true;
        }
    }
    is_accepted
}

pub fn time_seeds() -> Vec<Vec<u8>> {
    let dates = ["2026-03-29T02:30:00.123456789+01:00", "2011-12-30 12:00", "2262-04-11", "1677-09-22T00:00:00Z"];
    seeds(dates.into_iter().chain(["now", "now-15m", "-1h30m", "+2d", "1741944413", "1741944413.5", "Asia/Seoul"]))
}

/// Statements, and perhaps a zero byte and their bound values. Only those that read are carried out.
pub fn influxql(input: &[u8]) -> bool {
    static SAMPLE: LazyLock<Sample> = LazyLock::new(|| Sample::new(&MemoryDisk::default()));
    let (text, bindings) = split(input, 0);
    let bindings: Bindings = serde_json::from_slice(bindings).unwrap_or_default();
    let scope = Scope::new(SAMPLE.ingest.database.clone(), None, None);
    let style = Style { pretty: input.len().is_multiple_of(3), ..Style::default() };
    let Ok(mut query) = Query::parse(&text, &bindings, scope, style) else { return false };
    if query.effects().any(|(effect, _)| effect != Effect::Reads) {
        return true;
    }
    query.is_at_hand();
    let reply = query.next_chunk().unwrap();
    !query.is_finished()
        || serde_json::from_slice::<serde_json::Value>(&reply).unwrap()["results"][0]["error"].is_null()
}

pub fn influxql_seeds() -> Vec<Vec<u8>> {
    let typed = include_str!("../../peers/influx_typed.txt").lines().filter(|line| line.starts_with('S'));
    let bound =
        "SELECT $f FROM air WHERE room = $r AND time < $t\0{\"f\":{\"identifier\":\"temp\"},\"r\":\"hall\",\"t\":9}";
    seeds(arguments_of("query", include_str!("../../scripts/influxql")).chain(typed.chain([bound]).map(String::from)))
}

pub fn filter(input: &[u8]) -> bool {
    let Ok(filter) = Filter::parse(input).map_err(|error| error.to_string()) else { return false };
    for reversed in [false, true] {
        filter.ranges(&Default::default(), reversed);
        let mut sieve = Sieve::new(&filter, reversed);
        for key in [&b"a"[..], b"ab\xff", b"\xff"] {
            let cells = [(&b""[..], &b"5"[..]), (b"a", b""), (b"b", b"\0\0\0\0\0\0\0\x09")];
            let cells = cells.map(|(qualifier, value)| Cell { family: b"f", qualifier, timestamp: 5, value });
            if !sieve.is_done() && sieve.admits(key) {
                cells.into_iter().for_each(|cell| _ = (sieve.cell(cell).is_some(), sieve.retains(cell)));
                sieve.accepts_row();
            }
        }
    }
    true
}

pub fn filter_seeds() -> Vec<Vec<u8>> {
    seeds([
        "ValueFilter(=,'substring:NIN') OR PrefixFilter('a''') AND KeyOnlyFilter(TRUE)",
        "SKIP ValueFilter(!=, 'binary:9') AND (PageFilter(2) OR WHILE RowFilter(<=, 'binaryprefix:ab'))",
        "ColumnPaginationFilter(1, 1) AND InclusiveStopFilter('ba') AND FirstKeyOnlyFilter()",
        "SingleColumnValueExcludeFilter('f','b',>,'binary:5',true,true) OR TimestampsFilter(5, 7)",
        "MultipleColumnPrefixFilter('c', '', 'bb') AND ColumnRangeFilter('a', true, 'c', false)",
        r"QualifierFilter(=, 'regexstring:(?i)^[a-c&&[^b]]{1,2}\p{Alpha}*\Q.\E(?<n>\x41|\d+?)$')",
        "DependentColumnFilter('f', 'a', true, =, 'binary:') OR ColumnCountGetFilter(1) OR FamilyFilter(>, 'binary:e')",
    ])
}
