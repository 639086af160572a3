//! What belongs to a client id: wills, keep-alive, take-over and persistent sessions.

use serde_json::json;

use crate::common::{Daemon, eventually};
use crate::peer::*;
use crate::{daemon_with, listener_status, values};

const KEPT_FOR_AN_HOUR: &[u8] = &[0x11, 0, 0, 0x0e, 0x10];

#[test]
fn a_will_is_stored_relayed_and_retained_unless_the_client_says_goodbye() {
    let daemon = Daemon::start();
    let mut watcher = v3("watcher").to(&daemon);
    watcher.subscribe("will");
    watcher.expect_nothing();
    v3("a").will(publish("will", "polite")).to(&daemon).disconnect();
    drop(v3("a").will(publish("will", "vanished").retained()).to(&daemon));
    watcher.expect(publish("will", "vanished"));
    v5("a", &[]).will(publish("will", "asked").v5(&[])).to(&daemon).send(&[0xe0, 1, 4]);
    watcher.expect(publish("will", "asked"));

    watcher.subscribe("will");
    watcher.expect(publish("will", "vanished").retained());
    eventually("both are stored", || values(&daemon, "will") == json!(["vanished", "asked"]));
}

#[test]
fn a_delayed_will_is_void_if_the_session_resumes() {
    let daemon = Daemon::start();
    let mut watcher = v3("watcher").to(&daemon);
    watcher.subscribe("will");
    let leaving = |payload, delay| v5("a", KEPT_FOR_AN_HOUR).resuming().will(publish("will", payload).v5(delay));
    drop(leaving("resumed", &[0x18, 0, 0, 1, 0]).to(&daemon));
    drop(leaving("replaced", &[0x18, 0, 0, 1, 0]).to(&daemon));
    v3("a").to(&daemon).disconnect();
    watcher.expect(publish("will", "replaced"));
    drop(leaving("overdue", &[0x18, 0, 0, 0, 1]).to(&daemon));
    watcher.expect(publish("will", "overdue"));
}

#[test]
fn a_silent_client_is_disconnected() {
    let daemon = Daemon::start();
    let mut patient = v3("no keep-alive").to(&daemon);
    let silent = Connect { keep_alive: 1, ..v5("silent", &[]) }.will(publish("will", "gone").v5(&[]));
    assert_eq!(silent.to(&daemon).rest(), [0xe0, 2, 0x8d, 0]);
    eventually("its will is stored", || values(&daemon, "will") == json!(["gone"]));
    patient.expect_nothing();
}

#[test]
fn a_take_over_comes_after_the_old_connections_messages_and_will() {
    let daemon = Daemon::start();
    let mut old = v5("same", &[]).will(publish("state", "offline").v5(&[])).to(&daemon);
    old.send(&publish("state", "last words").v5(&[]).bytes());
    v3("same").to(&daemon).store(publish("state", "online"));
    assert_eq!(old.rest(), [0xe0, 2, 0x8e, 0]);
    assert_eq!(values(&daemon, "state"), json!(["last words", "offline", "online"]));
}

#[test]
fn qos_2_stores_once_across_reconnects_and_restarts() {
    let mut daemon = Daemon::start();
    let (session, message) = (v3("meter").resuming(), |payload| publish("t", payload).qos(2, 7).bytes());
    let mut client = session.to(&daemon);
    assert!(!client.session_present);
    assert_eq!([client.ask(&message("1")), client.ask(&message("1"))], [ack(PUBREC, 7), ack(PUBREC, 7)]);
    assert_eq!(session.to(&daemon).ask(&message("1")), ack(PUBREC, 7));

    daemon.restart();
    let mut client = session.to(&daemon);
    assert!(client.session_present);
    assert_eq!([client.ask(&message("1")), client.ask(&ack(PUBREL, 7))], [ack(PUBREC, 7), ack(PUBCOMP, 7)]);

    daemon.restart();
    assert_eq!(session.to(&daemon).ask(&message("2")), ack(PUBREC, 7));
    v3("meter").to(&daemon).disconnect();
    let mut client = session.to(&daemon);
    assert!(!client.session_present, "a clean start ends the session");
    assert_eq!(client.ask(&message("3")), ack(PUBREC, 7));
    assert_eq!(values(&daemon, "t"), json!([1.0, 2.0, 3.0]));
}

#[test]
fn a_session_keeps_its_subscriptions_but_queues_nothing() {
    let (mut daemon, session) = (Daemon::start(), v5("relay", KEPT_FOR_AN_HOUR).resuming());
    session.to(&daemon).subscribe_with("t", 0, &[0x0b, 3]);
    daemon.restart();
    let mut device = v3("device").to(&daemon);
    device.store(publish("t", "missed"));
    let mut client = session.to(&daemon);
    device.store(publish("t", "live"));
    client.expect(publish("t", "live").v5(&[0x0b, 3]));

    let and_end_the_session = [0xe0, 7, 0, 5, 0x11, 0, 0, 0, 0];
    client.send(&and_end_the_session);
    eventually("it is forgotten", || listener_status(&daemon)["persistent_sessions"] == 0);
    assert!(!session.to(&daemon).session_present);
}

#[test]
fn a_session_expires() {
    let (daemon, session) = (Daemon::start(), v5("brief", &[0x11, 0, 0, 0, 1]).resuming());
    session.to(&daemon).disconnect();
    eventually("it has left", || listener_status(&daemon)["connections"] == 0);
    std::thread::sleep(std::time::Duration::from_millis(1_100));
    assert!(!session.to(&daemon).session_present);
}

#[test]
fn sigterm_acknowledges_what_was_sent_and_publishes_no_will() {
    let mut daemon = Daemon::start();
    let mut client = v5("a", &[]).will(publish("t", "will").v5(&[])).to(&daemon);
    client.send(&(1..=500).flat_map(|id| publish("t", "1").qos(1, id).v5(&[]).bytes()).collect::<Vec<_>>());
    assert!(daemon.terminate().success());
    let acks = (1..=500).flat_map(|id| ack(PUBACK, id));
    assert_eq!(client.rest(), acks.chain([0xe0, 2, 0x8b, 0]).collect::<Vec<_>>());
    daemon.restart();
    assert_eq!(values(&daemon, "t"), json!(vec![1.0; 500]));
}

#[test]
fn the_oldest_sessions_make_way() {
    const LIMIT: usize = 4_096;
    let daemon = daemon_with(&["--memory", "32MiB", "--sync", "5s"]);
    let _first = v3("0").resuming().to(&daemon);
    (1..LIMIT).for_each(|number| v3(&number.to_string()).resuming().to(&daemon).disconnect());
    eventually("the others have left", || listener_status(&daemon)["connections"] == 1);
    let is_kept = |id: &str| v3(id).resuming().to(&daemon).session_present;
    assert_eq!(["one more", "0", "1", "4000"].map(is_kept), [false, true, false, true]);
}
