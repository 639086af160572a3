//! Line protocol: how fast it becomes readable, at what cost in CPU and memory, and how small it ends up.

use std::time::Duration;

use anyhow::Result;

use crate::api::retry;
use crate::input::Input;
use crate::options::{Interface, Options, System};
use crate::systems::{self, expect_count};
use crate::table::{Better, Column, Figures, Table};

const COLUMNS: &[Column] = &[
    ("thousand lines a second", Better::Higher),
    ("thousand lines a CPU second", Better::Higher),
    ("peak MiB", Better::Lower),
    ("bytes a value", Better::Lower),
];

const CONTESTANTS: [(System, Interface); 6] = [
    (System::Saltern, Interface::Tcp),
    (System::Saltern, Interface::Http),
    (System::QuestDB, Interface::Tcp),
    (System::QuestDB, Interface::Http),
    (System::VictoriaMetrics, Interface::Http),
    (System::InfluxDB, Interface::Http),
];

/// How long after the clock has stopped a count may still be short. VictoriaMetrics indexes new series a little late.
const COUNT_PATIENCE: Duration = Duration::from_secs(15);

pub fn compare(name: &str, input: &Input, options: &Options) -> Table {
    let mut table = Table::new(format!("{name}: {} series, {} lines", input.fleet.devices, input.lines), COLUMNS);
    for (system, interface) in CONTESTANTS {
        if options.systems.contains(&system) && options.interfaces.contains(&interface) {
            let detail = if interface == Interface::Tcp { "over TCP" } else { "over HTTP" };
            // The size hardly varies, and takes some peers longer than the ingest.
            let compacts = |repeat| repeat == 0 && !options.no_compact;
            table.measure(system, detail, options.repeats, |repeat| {
                run(system, interface, input, compacts(repeat), options)
            });
        }
    }
    table
}

fn run(system: System, interface: Interface, input: &Input, compacts: bool, options: &Options) -> Result<Figures> {
    let file = input.open()?;
    let mut database = systems::start_database(system, options)?;
    let mut figures = database.process().throughput(input.lines, || database.load(input, &file, interface))?;
    retry(COUNT_PATIENCE, || expect_count(database.count(input)?, input.lines))?;
    let bytes = compacts.then(|| database.compacted_size()).transpose()?;
    figures.push(bytes.map(|bytes| bytes as f64 / input.values() as f64));
    Ok(figures)
}
