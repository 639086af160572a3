//! The shell and rowkey templates against a running daemon. `UPDATE_GOLDENFILES=1 cargo test --test shell` rewrites the
//! output in `scripts/`.

#[path = "../common/mod.rs"]
mod common;
mod golden;
mod rowkeys;
mod running;

use std::io::{Read, Write};
use std::process::Stdio;

use common::Daemon;
use tempfile::TempDir;

const EXAMPLES: &str = include_str!("../../schemas/examples/rowkeys.toml");

fn start_with_schemas(schemas: &str, options: &[&str]) -> Daemon {
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("tables.toml"), schemas).unwrap();
    Daemon::start_in(directory, &[&["--schemas", "."], options].concat())
}

/// Pipes a script into the shell. Gives whether it succeeded, and all that it printed but for the times taken.
fn shell(daemon: &Daemon, options: &[&str], script: impl AsRef<[u8]>) -> (bool, String) {
    let (mut output, printed) = std::io::pipe().unwrap();
    let mut process = (common::saltern().args(["shell", "--url", &daemon.url()]).args(options).env("TZ", "Asia/Seoul"))
        .stdin(Stdio::piped())
        .stdout(printed.try_clone().unwrap())
        .stderr(printed)
        .spawn()
        .unwrap();
    let (mut input, script, mut text) = (process.stdin.take().unwrap(), script.as_ref(), String::new());
    std::thread::scope(|scope| {
        // It may stop before it has read everything.
        scope.spawn(move || _ = input.write_all(script));
        output.read_to_string(&mut text).unwrap();
    });
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("Took "));
    (process.wait().unwrap().success(), lines.collect())
}

/// The output of a script that must succeed.
fn run(daemon: &Daemon, script: &str) -> String {
    let (succeeded, output) = shell(daemon, &[], script);
    assert!(succeeded, "{output}");
    output
}

fn write(daemon: &Daemon, table: &str, lines: &str) -> (u16, String) {
    let table: String = form_urlencoded::byte_serialize(table.as_bytes()).collect();
    daemon.request("POST", &format!("/write?db={table}"), &[], lines.as_bytes())
}
