//! VictoriaMetrics. It keeps each field as a series of floats, and reaches the disk seconds after it acknowledges.

use std::fs::File;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};

use super::{Database, api_at, count_at, program};
use crate::api::{Api, retry};
use crate::fleet::SECOND;
use crate::input::Input;
use crate::options::{Interface, Options};
use crate::process::{PATIENCE, Process, free_addresses, settled_size};
use crate::sender;

pub struct VictoriaMetrics {
    process: Process,
    api: Api,
    http: SocketAddr,
}

impl VictoriaMetrics {
    pub fn start(options: &Options) -> Result<VictoriaMetrics> {
        let [http] = free_addresses()?;
        let mut process = Process::start(options, |home| {
            let mut command = program("victoria-metrics", options)?;
            command.arg("-storageDataPath").arg(home.join("data")).arg(format!("-httpListenAddr={http}"));
            command.args(["-retentionPeriod=100y", "-search.disableCache", "-search.latencyOffset=0s"]);
            // Counting a million series passes the usual limit on a query's time.
            command.arg(format!("-search.maxQueryDuration={}s", PATIENCE.as_secs()));
            Ok(command)
        })?;
        let api = api_at(http);
        process.wait_until_up(|| api.get("/health", &[]))?;
        Ok(VictoriaMetrics { process, api, http })
    }

    fn wait_for_zero(&self, metric: &str) -> Result<()> {
        retry(PATIENCE, || {
            let metrics = self.api.get("/metrics", &[])?;
            let value = metrics.lines().find_map(|line| line.strip_prefix(metric)).context("no such metric")?;
            ensure!(value.trim() == "0", "{metric} is still{value}");
            Ok(())
        })
    }
}

impl Database for VictoriaMetrics {
    fn process(&self) -> &Process {
        &self.process
    }

    fn http(&self) -> SocketAddr {
        self.http
    }

    fn load(&self, _: &Input, file: &File, _: Interface) -> Result<()> {
        sender::over_http(file, self.http, "/write")?;
        self.api.get("/internal/force_flush", &[]).map(drop)
    }

    /// Counts each measurement's first field, over a window that holds the latest of the late readings.
    fn count(&self, input: &Input) -> Result<u64> {
        let fleet = &input.fleet;
        let intervals = input.lines.div_ceil(fleet.devices) as i64 + fleet.max_delay + 1;
        let window = intervals * fleet.interval / SECOND;
        let end = (fleet.start / SECOND + window - 1).to_string();
        let count = |measurement, field| {
            let query = format!("sum(count_over_time({measurement}_{field}[{window}s]))");
            count_at(&self.api.get("/api/v1/query", &[("query", &query), ("time", &end)])?, "/data/result/0/value/1")
        };
        input.kinds().iter().map(|kind| count(kind.measurement, kind.fields[0].name)).sum()
    }

    fn compacted_size(&mut self) -> Result<u64> {
        self.wait_for_zero(r#"vm_rows{type="storage/inmemory"}"#)?;
        self.api.get("/internal/force_merge", &[])?;
        self.wait_for_zero("vm_active_force_merges")?;
        settled_size(&self.process.path("data"))
    }
}
