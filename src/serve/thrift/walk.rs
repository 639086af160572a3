//! Passes over values of any type, without recursion.

use super::wire::{BOOL, BYTE, DOUBLE, I16, I32, I64, LIST, MAP, Reader, SET, STRING, STRUCT, Wire, WireError};

const MOST_DEPTH: usize = 16;

/// Finds where a value ends. It can stop wherever the bytes do, and go on when there are more.
#[derive(Default)]
pub struct Walk {
    /// Where the next head or value is. It may be beyond the bytes so far.
    pub at: usize,
    open: Vec<Open>,
}

enum Open {
    Struct,
    /// A map's keys and values count as an element each.
    Elements {
        types: [u8; 2],
        left: usize,
    },
}

impl Walk {
    pub fn start(&mut self, at: usize, kind: u8) {
        self.at = at;
        self.open.push(Open::Elements { types: [kind; 2], left: 1 });
    }

    pub fn go_on(&mut self, bytes: &[u8], is_compact: bool) -> Wire<()> {
        while let Some(open) = self.open.last_mut() {
            let mut reader = Reader::new(bytes.get(self.at..).ok_or(WireError::Short)?, is_compact);
            let kind = match open {
                Open::Struct => reader.field(0)?.map(|(_, kind)| kind),
                Open::Elements { types, left } => (*left > 0).then(|| types[*left % 2]),
            };
            let (len, inner) = match kind {
                Some(BOOL) if is_compact && matches!(open, Open::Struct) => (0, None),
                Some(kind) => Walk::enter(&mut reader, kind)?,
                None => (0, None),
            };
            self.at = (bytes.len() - reader.bytes.len()).saturating_add(len);
            match (kind, open) {
                (None, _) => drop(self.open.pop()),
                (_, Open::Elements { left, .. }) => *left -= 1,
                (_, Open::Struct) => {}
            }
            self.open.extend(inner);
            if self.open.len() > MOST_DEPTH {
                return Err(WireError::Bad("values are nested too deeply"));
            }
        }
        if self.at > bytes.len() { Err(WireError::Short) } else { Ok(()) }
    }

    /// Reads the head of a value, and gives the bytes that follow it or what it opens.
    #[inline(always)]
    fn enter(reader: &mut Reader, kind: u8) -> Wire<(usize, Option<Open>)> {
        let elements = |types, left| (0, Some(Open::Elements { types, left }));
        Ok(match kind {
            STRING => (reader.size()?, None),
            STRUCT => (0, Some(Open::Struct)),
            LIST | SET => reader.list().map(|(kind, count)| elements([kind; 2], count))?,
            MAP => reader.map().map(|(types, count)| elements(types, count * 2))?,
            I16 | I32 | I64 if reader.is_compact => reader.varint().map(|_| (0, None))?,
            BOOL | BYTE => (1, None),
            I16 => (2, None),
            I32 => (4, None),
            I64 | DOUBLE => (8, None),
            _ => return Err(WireError::Bad("a type is unknown")),
        })
    }
}
