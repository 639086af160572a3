//! A real daemon for a test: the built binary, on free loopback ports, with a data directory of its own.

// Each test program uses its own part of this.
#![allow(dead_code)]

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

pub struct Daemon {
    process: Child,
    /// Holds `data`, and whatever else the test puts there.
    directory: TempDir,
    options: Vec<String>,
    /// From the start-up lines: each listener's host and port, by its name.
    addresses: HashMap<String, String>,
}

/// The `saltern` command, unaffected by the environment.
pub fn saltern() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_saltern"));
    command.env_clear();
    command
}

/// Waits for something that a daemon does in its own time.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let held = (0..1_500).any(|_| holds() || (std::thread::sleep(Duration::from_millis(20)), false).1);
    assert!(held, "gave up waiting until {what}");
}

impl Daemon {
    pub fn start() -> Daemon {
        Daemon::start_in(TempDir::new().unwrap(), &[])
    }

    /// Paths in `options` are relative to `directory`.
    pub fn start_in(directory: TempDir, options: &[&str]) -> Daemon {
        let options: Vec<String> = options.iter().map(|&option| option.to_owned()).collect();
        let (process, addresses) = launch(directory.path(), &options);
        Daemon { process, directory, options, addresses }
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn address(&self, listener: &str) -> &str {
        &self.addresses[listener]
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address("http"))
    }

    pub fn limit_file_size(&self, bytes: u64) {
        rlimit::prlimit(self.process.id() as i32, rlimit::Resource::FSIZE, Some((bytes, bytes)), None).unwrap();
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub fn terminate(&mut self) -> ExitStatus {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status().unwrap().success());
        self.process.wait().unwrap()
    }

    /// Kills it if it is running, and starts it again on the same data but on other ports.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.addresses) = launch(self.directory.path(), &self.options);
    }

    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
        let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let request = ureq::http::Request::builder().method(method).uri(self.url() + path);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut reply = agent.run(request.body(body).unwrap()).unwrap();
        (reply.status().as_u16(), reply.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap())
    }

    pub fn get(&self, path: &str) -> Value {
        self.json("GET", path)
    }

    pub fn post(&self, path: &str) -> Value {
        self.json("POST", path)
    }

    fn json(&self, method: &str, path: &str) -> Value {
        let (status, body) = self.request(method, path, &[], b"");
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Writes lines over HTTP, all of which must be good.
    pub fn write(&self, lines: &str) {
        assert_eq!(self.request("POST", "/write", &[], lines.as_bytes()), (204, String::new()));
    }

    /// Sends bytes to the line protocol port, half-closes, and waits for the daemon to close.
    pub fn send_over_tcp(&self, bytes: &[u8]) -> io::Result<()> {
        let mut stream = TcpStream::connect(self.address("line"))?;
        stream.write_all(bytes)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    }

    /// Runs a client command against this daemon.
    pub fn run(&self, arguments: &[&str]) -> Output {
        saltern().current_dir(self.directory()).args(arguments).env("SALTERN_URL", self.url()).output().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

fn launch(directory: &Path, options: &[String]) -> (Child, HashMap<String, String>) {
    let mut command = saltern();
    command.current_dir(directory).args(["serve", "--data-dir", "data"]).args(options).stdout(Stdio::piped());
    command.envs(["SALTERN_HTTP", "SALTERN_LINE", "SALTERN_MQTT"].map(|listener| (listener, "127.0.0.1:0")));
    let mut process = command.spawn().unwrap();
    let lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address =
        |line: String| Some((line.split_whitespace().next()?.to_owned(), line.split_once("://")?.1.to_owned()));
    let addresses: HashMap<_, _> = lines.take_while(|line| line != "ready").filter_map(address).collect();
    assert!(!addresses.is_empty(), "the daemon did not start");
    (process, addresses)
}
