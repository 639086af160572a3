//! Topic rights, and the ways in which a client might get around them.

use super::peer::{Peer, publish, v3, v5};
use super::*;

const OWN_TOPICS: &str = "--publish trackers/{user}/# --subscribe trackers/{user}/#";
const NOT_AUTHORIZED: u8 = 0x87;

/// The reason code in the PUBACK.
fn send(client: &mut Peer, topic: &str, payload: &str) -> u8 {
    client.ask(&publish(topic, payload).retained().qos(1, 1).v5(&[]).bytes()).get(4).copied().unwrap_or(0)
}

#[test]
fn a_tracker_keeps_to_its_own_topics() {
    let guarded = Guarded::start(&[]);
    let (daemon, token) = (&guarded.daemon, guarded.add(&format!("t1 {OWN_TOPICS}")));
    let mut watcher = with_token(v3("w"), &guarded.root).to(daemon);
    watcher.store(publish("trackers/t2/speed", "2").retained());
    watcher.subscribe("+/+/speed");
    watcher.expect(publish("trackers/t2/speed", "2").retained());

    let mut tracker = with_token(v5("a", &[]), &token).to(daemon);
    for topic in ["trackers/t2/speed", "trackers/t10/speed", "other/t1/speed"] {
        assert_eq!([send(&mut tracker, topic, "9"), send(&mut tracker, topic, "")], [NOT_AUTHORIZED; 2]);
    }
    assert_eq!(["#", "trackers/+/speed", "trackers/t2/#"].map(|it| tracker.subscribe(it)), [NOT_AUTHORIZED; 3]);
    assert_eq!(connack(daemon, with_token(v3("b").will(publish("trackers/t2/speed", "0")), &token)), 5);
    assert_eq!(send(&mut tracker, "trackers/t1/speed", "1"), 0);
    watcher.expect(publish("trackers/t1/speed", "1"));
    assert_eq!(tracker.subscribe("trackers/t1/+"), 0);
    tracker.expect(publish("trackers/t1/speed", "1").retained().v5(&[]));

    watcher.subscribe("trackers/t2/#");
    watcher.expect(publish("trackers/t2/speed", "2").retained());
    assert_eq!(guarded.series(), ["mqtt,topic=trackers/t1/speed", "mqtt,topic=trackers/t2/speed"]);
    assert!(complaint(guarded.user(&format!("add + {OWN_TOPICS}"), "")).contains("cannot be a user's name"));
}

#[test]
fn a_payload_cannot_name_another_series_or_table() {
    let rules = r#"
        rule = [
            { topic = "trackers/+/by-id", measurement = "gps", tags = { topic = "", id = "{payload.id}" } },
            { topic = "trackers/+/by-client", measurement = "gps", tags = { topic = "", id = "{client_id}" } },
            { topic = "trackers/{id}/probe", measurement = "probe", tags = { topic = "", kind = "{payload.kind}" } },
            { topic = "trackers/+/by-table", table = "{payload.table}" },
            { topic = "trackers/+/elsewhere", table = "payroll" },
        ]"#;
    let guarded = Guarded::start_in(with_schema(rules), &["--schemas", "schemas"]);
    let token = guarded.add(&format!("t1 {OWN_TOPICS}"));
    let mut tracker = with_token(v5("t2", &[]), &token).to(&guarded.daemon);
    for (level, payload, code) in [
        ("lines", "mqtt,topic=trackers/t2/lines value=9", NOT_AUTHORIZED),
        ("lines", "gps,id=t2 v=9", NOT_AUTHORIZED),
        ("lines", "gps v=9", NOT_AUTHORIZED),
        ("lines", "a,id=t1 v=1\na,id=t1 s=\"\ngps,id=t2 v=9\n\"", NOT_AUTHORIZED),
        ("lines", "b,topic=trackers/t1/lines v=1", 0),
        ("by-id", r#"{"id":"t2","v":9}"#, NOT_AUTHORIZED),
        ("by-id", r#"{"id":"t1","v":1}"#, 0),
        ("by-client", "9", NOT_AUTHORIZED),
        ("probe", r#"{"kind":"oil","v":1}"#, 0),
        ("by-table", r#"{"table":"readings","v":9}"#, NOT_AUTHORIZED),
        ("elsewhere", "9", NOT_AUTHORIZED),
    ] {
        assert_eq!(send(&mut tracker, &format!("trackers/t1/{level}"), payload), code, "{level} {payload}");
    }
    assert_eq!(guarded.ask(&guarded.root, "POST", "/api/v1/rejects/replay", "").0, 200);
    assert_eq!(guarded.series(), ["a,id=t1", "b,topic=trackers/t1/lines", "gps,id=t1", "probe,id=t1,kind=oil"]);
    assert_eq!(guarded.get("/api/v1/status")["tables"].as_object().unwrap().len(), 1);
}

#[test]
fn a_user_of_one_table_cannot_reach_the_topics_of_another() {
    let rules = r#"rule = [{ topic = "plant/#", table = "plant" }]"#;
    let guarded = Guarded::start_in(with_schema(rules), &["--schemas", "schemas"]);
    let mut client = with_token(v5("a", &[]), &guarded.add("pump --write plant")).to(&guarded.daemon);
    assert_eq!([send(&mut client, "plant/flow", "1"), send(&mut client, "plant/flow", "")], [0, 0]);
    for (topic, payload) in [("home/t", "1"), ("home/t", ""), ("zigbee2mqtt/lock/set", "1"), ("spBv1.0/g/NDEATH/n", "")]
    {
        assert_eq!(send(&mut client, topic, payload), NOT_AUTHORIZED, "{topic}");
    }
    assert_eq!(guarded.series(), [""; 0]);
}

#[test]
fn client_ids_and_sessions_belong_to_their_user() {
    let guarded = Guarded::start(&[]);
    let [first, second] = ["t1", "t2"].map(|name| guarded.add(&format!("{name} {OWN_TOPICS}")));
    let connect = |token| with_token(v3("same").resuming(), token).to(&guarded.daemon);
    let mut owner = connect(&first);
    owner.subscribe("trackers/t1/#");
    assert!(!connect(&second).session_present);
    owner.expect_nothing();

    // A session outlives its user's rights, and its subscriptions do not.
    let narrowed = guarded.add("t1 --publish trackers/{user}/# --replace");
    let mut owner = connect(&narrowed);
    assert!(owner.session_present);
    owner.store(publish("trackers/t1/speed", "1"));
    owner.expect_nothing();
}
