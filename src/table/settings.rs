//! The `[[table]]` entries of schema files: what a table of readings is like, by its name.

use std::sync::LazyLock;

use chrono_tz::Tz;
use serde::{Deserialize, Deserializer, de};

use super::template::{self, Pattern, Template};
use crate::base::limits::{MIB, TABLE_NAME_BYTES};
use crate::base::time::{MILLISECOND, parse_duration};
use crate::store::{Family, Schema, TableKind};

const FAMILY: &str = "f";

static DEFAULT: LazyLock<TableSettings> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        table: [TableSettings; 1],
    }
    let File { table: [default] } = toml::from_str(include_str!("../../schemas/default.toml")).expect("it is valid");
    default
});

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableSettings {
    /// A table's name, or the start of several and then `*`.
    #[serde(deserialize_with = "name")]
    pub name: String,
    #[serde(default, deserialize_with = "salt_buckets")]
    pub salt_buckets: Option<u16>,
    #[serde(default, deserialize_with = "ttl")]
    ttl: Option<Option<i64>>,
    #[serde(default, deserialize_with = "region_size")]
    region_size: Option<u64>,
    when_full: Option<WhenFull>,
    #[serde(default, deserialize_with = "rowkey")]
    rowkey: Option<Pattern>,
    #[serde(default, deserialize_with = "time_zone")]
    time_zone: Option<Tz>,
    /// The least time between two readings of a series, as far as the user knows.
    #[serde(default, deserialize_with = "interval")]
    interval: Option<i64>,
}

/// What happens when the data reaches the size cap.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum WhenFull {
    Refuse,
    EvictOldest,
}

/// The entries that fit a name, the most specific first. Each setting comes from the first that gives it.
fn fitting<'a>(table: &str, settings: &'a [TableSettings]) -> Vec<&'a TableSettings> {
    let specificity = |entry: &TableSettings| match entry.name.strip_suffix('*') {
        Some(prefix) => table.starts_with(prefix).then_some(prefix.len()),
        None => (entry.name == table).then_some(usize::MAX),
    };
    let mut fitting: Vec<&TableSettings> = settings.iter().filter(|entry| specificity(entry).is_some()).collect();
    fitting.sort_by_key(|entry| std::cmp::Reverse(specificity(entry)));
    fitting.push(&DEFAULT);
    fitting
}

/// The daemon's own tables never are, though `*` fits them.
pub fn is_evictable(table: &str, settings: &[TableSettings]) -> bool {
    let when_full = fitting(table, settings).iter().find_map(|entry| entry.when_full);
    when_full == Some(WhenFull::EvictOldest) && check_table_name(table).is_ok()
}

/// The schema of a new table.
pub fn schema_for(table: &str, settings: &[TableSettings]) -> Schema {
    let fitting = fitting(table, settings);
    let ttl = fitting.iter().find_map(|entry| entry.ttl).flatten();
    let rowkey = template_in(&fitting).map(Template::stored);
    let (kind, families) = match rowkey {
        Some(_) => (TableKind::Plain, &template::FAMILIES[..]),
        None => (TableKind::Readings { salt_buckets: salt_buckets_in(&fitting) }, &[FAMILY][..]),
    };
    Schema {
        kind,
        families: families.iter().map(|name| Family::new(name, None, ttl)).collect(),
        region_bytes: fitting.iter().find_map(|entry| entry.region_size).unwrap_or(u64::MAX),
        rowkey,
    }
}

fn salt_buckets_in(fitting: &[&TableSettings]) -> u16 {
    fitting.iter().find_map(|entry| entry.salt_buckets).unwrap_or(1)
}

fn template_in(fitting: &[&TableSettings]) -> Option<Template> {
    let zone = fitting.iter().find_map(|entry| entry.time_zone).unwrap_or(Tz::UTC);
    Some(Template::new(fitting.iter().find_map(|entry| entry.rowkey.clone())?, salt_buckets_in(fitting), zone))
}

