//! The primitives of every format: varints, little-endian words, strings with a length, and checksums.

use crate::base::word::load_word;
use crate::store::error::{Decoded, Malformed};

/// Maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ... so that small magnitudes have few bits.
#[inline]
pub fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

pub trait Put {
    fn put_varint(&mut self, number: u64);
    fn put_signed(&mut self, number: i64);
    fn put_word(&mut self, word: u64);
    fn put_string(&mut self, bytes: &[u8]);
    /// Appends the CRC-32 of the bytes from `start` on. [`checked`] takes it off again.
    fn put_checksum(&mut self, start: usize);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    fn put_signed(&mut self, number: i64) {
        self.put_varint(zigzag(number));
    }

    #[inline]
    fn put_word(&mut self, word: u64) {
        self.extend_from_slice(&word.to_le_bytes());
    }

    fn put_string(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    fn put_checksum(&mut self, start: usize) {
        let checksum = crc32fast::hash(&self[start..]);
        self.extend_from_slice(&checksum.to_le_bytes());
    }
}

/// The bytes before a trailing CRC-32, if they match it.
pub fn checked(bytes: &[u8]) -> Decoded<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk().ok_or(Malformed)?;
    if crc32fast::hash(body) == u32::from_le_bytes(*checksum) { Ok(body) } else { Err(Malformed) }
}

/// The bytes that are still to be read.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Decoded<&'a [u8]> {
        self.0.split_off(..len).ok_or(Malformed)
    }

    #[inline]
    pub fn byte(&mut self) -> Decoded<u8> {
        self.0.split_off_first().copied().ok_or(Malformed)
    }

    #[inline]
    pub fn word(&mut self) -> Decoded<u64> {
        self.take(8).map(|bytes| load_word(bytes, 0))
    }

    #[inline]
    pub fn varint(&mut self) -> Decoded<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Malformed)
    }

    pub fn signed(&mut self) -> Decoded<i64> {
        self.varint().map(unzigzag)
    }

    /// A count that something will be allocated for.
    pub fn count(&mut self, most: usize) -> Decoded<usize> {
        usize::try_from(self.varint()?).ok().filter(|&count| count <= most).ok_or(Malformed)
    }

    #[inline]
    pub fn string(&mut self) -> Decoded<&'a [u8]> {
        let len = self.varint()?;
        self.take(len as usize)
    }
}
