//! Secrets reach neither the data directory nor any listing.

use super::peer::{publish, v3};
use super::*;

const SECRET: &str = "HUSH0123456789AB";

fn assert_nowhere(guarded: &Guarded, secrets: &[&str]) {
    let listings = ["/api/v1/rejects", "/api/v1/status", "/api/v1/users", "/api/v1/range", "/metrics"];
    let mut texts = listings.map(|path| (path.to_owned(), guarded.ask(&guarded.root, "GET", path, "").1)).to_vec();
    // Nothing has been flushed, so it is all in the log, which is not compressed.
    for file in std::fs::read_dir(guarded.daemon.directory().join("data")).unwrap().map(|it| it.unwrap().path()) {
        texts.push((file.display().to_string(), String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into()));
    }
    assert!(texts[listings.len()..].iter().any(|(_, text)| text.contains("{damaged")), "the search can find nothing");
    for (place, text) in texts {
        assert!(!secrets.iter().any(|secret| text.contains(secret)), "{place} holds a secret");
    }
}

#[test]
fn secrets_in_topics_names_and_damaged_payloads_are_not_kept() {
    let guarded = Guarded::start(&["--anonymous", "mqtt"]);
    let mut device = Connect { user: Some(SECRET), ..v3(SECRET).resuming() }.to(&guarded.daemon);
    device.store(publish("home/t", "{damaged"));
    for topic in [format!("channels/7/publish/{SECRET}"), format!("channels/7/publish/fields/field1/{SECRET}")] {
        ["1", "{damaged", ""].into_iter().for_each(|payload| device.store(publish(&topic, payload).retained()));
        device.store(publish(&topic, &"1".repeat(20 << 20)));
    }
    device.store(publish("z2m/bridge/info", &format!(r#"{{"network_key":"{SECRET}","coord"#)).retained());
    assert!(guarded.get("/api/v1/rejects").to_string().contains("channels/7/publish/****************"));
    assert_nowhere(&guarded, &[SECRET]);
}

#[test]
fn a_users_own_secret_is_not_kept_wherever_it_puts_it() {
    let rules = r#"rule = [{ topic = "who", tags = { user = "{user}", client = "{client_id}" } }]"#;
    let guarded = Guarded::start_in(with_schema(rules), &["--schemas", "schemas"]);
    let token = guarded.add("device --write *");
    printed(guarded.user("add person --write * --password", SECRET));
    let by_token = Connect { user: Some(&token), ..v3(&token).resuming() };
    for connect in [by_token, Connect { user: Some("person"), password: Some(SECRET), ..v3(SECRET) }] {
        let mut client = connect.to(&guarded.daemon);
        ["1", "{damaged"].into_iter().for_each(|payload| client.store(publish("who", payload)));
    }
    assert_eq!(guarded.series(), ["mqtt,topic=who,user=device", "mqtt,topic=who,user=person"]);
    assert_nowhere(&guarded, &[SECRET, &token, &guarded.root]);

    let help = common::saltern().args(["latest", "--help"]).env("SALTERN_TOKEN", SECRET).output().unwrap();
    assert!(!printed(help).contains(SECRET));
    assert!(!complaint(guarded.daemon.run(&["latest", "--token", SECRET])).contains(SECRET));
}
