//! A WebSocket (RFC 6455) as a plain stream of bytes, which is all that it is to MQTT.
//!
//! Frames are unmasked in the reader's buffer as they pass. WebSocket libraries gather each message whole, which would
//! give every connection a buffer outside the memory budget and make an oversize message end the connection.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rmqtt_codec::v5::DisconnectReasonCode as Code;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::connection::FREE_GREETING_BYTES;
use crate::base::limits::KIB;
use crate::serve::access::Visitor;
use crate::serve::listener::Room;
use crate::serve::mqtt::ending::Ending;
use crate::serve::mqtt::link::Stream;

const KEY_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const MAX_REQUEST_BYTES: usize = 16 * KIB;
const MAX_WRITTEN_FRAME_BYTES: usize = 32 * KIB;
const MAX_CONTROL_BYTES: u64 = 125;

const FINAL: u8 = 0x80;
const MASKED: u8 = 0x80;
const CONTINUATION: u8 = 0;
const BINARY: u8 = 2;
const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;
const NORMAL_CLOSURE: [u8; 2] = 1000_u16.to_be_bytes();

pub struct WebSocket<S> {
    stream: S,
    /// The frame whose payload is being read.
    frame: Option<Frame>,
    /// The header, or the payload of a control frame, so far.
    gathered: Vec<u8>,
    unwritten: Vec<u8>,
    close_received: bool,
    close_sent: bool,
}

struct Frame {
    opcode: u8,
    /// It is rotated so that its first byte is for the next of the payload.
    mask: [u8; 4],
    missing: u64,
}

impl<S: Stream> WebSocket<S> {
    /// Answers the handshake, of which `first_byte` has been read already.
    pub async fn accept(mut stream: S, first_byte: u8, visitor: &Visitor, room: &Room) -> Result<WebSocket<S>, Ending> {
        let (mut request, mut lease) = (vec![first_byte], room.empty_lease());
        // A client sends nothing more until it has the answer.
        while !request.ends_with(b"\r\n\r\n") && request.len() < MAX_REQUEST_BYTES {
            request.reserve(KIB);
            if !lease.resize(request.capacity().saturating_sub(FREE_GREETING_BYTES)) {
                return Err(Ending::NO_ROOM);
            } else if stream.read_buf(&mut request).await? == 0 {
                return Err(Ending::Closed);
            }
        }
        let answer = answer(&request, visitor);
        stream.write_all(answer.as_ref().unwrap_or_else(|refusal| refusal).as_bytes()).await?;
        stream.flush().await?;
        answer.map_err(|_| Ending::Dismissed(Code::NotAuthorized, "the WebSocket handshake was refused"))?;
        let (gathered, unwritten) = Default::default();
        Ok(WebSocket { stream, frame: None, gathered, unwritten, close_received: false, close_sent: false })
    }

    /// Moves the data that `bytes` hold to their start, and returns how much there is.
    fn unwrap_frames(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let (mut position, mut data_len) = (0, 0);
        while position < bytes.len() && !self.close_received {
            if let Some(frame) = &mut self.frame {
                let payload = position..position + frame.missing.min((bytes.len() - position) as u64) as usize;
                position = payload.end;
                frame.unmask(&mut bytes[payload.clone()]);
                if frame.opcode < CLOSE {
                    bytes.copy_within(payload.clone(), data_len);
                    data_len += payload.len();
                } else {
                    self.gathered.extend_from_slice(&bytes[payload]);
                }
            } else {
                self.gathered.push(bytes[position]);
                position += 1;
                self.frame = Frame::parse(&self.gathered)?.inspect(|_| self.gathered.clear());
            }
            if let Some(frame) = self.frame.take_if(|frame| frame.missing == 0) {
                // A peer that does not read needs no more pongs.
                if frame.opcode == PING && self.unwritten.len() <= 2 * MAX_WRITTEN_FRAME_BYTES {
                    put_frame(&mut self.unwritten, PONG, &self.gathered);
                }
                self.close_received = frame.opcode == CLOSE;
                self.gathered.clear();
            }
        }
        Ok(data_len)
    }

    fn poll_drain(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.unwritten.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &self.unwritten))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                len => self.unwritten = self.unwritten.split_off(len),
            }
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }
}

/// The HTTP response, as an error if it is a refusal.
fn answer(request: &[u8], visitor: &Visitor) -> Result<String, String> {
    let refusal = |status: &str, reason: &str| {
        let len = reason.len() + 1;
        format!(
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: {len}\r\n\r\n{reason}\n"
        )
    };
    let not_websocket = || refusal("400 Bad Request", "this port takes MQTT, bare or over WebSocket");
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(request).ok().filter(httparse::Status::is_complete).ok_or_else(not_websocket)?;
    let header = |name| {
        let found = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value))
    };
    let is_upgrade = header("upgrade").is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket"));
    let key = header("sec-websocket-key").filter(|_| is_upgrade).ok_or_else(not_websocket)?;
    let (origin, host) = (header("origin"), header("host").unwrap_or_default());
    // A browser always names the origin of a WebSocket.
    if origin.is_some() {
        let checked = visitor.check_browser(origin.as_deref(), &host, &visitor.caller());
        checked.map_err(|reason| refusal("403 Forbidden", &reason))?;
    }

    let accept = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{key}{KEY_SUFFIX}").as_bytes()));
    let offered = header("sec-websocket-protocol").unwrap_or_default();
    let protocol = offered.split(',').map(str::trim).find(|name| ["mqtt", "mqttv3.1"].contains(name));
    let protocol = protocol.map(|name| format!("Sec-WebSocket-Protocol: {name}\r\n")).unwrap_or_default();
    Ok(format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {accept}\r\n{protocol}\r\n"
    ))
}

