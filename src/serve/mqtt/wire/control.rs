//! Every packet but PUBLISH, in the shape that MQTT 5 gives it, so that nothing above this file has two cases.

use std::num::NonZeroU16;

use bytes::BytesMut;
use rmqtt_codec::error::DecodeError;
use rmqtt_codec::v3::{self, SubscribeReturnCode};
use rmqtt_codec::v5::{self, ConnectAckReason, Packet, QoS, SubscribeAckReason};
use tokio_util::codec::{Decoder, Encoder};

use super::{Frame, Version};
use crate::base::limits::MQTT_CONTROL_BYTES;

/// The session expiry that is MQTT 3's "clean session = 0".
pub const NEVER_EXPIRES: u32 = u32::MAX;

const CONNACK_CODES: [(v3::ConnectAckReason, ConnectAckReason); 6] = [
    (v3::ConnectAckReason::ConnectionAccepted, ConnectAckReason::Success),
    (v3::ConnectAckReason::UnacceptableProtocolVersion, ConnectAckReason::UnsupportedProtocolVersion),
    (v3::ConnectAckReason::IdentifierRejected, ConnectAckReason::ClientIdentifierNotValid),
    (v3::ConnectAckReason::ServiceUnavailable, ConnectAckReason::ServerUnavailable),
    (v3::ConnectAckReason::BadUserNameOrPassword, ConnectAckReason::BadUserNameOrPassword),
    (v3::ConnectAckReason::NotAuthorized, ConnectAckReason::NotAuthorized),
];

/// The version that a CONNECT asks for. An unknown one is refused as in MQTT 3.
pub fn version_of(connect: &[u8]) -> Version {
    let is_v5 = Frame::whole(connect).is_some_and(|frame| frame.body().starts_with(b"\0\x04MQTT\x05"));
    if is_v5 { Version::V5 } else { Version::V3 }
}

pub fn decode(packet: &[u8], version: Version) -> Result<Packet, DecodeError> {
    let (mut bytes, limit) = (BytesMut::from(packet), MQTT_CONTROL_BYTES as u32);
    let packet = match version {
        Version::V3 => v3::Codec::new(limit).decode(&mut bytes)?.and_then(|(packet, _)| from_v3(packet)),
        Version::V5 => v5::Codec::new(limit, 0).decode(&mut bytes)?.map(|(packet, _)| packet),
    };
    packet.ok_or(DecodeError::UnsupportedPacketType)
}

/// Writes nothing if the version has no such packet.
pub fn encode(packet: Packet, version: Version, out: &mut Vec<u8>) {
    let mut bytes = BytesMut::new();
    let encoded = match version {
        Version::V3 => to_v3(packet).map_or(Ok(()), |packet| v3::Codec::default().encode(packet, &mut bytes)),
        Version::V5 => v5::Codec::default().encode(packet, &mut bytes),
    };
    match encoded {
        Ok(()) => out.extend_from_slice(&bytes),
        Err(error) => tracing::error!(%error, "cannot encode an MQTT packet"),
    }
}

/// The body of a PUBREL or PUBCOMP.
pub fn release(packet_id: NonZeroU16) -> v5::PublishAck2 {
    let reason_code = v5::PublishAck2Reason::Success;
    v5::PublishAck2 { packet_id, reason_code, properties: Vec::new(), reason_string: None }
}

pub fn subscribe_ack(packet_id: NonZeroU16, status: Vec<SubscribeAckReason>) -> Packet {
    Packet::SubscribeAck(v5::SubscribeAck { packet_id, status, properties: Vec::new(), reason_string: None })
}

pub fn unsubscribe_ack(packet_id: NonZeroU16, status: Vec<v5::UnsubscribeAckReason>) -> Packet {
    Packet::UnsubscribeAck(v5::UnsubscribeAck { packet_id, status, properties: Vec::new(), reason_string: None })
}

