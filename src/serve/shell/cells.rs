//! How keys, columns and values are shown: escaped, or through a converter such as `toLong`.

use super::arguments::Options;
use super::screen::{Screen, binary, readable};
use super::syntax::{Mistake, Node, Parsed};
use crate::query::rows::{Cell, CellKind, Column};

/// `None` if the bytes are of another width than the type.
type Converter = fn(&[u8]) -> Option<String>;

const CONVERTERS: [(&str, Converter); 9] = [
    ("toString", |bytes| Some(readable(bytes))),
    ("toStringBinary", |bytes| Some(binary(bytes))),
    ("toLong", |bytes| Some(i64::from_be_bytes(bytes.try_into().ok()?).to_string())),
    ("toInt", |bytes| Some(i32::from_be_bytes(bytes.try_into().ok()?).to_string())),
    ("toShort", |bytes| Some(i16::from_be_bytes(bytes.try_into().ok()?).to_string())),
    ("toDouble", |bytes| Some(format!("{:?}", f64::from_be_bytes(bytes.try_into().ok()?)))),
    ("toFloat", |bytes| Some(format!("{:?}", f32::from_be_bytes(bytes.try_into().ok()?)))),
    ("toBoolean", |bytes| Some((u8::from_be_bytes(bytes.try_into().ok()?) != 0).to_string())),
    ("toHex", |bytes| Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect())),
];

pub struct Presentation {
    /// For keys and column names.
    pub name: fn(&[u8]) -> String,
    /// For the values of columns that have no converter of their own.
    formatter: Option<Converter>,
    converters: Vec<(Column, Converter)>,
    most_chars: usize,
}

impl Presentation {
    /// Takes `FORMATTER` and `MAXLENGTH`.
    pub fn take(options: &mut Options) -> Parsed<Presentation> {
        let formatter = options.read("FORMATTER", |name| converter(name.at, &name.bytes()?))?;
        let most_chars = options.read("MAXLENGTH", |length| length.integer(-1..=i64::MAX))?;
        Ok(Presentation {
            name: if formatter.is_some_and(|(name, _)| name == "toString") { readable } else { binary },
            formatter: formatter.map(|(_, converter)| converter),
            converters: Vec::new(),
            most_chars: most_chars.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX),
        })
    }

    /// Reads `cf`, `cf:q` or `cf:q:toLong`. After any other second colon, the qualifier goes on.
    pub fn column(&mut self, name: Node) -> Parsed<Column> {
        let name = name.quoted()?;
        let colon = name.bytes.iter().rposition(|&byte| byte == b':').filter(|&at| name.bytes[..at].contains(&b':'));
        let names_converter =
            |&at: &usize| matches!(name.bytes[at + 1..], [b't', b'o', b'A'..=b'Z', ..] | [b'c', b'(', ..]);
        let Some(colon) = colon.filter(names_converter) else { return Ok(Column::parse(&name.bytes)) };
        let column = Column::parse(&name.bytes[..colon]);
        self.converters.push((column.clone(), converter(name.place_of(colon + 1), &name.bytes[colon + 1..])?.1));
        Ok(column)
    }

    pub fn column_name(&self, cell: Cell) -> String {
        format!("{}:{}", readable(cell.family), (self.name)(cell.qualifier))
    }

    /// The timestamp, and the value or the kind of tombstone.
    pub fn content(&self, cell: Cell, screen: &Screen) -> String {
        let timestamp = screen.timestamp(cell.timestamp);
        if cell.kind != CellKind::Put {
            return format!("timestamp={timestamp}, type={:?}", cell.kind);
        }
        let is_its =
            |column: &Column| column.family == cell.family && column.qualifier.as_deref() == Some(cell.qualifier);
        let converter = self.converters.iter().find(|(column, _)| is_its(column)).map(|it| it.1).or(self.formatter);
        let mut value = converter.and_then(|convert| convert(cell.value)).unwrap_or_else(|| binary(cell.value));
        if value.len() > self.most_chars {
            value = value.chars().take(self.most_chars).collect();
        }
        format!("timestamp={timestamp}, value={value}")
    }
}

fn converter(at: usize, name: &[u8]) -> Parsed<(&'static str, Converter)> {
    let name = name.strip_prefix(b"c(org.apache.hadoop.hbase.util.Bytes).").unwrap_or(name);
    CONVERTERS.into_iter().find(|(known, _)| known.as_bytes() == name).ok_or_else(|| {
        Mistake::new(at, format!("there is no such converter; there are {}", CONVERTERS.map(|it| it.0).join(", ")))
    })
}
