//! InfluxQL against a running daemon. `UPDATE_GOLDENFILES=1 cargo test --test influxql` rewrites the script's
//! output. `tests/peers/test_influxql.py` compares answers with InfluxDB's.

mod common;

use std::error::Error;
use std::fmt::Write;

use common::Daemon;
use serde_json::Value as Json;
use tempfile::TempDir;

const SCRIPT: &str = "tests/scripts/influxql";

fn send(daemon: &Daemon, method: &str, headers: &[(&str, &str)], query: &str) -> (u16, String) {
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs([("db", "home"), ("q", query)]).finish();
    match method {
        "POST" => daemon.request(method, "/query?epoch=s", headers, form.as_bytes()),
        _ => daemon.request(method, &format!("/query?epoch=s&{form}"), headers, b""),
    }
}

fn ask(daemon: &Daemon, query: &str) -> Json {
    serde_json::from_str(&send(daemon, "POST", &[], query).1).unwrap_or_else(|error| panic!("{query}: {error}"))
}

fn write(daemon: &Daemon, policy: &str, lines: &str) {
    let path = format!("/write?db=home&precision=s&rp={policy}");
    assert_eq!(daemon.request("POST", &path, &[], lines.as_bytes()), (204, String::new()));
}

#[derive(goldenscript::Command)]
enum Command {
    Write {
        lines: Vec<String>,
        #[arg(key)]
        rp: Option<String>,
    },
    Query(String),
    Restart,
}

struct Script(Daemon);

impl goldenscript::Runner for Script {
    type Command = Command;

    fn run(&mut self, command: &Command, _: &goldenscript::Context) -> Result<String, Box<dyn Error>> {
        match command {
            Command::Write { lines, rp } => write(&self.0, rp.as_deref().unwrap_or_default(), &lines.join("\n")),
            Command::Query(query) => return Ok(as_text(&ask(&self.0, query))?),
            Command::Restart => self.0.restart(),
        }
        Ok(String::new())
    }
}

fn as_text(reply: &Json) -> Result<String, std::fmt::Error> {
    let list = |json: &Json| json.as_array().cloned().unwrap_or_default();
    let word = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
    let words = |json: &Json| list(json).iter().map(word).collect::<Vec<_>>().join(" ");
    let mut text = String::new();
    for result in list(&reply["results"]).iter().chain([reply]) {
        for series in list(&result["series"]) {
            let label: String = ["name", "tags"].iter().filter_map(|key| series.get(key)).map(word).collect();
            writeln!(text, "{label}: {}", words(&series["columns"]))?;
            list(&series["values"]).iter().try_for_each(|row| writeln!(text, "  {}", words(row)))?;
        }
        result.get("error").map_or(Ok(()), |error| writeln!(text, "error: {}", word(error)))?;
    }
    Ok(text)
}

#[test]
fn script() {
    goldenscript::run(&mut Script(Daemon::start()), SCRIPT).unwrap();
}

fn error_of(reply: &Json) -> &str {
    reply["error"].as_str().or(reply["results"][0]["error"].as_str()).unwrap_or_default()
}

#[test]
fn mutated_queries_are_answered_or_refused() {
    let (daemon, mut random) = (Daemon::start(), fastrand::Rng::with_seed(5));
    let lines = "cpu,host=a load=1.5,total=9223372036854775807i,level=1u,up=t,state=\"x\" 1729988200\n\
                 cpu,host=b,region=eu load=-1e308,total=-9223372036854775808i,level=\"high\" 1729988260\n\
                 cpu,host=a load=1e308,total=1i 1729988320";
    write(&daemon, "", lines);
    let range = "time >= 1729988200s AND time < 1729988800s";
    let typed = include_str!("peers/influx_typed.txt").replace("RANGE", range).replace("(", "( ").replace(")", " )");
    let queries: Vec<Vec<&str>> =
        typed.lines().filter(|it| it.starts_with('S')).map(|it| it.split(' ').collect()).collect();
    let extremes =
        ["0", "-1", "9223372036854775807", "-9223372036854775808", "106751d", "-106751d", "1ns", "é", "'", "/"];
    for _ in 0..2_000 {
        let mut words = random.choice(&queries).unwrap().clone();
        let other = random.choice(&queries).unwrap();
        let (at, replacement) = (random.usize(..words.len()), *random.choice(other).unwrap());
        let number = random
            .choice(0..words.len())
            .and_then(|from| (from..words.len()).find(|&at| words[at].starts_with(char::is_numeric)));
        match random.u8(..4) {
            0 => words[number.unwrap_or(at)] = random.choice(extremes).unwrap(),
            1 => words.insert(at, replacement),
            2 => words[at] = replacement,
            _ => drop(words.splice(at.., other[random.usize(..other.len())..].iter().copied())),
        }
        let (status, _) = send(&daemon, "POST", &[], &words.join(" "));
        assert!(status == 200 || status == 400, "{status}: {}", words.join(" "));
    }
}

