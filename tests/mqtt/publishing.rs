//! Messages into the listener: good, bad and large.

use std::io::{Read, Write};
use std::net::Shutdown;

use serde_json::json;

use crate::common::{Daemon, eventually};
use crate::peer::*;
use crate::{daemon_with, listener_status, rejects, values};

#[test]
fn packets_behind_the_connect_are_answered_in_order_however_they_are_cut() {
    let daemon = Daemon::start();
    for (topic, size) in [("whole", usize::MAX), ("bytes", 1)] {
        let messages = [publish(topic, "1"), publish(topic, "2").qos(1, 7), publish(topic, "3").qos(2, 8)];
        let sent =
            [v3("").bytes(), messages.map(Publish::bytes).concat(), PINGREQ.into(), ack(PUBREL, 8), DISCONNECT.into()];
        let mut client = Peer::dial(daemon.address("mqtt"));
        sent.concat().chunks(size).for_each(|chunk| client.send(chunk));
        let expected = [vec![0x20, 2, 0, 0], ack(PUBACK, 7), ack(PUBREC, 8), PINGRESP.into(), ack(PUBCOMP, 8)];
        assert_eq!(client.rest(), expected.concat());
        assert_eq!(values(&daemon, topic), json!([1.0, 2.0, 3.0]));
    }
}

#[test]
fn a_message_that_cannot_be_read_is_recorded_and_acknowledged_and_costs_no_other() {
    let daemon = daemon_with(&["--memory", "32MiB"]);
    let (mut client, huge) = (v3("old").to(&daemon), "9".repeat(3 << 20));
    let mut not_utf8 = publish("", "1");
    not_utf8.topic = b"caf\xe9";
    for (index, bad) in [publish("big", &huge), publish("a/+", "1"), not_utf8, publish("j", "{")].iter().enumerate() {
        client.store(*bad);
        client.store(publish("good", &index.to_string()));
    }
    assert_eq!(values(&daemon, "good"), json!([0.0, 1.0, 2.0, 3.0]));

    let mut client = v5("new", &[]).to(&daemon);
    assert_eq!(client.ask(&publish("big", &huge).qos(1, 1).v5(&[]).bytes()), [PUBACK, 3, 0, 1, 0x97]);
    assert_eq!(client.ask(&publish("p", "1").qos(2, 2).v5(&[0x7f]).bytes()), [PUBREC, 3, 0, 2, 0x80]);
    assert_eq!(client.ask(&publish("p", "1").qos(2, 2).v5(&[]).bytes()), ack(PUBREC, 2));
    assert_eq!(values(&daemon, "p"), json!([1.0]), "a refused packet id is free again");

    let (reasons, expected) =
        (rejects(&daemon), ["too large", "the topic", "the topic", "", "too large", "properties"]);
    assert_eq!(reasons.len(), expected.len());
    assert!(reasons.iter().zip(expected).all(|(reason, part)| reason.contains(part)), "{reasons:?}");
}

#[test]
fn large_messages_wait_their_turn_for_memory_and_none_is_lost() {
    let daemon = daemon_with(&["--memory", "32MiB"]);
    let padded = format!("{{\"value\":1{}}}", " ".repeat(900_000));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let (mut client, padded) = (v3("").to(&daemon), &padded);
            scope.spawn(move || (0..3).for_each(|_| client.store(publish("large", padded))));
        }
    });
    assert_eq!(values(&daemon, "large"), json!(vec![1.0; 24]));
}

#[test]
fn a_topic_alias_stands_for_its_last_topic() {
    let daemon = Daemon::start();
    let (mut client, alias) = (v5("", &[]).to(&daemon), [0x23, 0, 5]);
    for (topic, payload) in [("a", "1"), ("", "2"), ("b", "3"), ("", "4")] {
        client.store(publish(topic, payload).v5(&alias));
    }
    assert_eq!([values(&daemon, "a"), values(&daemon, "b")], [json!([1.0, 2.0]), json!([3.0, 4.0])]);
    client.send(&publish("", "5").v5(&[0x23, 0, 6]).bytes());
    assert_eq!(client.rest(), [0xe0, 2, 0x94, 0]);
}

#[test]
fn a_connect_that_cannot_be_accepted_is_told_why() {
    let daemon = Daemon::start();
    let answer = |connect: &[u8]| {
        let mut client = Peer::dial(daemon.address("mqtt"));
        client.send(connect);
        client.rest()
    };
    assert_eq!(answer(&packet(0x10, &[&string("MQTT"), &[6, 2, 0, 0], &string("a")])), [0x20, 2, 0, 1]);
    assert_eq!(answer(&v3("").resuming().bytes()), [0x20, 2, 0, 2]);
    assert_eq!(answer(&v5(&"x".repeat(600), &[]).bytes()), [0x20, 3, 0, 0x85, 0]);
    assert_eq!(answer(&v5("a", b"\x15\0\x05SCRAM").bytes()), [0x20, 3, 0, 0x8c, 0]);
    assert_eq!(answer(&[0x10, 0xff, 0xff, 0xff, 0x7f]), b"");
}

