//! The answer to "where did my reading go?".
//!
//! Rejected input is saved, in the same commit as its neighbours and so before it is acknowledged. Ignored input may
//! hold secrets: only its topic and the reason are kept, and only in memory.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Permit;
use super::line::Precision;
use crate::base::limits::MIB;
use crate::base::time::Time;
use crate::store::{Batch, Result};
use crate::table::Notes;

const PREFIX: &[u8] = b"reject/";
/// The oldest rejects make way when there are more than this, or when they are larger together.
const MAX_SAVED: usize = 10_000;
const MAX_SAVED_BYTES: usize = 32 * MIB;
/// Of longer input only the start is saved, and it cannot be replayed.
const MAX_INPUT_BYTES: usize = MIB;
const MAX_NOTICES: usize = 256;

/// Input that could not be stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reject {
    /// When it arrived.
    pub time: Time,
    pub source: String,
    /// The sender's address, if it is known.
    pub peer: Option<String>,
    pub reason: String,
    pub origin: Origin,
    /// Whether `input` and `origin` are all that is needed to try again.
    pub replayable: bool,
    #[serde(skip)]
    pub input: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Line {
        table: String,
        number: u64,
        precision: Precision,
    },
    Message {
        topic: String,
        retained: bool,
        #[serde(default)]
        sender: Sender,
    },
}

/// Who published a message. Devices put secrets in their names, so these are kept only if the rule stores them anyway.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sender {
    pub user: Option<String>,
    pub client_id: Option<String>,
    /// Whether it had a name that is not kept.
    pub is_incomplete: bool,
    pub permit: Option<Permit>,
}

/// Input that is not saved, as one entry for all that has the same source, topic and reason.
#[derive(Clone, Debug)]
pub struct Notice {
    /// When the last of it arrived.
    pub time: Time,
    pub source: String,
    pub topic: Option<String>,
    pub reason: String,
    /// Rejected rather than ignored: the disk refused it, or it was one of a flood of bad lines.
    pub rejected: bool,
    pub count: u64,
}

pub struct Rejects {
    saved: Mutex<Saved>,
    notices: Mutex<VecDeque<Notice>>,
}

#[derive(Default)]
struct Saved {
    /// The size of each, by its id.
    sizes: BTreeMap<u64, usize>,
    bytes: usize,
    last_id: u64,
}

fn key(id: u64) -> Vec<u8> {
    [PREFIX, &id.to_be_bytes()].concat()
}

impl Rejects {
    pub(super) fn load(notes: &Notes) -> Result<Rejects> {
        let mut saved = Saved::default();
        notes.for_each(PREFIX, |id, value| {
            saved.last_id = id.try_into().map_or(saved.last_id, u64::from_be_bytes);
            saved.sizes.insert(saved.last_id, value.len());
            saved.bytes += value.len();
        })?;
        Ok(Rejects { saved: saved.into(), notices: Mutex::default() })
    }

    /// Adds a reject to a batch of notes, as a line of JSON and then the input, and removes those that make way.
    pub(super) fn save(&self, mut reject: Reject, input: &[u8], notes: &mut Batch) {
        reject.replayable &= input.len() <= MAX_INPUT_BYTES;
        let mut value = serde_json::to_vec(&reject).unwrap_or_default();
        value.push(b'\n');
        value.extend_from_slice(&input[..input.len().min(MAX_INPUT_BYTES)]);

        let saved = &mut *self.saved.lock();
        saved.last_id += 1;
        saved.sizes.insert(saved.last_id, value.len());
        saved.bytes += value.len();
        Notes::set(notes, &key(saved.last_id), Some(&value));
        while saved.sizes.len() > MAX_SAVED || saved.bytes > MAX_SAVED_BYTES {
            let Some((oldest, size)) = saved.sizes.pop_first() else { break };
            saved.bytes -= size;
            Notes::set(notes, &key(oldest), None);
        }
    }

    pub(super) fn remove(&self, id: u64, notes: &mut Batch) {
        let saved = &mut *self.saved.lock();
        saved.bytes -= saved.sizes.remove(&id).unwrap_or(0);
        Notes::set(notes, &key(id), None);
    }

    /// The ids of the saved rejects, oldest first.
    pub fn ids(&self) -> Vec<u64> {
        self.saved.lock().sizes.keys().copied().collect()
    }

    /// `None` if it has made way for others, or is not committed yet.
    pub fn get(&self, id: u64, notes: &Notes) -> Result<Option<Reject>> {
        Ok(notes.get(&key(id))?.and_then(|value| {
            let (json, input) = value.split_at(memchr::memchr(b'\n', &value)? + 1);
            Some(Reject { input: input.to_vec(), ..serde_json::from_slice(json).ok()? })
        }))
    }

    pub(super) fn notice(
        &self,
        source: &str,
        topic: Option<&str>,
        reason: &str,
        rejected: bool,
        count: u64,
        time: Time,
    ) {
        let mut notices = self.notices.lock();
        let is_same = |it: &Notice| it.topic.as_deref() == topic && it.reason == reason && it.source == source;
        let earlier = notices.iter().position(is_same).and_then(|index| notices.remove(index));
        let mut notice = earlier.unwrap_or_else(|| Notice {
            time,
            source: source.into(),
            topic: topic.map(Into::into),
            reason: reason.into(),
            rejected,
            count: 0,
        });
        (notice.time, notice.count) = (time, notice.count + count);
        notices.push_front(notice);
        notices.truncate(MAX_NOTICES);
    }

    /// Newest first.
    pub fn notices(&self) -> Vec<Notice> {
        self.notices.lock().iter().cloned().collect()
    }
}
