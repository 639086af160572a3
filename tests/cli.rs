//! What the reading commands print, and how they end.

mod common;

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{SystemTime, UNIX_EPOCH};

use common::{Daemon, eventually, saltern};

fn printed(daemon: &Daemon, command: &str) -> String {
    let output = daemon.run(&command.split(' ').collect::<Vec<_>>());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn days_ago(days: u64) -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - days * 86_400 - 60
}

#[test]
fn a_range_has_the_columns_that_were_asked_for_in_the_zone_that_was_asked_for() {
    let daemon = Daemon::start();
    daemon.write("m a=1.25,z=\"x\",b=1 1767225600\nm a=-10 1767225660");
    let expected = "\
m
  time                       z       a
  2026-01-01T09:01:00+09:00     -10
  2026-01-01T09:00:00+09:00  x    1.25
";
    assert_eq!(printed(&daemon, "range --fields z,a --tz Asia/Tokyo"), expected);
}

#[test]
fn latest_shows_ages_and_uses_columns_where_series_share_their_fields() {
    let (daemon, recently, long_ago) = (Daemon::start(), days_ago(3), days_ago(40));
    daemon.write(&format!("fridge,id=1 temp=4.5 {recently}\nfridge,id=2 temp=11 {long_ago}"));
    daemon.write(&format!("door open=true {recently}\ndoor battery=12 {long_ago}"));
    let columns = "\
series        age  temp
fridge,id=1    3d   4.5
fridge,id=2   40d  11
";
    assert_eq!(printed(&daemon, "latest fridge"), columns);
    let lists = "\
series       age  values
door          3d  battery=12 (40d)  open=true
fridge,id=1   3d  temp=4.5
fridge,id=2  40d  temp=11
";
    assert_eq!(printed(&daemon, "latest"), lists);
    assert_eq!(printed(&daemon, "series --silent 7d --where temp>8"), "fridge,id=2\n");
}

#[test]
fn a_plot_keeps_one_spike_among_many_values() {
    let daemon = Daemon::start();
    let line = |second| format!("m v={} {}\n", if second == 15_000 { 9 } else { 1 }, 1_767_225_600 + second);
    daemon.write(&(0..30_000).map(line).collect::<String>());
    let plot = printed(&daemon, "range --plot");
    let lines: Vec<&str> = plot.lines().collect();
    assert_eq!(lines[0], "m  v  (30000 values)");
    assert_eq!(lines[1].split_whitespace().collect::<Vec<_>>(), ["9", "┤", "⡇"]);
    assert!(lines[12].starts_with("1 ┤⣀⣀⣀") && lines[14].ends_with("2026-01-01 08:19:59 UTC"), "{plot}");
}

#[test]
fn control_characters_from_devices_are_escaped() {
    let daemon = Daemon::start();
    daemon.write("m,t=\x1b[2J v=1,s=\"\x1b]0;title\x07\u{9b}\" 1767225600");
    for command in ["latest", "range", "series", "range --plot", "gaps --expect 1s"] {
        let text = printed(&daemon, command);
        assert!(text.contains("m,t=\\u{1b}[2J") && !text.contains(|it: char| it.is_control() && it != '\n'), "{text}");
    }
}

#[test]
fn tail_follows_until_its_reader_leaves() {
    let daemon = Daemon::start();
    let mut tail = saltern().args(["tail", "m", "--url", &daemon.url()]).stdout(Stdio::piped()).spawn().unwrap();
    let output = BufReader::new(tail.stdout.take().unwrap());
    let reader = std::thread::spawn(|| output.lines().next().unwrap().unwrap());
    eventually("tail has ended", || {
        daemon.write("other v=2 1767225600\nm,id=a v=1.5 1767225600");
        tail.try_wait().unwrap().is_some()
    });
    assert_eq!(reader.join().unwrap(), "2026-01-01T00:00:00Z  m,id=a  v=1.5");
    assert!(tail.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let daemon = Daemon::start();
    daemon.write("m v=1 1767225600");
    for command in ["export", "range", "latest", "completions bash"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output =
            saltern().args(command.split(' ')).env("SALTERN_URL", daemon.url()).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{command}");
    }
}

#[test]
fn a_failure_is_one_line() {
    let daemon = Daemon::start();
    for command in ["range --from soon", "latest --table absent", "import absent.csv", "export -o m.xlsx"] {
        let output = daemon.run(&command.split(' ').collect::<Vec<_>>());
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    }
}
