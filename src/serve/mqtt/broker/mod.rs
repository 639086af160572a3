//! The listener: enough of a broker that devices, and those who watch them, need no other.
//!
//! Every message is stored, and relayed at QoS 0 to whoever is subscribed and connected at that moment.

mod client;
mod connection;
mod mailbox;
mod retained;
mod routes;
mod seats;
mod sessions;
mod websocket;
mod will;

use std::sync::Arc;

use parking_lot::RwLock;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::link::PacketRoom;
use crate::base::limits::Budget;
use crate::base::time::Time;
use crate::ingest::{Account, Ingest};
use crate::serve::listener::{Entrance, Listener, Room, Shutdown};
use crate::store;
use mailbox::RelayRoom;
use retained::Retained;
use routes::Routes;
use seats::Seats;
use sessions::Sessions;

pub struct Broker {
    ingest: Arc<Ingest>,
    account: Arc<Account>,
    entrance: Arc<Entrance>,
    shutdown: CancellationToken,
    seats: Seats,
    sessions: Sessions,
    routes: RwLock<Routes>,
    retained: Retained,
    packet_room: PacketRoom,
    will_room: Room,
    relay_room: Arc<RelayRoom>,
}

#[derive(Debug, Serialize)]
pub struct BrokerStatus {
    pub connections: usize,
    /// Because there were too many.
    pub connections_refused: u64,
    pub persistent_sessions: usize,
    pub subscriptions: usize,
    /// Messages that a subscriber was too slow for, or that were too large for it.
    pub relays_dropped: u64,
    pub retained: usize,
    /// Messages that were stored and relayed, but that there was no room to retain.
    pub retained_refused: u64,
}

impl Broker {
    /// Reads back the retained messages and sessions, and serves until shutdown.
    pub fn serve(
        listener: Listener,
        ingest: Arc<Ingest>,
        budget: Budget,
        shutdown: &Shutdown,
    ) -> store::Result<Arc<Broker>> {
        let broker = Arc::new(Broker {
            account: ingest.account("mqtt"),
            entrance: listener.entrance.clone(),
            shutdown: shutdown.requested.clone(),
            seats: Seats::default(),
            sessions: Sessions::load(&ingest.database.notes, budget.mqtt_sessions())?,
            routes: Routes::new(budget.mqtt_subscriptions()).into(),
            retained: Retained::load(&ingest.database.notes, budget.mqtt_retained())?,
            packet_room: PacketRoom::new(budget),
            will_room: Room::new(budget.mqtt_wills()),
            relay_room: RelayRoom::new(budget.mqtt_relay()),
            ingest,
        });
        let shared = broker.clone();
        listener.serve(shutdown, move |stream, visitor| {
            let broker = shared.clone();
            async move { connection::serve(&broker, stream, &visitor).await }
        });
        Ok(broker)
    }

    pub fn status(&self) -> BrokerStatus {
        let (retained, retained_refused) = self.retained.counts();
        let subscriptions = self.routes.read().count();
        BrokerStatus {
            connections: self.seats.count(),
            connections_refused: self.entrance.refused.count(),
            persistent_sessions: self.sessions.count(),
            subscriptions,
            relays_dropped: self.relay_room.dropped(),
            retained,
            retained_refused,
        }
    }

    fn now(&self) -> Time {
        self.ingest.database.store.time().now()
    }
}
