//! QuestDB. It acknowledges before the data is readable, and does not sync.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::Command;

use anyhow::Result;

use super::{Database, api_at, count_at, expect_count, installed};
use crate::api::{Api, retry};
use crate::input::Input;
use crate::options::{Interface, Options};
use crate::process::{PATIENCE, Process, free_addresses, settled_size, size};
use crate::sender;

const JAR: &str = "questdb-9.3.4.jar";

pub struct QuestDb {
    process: Process,
    api: Api,
    http: SocketAddr,
    line: SocketAddr,
}

impl QuestDb {
    pub fn start(options: &Options) -> Result<QuestDb> {
        let [http, line] = free_addresses()?;
        let process = Process::start(options, |home| {
            let settings = format!(
                "http.net.bind.to={http}\nline.tcp.net.bind.to={line}\n\
                 http.min.enabled=false\npg.enabled=false\ntelemetry.enabled=false\n"
            );
            fs::create_dir(home.join("conf"))?;
            fs::write(home.join("conf/server.conf"), settings)?;
            let mut command = Command::new("java");
            command.args(["-XX:+UseParallelGC", "-p"]).arg(installed(JAR, options)?);
            command.args(["-m", "io.questdb/io.questdb.ServerMain", "-d"]).arg(home);
            Ok(command)
        })?;
        let mut questdb = QuestDb { process, api: api_at(http), http, line };
        questdb.wait_until_up()?;
        Ok(questdb)
    }

    fn wait_until_up(&mut self) -> Result<()> {
        self.process.wait_until_up(|| self.api.get("/exec", &[("query", "select 1")]))
    }
}

impl Database for QuestDb {
    fn process(&self) -> &Process {
        &self.process
    }

    fn http(&self) -> SocketAddr {
        self.http
    }

    fn load(&self, input: &Input, file: &File, interface: Interface) -> Result<()> {
        match interface {
            Interface::Tcp => sender::over_tcp(file, self.line)?,
            Interface::Http => sender::over_http(file, self.http, "/write")?,
        }
        retry(PATIENCE, || expect_count(self.count(input)?, input.lines))
    }

    fn count(&self, input: &Input) -> Result<u64> {
        let count = |table| self.api.get("/exec", &[("query", &format!("select count() from {table}"))]);
        input.kinds().iter().map(|kind| count_at(&count(kind.measurement)?, "/dataset/0/0")).sum()
    }

    /// It has no compaction. A restart lets it delete its log without the usual wait, and a stop trims its files.
    fn compacted_size(&mut self) -> Result<u64> {
        self.process.restart(&[("QDB_CAIRO_WAL_PURGE_INTERVAL", "500")])?;
        self.wait_until_up()?;
        let directory = self.process.path("db");
        settled_size(&directory)?;
        self.process.stop()?;
        size(&directory)
    }
}
