//! Sparkplug B: births declare metrics, data messages update them by alias, and deaths end a session.
//!
//! One node's messages must be decoded in the order they came, since each birth changes the meaning of what follows.

mod aliases;
mod metrics;
#[cfg(test)]
mod tests;
mod wire;

pub use aliases::Aliases;
use metrics::Metrics;
use prost::Message;
use wire::{Metric, MetricValue, Payload};

use super::Sink;
use super::clock::Stamp;
use super::document::{Document, Item, Node, Span};
use crate::base::time::{MILLISECOND, Time};

/// The field that births set and deaths clear.
const ONLINE: &str = "_online";
const REBIRTH: &str = "Node Control/Rebirth";
const COMPRESSED: &str = "SPBV1.0_COMPRESSED";

/// What a message asks for beyond storing its readings.
#[derive(Debug, Default)]
pub struct Effects {
    /// Entries of [`Aliases`] that were set, or removed.
    pub changes: Vec<(String, Option<Vec<u8>>)>,
    /// The topic and payload of a rebirth request.
    pub request: Option<(String, Vec<u8>)>,
    /// The death topics of the devices that went down with their node.
    pub implied_deaths: Vec<String>,
}

/// `namespace/group/kind/node`, then `/device` for a device's messages.
struct Topic<'a> {
    namespace: &'a str,
    group: &'a str,
    kind: &'a str,
    node: &'a str,
    device: Option<&'a str>,
}

impl<'a> Topic<'a> {
    fn parse(topic: &'a str) -> Option<Topic<'a>> {
        let mut levels = topic.splitn(5, '/');
        let mut next = || levels.next();
        Some(Topic { namespace: next()?, group: next()?, kind: next()?, node: next()?, device: next() })
    }

    fn node_key(&self) -> String {
        format!("{}/{}", self.group, self.node)
    }

    fn key(&self) -> String {
        self.device.map_or_else(|| self.node_key(), |device| format!("{}/{}/{device}", self.group, self.node))
    }
}

pub struct Session<'a, S> {
    pub document: &'a mut Document,
    pub aliases: &'a Aliases,
    pub arrival: Time,
    /// A replay may be older than the birth that is known, so it changes nothing and asks for nothing.
    pub retained: bool,
    pub sink: &'a mut S,
}

impl<S: Sink> Session<'_, S> {
    pub fn read(&mut self, topic: &str, payload: &[u8]) -> Result<Effects, String> {
        let topic = Topic::parse(topic).ok_or("the topic is not namespace/group/type/node[/device]")?;
        let payload = Payload::decode(payload).map_err(|error| format!("damaged Sparkplug payload: {error}"))?;
        if payload.uuid.as_deref() == Some(COMPRESSED) {
            return Err("compressed Sparkplug payloads are not read: turn compression off at the node".into());
        }
        match (topic.kind, topic.device) {
            ("NBIRTH", None) | ("DBIRTH", Some(_)) => Ok(self.birth(&topic, &payload)),
            ("NDATA", None) | ("DDATA", Some(_)) => Ok(self.data(&topic, &payload)),
            ("NDEATH", None) | ("DDEATH", Some(_)) => Ok(self.death(&topic, &payload)),
            _ => Err("the topic is not that of a Sparkplug birth, data or death".into()),
        }
    }

    fn birth(&mut self, topic: &Topic, payload: &Payload) -> Effects {
        let mut metrics = Metrics::read(self.document, payload, None, self.arrival);
        metrics.deliver(self.sink);
        let birth = metrics.declared;
        self.set_online(true);
        let mut effects = Effects::default();
        if self.retained {
            return effects;
        }
        if topic.device.is_none() {
            // A node's birth starts a session, in which its devices' aliases may all be different.
            for device in self.aliases.devices(&topic.node_key()) {
                self.aliases.remove(&device);
                effects.changes.push((device, None));
            }
        }
        let (key, encoded) = (topic.key(), birth.encode_to_vec());
        let inserted = self.aliases.insert(&key, birth).inspect_err(|reason| self.sink.reject(reason));
        effects.changes.push((key, inserted.ok().map(|()| encoded)));
        effects
    }

    fn data(&mut self, topic: &Topic, payload: &Payload) -> Effects {
        let known = self.aliases.get(&topic.key());
        let mut metrics = Metrics::read(self.document, payload, known.as_deref(), self.arrival);
        metrics.deliver(self.sink);
        let asks = metrics.needs_birth && !self.retained && self.aliases.may_ask(&topic.node_key(), self.arrival);
        Effects { request: asks.then(|| rebirth_request(topic, self.arrival)), ..Effects::default() }
    }

    /// Births are kept after a death, for the data that was on its way.
    fn death(&mut self, topic: &Topic, payload: &Payload) -> Effects {
        let mut effects = Effects::default();
        if topic.device.is_none() {
            let node = topic.node_key();
            let ended = Metrics::read(self.document, payload, None, self.arrival).declared.session;
            let current = self.aliases.get(&node).and_then(|birth| birth.session);
            if ended.zip(current).is_some_and(|(ended, current)| ended != current) {
                self.sink.ignore("the death of an earlier Sparkplug session: its bdSeq is not that of the last birth");
                return effects;
            }
            let death_topic =
                |key: &String| format!("{}/{}/DDEATH{}", topic.namespace, topic.group, &key[topic.group.len()..]);
            effects.implied_deaths = self.aliases.devices(&node).iter().map(death_topic).collect();
        }
        self.set_online(false);
        effects
    }

    /// Dated by arrival: a node's death is its will, written when it connected, and births must be on the same clock.
    fn set_online(&mut self, online: bool) {
        self.document.clear();
        let field = Node::leaf(self.document.add(ONLINE), Span::default(), Item::Bool(online));
        self.document.fields.push(field);
        self.sink.reading(self.document, Stamp::Absent, Span::default());
    }
}

fn rebirth_request(topic: &Topic, now: Time) -> (String, Vec<u8>) {
    let timestamp = u64::try_from(now / MILLISECOND).ok();
    let metric = Metric {
        name: Some(REBIRTH.into()),
        timestamp,
        datatype: Some(wire::BOOLEAN),
        value: Some(MetricValue::Boolean(true)),
        ..Metric::default()
    };
    let payload = Payload { timestamp, metrics: vec![metric.encode_to_vec()], uuid: None };
    (format!("{}/{}/NCMD/{}", topic.namespace, topic.group, topic.node), payload.encode_to_vec())
}