impl Frame {
    /// `None` until the header is complete.
    fn parse(header: &[u8]) -> io::Result<Option<Frame>> {
        let [first, second, ref rest @ ..] = *header else { return Ok(None) };
        let (missing, mask) = match (second & !MASKED, rest.split_last_chunk()) {
            (len @ ..126, Some(([], mask))) => (len.into(), *mask),
            (126, Some((&[high, low], mask))) => (u16::from_be_bytes([high, low]).into(), *mask),
            (127, Some((&[a, b, c, d, e, f, g, h], mask))) => (u64::from_be_bytes([a, b, c, d, e, f, g, h]), *mask),
            _ => return Ok(None),
        };
        let opcode = first & !FINAL;
        let is_control = matches!(opcode, CLOSE | PING | PONG) && missing <= MAX_CONTROL_BYTES;
        if second & MASKED == 0 || !(is_control || matches!(opcode, CONTINUATION | BINARY)) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "MQTT must come in masked, binary WebSocket frames",
            ));
        }
        Ok(Some(Frame { opcode, mask, missing }))
    }

    fn unmask(&mut self, payload: &mut [u8]) {
        let (words, rest) = payload.as_chunks_mut();
        words
            .iter_mut()
            .for_each(|word| *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(self.mask)).to_ne_bytes());
        rest.iter_mut().zip(self.mask).for_each(|(byte, mask)| *byte ^= mask);
        self.mask.rotate_left(rest.len());
        self.missing -= payload.len() as u64;
    }
}

fn put_frame(out: &mut Vec<u8>, opcode: u8, payload: &[u8]) {
    match (payload.len() as u16).to_be_bytes() {
        [0, len @ ..126] => out.extend_from_slice(&[FINAL | opcode, len]),
        [high, low] => out.extend_from_slice(&[FINAL | opcode, 126, high, low]),
    }
    out.extend_from_slice(payload);
}

impl<S: Stream> AsyncRead for WebSocket<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        while buffer.filled().len() == start && !self.close_received {
            // For the pongs. A failure shows in the read.
            let _ = self.poll_drain(context);
            ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
            if buffer.filled().len() == start {
                break;
            }
            let data_len = self.unwrap_frames(&mut buffer.filled_mut()[start..])?;
            buffer.set_filled(start + data_len);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Stream> AsyncWrite for WebSocket<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_drain(context))?;
        let len = bytes.len().min(MAX_WRITTEN_FRAME_BYTES);
        put_frame(&mut self.unwritten, BINARY, &bytes[..len]);
        Poll::Ready(Ok(len))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_drain(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if !std::mem::replace(&mut self.close_sent, true) {
            put_frame(&mut self.unwritten, CLOSE, &NORMAL_CLOSURE);
        }
        ready!(self.poll_drain(context))?;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(first: u8, payload: &[u8]) -> Vec<u8> {
        let len = match payload.len() {
            len @ ..126 => vec![MASKED | len as u8],
            len @ ..256 => vec![MASKED | 126, 0, len as u8],
            len => [&[MASKED | 127][..], &(len as u64).to_be_bytes()].concat(),
        };
        let mask = [1, 2, 3, 4];
        let payload = payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect();
        [vec![first], len, mask.into(), payload].concat()
    }

    #[test]
    fn data_and_pongs_are_the_same_however_the_stream_is_cut() {
        let data: Vec<u8> = (0..=255).cycle().take(500).collect();
        let frames = [
            masked(BINARY, &data[..7]),
            masked(FINAL | PING, b"there?"),
            masked(CONTINUATION, &[]),
            masked(FINAL | CONTINUATION, &data[7..200]),
            masked(FINAL | BINARY, &data[200..]),
            masked(FINAL | CLOSE, &NORMAL_CLOSURE),
            masked(FINAL | BINARY, b"too late"),
        ];
        for size in 1..600 {
            let (stream, gathered, unwritten) = (tokio::io::empty(), Vec::new(), Vec::new());
            let mut socket =
                WebSocket { stream, frame: None, gathered, unwritten, close_received: false, close_sent: false };
            let mut read = Vec::new();
            for chunk in frames.concat().chunks_mut(size) {
                let len = socket.unwrap_frames(chunk).unwrap();
                read.extend_from_slice(&chunk[..len]);
            }
            assert_eq!((&read, &socket.unwritten[..]), (&data, &b"\x8a\x06there?"[..]), "in reads of {size}");
        }
    }

    #[test]
    fn text_and_oversize_control_frames_are_refused() {
        assert!(Frame::parse(&masked(FINAL | 1, &[])).is_err());
        assert!(Frame::parse(&masked(FINAL | PING, &[0; 200])[..8]).is_err());
    }
}
