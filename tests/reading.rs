//! `latest`, `range`, `series` and `delete` over HTTP.

mod common;

use std::thread;

use common::Daemon;
use serde_json::{Value, json};

fn latest(daemon: &Daemon, parameters: &str) -> Value {
    daemon.get(&format!("/api/v1/latest?epoch=ns&{parameters}"))["series"][0]["rows"].clone()
}

#[test]
fn latest_has_a_row_for_each_time_among_the_newest_values() {
    let daemon = Daemon::start();
    daemon.write("weather,site=roof temp=20,humidity=48i 1798675200\nweather,site=roof temp=21.5 1798675210");
    let expected = concat!(
        r#"{"series":[{"measurement":"weather","tags":{"site":"roof"},"columns":["time","humidity","temp"],"#,
        r#""rows":[["2026-12-31T00:00:10Z",null,21.5],["2026-12-31T00:00:00Z",48,null]]}]}"#,
    );
    assert_eq!(daemon.request("GET", "/api/v1/latest?to=2027-01-01", &[], b"").1.trim(), expected);
    assert_eq!(daemon.get("/api/v1/latest?match=nothing"), json!({"series": []}));
}

#[test]
fn latest_follows_writes_and_deletes_but_not_backfill_or_a_wrong_clock() {
    let mut daemon = Daemon::start();
    daemon.write("m v=1i 10\nm v=2i 20");
    daemon.post("/api/v1/flush");
    daemon.restart();
    daemon.write("m v=0i 5");
    assert_eq!(latest(&daemon, ""), json!([[20, 2]]));
    daemon.write("m v=\"corrected\" 20\nm v=0i 6");
    assert_eq!(latest(&daemon, ""), json!([[20, "corrected"]]));
    assert_eq!(latest(&daemon, "to=20"), json!([[10, 1]]));
    assert_eq!(latest(&daemon, "from=21"), Value::Null);
    daemon.post("/api/v1/delete?match=m&from=20");
    assert_eq!(latest(&daemon, ""), json!([[10, 1]]));
    daemon.write("m v=9i 9000000000000000000");
    assert_eq!(latest(&daemon, ""), json!([[10, 1]]));
}

#[test]
fn latest_is_never_behind_an_acknowledged_write() {
    let daemon = Daemon::start();
    let write_and_read = |series: i32| {
        for time in 1..150 {
            daemon.write(&format!("m,s={series} v={time}i {time}"));
            assert_eq!(latest(&daemon, &format!("match=m,s={series}")), json!([[time, time]]));
        }
    };
    thread::scope(|scope| {
        let writers = [1, 2].map(|series| scope.spawn(move || write_and_read(series)));
        // Each delete drops the cache's entries, so that they are filled again while writes go on.
        while !writers.iter().all(|writer| writer.is_finished()) {
            daemon.write("m,s=1 v=0i 0\nm,s=2 v=0i 0");
            daemon.post("/api/v1/delete?match=m&to=1");
            daemon.get("/api/v1/latest");
            daemon.post("/api/v1/flush");
        }
    });
}

#[test]
fn a_long_range_streams_whole_with_the_columns_of_all_its_rows() {
    let daemon = Daemon::start();
    daemon.write("m,s=other unrelated=1 1\nm rare=true 0");
    daemon.write(&(1..100_000).map(|time| format!("m v={time}i {time}\n")).collect::<String>());
    for _ in ["in memory", "in a file"] {
        let series = &daemon.get("/api/v1/range?epoch=ns")["series"][0];
        assert_eq!(series["columns"], json!(["time", "rare", "v"]));
        assert!(series["rows"].as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()).eq((0..100_000).rev()));
        let limited = &daemon.get("/api/v1/range?epoch=ns&limit=2&to=50")["series"][0];
        assert_eq!([&limited["columns"], &limited["rows"]], [&json!(["time", "v"]), &json!([[49, 49], [48, 48]])]);
        daemon.post("/api/v1/flush");
    }
}

#[test]
fn series_are_chosen_by_pattern_and_topic() {
    let daemon = Daemon::start();
    daemon.write("cpu,host=a1 v=1 1\ncpu,host=b1 v=1 2\nmqtt,topic=z/lamp v=1 3\nmqtt,topic=z/lamp/set w=1 4");
    for (parameters, expected) in [
        ("", "a1 b1 z/lamp z/lamp/set"),
        ("match=cpu,host=b1", "b1"),
        ("match=*,host=*1&match=cpu,host=a1", "a1 b1"),
        ("topic=z/%2B", "z/lamp"),
        ("topic=z/%23&fields=w", "z/lamp/set"),
        ("topic=z/lamp&match=cpu", ""),
        ("from=2&to=4", "b1 z/lamp"),
    ] {
        let reply = daemon.get(&format!("/api/v1/series?{parameters}"));
        let tag =
            |series: &Value| series["tags"].as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned();
        assert_eq!(
            reply["series"].as_array().unwrap().iter().map(tag).collect::<Vec<_>>().join(" "),
            expected,
            "{parameters}"
        );
    }
}

#[test]
fn a_delete_masks_only_what_it_selects_and_only_earlier_writes() {
    let mut daemon = Daemon::start();
    daemon.write("m a=1i,b=1i 1\nm a=2i,b=2i 2\nm a=3i,b=3i 3\nn a=1i 2");
    daemon.post("/api/v1/flush");
    let counts = |dry_run| json!({"series": 1, "readings": 2, "values": 2, "dry_run": dry_run});
    assert_eq!(daemon.post("/api/v1/delete?match=m&fields=a&from=2&dry_run=true"), counts(true));
    assert_eq!(daemon.post("/api/v1/delete?match=m&fields=a&from=2"), counts(false));
    daemon.post("/api/v1/delete?match=n");
    daemon.write("m a=9i 3");
    for _ in ["with tombstones", "compacted"] {
        daemon.restart();
        assert_eq!(
            daemon.get("/api/v1/range?epoch=ns")["series"][0]["rows"],
            json!([[3, 9, 3], [2, null, 2], [1, 1, 1]])
        );
        assert_eq!(daemon.get("/api/v1/series"), json!({"series": [{"measurement": "m", "tags": {}}]}));
        daemon.post("/api/v1/compact");
    }
}

#[test]
fn a_wrong_request_is_told_what_would_be_right() {
    let daemon = Daemon::start();
    for (request, status, hint) in [
        ("GET /api/v1/range?table=nope", 404, "there are readings"),
        ("GET /api/v1/range?form=-1h", 400, "this request takes table, match"),
        ("GET /api/v1/range?from=yesterday", 400, "expected a time such as"),
        ("GET /api/v1/range?from=now&to=-1h", 400, "from is the older end"),
        ("GET /api/v1/range?limit=0", 400, "above 0"),
        ("GET /api/v1/range?order=up", 400, "desc, asc"),
        ("GET /api/v1/latest?match=cpu,host", 400, "cpu,host=a"),
        ("POST /api/v1/delete?from=-1h", 400, "match or topic"),
        ("GET /api/v1/delete?match=*", 405, "takes POST"),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let (actual, reply) = daemon.request(method, path, &[], b"");
        let error = serde_json::from_str::<Value>(&reply).unwrap()["error"].to_string();
        assert!(actual == status && error.contains(hint), "{request}: {actual} {error}");
    }
}
