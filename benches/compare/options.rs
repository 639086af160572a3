//! The command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, value_parser};

/// Runs Saltern and its peers on the same input, one at a time, and prints the results as Markdown.
#[derive(Parser)]
#[command(name = "compare", bin_name = "cargo bench --bench compare --")]
pub struct Options {
    /// What to measure, separated by commas
    #[arg(long, value_delimiter = ',', default_values = all::<Workload>())]
    pub workloads: Vec<Workload>,
    /// Which systems to run
    #[arg(long, value_delimiter = ',', default_values = all::<System>())]
    pub systems: Vec<System>,
    /// How line protocol is sent
    #[arg(long, value_delimiter = ',', default_values = all::<Interface>())]
    pub interfaces: Vec<Interface>,
    /// Multiplies the lines, the messages, the million hosts, the queried hosts and the idle connections
    #[arg(long, default_value_t = 1.0, value_parser = scale)]
    scale: f64,
    /// Runs of each system, each from an empty directory; every figure is their median
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub repeats: u32,
    /// Keep the generated input for the next run
    #[arg(long)]
    pub keep_input: bool,
    /// Leave out compaction, and so the size on disk
    #[arg(long)]
    pub no_compact: bool,
    /// Connections that publish MQTT messages
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u64).range(1..=4000))]
    pub mqtt_connections: u64,
    /// The most unacknowledged MQTT messages on a connection
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(1..=10_000))]
    pub mqtt_in_flight: u16,
    /// The rows of the hbase workload, before --scale; its other operations are in proportion
    #[arg(long, default_value_t = 10_000_000, value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    pub rows: u64,
    /// Where benches/install-peers.sh put the peers
    #[arg(long, env = "SALTERN_PEERS", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/target/peers"))]
    pub peers: PathBuf,
    /// Where inputs and data directories go, and so which disk is measured
    #[arg(long, default_value = env!("CARGO_TARGET_TMPDIR"))]
    pub scratch: PathBuf,
    /// The daemon to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_saltern"))]
    pub saltern: PathBuf,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// TSBS cpu-only: 4,000 hosts for six hours
    CpuOnly,
    /// TSBS cpu-only: five readings from each of a million hosts
    Million,
    /// Sensors with three to five fields of all types, some readings late
    Mixed,
    /// One decimal value a line
    Single,
    /// Saltern's `latest` with one reading, a million series, and five years of history
    Latest,
    /// Six queries on cpu-only; Saltern natively and in InfluxQL, after ingest, compaction and a restart
    Queries,
    /// Saltern exporting 100 million values in each format within 256 MiB
    Export,
    /// Five-field JSON at QoS 1: Saltern storing it against Mosquitto acknowledging it
    Mqtt,
    /// Saltern's CPU as a subscriber against that of the Mosquitto that feeds it
    MqttSubscriber,
    /// Memory with 10,000 idle MQTT connections
    MqttIdle,
    /// Puts, gets, increments and scans of a plain table: Saltern over Thrift against HBase over its own client
    Hbase,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum System {
    Saltern,
    QuestDB,
    VictoriaMetrics,
    InfluxDB,
    Mosquitto,
    HBase,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Interface {
    Tcp,
    Http,
}

impl Options {
    pub fn scaled(&self, amount: u64) -> u64 {
        ((amount as f64 * self.scale) as u64).max(1)
    }

    pub fn inputs(&self) -> PathBuf {
        self.scratch.join("compare-input")
    }
}

fn all<T: ValueEnum>() -> Vec<&'static str> {
    T::value_variants()
        .iter()
        .filter_map(T::to_possible_value)
        .map(|value| &*value.get_name().to_owned().leak())
        .collect()
}

fn scale(text: &str) -> Result<f64> {
    text.parse().ok().filter(|scale| *scale > 0.0 && *scale <= 100.0).context("must be above 0 and at most 100")
}