#[test]
fn what_came_before_a_broken_packet_is_acknowledged() {
    let daemon = Daemon::start();
    for broken in [v3("again").bytes(), vec![0x36, 3, 0, 1, b'a'], vec![0x32, 5, 0, 1, b'a', 0, 0], vec![0; 2]] {
        let mut client = v3("").to(&daemon);
        client.send(&[publish("t", "1").qos(1, 1).bytes(), broken].concat());
        assert_eq!(client.rest(), ack(PUBACK, 1));
    }
    assert_eq!(values(&daemon, "t"), json!(vec![1.0; 4]));
}

#[test]
fn a_grant_decides_who_may_publish_and_subscribe() {
    let daemon = daemon_with(&["--anonymous", "mqtt"]);
    let mut client = v5("", &[]).to(&daemon);
    assert_eq!(client.subscribe("#"), 0x87);
    client.store(publish("t", "1").v5(&[]));

    let daemon = daemon_with(&["--anonymous", "mqtt=read"]);
    let mut client = v3("").to(&daemon);
    assert_eq!(client.subscribe("#"), 0);
    client.send(&publish("t", "1").qos(1, 1).bytes());
    assert_eq!(client.rest(), b"");
    let with_will = v3("").will(publish("t", "2")).bytes();
    assert_eq!(Peer::dial(daemon.address("mqtt")).ask(&with_will), [0x20, 2, 0, 5]);
    assert_eq!(values(&daemon, "t"), json!([]));
}

#[test]
fn a_web_page_from_another_origin_is_refused() {
    let daemon = Daemon::start();
    let handshake = |host: &str, origin: &str| {
        let mut client = Peer::dial(daemon.address("mqtt"));
        let key = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==";
        client
            .send(format!("GET / HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\n{key}\r\n{origin}\r\n").as_bytes());
        client.stream.shutdown(Shutdown::Write).unwrap();
        String::from_utf8(client.rest()).unwrap()
    };
    assert!(handshake("saltern.lan", "").contains("Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
    assert!(handshake("localhost:1883", "Origin: http://localhost:1883\r\n").starts_with("HTTP/1.1 101"));
    assert!(handshake("localhost:1883", "Origin: https://example.com\r\n").starts_with("HTTP/1.1 403"));
    assert!(handshake("example.com:1883", "Origin: http://example.com:1883\r\n").starts_with("HTTP/1.1 403"));
}

#[test]
fn damaged_conversations_leave_nothing_behind() {
    let (daemon, mut random) = (Daemon::start(), fastrand::Rng::with_seed(7));
    let (will, properties) = (publish("w", "0").retained(), b"\x23\0\x01\x02\0\0\0\x09\x26\0\x01k\0\x01v");
    let conversations = [
        [v3("a").resuming().will(will).bytes(), packet(0x82, &[&[0, 1], &string("#"), &[0]]), will.qos(2, 1).bytes()],
        [
            v5("b", b"\x11\0\0\0\x09").will(will.v5(b"\x03\0\x01t")).bytes(),
            packet(0x82, &[&[0, 1, 2, 0x0b, 1], &string("+/#"), &[0x1d]]),
            will.qos(2, 1).v5(properties).bytes(),
        ],
    ];
    for round in 0..1_000 {
        let mut bytes = [conversations[round % 2].concat(), ack(PUBREL, 1), DISCONNECT.into()].concat();
        for _ in 0..random.usize(1..4) {
            let index = random.usize(..bytes.len());
            bytes[index] = if random.bool() { random.u8(..) } else { random.u8(..6) };
        }
        // The daemon may have hung up at any point.
        let mut stream = Peer::dial(daemon.address("mqtt")).stream;
        let _ = stream.write_all(&bytes).and_then(|()| stream.shutdown(Shutdown::Write));
        let _ = stream.read_to_end(&mut Vec::new());
    }
    let is_empty = |status: serde_json::Value| status["connections"] == 0 && status["subscriptions"] == 0;
    eventually("all have gone", || is_empty(listener_status(&daemon)));
    v3("").to(&daemon).store(publish("t", "1"));
}

#[test]
fn a_reject_is_replayed_once_its_rule_is_mended_and_not_before() {
    let directory = tempfile::tempdir().unwrap();
    let rules = directory.path().join("rules.toml");
    std::fs::write(&rules, "[[rule]]\ntopic = 'strict'\nrequire_time = true").unwrap();
    let mut daemon = Daemon::start_in(directory, &["--schemas", "."]);
    let mut client = v3("").to(&daemon);
    client.store(publish("strict", "21.5"));
    client.store(publish("half", "{\"ts\":1741944413,\"value\":1}\n{\"value\":"));
    assert_eq!(daemon.post("/api/v1/delete?topic=half")["values"], 1);
    assert_eq!(daemon.post("/api/v1/rejects/replay"), json!({"mended": 0, "still_rejected": 2}));
    assert_eq!(daemon.get("/api/v1/series"), json!({"series": []}));

    let arrival = daemon.get("/api/v1/rejects")["rejects"][1]["time"].take();
    std::fs::remove_file(rules).unwrap();
    daemon.restart();
    assert_eq!(daemon.post("/api/v1/rejects/replay"), json!({"mended": 1, "still_rejected": 1}));
    assert_eq!(daemon.get("/api/v1/range")["series"][0]["rows"], json!([[arrival, 21.5]]));
    daemon.restart();
    assert_eq!(rejects(&daemon).len(), 1);
}
