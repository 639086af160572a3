//! Who may do what, and the limits on connections. `tests/peers/test_access.py` has the tests against real clients.

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, reason = "the MQTT tests use the rest")]
#[path = "../mqtt/peer.rs"]
mod peer;

mod limits;
mod secrets;
mod tls;
mod topics;
mod users;
mod walk;

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::{Output, Stdio};
use std::time::Duration;

use common::Daemon;
use peer::Connect;
use serde_json::Value;
use tempfile::TempDir;

/// A daemon that has an admin.
struct Guarded {
    daemon: Daemon,
    root: String,
}

impl Guarded {
    fn start(options: &[&str]) -> Guarded {
        Guarded::start_in(TempDir::new().unwrap(), options)
    }

    fn start_in(directory: TempDir, options: &[&str]) -> Guarded {
        let root = add_offline(&directory, "root --admin *");
        Guarded { daemon: Daemon::start_in(directory, options), root }
    }

    /// Runs `saltern user` as the admin.
    fn user(&self, arguments: &str, input: &str) -> Output {
        let mut command = common::saltern();
        command.current_dir(self.daemon.directory()).arg("user").args(arguments.split(' '));
        command.env("SALTERN_URL", self.daemon.url()).env("SALTERN_TOKEN", &self.root);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        process.wait_with_output().unwrap()
    }

    /// Returns the new user's token.
    fn add(&self, arguments: &str) -> String {
        printed(self.user(&format!("add {arguments}"), ""))
    }

    fn revoke(&self, name: &str) {
        printed(self.user(&format!("revoke {name}"), ""));
    }

    fn ask(&self, token: &str, method: &str, path: &str, body: &str) -> (u16, String) {
        self.daemon.request(method, path, &[("Authorization", &format!("Token {token}"))], body.as_bytes())
    }

    fn get(&self, path: &str) -> Value {
        let (status, body) = self.ask(&self.root, "GET", path, "");
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    fn write(&self, table: &str, lines: &str) {
        assert_eq!(self.ask(&self.root, "POST", &format!("/write?db={table}"), lines).0, 204);
    }

    /// Every series of the default table, spelled as in line protocol, in order.
    fn series(&self) -> Vec<String> {
        let (_, lines) = self.ask(&self.root, "GET", "/api/v1/latest?format=lp", "");
        let mut series: Vec<String> = lines.lines().map(|line| line.split(' ').next().unwrap().into()).collect();
        series.sort();
        series
    }
}

fn add_offline(directory: &TempDir, arguments: &str) -> String {
    let mut command = common::saltern();
    command.current_dir(directory.path()).args(["user", "add", "--data-dir", "data"]).args(arguments.split(' '));
    printed(command.output().unwrap())
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[track_caller]
fn complaint(output: Output) -> String {
    assert!(!output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    String::from_utf8(output.stderr).unwrap()
}

fn with_schema(rules: &str) -> TempDir {
    let directory = TempDir::new().unwrap();
    std::fs::create_dir(directory.path().join("schemas")).unwrap();
    std::fs::write(directory.path().join("schemas/rules.toml"), rules).unwrap();
    directory
}

fn with_token<'a>(connect: Connect<'a>, token: &'a str) -> Connect<'a> {
    Connect { user: Some("anything"), password: Some(token), ..connect }
}

/// The code in the CONNACK.
fn connack(daemon: &Daemon, connect: Connect) -> u8 {
    peer::Peer::dial(daemon.address("mqtt")).ask(&connect.bytes())[3]
}

fn dial(daemon: &Daemon, listener: &str, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(daemon.address(listener)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    // A refusal may come before the write ends.
    let _ = stream.write_all(bytes);
    stream
}

/// A call of HBase's Thrift API in the binary protocol, with a table as its one argument.
fn thrift_call(method: &str, table: &str) -> Vec<u8> {
    let string = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    [&[0x80, 1, 0, 1][..], &string(method), &[0, 0, 0, 1], &[11, 0, 1], &string(table), &[0]].concat()
}

/// All that comes until the daemon closes or resets the connection.
#[track_caller]
fn until_ended(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert!(!matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut), "the connection is still open");
    }
    String::from_utf8_lossy(&bytes).into()
}

/// Reads up to the end of `text`.
fn read_through(stream: &mut impl Read, text: &str) -> String {
    let (mut bytes, mut byte) = (Vec::new(), [0]);
    while !bytes.ends_with(text.as_bytes()) {
        stream.read_exact(&mut byte).unwrap();
        bytes.push(byte[0]);
    }
    String::from_utf8_lossy(&bytes).into()
}
