//! Bytes that are compressed with zstd when that makes them shorter.

use std::borrow::Cow;
use std::cell::RefCell;

use zstd::bulk::{Compressor, Decompressor};

use super::bytes::{Input, Put};
use crate::base::limits::MIB;
use crate::store::error::{Decoded, Malformed};

/// Below this, zstd's frame costs more than it saves.
const SHORTEST_WORTH_COMPRESSING: usize = 64;
const LONGEST: usize = 256 * MIB;
const LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = RefCell::new(Compressor::new(LEVEL).ok());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub fn encode(bytes: &[u8], out: &mut Vec<u8>) {
    let compress = || COMPRESSOR.with_borrow_mut(|zstd| zstd.as_mut()?.compress(bytes).ok());
    let compressed = (bytes.len() >= SHORTEST_WORTH_COMPRESSING).then(compress).flatten();
    out.put_varint(bytes.len() as u64);
    out.put_string(compressed.as_deref().filter(|compressed| compressed.len() < bytes.len()).unwrap_or(bytes));
}

/// Like [`encode`], without trying to compress.
pub fn store(bytes: &[u8], out: &mut Vec<u8>) {
    out.put_varint(bytes.len() as u64);
    out.put_string(bytes);
}

pub fn decode<'a>(input: &mut Input<'a>) -> Decoded<Cow<'a, [u8]>> {
    let (len, stored) = (input.count(LONGEST)?, input.string()?);
    if stored.len() == len {
        return Ok(Cow::Borrowed(stored));
    }
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(stored, len)).map(Cow::Owned).map_err(|_| Malformed)
}
