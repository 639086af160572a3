//! HBase's own workload: rows of a random 20-byte key and a 100-byte value, put, got, counted up and scanned.

mod native;
mod operations;
mod saltern;
mod thrift;

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use crate::options::{Options, System};
use crate::process::{PATIENCE, Process};
use crate::table::Better::{Higher, Lower};
use crate::table::{Column, Figures, Table, medians};
use operations::{KEY_BYTES, Operation, WANTED_BYTE, row};

const RATES: &[Column] = &[
    ("batched puts", Higher),
    ("gets", Higher),
    ("scan", Higher),
    ("filtered scan", Higher),
    ("single puts", Higher),
    ("increments", Higher),
];

const DETAILS: &[Column] = &[
    ("peak MiB", Lower),
    ("CPU µs a get", Lower),
    ("of one cell in the wide row, in memory", Lower),
    ("in files", Lower),
    ("of an absent key", Lower),
    ("blocks read for that", Lower),
    ("Bloom checks for that", Lower),
    ("% of them that said no", Higher),
];

const WIDE_QUALIFIERS: u64 = 100_000;
/// A server that uses less than a twentieth of a core for this long has finished what it was doing behind the scenes.
const QUIET_TIME: Duration = Duration::from_millis(500);

trait Store {
    fn process(&self) -> &Process;

    fn run(&mut self, operation: Operation, numbers: Range<u64>) -> Result<u64>;

    /// The blocks read, the Bloom filters asked and those that said no, so far.
    fn read_counters(&self) -> Result<Option<[u64; 3]>> {
        Ok(None)
    }
}

/// For one item.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
}

pub fn compare(options: &Options) -> Vec<Table> {
    let rows = options.scaled(options.rows);
    let mut tables = [
        Table::new(format!("{rows} rows of a plain table: thousands a second"), RATES),
        Table::new("The same, thousands for each second of the server's CPU".into(), RATES),
        Table::new(format!("Memory, a row of {} qualifiers, and absent keys", rows.min(WIDE_QUALIFIERS)), DETAILS),
    ];
    for system in [System::Saltern, System::HBase].into_iter().filter(|system| options.systems.contains(system)) {
        let run = |repeat| {
            eprintln!("  {system:?}, run {} of {}", repeat + 1, options.repeats);
            match system {
                System::Saltern => run(&mut saltern::OverThrift::start(options)?, rows),
                _ => run(&mut native::Native::start(options)?, rows),
            }
        };
        let runs = (0..options.repeats).map(run).collect::<Result<Vec<_>>>();
        for (index, table) in tables.iter_mut().enumerate() {
            let figures =
                runs.as_ref().map(|runs| medians(&runs.iter().map(|run| run[index].clone()).collect::<Vec<_>>()));
            let detail = if system == System::Saltern { "over Thrift, with fsync" } else { "over its own client" };
            table.add(system, detail, figures.map_err(|error| anyhow!("{error:#}")));
        }
    }
    tables.into()
}

/// Every answer is checked against what was written. Each operation but the load is warmed up first.
fn run(store: &mut dyn Store, rows: u64) -> Result<[Figures; 3]> {
    let (some, wide) = (rows.div_ceil(25), rows.min(WIDE_QUALIFIERS));
    let wanted = (0..rows).filter(|&number| row(number)[KEY_BYTES] == WANTED_BYTE).count() as u64;
    let load = measure(store, Operation::Load, 0..rows, rows)?;
    measure(store, Operation::Flush, 0..0, 0)?;
    let get = warm_and_measure(store, Operation::Get, [0..some / 4, rows - some..rows], some)?;
    let before = store.read_counters()?;
    let absent = measure(store, Operation::Get, rows..rows + some, 0)?;
    let counters =
        store.read_counters()?.zip(before).map(|(after, before)| [0, 1, 2].map(|it| (after[it] - before[it]) as f64));
    let scan = warm_and_measure(store, Operation::Scan, [0..rows, 0..rows], rows)?;
    let filtered = warm_and_measure(store, Operation::FilteredScan, [0..rows, 0..rows], wanted)?;
    let put = warm_and_measure(store, Operation::Put, [0..some / 4, rows..rows + some], some)?;
    let increment = warm_and_measure(store, Operation::Increment, [0..some / 4, 0..some], some / 4 + some)?;

    store.run(Operation::Flush, 0..0).and_then(|_| measure(store, Operation::Widen, 0..wide, wide))?;
    let wide_in_memory = warm_and_measure(store, Operation::GetWide, [0..wide / 4, 0..wide], wide)?;
    measure(store, Operation::Flush, 0..0, 0)?;
    let wide_in_files = warm_and_measure(store, Operation::GetWide, [0..wide / 4, 0..wide], wide)?;

    let costs = [load, get, scan, filtered, put, increment];
    let rate = |seconds: f64| (seconds > 0.0).then(|| 1e-3 / seconds);
    let mut details = vec![Some(store.process().peak_mib()?)];
    details.extend(
        [get, wide_in_memory, wide_in_files, absent].map(|cost| Some(cost.cpu_seconds * 1e6).filter(|&it| it > 0.0)),
    );
    details.extend([0, 1].map(|index| counters.map(|counters| counters[index] / some as f64)));
    details.push(counters.filter(|counters| counters[1] > 0.0).map(|[_, checks, skips]| 100.0 * skips / checks));
    Ok([costs.map(|cost| rate(cost.seconds)).into(), costs.map(|cost| rate(cost.cpu_seconds)).into(), details])
}

fn warm_and_measure(
    store: &mut dyn Store,
    operation: Operation,
    [warm_up, numbers]: [Range<u64>; 2],
    expected: u64,
) -> Result<Cost> {
    store.run(operation, warm_up)?;
    measure(store, operation, numbers, expected)
}

/// The CPU time includes the flushes and compactions that the operation leaves running.
fn measure(store: &mut dyn Store, operation: Operation, numbers: Range<u64>, expected: u64) -> Result<Cost> {
    let (items, cpu_before, started) =
        ((numbers.end - numbers.start) as f64, store.process().cpu_seconds()?, Instant::now());
    let count = store.run(operation, numbers)?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(count == expected, "{operation:?} counted {count}, not {expected}");
    let mut cpu_after = store.process().cpu_seconds()?;
    loop {
        std::thread::sleep(QUIET_TIME);
        let now = store.process().cpu_seconds()?;
        if now - cpu_after < QUIET_TIME.as_secs_f64() / 20.0 {
            return Ok(Cost { seconds: seconds / items, cpu_seconds: (cpu_after - cpu_before) / items });
        }
        ensure!(started.elapsed().as_secs_f64() < seconds + PATIENCE.as_secs_f64(), "it never comes to rest");
        cpu_after = now;
    }
}
