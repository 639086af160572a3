//! The workload on HBase, standalone, through its own client in `Workload.java`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::Store;
use super::operations::Operation;
use crate::options::Options;
use crate::process::{Process, free_addresses};
use crate::systems::installed;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/run-hbase.sh");
const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/hbase/Workload.java");

pub struct Native {
    server: Process,
    /// One JVM for all operations, so that it stays warm.
    client: Child,
}

impl Native {
    pub fn start(options: &Options) -> Result<Native> {
        installed("hbase-2.6.4", options)?;
        let (addresses, peers) = (free_addresses::<3>()?, format!("SALTERN_PEERS={}", options.peers.display()));
        // Through `env`, since a server's own environment is cleared.
        let script = |role: &str| {
            let mut command = Command::new("env");
            command.args([&peers, SCRIPT, role]);
            command
        };
        let mut server = Process::start(options, |home| {
            let mut command = script("server");
            command.arg(home).args(addresses.map(|address| address.port().to_string()));
            Ok(command)
        })?;
        server.wait_until_up(|| Ok(TcpStream::connect(addresses[2])?))?;
        let mut command = script("client");
        command.arg(server.path("")).arg(CLIENT).stdin(Stdio::piped()).stdout(Stdio::piped());
        let client = command.stderr(std::fs::File::create(server.path("client-output"))?).spawn()?;
        let mut native = Native { server, client };
        native.answer().map(|_| native)
    }

    fn answer(&mut self) -> Result<u64> {
        let mut line = String::new();
        BufReader::new(self.client.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        line.trim().parse().with_context(|| {
            let output = std::fs::read_to_string(self.server.path("client-output")).unwrap_or_default();
            format!("the client said {line:?}: {:.500}", &output[output.find("Exception").unwrap_or(0)..])
        })
    }
}

impl Store for Native {
    fn process(&self) -> &Process {
        &self.server
    }

    fn run(&mut self, operation: Operation, Range { start, end }: Range<u64>) -> Result<u64> {
        writeln!(
            self.client.stdin.as_mut().context("no input")?,
            "{operation:?} {} {start} {end}",
            operation.threads()
        )?;
        self.answer()
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        if self.client.kill().is_ok() {
            self.client.wait().ok();
        }
    }
}
