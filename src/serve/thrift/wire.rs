//! Thrift's two encodings of values. Types have the binary protocol's numbers in both.

use super::walk::Walk;

pub const STOP: u8 = 0;
pub const BOOL: u8 = 2;
pub const BYTE: u8 = 3;
pub const DOUBLE: u8 = 4;
pub const I16: u8 = 6;
pub const I32: u8 = 8;
pub const I64: u8 = 10;
pub const STRING: u8 = 11;
pub const STRUCT: u8 = 12;
pub const MAP: u8 = 13;
pub const SET: u8 = 14;
pub const LIST: u8 = 15;

/// By their numbers in the compact protocol, which has one for true and one for false.
const COMPACT_TYPES: [u8; 13] = [STOP, BOOL, BOOL, BYTE, I16, I32, I64, DOUBLE, STRING, LIST, SET, MAP, STRUCT];

/// The first byte of a message.
pub const BINARY: u8 = 0x80;
pub const COMPACT: u8 = 0x82;

pub const CALL: u8 = 1;
pub const REPLY: u8 = 2;
pub const EXCEPTION: u8 = 3;

const MOST_NAME_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum WireError {
    #[error("the message is cut short")]
    Short,
    #[error("{0}")]
    Bad(&'static str),
}

pub type Wire<T> = Result<T, WireError>;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub bytes: &'a [u8],
    pub is_compact: bool,
    /// The compact protocol puts a boolean field's value in its head.
    flag: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], is_compact: bool) -> Reader<'a> {
        Reader { bytes, is_compact, flag: false }
    }

    #[inline]
    fn take(&mut self, len: usize) -> Wire<&'a [u8]> {
        self.bytes.split_off(..len).ok_or(WireError::Short)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Wire<[u8; N]> {
        let (array, rest) = self.bytes.split_first_chunk().ok_or(WireError::Short)?;
        self.bytes = rest;
        Ok(*array)
    }

    #[inline]
    fn byte(&mut self) -> Wire<u8> {
        self.array().map(|[byte]| byte)
    }

    pub fn varint(&mut self) -> Wire<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(WireError::Bad("a number is too long"))
    }

    pub fn i64(&mut self) -> Wire<i64> {
        let unzigzag = |number: u64| (number >> 1) as i64 ^ -((number & 1) as i64);
        if self.is_compact { self.varint().map(unzigzag) } else { self.array().map(i64::from_be_bytes) }
    }

    pub fn i32(&mut self) -> Wire<i32> {
        if self.is_compact { self.i64().map(|number| number as i32) } else { self.array().map(i32::from_be_bytes) }
    }

    /// Of a field.
    #[inline]
    pub fn bool(&mut self) -> Wire<bool> {
        if self.is_compact { Ok(self.flag) } else { self.byte().map(|byte| byte != 0) }
    }

    #[inline]
    fn unsigned(&mut self) -> Wire<u32> {
        if self.is_compact { self.varint().map(|number| number as u32) } else { self.array().map(u32::from_be_bytes) }
    }

    #[inline]
    pub fn size(&mut self) -> Wire<usize> {
        let size = self.unsigned()?;
        if size > i32::MAX as u32 { Err(WireError::Bad("a size is negative")) } else { Ok(size as usize) }
    }

    #[inline]
    pub fn string(&mut self) -> Wire<&'a [u8]> {
        self.size().and_then(|len| self.take(len))
    }

    /// The method and the sequence number.
    pub fn call(&mut self) -> Wire<(&'a [u8], u32)> {
        let sequence = match self.array()? {
            [COMPACT, head] if head == CALL << 5 | 1 => Some(self.unsigned()?),
            [BINARY, 1] if self.array()? == [0, CALL] => None,
            _ => return Err(WireError::Bad("this is not a call in Thrift's strict binary or compact protocol")),
        };
        let len = self.size()?;
        let name = if len > MOST_NAME_BYTES { Err(WireError::Bad("a name is too long")) } else { self.take(len) }?;
        Ok((name, sequence.map_or_else(|| self.unsigned(), Ok)?))
    }

    fn compact_type(code: u8) -> Wire<u8> {
        COMPACT_TYPES.get(usize::from(code & 15)).copied().ok_or(WireError::Bad("a type is unknown"))
    }

    /// The number and type of a struct's next field, if it has one.
    #[inline]
    pub fn field(&mut self, previous: i16) -> Wire<Option<(i16, u8)>> {
        let head = self.byte()?;
        if head == STOP {
            return Ok(None);
        } else if !self.is_compact {
            return Ok(Some((i16::from_be_bytes(self.array()?), head)));
        }
        self.flag = head & 15 == 1;
        let number = if head < 16 { self.i64()? as i16 } else { previous.wrapping_add((head >> 4).into()) };
        Ok(Some((number, Reader::compact_type(head)?)))
    }

    /// The type of the elements, and their count.
    #[inline]
    pub fn list(&mut self) -> Wire<(u8, usize)> {
        let head = self.byte()?;
        if !self.is_compact {
            return Ok((head, self.size()?));
        }
        Ok((Reader::compact_type(head)?, if head >> 4 == 15 { self.size()? } else { (head >> 4).into() }))
    }

    pub fn map(&mut self) -> Wire<([u8; 2], usize)> {
        if !self.is_compact {
            return Ok((self.array()?, self.size()?));
        }
        let count = self.size()?;
        let types = if count == 0 { 0 } else { self.byte()? };
        Ok(([Reader::compact_type(types >> 4)?, Reader::compact_type(types)?], count))
    }

    /// Passes over a field's value.
    pub fn skip(&mut self, kind: u8) -> Wire<()> {
        let mut walk = Walk::default();
        if !(self.is_compact && kind == BOOL) {
            walk.start(0, kind);
        }
        walk.go_on(self.bytes, self.is_compact)?;
        self.take(walk.at).map(drop)
    }
}

