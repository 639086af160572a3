//! The subscriber: a client of a broker elsewhere, which stays connected and loses nothing that the broker keeps.
//!
//! It has a socket loop of its own, shared with the listener. A client library would write each acknowledgement
//! alone, end the connection on a message that it finds too large, and let acknowledgements outlive their connection.

mod connection;
mod dial;
mod filters;
mod pace;
mod settings;
mod tls;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use settings::Settings;

use super::link::PacketRoom;
use crate::base::limits::Budget;
use crate::ingest::{Account, Ingest, Intake};
use crate::serve::listener::Shutdown;
use crate::store::{self, Batch};
use crate::table::Notes;
use dial::Dialer;

const CLIENT_ID_KEY: &[u8] = b"mqtt/client-id";
/// The pause before a new attempt doubles between these. It stays short, since the broker's queue is filling.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Subscriber {
    settings: Settings,
    client_id: String,
    ingest: Arc<Ingest>,
    account: Arc<Account>,
    room: PacketRoom,
    shutdown: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    problem: Option<String>,
    /// Of the current connection.
    version: Option<&'static str>,
    connects: u64,
    last_message: Option<Instant>,
}

#[derive(Debug, Serialize)]
pub struct SubscriberStatus {
    pub broker: String,
    pub client_id: String,
    pub topics: Vec<String>,
    pub subscribed: bool,
    /// Why it is not subscribed.
    pub problem: Option<String>,
    pub version: Option<&'static str>,
    pub connects: u64,
    pub seconds_since_message: Option<u64>,
}

impl Subscriber {
    /// Starts a task for each broker. None need be reachable yet.
    pub async fn start_all(
        brokers: Vec<Settings>,
        ingest: &Arc<Ingest>,
        budget: Budget,
        shutdown: &Shutdown,
    ) -> store::Result<Vec<Arc<Subscriber>>> {
        let (room, mut subscribers) = (PacketRoom::new(budget), Vec::new());
        for settings in brokers {
            let client_id = match &settings.client_id {
                Some(chosen) => chosen.clone(),
                None => own_client_id(ingest).await?,
            };
            let subscriber = Arc::new(Subscriber {
                account: ingest.account(&settings.name()),
                settings,
                client_id,
                ingest: ingest.clone(),
                room: room.clone(),
                shutdown: shutdown.requested.clone(),
                state: State { problem: Some("connecting".into()), ..State::default() }.into(),
            });
            shutdown.tasks.spawn(subscriber.clone().run());
            subscribers.push(subscriber);
        }
        Ok(subscribers)
    }

    /// Why messages may be going unseen, if they may.
    pub fn problem(&self) -> Option<String> {
        self.state
            .lock()
            .problem
            .as_ref()
            .map(|problem| format!("not subscribed to {}: {problem}", self.account.source))
    }

    pub fn status(&self) -> SubscriberStatus {
        let state = self.state.lock();
        SubscriberStatus {
            broker: self.settings.name(),
            client_id: self.client_id.clone(),
            topics: self.settings.filters.iter().cloned().collect(),
            subscribed: state.problem.is_none(),
            problem: state.problem.clone(),
            version: state.version,
            connects: state.connects,
            seconds_since_message: state.last_message.map(|time| time.elapsed().as_secs()),
        }
    }

    async fn run(self: Arc<Self>) {
        let (mut dialer, mut pause) = (Dialer::new(&self.settings, &self.client_id), FIRST_PAUSE);
        while let Some(dialed) = self.shutdown.run_until_cancelled(dialer.dial()).await {
            let started = Instant::now();
            let problem = match dialed {
                Ok(line) => connection::run(&self, line).await.to_string(),
                Err(error) => format!("{error:#}"),
            };
            self.state.lock().version = None;
            self.report(Some(problem));
            // Only a connection that lasted starts the pauses afresh, or two daemons with one id would race.
            pause = if started.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            self.shutdown.run_until_cancelled(tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0))).await;
        }
    }

    /// Logs a problem when it starts, changes or ends, and not on each try between.
    fn report(&self, problem: Option<String>) {
        let before = std::mem::replace(&mut self.state.lock().problem, problem.clone());
        match &problem {
            _ if problem == before || self.shutdown.is_cancelled() => {}
            Some(problem) => tracing::warn!("not subscribed to {}: {problem}; will keep trying", self.account.source),
            None => tracing::info!("subscribed to {}", self.account.source),
        }
    }

    fn intake(&self) -> Intake {
        Intake::new(self.ingest.clone(), self.account.clone(), None)
    }
}

/// The data directory's client id, which is made on first use. It is as long as every broker must allow.
async fn own_client_id(ingest: &Arc<Ingest>) -> store::Result<String> {
    let notes = &ingest.database.notes;
    if let Some(known) = notes.get(CLIENT_ID_KEY)? {
        return Ok(String::from_utf8_lossy(&known).into());
    }
    let (client_id, mut batch) = (format!("saltern{:016x}", fastrand::u64(..)), Batch::default());
    Notes::set(&mut batch, CLIENT_ID_KEY, Some(client_id.as_bytes()));
    ingest.commit(notes.table.clone(), batch).await.map(|()| client_id)
}
