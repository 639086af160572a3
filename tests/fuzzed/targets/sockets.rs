//! What arrives at the daemon's listeners.

use std::io::{Read, Write};
use std::net::Shutdown;

use super::{arguments_of, daemon, seeds, split};

/// The path of a query under `/api/v1/`, with its parameters.
pub fn parameters(input: &[u8]) -> bool {
    let (route, parameters) = split(input, b'?');
    let parameters = String::from_utf8_lossy(parameters).replace('<', "%3C").replace('>', "%3E").replace('"', "%22");
    ["latest", "range", "series", "gaps", "search", "tree"].contains(&&route[..])
        && daemon::call("http", &format!("GET /api/v1/{route}?{parameters}"), "*/*", b"")
}

pub fn parameter_seeds() -> Vec<Vec<u8>> {
    let scripts = [
        include_str!("../../queries/scripts/aggregates"),
        include_str!("../../queries/scripts/conditions"),
        include_str!("../../queries/scripts/filling"),
        include_str!("../../queries/scripts/gaps"),
    ];
    let formats =
        ["csv", "ndjson", "lp", "parquet"].map(|format| format!(r"range?match=*,room=h*\,&match=tank&format={format}"));
    let others = ["latest?topic=a/%2B/%23&silent=1m", "search?text=air+hall&offset=1", "tree?path=air&path=room"];
    seeds(scripts.into_iter().flat_map(|it| arguments_of("get", it)).chain(formats).chain(others.map(String::from)))
}

/// All that a client sends.
pub fn mqtt(input: &[u8]) -> bool {
    matches!(daemon::send("mqtt", input)[..], [0x20, _, _, 0, ..])
}

pub fn mqtt_seeds() -> Vec<Vec<u8>> {
    let sessions: [&[(u8, &[u8])]; 3] = [
        &[(0x10, b"\0\x06MQIsdp\x03\x06\0\x09\0\x01c\0\x01t\0\x01w"), (0x31, b"\0\x01t21.5"), (0xc0, b"")],
        &[
            (0x10, b"\0\x04MQTT\x04\0\0\x09\0\x01d"),
            (0x82, b"\0\x01\0\x03+/#\x01"),
            (0x34, b"\0\x03a/b\0\x02{\"v\":1}"),
            (0x62, b"\0\x02"),
            (0xa2, b"\0\x03\0\x03+/#"),
            (0xe0, b""),
        ],
        &[
            (0x10, b"\0\x04MQTT\x05\x06\0\x09\x05\x11\0\0\0\x01\0\x01c\x02\x01\x01\0\x01t\0\x01w"),
            (0x82, b"\0\x01\x02\x0b\x01\0\x01#\x01"),
            (0x33, b"\0\x01t\0\x01\x0f\x23\0\x01\x02\0\0\0\x09\x26\0\x01k\0\x01v1"),
            (0x32, b"\0\0\0\x02\x03\x23\0\x012"),
            (0xe0, b"\x04\x05\x11\0\0\0\x01"),
        ],
    ];
    let packet = |&(kind, body): &(u8, &[u8])| [&[kind, body.len() as u8], body].concat();
    sessions.iter().map(|packets| packets.iter().flat_map(packet).collect()).collect()
}

/// The headers of the handshake, a zero byte, and the frames.
pub fn websocket(input: &[u8]) -> bool {
    let (headers, frames) = split(input, 0);
    let (mut stream, mut reply) = (daemon::connect("mqtt"), vec![0]);
    let mut converse = || {
        stream.write_all(format!("GET /mqtt HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())?;
        stream.read_exact(&mut reply)?;
        stream.write_all(frames).and(stream.shutdown(Shutdown::Write)).and(stream.read_to_end(&mut reply))
    };
    let _ = converse();
    reply.starts_with(b"HTTP/1.1 101") && !reply.ends_with(b"\r\n\r\n")
}

pub fn websocket_seeds() -> Vec<Vec<u8>> {
    let headers = b"Host: localhost\r\nOrigin: http://localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: c2FsdGVybi1mdXp6LWtleQ==\r\nSec-WebSocket-Protocol: mqtt\0";
    // A mask of zeros leaves the packets for the fuzzer to see.
    let frame = |kind: u8, payload: &[u8]| [&[kind, 0x80 | payload.len() as u8, 0, 0, 0, 0], payload].concat();
    let wrap = |packets: Vec<u8>| {
        let (start, rest) = packets.split_at(9);
        [headers.to_vec(), frame(0x02, start), frame(0x89, b"ping"), frame(0x80, rest), frame(0x88, b"\x03\xe8")]
            .concat()
    };
    mqtt_seeds().into_iter().map(wrap).collect()
}
