//! The bytes of a cell as a field's value.

use crate::base::value::{Kind, Value};
use crate::query::format::plain_value;

fn spells(bytes: &[u8], value: Value) -> bool {
    let mut spelling = Vec::new();
    value.write_text(&mut spelling);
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
