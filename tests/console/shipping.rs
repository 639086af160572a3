//! The log, as a service manager sees it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::common::saltern;

/// The first line that a daemon logs when its schema files go wrong.
fn first_logged(options: &[&str]) -> String {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("schemas")).unwrap();
    let mut command = saltern();
    command.args(["serve", "--data-dir=data", "--schemas=schemas", "--http=127.0.0.1:0", "--line=off", "--mqtt=off"]);
    command.args(options).current_dir(&directory).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut daemon = command.spawn().unwrap();
    assert!(BufReader::new(daemon.stdout.take().unwrap()).lines().any(|line| line.unwrap() == "ready"));
    std::fs::write(directory.path().join("schemas/tables.toml"), "[[table]]\nname = 7").unwrap();
    let line = BufReader::new(daemon.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    line
}

#[test]
fn the_log_is_quiet_until_something_is_wrong_and_can_be_json() {
    let line = first_logged(&[]);
    assert!(line.contains("ERROR the old schemas stay in force"), "{line}");
    let event: Value = serde_json::from_str(&first_logged(&["--log-format=json", "--log-level=error"])).unwrap();
    assert_eq!(event["level"], "ERROR");
    assert!(event["timestamp"].is_string() && event["message"].as_str().unwrap().contains("tables.toml"), "{event}");
}
