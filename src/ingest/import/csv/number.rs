//! Numbers as spreadsheets and loggers write them, and their marks for a missing value.

use crate::base::value::Value;
use crate::ingest::payload::document::Item;
use crate::ingest::payload::scalar;

/// Marks that mean "no value" in a column of any type.
const MISSING: [&str; 14] =
    ["", "NA", "N/A", "NaN", "null", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "<NA>"];
/// These could be real text, and so count only among numbers and booleans.
const MISSING_NUMBER: [&str; 13] =
    ["-", "--", "---", "–", "—", "?", ".", "None", "nil", "n.a.", "missing", "unknown", "unavailable"];

const GROUP_MARKS: [char; 7] = ['.', ',', '\'', '’', ' ', '\u{a0}', '\u{202f}'];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    pub const BOTH: [Decimal; 2] = [Decimal::Point, Decimal::Comma];

    pub fn mark(self) -> char {
        if self == Decimal::Point { '.' } else { ',' }
    }

    /// Reads a number, which may have its thousands set apart by the other mark, a space or an apostrophe.
    #[inline]
    pub fn read(self, text: &str, scratch: &mut String) -> Option<Value<'static>> {
        let is_plain = |byte: u8| byte.is_ascii_digit() || byte == b'-' || (byte == b'.' && self == Decimal::Point);
        let plain = if text.bytes().all(is_plain) { text } else { self.respell(text, scratch)? };
        match scalar::number(plain)? {
            Item::Float(float) => Some(Value::Float(float)),
            Item::Int(int) => Some(Value::Int(int)),
            Item::Uint(uint) => Some(Value::Uint(uint)),
            _ => None,
        }
    }

    fn respell<'s>(self, text: &str, scratch: &'s mut String) -> Option<&'s str> {
        let negative = text.strip_prefix(['-', '−']);
        let unsigned = negative.or(text.strip_prefix('+')).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) = mantissa.split_once(self.mark()).unwrap_or((mantissa, ""));
        scratch.clear();
        scratch.extend(negative.map(|_| '-'));
        let group_mark = whole.chars().find(|it| GROUP_MARKS.contains(it)).unwrap_or(' ');
        for (index, group) in whole.split(group_mark).enumerate() {
            let fits = match index {
                0 => group.len() == whole.len() || ((1..=3).contains(&group.len()) && !group.starts_with('0')),
                _ => group.len() == 3,
            };
            (fits && group.bytes().all(|byte| byte.is_ascii_digit())).then(|| scratch.push_str(group))?;
        }
        if mantissa.len() > whole.len() {
            scratch.extend([".", fraction]);
        }
        scratch.push_str(exponent);
        Some(scratch)
    }
}

/// Whether digits would lose something as a number: leading zeros, the last of more than twenty, or, as `12E45`
/// would, their being hexadecimal.
pub fn is_identifier(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match text.split_once(['e', 'E']) {
        Some((before, after)) => is_digits(before) && is_digits(after) && after.len() > 1,
        None => is_digits(text) && text.len() > 1 && (text.starts_with('0') || text.parse::<u64>().is_err()),
    }
}

pub fn boolean(text: &str) -> Option<bool> {
    [true, false].into_iter().find(|&flag| text.eq_ignore_ascii_case(if flag { "true" } else { "false" }))
}

#[inline]
pub fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(text))
}

pub fn is_missing_number(text: &str) -> bool {
    is_missing(text) || scalar::is_failed_float(text) || MISSING_NUMBER.iter().any(|it| it.eq_ignore_ascii_case(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mark_reads_its_own_numbers() {
        for (text, with_point, with_comma) in [
            ("-12", Some(-12.0), Some(-12.0)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,125", None, Some(0.125)),
            ("1.234,5", None, Some(1234.5)),
            ("−1\u{a0}234.5", Some(-1234.5), None),
            ("+1,5E-3", None, Some(0.0015)),
            ("1 013,250", None, Some(1013.25)),
            ("1.2.3", None, None),
            ("12 34", None, None),
            ("e5", None, None),
            ("inf", None, None),
        ] {
            let read = Decimal::BOTH.map(|decimal| decimal.read(text, &mut String::new()));
            assert_eq!(read, [with_point, with_comma].map(|float| float.map(Value::Float)), "{text}");
        }
    }
}
