//! A sequence of strings, as a dictionary of the distinct ones and an index into it for each.

use hashbrown::HashMap;

use super::bytes::{Input, Put};
use super::{integers, packed};
use crate::store::error::{Decoded, Malformed};
use crate::store::frame::Column;

pub fn encode<'a>(strings: impl Iterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    let (mut known, mut lengths, mut text) = (HashMap::new(), Vec::new(), Vec::new());
    let index = |string: &'a [u8]| {
        *known.entry(string).or_insert_with(|| {
            text.extend_from_slice(string);
            lengths.push(string.len() as i64);
            lengths.len() as i64 - 1
        })
    };
    let indexes: Vec<i64> = strings.map(index).collect();
    out.put_varint(lengths.len() as u64);
    integers::encode(&lengths, out);
    packed::encode(&text, out);
    integers::encode(&indexes, out);
}

/// Keeps the dictionary in `column`, and returns the word by which a cell there names each string.
pub fn decode(input: &mut Input, count: usize, column: &mut Column) -> Decoded<Vec<i64>> {
    let distinct = input.count(count)?;
    let lengths = integers::decode(input, distinct)?;
    let text = packed::decode(input)?;
    let mut text = Input(&text);
    let keep = |&len: &i64| Ok(column.keep(text.take(len as usize)?) as i64);
    let words = lengths.iter().map(keep).collect::<Decoded<Vec<i64>>>()?;
    let indexes = integers::decode(input, count)?;
    indexes.into_iter().map(|index| words.get(index as usize).copied().ok_or(Malformed)).collect()
}
