//! MQTT's details, with packets spelled out byte by byte. `tests/peers` has the tests against real clients and brokers.

#[path = "../common/mod.rs"]
mod common;
mod peer;

mod durability;
mod publishing;
mod relaying;
mod sessions;
mod subscriber;

use common::Daemon;
use serde_json::Value;

fn daemon_with(options: &[&str]) -> Daemon {
    Daemon::start_in(tempfile::TempDir::new().unwrap(), options)
}

/// The bare values that a topic has stored, oldest first, as a JSON array.
fn values(daemon: &Daemon, topic: &str) -> Value {
    let range = daemon.get(&format!("/api/v1/range?topic={topic}&order=asc"));
    range["series"][0]["rows"].as_array().into_iter().flatten().map(|row| row[1].clone()).collect()
}

/// The reasons for what was rejected, oldest first.
fn rejects(daemon: &Daemon) -> Vec<String> {
    let list = daemon.get("/api/v1/rejects");
    let rejected = list["rejects"].as_array().unwrap().iter().rev().filter(|entry| entry["kind"] == "rejected");
    rejected.map(|entry| entry["reason"].as_str().unwrap().to_owned()).collect()
}

fn listener_status(daemon: &Daemon) -> Value {
    daemon.get("/api/v1/status")["mqtt"].take()
}
