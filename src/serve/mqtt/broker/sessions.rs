//! Sessions: a client's subscriptions, and the QoS 2 messages that it has not released.
//!
//! A persistent session changes in the same commit as the messages that change it, and is read back from the notes on
//! every CONNECT. So whether the connection, the commit or the daemon failed, a resent message counts as a duplicate
//! exactly if it was stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Broker;
use super::routes::Subscription;
use super::seats::Seats;
use crate::base::time::{SECOND, Time};
use crate::ingest::Intake;
use crate::serve::mqtt::wire::control::NEVER_EXPIRES;
use crate::store;
use crate::table::Notes;

/// Each is followed by the seat's key. They are apart because the second changes with every QoS 2 message.
const SESSION_PREFIX: &[u8] = b"mqtt/session/";
const UNRELEASED_PREFIX: &[u8] = b"mqtt/unreleased/";

/// The seats that have a session in the notes, each with when it last connected (or 0, if not since the start).
pub struct Sessions {
    last_seen: Mutex<HashMap<Arc<str>, Time>>,
    limit: usize,
}

#[derive(Default)]
pub struct Session {
    /// How long it outlives its connection.
    pub expiry_seconds: u32,
    record: Record,
    unreleased: BTreeSet<u16>,
    record_changed: bool,
    unreleased_changed: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    subscriptions: BTreeMap<String, Subscription>,
    /// Set once the client has left.
    expires: Option<Time>,
}

impl Sessions {
    pub fn load(notes: &Notes, limit: usize) -> store::Result<Sessions> {
        let mut last_seen = HashMap::new();
        notes.for_each(SESSION_PREFIX, |id, _| _ = last_seen.insert(String::from_utf8_lossy(id).into(), 0))?;
        Ok(Sessions { last_seen: last_seen.into(), limit })
    }

    pub fn count(&self) -> usize {
        self.last_seen.lock().len()
    }

    fn remember(&self, seat_key: &Arc<str>, now: Time, seats: &Seats, intake: &mut Intake) {
        let mut last_seen = self.last_seen.lock();
        last_seen.insert(seat_key.clone(), now);
        if last_seen.len() > self.limit {
            // A tenth makes way at once, so that the sorting is rare.
            let mut oldest_first: Vec<_> = last_seen.iter().map(|(id, seen)| (*seen, id.clone())).collect();
            oldest_first.sort_unstable();
            for (_, id) in oldest_first.iter().filter(|(_, id)| !seats.is_taken(id)).take(self.limit / 10) {
                last_seen.remove(id);
                erase(id, intake);
            }
        }
    }

    fn forget(&self, seat_key: &str, intake: &mut Intake) {
        if self.last_seen.lock().remove(seat_key).is_some() {
            erase(seat_key, intake);
        }
    }
}

fn key(prefix: &[u8], seat_key: &str) -> Vec<u8> {
    [prefix, seat_key.as_bytes()].concat()
}

fn erase(seat_key: &str, intake: &mut Intake) {
    intake.note(&key(SESSION_PREFIX, seat_key), None);
    intake.note(&key(UNRELEASED_PREFIX, seat_key), None);
}

impl Session {
    /// The session that the client left behind, unless it has expired. The caller must hold the client's seat.
    pub async fn find(broker: &Broker, seat_key: &Arc<str>) -> store::Result<Option<Session>> {
        if !broker.sessions.last_seen.lock().contains_key(seat_key) {
            return Ok(None);
        }
        let (database, seat_key) = (broker.ingest.database.clone(), seat_key.clone());
        let reading = tokio::task::spawn_blocking(move || Session::read(&database.notes, &seat_key));
        let session = reading.await.unwrap_or(Err(store::Error::Closed))?;
        Ok(session.filter(|session| session.record.expires.is_none_or(|expires| broker.now() < expires)))
    }

    fn read(notes: &Notes, seat_key: &str) -> store::Result<Option<Session>> {
        let record = notes.get(&key(SESSION_PREFIX, seat_key))?.and_then(|json| serde_json::from_slice(&json).ok());
        let ids = notes.get(&key(UNRELEASED_PREFIX, seat_key))?.unwrap_or_default();
        let unreleased = ids.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
        Ok(record.map(|record| Session { record, unreleased, ..Session::default() }))
    }

    /// Goes on with the session that was `found`, or starts a new one in the place of any other.
    pub fn begin(
        found: Option<Session>,
        expiry_seconds: u32,
        broker: &Broker,
        seat_key: &Arc<str>,
        intake: &mut Intake,
    ) -> Session {
        if found.is_none() || expiry_seconds == 0 {
            broker.sessions.forget(seat_key, intake);
        }
        if expiry_seconds > 0 {
            broker.sessions.remember(seat_key, broker.now(), &broker.seats, intake);
        }
        let mut session = found.unwrap_or_else(|| Session { record_changed: true, ..Session::default() });
        session.record_changed |= session.record.expires.take().is_some();
        Session { expiry_seconds, ..session }
    }

    /// Starts the count towards its expiry.
    pub fn end(&mut self, broker: &Broker, seat_key: &str, intake: &mut Intake) {
        match self.expiry_seconds {
            0 => broker.sessions.forget(seat_key, intake),
            NEVER_EXPIRES => {}
            seconds => self.change_record().expires = Some(broker.now().saturating_add(i64::from(seconds) * SECOND)),
        }
        self.save(seat_key, intake);
    }

    /// Adds what has changed to the batch, if the session is persistent, and returns whether anything has.
    ///
    /// If so, that batch must commit before the next save, which would otherwise vouch for messages that it lost.
    pub fn save(&mut self, seat_key: &str, intake: &mut Intake) -> bool {
        if self.expiry_seconds == 0 || !(self.record_changed || self.unreleased_changed) {
            return false;
        }
        if std::mem::take(&mut self.record_changed) {
            intake.note(&key(SESSION_PREFIX, seat_key), serde_json::to_vec(&self.record).ok().as_deref());
        }
        if std::mem::take(&mut self.unreleased_changed) {
            let ids: Vec<u8> = self.unreleased.iter().flat_map(|id| id.to_be_bytes()).collect();
            intake.note(&key(UNRELEASED_PREFIX, seat_key), Some(&ids));
        }
        true
    }

    pub fn subscriptions(&self) -> &BTreeMap<String, Subscription> {
        &self.record.subscriptions
    }

    pub fn subscribe(&mut self, filter: &str, subscription: Subscription) {
        if self.record.subscriptions.get(filter) != Some(&subscription) {
            self.change_record().subscriptions.insert(filter.into(), subscription);
        }
    }

    /// Returns whether there was such a subscription.
    pub fn unsubscribe(&mut self, filter: &str) -> bool {
        self.change_record().subscriptions.remove(filter).is_some()
    }

    /// Whether a QoS 2 message with this packet id has been taken already.
    pub fn holds(&self, packet_id: u16) -> bool {
        self.unreleased.contains(&packet_id)
    }

    pub fn hold(&mut self, packet_id: u16) {
        self.unreleased_changed |= self.unreleased.insert(packet_id);
    }

    pub fn release(&mut self, packet_id: u16) {
        self.unreleased_changed |= self.unreleased.remove(&packet_id);
    }

    fn change_record(&mut self) -> &mut Record {
        self.record_changed = true;
        &mut self.record
    }
}
