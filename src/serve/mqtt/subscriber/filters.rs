//! Keeps the filters of the broker's session equal to those that are configured.
//!
//! A session outlives the daemon, and a broker cannot be asked what it holds. So a note lists every filter that it
//! may hold: one is listed before it is subscribed to, and struck out once the broker has confirmed its removal.

use std::collections::BTreeSet;
use std::num::NonZeroU16;

use rmqtt_codec::v5::{Packet, QoS, RetainHandling, Subscribe, SubscribeAckReason, SubscriptionOptions, Unsubscribe};

use super::Subscriber;
use crate::serve::mqtt::filter;
use crate::serve::mqtt::link::Turn;
use crate::store;

const SUBSCRIBE_ID: NonZeroU16 = NonZeroU16::MIN;
const UNSUBSCRIBE_ID: NonZeroU16 = NonZeroU16::MAX;

pub struct Filters<'a> {
    wanted: &'a BTreeSet<String>,
    key: Vec<u8>,
    /// Those that the broker last refused, to be asked for again.
    refused: Vec<&'a String>,
    /// Those of the SUBSCRIBE that is waiting for its answer.
    asked: Vec<&'a String>,
}

impl<'a> Filters<'a> {
    /// Subscribes to all, even if the session is said to be present, and unsubscribes from what is no longer wanted.
    pub async fn request(subscriber: &'a Subscriber, turn: &mut Turn) -> store::Result<Filters<'a>> {
        let (wanted, database) = (&subscriber.settings.filters, subscriber.ingest.database.clone());
        let key = format!("mqtt/filters/{}/{}", subscriber.settings.name(), subscriber.client_id).into_bytes();
        let mut filters = Filters { wanted, key: key.clone(), refused: Vec::new(), asked: Vec::new() };
        let note = tokio::task::spawn_blocking(move || database.notes.get(&key)).await;
        let note = note.unwrap_or(Err(store::Error::Closed))?.unwrap_or_default();
        let listed: BTreeSet<String> = serde_json::from_slice(&note).unwrap_or_default();
        if !wanted.is_subset(&listed) {
            filters.list(&(wanted | &listed), turn);
        }
        filters.subscribe(wanted.iter().collect(), turn);
        let topic_filters: Vec<_> = listed.difference(wanted).map(|filter| filter.as_str().into()).collect();
        if !topic_filters.is_empty() {
            let user_properties = Vec::new();
            turn.reply(Packet::Unsubscribe(Unsubscribe { packet_id: UNSUBSCRIBE_ID, topic_filters, user_properties }));
        }
        Ok(filters)
    }

    /// Takes a SUBACK, and returns what is wrong, if anything is.
    pub fn subscribed(&mut self, status: &[SubscribeAckReason]) -> Option<String> {
        let answers = std::mem::take(&mut self.asked).into_iter().zip(status);
        let mut refusals = Vec::new();
        for (filter, reason) in answers {
            match reason {
                SubscribeAckReason::GrantedQos1 | SubscribeAckReason::GrantedQos2 => {}
                SubscribeAckReason::GrantedQos0 => {
                    tracing::warn!("the broker grants only QoS 0 for {filter:?}, so an outage will lose messages");
                }
                _ => {
                    self.refused.push(filter);
                    refusals.push(format!("{filter:?} ({reason:?})"));
                }
            }
        }
        (!refusals.is_empty()).then(|| format!("the broker refused {}", refusals.join(", ")))
    }

    /// Takes the UNSUBACK.
    pub fn unsubscribed(&self, turn: &mut Turn) {
        self.list(self.wanted, turn);
    }

    pub fn retry_refused(&mut self, turn: &mut Turn) {
        if !self.refused.is_empty() {
            let refused = std::mem::take(&mut self.refused);
            self.subscribe(refused, turn);
        }
    }

    fn subscribe(&mut self, filters: Vec<&'a String>, turn: &mut Turn) {
        let options = |filter| SubscriptionOptions {
            qos: QoS::AtLeastOnce,
            // Keeps rebirth requests from coming back. A shared subscription may not ask for it.
            no_local: !filter::is_shared(filter),
            // So the flag marks a replay and nothing else.
            retain_as_published: false,
            retain_handling: RetainHandling::AtSubscribeNew,
        };
        let topic_filters = filters.iter().map(|filter| (filter.as_str().into(), options(filter))).collect();
        let user_properties = Vec::new();
        turn.reply(Packet::Subscribe(Subscribe { packet_id: SUBSCRIBE_ID, id: None, topic_filters, user_properties }));
        self.asked = filters;
    }

    fn list(&self, filters: &BTreeSet<String>, turn: &mut Turn) {
        turn.intake.note(&self.key, serde_json::to_vec(filters).ok().as_deref());
    }
}
