//! Saltern beside its peers: each is started on loopback in a scratch directory, one at a time, and given the same
//! input. The results go to standard output as Markdown. `cargo bench --bench compare -- --help` lists the options.

#[allow(dead_code, reason = "the load generator uses the rest")]
#[path = "../../loadgen/api.rs"]
mod api;
#[allow(dead_code, unused_imports, reason = "the load generator uses the rest, and runs the tests")]
#[path = "../../loadgen/fleet/mod.rs"]
mod fleet;

mod client;
mod export;
mod hbase;
mod ingest;
mod input;
mod latest;
mod mqtt;
mod options;
mod process;
mod queries;
mod sender;
mod systems;
mod table;

use std::fs;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use fleet::{Fleet, SECOND, Shape};
use input::Input;
use options::{Options, Workload};
use table::Table;

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    // The servers inherit the limit, and each idle connection takes a descriptor at both ends.
    rlimit::increase_nofile_limit(u64::MAX)?;
    fs::create_dir_all(options.inputs())?;

    println!("In brackets: how many times better Saltern's figure is than the best peer's.\n");
    let mut saltern_failed = false;
    for workload in &options.workloads {
        for table in measure(*workload, &options)? {
            println!("{table}");
            saltern_failed |= table.saltern_failed();
        }
    }
    if !options.keep_input {
        fs::remove_dir_all(options.inputs())?;
    }
    Ok(if saltern_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Each input is large enough to give the fastest peer, and so the JVM, ten seconds of work.
fn measure(workload: Workload, options: &Options) -> Result<Vec<Table>> {
    let input = |fleet, lines| Input::generate(fleet, options.scaled(lines), options);
    let million = || input(Fleet::new(Shape::CpuOnly, options.scaled(1_000_000)), 5_000_000);
    let ingest = |name, input| ingest::compare(name, &input, options);
    let table = match workload {
        Workload::CpuOnly => ingest("cpu-only", input(Fleet::new(Shape::CpuOnly, 4_000), 8_640_000)?),
        Workload::Million => ingest("cpu-only", million()?),
        Workload::Mixed => {
            let fleet = Fleet { late: 0.02, ..Fleet::new(Shape::Mixed, 10_000) };
            ingest("Mixed sensors, 2% late", input(fleet, 15_000_000)?)
        }
        Workload::Single => ingest("Single values", input(Fleet::new(Shape::Single, 10_000), 40_000_000)?),
        Workload::Latest => {
            let each_minute = Fleet { interval: 60 * SECOND, ..Fleet::new(Shape::CpuOnly, 1) };
            let five_years = input(each_minute.clone(), 5 * 365 * 24 * 60)?;
            latest::compare(&[Input::generate(each_minute, 1, options)?, million()?, five_years], options)
        }
        Workload::Queries => {
            let fleet = Fleet::new(Shape::CpuOnly, options.scaled(4_000));
            let six_hours = fleet.devices * (6 * 3_600 * SECOND / fleet.interval) as u64;
            queries::compare(&Input::generate(fleet, six_hours, options)?, options)?
        }
        Workload::Export => export::measure(&input(Fleet::new(Shape::CpuOnly, 4_000), 10_000_000)?, options)?,
        Workload::Mqtt => mqtt::listener(options)?,
        Workload::MqttSubscriber => mqtt::subscriber(options)?,
        Workload::MqttIdle => mqtt::idle(options),
        Workload::Hbase => return Ok(hbase::compare(options)),
    };
    Ok(vec![table])
}
