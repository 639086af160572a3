//! MQTT from both ends: a [`broker`] that devices connect to, and a [`subscriber`] to brokers elsewhere.
//!
//! Both run on a `Link`, which holds each acknowledgement back until its message is durable.

pub mod broker;
mod ending;
mod filter;
mod link;
pub mod subscriber;
mod wire;

use std::sync::Arc;

use broker::Broker;
use subscriber::Subscriber;

/// The parts that a daemon runs, for whoever reports on them.
pub struct Mqtt {
    pub broker: Option<Arc<Broker>>,
    pub subscribers: Vec<Arc<Subscriber>>,
}
