//! `saltern import`: files as people save them give the readings that they mean.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Output;

use common::Daemon;

const NEW_YEAR: i64 = 1_767_225_600;

/// Imports one file into a table of its own.
struct Trial {
    output: Output,
    /// The table as line protocol, with times in seconds since the start of 2026.
    stored: Vec<String>,
}

impl Trial {
    fn run(daemon: &Daemon, name: &str, content: impl AsRef<[u8]>, options: &[&str]) -> Trial {
        let table = format!("t{}", fastrand::u64(..));
        std::fs::write(daemon.directory().join(name), content).unwrap();
        let output = daemon.run(&[&["import", name, "--table", &table], options].concat());
        Trial { output, stored: stored(daemon, &table) }
    }

    fn errors(&self) -> String {
        String::from_utf8_lossy(&self.output.stderr).into_owned()
    }

    #[track_caller]
    fn gave(&self, expected: &[&str]) {
        assert!(self.output.status.success(), "{}", self.errors());
        assert_eq!(self.stored, expected);
    }

    #[track_caller]
    fn failed_with(&self, messages: &[&str], kept: &[&str]) {
        assert_eq!(self.output.status.code(), Some(1));
        messages.iter().for_each(|message| assert!(self.errors().contains(message), "{}", self.errors()));
        assert_eq!(self.stored, kept);
    }
}

