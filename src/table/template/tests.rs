use super::*;
use crate::base::time::{DAY, MILLISECOND, SECOND};

fn template(pattern: &str, zone: Tz) -> Template {
    Template::new(pattern.parse().unwrap(), 16, zone)
}

#[test]
fn different_names_never_give_the_same_key() {
    let names = ["a", "a|", "|a", "a|a", "%7C", "|", "-", "a-", "%", "%25", "_", "1", "값"];
    for pattern in ["{x}|{y}", "{x}-{y}_{time:s}", "{time:ms}{x}|{y}|", "p{x}||{y}", "{series}-{field}"] {
        let (template, mut keys) = (template(pattern, Tz::UTC), std::collections::HashSet::new());
        for (x, y) in names.iter().flat_map(|&x| names.map(|y| (x, y))) {
            let mut text = String::new();
            let series = Series::spell(&mut text, "m", &mut [("x", x), ("y", y)]).unwrap();
            assert!(keys.insert(template.rowkey(series, y, 0).unwrap()), "{pattern} with {x} and {y}");
        }
    }
}

#[test]
fn keys_sort_by_time_from_1970_to_the_end() {
    let times = [0, SECOND, 9 * SECOND, 10 * SECOND, 20_000 * DAY, Time::MAX];
    for unit in ["s", "ms", "us", "ns", "%Y%m%d%H%M%S"] {
        let keys = |part| times.map(|time| template(part, Tz::UTC).rowkey(Series("m"), "", time).unwrap());
        let (forward, reversed) = (format!("{{time:{unit}}}"), format!("{{reversed_time:{unit}}}"));
        assert!(keys(&forward).is_sorted_by(|a, b| a < b && a.len() == b.len()), "{unit}");
        assert!(unit.starts_with('%') || keys(&reversed).is_sorted_by(|a, b| a > b && a.len() == b.len()), "{unit}");
    }
}

#[test]
fn risks_are_found_where_there_are_some() {
    for (pattern, zone, interval, risk) in [
        ("{time:ms}|{host}", Tz::Europe__Berlin, MILLISECOND, ""),
        ("{time:%Y%m%d}|{host}|{time:%H%M%S%3f}", Tz::Asia__Seoul, MILLISECOND, ""),
        ("{time:s}|{series}", Tz::UTC, SECOND, ""),
        ("{time:s}|{host}", Tz::UTC, MILLISECOND, "once a second"),
        ("{host}|{time:%Y%m%d%M%S}", Tz::UTC, SECOND, "once a day"),
        ("{host}|{time:%H%M%S}", Tz::UTC, SECOND, "comes again"),
        ("{host}", Tz::UTC, SECOND, "has no time"),
        ("{time:ns}|{measurement}", Tz::UTC, SECOND, "names no tag"),
        ("{time:%Y%m%d%H%M%S}|{host}", Tz::Europe__Berlin, SECOND, "clocks go back"),
    ] {
        let risks = template(pattern, zone).risks(interval).concat();
        assert!(risks.contains(risk) && risks.is_empty() == risk.is_empty(), "{pattern}: {risks}");
    }
}

#[test]
fn a_template_that_cannot_work_is_refused_with_the_reason() {
    for (pattern, reason) in [
        ("salt|timestamp|instanceId", "parts in braces"),
        ("{time|{host}", "partner"),
        ("{host}}", "partner"),
        ("{}", "no part of a rowkey"),
        ("{time:YYYYMMDDHHmmss}|{host}", "%Y%m%d%H%M%S"),
        ("{time:%b}|{host}", "%Y%m%d%H%M%S"),
        ("{host}{time}", "separator"),
        ("{host}x{site}", "separator"),
        ("{salt}|{host}", "what it is made from"),
        ("{host}|{salt:host}", "starts the rowkey"),
        ("{salt:site}|{host}", "must have too"),
    ] {
        let refusal = pattern.parse::<Pattern>().unwrap_err();
        assert!(refusal.contains(reason), "{pattern}: {refusal}");
    }
}
