//! Reads a rowkey template, and refuses one whose keys could be read in two ways.

use std::str::FromStr;

use super::moment::{Moment, unit};
use super::{Part, Pattern};
use crate::base::limits::ROWKEY_TEMPLATE_BYTES;

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Pattern, String> {
        if text.len() > ROWKEY_TEMPLATE_BYTES || text.contains(char::is_control) {
            return Err(format!("a rowkey is at most {ROWKEY_TEMPLATE_BYTES} bytes, without control characters"));
        }
        let (salt, mut rest) = match text.strip_prefix("{salt:").and_then(|rest| rest.split_once('}')) {
            Some((sources, rest)) => (sources.split('+').map(str::trim).collect(), rest),
            None => (Vec::new(), text),
        };
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let (literal, braced) = rest.split_at(rest.find(['{', '}']).unwrap_or(rest.len()));
            if literal.is_empty() {
                let inside = braced.strip_prefix('{').and_then(|it| it.split_once('}'));
                let name;
                (name, rest) = inside.filter(|(name, _)| !name.contains('{')).ok_or("a brace lacks its partner")?;
                parts.push(part(name.trim())?);
            } else {
                parts.push(Part::Literal(literal.into()));
                rest = braced;
            }
        }
        if parts.iter().all(|part| matches!(part, Part::Literal(_))) {
            return Err("a rowkey has parts in braces, such as \"{time:%Y%m%d%H%M%S}|{instance}\"".into());
        }
        let salt = salt.into_iter().map(|source| salt_source(source, &parts)).collect::<Result<Vec<_>, _>>()?.concat();
        Ok(Pattern { text: text.into(), salt, separators: separators(&parts)?, parts })
    }
}

fn part(text: &str) -> Result<Part, String> {
    const TIME: &str = "a time is in s, ms, us or ns, or has a format made of %Y %m %d %H %M %S %3f %6f %9f: \
                        YYYYMMDDHHmmss is {time:%Y%m%d%H%M%S}";
    const SALT: &str = "a salt starts the rowkey, and says what it is made from: \
                        {salt:time}, {salt:instance} or {salt:time+instance}";
    Ok(match text.split_once(':').unwrap_or((text, "")) {
        ("time", form) => Part::Time(unit(form).map(Moment::Epoch).or_else(|| Moment::formatted(form)).ok_or(TIME)?),
        ("reversed_time", form) => Part::Time(Moment::Reversed(unit(form).ok_or("the unit is s, ms, us or ns")?)),
        ("salt", _) => return Err(SALT.into()),
        ("measurement", "") => Part::Measurement,
        ("series", "") => Part::Series,
        ("field", "") => Part::Field,
        ("tag", key) | (key, "") if !key.is_empty() => Part::Tag(key.into()),
        _ => {
            let parts = "salt, time, reversed_time, measurement, series, field, or a tag's name";
            return Err(format!("{{{text}}} is no part of a rowkey; there are {parts}"));
        }
    })
}

/// A salt is made from other parts of the key, so that whoever knows those can work it out.
fn salt_source(source: &str, parts: &[Part]) -> Result<Vec<usize>, String> {
    let wanted = part(source)?;
    let is_meant = |part: &Part| *part == wanted || matches!((part, &wanted), (Part::Time(_), Part::Time(_)));
    let found: Vec<usize> = (0..parts.len()).filter(|&index| is_meant(&parts[index])).collect();
    if found.is_empty() {
        Err(format!("the salt is made from {source}, which the rowkey must have too"))
    } else {
        Ok(found)
    }
}

/// The characters beside names. One must follow each name but the last, to say where it ends.
fn separators(parts: &[Part]) -> Result<Vec<char>, String> {
    let is_name = |part: &Part| !matches!(part, Part::Literal(_) | Part::Time(_));
    let is_separator = |letter: &char| letter.is_ascii() && !letter.is_alphanumeric() && *letter != '%';
    let mut separators = Vec::new();
    for (before, after) in parts.iter().zip(&parts[1..]) {
        if is_name(before) {
            let first = if let Part::Literal(literal) = after { literal.chars().next() } else { None };
            separators.push(first.filter(is_separator).ok_or("a separator, such as |, must follow each name")?);
        } else if let Part::Literal(literal) = before
            && is_name(after)
        {
            separators.extend(literal.chars().next_back().filter(is_separator));
        }
    }
    Ok(separators)
}
