//! An MQTT 3.1.1 publisher that costs next to nothing: its packets are encoded beforehand and written many at a time.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Result, ensure};
use bytes::BytesMut;
use rumqttc::{Connect, Publish, QoS};

use crate::fleet::{Group, Payload};
use crate::sender;

const CONNACK_ACCEPTED: [u8; 4] = [0x20, 2, 0, 0];
const PUBACK_BYTES: usize = 4;
const KEEP_ALIVE_SECONDS: u16 = 600;

/// One connection's PUBLISH packets, at QoS 1.
pub struct Packets {
    bytes: BytesMut,
    /// Where each packet starts, and where the last one ends.
    offsets: Vec<usize>,
}

impl Packets {
    pub fn encode(mut devices: Group, count: u64) -> Result<Packets> {
        let mut packets = Packets { bytes: BytesMut::new(), offsets: vec![0] };
        for index in 0..count as usize {
            let (device, reading) = devices.next_reading();
            let mut payload = Vec::new();
            device.encode(&reading, Payload::Json, &mut payload);
            let publish = Publish { pkid: packet_id(index), ..Publish::new(device.topic(), QoS::AtLeastOnce, payload) };
            publish.write(&mut packets.bytes)?;
            packets.offsets.push(packets.bytes.len());
        }
        Ok(packets)
    }

    fn count(&self) -> usize {
        self.offsets.len() - 1
    }
}

fn packet_id(index: usize) -> u16 {
    (index % usize::from(u16::MAX)) as u16 + 1
}

/// Opens a session, and returns once the server has accepted it.
pub fn connect(address: SocketAddr, number: u64) -> Result<TcpStream> {
    let mut packet = BytesMut::new();
    Connect { keep_alive: KEEP_ALIVE_SECONDS, ..Connect::new(format!("compare{number}")) }.write(&mut packet)?;
    let mut stream = sender::connect(address)?;
    stream.write_all(&packet)?;
    let mut reply = [0; CONNACK_ACCEPTED.len()];
    stream.read_exact(&mut reply)?;
    ensure!(reply == CONNACK_ACCEPTED, "the connection was refused: {reply:?}");
    Ok(stream)
}

pub struct Publisher<'p> {
    stream: TcpStream,
    packets: &'p Packets,
    in_flight: usize,
    pub acknowledged: usize,
}

impl<'p> Publisher<'p> {
    pub fn new(stream: TcpStream, packets: &'p Packets, in_flight: u16) -> Publisher<'p> {
        Publisher { stream, packets, in_flight: in_flight.into(), acknowledged: 0 }
    }

    /// Sends up to `count` more messages, keeping the window full, and returns when all are acknowledged.
    pub fn publish(&mut self, count: usize) -> Result<()> {
        let Packets { bytes, offsets } = self.packets;
        let end = self.acknowledged.saturating_add(count).min(self.packets.count());
        let (mut sent, mut replies, mut filled) = (self.acknowledged, vec![0; self.in_flight * PUBACK_BYTES], 0);
        while self.acknowledged < end {
            let allowed = end.min(self.acknowledged + self.in_flight);
            self.stream.write_all(&bytes[offsets[sent]..offsets[allowed]])?;
            sent = allowed;

            let read = self.stream.read(&mut replies[filled..])?;
            ensure!(read > 0, "the server closed the connection");
            filled += read;
            let (whole, part) = replies[..filled].as_chunks::<PUBACK_BYTES>();
            for reply in whole {
                let [high, low] = packet_id(self.acknowledged).to_be_bytes();
                ensure!(*reply == [0x40, 2, high, low], "{reply:?} is not the next PUBACK");
                self.acknowledged += 1;
            }
            let unread = filled - part.len()..filled;
            filled = unread.len();
            replies.copy_within(unread, 0);
        }
        Ok(())
    }
}
