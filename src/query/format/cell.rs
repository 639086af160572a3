//! Cells of CSV whose spelling gives their type, and which a spreadsheet never takes for a formula.
//!
//! Text that could pass for anything else is guarded by an apostrophe, as it would be if typed into a spreadsheet.

use super::json;
use crate::base::value::Value;

const GUARD: char = '\'';

/// The number or boolean that `text` spells. A float has a point or an exponent.
#[inline]
pub fn plain_value(text: &str) -> Option<Value<'static>> {
    match text.as_bytes() {
        b"true" => Some(Value::Bool(true)),
        b"false" => Some(Value::Bool(false)),
        [b'-' | b'0'..=b'9', ..] => {
            let float = || fast_float2::parse(text).ok().filter(|float: &f64| float.is_finite()).map(Value::Float);
            text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Uint)).ok().or_else(float)
        }
        _ => None,
    }
}

pub fn unguard(cell: &str) -> &str {
    cell.strip_prefix(GUARD).unwrap_or(cell)
}

#[inline]
pub fn write_value(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Text(text) => write(out, text, text.is_empty() || plain_value(text).is_some()),
        Value::Bytes(bytes) => write_value(out, Value::Text(&bytes.escape_ascii().to_string())),
        Value::Float(float) if !float.is_finite() => {}
        plain => json::write_value(out, Some(plain)),
    }
}

/// Writes a name or the value of a tag, which is known to be text from where it stands.
pub fn write_label(out: &mut Vec<u8>, text: &str) {
    write(out, text, false);
}

pub fn write(out: &mut Vec<u8>, text: &str, is_mistakable: bool) {
    let could_be_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && plain_value(text).is_none();
    // Some spreadsheets cut cells at semicolons and tabs too.
    let needs_quotes = text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t'));
    out.extend(needs_quotes.then_some(b'"'));
    if is_mistakable || could_be_formula || text.starts_with([GUARD, '\t', '\r']) {
        out.push(GUARD as u8);
    }
    for piece in text.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        out.extend(piece.ends_with('"').then_some(b'"'));
    }
    out.extend(needs_quotes.then_some(b'"'));
}
