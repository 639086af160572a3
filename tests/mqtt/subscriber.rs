//! The subscriber, against a broker that the test plays.

use std::net::TcpListener;

use serde_json::json;

use crate::common::{Daemon, eventually};
use crate::peer::*;
use crate::{daemon_with, rejects, values};

struct Broker(TcpListener);

impl Broker {
    fn new() -> Broker {
        Broker(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    fn url(&self) -> String {
        format!("mqtt://{}", self.0.local_addr().unwrap())
    }

    /// Returns the connection and its CONNECT.
    fn accept(&self) -> (Peer, Vec<u8>) {
        let mut peer = Peer::new(self.0.accept().unwrap().0);
        let connect = peer.receive();
        (peer, connect)
    }

    /// Accepts an MQTT 5 connection, and answers its SUBSCRIBE.
    fn subscribed(&self, codes: &[u8]) -> Peer {
        let (mut peer, _) = self.accept();
        assert_eq!(peer.ask(&[0x20, 3, 1, 0, 0])[0], 0x82);
        peer.send(&packet(0x90, &[&[0, 1, 0], codes]));
        peer
    }
}

fn readiness(daemon: &Daemon) -> (u16, String) {
    daemon.request("GET", "/ready", &[], b"")
}

#[test]
fn it_asks_for_a_lasting_session_under_a_lasting_id() {
    let broker = Broker::new();
    let mut daemon = daemon_with(&["--subscribe", &broker.url(), "--topic", "a/#", "--topic", "$share/g/b"]);
    let client_id = daemon.get("/api/v1/status")["subscriptions"][0]["client_id"].as_str().unwrap().to_owned();
    let never_expires_and_widest_window = b"\x11\xff\xff\xff\xff\x21\xff\xff";
    let expected = Connect { keep_alive: 30, ..v5(&client_id, never_expires_and_widest_window).resuming() }.bytes();
    let (_unanswered, connect) = broker.accept();
    assert_eq!(connect, expected);
    assert_eq!(readiness(&daemon).0, 503);

    daemon.restart();
    let (mut peer, connect) = broker.accept();
    assert_eq!(connect, expected);
    let subscribe = packet(0x82, &[&[0, 1, 0], &string("$share/g/b"), &[0x11], &string("a/#"), &[0x15]]);
    assert_eq!(peer.ask(&[0x20, 3, 1, 0, 0]), subscribe);
    peer.send(&[0x90, 5, 0, 1, 0, 1, 1]);
    eventually("it is ready", || readiness(&daemon).0 == 200);
    assert!(daemon.terminate().success());
    assert_eq!(peer.rest(), [0xe0, 2, 0, 0]);
}

#[test]
fn it_falls_back_to_3_1_1_if_refused_or_hung_up_on() {
    let broker = Broker::new();
    let _daemon = daemon_with(&["--subscribe", &broker.url()]);
    for refusal in [&[0x20, 2, 0, 1][..], &[]] {
        broker.accept().0.send(refusal);
        let (mut peer, connect) = broker.accept();
        assert_eq!(connect[8..10], [4, 0], "level 4, and no clean session");
        assert_eq!(peer.ask(&[0x20, 2, 0, 0]), packet(0x82, &[&[0, 1], &string("#"), &[1]]));
    }
}

#[test]
fn nothing_that_a_broker_sends_stalls_it() {
    let broker = Broker::new();
    let daemon = daemon_with(&["--subscribe", &broker.url(), "--memory", "32MiB"]);
    let (mut peer, huge) = (broker.subscribed(&[1]), "9".repeat(3 << 20));
    let messages = [publish("t", "1").retained(), publish("t", &huge), publish("", "2"), publish("t", "3")];
    peer.send(&messages.iter().zip(1..).flat_map(|(it, id)| it.qos(1, id).v5(&[]).bytes()).collect::<Vec<_>>());
    (1..=4).for_each(|id| assert_eq!(peer.receive(), ack(PUBACK, id)));
    assert_eq!((values(&daemon, "t"), rejects(&daemon).len()), (json!([3.0]), 2));
}

#[test]
fn no_acknowledgement_reaches_a_later_connection() {
    let broker = Broker::new();
    let _daemon = daemon_with(&["--subscribe", &broker.url()]);
    let burst: Vec<_> = (1..=2_000).flat_map(|id| publish("t", "1").qos(1, id).v5(&[]).bytes()).collect();
    broker.subscribed(&[1]).send(&burst);
    assert_eq!(broker.subscribed(&[1]).ask(&publish("t", "2").qos(1, 9_999).v5(&[]).bytes()), ack(PUBACK, 9_999));
}

#[test]
fn a_refused_filter_shows_in_ready_and_is_asked_for_again() {
    let broker = Broker::new();
    let daemon = daemon_with(&["--subscribe", &format!("{}?topic=open&topic=shut", broker.url())]);
    let ((mut peer, _), keep_alive_of_6_seconds) = (broker.accept(), [0x20, 6, 0, 0, 3, 0x13, 0, 6]);
    peer.ask(&keep_alive_of_6_seconds);
    peer.send(&[0x90, 5, 0, 1, 0, 1, 0x87]);
    eventually("it says why", || readiness(&daemon).1.contains(r#"refused \"shut\" (NotAuthorized)"#));
    assert_eq!(peer.receive(), PINGREQ);
    assert_eq!(peer.ask(PINGRESP), packet(0x82, &[&[0, 1, 0], &string("shut"), &[0x15]]));
    peer.send(&[0x90, 4, 0, 1, 0, 1]);
    eventually("it is ready", || readiness(&daemon).0 == 200);
}

#[test]
fn it_leaves_a_broker_that_has_gone_silent() {
    let broker = Broker::new();
    let _daemon = daemon_with(&["--subscribe", &broker.url()]);
    let ((mut silent, first), keep_alive_of_1_second) = (broker.accept(), [0x20, 6, 0, 0, 3, 0x13, 0, 1]);
    silent.send(&keep_alive_of_1_second);
    assert_eq!(broker.accept().1, first);
}
