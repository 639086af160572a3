//! CSV, line protocol and Parquet out, and back in.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use common::Daemon;
use parquet::file::reader::{FileReader, SerializedFileReader};

/// Every kind of value, names that need escapes, and times that look like other units.
const AWKWARD: &str = r#"a\ b\,c,k\==v\\,\ é,time=-1 f=-0,g=1e300,i=-9223372036854775808i,u=18446744073709551615u -1
a\ b\,c,k\==v\\,\ é,time=-1 f=3,g=0.1,i=true,s="two
lines, \"quoted\" \\",time="12" 0
=cmd,t=@x s="=1+1",t="",u="'a",v="true",w=" NA ",x=3i 1700000000
=cmd,t=@x x=3.5 1767225600123456789
"#;

fn daemon_with(lines: &str) -> Daemon {
    let daemon = Daemon::start();
    assert_eq!(daemon.request("POST", "/write?precision=ns", &[], lines.as_bytes()), (204, String::new()));
    daemon
}

fn text(daemon: &Daemon, arguments: &[&str]) -> String {
    let output = daemon.run(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_text_format_imports_back_the_same() {
    let daemon = daemon_with(AWKWARD);
    let original = text(&daemon, &["export", "--format", "lp"]);
    for name in ["all.lp", "all.csv", "all.ndjson", "all.lp.gz"] {
        text(&daemon, &["export", "--output", name]);
        text(&daemon, &["import", name, "--table", name]);
        assert_eq!(text(&daemon, &["export", "--format", "lp", "--table", name]), original, "{name}");
        assert_eq!(daemon.get(&format!("/api/v1/range?table={name}")), daemon.get("/api/v1/range"), "{name}");
    }
}

#[test]
fn csv_has_the_columns_of_the_selected_series_and_no_formulas() {
    let daemon = daemon_with("m,id=a temp=1.5,+n=\"=A1\" 0\nm,id=b,site=@x hum=-2i 1000000000\nm,id=c,z=1 other=1 0");
    let expected = "measurement,id,site,time,'+n,temp,hum\n\
                    m,a,,1970-01-01T00:00:00Z,'=A1,1.5,\n\
                    m,b,'@x,1970-01-01T00:00:01Z,,,-2\n";
    for command in ["export", "latest"] {
        assert_eq!(text(&daemon, &[command, "m,id=a", "m,id=b", "--format", "csv"]), expected);
    }
    assert_eq!(text(&daemon, &["series", "--format", "csv"]), "measurement,id,site,z\nm,a,,\nm,b,'@x,\nm,c,,1\n");
    assert_eq!(text(&daemon, &["export", "nothing"]), "measurement,time\n");
}

#[test]
fn parquet_gives_each_kind_of_a_field_a_column() {
    let daemon = daemon_with("m,id=a v=1.5 1\nm,id=a v=2i 2\nm v=\"x\",v_int=18446744073709551615u,Time=true 3");
    text(&daemon, &["export", "--epoch", "ns", "--output", "m.parquet"]);
    let file = SerializedFileReader::new(std::fs::File::open(daemon.directory().join("m.parquet")).unwrap()).unwrap();
    let rows: Vec<String> = file.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect();
    let expected = [
        r#"{measurement: "m", id: null, time: 3, Time_1: true, v: null, v_int_1: null, v_text: "x", v_int: 18446744073709551615}"#,
        r#"{measurement: "m", id: "a", time: 1, Time_1: null, v: 1.5, v_int_1: null, v_text: null, v_int: null}"#,
        r#"{measurement: "m", id: "a", time: 2, Time_1: null, v: null, v_int_1: 2, v_text: null, v_int: null}"#,
    ];
    assert_eq!(rows, expected);
}

#[test]
fn parquet_keeps_rows_and_tags_together_across_row_groups() {
    let padding = "x".repeat(10_000);
    let daemon = daemon_with(
        &(0..2_000).map(|row| format!("m,id={} s=\"{padding}{row}\" {row}\n", row / 700)).collect::<String>(),
    );
    text(&daemon, &["export", "--epoch", "ns", "--output", "m.parquet"]);
    let file = SerializedFileReader::new(std::fs::File::open(daemon.directory().join("m.parquet")).unwrap()).unwrap();
    assert_eq!((file.num_row_groups(), file.metadata().file_metadata().num_rows()), (5, 2_000));
    for (index, row) in file.get_row_iter(None).unwrap().enumerate() {
        let expected = format!(r#"{{measurement: "m", id: "{}", time: {index}, s: "{padding}{index}"}}"#, index / 700);
        assert_eq!(row.unwrap().to_string(), expected);
    }
}

#[test]
fn aggregates_and_gaps_come_in_every_format() {
    let daemon =
        daemon_with("m,id=a v=1 1767225600000000000\nm,id=b v=3 1767225600000000000\nm,id=b v=5 1767232800000000000");
    let hourly = ["export", "m,id=b", "--every", "1h", "--agg", "min,count", "--fill", "null", "--epoch", "s"];
    let csv = "measurement,id,time,v_min,v_count\nm,b,1767225600,3.0,1\nm,b,1767229200,,0\nm,b,1767232800,5.0,1\n";
    assert_eq!(text(&daemon, &hourly), csv);
    let gaps = ["gaps", "m,id=b", "--expect", "1h", "--to", "2026-01-01T02:30:00Z", "--format", "lp"];
    assert_eq!(text(&daemon, &gaps), "m,id=b until=\"2026-01-01T02:00:00Z\",seconds=7200 1767225600000000000\n");
    for (query, rows) in [(&hourly[..], 3), (&gaps[..6], 1), (&["latest"], 2), (&["series"], 2), (&["range", "x"], 0)] {
        let bytes = bytes::Bytes::from(daemon.run(&[query, &["--format", "parquet"]].concat()).stdout);
        assert_eq!(SerializedFileReader::new(bytes).unwrap().get_row_iter(None).unwrap().count(), rows, "{query:?}");
    }
}

#[test]
fn a_name_that_line_protocol_cannot_spell_fails_before_any_output() {
    let daemon = daemon_with("a v=1 1");
    let mut socket = TcpStream::connect(daemon.address("mqtt")).unwrap();
    let (connect, publish) = (b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0", b"\x32\x08\0\x03C:\\\0\x017");
    socket.write_all(&[&connect[..], publish].concat()).unwrap();
    socket.read_exact(&mut [0; 8]).unwrap();
    let output = daemon.run(&["export", "--format", "lp"]);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("ends in a backslash"));
    assert!(text(&daemon, &["export", "mqtt"]).contains("mqtt,C:\\,"));
}

#[test]
fn an_export_that_breaks_off_leaves_the_old_file() {
    let (listener, directory) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
        socket.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nnew\n\r\n").unwrap();
    });
    let path = directory.path().join("m.csv");
    std::fs::write(&path, "old").unwrap();
    let output = common::saltern().args(["export", "--url", &url, "--output"]).arg(&path).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("incomplete"));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}
