//! A field's value as the bytes of a cell, and back.

use crate::base::value::{Kind, Value};
use crate::query::format::{json, plain_value};

/// Text is itself, and the rest is as in JSON: a float has a point or an exponent.
#[inline]
pub fn write(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) => out.extend_from_slice(bytes),
        Value::Float(float) if !float.is_finite() => out.extend_from_slice(float.to_string().as_bytes()),
        plain => json::write_value(out, Some(plain)),
    }
}

fn spells(bytes: &[u8], value: Value) -> bool {
    let mut spelling = Vec::new();
    write(&mut spelling, value);
    spelling == bytes
}

fn read_as(bytes: &[u8], kind: Kind) -> Option<Value<'_>> {
    let text = str::from_utf8(bytes).ok();
    match kind {
        Kind::Float => text?.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float),
        Kind::Int => text?.parse().ok().map(Value::Int),
        Kind::Uint => text?.parse().ok().map(Value::Uint),
        Kind::Bool => text?.parse().ok().map(Value::Bool),
        Kind::Text => text.map(Value::Text),
        Kind::Bytes => Some(Value::Bytes(bytes)),
    }
}

/// A kind that the field has had, if the bytes can be read as one. Otherwise their spelling decides.
pub fn read<'a>(bytes: &'a [u8], known: &[Kind]) -> Value<'a> {
    let readings = known.iter().filter_map(|&kind| read_as(bytes, kind));
    let best = readings.min_by_key(|&value| (value.kind().is_string(), !spells(bytes, value)));
    let by_spelling = |text| plain_value(text).unwrap_or(Value::Text(text));
    best.unwrap_or_else(|| str::from_utf8(bytes).map_or(Value::Bytes(bytes), by_spelling))
}
