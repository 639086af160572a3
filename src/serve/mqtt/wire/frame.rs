//! Cuts a stream into packets. Only a packet that spans two reads is copied.

use rmqtt_codec::error::DecodeError;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::split_varint;
use crate::base::limits::{KIB, MQTT_CONTROL_BYTES};
use crate::serve::mqtt::ending::Ending;

/// The type, and up to four bytes of length.
const MAX_HEADER_BYTES: usize = 5;
/// Of a packet beyond the limit, this much is kept: enough for the longest topic and the packet id after it.
const OVERSIZE_BYTES_KEPT: usize = 65 * KIB;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// The packet, or the start of it if it is oversize.
    pub bytes: &'a [u8],
    header: Header,
}

#[derive(Clone, Copy)]
struct Header {
    len: usize,
    packet_len: usize,
}

impl Header {
    #[inline]
    fn parse(bytes: &[u8]) -> Result<Option<Header>, DecodeError> {
        match bytes.get(1..).and_then(split_varint) {
            Some((body_len, body)) => {
                let len = bytes.len() - body.len();
                Ok(Some(Header { len, packet_len: len + body_len }))
            }
            None if bytes.len() < MAX_HEADER_BYTES => Ok(None),
            None => Err(DecodeError::InvalidLength),
        }
    }

    #[inline]
    fn kept_len(self, limit: usize) -> usize {
        if self.packet_len > limit { OVERSIZE_BYTES_KEPT.min(limit) } else { self.packet_len }
    }
}

impl<'a> Frame<'a> {
    /// `None` unless `bytes` are exactly one packet.
    pub fn whole(bytes: &'a [u8]) -> Option<Frame<'a>> {
        let header = Header::parse(bytes).ok()?.filter(|header| header.packet_len == bytes.len())?;
        Some(Frame { bytes, header })
    }

    #[inline]
    pub fn is_publish(self) -> bool {
        self.bytes[0] >> 4 == 3
    }

    #[inline]
    pub fn body(self) -> &'a [u8] {
        &self.bytes[self.header.len..]
    }

    /// The size of the packet as it was sent.
    #[inline]
    pub fn packet_len(self) -> usize {
        self.header.packet_len
    }
}

pub struct Framer {
    limit: usize,
    partial: Vec<u8>,
    /// The header of the partial packet, once it is all there, and how many of the packet's bytes are to come.
    awaited: Option<(Header, usize)>,
}

impl Framer {
    /// A packet of more than `limit` bytes is passed on with its end missing, once that end has gone by.
    pub fn new(limit: usize) -> Framer {
        Framer { limit, partial: Vec::new(), awaited: None }
    }

    /// The memory that the packet on its way will take, and how many of its bytes are to come.
    pub fn awaited(&self) -> (usize, usize) {
        self.awaited.map_or((0, 0), |(header, missing)| (header.kept_len(self.limit), missing))
    }

    /// Passes each packet that `bytes` complete to `take`.
    #[inline]
    pub fn feed(&mut self, mut bytes: &[u8], mut take: impl FnMut(Frame) -> Result<(), Ending>) -> Result<(), Ending> {
        while !bytes.is_empty() {
            if self.partial.is_empty()
                && let Some(header) = Header::parse(bytes)?
                && let Some((packet, rest)) = bytes.split_at_checked(header.packet_len)
            {
                take(Frame { bytes: &packet[..header.kept_len(self.limit)], header })?;
                bytes = rest;
            } else if let Some(header) = self.gather(&mut bytes)? {
                take(Frame { bytes: &std::mem::take(&mut self.partial), header })?;
            }
        }
        Ok(())
    }

    /// Moves bytes to the partial packet, and returns its header if that completes it.
    fn gather(&mut self, bytes: &mut &[u8]) -> Result<Option<Header>, DecodeError> {
        if let Some((header, missing)) = &mut self.awaited {
            let (arrived, rest) = bytes.split_at(bytes.len().min(*missing));
            let wanted = header.kept_len(self.limit) - self.partial.len();
            self.partial.extend_from_slice(&arrived[..arrived.len().min(wanted)]);
            (*bytes, *missing) = (rest, *missing - arrived.len());
        } else {
            self.partial.extend(bytes.split_off_first());
            self.awaited = Header::parse(&self.partial)?.map(|header| (header, header.packet_len - header.len));
        }
        Ok(self.awaited.take_if(|(_, missing)| *missing == 0).map(|(header, _)| header))
    }
}

/// Reads a CONNECT or CONNACK, and not a byte beyond it: what follows has to wait for the session.
pub async fn read_first_packet(
    stream: &mut (impl AsyncRead + Unpin),
    first_byte: u8,
    has_room: impl FnOnce(usize) -> bool,
) -> Result<Vec<u8>, Ending> {
    let mut packet = vec![first_byte];
    let header = loop {
        match Header::parse(&packet)? {
            Some(header) => break header,
            None => packet.push(stream.read_u8().await?),
        }
    };
    if header.packet_len > MQTT_CONTROL_BYTES {
        return Err(DecodeError::InvalidLength.into());
    } else if !has_room(header.packet_len) {
        return Err(Ending::NO_ROOM);
    }
    packet.reserve_exact(header.packet_len - header.len);
    stream.take((header.packet_len - header.len) as u64).read_to_end(&mut packet).await?;
    if packet.len() == header.packet_len { Ok(packet) } else { Err(Ending::Closed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_are_the_same_however_the_stream_is_cut() {
        let (medium, oversize) =
            ([&[0x30, 0x80, 1][..], &[7; 128]].concat(), [&[0x30, 0x80, 4][..], &[9; 512]].concat());
        let stream = [&[0xc0, 0][..], &medium, &oversize, &[0x40, 2, 0, 1], &[0xe0, 0]].concat();
        let expected = [&[0xc0, 0][..], &medium, &oversize[..200], &[0x40, 2, 0, 1], &[0xe0, 0]];
        for size in 1..=stream.len() {
            let (mut framer, mut packets) = (Framer::new(200), Vec::new());
            for chunk in stream.chunks(size) {
                let take = |frame: Frame| {
                    packets.push(frame.bytes.to_vec());
                    Ok(())
                };
                framer.feed(chunk, take).unwrap();
            }
            assert_eq!(packets, expected, "in reads of {size}");
        }
    }

    #[test]
    fn a_length_of_five_bytes_is_malformed() {
        let outcome = Framer::new(200).feed(&[0x30, 0x80, 0x80, 0x80, 0x80, 1], |_| Ok(()));
        assert!(matches!(outcome, Err(Ending::Malformed(_))));
    }
}
