//! MQTT's bytes. PUBLISH and its acknowledgements are read in place; `rmqtt-codec` has the other packets.

pub mod control;
mod frame;
mod publish;

pub use frame::{Frame, Framer, read_first_packet};
pub use publish::{Post, Properties, Publish, Refusal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    /// 3.1 and 3.1.1, which differ only in CONNECT.
    V3,
    V5,
}

/// Reads a variable-length integer. `None` if it is cut short or has more than four bytes.
#[inline]
fn split_varint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(4).enumerate() {
        value |= usize::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            return Some((value, &bytes[index + 1..]));
        }
    }
    None
}

fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn varint_len(value: usize) -> usize {
    value.max(1).ilog2() as usize / 7 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_packet_is_an_error_and_no_panic() {
        let bodies: [(u8, &[u8]); 7] = [
            (0x10, b"\0\x06MQIsdp\x03\xc6\0\x09\0\x01c\0\x01t\0\x01w\0\x01u\0\x01p"),
            (0x10, b"\0\x04MQTT\x05\x06\0\x09\x05\x11\0\0\0\x01\0\x01c\x02\x01\x01\0\x01t\0\x01w"),
            (0x20, b"\0\0\x09\x13\0\x09\x24\x01\x1f\0\x01r"),
            (0x32, b"\0\x01t\0\x01\x0c\x23\0\x01\x0b\x01\x26\0\x01k\0\x01v1"),
            (0x82, b"\0\x01\x02\x0b\x01\0\x01#\x01"),
            (0xa2, b"\0\x01\0\0\x01#"),
            (0xe0, b"\x04\x05\x11\0\0\0\x01"),
        ];
        let (mut random, mut sound) = (fastrand::Rng::with_seed(3), 0);
        for (first_byte, body) in bodies.into_iter().cycle().take(100_000) {
            let mut body = body[..random.usize(1..2 * body.len()).min(body.len())].to_vec();
            let index = random.usize(..body.len());
            body[index] = if random.bool() { random.u8(..) } else { random.u8(..6) };
            let first_byte = if random.u8(..8) == 0 { random.u8(..) } else { first_byte };
            let packet = [&[first_byte, body.len() as u8], &body[..]].concat();
            for version in [Version::V3, Version::V5] {
                let frame = Frame::whole(&packet).unwrap();
                if !frame.is_publish() {
                    sound += usize::from(control::decode(&packet, version).is_ok());
                } else if let Ok(Ok(post)) = Publish::parse(frame, version).map(|publish| publish.post()) {
                    let mut relayed = Vec::new();
                    post.encode(version, &[1, 200], &mut relayed);
                    assert_eq!(relayed.len(), post.encoded_len(version, &[1, 200]));
                    assert!(version == Version::V3 || control::decode(&relayed, version).is_ok(), "{packet:?}");
                }
            }
        }
        assert!((1_000..100_000).contains(&sound), "{sound}");
    }
}
