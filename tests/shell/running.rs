//! Scripts as they are really saved, exit statuses, long output and rights.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::common::{Daemon, saltern};
use super::{run, shell};

#[test]
fn a_script_gives_the_same_however_it_was_saved_or_copied() {
    let daemon = Daemon::start();
    run(&daemon, "create '표', 'cf'\nput '표', 'r', 'cf:q', 'v', 1");
    let clean = "# comment\n\nscan '표', {\nFILTER => \"KeyOnlyFilter() AND\nPrefixFilter('r')\"\n}\nexists '표'";
    let expected = run(&daemon, clean);
    assert!(expected.contains("1 row(s)\nTable 표 does exist"), "{expected}");
    let windows = format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n"));
    let prompted = |prompt: &str| clean.lines().flat_map(|line| [prompt, line, "\n"]).collect::<String>().into_bytes();
    for script in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        clean.replace(", ", ",\u{a0}\u{200b}").into_bytes(),
        prompted("hbase(main):001:0> "),
        prompted("hbase:012:1* "),
    ] {
        assert_eq!(shell(&daemon, &[], &script), (true, expected.clone()), "{}", script.escape_ascii());
        std::fs::write(daemon.directory().join("script"), script).unwrap();
        assert!(String::from_utf8(daemon.run(&["shell", "script"]).stdout).unwrap().contains("1 row(s)\nTook 0."));
    }
}

#[test]
fn a_script_stops_at_its_first_failure_and_says_where() {
    let daemon = Daemon::start();
    let long = format!("list\nget '{}'", "x".repeat(2 << 20));
    let endless = format!("list\nget 'x\n{}", "y\n".repeat(5_000));
    for (script, cause) in [
        (&b"list\n\nscan 't', {\nLIMT => 1}\ncreate 't', 'f'"[..], "stopped at line 4"),
        (b"list\nget '\xc1\xf6'\ncreate 't', 'f'", "line 2: it is not UTF-8"),
        (b"# comment\rcreate 't', 'f'\r", "line 1: it holds a carriage return"),
        (long.as_bytes(), "line 2: it is more than"),
        (endless.as_bytes(), "no closing ' within the 2000 lines"),
    ] {
        let (succeeded, output) = shell(&daemon, &[], script);
        assert!(!succeeded && output.contains(cause), "{output}");
    }
    assert_eq!(run(&daemon, "exists 't'"), "Table t does not exist\n");
    let (succeeded, output) = shell(&daemon, &["--keep-going"], "nonsense\ncreate 't', 'f'");
    assert!(!succeeded && output.contains("Created table t"), "{output}");
}

#[test]
fn a_scan_that_fails_midway_does_not_look_complete() {
    let daemon = super::start_with_schemas(super::EXAMPLES, &[]);
    // Far more output than the sockets and pipes between can hold, since each cell is shown with its long key.
    let fields = Vec::from_iter((0..10).map(|field| format!("f{field}=1"))).join(",");
    let line = |time| format!("m,instance={} {fields} {}\n", "x".repeat(2_000), 1_765_854_000_000_i64 + time);
    assert_eq!(super::write(&daemon, "by_epoch", &String::from_iter((0..3_000).map(line))).0, 204);
    let mut command = saltern();
    command.args(["shell", "--url", &daemon.url()]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut scan = command.spawn().unwrap();
    scan.stdin.take().unwrap().write_all(b"scan 'by_epoch'").unwrap();
    let mut lines = BufReader::new(scan.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ROW  COLUMN+CELL");
    run(&daemon, "disable 'by_epoch'");
    assert!(!lines.any(|line| line.ends_with("row(s)")));
    let output = scan.wait_with_output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("broke off"), "{output:?}");
}

#[test]
fn each_command_needs_its_right_on_its_table() {
    let daemon = Daemon::start();
    run(&daemon, "create 'ours', 'f'; create 'inbox', 'f'; create 'theirs', 'f'");
    let add = |options: &[&str]| String::from_utf8(daemon.run(&[&["user", "add"], options].concat()).stdout).unwrap();
    let root = add(&["root", "--admin", "*"]);
    let token = add(&["ann", "--read", "ours", "--write", "inbox,readings", "--token", root.trim()]);
    let as_ann = |script: &str| shell(&daemon, &["--token", token.trim()], script);
    let allowed = "whoami; list; scan 'ours'; put 'inbox', 'r', 'f:q', 1; deleteall 'inbox', 'r'; exists 'inbox'";
    let (succeeded, output) = as_ann(allowed);
    assert!(succeeded && output.starts_with("ann\nTABLE\ninbox\nours\nreadings\n3 row(s)"), "{output}");
    for command in [
        "put 'ours', 'r', 'f:q', 1",
        "delete 'ours', 'r', 'f:q'",
        "deleteall 'readings', 'r'",
        "get 'inbox', 'r'",
        "append 'inbox', 'r', 'f:q', ''",
        "incr 'inbox', 'r', 'f:q'",
        "list_regions 'inbox'",
        "truncate 'inbox'",
        "exists 'theirs'",
        "scan 'absent'",
        "create 'new', 'f'",
        "status",
    ] {
        let (succeeded, output) = as_ann(command);
        assert!(!succeeded && output.contains("may not"), "{command}: {output}");
    }
    assert!(shell(&daemon, &["--token", "wrong"], "list").1.contains("see --token"));
}
