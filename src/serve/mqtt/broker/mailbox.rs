//! What waits to be sent to one subscriber. A publisher never waits for it: what does not fit is dropped and counted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Broker;
use crate::base::limits::KIB;
use crate::serve::mqtt::link::Parcel;
use crate::serve::mqtt::wire::{Post, Version};

/// Any mailbox may hold this much, so that stalled subscribers cannot silence the others.
const FREE_BYTES: usize = 4 * KIB;
/// Beyond that it takes from the [`RelayRoom`], in steps of this size.
const STEP_BYTES: usize = 16 * KIB;
/// Retained messages are sent in pages of about this size, as fast as the subscriber takes them, and none is dropped.
const PAGE_BYTES: usize = 16 * KIB;

/// The memory that all mailboxes share.
pub struct RelayRoom {
    bytes: Arc<Semaphore>,
    bytes_per_mailbox: usize,
    dropped: AtomicU64,
}

impl RelayRoom {
    pub fn new(bytes: usize) -> Arc<RelayRoom> {
        let (bytes_per_mailbox, dropped) = (bytes / 8, AtomicU64::new(0));
        Arc::new(RelayRoom { bytes: Arc::new(Semaphore::new(bytes)), bytes_per_mailbox, dropped })
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// Makes room in a parcel, if it can. One that is empty may go beyond a mailbox's share.
    fn extend(&self, parcel: &mut Parcel, len: usize) -> bool {
        let held = FREE_BYTES + parcel.room.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let needed = parcel.bytes.len() + len;
        if needed <= held {
            return true;
        } else if needed > self.bytes_per_mailbox && !parcel.bytes.is_empty() {
            return false;
        }
        let step = (needed - held).next_multiple_of(STEP_BYTES);
        let Ok(more) = self.bytes.clone().try_acquire_many_owned(step as u32) else { return false };
        match &mut parcel.room {
            Some(room) => room.merge(more),
            none => *none = Some(more),
        }
        true
    }
}

pub struct Mailbox {
    version: Version,
    /// The largest that the subscriber takes.
    packet_limit: usize,
    room: Arc<RelayRoom>,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    live: Parcel,
    /// By filter.
    replays: BTreeMap<String, Replay>,
    waker: Option<Waker>,
}

/// The retained messages that a subscription has still to get.
struct Replay {
    subscription_id: Option<u32>,
    after_topic: Option<String>,
}

impl Mailbox {
    pub fn new(version: Version, packet_limit: usize, room: Arc<RelayRoom>) -> Arc<Mailbox> {
        Arc::new(Mailbox { version, packet_limit, room, contents: Mutex::default() })
    }

    pub fn deliver(&self, post: &Post, subscription_ids: &[u32]) {
        let len = post.encoded_len(self.version, subscription_ids);
        let contents = &mut *self.contents.lock();
        if len <= self.packet_limit && self.room.extend(&mut contents.live, len) {
            post.encode(self.version, subscription_ids, &mut contents.live.bytes);
            contents.waker.take().into_iter().for_each(Waker::wake);
        } else {
            self.room.dropped.fetch_add(1, Relaxed);
        }
    }

    /// Only for the subscriber's own task, which therefore needs no waking.
    pub fn start_replay(&self, filter: &str, subscription_id: Option<u32>) {
        self.contents.lock().replays.insert(filter.into(), Replay { subscription_id, after_topic: None });
    }

    pub fn stop_replay(&self, filter: &str) {
        self.contents.lock().replays.remove(filter);
    }

    /// Takes the live messages, and after them a page of retained ones, which are as new as any of those.
    pub fn poll_take(&self, context: &mut Context, broker: &Broker) -> Poll<Parcel> {
        let (mut parcel, replay) = {
            let contents = &mut *self.contents.lock();
            if contents.live.bytes.is_empty() && contents.replays.is_empty() {
                contents.waker.get_or_insert_with(|| context.waker().clone());
                return Poll::Pending;
            }
            (std::mem::take(&mut contents.live), contents.replays.pop_first())
        };
        if let Some((filter, mut replay)) = replay {
            replay.after_topic = self.add_page(&filter, &replay, broker, &mut parcel.bytes);
            if replay.after_topic.is_some() {
                self.contents.lock().replays.insert(filter, replay);
            }
        }
        Poll::Ready(parcel)
    }

    /// Returns the last topic of the page, if it is full.
    fn add_page(&self, filter: &str, replay: &Replay, broker: &Broker, out: &mut Vec<u8>) -> Option<String> {
        let (ids, full) = (replay.subscription_id.as_slice(), out.len() + PAGE_BYTES);
        broker.retained.visit(filter, replay.after_topic.as_deref(), broker.now(), |post| {
            if post.encoded_len(self.version, ids) <= self.packet_limit {
                post.encode(self.version, ids, out);
            } else {
                self.room.dropped.fetch_add(1, Relaxed);
            }
            out.len() < full
        })
    }
}
