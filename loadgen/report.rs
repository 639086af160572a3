//! The summary of a run.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;

use crate::pace::Latencies;
use crate::send::Tally;
use crate::{readers, send};

pub struct Report {
    pub connections: Vec<send::Outcome>,
    pub readers: Vec<readers::Outcome>,
    pub elapsed: Duration,
}

impl Report {
    pub fn tallies(&self) -> Vec<Tally> {
        self.connections.iter().map(|connection| connection.tally).collect()
    }

    pub fn failures(&self) -> impl Iterator<Item = &anyhow::Error> {
        let of_connections = self.connections.iter().flat_map(|connection| &connection.failure);
        of_connections.chain(self.readers.iter().flat_map(|reader| &reader.failure))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sum = |count: fn(&send::Outcome) -> u64| self.connections.iter().map(count).sum::<u64>();
        let (sent, seconds) = (sum(|each| each.tally.sent), self.elapsed.as_secs_f64());
        let bytes_a_second = ByteSize((sum(|each| each.bytes) as f64 / seconds) as u64);
        let rate = sent as f64 / seconds;
        writeln!(out, "sent          {sent} readings in {seconds:.2} s: {rate:.0} a second, {bytes_a_second}/s")?;
        writeln!(out, "acknowledged  {}", sum(|each| each.tally.acknowledged))?;
        write_latencies(out, "write", self.connections.iter().map(|connection| &connection.latencies))?;
        write_latencies(out, "latest", self.readers.iter().map(|reader| &reader.latest))?;
        write_latencies(out, "range", self.readers.iter().map(|reader| &reader.range))
    }
}

fn write_latencies<'a>(
    out: &mut fmt::Formatter,
    name: &str,
    parts: impl Iterator<Item = &'a Latencies>,
) -> fmt::Result {
    let mut all = Latencies::default();
    parts.for_each(|part| all.add(part));
    if all.is_empty() { Ok(()) } else { writeln!(out, "{name:<14}{all}") }
}
