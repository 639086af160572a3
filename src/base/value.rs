//! The values that a cell can hold.

/// The type of a [`Value`]. The numbers are part of the on-disk formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum Kind {
    #[default]
    Float = 0,
    Int = 1,
    Uint = 2,
    Bool = 3,
    Text = 4,
    Bytes = 5,
}

impl Kind {
    pub const ALL: [Kind; 6] = [Kind::Float, Kind::Int, Kind::Uint, Kind::Bool, Kind::Text, Kind::Bytes];

    pub fn from_code(code: u8) -> Option<Kind> {
        Kind::ALL.get(usize::from(code)).copied()
    }

    /// Whether a value of this kind is a string of bytes rather than one 64-bit word.
    pub fn is_string(self) -> bool {
        matches!(self, Kind::Text | Kind::Bytes)
    }
}

/// One field of a reading, or one cell of a plain table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Float(f64),
    Int(i64),
    Uint(u64),
    Bool(bool),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        match self {
            Value::Float(_) => Kind::Float,
            Value::Int(_) => Kind::Int,
            Value::Uint(_) => Kind::Uint,
            Value::Bool(_) => Kind::Bool,
            Value::Text(_) => Kind::Text,
            Value::Bytes(_) => Kind::Bytes,
        }
    }

    /// The value as it is stored: a word for a number or boolean, bytes for a string. The unused part is empty.
    #[inline]
    pub fn to_parts(self) -> (u64, &'a [u8]) {
        match self {
            Value::Float(float) => (float.to_bits(), &[]),
            Value::Int(int) => (int as u64, &[]),
            Value::Uint(uint) => (uint, &[]),
            Value::Bool(flag) => (u64::from(flag), &[]),
            Value::Text(text) => (0, text.as_bytes()),
            Value::Bytes(bytes) => (0, bytes),
        }
    }

    /// The value as a cell of HBase's holds it: a string as itself, and a float with a point or an exponent.
    #[inline]
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self {
            Value::Float(float) => out.extend(zmij::Buffer::new().format(float).as_bytes()),
            Value::Int(int) => out.extend(itoa::Buffer::new().format(int).as_bytes()),
            Value::Uint(uint) => out.extend(itoa::Buffer::new().format(uint).as_bytes()),
            Value::Bool(flag) => out.extend(if flag { "true" } else { "false" }.as_bytes()),
            Value::Text(_) | Value::Bytes(_) => out.extend(self.to_parts().1),
        }
    }

    /// The inverse of [`Value::to_parts`].
    #[inline]
    pub fn from_parts(kind: Kind, word: u64, bytes: &'a [u8]) -> Value<'a> {
        match kind {
            Kind::Float => Value::Float(f64::from_bits(word)),
            Kind::Int => Value::Int(word as i64),
            Kind::Uint => Value::Uint(word),
            Kind::Bool => Value::Bool(word != 0),
            Kind::Text => str::from_utf8(bytes).map_or(Value::Bytes(bytes), Value::Text),
            Kind::Bytes => Value::Bytes(bytes),
        }
    }
}

/// Whether a terminal shows a character, and is not told by it to move the cursor or reverse what follows.
pub fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
