//! `create`, `alter` and `describe`.

use super::arguments::{Arguments, Options, closest, unknown_option};
use super::screen::readable;
use super::syntax::{Mistake, Node, Parsed, Value};
use super::{Outcome, Session};
use crate::base::limits::REGIONS;
use crate::query::rows::{Alteration, FamilySpec, attributes};
use crate::store::{Family, TableKind};

pub const CREATE: &[&str] =
    &["NAME", "VERSIONS", "TTL", "BLOOMFILTER", "BLOCKCACHE", "COMPRESSION", "SPLITS", "NUMREGIONS", "SPLITALGO"];
pub const ALTER: &[&str] = &["NAME", "VERSIONS", "TTL", "BLOOMFILTER", "BLOCKCACHE", "COMPRESSION", "METHOD"];

pub async fn create(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let (mut families, mut splits) = (Vec::new(), Vec::new());
    while let Some(argument) = arguments.any() {
        let mut options = as_options(argument)?;
        splits.extend(split_keys(&mut options)?);
        families.extend(family(options, CREATE)?);
    }
    if families.is_empty() {
        arguments.required("a column family, such as 'cf',")?;
    }
    session.rows.create(table, &families, splits).await?;
    let name = readable(table.as_bytes());
    session.screen.line(format_args!("Created table {name}"));
    session.screen.result = Some(format!("Hbase::Table - {name}"));
    Ok(())
}

pub async fn alter(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let mut alterations = Vec::new();
    while let Some(argument) = arguments.any() {
        let mut options = as_options(argument)?;
        alterations.extend(options.read("DELETE", Node::text)?.map(Alteration::Drop));
        let deletes = options.read("METHOD", |method| {
            let refusal = method.mistake("the only METHOD that is supported is 'delete'");
            if method.word()? == "delete" { Ok(()) } else { Err(refusal) }
        })?;
        let alteration =
            |spec: FamilySpec| if deletes.is_some() { Alteration::Drop(spec.name) } else { Alteration::Set(spec) };
        alterations.extend(family(options, ALTER)?.map(alteration));
    }
    if alterations.is_empty() {
        arguments.required("a column family")?;
    }
    session.rows.alter(table, alterations).await?;
    let regions = session.rows.regions(table)?.len();
    let done = format!("Updating all regions with the new schema...\n{regions}/{regions} regions updated.\nDone.");
    session.screen.line(done);
    Ok(())
}

/// A family's name alone is short for `NAME => name`.
fn as_options(argument: Node) -> Parsed<Options> {
    match argument.value {
        Value::Options(_) => argument.options(),
        _ => Ok(Options(vec![("NAME".into(), argument.at, argument)])),
    }
}

fn family(mut options: Options, known: &[&str]) -> Parsed<Option<FamilySpec>> {
    let (name, mut settings) = (options.read("NAME", Node::text)?, Vec::new());
    for (option, at, value) in options.0 {
        let is_known = known.contains(&option.as_str());
        let alone = FamilySpec { name: "cf".into(), options: vec![(option.clone(), value.word().unwrap_or_default())] };
        let is_misspelt = !is_known && closest(&option, known.iter().copied()).is_some();
        match alone.applied_to(None) {
            Err(_) if is_misspelt => return Err(unknown_option(&option, at, known)),
            Err(error) => return Err(Mistake::new(at, error.to_string())),
            Ok(_) if name.is_none() => {
                return Err(Mistake::new(
                    at,
                    format!("{option} is a family's: write {{NAME => 'cf', {option} => ...}}"),
                ));
            }
            Ok(_) => settings.extend(alone.options),
        }
    }
    Ok(name.map(|name| FamilySpec { name, options: settings }))
}

fn split_keys(options: &mut Options) -> Parsed<Vec<Vec<u8>>> {
    let listed = options.take("SPLITS").into_iter().flat_map(Node::list);
    let mut keys = listed.map(|key| key.bytes().map(|key| with_bytes_decoded(&key))).collect::<Parsed<Vec<_>>>()?;
    match (options.take("NUMREGIONS"), options.take("SPLITALGO")) {
        (None, None) => {}
        (Some(alone), None) | (None, Some(alone)) => return Err(alone.mistake("NUMREGIONS and SPLITALGO go together")),
        (Some(regions), Some(algorithm)) => {
            let unknown = algorithm.mistake("expected HexStringSplit, DecimalStringSplit or UniformSplit");
            let (span, spell): (u128, fn(u128) -> Vec<u8>) = match algorithm.word()?.as_str() {
                "HexStringSplit" => (1 << 32, |key| format!("{key:08x}").into()),
                "DecimalStringSplit" => (100_000_000, |key| format!("{key:08}").into()),
                "UniformSplit" => (1 << 64, |key| (key as u64).to_be_bytes().into()),
                _ => return Err(unknown),
            };
            let regions = regions.integer(1..=REGIONS as i64)? as u128;
            keys.extend((1..regions).map(|region| spell(span / regions * region)));
        }
    }
    Ok(keys)
}

/// In a split key, `\xNN` is a byte even between single quotes.
fn with_bytes_decoded(mut text: &[u8]) -> Vec<u8> {
    let mut key = Vec::new();
    while let [first, rest @ ..] = text {
        let digits = text.strip_prefix(b"\\x").and_then(|digits| str::from_utf8(digits.get(..2)?).ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        key.push(escaped.unwrap_or(*first));
        text = if escaped.is_some() { &text[4..] } else { rest };
    }
    key
}

pub async fn describe(session: &mut Session, table: &str, arguments: Arguments) -> Outcome {
    arguments.finish()?;
    let (description, name, screen) = (session.rows.describe(table)?, readable(table.as_bytes()), &mut session.screen);
    screen.line(format_args!("Table {name} is {}", if description.enabled { "ENABLED" } else { "DISABLED" }));
    let design = match (description.kind, session.database.templated(table)) {
        (TableKind::Readings { salt_buckets }, _) => Some(format!("salt|series|reversed time, {salt_buckets} salts")),
        (TableKind::Plain, templated) => templated.map(|table| table.template.to_string()),
    };
    match design {
        Some(design) => screen.line(format_args!("{name}, {{TABLE_ATTRIBUTES => {{ROWKEY => '{design}'}}}}")),
        None => screen.line(&name),
    }
    screen.line("COLUMN FAMILIES DESCRIPTION");
    description.families.iter().for_each(|family| screen.line(format_args!("{}\n", family_line(family))));
    screen.row_count(description.families.len());
    screen.line("Quota is disabled");
    Ok(())
}

fn family_line(family: &Family) -> String {
    let shown = |(option, value): (&str, String)| {
        format!(", {option} => '{}'", if option == "TTL" { ttl_in_words(value.parse().unwrap_or(0)) } else { value })
    };
    format!("{{NAME => '{}'{}}}", readable(family.name.as_bytes()), String::from_iter(attributes(family).map(shown)))
}

fn ttl_in_words(seconds: i32) -> String {
    let counted = |(count, unit): (i32, &str)| format!("{count} {unit}{}", if count == 1 { "" } else { "S" });
    let parts = [
        (seconds / 86_400, "DAY"),
        (seconds / 3_600 % 24, "HOUR"),
        (seconds / 60 % 60, "MINUTE"),
        (seconds % 60, "SECOND"),
    ];
    let words = Vec::from_iter(parts.into_iter().filter(|&(count, _)| count > 0).map(counted)).join(" ");
    match seconds {
        i32::MAX => "FOREVER".into(),
        ..60 => words,
        _ => format!("{seconds} SECONDS ({words})"),
    }
}