/// `None` for the answers to a PUBLISH above QoS 0, since none is ever sent.
fn from_v3(packet: v3::Packet) -> Option<Packet> {
    Some(match packet {
        v3::Packet::Connect(connect) => connect_from_v3(*connect).into(),
        v3::Packet::ConnectAck(v3::ConnectAck { return_code, session_present }) => {
            let known = CONNACK_CODES.iter().find(|(code, _)| *code == return_code);
            let reason_code = known.map_or(ConnectAckReason::UnspecifiedError, |(_, code)| *code);
            v5::ConnectAck { reason_code, session_present, ..Default::default() }.into()
        }
        v3::Packet::PublishRelease { packet_id } => Packet::PublishRelease(release(packet_id)),
        v3::Packet::Subscribe { packet_id, topic_filters } => {
            let options = |qos| v5::SubscriptionOptions { qos, ..Default::default() };
            let topic_filters = topic_filters.into_iter().map(|(filter, qos)| (filter, options(qos))).collect();
            Packet::Subscribe(v5::Subscribe { packet_id, topic_filters, id: None, user_properties: Vec::new() })
        }
        v3::Packet::SubscribeAck { packet_id, status } => {
            let reason = |code| match code {
                SubscribeReturnCode::Success(QoS::AtMostOnce) => SubscribeAckReason::GrantedQos0,
                SubscribeReturnCode::Success(QoS::AtLeastOnce) => SubscribeAckReason::GrantedQos1,
                SubscribeReturnCode::Success(QoS::ExactlyOnce) => SubscribeAckReason::GrantedQos2,
                SubscribeReturnCode::Failure => SubscribeAckReason::UnspecifiedError,
            };
            subscribe_ack(packet_id, status.into_iter().map(reason).collect())
        }
        v3::Packet::Unsubscribe { packet_id, topic_filters } => {
            Packet::Unsubscribe(v5::Unsubscribe { packet_id, topic_filters, user_properties: Vec::new() })
        }
        v3::Packet::UnsubscribeAck { packet_id } => unsubscribe_ack(packet_id, Vec::new()),
        v3::Packet::PingRequest => Packet::PingRequest,
        v3::Packet::PingResponse => Packet::PingResponse,
        v3::Packet::Disconnect => Packet::Disconnect(v5::Disconnect::default()),
        _ => return None,
    })
}

fn connect_from_v3(connect: v3::Connect) -> v5::Connect {
    let v3::Connect { clean_session, keep_alive, last_will, client_id, username, password, .. } = connect;
    let last_will = last_will.map(|v3::LastWill { qos, retain, topic, message }| v5::LastWill {
        qos,
        retain,
        topic,
        message,
        will_delay_interval_sec: None,
        correlation_data: None,
        message_expiry_interval: None,
        content_type: None,
        user_properties: Vec::new(),
        is_utf8_payload: None,
        response_topic: None,
    });
    v5::Connect {
        clean_start: clean_session,
        session_expiry_interval_secs: if clean_session { 0 } else { NEVER_EXPIRES },
        keep_alive,
        last_will,
        client_id,
        username,
        password,
        ..Default::default()
    }
}

fn to_v3(packet: Packet) -> Option<v3::Packet> {
    Some(match packet {
        Packet::Connect(connect) => {
            let v5::Connect { clean_start: clean_session, keep_alive, client_id, username, password, .. } = *connect;
            v3::Connect { clean_session, keep_alive, client_id, username, password, ..Default::default() }.into()
        }
        Packet::ConnectAck(ack) => {
            let known = CONNACK_CODES.iter().find(|(_, code)| *code == ack.reason_code);
            let return_code = known.map_or(v3::ConnectAckReason::ServiceUnavailable, |(code, _)| *code);
            v3::Packet::ConnectAck(v3::ConnectAck { return_code, session_present: ack.session_present })
        }
        Packet::PublishComplete(ack) => v3::Packet::PublishComplete { packet_id: ack.packet_id },
        Packet::Subscribe(v5::Subscribe { packet_id, topic_filters, .. }) => {
            let topic_filters = topic_filters.into_iter().map(|(filter, options)| (filter, options.qos)).collect();
            v3::Packet::Subscribe { packet_id, topic_filters }
        }
        Packet::SubscribeAck(v5::SubscribeAck { packet_id, status, .. }) => {
            let code = |reason| {
                QoS::try_from(u8::from(reason)).map_or(SubscribeReturnCode::Failure, SubscribeReturnCode::Success)
            };
            v3::Packet::SubscribeAck { packet_id, status: status.into_iter().map(code).collect() }
        }
        Packet::Unsubscribe(v5::Unsubscribe { packet_id, topic_filters, .. }) => {
            v3::Packet::Unsubscribe { packet_id, topic_filters }
        }
        Packet::UnsubscribeAck(ack) => v3::Packet::UnsubscribeAck { packet_id: ack.packet_id },
        Packet::PingRequest => v3::Packet::PingRequest,
        Packet::PingResponse => v3::Packet::PingResponse,
        // In MQTT 3 only a client says so, and only of an orderly end.
        Packet::Disconnect(it) if it.reason_code == v5::DisconnectReasonCode::NormalDisconnection => {
            v3::Packet::Disconnect
        }
        _ => return None,
    })
}
