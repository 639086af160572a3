//! Whether `latest` for one series depends on how much else is stored.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value as Json;

use crate::fleet::turns_of;
use crate::input::Input;
use crate::options::{Interface, Options, System};
use crate::systems::{Database, Saltern};
use crate::table::{Better, Column, Figures, Table, quantile};

const COLUMNS: &[Column] = &[
    ("first time for a series, median µs", Better::Lower),
    ("asked again, median µs", Better::Lower),
    ("asked again, p99 µs", Better::Lower),
];

const QUERIES: u64 = 2_000;

pub fn compare(inputs: &[Input], options: &Options) -> Table {
    let mut table = Table::new("`latest` for one series, after a flush".into(), COLUMNS);
    for input in inputs.iter().filter(|_| options.systems.contains(&System::Saltern)) {
        let detail = format!("with {} series, {} lines", input.fleet.devices, input.lines);
        table.measure(System::Saltern, &detail, options.repeats, |_| run(input, options));
    }
    table
}

fn run(input: &Input, options: &Options) -> Result<Figures> {
    let saltern = Saltern::start(options, &[])?;
    saltern.load(input, &input.open()?, Interface::Tcp)?;
    // Opens the connection, which is no part of a query.
    saltern.api.get("/health", &[])?;

    let devices = input.fleet.devices;
    let spread_out = (0..devices).step_by(devices.div_ceil(QUERIES) as usize);
    let first = spread_out.map(|device| microseconds(&saltern, input, device)).collect::<Result<_>>()?;
    let again: Vec<_> = (0..QUERIES).map(|_| microseconds(&saltern, input, 0)).collect::<Result<_>>()?;
    Ok(vec![quantile(first, 0.5), quantile(again.clone(), 0.5), quantile(again, 0.99)])
}

/// Times one query, and then checks that it found the device's newest reading.
fn microseconds(saltern: &Saltern, Input { fleet, lines, .. }: &Input, number: u64) -> Result<f64> {
    let device = fleet.device(number);
    let started = Instant::now();
    let answer = saltern.api.get("/api/v1/latest", &[("match", device.identity()), ("epoch", "ns")])?;
    let elapsed = started.elapsed();

    let newest = fleet.start + (turns_of(number, fleet.devices, *lines) as i64 - 1) * fleet.interval;
    ensure!(serde_json::from_str::<Json>(&answer)?["series"][0]["rows"][0][0] == newest, "a wrong answer: {answer}");
    Ok(elapsed.as_secs_f64() * 1e6)
}
