//! A will: the message that a client leaves, to be published if it vanishes.

use std::time::Duration;

use rmqtt_codec::types;
use rmqtt_codec::v5::{LastWill, Packet, PublishProperties, QoS};

use crate::serve::listener::{Lease, Room};
use crate::serve::mqtt::wire::{Frame, Publish, Version, control};

/// A larger will needs room, since it is held for as long as the connection.
const FREE_BYTES: usize = 512;

pub struct Will {
    /// As an MQTT 5 PUBLISH, so that it can take the same path as any other message.
    packet: Box<[u8]>,
    delay_seconds: u32,
    _lease: Lease,
}

impl Will {
    /// `None` if there is no room for it.
    pub fn new(will: LastWill, room: &Room) -> Option<Will> {
        let properties = PublishProperties {
            correlation_data: will.correlation_data,
            message_expiry_interval: will.message_expiry_interval,
            content_type: will.content_type,
            user_properties: will.user_properties,
            is_utf8_payload: will.is_utf8_payload.unwrap_or(false),
            response_topic: will.response_topic,
            ..PublishProperties::default()
        };
        let publish = types::Publish {
            dup: false,
            retain: will.retain,
            qos: QoS::AtMostOnce,
            topic: will.topic,
            packet_id: None,
            payload: will.message,
            properties: Some(properties),
        };
        let mut packet = Vec::new();
        control::encode(Packet::Publish(Box::new(publish)), Version::V5, &mut packet);
        let _lease = room.lease(packet.len().saturating_sub(FREE_BYTES))?;
        Some(Will { packet: packet.into(), delay_seconds: will.will_delay_interval_sec.unwrap_or(0), _lease })
    }

    /// How long the client has to come back. The end of its session cuts that short.
    pub fn delay(&self, session_expiry_seconds: u32) -> Duration {
        Duration::from_secs(self.delay_seconds.min(session_expiry_seconds).into())
    }

    pub fn publish(&self) -> Option<Publish<'_>> {
        Publish::parse(Frame::whole(&self.packet)?, Version::V5).ok()
    }
}
