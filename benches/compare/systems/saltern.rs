//! Saltern, given nothing but a data directory and addresses. It syncs before it acknowledges.

use std::fs::File;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::Result;

use super::{Database, api_at, count_at};
use crate::api::Api;
use crate::input::Input;
use crate::options::{Interface, Options};
use crate::process::{self, Process, free_addresses};
use crate::sender;

pub struct Saltern {
    process: Process,
    pub api: Api,
    http: SocketAddr,
    line: SocketAddr,
    pub mqtt: SocketAddr,
}

impl Saltern {
    pub fn start(options: &Options, arguments: &[&str]) -> Result<Saltern> {
        let [http, line, mqtt] = free_addresses()?;
        let mut process = Process::start(options, |home| {
            let mut command = Command::new(&options.saltern);
            command.arg("serve").arg("--data-dir").arg(home.join("data")).args(arguments);
            command.args([format!("--http={http}"), format!("--line={line}"), format!("--mqtt={mqtt}")]);
            Ok(command)
        })?;
        let api = api_at(http);
        process.wait_until_up(|| api.get("/ready", &[]))?;
        Ok(Saltern { process, api, http, line, mqtt })
    }

    pub fn restart(&mut self) -> Result<()> {
        self.process.restart(&[])?;
        self.process.wait_until_up(|| self.api.get("/ready", &[]))
    }

    pub fn flush(&self) -> Result<()> {
        self.api.post("/api/v1/flush", &[]).map(drop)
    }

    pub fn stored(&self) -> Result<u64> {
        count_at(&self.api.get("/api/v1/status", &[])?, "/readings_stored")
    }
}

impl Database for Saltern {
    fn process(&self) -> &Process {
        &self.process
    }

    fn http(&self) -> SocketAddr {
        self.http
    }

    /// What is acknowledged is readable already. The flush is counted so that no work is left over.
    fn load(&self, _: &Input, file: &File, interface: Interface) -> Result<()> {
        match interface {
            Interface::Tcp => sender::over_tcp(file, self.line)?,
            Interface::Http => sender::over_http(file, self.http, "/write?db=readings")?,
        }
        self.flush()
    }

    fn count(&self, _: &Input) -> Result<u64> {
        self.stored()
    }

    fn compacted_size(&mut self) -> Result<u64> {
        self.api.post("/api/v1/compact", &[])?;
        process::size(&self.process.path("data"))
    }
}
