//! Whether exporting far more than the memory budget stays within it.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::client::Client;
use crate::input::Input;
use crate::options::{Interface, Options, System};
use crate::systems::{Database, Saltern};
use crate::table::{Better, Column, Figures, Table};

const COLUMNS: &[Column] = &[
    ("million values a second", Better::Higher),
    ("million values a CPU second", Better::Higher),
    ("peak MiB", Better::Lower),
];

pub fn measure(input: &Input, options: &Options) -> Result<Table> {
    let mut table = Table::new(format!("Export of {} values, with `--memory 256MiB`", input.values()), COLUMNS);
    if options.systems.contains(&System::Saltern) {
        let mut saltern = Saltern::start(options, &["--memory", "256MiB"])?;
        saltern.load(input, &input.open()?, Interface::Tcp)?;
        for format in ["csv", "ndjson", "lp", "parquet"] {
            table.measure(System::Saltern, &format!("as {format}"), options.repeats, |_| {
                run(&mut saltern, input, format)
            });
        }
    }
    Ok(table)
}

fn run(saltern: &mut Saltern, input: &Input, format: &str) -> Result<Figures> {
    // A new process, whose peak is the export's alone.
    saltern.restart()?;
    let mut client =
        Client::new(saltern.http(), "/api/v1/range", &[("format", format.into()), ("order", "asc".into())])?;
    let (started, mut lines) = (Instant::now(), 0);
    client.ask(|bytes| lines += memchr::memchr_iter(b'\n', bytes).count() as u64)?;
    let seconds = [started.elapsed().as_secs_f64(), saltern.process().cpu_seconds()?];
    ensure!(format == "parquet" || lines == input.lines + u64::from(format == "csv"), "it has {lines} lines");
    let [per_second, per_cpu_second] = seconds.map(|seconds| Some(input.values() as f64 / 1e6 / seconds));
    Ok(vec![per_second, per_cpu_second, Some(saltern.process().peak_mib()?)])
}
