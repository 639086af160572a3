//! Line protocol, from a socket to what is read back.

mod common;

use std::io::{Read, Write};
use std::net::TcpStream;

use common::Daemon;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

fn rows(daemon: &Daemon, parameters: &str) -> Value {
    daemon.get(&format!("/api/v1/range?epoch=ns&order=asc&{parameters}"))["series"][0]["rows"].clone()
}

fn tally(daemon: &Daemon, source: &str) -> [u64; 3] {
    let tally = &daemon.get("/api/v1/status")["sources"][source];
    ["received", "stored", "rejected"].map(|count| tally[count].as_u64().unwrap())
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn values_come_back_exactly_whatever_has_happened_to_the_store() {
    let mut daemon = Daemon::start();
    daemon.write(concat!(
        "m v=0.1 -9223372036854775808\n",
        "m v=-9223372036854775808i -1\n",
        "m v=18446744073709551615u 0\n",
        "m v=-0 1\n",
        "m v=\"line one\nline \\\"two\\\" \\\\ é\" 2\n",
        "m v=T 3\n",
        "m v=1.7976931348623157e308 4\n",
        "m v=1,v=5e-324 9223372036854775807",
    ));
    let expected = json!([
        [i64::MIN, 0.1],
        [-1, i64::MIN],
        [0, u64::MAX],
        [1, -0.0],
        [2, "line one\nline \"two\" \\ é"],
        [3, true],
        [4, f64::MAX],
        [i64::MAX, 5e-324],
    ]);
    for step in ["write", "kill", "flush", "compact", "kill"] {
        match step {
            "write" => {}
            "kill" => daemon.restart(),
            _ => drop(daemon.post(&format!("/api/v1/{step}"))),
        }
        assert_eq!(rows(&daemon, "").to_string(), expected.to_string(), "after {step}");
    }
}

#[test]
fn a_float_is_the_nearest_one_to_its_digits() {
    let (daemon, mut random) = (Daemon::start(), fastrand::Rng::with_seed(5));
    let mut digits = |most| (0..random.usize(1..=most)).map(|_| random.digit(10)).collect::<String>();
    let numbers: Vec<String> =
        (0..20_000).map(|index| format!("{}{}.{}", &"-"[..index % 2], digits(12), digits(12))).collect();
    daemon
        .write(&numbers.iter().enumerate().map(|(time, number)| format!("m v={number} {time}\n")).collect::<String>());
    let expected: Value =
        numbers.iter().enumerate().map(|(time, number)| json!([time, number.parse::<f64>().unwrap()])).collect();
    assert!(rows(&daemon, "") == expected);
}

#[test]
fn one_series_has_many_spellings_and_a_later_write_wins_field_by_field() {
    let daemon = Daemon::start();
    daemon.write("m,b=2,a=x\\ y t=1,h=1 10\nm,a=x\\ y,b=2 t=2 10\r\n");
    let expected = json!({"series": [{
        "measurement": "m", "tags": {"a": "x y", "b": "2"}, "columns": ["time", "h", "t"], "rows": [[10, 1.0, 2.0]],
    }]});
    assert_eq!(daemon.get("/api/v1/range?epoch=ns"), expected);
}

#[test]
fn each_write_path_names_its_table_and_precision() {
    let daemon = Daemon::start();
    for (path, table, number) in [
        ("/write?db=one&precision=s", "one", "1700000000"),
        ("/write?db=one&rp=week", "one/week", "1700000000000"),
        ("/api/v2/write?org=o&bucket=Home+Assistant&precision=ms", "Home+Assistant", "1700000000000"),
        ("/api/v3/write_lp?db=three&precision=microsecond", "three", "1700000000000000"),
    ] {
        assert_eq!(daemon.request("POST", path, &[], format!("m v=1i {number}").as_bytes()).0, 204);
        assert_eq!(rows(&daemon, &format!("table={table}")), json!([[1_700_000_000_000_000_000i64, 1]]), "{path}");
    }
    for (path, body, status) in
        [("/write", "\n", 204), ("/write?precision=x", "", 400), ("/write?db=_notes", "m v=1", 400)]
    {
        assert_eq!(daemon.request("POST", path, &[], body.as_bytes()).0, status, "{path}");
    }
}

#[test]
fn untimed_readings_never_overwrite_each_other() {
    let mut daemon = Daemon::start();
    let lines = |values: std::ops::Range<i32>| values.map(|value| format!("m v={value}i\n")).collect::<String>();
    daemon.write(&lines(0..3_000));
    daemon.restart();
    daemon.send_over_tcp(lines(3_000..6_000).as_bytes()).unwrap();
    assert!(rows(&daemon, "").as_array().unwrap().iter().map(|row| row[1].as_i64().unwrap()).eq(0..6_000));
}

#[test]
fn bad_lines_are_named_and_cost_nothing_else() {
    let mut daemon = Daemon::start();
    let body = "\u{feff}m v=1i 1\n\n# note\nm v= 2\nm s=\"open 3\nm s=\"two\nlines\" 4\nm v=5i 5x\nm v=6i 6";
    let (status, reply) = daemon.request("POST", "/write", &[], body.as_bytes());
    let reply: Value = serde_json::from_str(&reply).unwrap();
    assert_eq!(status, 400);
    assert!(
        reply["error"].as_str().unwrap().starts_with("partial write: line 4: unable to parse 'm v= 2': a field has no")
    );
    assert_eq!(reply["data"].as_array().unwrap().iter().map(|bad| &bad["line_number"]).collect::<Vec<_>>(), [4, 5, 8]);
    assert_eq!(rows(&daemon, ""), json!([[1, null, 1], [4, "two\nlines", null], [6, null, 6]]));
    assert_eq!(tally(&daemon, "http"), [6, 3, 3]);

    daemon.restart();
    let newest = &daemon.get("/api/v1/rejects")["rejects"][0];
    assert_eq!(
        [&newest["source"], &newest["input"], &newest["line"]],
        [&json!("http"), &json!("m v=5i 5x"), &json!(8)]
    );
}

#[test]
fn on_a_bare_socket_a_newline_ends_every_line_and_must_end_the_last() {
    let daemon = Daemon::start();
    let too_long = format!("m s=\"{}\" 4\n", "x".repeat(3 << 20));
    daemon.send_over_tcp(format!("m v=1i 1\nm s=\"a\nb\" 3\n{too_long}m v=5i 5\nm v=6i 6").as_bytes()).unwrap();
    assert_eq!(rows(&daemon, ""), json!([[1, 1], [5, 5]]));
    assert_eq!(tally(&daemon, "tcp"), [6, 2, 4]);
    let rejects = daemon.get("/api/v1/rejects");
    assert!(rejects["rejects"][0]["reason"].as_str().unwrap().contains("cut short"));
    assert!(rejects["rejects"][1]["reason"].as_str().unwrap().contains("more than 2097152 bytes"));
    assert_eq!(daemon.post("/api/v1/rejects/replay"), json!({"mended": 0, "still_rejected": 4}));

    assert!(daemon.send_over_tcp(b"POST /write HTTP/1.1\r\n\r\nm v=7i 7\n").is_err());
    assert_eq!(tally(&daemon, "tcp")[1], 2);
}

#[test]
fn a_gzip_body_may_have_several_members_but_must_be_whole() {
    let daemon = Daemon::start();
    let lines: String = (0..100_000).map(|time| format!("m v=1 {time}\n")).collect();
    let send = |table: &str, body: &[u8]| {
        daemon.request("POST", &format!("/write?db={table}"), &[("Content-Encoding", "gzip")], body)
    };
    assert_eq!(send("whole", &[gzip(&lines[..12_345]), gzip(&lines[12_345..])].concat()).0, 204);
    assert_eq!(tally(&daemon, "http"), [100_000, 100_000, 0]);

    let cut = gzip("m v=1234567 1");
    for body in [&cut[..cut.len() - 10], b"m v=1 1 is not gzip", &[&cut[..], b"and then this"].concat()] {
        let (status, reply) = send("cut", body);
        assert!(status == 400 && reply.contains("not valid gzip"), "{reply}");
    }
    assert_eq!(daemon.get("/api/v1/range?table=cut"), json!({"series": []}));
}

#[test]
fn a_flood_of_series_is_turned_away_and_known_ones_go_on() {
    let daemon = Daemon::start_in(tempfile::tempdir().unwrap(), &["--memory", "32MiB"]);
    daemon.write("old v=1i 1");
    let flood: String = (0..20_000).map(|id| format!("flood,id={id:0>900} v=1 1\n")).collect();
    let (status, reply) = daemon.request("POST", "/write", &[], flood.as_bytes());
    assert!(status == 400 && reply.contains("no memory is left for a new series"), "{status}");
    daemon.write("old v=2i,w=3i 2");
    assert_eq!(rows(&daemon, "match=old"), json!([[1, 1, null], [2, 2, 3]]));
}

#[test]
fn it_makes_no_difference_where_a_body_is_cut_into_chunks() {
    let (daemon, mut random) = (Daemon::start(), fastrand::Rng::with_seed(8));
    let parts =
        ["m v=1i", "m,a=b\\ c w=-2.5", "m s=\"x\ny\"", "m s=\"", "\"", "\\", ",u=t", " ", "\r", "#", "\u{feff}", "é"];
    for round in 0..60 {
        let mut line = |time| {
            format!(
                "{} {time}\n",
                (0..random.usize(1..3)).map(|_| parts[random.usize(..parts.len())]).collect::<String>()
            )
        };
        let body = (0..30).map(&mut line).collect::<String>().into_bytes();
        let [whole, cut] = [body.len(), 1 + round % 20].map(|chunk_len| {
            let table = format!("t{round}-{chunk_len}");
            let mut request =
                format!("POST /write?db={table} HTTP/1.1\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
                    .into_bytes();
            for chunk in body.chunks(chunk_len).chain([&[][..]]) {
                request.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            let (mut stream, mut reply) = (TcpStream::connect(daemon.address("http")).unwrap(), String::new());
            stream.write_all(&request).and_then(|()| stream.read_to_string(&mut reply)).unwrap();
            (
                reply.split_once("\r\n\r\n").unwrap().1.to_owned(),
                daemon.get(&format!("/api/v1/range?table={table}&to=2000-01-01")),
            )
        });
        assert_eq!(whole, cut, "{}", String::from_utf8_lossy(&body));
    }
}
