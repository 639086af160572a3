//! Messages out of the listener: subscriptions and retained messages.

use serde_json::json;

use crate::common::Daemon;
use crate::peer::*;
use crate::{daemon_with, listener_status, values};

#[test]
fn a_subscriber_gets_one_copy_at_qos_0_until_it_unsubscribes() {
    let daemon = Daemon::start();
    let (mut watcher, mut device) = (v3("watcher").to(&daemon), v3("device").to(&daemon));
    let codes = ["home/#", "+/hall", "home/#/bad", "$share/group/home"].map(|filter| watcher.subscribe(filter));
    assert_eq!(codes, [0, 0, 0x80, 0x80]);
    device.store(publish("barn/loft", "1"));
    device.store(publish("home/hall", "2").retained());
    watcher.expect(publish("home/hall", "2"));
    watcher.expect_nothing();

    assert_eq!(watcher.ask(&packet(0xa2, &[&[0, 3], &string("home/#")])), ack(0xb0, 3));
    device.store(publish("home/attic", "3"));
    device.store(publish("barn/hall", "4"));
    watcher.expect(publish("barn/hall", "4"));
}

#[test]
fn properties_and_subscription_options_are_honoured() {
    let daemon = Daemon::start();
    let (mut new, mut old) = (v5("new", b"\x27\0\0\0\x40").to(&daemon), v3("old").to(&daemon));
    let (no_local, retain_as_published) = (4, 8);
    assert_eq!(new.subscribe_with("t", no_local | retain_as_published, &[0x0b, 42]), 0);
    assert_eq!(old.subscribe("t"), 0);
    new.store(publish("t", "0").v5(&[]));
    old.expect(publish("t", "0"));

    let mut device = v5("device", &[]).to(&daemon);
    device.store(publish("t", &"too large for it".repeat(4)).v5(&[]));
    device.store(publish("t", "1").retained().v5(b"\x23\0\x01\x08\0\x02re\x26\0\x01k\0\x01v"));
    new.expect(publish("t", "1").retained().v5(b"\x08\0\x02re\x26\0\x01k\0\x01v\x0b\x2a"));
    assert_eq!(listener_status(&daemon)["relays_dropped"], 1);

    let (only_if_new, never) = (0x10, 0x20);
    assert_eq!([new.subscribe_with("t", only_if_new, &[]), new.subscribe_with("+", never, &[])], [0, 0]);
    new.expect_nothing();
}

#[test]
fn retained_messages_survive_a_restart_unless_a_rule_ignores_them() {
    let (mut daemon, secret) = (Daemon::start(), publish("zigbee2mqtt/bridge/info", "network key").retained());
    let mut device = v3("device").to(&daemon);
    for (topic, payload) in [("a", "1"), ("a", "2"), ("b", "3"), ("b", "")] {
        device.store(publish(topic, payload).retained());
    }
    device.store(secret);
    let mut watcher = v3("watcher").to(&daemon);
    watcher.subscribe("#");
    watcher.expect(publish("a", "2").retained());
    watcher.expect(secret);

    daemon.restart();
    let mut watcher = v3("watcher").to(&daemon);
    watcher.subscribe("#");
    watcher.expect(publish("a", "2").retained());
    watcher.expect_nothing();
    assert_eq!(values(&daemon, "a"), json!([1.0, 2.0]), "each was fresh once, and no replay is");
}

#[test]
fn a_retained_message_can_expire() {
    let daemon = Daemon::start();
    let mut client = v5("", &[]).to(&daemon);
    client.store(publish("gone", "1").retained().v5(&[2, 0, 0, 0, 0]));
    client.store(publish("kept", "2").retained().v5(&[2, 0, 1, 0x80, 0]));
    client.subscribe("#");
    let replay = client.receive();
    assert!(replay.starts_with(b"\x31\x0d\0\x04kept\x05\x02\0\x01\x7f"), "with less time left: {replay:?}");
    client.expect_nothing();
}

#[test]
fn retained_messages_are_bounded_and_all_that_are_kept_are_replayed() {
    let daemon = daemon_with(&["--memory", "32MiB"]);
    let (mut client, payload) = (v3("").to(&daemon), "word ".repeat(400));
    let topics: Vec<_> = (0..400).map(|number| format!("t/{number:03}")).collect();
    topics.iter().for_each(|topic| client.send(&publish(topic, &payload).retained().bytes()));
    client.expect_nothing();
    let status = listener_status(&daemon);
    let kept = status["retained"].as_u64().unwrap() as usize;
    assert!((200..400).contains(&kept) && status["retained_refused"] == 400 - kept, "{status}");

    client.subscribe("t/+");
    topics[..kept].iter().for_each(|topic| client.expect(publish(topic, &payload).retained()));
    client.expect_nothing();
}

#[test]
fn a_subscriber_that_never_reads_holds_nobody_up() {
    let daemon = daemon_with(&["--memory", "32MiB"]);
    let [mut stalled, mut watcher, mut device] = ["stalled", "watcher", "device"].map(|id| v3(id).to(&daemon));
    assert_eq!([stalled.subscribe("#"), watcher.subscribe("#")], [0, 0]);
    let command = "x".repeat(100_000);
    for _ in 0..300 {
        device.store(publish("cmnd/plug/x", &command));
        assert!(watcher.receive() == publish("cmnd/plug/x", &command).bytes());
    }
    assert!(listener_status(&daemon)["relays_dropped"].as_u64() > Some(0));
}