fn stored(daemon: &Daemon, table: &str) -> Vec<String> {
    let path = format!("/api/v1/range?table={table}&format=lp&order=asc&epoch=s");
    let (status, lines) = daemon.request("GET", &path, &[], b"");
    let since_new_year = |line: &str| {
        let (start, time) = line.rsplit_once(' ').unwrap();
        format!("{start} {}", time.parse::<i64>().unwrap() - NEW_YEAR)
    };
    lines.lines().filter(|line| status == 200 && !line.starts_with('#')).map(since_new_year).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn one_table_reads_the_same_however_it_was_saved() {
    let daemon = Daemon::start();
    let plain = "time,temp,note\n2026-01-01 00:01,1234.5,né\n2026-01-13 00:00,-3,\n";
    let expected = ["room note=\"né\",temp=1234.5 60", "room temp=-3 1036800"];
    let utf16: Vec<u8> =
        format!("\u{feff}{}", plain.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    Trial::run(&daemon, "room.txt", utf16, &[]).gave(&expected);
    Trial::run(&daemon, "room.csv.gz", gzip(plain), &[]).gave(&expected);
    for text in [
        plain,
        &plain.replace('\n', "\r"),
        &format!("\u{feff}{}", plain.replace('\n', "\r\n\r\n")),
        "sep=;\nLogger 7;;\nExported;02.02.2026;\n;;\nZeit;temp;note\n;°C;\n01.01.2026 00:01;1.234,5;né\n13.01.2026 00:00;-3;NA\n;;",
        "Date, Time, temp, note,\n1/1/26, 12:01 AM, \"1,234.5\", \"né\",\n1/13/26, 12:00 AM, −3, #N/A,",
        "year,month,day,hour,minute,temp,note\n2026,1,1,0,1,1.2345e3,né\n2026,1,13,0,0,-3.0,NA",
        "\"date\",\"temp\",\"note\"\n\"1\",2026-01-01 00:01,1234.5,né\n\"2\",2026-01-13 00:00,-3,",
        "TOA5,Roof,CR1000,7,T\nTIMESTAMP,temp,note\nTS,Deg C,\n,Avg,Smp\n2026-01-01 00:01,1234.5,né\n2026-01-12 24:00,-3,",
        ",note,temp,ts\n0,né,1234.5,1767225660000\n,note,temp,ts\n1,,-3,1768262400000",
    ] {
        Trial::run(&daemon, "room.csv", text, &[]).gave(&expected);
    }
}

#[test]
fn columns_keep_their_types_and_identifiers_their_digits() {
    let text = "time,zip,device_id,level,big,ok,unit\n\
                2026-01-01,01234,7,3,9007199254740993,TRUE,12\n\
                2026-01-02,98765,2.10,3.5,-9999,false,13\n";
    Trial::run(&Daemon::start(), "m.csv", text, &["--missing", "-9999", "--tag", "unit,site=a b"]).gave(&[
        r#"m,site=a\ b,unit=12 big=9007199254740993i,device_id="7",level=3,ok=true,zip="01234" 0"#,
        r#"m,site=a\ b,unit=13 device_id="2.10",level=3.5,ok=false,zip="98765" 86400"#,
    ]);
}

#[test]
fn options_overrule_what_a_column_looks_like() {
    let text = "1.1.26,07,on,5\n2.1.26,08,21.5,6\n";
    let options = "--columns day,level,state,code --time-format %d.%m.%y --number level --mixed state --text code";
    Trial::run(&Daemon::start(), "m.csv", text, &options.split(' ').collect::<Vec<_>>())
        .gave(&[r#"m code="5",level=7,state="on" 0"#, r#"m code="6",level=8,state=21.5 86400"#]);
}

#[test]
fn a_busy_daemon_is_sent_the_same_lines_again() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, directory) = (format!("http://{}", listener.local_addr().unwrap()), tempfile::tempdir().unwrap());
    let line = "m v=1 1767225600000000000\n";
    let daemon = std::thread::spawn(move || {
        ["503 Service Unavailable", "204 No Content"].map(|status| {
            let (mut socket, _) = listener.accept().unwrap();
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let body = lines.skip_while(|line| !line.is_empty()).nth(1).unwrap();
            write!(socket, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
            body + "\n"
        })
    });
    std::fs::write(directory.path().join("m.lp"), line).unwrap();
    let output = common::saltern().current_dir(&directory).args(["import", "m.lp", "--url", &url]).output().unwrap();
    assert!(output.status.success());
    assert_eq!(daemon.join().unwrap(), [line; 2]);
}

#[test]
fn what_is_ambiguous_is_never_guessed() {
    let daemon = Daemon::start();
    let dates = "time,v\n01/01/2026,1\n01/02/2026,2\n";
    Trial::run(&daemon, "m.csv", dates, &[]).failed_with(&["m.csv: line 3", "01/02/2026", "--dates day-first"], &[]);
    Trial::run(&daemon, "m.csv", dates, &["--dates", "month-first"]).gave(&["m v=1 0", "m v=2 86400"]);
    let numbers = "time;v\n2026-01-01;1.250\n";
    Trial::run(&daemon, "m.csv", numbers, &[]).failed_with(&["line 2", "1.25 or 1250", "--decimal comma"], &[]);
    Trial::run(&daemon, "m.csv", numbers, &["--decimal", "comma"]).gave(&["m v=1250 0"]);
    let days = "time,v\n46023.5,1\n";
    Trial::run(&daemon, "m.csv", days, &[]).failed_with(&["line 2", "--time-format excel"], &[]);
    Trial::run(&daemon, "m.csv", days, &["--time-format", "excel"]).gave(&["m v=1 43200"]);
}

#[test]
fn a_bad_row_is_named_and_costs_no_other() {
    let text = b"time,a,b\r\n\r\n2026-01-01,1,\"x\r\ny\"\r\n,2,x\r\n2026-01-03,3\r\n2026-01-04,oops,x\r\n\
                 2026-01-05,5,\xe9\r\n2026-01-06,6,x";
    let trial = Trial::run(&Daemon::start(), "m.csv", text, &["--skip", "b"]);
    let messages = [
        "m.csv: line 5: the row has no time",
        "m.csv: line 6: the header has 3 cells",
        "m.csv: line 7: \"oops\" in column \"a\" is not a number",
        "m.csv: line 8: the text is not UTF-8",
        "4 rows had mistakes",
    ];
    trial.failed_with(&messages, &["m a=1 0", "m a=6 432000"]);
}

#[test]
fn an_open_quote_costs_only_its_own_row() {
    let rows = ["1,\"two\nlines, closed\"", "2,\"x", "3,x", "4,\"x", "5,\"y\"", "6,\"x"];
    let text: String = (1..).zip(rows).map(|(day, row)| format!("\n2026-01-0{day},{row}")).collect();
    let messages = [4, 6, 8].map(|line| format!("line {line}: a quote is not closed"));
    let kept = ["m a=1 0", "m a=3 172800", "m a=5 345600"];
    let trial = Trial::run(&Daemon::start(), "m.csv", format!("time,a,b{text}"), &["--skip", "b"]);
    trial.failed_with(&messages.each_ref().map(String::as_str), &kept);
}

#[test]
fn the_hour_that_the_clocks_repeat_is_kept_in_either_order() {
    let daemon = Daemon::start();
    let mut rows = ["01:30,1", "02:30,2", "02:30,3", "03:30,4"].map(|row| format!("2026-10-25 {row}\n"));
    let expected = [1, 2, 3, 4].map(|v| format!("m v={v} {}", 297 * 86_400 + (v - 1) * 3_600 - 1_800));
    for _ in 0..2 {
        let trial = Trial::run(&daemon, "m.csv", format!("time,v\n{}", rows.concat()), &["--tz", "Europe/Berlin"]);
        trial.gave(&expected.each_ref().map(String::as_str));
        rows.reverse();
    }
}

#[test]
fn rows_that_overwrite_others_are_pointed_out() {
    let (daemon, text) = (Daemon::start(), "time,room,v\n2026-01-01,a,1\n2026-01-01,b,2\n");
    let trial = Trial::run(&daemon, "m.csv", text, &[]);
    trial.gave(&["m room=\"b\",v=2 0"]);
    assert!(trial.errors().contains("line 3: starting here, 1 row had the series and time"), "{}", trial.errors());
    let trial = Trial::run(&daemon, "m.csv", text, &["--tag", "room"]);
    trial.gave(&["m,room=a v=1 0", "m,room=b v=2 0"]);
    assert_eq!(trial.errors(), "");
}

#[test]
fn json_lines_are_flattened() {
    let text = r#"{"ts":1767225600,"id":"007","room":"a","air":{"temp":21,"pm":[1,null]}}
        {"name":"cpu","tags":{"host":"h"},"fields":{"load":2,"idle":0.5},"timestamp":1767225601}
        {"room":"a","temp":1}
        {"ts":1767225600,"#;
    Trial::run(&Daemon::start(), "m.jsonl", text, &["--tag", "room"]).failed_with(
        &["line 3: the object has no time", "line 4: damaged JSON"],
        &["cpu,host=h idle=0.5,load=2i 1", "m,room=a air.pm.0=1,air.temp=21,id=\"007\" 0"],
    );
}

#[test]
fn lines_without_a_time_are_not_stored() {
    let text = "# a comment\nm v=1 1767225600\nm v=2\nm,=x v=3 1767225602\nm v=\"open 1767225603\nm v=5i 1767225604000";
    let messages = ["line 3: the line has no time", "line 4: a tag has no name", "line 5: a string has no closing"];
    Trial::run(&Daemon::start(), "dump", text, &[]).failed_with(&messages, &["m v=1 0", "m v=5i 4"]);
}

#[test]
fn a_line_that_only_the_daemon_refuses_is_named_too() {
    let text = format!("m v=\"a\nb\" 1767225600\n\nm {}=1 1767225601\n", "x".repeat(5_000));
    let daemon = Daemon::start();
    std::fs::write(daemon.directory().join("m.lp"), text).unwrap();
    let output = daemon.run(&["import", "m.lp"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("m.lp: line 4: a field's name is more than"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("imported 1 reading "));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn an_influx_export_keeps_its_databases_and_policies_apart() {
    let text = "# INFLUXDB EXPORT: 1677-09-21T00:12:43Z - 2262-04-11T23:47:16Z\n# DDL\n\
                CREATE DATABASE home WITH NAME autogen\n# DML\n\
                # CONTEXT-DATABASE:_internal\n# CONTEXT-RETENTION-POLICY:monitor\nruntime a=1i 1767225600000000000\n\
                # CONTEXT-DATABASE:home\n# CONTEXT-RETENTION-POLICY:autogen\n# writing tsm data\n\
                m a=1 1767225600000000000\nm b=2 1767225600000000000\nm a=0 1000000000\n\
                # CONTEXT-DATABASE:home\n# CONTEXT-RETENTION-POLICY:yearly\nm a=3 1767225600000000000\n";
    let daemon = Daemon::start();
    std::fs::write(daemon.directory().join("export"), gzip(text)).unwrap();
    for _ in 0..2 {
        let output = daemon.run(&["import", "export"]);
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
        assert_eq!(stored(&daemon, "home"), [&format!("m a=0 {}", 1 - NEW_YEAR), "m a=1,b=2 0"]);
        assert_eq!(stored(&daemon, "home/yearly"), ["m a=3 0"]);
    }
}

#[test]
fn a_file_longer_than_its_surveyed_start_is_read_to_its_end() {
    let (daemon, padding) = (Daemon::start(), "x".repeat(1_000));
    let csv: String = (0..9_000).map(|row| format!("{},{row},{padding}\n", NEW_YEAR + row)).collect();
    let lp: String = (0..9_000).map(|row| format!("m v={row},s=\"{padding}\n\" {}\n", NEW_YEAR + row)).collect();
    for (name, text) in [("m.csv", format!("time,v,s\n{csv}")), ("m.lp", lp)] {
        std::fs::write(daemon.directory().join(name), text).unwrap();
        assert!(daemon.run(&["import", name, "--table", name]).status.success());
        let expected: Vec<String> = (0..9_000).map(|row| format!("m v={row} {row}")).collect();
        assert_eq!(stored(&daemon, &format!("{name}&fields=v")), expected);
    }
}

#[test]
fn a_dry_run_needs_no_daemon() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("m.csv"), "day;v;note\n31.01.2026;1,5;x\n").unwrap();
    let output = common::saltern().current_dir(&directory).args(["import", "--dry-run", "m.csv"]).output().unwrap();
    let expected = "\
m.csv: would import 1 reading into readings, from 2026-01-31T00:00:00Z to 2026-01-31T00:00:00Z
  form           CSV with ';' between cells, header on line 1
  time           day; day first, in UTC where no zone is stated
  measurement    m
  numbers (1,5)  v
  text           note
  line 2         m v=1.5,note=\"x\" 2026-01-31T00:00:00Z
";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
}
