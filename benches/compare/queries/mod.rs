//! Six queries on cpu-only. Each answer is checked against the input before it is timed.

mod languages;
mod questions;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::api::retry;
use crate::client::Client;
use crate::input::Input;
use crate::options::{Interface, Options, System};
use crate::systems::{self, Database, Saltern, expect_count};
use crate::table::{Better, Column, Figures, Table, quantile};
use languages::Language;
use questions::{Facts, Question};

/// In the order of [`questions::all`].
const COLUMNS: &[Column] = &[
    ("latest, one host", Better::Lower),
    ("latest, every host", Better::Lower),
    ("one host, one hour", Better::Lower),
    ("hourly mean by host", Better::Lower),
    ("max per minute by region", Better::Lower),
    ("readings over 98", Better::Lower),
];

const PEERS: [(System, Language, &str); 3] = [
    (System::QuestDB, Language::Sql, "in SQL"),
    (System::VictoriaMetrics, Language::MetricsQl, "in MetricsQL"),
    (System::InfluxDB, Language::InfluxQl, "in InfluxQL"),
];

/// Each query is asked for this long to warm up, which gives a JVM over ten seconds in all, and then as long again.
const MILLISECONDS_EACH: u64 = 2_000;
const FEWEST_SAMPLES: usize = 5;

pub fn compare(input: &Input, options: &Options) -> Result<Table> {
    let title = format!("Queries on cpu-only with {} hosts and six hours, median milliseconds", input.fleet.devices);
    let (mut table, questions) = (Table::new(title, COLUMNS), questions::all(input));
    let each = Duration::from_millis(options.scaled(MILLISECONDS_EACH));
    let medians = |address, language| {
        questions.iter().map(|question| median(address, language, question, each)).collect::<Result<Figures>>()
    };
    if options.systems.contains(&System::Saltern) {
        let mut saltern = Saltern::start(options, &[])?;
        saltern.load(input, &input.open()?, Interface::Tcp)?;
        for state in ["after ingest", "after compaction"] {
            table.add(System::Saltern, state, medians(saltern.http(), Language::Native));
            table.add(System::Saltern, &format!("in InfluxQL, {state}"), medians(saltern.http(), Language::InfluxQl));
            saltern.compacted_size()?;
        }
        table.measure(System::Saltern, "first after a restart", options.repeats, |_| {
            questions.iter().map(|question| first_after_restart(&mut saltern, question).map(Some)).collect()
        });
    }
    for (system, language, detail) in PEERS.into_iter().filter(|peer| options.systems.contains(&peer.0)) {
        table.measure(system, detail, options.repeats, |_| {
            let peer = systems::start_database(system, options)?;
            peer.load(input, &input.open()?, Interface::Http)?;
            retry(Duration::from_secs(15), || expect_count(peer.count(input)?, input.lines))?;
            medians(peer.http(), language)
        });
    }
    Ok(table)
}

/// `None` if the language cannot put the question.
fn median(address: SocketAddr, language: Language, question: &Question, each: Duration) -> Result<Option<f64>> {
    let Some((path, query)) = language.request(question) else { return Ok(None) };
    let mut client = Client::new(address, path, &query)?;
    ask_and_check(&mut client, language, question)?;
    sample(&mut client, each)?;
    Ok(quantile(sample(&mut client, each)?, 0.5))
}

fn first_after_restart(saltern: &mut Saltern, question: &Question) -> Result<f64> {
    saltern.restart()?;
    let (path, query) = Language::Native.request(question).context("there is no such native query")?;
    ask_and_check(&mut Client::new(saltern.http(), path, &query)?, Language::Native, question)
}

fn sample(client: &mut Client, duration: Duration) -> Result<Vec<f64>> {
    let (started, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < FEWEST_SAMPLES || started.elapsed() < duration {
        samples.push(milliseconds(|| client.ask(|_| ()))?);
    }
    Ok(samples)
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1e3)
}

/// Gives the time that the answer took.
fn ask_and_check(client: &mut Client, language: Language, question: &Question) -> Result<f64> {
    let mut body = Vec::new();
    let took = milliseconds(|| client.ask(|bytes| body.extend_from_slice(bytes)))?;
    let (mut found, expected): (Facts, _) =
        (language.facts(&serde_json::from_slice(&body)?, question.tag()), &question.facts);
    questions::sort(&mut found);
    let differs = |(a, b): &(&(String, f64), &(String, f64))| a.0 != b.0 || (a.1 - b.1).abs() > 1e-6;
    let difference = found.iter().zip(expected).find(differs);
    ensure!(
        found.len() == expected.len() && difference.is_none(),
        "{:?} has {} values for {}, differs at {difference:?}, and begins {}",
        question.kind,
        found.len(),
        expected.len(),
        String::from_utf8_lossy(&body[..body.len().min(200)])
    );
    Ok(took)
}
