//! The load generator against a daemon.

mod common;

use std::process::{Command, Output};

use common::Daemon;

fn loadgen(daemon: &Daemon, options: &str) -> Output {
    let addresses = ["--url", &daemon.url(), "--line", daemon.address("line"), "--mqtt", daemon.address("mqtt")];
    let fleet = "--devices 40 --readings 4000 --late 0.05 --repeated 0.05";
    let mut command = Command::new(env!("CARGO_BIN_EXE_saltern-loadgen"));
    command.args(addresses).args(fleet.split(' ').chain(options.split(' '))).output().unwrap()
}

#[test]
fn every_shape_verifies_over_every_protocol() {
    let daemon = Daemon::start();
    for options in [
        "--protocol http --shape mixed --readers 2",
        "--protocol tcp --shape cpu-only",
        "--protocol mqtt --shape single --qos 2",
        "--protocol mqtt --shape meters --payload json",
    ] {
        let output = loadgen(&daemon, &format!("--verify {options}"));
        assert!(output.status.success(), "{options}: {output:?}");
    }
    assert_eq!(daemon.get("/api/v1/status")["readings_stored"], 16_000);
}

#[test]
fn one_missing_value_fails_the_verification() {
    let daemon = Daemon::start();
    assert!(loadgen(&daemon, "--label kept").status.success());
    assert!(loadgen(&daemon, "--label kept --verify-only").status.success());
    let deleted =
        daemon.post("/api/v1/delete?match=cpu_kept,hostname=host_7&fields=usage_idle&to=2016-01-01T00:00:01Z");
    assert_eq!(deleted["values"], 1);
    assert_eq!(loadgen(&daemon, "--label kept --verify-only").status.code(), Some(1));
}
