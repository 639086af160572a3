//! Retained messages: all of them in memory, and those that hold no secret in the notes too.

use std::collections::BTreeMap;
use std::ops::Bound;

use parking_lot::Mutex;

use crate::base::time::{SECOND, Time};
use crate::ingest::Intake;
use crate::serve::mqtt::filter;
use crate::serve::mqtt::wire::{Post, Properties};
use crate::store;
use crate::table::Notes;

/// It is followed by the topic.
const PREFIX: &[u8] = b"mqtt/retained/";
/// What a message costs beside its topic and record.
const BYTES_PER_MESSAGE: usize = 128;
const NEVER: Time = Time::MAX;

pub struct Retained(Mutex<Messages>);

#[derive(Default)]
struct Messages {
    by_topic: BTreeMap<Box<str>, Kept>,
    bytes: usize,
    max_bytes: usize,
    refused: u64,
}

struct Kept {
    /// When it expires (i64), the size of its properties (u32), both big-endian, the properties and the payload.
    record: Box<[u8]>,
    is_in_notes: bool,
}

impl Retained {
    pub fn load(notes: &Notes, max_bytes: usize) -> store::Result<Retained> {
        let mut messages = Messages { max_bytes, ..Messages::default() };
        notes.for_each(PREFIX, |topic, record| {
            // Even beyond a budget that has shrunk: a note that is not known here could never be replaced.
            messages.insert(String::from_utf8_lossy(topic).into(), Kept { record: record.into(), is_in_notes: true });
        })?;
        Ok(Retained(messages.into()))
    }

    /// How many messages there are, and how many there was no room for.
    pub fn counts(&self) -> (usize, u64) {
        let messages = self.0.lock();
        (messages.by_topic.len(), messages.refused)
    }

    /// Replaces the topic's message. If the new one is empty, or there is no room for it, the topic is left with none.
    pub fn set(&self, post: &Post, may_be_secret: bool, now: impl FnOnce() -> Time, intake: &mut Intake) {
        let expires = post.properties.expiry_seconds.map(|it| now().saturating_add(i64::from(it) * SECOND));
        let kept = Kept::new(post, expires.unwrap_or(NEVER), !may_be_secret);

        let messages = &mut *self.0.lock();
        let (topic, was_in_notes) = messages.remove(post.topic).unwrap_or_else(|| (post.topic.into(), false));
        let has_room = messages.bytes + kept.cost(&topic) <= messages.max_bytes;
        messages.refused += u64::from(!has_room && !post.payload.is_empty());
        let kept = Some(kept).filter(|_| has_room && !post.payload.is_empty());
        let record = kept.as_ref().filter(|kept| kept.is_in_notes).map(|kept| &*kept.record);
        if was_in_notes || record.is_some() {
            intake.note(&[PREFIX, topic.as_bytes()].concat(), record);
        }
        if let Some(kept) = kept {
            messages.insert(topic, kept);
        }
    }

    /// Passes the messages that match to `visit`, in order of topic, until it returns false: and then, their last topic.
    pub fn visit(
        &self,
        filter: &str,
        after_topic: Option<&str>,
        now: Time,
        mut visit: impl FnMut(&Post) -> bool,
    ) -> Option<String> {
        let (messages, prefix) = (self.0.lock(), filter::prefix(filter));
        let start = after_topic.map_or(Bound::Included(prefix), Bound::Excluded);
        let candidates = messages.by_topic.range::<str, _>((start, Bound::Unbounded));
        candidates
            .take_while(|(topic, _)| topic.starts_with(prefix))
            .filter(|(topic, _)| filter::matches(filter, topic))
            .filter_map(|(topic, kept)| kept.post(topic, now))
            .find(|post| !visit(post))
            .map(|post| post.topic.into())
    }
}

impl Messages {
    fn insert(&mut self, topic: Box<str>, kept: Kept) {
        self.bytes += kept.cost(&topic);
        self.by_topic.insert(topic, kept);
    }

    /// Returns the topic, and whether its message is in the notes.
    fn remove(&mut self, topic: &str) -> Option<(Box<str>, bool)> {
        let (topic, kept) = self.by_topic.remove_entry(topic)?;
        self.bytes -= kept.cost(&topic);
        Some((topic, kept.is_in_notes))
    }
}

impl Kept {
    fn new(post: &Post, expires: Time, is_in_notes: bool) -> Kept {
        let properties = post.properties.bytes;
        let record = [&expires.to_be_bytes()[..], &(properties.len() as u32).to_be_bytes(), properties, post.payload];
        Kept { record: record.concat().into(), is_in_notes }
    }

    fn cost(&self, topic: &str) -> usize {
        BYTES_PER_MESSAGE + topic.len() + self.record.len()
    }

    /// `None` if it has expired.
    fn post<'a>(&'a self, topic: &'a str, now: Time) -> Option<Post<'a>> {
        let (expires, rest) = self.record.split_first_chunk()?;
        let (properties_len, rest) = rest.split_first_chunk()?;
        let (bytes, payload) = rest.split_at_checked(u32::from_be_bytes(*properties_len) as usize)?;
        let expires = Time::from_be_bytes(*expires);
        let seconds_left = (expires.saturating_sub(now) / SECOND).clamp(0, u32::MAX.into()) as u32;
        let properties =
            Properties { bytes, expiry_seconds: (expires != NEVER).then_some(seconds_left), topic_alias: None };
        (now < expires).then_some(Post { topic, payload, retain: true, properties })
    }
}