/// The ways in which the entries' templates let different readings share a row.
pub fn risks_of(settings: &[TableSettings]) -> Vec<String> {
    let of_entry = |TableSettings { name, .. }: &TableSettings| {
        let fitting = fitting(name, settings);
        let interval = fitting.iter().find_map(|entry| entry.interval).unwrap_or(MILLISECOND);
        let risks = template_in(&fitting).into_iter().flat_map(|template| template.risks(interval));
        Vec::from_iter(risks.map(|risk| format!("table {name:?}: its rowkey {risk}")))
    };
    settings.iter().flat_map(of_entry).collect()
}

pub fn check_table_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.len() > TABLE_NAME_BYTES || name.contains(char::is_control) {
        Err(format!("a table's name is 1 to {TABLE_NAME_BYTES} bytes without control characters"))
    } else if name.starts_with('_') {
        Err("table names that start with _ are reserved".into())
    } else if name.starts_with("default:") {
        Err("default: is the namespace of the tables that name none; leave it out".into())
    } else {
        Ok(())
    }
}

fn name<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let name = String::deserialize(input)?;
    check_table_name(&name).map_err(de::Error::custom)?;
    if name.trim_end_matches('*').contains('*') {
        return Err(de::Error::custom("a * can only end a table's name, as in \"plant_*\""));
    }
    Ok(name)
}

fn salt_buckets<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u16>, D::Error> {
    match i64::deserialize(input)? {
        buckets @ 1..=256 => Ok(Some(buckets as u16)),
        _ => Err(de::Error::custom("salt_buckets is from 1 to 256")),
    }
}

fn ttl<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Option<i64>>, D::Error> {
    const EXPECTED: &str = "ttl is \"forever\" or a duration in quotes, such as \"90d\", \"12h\" or \"2y\"";
    let text = String::deserialize(input).map_err(|_| de::Error::custom(EXPECTED))?;
    if text.eq_ignore_ascii_case("forever") {
        return Ok(Some(None));
    }
    let ttl = parse_duration(&text).filter(|&ttl| ttl > 0);
    ttl.map(|ttl| Some(Some(ttl))).ok_or(de::Error::custom(EXPECTED))
}

fn rowkey<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Pattern>, D::Error> {
    String::deserialize(input)?.parse().map(Some).map_err(de::Error::custom)
}

fn time_zone<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Tz>, D::Error> {
    String::deserialize(input)?
        .parse()
        .map(Some)
        .map_err(|_| de::Error::custom("time_zone is a name such as \"Asia/Seoul\""))
}

fn interval<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i64>, D::Error> {
    let interval = String::deserialize(input).ok().as_deref().and_then(parse_duration);
    interval.map(Some).ok_or(de::Error::custom("interval is a duration in quotes, such as \"10s\""))
}

fn region_size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    const EXPECTED: &str = "region_size is a size in quotes, of \"1MiB\" or more";
    let size = String::deserialize(input).ok().and_then(|text| text.parse::<bytesize::ByteSize>().ok());
    size.map(|size| size.0).filter(|&size| size >= MIB as u64).map(Some).ok_or(de::Error::custom(EXPECTED))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::DAY;

    #[test]
    fn each_setting_comes_from_the_most_specific_entry_that_has_it() {
        let entries = ["name='plant*'\nttl='30d'\nsalt_buckets=4", "name='plant_audit'\nttl='forever'"];
        let settings = entries.map(|entry| toml::from_str(entry).unwrap());
        let of = |table| {
            let schema = schema_for(table, &settings);
            (schema.kind, schema.families[0].ttl, schema.region_bytes >> 30)
        };
        assert_eq!(of("plant_a"), (TableKind::Readings { salt_buckets: 4 }, Some(30 * DAY), 1));
        assert_eq!(of("plant_audit"), (TableKind::Readings { salt_buckets: 4 }, None, 1));
        assert_eq!(of("home"), (TableKind::Readings { salt_buckets: 16 }, None, 1));
    }
}
