//! From a measurement or a `key=value` to the series that may have it.
//!
//! It keeps hashes and no text, so a list can hold a series that lacks the term: callers check each against the series
//! itself. That makes a tag that is unique to each series, such as its serial number, cost a few bytes.

use std::hash::BuildHasher;

use hashbrown::hash_map::Entry;
use hashbrown::{DefaultHashBuilder, HashMap};

use super::series::Series;
use crate::store::KeyId;

/// Set in an entry of `terms` that is the index of a list rather than a lone series.
const LIST: u32 = 1 << 31;

#[derive(Default)]
pub struct TagIndex {
    terms: HashMap<u32, u32>,
    lists: Vec<Vec<KeyId>>,
    hasher: DefaultHashBuilder,
}

impl TagIndex {
    /// Series are added in the order of their ids.
    pub fn add(&mut self, id: KeyId, series: Series) {
        for term in series.terms() {
            match self.terms.entry(self.hasher.hash_one(term) as u32) {
                Entry::Vacant(slot) => drop(slot.insert(id)),
                Entry::Occupied(slot) if slot.get() & LIST != 0 => self.lists[(slot.get() & !LIST) as usize].push(id),
                Entry::Occupied(mut slot) => {
                    let first = slot.insert(self.lists.len() as u32 | LIST);
                    self.lists.push(vec![first, id]);
                }
            }
        }
    }

    pub fn series_with(&self, term: &str) -> &[KeyId] {
        match self.terms.get(&(self.hasher.hash_one(term) as u32)) {
            Some(entry) if entry & LIST != 0 => &self.lists[(entry & !LIST) as usize],
            entry => entry.map_or(&[], std::slice::from_ref),
        }
    }
}
