//! PUBLISH and its acknowledgements, with no allocation or copy.

use std::fmt;

use rmqtt_codec::error::DecodeError;

use super::{Frame, Version, put_varint, split_varint, varint_len};
use crate::base::limits::TOPIC_BYTES;

const PUBLISH: u8 = 0x30;
const PUBACK: u8 = 0x40;
const PUBREC: u8 = 0x50;

const PAYLOAD_FORMAT: u8 = 0x01;
const MESSAGE_EXPIRY: u8 = 0x02;
const CONTENT_TYPE: u8 = 0x03;
const RESPONSE_TOPIC: u8 = 0x08;
const CORRELATION_DATA: u8 = 0x09;
const SUBSCRIPTION_ID: u8 = 0x0b;
const TOPIC_ALIAS: u8 = 0x23;
const USER_PROPERTY: u8 = 0x26;

/// A PUBLISH that has been read far enough to be acknowledged, whatever else is wrong with it.
#[derive(Clone, Copy)]
pub struct Publish<'a> {
    pub qos: u8,
    /// Zero at QoS 0.
    pub id: u16,
    pub topic: &'a [u8],
    pub payload: &'a [u8],
    pub retain: bool,
    pub properties: Properties<'a>,
    flaw: Option<Refusal>,
}

/// A sound message, apart from the packet that brings or takes it.
#[derive(Clone, Copy, Default)]
pub struct Post<'a> {
    pub topic: &'a str,
    pub payload: &'a [u8],
    pub retain: bool,
    pub properties: Properties<'a>,
}

/// MQTT 5's.
#[derive(Clone, Copy, Default)]
pub struct Properties<'a> {
    /// All of them, as they were sent.
    pub bytes: &'a [u8],
    pub topic_alias: Option<u16>,
    pub expiry_seconds: Option<u32>,
}

/// Why a message is not even decoded. It is still acknowledged, since its sender would otherwise repeat it for ever.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Oversize(usize),
    Topic,
    Properties,
    NotAuthorized,
}

impl<'a> Publish<'a> {
    #[inline]
    pub fn parse(frame: Frame<'a>, version: Version) -> Result<Publish<'a>, DecodeError> {
        let (qos, retain) = (frame.bytes[0] >> 1 & 3, frame.bytes[0] & 1 == 1);
        let (topic, rest) = split_string(frame.body()).ok_or(DecodeError::InvalidLength)?;
        let (id, rest) = match qos {
            0 => (0, rest),
            1 | 2 => split_u16(rest).filter(|(id, _)| *id != 0).ok_or(DecodeError::PacketIdRequired)?,
            _ => return Err(DecodeError::MalformedPacket),
        };
        let content = if version == Version::V5 { split_properties(rest) } else { Some((Properties::default(), rest)) };
        let flaw = if frame.packet_len() > frame.bytes.len() {
            Some(Refusal::Oversize(frame.packet_len()))
        } else {
            content.is_none().then_some(Refusal::Properties)
        };
        let (properties, payload) = content.unwrap_or_default();
        Ok(Publish { qos, id, topic, payload, retain, properties, flaw })
    }

    pub fn with_topic(self, topic: &'a [u8]) -> Publish<'a> {
        Publish { topic, ..self }
    }

    #[inline]
    pub fn post(&self) -> Result<Post<'a>, Refusal> {
        let Publish { topic, payload, retain, properties, flaw, .. } = *self;
        flaw.map_or(Ok(()), Err)?;
        let is_name = (1..=TOPIC_BYTES).contains(&topic.len()) && memchr::memchr3(b'+', b'#', 0, topic).is_none();
        let topic = str::from_utf8(topic).ok().filter(|_| is_name).ok_or(Refusal::Topic)?;
        Ok(Post { topic, payload, retain, properties })
    }

    /// Writes the PUBACK or PUBREC, if one is due. Only MQTT 5 can name a `refusal`.
    #[inline]
    pub fn acknowledge(&self, refusal: Option<Refusal>, out: &mut Vec<u8>) {
        let (kind, [high, low]) = (if self.qos == 1 { PUBACK } else { PUBREC }, self.id.to_be_bytes());
        match refusal {
            _ if self.qos == 0 => {}
            None => out.extend_from_slice(&[kind, 2, high, low]),
            Some(refusal) => out.extend_from_slice(&[kind, 3, high, low, refusal.reason_code()]),
        }
    }
}

impl Post<'_> {
    /// The size of what [`Post::encode`] writes.
    pub fn encoded_len(&self, version: Version, subscription_ids: &[u32]) -> usize {
        let body_len = self.body_len(version, subscription_ids);
        1 + varint_len(body_len) + body_len
    }

    /// Writes it as a PUBLISH at QoS 0.
    pub fn encode(&self, version: Version, subscription_ids: &[u32], out: &mut Vec<u8>) {
        out.push(PUBLISH | u8::from(self.retain));
        put_varint(out, self.body_len(version, subscription_ids));
        out.extend_from_slice(&(self.topic.len() as u16).to_be_bytes());
        out.extend_from_slice(self.topic.as_bytes());
        if version == Version::V5 {
            put_varint(out, self.properties.encoded_len(subscription_ids));
            self.properties.encode(subscription_ids, out);
        }
        out.extend_from_slice(self.payload);
    }

