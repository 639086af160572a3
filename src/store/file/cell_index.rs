//! A page in a file of cells: where each of some consecutive blocks is, its last place, and a filter over their keys.

use super::{Extent, bloom};
use crate::store::cells::{Place, decode_place, encode_place, key_prefix};
use crate::store::codec::bytes::{Input, Put};
use crate::store::error::{Decoded, Malformed};

pub struct CellIndex {
    /// The filter, and then the entries.
    bytes: Vec<u8>,
    filter: std::ops::Range<usize>,
    /// The first bytes of each entry's key, and where the entry starts. There is at least one.
    entries: Vec<(u32, u32)>,
}

pub fn encode_entry(last: Place, block: Extent, out: &mut Vec<u8>) {
    encode_place(last, out);
    out.put_varint(block.offset);
    out.put_varint(block.len.into());
}

#[inline]
fn decode_entry<'a>(input: &mut Input<'a>) -> Decoded<(Place<'a>, Extent)> {
    Ok((decode_place(input)?, Extent { offset: input.varint()?, len: input.varint()? as u32 }))
}

fn first_bytes((key, _): Place) -> u32 {
    (key_prefix(key) >> 32) as u32
}

/// With no hashes there is no filter.
pub fn encode(key_hashes: &[u64], entries: &[u8], out: &mut Vec<u8>) {
    out.put_string(&if key_hashes.is_empty() { Vec::new() } else { bloom::build(key_hashes) });
    out.extend_from_slice(entries);
}

impl CellIndex {
    pub fn decode(bytes: Vec<u8>) -> Decoded<CellIndex> {
        let (mut input, mut entries) = (Input(&bytes), Vec::new());
        let (filter_len, filter_end) = (input.string()?.len(), bytes.len() - input.0.len());
        while !input.is_empty() {
            let offset = (bytes.len() - input.0.len()) as u32;
            entries.push((first_bytes(decode_entry(&mut input)?.0), offset));
        }
        let filter = filter_end - filter_len..filter_end;
        if entries.is_empty() { Err(Malformed) } else { Ok(CellIndex { bytes, filter, entries }) }
    }

    pub fn memory(&self) -> usize {
        self.bytes.len() + self.entries.capacity() * size_of::<(u32, u32)>()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// `None` if there is no filter to ask.
    pub fn may_contain(&self, key: &[u8]) -> Option<bool> {
        (!self.filter.is_empty()).then(|| bloom::may_contain(&self.bytes[self.filter.clone()], key))
    }

    pub fn entry(&self, index: usize) -> (Place<'_>, Extent) {
        self.entry_at(self.entries[index].1)
    }

    #[inline]
    fn entry_at(&self, offset: u32) -> (Place<'_>, Extent) {
        decode_entry(&mut Input(&self.bytes[offset as usize..])).expect("it has been decoded before")
    }

    /// The first block that ends at or after `place`, or else the last.
    pub fn block_at(&self, place: Place) -> usize {
        let wanted = first_bytes(place);
        let is_before =
            |&(first, offset): &_| if first == wanted { self.entry_at(offset).0 < place } else { first < wanted };
        self.entries.partition_point(is_before).min(self.len() - 1)
    }
}