#[test]
fn what_is_too_large_is_refused_and_what_is_just_within_is_answered() {
    let daemon = Daemon::start_in(TempDir::new().unwrap(), &["--memory", "40MiB"]);
    write(&daemon, "", &(0..100_000).map(|second| format!("m v={second} {second}\n")).collect::<String>());
    let nested = |open: &str, middle: &str, depth| format!("{}{middle}{}", open.repeat(depth), ")".repeat(depth));
    for (query, refusal) in [
        (format!("SELECT {} FROM m LIMIT 1", nested("abs(", "v", 60)), ""),
        (nested("SELECT v FROM (", "SELECT last(v) AS v FROM m", 60), ""),
        (format!("SELECT v FROM m WHERE time < 9s AND ({} v = 1)", "v = 2 OR ".repeat(10_000)), ""),
        (format!("SELECT {} FROM m", nested("(", "v", 10_000)), "nests more than 64"),
        (format!("SELECT v{} FROM m", " + v".repeat(10_000)), "nests more than 64"),
        (nested("SELECT v FROM (", "SELECT v FROM m", 10_000), "nests more than 64"),
        (format!("SELECT v FROM m -- {}", "x".repeat(300_000)), "longer than"),
        ("SELECT v FROM /((a{999}){999}){999}/".into(), "regular expression"),
        ("SELECT max(v) FROM m WHERE time > 0 AND time < 9s GROUP BY time(1u)".into(), "buckets"),
        ("SELECT max(v) FROM (SELECT v FROM m)".into(), "the subquery would take more"),
    ] {
        let reply = ask(&daemon, &query);
        let error = error_of(&reply);
        assert!(error.contains(refusal) && error.is_empty() == refusal.is_empty(), "{query:.60}: {error}");
    }
    // An answer larger than all of that memory streams.
    let reply = ask(&daemon, "SELECT v, v * 2 FROM m ORDER BY time DESC");
    let rows = reply["results"][0]["series"][0]["values"].as_array().unwrap();
    assert!(rows.iter().map(|row| row[1].as_i64().unwrap()).eq((0..100_000).rev()));
}

#[test]
fn a_failure_after_the_first_rows_is_in_the_reply() {
    let daemon = Daemon::start();
    write(&daemon, "", "a v=1 9000000\nb v=1 0");
    let reply = ask(&daemon, "SELECT max(v) FROM a, b WHERE time <= 9000000s GROUP BY time(1s); DROP DATABASE home");
    assert!(reply["results"][0]["series"].is_array() && error_of(&reply).contains("buckets"), "{reply}");
    assert_eq!(reply["results"][1]["error"], "not executed");
}

#[test]
fn a_web_page_cannot_change_data_by_get() {
    let daemon = Daemon::start();
    write(&daemon, "", "m v=1 1");
    for header in [("User-Agent", "Mozilla/5.0"), ("Sec-Fetch-Site", "cross-site"), ("Referer", "http://localhost/")] {
        assert_eq!(send(&daemon, "GET", &[header], "SHOW SERIES; DROP DATABASE home").0, 405);
        assert!(send(&daemon, "GET", &[header], "SELECT v FROM m").1.contains("[[1,1]]"));
    }
    assert_eq!(send(&daemon, "GET", &[], "DROP DATABASE home").0, 200);
    assert_eq!(error_of(&ask(&daemon, "SELECT v FROM m")), "database not found: home");
}

#[test]
fn dropping_the_default_database_empties_it() {
    let mut daemon = Daemon::start();
    daemon.send_over_tcp(b"old v=1 1\n").unwrap();
    assert_eq!(error_of(&ask(&daemon, "DROP DATABASE readings")), "");
    daemon.send_over_tcp(b"new v=1 1\n").unwrap();
    daemon.restart();
    assert_eq!(as_text(&ask(&daemon, "SHOW MEASUREMENTS ON readings")).unwrap(), "measurements: name\n  new\n");
}

#[test]
fn a_listener_for_writers_lets_them_create_a_database_and_no_more() {
    let daemon = Daemon::start_in(TempDir::new().unwrap(), &["--anonymous", "http"]);
    let queries = ["CREATE DATABASE home", "SHOW DATABASES", "CREATE DATABASE other; DROP DATABASE home"];
    assert_eq!(queries.map(|query| send(&daemon, "POST", &[], query).0), [200, 403, 403]);
}