    fn body_len(&self, version: Version, subscription_ids: &[u32]) -> usize {
        let properties_len = (version == Version::V5).then(|| self.properties.encoded_len(subscription_ids));
        2 + self.topic.len() + properties_len.map_or(0, |len| varint_len(len) + len) + self.payload.len()
    }
}

impl<'a> Properties<'a> {
    /// Those that go from publisher to subscriber unchanged.
    fn passed_on(&self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.bytes;
        let all = std::iter::from_fn(move || rest.split_off(..property_len(rest)?));
        all.filter(|property| !matches!(property[0], TOPIC_ALIAS | MESSAGE_EXPIRY | SUBSCRIPTION_ID))
    }

    fn encoded_len(&self, subscription_ids: &[u32]) -> usize {
        let ids_len: usize = subscription_ids.iter().map(|id| 1 + varint_len(*id as usize)).sum();
        self.passed_on().map(<[u8]>::len).sum::<usize>() + self.expiry_seconds.map_or(0, |_| 5) + ids_len
    }

    fn encode(&self, subscription_ids: &[u32], out: &mut Vec<u8>) {
        self.passed_on().for_each(|property| out.extend_from_slice(property));
        if let Some(seconds) = self.expiry_seconds {
            out.push(MESSAGE_EXPIRY);
            out.extend_from_slice(&seconds.max(1).to_be_bytes());
        }
        for id in subscription_ids {
            out.push(SUBSCRIPTION_ID);
            put_varint(out, *id as usize);
        }
    }
}

impl Refusal {
    /// "Quota exceeded", "topic name invalid", "unspecified error" and "not authorized".
    fn reason_code(self) -> u8 {
        match self {
            Refusal::Oversize(_) => 0x97,
            Refusal::Topic => 0x90,
            Refusal::Properties => 0x80,
            Refusal::NotAuthorized => 0x87,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Refusal::Oversize(bytes) => write!(f, "the message is too large to read: {bytes} bytes"),
            Refusal::Topic => write!(f, "the topic must be 1 to {TOPIC_BYTES} bytes of UTF-8 without +, # or NUL"),
            Refusal::Properties => write!(f, "the message's MQTT 5 properties are damaged"),
            Refusal::NotAuthorized => write!(f, "the user may not publish to this topic"),
        }
    }
}

/// It is strict, because a subscriber would hang up on a bad property that was passed on.
#[inline]
fn split_properties(bytes: &[u8]) -> Option<(Properties<'_>, &[u8])> {
    let (len, rest) = split_varint(bytes)?;
    let (mut unread, payload) = rest.split_at_checked(len)?;
    let mut properties = Properties { bytes: unread, ..Properties::default() };
    let mut ids_seen = 0_u64;
    while !unread.is_empty() {
        let property = unread.split_off(..property_len(unread)?)?;
        if ids_seen & 1 << property[0] != 0 && !matches!(property[0], USER_PROPERTY | SUBSCRIPTION_ID) {
            return None;
        }
        ids_seen |= 1 << property[0];
        match *property {
            [PAYLOAD_FORMAT, 2..=u8::MAX] => return None,
            [TOPIC_ALIAS, high, low] => properties.topic_alias = Some(u16::from_be_bytes([high, low])),
            [MESSAGE_EXPIRY, a, b, c, d] => properties.expiry_seconds = Some(u32::from_be_bytes([a, b, c, d])),
            _ => {}
        }
    }
    Some((properties, payload))
}

/// The size of the first property, if it is sound and belongs in a PUBLISH.
fn property_len(bytes: &[u8]) -> Option<usize> {
    let after_text = |bytes| {
        let (text, rest) = split_string(bytes)?;
        (str::from_utf8(text).is_ok() && !text.contains(&0)).then_some(rest)
    };
    let (id, value) = bytes.split_first()?;
    let rest = match *id {
        PAYLOAD_FORMAT => value.get(1..)?,
        TOPIC_ALIAS => value.get(2..)?,
        MESSAGE_EXPIRY => value.get(4..)?,
        SUBSCRIPTION_ID => split_varint(value)?.1,
        CORRELATION_DATA => split_string(value)?.1,
        CONTENT_TYPE | RESPONSE_TOPIC => after_text(value)?,
        USER_PROPERTY => after_text(after_text(value)?)?,
        _ => return None,
    };
    Some(bytes.len() - rest.len())
}

#[inline]
fn split_u16(bytes: &[u8]) -> Option<(u16, &[u8])> {
    bytes.split_first_chunk().map(|(number, rest)| (u16::from_be_bytes(*number), rest))
}

#[inline]
fn split_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = split_u16(bytes)?;
    rest.split_at_checked(len.into())
}
