//! What an operator asks: the state of the store, and what a message would become.

use serde_json::{Value, json};

use crate::common::Daemon;

#[test]
fn the_status_follows_readings_from_the_log_into_files() {
    let daemon = Daemon::start();
    daemon.write(&(0..5_000).map(|at| format!("m a={at}i,b={}i {}\n", at % 7, 1_700_000_000 + at)).collect::<String>());
    let before = daemon.get("/api/v1/status");
    assert!(before["store"]["wal_bytes"].as_u64().unwrap() > 5_000, "{before}");
    assert!(before["tables"]["readings"]["bytes_per_value"].is_null());

    daemon.post("/api/v1/flush");
    let after = daemon.get("/api/v1/status");
    let (table, store) = (&after["tables"]["readings"], &after["store"]);
    assert!(store["wal_bytes"].as_u64().unwrap() < 1_000 && store["flushes"] == 1, "{after}");
    let bytes: f64 = table["regions"].as_array().unwrap().iter().filter_map(|it| it["file_bytes"].as_f64()).sum();
    assert!((table["bytes_per_value"].as_f64().unwrap() - bytes / 10_000.0).abs() < 1e-9, "{after}");

    daemon.write("m a=1i 1700000000");
    daemon.post("/api/v1/compact");
    assert!(daemon.get("/api/v1/status")["store"]["compactions"].as_u64().unwrap() > 0);
}

#[test]
fn explain_tells_what_a_message_would_become_and_stores_nothing() {
    let daemon = Daemon::start();
    let explain = |form: &str| {
        let (status, body) = daemon.request("POST", "/api/v1/explain", &[], form.as_bytes());
        (status, serde_json::from_str::<Value>(&body).unwrap())
    };
    let reading = explain(r#"topic=barn/loft&payload={"temp":18.5}"#).1["outcomes"][0].clone();
    assert_eq!(reading["series"], "mqtt,topic=barn/loft");
    assert_eq!(reading["fields"], json!([{"name": "temp", "value": "18.5", "kind": "float"}]));
    assert_eq!(explain(r#"topic=barn/loft&payload={"temp":"#).1["outcomes"][0]["kind"], "rejected");
    assert_eq!(explain("payload=1").0, 400);
    assert_eq!(explain(&format!("topic=a&payload={}", "1".repeat(70_000))).0, 413);
    assert_eq!(daemon.get("/api/v1/status")["series"], 0);
}
