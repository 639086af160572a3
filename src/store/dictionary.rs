//! The keys and fields of a readings table, each held once and known by a small number.
//!
//! The WAL and the memstores use the numbers. A definition is synced to the table's own log before the first WAL
//! record that uses it, and that log is never trimmed, so no number can outlive its meaning.

use hashbrown::HashTable;
use parking_lot::Mutex;
use std::hash::BuildHasher;

use super::codec::bytes::{Input, Put};
use super::codec::packed;
use super::error::{Decoded, Malformed};
use crate::base::limits::MIB;
use crate::base::value::Kind;

pub type KeyId = u32;
pub type FieldId = u32;

/// A column's name together with the kind of value in it, so that one number in a row says both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field<'a> {
    pub kind: Kind,
    pub name: &'a [u8],
    /// Whose field this is. The store only keeps it.
    pub scope: &'a [u8],
}

/// Byte strings, numbered in the order they came. Looking one up by number takes no lock.
#[derive(Default)]
pub struct Names {
    by_id: boxcar::Vec<Box<[u8]>>,
    /// Each name's hash and number. Keeping the hash spares a cache miss per name when the table grows.
    ids: Mutex<HashTable<(u32, u32)>>,
    hasher: hashbrown::DefaultHashBuilder,
}

impl Names {
    pub fn count(&self) -> u32 {
        self.by_id.count() as u32
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&[u8]> {
        self.by_id.get(id as usize).map(|name| &**name)
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.find_in(&self.ids.lock(), self.hasher.hash_one(name) as u32, name)
    }

    pub fn intern(&self, name: &[u8]) -> u32 {
        let (mut ids, hash) = (self.ids.lock(), self.hasher.hash_one(name) as u32);
        self.find_in(&ids, hash, name).unwrap_or_else(|| {
            let id = self.by_id.push(name.into()) as u32;
            ids.insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
            id
        })
    }

    fn find_in(&self, ids: &HashTable<(u32, u32)>, hash: u32, name: &[u8]) -> Option<u32> {
        ids.find(widen(hash), |&(other, id)| other == hash && self.get(id) == Some(name)).map(|&(_, id)| id)
    }
}

/// The hash table takes its tags from the top bits.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[derive(Default)]
pub struct Dictionary {
    pub keys: Names,
    pub fields: Names,
}

/// How many keys and how many fields have been logged.
pub(super) type Logged = [u32; 2];

impl Field<'_> {
    /// The form in which [`Dictionary::fields`] holds it.
    pub fn definition(self) -> Vec<u8> {
        let mut definition = vec![self.kind as u8];
        definition.put_string(self.name);
        definition.extend_from_slice(self.scope);
        definition
    }
}

impl Dictionary {
    #[inline]
    pub fn field(&self, id: FieldId) -> Option<Field<'_>> {
        let mut input = Input(self.fields.get(id)?);
        Some(Field { kind: Kind::from_code(input.byte().ok()?)?, name: input.string().ok()?, scope: input.0 })
    }

    pub(super) fn counts(&self) -> Logged {
        [self.keys.count(), self.fields.count()]
    }

    /// A log record of the next definitions after `logged` and before `end`. Moves `logged` past them.
    pub(super) fn encode_record(&self, logged: &mut Logged, end: Logged) -> Vec<u8> {
        let mut record = Vec::new();
        for ((names, next), end) in [&self.keys, &self.fields].into_iter().zip(logged).zip(end) {
            record.put_varint((*next).into());
            let mut definitions = Vec::new();
            while let Some(name) = names.get(*next).filter(|_| *next < end && definitions.len() < MIB) {
                definitions.put_string(name);
                *next += 1;
            }
            packed::encode(&definitions, &mut record);
        }
        record
    }

    /// Records may repeat definitions, since a failed append is made again.
    pub(super) fn decode_record(&self, record: &[u8]) -> Decoded<()> {
        let mut record = Input(record);
        for names in [&self.keys, &self.fields] {
            let (mut id, definitions) = (record.varint()?, packed::decode(&mut record)?);
            let mut definitions = Input(&definitions);
            while !definitions.is_empty() {
                if u64::from(names.intern(definitions.string()?)) != id {
                    return Err(Malformed);
                }
                id += 1;
            }
        }
        Ok(())
    }
}
