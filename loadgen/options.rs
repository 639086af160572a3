//! The command line.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum, value_parser};
use saltern::cli::Login;

use crate::api::Api;
use crate::fleet::{Fleet, Payload, SECOND, Shape, Time};

const DEFAULT_URL: &str = "http://127.0.0.1:8086";
const DEFAULT_READINGS: u64 = 1_000_000;

/// The years in which the daemon cannot mistake the unit of an epoch number: 2001 to 2099.
const START_SECONDS: std::ops::Range<u64> = 978_307_200..4_102_444_800;

/// Sends a simulated fleet's readings to Saltern, times the acknowledgements, and checks what was stored.
#[derive(Debug, Parser)]
#[command(name = "saltern-loadgen", version)]
pub struct Options {
    /// What the devices measure
    #[arg(long, value_enum, default_value_t = Shape::CpuOnly, help_heading = "Fleet")]
    shape: Shape,
    /// How many devices, each of them one series
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u64).range(1..=10_000_000), help_heading = "Fleet")]
    devices: u64,
    /// The same seed gives the same readings
    #[arg(long, default_value_t = 1, help_heading = "Fleet")]
    seed: u64,
    /// The time of the first readings: RFC 3339, or `now`
    #[arg(long, default_value = "2016-01-01T00:00:00Z", value_parser = start_time, help_heading = "Fleet")]
    start: Time,
    /// The time between two readings of a device, by its own clock
    #[arg(long, default_value = "10s", value_parser = duration, help_heading = "Fleet")]
    interval: Duration,
    /// The share of readings that arrive after newer ones, from 0 to 1
    #[arg(long, default_value_t = 0.0, value_parser = share, value_name = "SHARE", help_heading = "Fleet")]
    late: f64,
    /// The share of readings that are sent again, half of them with a corrected value
    #[arg(long, default_value_t = 0.0, value_parser = share, value_name = "SHARE", help_heading = "Fleet")]
    repeated: f64,
    /// The longest that a late or repeated reading is held back, by the device's clock
    #[arg(long, default_value = "5m", value_parser = duration, help_heading = "Fleet")]
    max_delay: Duration,
    /// A suffix for the measurements' names [default: none, or a new one with --verify]
    #[arg(long, value_parser = label, help_heading = "Fleet")]
    label: Option<String>,

    /// Stop after this many readings [default: 1000000, unless --duration is given]
    #[arg(long, value_parser = value_parser!(u64).range(1..), help_heading = "Load")]
    readings: Option<u64>,
    /// Stop after this long
    #[arg(long, value_parser = duration, help_heading = "Load")]
    pub duration: Option<Duration>,
    /// Readings a second, over all connections [default: as many as are taken]
    #[arg(long, value_parser = value_parser!(u64).range(1..), help_heading = "Load")]
    pub rate: Option<u64>,
    /// Connections, among which the devices are divided
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u64).range(1..=5000), help_heading = "Load")]
    connections: u64,
    /// The most readings in one HTTP request or TCP write
    #[arg(long, default_value_t = 5000, value_parser = value_parser!(u64).range(1..=1_000_000), help_heading = "Load")]
    pub batch: u64,
    /// Clients that ask for latest values and ranges meanwhile
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u64).range(..=1000), help_heading = "Load")]
    pub readers: u64,
    /// Queries a second, over all readers
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u64).range(1..), help_heading = "Load")]
    pub read_rate: u64,

    /// How the readings are sent
    #[arg(long, value_enum, default_value_t = Protocol::Http, help_heading = "Target")]
    pub protocol: Protocol,
    /// The HTTP API, which also serves --readers and --verify [default: http://127.0.0.1:8086]
    #[arg(long, help_heading = "Target")]
    url: Option<String>,
    /// HTTP: the table to write to, in place of `readings`
    #[arg(long, value_name = "NAME", conflicts_with_all = ["output", "readers", "verify", "verify_only"])]
    #[arg(help_heading = "Target")]
    pub table: Option<String>,
    #[command(flatten, next_help_heading = "Target")]
    pub login: Login,
    /// The listener for line protocol over TCP
    #[arg(long, default_value = "127.0.0.1:9009", value_name = "ADDR", help_heading = "Target")]
    pub line: String,
    /// The MQTT listener or broker
    #[arg(long, default_value = "127.0.0.1:1883", value_name = "ADDR", help_heading = "Target")]
    pub mqtt: String,
    /// Write to this file instead, or with `-` to standard output
    #[arg(long, value_name = "FILE", help_heading = "Target")]
    #[arg(conflicts_with_all = ["protocol", "connections", "readers", "verify", "verify_only"])]
    pub output: Option<PathBuf>,
    /// How long to wait for an answer, and for the daemon to come back
    #[arg(long, default_value = "30s", value_parser = duration, help_heading = "Target")]
    pub timeout: Duration,
    /// TCP: how long a connection is used before it is closed to have its readings acknowledged
    #[arg(long, default_value = "1s", value_parser = duration, help_heading = "Target")]
    pub close_every: Duration,
    /// MQTT: the quality of service
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u8).range(..=2), help_heading = "Target")]
    pub qos: u8,
    /// MQTT: the most unacknowledged messages on a connection
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u16).range(1..), help_heading = "Target")]
    pub in_flight: u16,
    /// MQTT and files: the form of a reading
    #[arg(long, value_enum, default_value_t = Payload::Line, help_heading = "Target")]
    pub payload: Payload,

    /// Afterwards, read everything back and compare it with what was acknowledged
    #[arg(long, help_heading = "Checking")]
    pub verify: bool,
    /// Send nothing, and verify what a complete run with the same options stored
    #[arg(long, conflicts_with_all = ["verify", "duration", "readers"], help_heading = "Checking")]
    pub verify_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Protocol {
    Tcp,
    Http,
    Mqtt,
}

