//! Sending. A connection carries one group of devices in order, so two counts say what became of all its readings.

mod mqtt;
mod tcp;

use std::fs::File;
use std::io::{Write, stdout};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::fleet::{Device, Group, Payload, Reading, readings_of_group};
use crate::options::{Plan, Protocol};
use crate::pace::{Latencies, Pace};
use crate::progress::Progress;

/// At a set rate, batches are made small enough for a connection to send this many a second.
const BATCHES_A_SECOND: f64 = 100.0;

/// The first `acknowledged` readings must be stored. The rest of the first `sent` may be.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub sent: u64,
    pub acknowledged: u64,
}

#[derive(Default)]
pub struct Outcome {
    pub tally: Tally,
    pub bytes: u64,
    pub latencies: Latencies,
    /// Why the connection stopped early.
    pub failure: Option<anyhow::Error>,
}

/// Sends the readings of connection `index`, until they or the time run out or the connection breaks.
pub fn run(plan: &Plan, index: u64, group: Group, start: Instant, progress: &Progress) -> Outcome {
    let mut feed = Feed::new(plan, index, group, start, progress);
    let result = match (&plan.options.output, plan.options.protocol) {
        (Some(path), _) => to_file(&mut feed, path).with_context(|| format!("writing {}", path.display())),
        (None, Protocol::Http) => over_http(&mut feed, plan),
        (None, Protocol::Tcp) => tcp::send(&mut feed, &plan.options).with_context(|| plan.options.line.clone()),
        (None, Protocol::Mqtt) => mqtt::send(&mut feed, &plan.options).with_context(|| plan.options.mqtt.clone()),
    };
    Outcome { failure: result.err(), ..feed.outcome }
}

fn over_http(feed: &mut Feed, plan: &Plan) -> Result<()> {
    let (api, mut body) = (plan.api(), Vec::new());
    let table = form_urlencoded::byte_serialize(plan.options.table.as_deref().unwrap_or("readings").as_bytes());
    let path = format!("/write?db={}&precision=ns", String::from_iter(table));
    while let Some(batch) = feed.next_lines(&mut body) {
        api.post(&path, &body)?;
        feed.acknowledge(batch, Instant::now());
    }
    Ok(())
}

fn to_file(feed: &mut Feed, path: &Path) -> Result<()> {
    let mut file: Box<dyn Write> = if path == "-" { Box::new(stdout()) } else { Box::new(File::create(path)?) };
    let mut lines = Vec::new();
    while feed.next_lines(&mut lines).is_some() {
        file.write_all(&lines)?;
    }
    Ok(file.flush()?)
}

/// Readings that are sent together.
#[derive(Clone, Copy)]
struct Batch {
    due: Instant,
    /// How many readings the connection has sent, these included.
    end: u64,
}

/// Hands a connection its readings on schedule, and keeps its accounts.
struct Feed<'a> {
    group: Group<'a>,
    payload: Payload,
    readings: u64,
    batch_size: u64,
    pace: Pace,
    progress: &'a Progress,
    outcome: Outcome,
}

impl<'a> Feed<'a> {
    fn new(plan: &Plan, index: u64, group: Group<'a>, start: Instant, progress: &'a Progress) -> Feed<'a> {
        let Plan { options, fleet, connections, .. } = plan;
        let share = readings_of_group(fleet, index, *connections, fleet.devices) as f64 / fleet.devices as f64;
        let rate = options.rate.map(|rate| rate as f64 * share);
        let largest = if options.protocol == Protocol::Mqtt { 1 } else { options.batch };
        let batch_size = rate.map_or(largest, |rate| ((rate / BATCHES_A_SECOND) as u64).clamp(1, largest));
        let phase = index as f64 / *connections as f64;
        Feed {
            group,
            payload: options.payload,
            readings: readings_of_group(fleet, index, *connections, plan.readings),
            batch_size,
            pace: Pace::new(start, rate.map(|rate| rate / batch_size as f64), phase, options.duration),
            progress,
            outcome: Outcome::default(),
        }
    }

    /// Gives the next batch's readings to `encode`, which returns their size, and then waits until the batch is due:
    /// making it is no part of its latency.
    fn next_batch(&mut self, mut encode: impl FnMut(&Device, &Reading) -> usize) -> Option<Batch> {
        let count = self.batch_size.min(self.readings - self.outcome.tally.sent);
        if count == 0 {
            return None;
        }
        let mut bytes = 0;
        for _ in 0..count {
            let (device, reading) = self.group.next_reading();
            bytes += encode(device, &reading);
        }
        let due = self.pace.wait()?;
        self.outcome.tally.sent += count;
        self.outcome.bytes += bytes as u64;
        self.progress.add(count);
        Some(Batch { due, end: self.outcome.tally.sent })
    }

    /// Replaces `lines` with the next batch, one reading a line.
    fn next_lines(&mut self, lines: &mut Vec<u8>) -> Option<Batch> {
        lines.clear();
        let payload = self.payload;
        self.next_batch(|device, reading| {
            let before = lines.len();
            device.encode(reading, payload, lines);
            if payload == Payload::Json {
                lines.push(b'\n');
            }
            lines.len() - before
        })
    }

    /// Notes that `batch`, and so everything before it, was acknowledged.
    fn acknowledge(&mut self, batch: Batch, at: Instant) {
        self.outcome.tally.acknowledged = batch.end;
        self.outcome.latencies.record(at.saturating_duration_since(batch.due));
    }
}
