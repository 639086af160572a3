//! Tables with rowkey templates, fed in each way there is.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use super::common::{Daemon, eventually};
use super::{EXAMPLES, run, start_with_schemas, write};

/// Publishes at QoS 1 over MQTT 3.1.1, and waits for the acknowledgement.
fn publish(daemon: &Daemon, topic: &str, payload: &str) {
    let mut stream = TcpStream::connect(daemon.address("mqtt")).unwrap();
    let body = [&[0, topic.len() as u8], topic.as_bytes(), &[0, 1], payload.as_bytes()].concat();
    let connect = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00";
    stream.write_all(&[&connect[..], &[0x32, i8::try_from(body.len()).unwrap() as u8], &body].concat()).unwrap();
    let mut replies = [0; 8];
    stream.read_exact(&mut replies).unwrap();
    assert_eq!(replies[4..], [0x40, 2, 0, 1]);
}

fn warnings(daemon: &Daemon) -> String {
    daemon.get("/api/v1/status")["rowkey_warnings"].to_string()
}

#[test]
fn each_example_gives_the_row_written_beside_it() {
    let daemon = start_with_schemas(EXAMPLES, &[]);
    let examples = regex_lite::Regex::new(r#"(?m)^# (\S+\|\S+)\n(?:#.*\n)*\[\[table\]\]\nname = "(.*)""#).unwrap();
    assert_eq!(examples.find_iter(EXAMPLES).count(), EXAMPLES.matches("[[table]]").count());
    for (_, [key, table]) in examples.captures_iter(EXAMPLES).map(|example| example.extract()) {
        let (topic, payload) = (format!("metrics/{table}/redis01"), r#"{"time":1765854000000,"used_memory":1048576}"#);
        publish(&daemon, &topic, payload);
        let row = run(&daemon, &format!("scan '{table}', COLUMNS => 'cf'"));
        assert!(
            row.contains(&format!(" {key} column=cf:used_memory, timestamp=2025-12-16T12:00, value=1048576.0\n")),
            "{row}"
        );
        let explained =
            super::common::saltern().args(["explain", &topic, payload, "--schemas", "schemas/examples"]).output();
        assert!(String::from_utf8(explained.unwrap().stdout).unwrap().contains(key), "{table}");
    }
    let tables = &daemon.get("/api/v1/status")["tables"];
    let regions = ["salted_by_time", "salted_by_instance", "salted_by_both"]
        .map(|it| tables[it]["regions"].as_array().unwrap().len());
    assert_eq!((regions, warnings(&daemon)), ([16, 32, 64], "[]".into()));
}

#[test]
fn every_source_feeds_a_template_and_its_account_adds_up() {
    let mut daemon = start_with_schemas(EXAMPLES, &["--line-table", "by_instance"]);
    let lines = |name| format!("m,instance={name} a=1,b=2 1765854000000\nm,host={name} a=1 1765854000000\n");
    daemon.send_over_tcp(lines("tcp").as_bytes()).unwrap();
    assert!(write(&daemon, "by_instance", &lines("http")).1.contains("line 2: "));
    publish(&daemon, "metrics/by_instance/x", &lines("mqtt"));
    for source in ["tcp", "http", "mqtt"] {
        let tally = json!({ "received": 2, "stored": 1, "ignored": 0, "rejected": 1, "unusable_times": 0 });
        assert_eq!(daemon.get("/api/v1/status")["sources"][source], tally, "{source}");
    }
    assert_eq!(daemon.get("/api/v1/rejects").to_string().matches("has no tag").count(), 3);
    std::fs::write(daemon.directory().join("m.csv"), "time,instance,a\n2025-12-16T03:00:00Z,csv,1\n").unwrap();
    let import = daemon.run(&["import", "m.csv", "--table", "by_instance", "--tag", "instance"]);
    assert!(import.status.success(), "{import:?}");

    daemon.restart();
    assert_eq!(run(&daemon, "count 'by_instance'"), "7 row(s)\n");
    for path in ["/api/v1/latest?table=by_instance", "/query?db=by_instance&q=SELECT+*+FROM+m"] {
        assert!(daemon.request("GET", path, &[], b"").1.contains("has a rowkey template"), "{path}");
    }
}

#[test]
fn of_readings_that_race_for_one_place_exactly_one_is_stored() {
    let daemon = start_with_schemas(EXAMPLES, &[]);
    let lines = |db| String::from_iter((0..500).map(|time| format!("m,instance=a,db={db} v={db} 17658540{time:05}\n")));
    std::thread::scope(|scope| {
        for (daemon, lines) in (0..8).map(|db| (&daemon, lines(db))) {
            scope.spawn(move || write(daemon, "by_epoch", &lines));
        }
    });
    let tally = &daemon.get("/api/v1/status")["sources"]["http"];
    assert_eq!([&tally["stored"], &tally["rejected"]], [500, 3_500]);
}

#[test]
fn a_row_with_thousands_of_versions_tells_free_places_from_taken_ones() {
    let (daemon, mut random) = (start_with_schemas(EXAMPLES, &[]), fastrand::Rng::with_seed(3));
    let (mut owners, mut rejected) = (std::collections::HashMap::new(), 0);
    for round in 0..30 {
        let (first, step, db) = (random.i64(0..4_000), [-2, -1, 1, 3][random.usize(..4)], random.u8(..2));
        let times = Vec::from_iter((0..random.i64(1..600)).map(|index| 1_765_854_000_000 + first + index * step));
        rejected += times.iter().filter(|&&time| *owners.entry(time).or_insert(db) != db).count();
        let lines = times.iter().map(|time| format!("m,instance=a,db={db} v=1 {time}\n"));
        write(&daemon, "by_instance", &String::from_iter(lines));
        assert_eq!(daemon.get("/api/v1/status")["sources"]["http"]["rejected"], rejected, "round {round}");
        if round % 10 == 4 {
            run(&daemon, "flush 'by_instance'");
        } else if round % 10 == 7 {
            run(&daemon, &format!("deleteall 'by_instance', 'a|20251216|v', '', {}", times[0]));
            owners.retain(|&time, _| time > times[0]);
        }
    }
    assert_eq!(run(&daemon, "scan 'by_instance', VERSIONS => 9999").matches("cf:v").count(), owners.len());
}

#[test]
fn readings_without_times_never_overwrite_each_other() {
    let mut daemon = start_with_schemas(EXAMPLES, &[]);
    for _ in 0..2 {
        assert_eq!(write(&daemon, "by_time", &"m,instance=a v=1\n".repeat(3_000)).0, 204);
        assert!(warnings(&daemon).contains("different readings share rows"));
        daemon.restart();
    }
    assert_eq!(run(&daemon, "scan 'by_time', VERSIONS => 1000").matches("column=cf:v").count(), 6_000);
}

#[test]
fn a_table_keeps_its_template() {
    let entry = |rowkey: &str, more: &str| format!("[[table]]\nname = 't'\nrowkey = '{rowkey}'\n{more}");
    let mut daemon = start_with_schemas(&entry("{salt:host}|{time:s}|{host}", ""), &[]);
    assert!(warnings(&daemon).contains("changes once a second"));
    assert_eq!(write(&daemon, "t", "m,host=a v=1 1765854000").0, 204);
    let save = |daemon: &Daemon, text: String| std::fs::write(daemon.directory().join("tables.toml"), text).unwrap();
    for (text, refusal) in [
        (entry("{time:s}|{host}", ""), "cannot be changed to {time:s}"),
        (entry("{salt:host}|{time:s}|{host}", "salt_buckets = 32"), "32 salts"),
        (entry("{host}", "").replace("'t'", "'readings'"), "has no rowkey template"),
    ] {
        save(&daemon, text);
        eventually(refusal, || daemon.get("/api/v1/status")["schema_error"].to_string().contains(refusal));
    }
    save(&daemon, entry("{salt:host}|{time:s}|{host}", "ttl = '3650d'"));
    eventually("the ttl is set", || run(&daemon, "describe 't'").matches("3650 DAYS").count() == 2);

    save(&daemon, String::new());
    daemon.restart();
    assert_eq!(write(&daemon, "t", "m,host=a v=1 1765854001").0, 204);
    assert_eq!(
        run(&daemon, "count 't', FILTER => \"RowFilter(=, 'regexstring:^..[|]176585400.[|]a$')\""),
        "2 row(s)\n"
    );
}

#[test]
fn the_load_generator_shows_a_hotspot_and_its_cure() {
    let daemon = start_with_schemas(include_str!("../../schemas/examples/hotspot.toml"), &[]);
    let shares = |table: &str, start: &str| {
        let mut loadgen = Command::new(env!("CARGO_BIN_EXE_saltern-loadgen"));
        loadgen.args(["--url", &daemon.url(), "--table", table, "--start", start, "--shape", "single"]);
        let output = String::from_utf8(loadgen.args(["--readings", "2000"]).output().unwrap().stdout).unwrap();
        Vec::from_iter(output.split_whitespace().filter_map(|word| word.strip_suffix('%')?.parse::<f64>().ok()))
    };
    assert_eq!(shares("time_first", "2025-12-15T00:00:00Z"), [100.0]);
    run(&daemon, "split 'time_first', '20251215000010'");
    assert_eq!(shares("time_first", "2025-12-16T00:00:00Z"), [0.0, 100.0]);
    let salted = shares("salted", "2025-12-16T00:00:00Z");
    assert!(salted.len() == 16 && salted.iter().all(|share| (3.0..10.0).contains(share)), "{salted:?}");
}
