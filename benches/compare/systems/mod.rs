//! The systems under test. Each runs on its defaults, except that it listens on loopback only and reports to nobody.

mod influxdb;
mod mosquitto;
mod questdb;
mod saltern;
mod victoria_metrics;

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;

pub use mosquitto::Mosquitto;
pub use saltern::Saltern;

use crate::api::Api;
use crate::input::Input;
use crate::options::{Interface, Options, System};
use crate::process::{PATIENCE, Process};

/// A running database. A comparison of queries starts one, calls `load`, and asks.
pub trait Database {
    fn process(&self) -> &Process;

    fn http(&self) -> SocketAddr;

    /// Sends the input's file, and returns as soon as all of it is readable.
    fn load(&self, input: &Input, file: &File, interface: Interface) -> Result<()>;

    /// How many of the input's readings it says that it holds.
    fn count(&self, input: &Input) -> Result<u64>;

    /// Makes its data as small as it can, and gives the bytes in its whole data directory.
    fn compacted_size(&mut self) -> Result<u64>;
}

pub fn start_database(system: System, options: &Options) -> Result<Box<dyn Database>> {
    Ok(match system {
        System::Saltern => Box::new(Saltern::start(options, &[])?),
        System::QuestDB => Box::new(questdb::QuestDb::start(options)?),
        System::VictoriaMetrics => Box::new(victoria_metrics::VictoriaMetrics::start(options)?),
        System::InfluxDB => Box::new(influxdb::InfluxDb::start(options)?),
        System::Mosquitto => bail!("Mosquitto stores nothing"),
        System::HBase => bail!("HBase takes no line protocol"),
    })
}

pub fn expect_count(stored: u64, sent: u64) -> Result<()> {
    ensure!(stored == sent, "it holds {stored} of {sent} readings");
    Ok(())
}

fn api_at(address: SocketAddr) -> Api {
    Api::new(&format!("http://{address}"), PATIENCE, &Default::default()).expect("only a token or TLS can be wrong")
}

/// The count at a JSON pointer into an answer, written as a number or as a string.
pub fn count_at(answer: &str, pointer: &str) -> Result<u64> {
    let json: Json = serde_json::from_str(answer)?;
    let count = json.pointer(pointer).and_then(|count| count.as_u64().or_else(|| count.as_str()?.parse().ok()));
    count.with_context(|| format!("no count in {answer}"))
}

/// A peer's file, from the peers' directory or from where Debian installs it.
pub fn installed(name: &str, options: &Options) -> Result<PathBuf> {
    let directories = [&options.peers, Path::new("/usr/bin"), Path::new("/usr/sbin")];
    let found = directories.iter().map(|directory| directory.join(name)).find(|path| path.exists());
    found.with_context(|| format!("{name} is not installed: run benches/install-peers.sh"))
}

fn program(name: &str, options: &Options) -> Result<Command> {
    installed(name, options).map(Command::new)
}
