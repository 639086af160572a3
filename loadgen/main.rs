//! `saltern-loadgen`: a simulated fleet that loads a daemon over its sockets and checks what it kept.
//!
//! It shares no code with the daemon, so that a mistake there cannot hide itself here.

mod api;
mod fleet;
mod options;
mod pace;
mod progress;
mod query;
mod readers;
mod regions;
mod report;
mod send;
mod verify;

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Parser;

use fleet::readings_of_group;
use options::{Options, Plan};
use progress::Progress;
use regions::Writes;
use report::Report;
use send::Tally;

/// The exit status of a run that broke off, but whose acknowledged readings were all found.
const CUT_SHORT: u8 = 3;

fn main() -> ExitCode {
    Plan::new(Options::parse()).and_then(|plan| run(&plan)).unwrap_or_else(|error| {
        eprintln!("saltern-loadgen: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(plan: &Plan) -> Result<ExitCode> {
    let options = &plan.options;
    if options.verify_only {
        let readings = |index| readings_of_group(&plan.fleet, index, plan.connections, plan.readings);
        let tallies = (0..plan.connections).map(readings).map(|sent| Tally { sent, acknowledged: sent });
        return read_back(plan, &tallies.collect::<Vec<_>>()).map(|()| ExitCode::SUCCESS);
    }
    if options.verify {
        plan.api().get("/health", &[]).context("there is no daemon to verify")?;
        writeln!(stdout(), "label         {}", plan.fleet.label.as_deref().unwrap_or_default())?;
    }

    rlimit::increase_nofile_limit(u64::MAX)?;
    let before = plan.has_api().then(|| Writes::ask(&plan.api())).flatten();
    let report = load(plan);
    if options.output.is_none() {
        write!(stdout(), "{report}")?;
    }
    let writes =
        before.filter(|_| report.failures().next().is_none()).and_then(|it| Some(Writes::ask(&plan.api())?.since(&it)));
    write!(stdout(), "{}", writes.unwrap_or_default())?;
    let status = match report.failures().next() {
        None => ExitCode::SUCCESS,
        Some(failure) if options.verify => {
            writeln!(stdout(), "cut short     {failure:#}")?;
            ExitCode::from(CUT_SHORT)
        }
        Some(failure) => bail!("{failure:#}"),
    };
    if options.verify {
        read_back(plan, &report.tallies())?;
    }
    Ok(status)
}

fn load(plan: &Plan) -> Report {
    let (sent, writing) = (&Progress::default(), &AtomicBool::new(true));
    // A large fleet takes a while to set up, and the clock starts only when all of it is ready.
    let (ready, start) = (Barrier::new((plan.connections + plan.options.readers) as usize), OnceLock::new());
    let start_together = &|| {
        ready.wait();
        *start.get_or_init(Instant::now)
    };
    thread::scope(|scope| {
        let readers: Vec<_> = (0..plan.options.readers)
            .map(|index| scope.spawn(move || readers::run(plan, index, start_together(), sent, writing)))
            .collect();
        let connections = sent.of_each("sent", plan.connections, |index| {
            let group = plan.fleet.group(index, plan.connections);
            send::run(plan, index, group, start_together(), sent)
        });
        let elapsed = start.wait().elapsed();
        writing.store(false, Ordering::Relaxed);
        Report { connections, readers: readers.into_iter().map(progress::join).collect(), elapsed }
    })
}

fn read_back(plan: &Plan, tallies: &[Tally]) -> Result<()> {
    let api = plan.api();
    api::retry(plan.options.timeout, || api.get("/health", &[])).context("the daemon is not there to be verified")?;
    let findings = verify::run(plan, tallies)?;
    writeln!(stdout(), "verified      {} readings, {} values", findings.readings, findings.values)?;
    for example in &findings.examples {
        writeln!(stdout(), "difference    {example}")?;
    }
    if findings.differences > 0 {
        bail!("differences between what was sent and what is stored: {}", findings.differences);
    }
    Ok(())
}
