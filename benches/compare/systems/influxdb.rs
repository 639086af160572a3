//! InfluxDB 1.x. It syncs before it acknowledges.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Database, api_at, count_at, program};
use crate::api::{Api, retry};
use crate::input::Input;
use crate::options::{Interface, Options};
use crate::process::{PATIENCE, Process, files, free_addresses, settled_size};
use crate::sender;

pub struct InfluxDb {
    process: Process,
    api: Api,
    http: SocketAddr,
}

impl InfluxDb {
    pub fn start(options: &Options) -> Result<InfluxDb> {
        let [http, backup] = free_addresses()?;
        let mut process = Process::start(options, |home| {
            let path = |name| home.join("data").join(name).display().to_string();
            let (http, backup) = (http.to_string(), backup.to_string());
            let (meta, shards, wal) = (path("meta"), path("shards"), path("wal"));
            // Debian's build names the first setting, and InfluxData's the second.
            let settings = toml::toml! {
                reporting-enabled = false
                reporting-disabled = true
                bind-address = backup
                meta = { dir = meta }
                data = { dir = shards, wal-dir = wal, query-log-enabled = false }
                monitor = { store-enabled = false }
                http = { bind-address = http, log-enabled = false }
            };
            let settings_path = home.join("influxdb.conf");
            fs::write(&settings_path, settings.to_string())?;
            let mut command = program("influxd", options)?;
            command.arg("-config").arg(settings_path);
            Ok(command)
        })?;
        let api = api_at(http);
        process.wait_until_up(|| api.post("/query?q=CREATE+DATABASE+readings", &[]))?;
        Ok(InfluxDb { process, api, http })
    }
}

impl Database for InfluxDb {
    fn process(&self) -> &Process {
        &self.process
    }

    fn http(&self) -> SocketAddr {
        self.http
    }

    fn load(&self, _: &Input, file: &File, _: Interface) -> Result<()> {
        sender::over_http(file, self.http, "/write?db=readings")
    }

    fn count(&self, input: &Input) -> Result<u64> {
        let count = |measurement, field| {
            let query = format!(r#"SELECT count("{field}") FROM "{measurement}""#);
            count_at(&self.api.get("/query", &[("db", "readings"), ("q", &query)])?, "/results/0/series/0/values/0/1")
        };
        input.kinds().iter().map(|kind| count(kind.measurement, kind.fields[0].name)).sum()
    }

    /// It compacts fully only after hours without a write, so it is restarted with that wait cut to a second.
    fn compacted_size(&mut self) -> Result<u64> {
        self.process.restart(&[
            ("INFLUXDB_DATA_CACHE_SNAPSHOT_WRITE_COLD_DURATION", "1s"),
            ("INFLUXDB_DATA_COMPACT_FULL_WRITE_COLD_DURATION", "1s"),
        ])?;
        self.process.wait_until_up(|| self.api.get("/ping", &[]))?;
        // The log is left out: after a restart its last segment stays, though all of it is in the shards.
        let shards = self.process.path("data/shards");
        retry(PATIENCE, || {
            let size = settled_size(&shards)?;
            let is_unfinished = |(path, _): &(PathBuf, u64)| path.extension().is_some_and(|ending| ending == "tmp");
            ensure!(!files(&shards)?.iter().any(is_unfinished), "it is still compacting");
            Ok(size)
        })
    }
}