/// The options, checked against each other, and what follows from them.
pub struct Plan {
    pub options: Options,
    pub fleet: Fleet,
    /// The most readings to send.
    pub readings: u64,
    /// At most one for each device.
    pub connections: u64,
    api: Api,
}

impl Plan {
    pub fn new(options: Options) -> Result<Plan> {
        let carries_json = options.protocol == Protocol::Mqtt || options.output.is_some();
        ensure!(options.payload == Payload::Line || carries_json, "--payload json needs --protocol mqtt or --output");
        ensure!(options.table.is_none() || options.protocol == Protocol::Http, "--table needs --protocol http");

        // Under a label of its own, a run cannot pass or fail on what another one stored.
        let new_label = || (0..8).map(|_| fastrand::lowercase()).collect();
        let fleet = Fleet {
            seed: options.seed,
            start: options.start,
            interval: options.interval.as_nanos() as i64,
            late: options.late,
            repeated: options.repeated,
            max_delay: (options.max_delay.as_nanos() / options.interval.as_nanos()).max(1) as i64,
            label: options.label.clone().or_else(|| options.verify.then(new_label)),
            ..Fleet::new(options.shape, options.devices)
        };
        let readings = match (options.readings, options.duration) {
            (Some(readings), _) => readings,
            (None, Some(_)) => fleet.capacity().max(1),
            (None, None) => DEFAULT_READINGS,
        };
        ensure!(readings <= fleet.capacity(), "the readings' times would pass the year 2262: shorten --interval");
        let connections = if options.output.is_some() { 1 } else { options.connections.min(fleet.devices) };
        let api = Api::new(options.url.as_deref().unwrap_or(DEFAULT_URL), options.timeout, &options.login)?;
        Ok(Plan { options, fleet, readings, connections, api })
    }

    /// Whether the HTTP API is known to belong to whatever gets the readings.
    pub fn has_api(&self) -> bool {
        self.options.output.is_none() && (self.options.protocol == Protocol::Http || self.options.url.is_some())
    }

    pub fn api(&self) -> Api {
        self.api.with_own_connections()
    }
}

fn duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    ensure!(!duration.is_zero() && duration.as_secs() <= 366 * 86_400, "must be above zero and at most a year");
    Ok(duration)
}

fn share(text: &str) -> Result<f64> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).context("must be a number from 0 to 1")
}

fn label(text: &str) -> Result<String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    ensure!((1..=64).contains(&text.len()) && text.chars().all(is_plain), "must be 1 to 64 letters, digits or `_`");
    Ok(text.to_owned())
}

fn start_time(text: &str) -> Result<Time> {
    let time = if text == "now" { SystemTime::now() } else { chrono::DateTime::parse_from_rfc3339(text)?.into() };
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(since) if START_SECONDS.contains(&since.as_secs()) => Ok(since.as_secs() as i64 * SECOND),
        _ => bail!("must be in the years 2001 to 2099"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(arguments: &str) -> Result<Plan> {
        Plan::new(Options::try_parse_from(["loadgen"].into_iter().chain(arguments.split_whitespace()))?)
    }

    #[test]
    fn a_run_without_options_is_bounded_and_unlabelled() {
        let plan = plan("").unwrap();
        assert_eq!((plan.readings, plan.fleet.label), (DEFAULT_READINGS, None));
    }

    #[test]
    fn no_two_verified_runs_share_their_series() {
        assert_ne!(plan("--verify").unwrap().fleet.label, plan("--verify").unwrap().fleet.label);
    }

    #[test]
    fn senseless_options_are_refused() {
        for arguments in [
            "--devices 0",
            "--rate 0",
            "--interval 0s",
            "--late 5",
            "--late NaN",
            "--label a,b",
            "--start 1970-01-01T00:00:00Z",
            "--payload json",
            "--output file --verify",
            "--table t --protocol tcp",
            "--devices 1 --interval 1year",
        ] {
            assert!(plan(arguments).is_err(), "{arguments}");
        }
    }
}