pub struct Writer {
    pub bytes: Vec<u8>,
    pub is_compact: bool,
}

impl Writer {
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    #[inline]
    pub fn i64(&mut self, number: i64) {
        if self.is_compact {
            self.varint(((number << 1) ^ (number >> 63)) as u64)
        } else {
            self.bytes.extend(number.to_be_bytes())
        }
    }

    pub fn i32(&mut self, number: i32) {
        if self.is_compact { self.i64(number.into()) } else { self.bytes.extend(number.to_be_bytes()) }
    }

    #[inline]
    fn size(&mut self, size: usize) {
        if self.is_compact { self.varint(size as u64) } else { self.bytes.extend((size as u32).to_be_bytes()) }
    }

    /// One string, from its parts.
    #[inline(always)]
    pub fn string(&mut self, parts: &[&[u8]]) {
        self.size(parts.iter().map(|part| part.len()).sum());
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
    }

    pub fn message(&mut self, kind: u8, name: &[u8], sequence: u32) {
        if self.is_compact {
            self.bytes.extend([COMPACT, kind << 5 | 1]);
            self.size(sequence as usize);
            self.string(&[name]);
        } else {
            self.bytes.extend([BINARY, 1, 0, kind]);
            self.string(&[name]);
            self.size(sequence as usize);
        }
    }

    fn compact_type(kind: u8) -> u8 {
        COMPACT_TYPES.iter().position(|&known| known == kind).unwrap_or(0) as u8
    }

    /// In the compact protocol it gives the number in full, so it need not know the field before.
    #[inline(always)]
    pub fn field(&mut self, number: u8, kind: u8) -> &mut Writer {
        if self.is_compact {
            self.bytes.extend([Writer::compact_type(kind), number * 2]);
        } else {
            self.bytes.extend([kind, 0, number]);
        }
        self
    }

    pub fn bool_field(&mut self, number: u8, flag: bool) {
        if self.is_compact {
            self.bytes.extend([if flag { 1 } else { 2 }, number * 2]);
        } else {
            self.bytes.extend([BOOL, 0, number, flag.into()]);
        }
    }

    /// Ends a struct.
    #[inline]
    pub fn stop(&mut self) {
        self.bytes.push(STOP);
    }

    pub fn list(&mut self, kind: u8, count: usize) {
        self.bytes.push(if self.is_compact { 0xf0 | Writer::compact_type(kind) } else { kind });
        self.size(count);
    }

    /// From strings to structs, as all of the API's are.
    #[inline]
    pub fn map(&mut self, count: usize) {
        if self.is_compact {
            self.size(count);
            self.bytes.extend((count > 0).then(|| Writer::compact_type(STRING) << 4 | Writer::compact_type(STRUCT)));
        } else {
            self.bytes.extend([STRING, STRUCT]);
            self.size(count);
        }
    }
}
