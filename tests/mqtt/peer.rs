//! The other end of a connection, and its packets. It shares no code with what it tests.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::common::Daemon;

pub const PUBACK: u8 = 0x40;
pub const PUBREC: u8 = 0x50;
pub const PUBREL: u8 = 0x62;
pub const PUBCOMP: u8 = 0x70;
pub const PINGREQ: &[u8] = &[0xc0, 0];
pub const PINGRESP: &[u8] = &[0xd0, 0];
pub const DISCONNECT: &[u8] = &[0xe0, 0];

pub fn packet(first_byte: u8, parts: &[&[u8]]) -> Vec<u8> {
    let (body, mut bytes) = (parts.concat(), vec![first_byte]);
    let mut len = body.len();
    while len > 127 {
        bytes.push(len as u8 | 128);
        len /= 128;
    }
    [bytes, vec![len as u8], body].concat()
}

pub fn string(text: impl AsRef<[u8]>) -> Vec<u8> {
    [&(text.as_ref().len() as u16).to_be_bytes(), text.as_ref()].concat()
}

fn properties(bytes: Option<&[u8]>) -> Vec<u8> {
    bytes.map_or(Vec::new(), |bytes| [&[bytes.len() as u8], bytes].concat())
}

pub fn ack(kind: u8, id: u16) -> Vec<u8> {
    packet(kind, &[&id.to_be_bytes()])
}

/// In MQTT 3.1.1, unless it is given properties.
#[derive(Clone, Copy, Default)]
pub struct Publish<'a> {
    pub topic: &'a [u8],
    pub payload: &'a [u8],
    qos: u8,
    id: u16,
    retain: bool,
    properties: Option<&'a [u8]>,
}

pub fn publish<'a>(topic: &'a str, payload: &'a str) -> Publish<'a> {
    Publish { topic: topic.as_bytes(), payload: payload.as_bytes(), ..Publish::default() }
}

impl<'a> Publish<'a> {
    pub fn qos(self, qos: u8, id: u16) -> Self {
        Publish { qos, id, ..self }
    }

    pub fn retained(self) -> Self {
        Publish { retain: true, ..self }
    }

    pub fn v5(self, properties: &'a [u8]) -> Self {
        Publish { properties: Some(properties), ..self }
    }

    pub fn bytes(self) -> Vec<u8> {
        let id = &self.id.to_be_bytes()[..if self.qos > 0 { 2 } else { 0 }];
        let parts = [&string(self.topic), id, &properties(self.properties), self.payload];
        packet(0x30 | self.qos << 1 | u8::from(self.retain), &parts)
    }
}

/// In MQTT 3.1.1, unless it is given properties.
#[derive(Clone, Copy, Default)]
pub struct Connect<'a> {
    pub client_id: &'a str,
    pub resumes: bool,
    pub keep_alive: u16,
    pub will: Option<Publish<'a>>,
    pub user: Option<&'a str>,
    pub password: Option<&'a str>,
    pub properties: Option<&'a [u8]>,
}

pub fn v3(client_id: &str) -> Connect<'_> {
    Connect { client_id, ..Connect::default() }
}

pub fn v5<'a>(client_id: &'a str, properties: &'a [u8]) -> Connect<'a> {
    Connect { client_id, properties: Some(properties), ..Connect::default() }
}

impl<'a> Connect<'a> {
    pub fn resuming(self) -> Self {
        Connect { resumes: true, ..self }
    }

    pub fn will(self, will: Publish<'a>) -> Self {
        Connect { will: Some(will), ..self }
    }

    pub fn bytes(self) -> Vec<u8> {
        let level = if self.properties.is_some() { 5 } else { 4 };
        let flags = u8::from(!self.resumes) << 1 | self.will.map_or(0, |will| 4 | u8::from(will.retain) << 5);
        let flags = flags | u8::from(self.user.is_some()) << 7 | u8::from(self.password.is_some()) << 6;
        let login: Vec<u8> = [self.user, self.password].into_iter().flatten().flat_map(string).collect();
        let will =
            self.will.map(|will| [properties(will.properties), string(will.topic), string(will.payload)].concat());
        let header = [&string("MQTT")[..], &[level, flags], &self.keep_alive.to_be_bytes()].concat();
        packet(
            0x10,
            &[&header, &properties(self.properties), &string(self.client_id), &will.unwrap_or_default(), &login],
        )
    }

    pub fn to(self, daemon: &Daemon) -> Peer {
        let mut peer = Peer::dial(daemon.address("mqtt"));
        peer.connect(self);
        peer
    }
}

pub struct Peer {
    pub stream: TcpStream,
    pub session_present: bool,
    is_v5: bool,
}

impl Peer {
    pub fn dial(address: &str) -> Peer {
        Peer::new(TcpStream::connect(address).unwrap())
    }

    pub fn new(stream: TcpStream) -> Peer {
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.set_nodelay(true).unwrap();
        Peer { stream, session_present: false, is_v5: false }
    }

    pub fn connect(&mut self, connect: Connect) {
        let connack = self.ask(&connect.bytes());
        assert_eq!((connack[0], connack[3]), (0x20, 0));
        (self.session_present, self.is_v5) = (connack[2] == 1, connect.properties.is_some());
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    pub fn receive(&mut self) -> Vec<u8> {
        let (mut bytes, mut len) = (vec![self.byte()], 0);
        for shift in [0, 7, 14, 21] {
            let byte = self.byte();
            bytes.push(byte);
            len |= usize::from(byte & 127) << shift;
            if byte < 128 {
                break;
            }
        }
        let start = bytes.len();
        bytes.resize(start + len, 0);
        self.stream.read_exact(&mut bytes[start..]).unwrap();
        bytes
    }

    fn byte(&mut self) -> u8 {
        let mut byte = [0];
        self.stream.read_exact(&mut byte).unwrap();
        byte[0]
    }

    pub fn ask(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.send(bytes);
        self.receive()
    }

    /// Publishes at QoS 1, and waits for the PUBACK.
    #[track_caller]
    pub fn store(&mut self, message: Publish) {
        assert_eq!(self.ask(&message.qos(1, 1).bytes()), ack(PUBACK, 1));
    }

    #[track_caller]
    pub fn expect(&mut self, message: Publish) {
        assert_eq!(self.receive().escape_ascii().to_string(), message.bytes().escape_ascii().to_string());
    }

    /// Two pings, since the first's answer may overtake a message that is being relayed.
    #[track_caller]
    pub fn expect_nothing(&mut self) {
        assert_eq!([self.ask(PINGREQ), self.ask(PINGREQ)], [PINGRESP; 2]);
    }

    /// Returns the SUBACK's code.
    pub fn subscribe(&mut self, filter: &str) -> u8 {
        self.subscribe_with(filter, 1, &[])
    }

    pub fn subscribe_with(&mut self, filter: &str, options: u8, own_properties: &[u8]) -> u8 {
        let own_properties = properties(self.is_v5.then_some(own_properties));
        let suback = self.ask(&packet(0x82, &[&[0, 9], &own_properties, &string(filter), &[options]]));
        assert_eq!((suback[0], suback[3]), (0x90, 9));
        *suback.last().unwrap()
    }

    /// All that comes until the other end closes.
    pub fn rest(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.stream.read_to_end(&mut bytes).unwrap();
        bytes
    }

    pub fn disconnect(mut self) {
        self.send(DISCONNECT);
        assert_eq!(self.rest(), b"");
    }
}
