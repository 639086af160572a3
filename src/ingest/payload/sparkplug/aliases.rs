//! What Sparkplug births have declared, without which the data that follows them cannot be read.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use prost::Message;

use crate::base::time::{SECOND, Time};

/// A node is asked for its births at most this often: it answers with every value that it and its devices have.
const REBIRTH_INTERVAL: i64 = 30 * SECOND;
const MAX_AWAITED_NODES: usize = 10_000;

/// Roughly what the maps spend on an entry, beside its name.
const ENTRY_BYTES: usize = 64;

/// The last birth of one node or device. Its Protobuf encoding is stored, so the tags never change.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Birth {
    /// A node's `bdSeq`, which its death repeats.
    #[prost(uint64, optional, tag = "1")]
    pub session: Option<u64>,
    #[prost(btree_map = "uint64, string", tag = "2")]
    pub names: BTreeMap<u64, String>,
    /// The types of the integer metrics, whose values do not show their sign.
    #[prost(btree_map = "string, uint32", tag = "3")]
    pub datatypes: BTreeMap<String, u32>,
}

/// The births of every node and device, shared by all decoders. Keys are `group/node` and `group/node/device`.
pub struct Aliases {
    budget_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    births: BTreeMap<String, Arc<Birth>>,
    bytes: usize,
    asked_at: HashMap<String, Time>,
}

impl Aliases {
    pub fn new(budget_bytes: usize) -> Aliases {
        Aliases { budget_bytes, state: Mutex::default() }
    }

    /// Takes back an entry that a decoder reported before a restart.
    pub fn restore(&self, key: &[u8], value: &[u8]) -> Result<(), String> {
        let key =
            str::from_utf8(key).map_err(|error| format!("a stored Sparkplug birth has a damaged key: {error}"))?;
        let birth = Birth::decode(value).map_err(|error| format!("the stored birth of {key:?} is damaged: {error}"))?;
        self.insert(key, birth)
    }

    pub(super) fn get(&self, key: &str) -> Option<Arc<Birth>> {
        self.state.lock().births.get(key).cloned()
    }

    /// Replaces a birth. The old one goes even if the new one does not fit, since its aliases would misname values.
    pub(super) fn insert(&self, key: &str, birth: Birth) -> Result<(), String> {
        let mut state = self.state.lock();
        state.remove(key);
        let bytes = state.bytes + size(key, &birth);
        if bytes > self.budget_bytes {
            return Err(format!("no room for the aliases of {key:?}: births may take {} bytes", self.budget_bytes));
        }
        state.bytes = bytes;
        state.births.insert(key.to_owned(), Arc::new(birth));
        Ok(())
    }

    pub(super) fn remove(&self, key: &str) {
        self.state.lock().remove(key);
    }

    /// The keys of a node's devices.
    pub(super) fn devices(&self, node: &str) -> Vec<String> {
        let prefix = format!("{node}/");
        let state = self.state.lock();
        let keys = state.births.range(prefix.clone()..).map(|(key, _)| key);
        keys.take_while(|key| key.starts_with(&prefix)).cloned().collect()
    }

    /// Whether a node may be asked for its births now. A yes counts as asking.
    pub(super) fn may_ask(&self, node: &str, now: Time) -> bool {
        let asked_at = &mut self.state.lock().asked_at;
        let is_recent = |asked: &Time| now.abs_diff(*asked) < REBIRTH_INTERVAL as u64;
        if asked_at.get(node).is_some_and(is_recent) {
            return false;
        }
        if asked_at.len() == MAX_AWAITED_NODES {
            asked_at.retain(|_, asked| is_recent(asked));
        }
        let has_room = asked_at.len() < MAX_AWAITED_NODES;
        if has_room {
            asked_at.insert(node.to_owned(), now);
        }
        has_room
    }
}

impl State {
    fn remove(&mut self, key: &str) {
        if let Some(birth) = self.births.remove(key) {
            self.bytes -= size(key, &birth);
        }
    }
}

fn size(key: &str, birth: &Birth) -> usize {
    let names = birth.names.values().chain(birth.datatypes.keys()).map(String::as_str);
    names.chain([key]).map(|name| ENTRY_BYTES + name.len()).sum()
}
