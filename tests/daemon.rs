//! Starting, configuring, watching and stopping the daemon.

mod common;

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use common::{Daemon, eventually, saltern};
use serde_json::json;
use tempfile::{TempDir, tempdir};

fn directory_with(files: &[(&str, &str)]) -> TempDir {
    let directory = tempdir().unwrap();
    fs::create_dir(directory.path().join("schemas")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    directory
}

/// What a daemon that must not start says.
fn refusal(directory: &Path, options: &[&str]) -> String {
    let mut command = saltern();
    command.envs(["SALTERN_HTTP", "SALTERN_LINE", "SALTERN_MQTT"].map(|listener| (listener, "off")));
    let output = command.current_dir(directory).args(["serve", "--data-dir", "data"]).args(options).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_data_directory_is_private_and_takes_one_daemon() {
    let daemon = Daemon::start();
    assert_eq!(fs::metadata(daemon.directory().join("data")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(
        refusal(daemon.directory(), &[]),
        "saltern: cannot open the data directory data: another Saltern is using it\n"
    );
}

#[test]
fn a_mistake_in_a_file_is_reported_with_its_line() {
    let directory = directory_with(&[
        ("schemas/plant.toml", "[[table]]\nname = \"plant\"\n\nttl = \"30 fortnights\"\n"),
        ("saltern.toml", "sync = \"5s\"\nmemory = \"lots\"\n"),
    ]);
    assert!(
        refusal(directory.path(), &["--schemas", "schemas"]).starts_with("saltern: schemas/plant.toml, line 4: ttl is")
    );
    assert!(
        refusal(directory.path(), &["--config", "saltern.toml"])
            .starts_with("saltern: saltern.toml, line 2: expected a size")
    );
}

#[test]
fn the_usual_slips_are_told_their_remedy() {
    for (name, text, remedy) in [
        ("schemas/a.toml", "[rule]\ntopic = 'a'", "double brackets"),
        ("schemas/a.toml", "[[rule]]\ntopic = 'a'\nrename = { data.x = 'y' }", "a dot goes in quotes"),
        ("saltern.toml", "mqtt = 1883", "such as 127.0.0.1:8086, or off"),
    ] {
        let directory = directory_with(&[("saltern.toml", ""), (name, text)]);
        let said = refusal(directory.path(), &["--config", "saltern.toml", "--schemas", "schemas"]);
        assert!(said.contains(remedy), "{said}");
    }
}

#[test]
fn a_config_file_may_name_the_home_directory_and_a_single_grant() {
    let directory = directory_with(&[("saltern.toml", "schemas = '~/rules'\nanonymous = 'mqtt'")]);
    let mut command = saltern();
    command.current_dir(&directory).env("HOME", "/nowhere").args(["serve", "--config", "saltern.toml"]);
    let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(said.starts_with("saltern: cannot read the directory /nowhere/rules"), "{said}");
}

#[test]
fn a_limit_on_file_size_refuses_writes_and_is_not_fatal() {
    let daemon = Daemon::start();
    daemon.write("m v=1i 1");
    daemon.limit_file_size(64 << 10);
    let line = format!("big v=\"{}\"", "x".repeat(100 << 10));
    assert_eq!(daemon.request("POST", "/write", &[], line.as_bytes()).0, 503);
    assert_eq!(daemon.get("/api/v1/latest?match=m&epoch=ns")["series"][0]["rows"], json!([[1, 1]]));
}

#[test]
fn schemas_are_reloaded_and_a_broken_one_changes_nothing() {
    let directory = directory_with(&[("saltern.toml", "schemas = \"schemas\"")]);
    let daemon = Daemon::start_in(directory, &["--config", "saltern.toml"]);
    daemon.write("m v=1i 1\nm v=2i");
    let readings = || daemon.get("/api/v1/range")["series"][0]["rows"].as_array().unwrap().len();
    let save = |text| fs::write(daemon.directory().join("schemas/tables.toml"), text).unwrap();
    assert_eq!(readings(), 2);
    save("[[table]]\nname = \"readings\"\nttl = \"30d\"");
    eventually("the old reading expires", || readings() == 1);
    save("[[table]]\nname = \"readings\"\nsalt_buckets = 4");
    eventually("the mistake is reported", || {
        daemon.get("/api/v1/status")["schema_error"].to_string().contains("16 salt buckets")
    });
    assert_eq!(readings(), 1);
}

#[test]
fn regions_split_as_they_grow() {
    let directory =
        directory_with(&[("schemas/t.toml", "[[table]]\nname = \"*\"\nsalt_buckets = 1\nregion_size = \"1MiB\"")]);
    let daemon = Daemon::start_in(directory, &["--schemas", "schemas"]);
    let mut random = fastrand::Rng::with_seed(6);
    let noise = |id| format!("m,id={id} v=\"{}\" 1\n", (0..1_000).map(|_| random.alphanumeric()).collect::<String>());
    daemon.write(&(0..3_000).map(noise).collect::<String>());
    let before = daemon.get("/api/v1/range");
    daemon.post("/api/v1/flush");
    eventually("the region splits", || {
        daemon.get("/api/v1/status")["tables"]["readings"]["regions"].as_array().unwrap().len() > 2
    });
    assert!(daemon.get("/api/v1/range") == before);
}

#[test]
fn nobody_beyond_loopback_gets_more_than_was_granted() {
    assert!(refusal(tempdir().unwrap().path(), &["--http", "0.0.0.0:0"]).contains("say who may use it"));
    let daemon = Daemon::start_in(tempdir().unwrap(), &["--anonymous", "http"]);
    daemon.write("m v=1");
    let status = |method, path| daemon.request(method, path, &[], b"").0;
    assert_eq!(
        [status("GET", "/health"), status("GET", "/api/v1/latest"), status("POST", "/api/v1/flush")],
        [200, 403, 403]
    );
}

#[test]
fn a_web_page_from_elsewhere_can_neither_read_nor_write() {
    let daemon = Daemon::start();
    assert_eq!(daemon.request("POST", "/write", &[("Origin", "https://example.com")], b"m v=1").0, 403);
    assert_eq!(
        daemon.request("GET", "/api/v1/latest", &[("Host", "example.com"), ("User-Agent", "Mozilla/5.0")], b"").0,
        403
    );
    assert_eq!(daemon.get("/api/v1/status")["readings_stored"], 0);
}

#[test]
fn a_tcp_sender_is_reset_unless_it_was_served_to_the_end() {
    for stop in [Daemon::kill, |daemon: &mut Daemon| assert!(daemon.terminate().success())] {
        let mut daemon = Daemon::start_in(tempdir().unwrap(), &["--sync", "1h"]);
        let mut stream = TcpStream::connect(daemon.address("line")).unwrap();
        stream.write_all(b"m v=1i 1\n").unwrap();
        eventually("the line is readable", || daemon.get("/api/v1/status")["readings_stored"] == 1);
        stop(&mut daemon);
        assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
        daemon.restart();
        assert_eq!(daemon.get("/api/v1/latest?epoch=ns")["series"][0]["rows"], json!([[1, 1]]));
    }
}

#[test]
fn metrics_count_writes_syncs_and_queries() {
    let daemon = Daemon::start();
    daemon.write("m v=1\nm v=2");
    daemon.get("/api/v1/range");
    let metrics = daemon.request("GET", "/metrics", &[], b"").1;
    for line in [
        "saltern_write_seconds_count 1",
        "saltern_fsync_seconds_count 1",
        "saltern_query_seconds_count{route=\"/api/v1/range\"} 1",
        "saltern_stored_total{source=\"http\"} 2",
        "saltern_series{table=\"readings\"} 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "no {line} in\n{metrics}");
    }
}

#[test]
fn explain_needs_no_daemon_and_pins_the_rowkey() {
    let output = saltern().args(["explain", "any/topic", "weather,site=roof temp=21.5 1798675200"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        text.contains("01|weather,site=roof|07424696836854775807") && text.contains("temp = 21.5 (float)"),
        "{text}"
    );
}
