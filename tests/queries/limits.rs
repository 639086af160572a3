//! The limits on queries, and on the input that they read, as a user meets them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use tempfile::TempDir;

use crate::common::{Daemon, eventually};

/// Each value takes the regular expression some hundred thousand steps, so no machine finishes these within a test.
const ENDLESS: [&str; 3] = [
    "SELECT count(text) FROM log WHERE text =~ /(.?){900}!/",
    "SELECT text FROM log WHERE text =~ /(.?){900}!/",
    "SELECT count(text) FROM (SELECT text FROM log) WHERE text =~ /(.?){900}!/",
];

fn start(options: &[&str]) -> Daemon {
    Daemon::start_in(TempDir::new().unwrap(), options)
}

fn write_logs(daemon: &Daemon, rows: usize) {
    let text = "x".repeat(400);
    daemon.write(&(0..rows).map(|time| format!("log,unit={} text=\"{text}\" {time}\n", time % 40)).collect::<String>());
}

fn encoded(query: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair("q", query).finish()
}

fn influxql(daemon: &Daemon, query: &str) -> String {
    daemon.request("POST", "/query", &[], encoded(query).as_bytes()).1
}

fn ask(daemon: &Daemon, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.address("http")).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").unwrap();
    stream
}

#[test]
fn a_query_that_takes_too_long_is_refused() {
    let daemon = start(&["--query-timeout", "200ms", "--memory", "1GiB"]);
    write_logs(&daemon, 50_000);
    for query in ENDLESS {
        let reply = influxql(&daemon, query);
        assert!(reply.contains("took more than 200ms") && !reply.contains("series"), "{query}: {reply}");
    }
    let daemon = start(&["--query-timeout", "1ns"]);
    daemon.write(&(0..400_000).map(|time| format!("meter,id={} power=1 {time}\n", time % 9)).collect::<String>());
    for (method, path) in
        [("GET", "range?agg=median"), ("GET", "range?where=power%3E1&agg=mode"), ("POST", "delete?match=*&dry_run")]
    {
        let (status, reply) = daemon.request(method, &format!("/api/v1/{path}"), &[], b"");
        assert!(status == 400 && reply.contains("raise --query-timeout"), "{path}: {reply}");
    }
}

#[test]
fn the_time_that_a_reader_takes_does_not_count() {
    let daemon = start(&["--query-timeout", "3s"]);
    write_logs(&daemon, 60_000);
    let (mut stream, mut reply) = (ask(&daemon, "/api/v1/range?format=ndjson"), Vec::new());
    std::thread::sleep(Duration::from_secs(4));
    stream.read_to_end(&mut reply).unwrap();
    assert!(reply.len() > 60_000 * 400 && reply.ends_with(b"\r\n0\r\n\r\n"));
}

#[test]
fn a_query_stops_when_its_client_leaves() {
    let daemon = start(&["--query-timeout", "off", "--memory", "1GiB"]);
    write_logs(&daemon, 50_000);
    // A query is counted when its last step has ended.
    let ended = |count| daemon.request("GET", "/metrics", &[], b"").1.contains(&format!("\"/query\"}} {count}\n"));
    for (count, query) in (1..).zip(ENDLESS) {
        let stream = ask(&daemon, &format!("/query?{}", encoded(query)));
        std::thread::sleep(Duration::from_millis(500));
        assert!(!ended(count), "{query}");
        drop(stream);
        eventually("the query has stopped", || ended(count));
    }
}

#[test]
fn queries_share_one_bound_on_memory() {
    let daemon = start(&["--memory", "64MiB"]);
    daemon.write("meter power=1 1\nmeter power=2 500000");
    // The times of its buckets take nearly all of the 4 MiB, for as long as nobody reads them.
    let large = "/api/v1/range?every=1ns&fill=123456789.123456789&epoch=ns&format=ndjson";
    let mut stalled = ask(&daemon, large);
    stalled.read_exact(&mut [0]).unwrap();
    let (status, reply) = daemon.request("GET", large, &[], b"");
    assert!(status == 503 && reply.contains("other queries are using the 4 MiB"), "{reply:.200}");
    assert_eq!(daemon.get("/api/v1/range?agg=max")["series"][0]["rows"][0][1], 2.0);
    drop(stalled);
    eventually("the memory is free", || daemon.request("HEAD", large, &[], b"").0 == 200);
}

#[test]
fn more_queries_than_may_run_at_once_wait_their_turn() {
    let daemon = start(&["--memory", "32MiB"]);
    write_logs(&daemon, 2_000);
    let expected = influxql(&daemon, "SELECT * FROM log");
    assert!(expected.len() > 2_000 * 400);
    std::thread::scope(|scope| {
        (0..30).for_each(|_| drop(scope.spawn(|| assert!(influxql(&daemon, "SELECT * FROM log") == expected))));
    });
}

#[test]
fn what_is_too_large_is_refused_by_name() {
    let daemon = start(&["--memory", "32MiB"]);
    write_logs(&daemon, 1);
    let many = |count, part: &str, between| vec![part; count].join(between);
    for (query, expected) in [
        (format!("SELECT {} FROM log", many(10_001, "text", ",")), "10000 columns"),
        (format!("SELECT * FROM log WHERE {}", many(101, "unit =~ /a+/", " OR ")), "100 regular expressions"),
    ] {
        let reply = influxql(&daemon, &query);
        assert!(reply.contains(expected) && reply.len() < 1_000, "{query:.80}: {reply:.300}");
    }
    let (status, reply) = daemon.request("GET", "/api/v1/range?every=1ms&from=0&fill=null&agg=count", &[], b"");
    assert!(status == 400 && reply.contains("more than 1000000 buckets"), "{reply:.300}");

    for (line, expected) in [
        (format!("m text=\"{}\"", "x".repeat(3 << 20)), "2097152 bytes"),
        (format!("m,tag={} v=1", "x".repeat(70_000)), "65536 bytes"),
        (format!("m {}=1", "x".repeat(5_000)), "4096 bytes"),
    ] {
        let (status, reply) = daemon.request("POST", "/write", &[], format!("{line}\ngood v=1\n").as_bytes());
        assert!(status == 400 && reply.contains(expected) && reply.contains("dropped=1"), "{reply:.300}");
    }
    assert_eq!(daemon.get("/api/v1/range?match=good")["series"][0]["rows"].as_array().unwrap().len(), 3);
}
