//! Reading back. Each device is run again from the seed, and compared with the daemon a page of time after another.

mod compare;
mod expected;

use anyhow::{Context, Result};

pub use compare::Findings;

use crate::fleet::turns_of;
use crate::options::Plan;
use crate::progress::Progress;
use crate::query::{Answer, Subject};
use crate::send::Tally;
use expected::{Expected, Page};

/// About how many readings one query asks for.
const PAGE_READINGS: usize = 10_000;

/// Threads that verify at once.
const WORKERS: u64 = 4;

/// Compares the daemon's contents with what each connection sent.
pub fn run(plan: &Plan, tallies: &[Tally]) -> Result<Findings> {
    let progress = Progress::default();
    let mut total = Findings::default();
    for findings in progress.of_each("verified", WORKERS, |worker| verify_share(plan, tallies, worker, &progress)) {
        total.add(findings?);
    }
    Ok(total)
}

fn verify_share(plan: &Plan, tallies: &[Tally], worker: u64, progress: &Progress) -> Result<Findings> {
    let (api, payload) = (plan.api(), plan.options.payload);
    let mut findings = Findings::default();
    for number in (worker..plan.fleet.devices).step_by(WORKERS as usize) {
        let tally = tally_of_device(number, plan.fleet.devices, tallies);
        if tally.sent == 0 {
            continue;
        }
        let device = plan.fleet.device(number);
        let (subject, fields) = (Subject::new(&device, payload), device.fields());
        // A page spans no time while a reading that is very late keeps the ones after it open.
        let spans_time = |page: &Page| page.to.is_none() || page.from != page.to;
        for page in Expected::new(device, tally, PAGE_READINGS).filter(spans_time) {
            let answer = subject.range(&api, page.from, page.to)?;
            let answer: Answer = serde_json::from_str(&answer).context("the answer to a range query")?;
            progress.add(page.slots.len() as u64);
            findings.compare(&subject, fields, payload, page.slots, &answer);
        }
    }
    Ok(findings)
}

/// A device's part in the tally of its connection.
fn tally_of_device(number: u64, devices: u64, tallies: &[Tally]) -> Tally {
    let connections = tallies.len() as u64;
    let (position, connection) = (number / connections, number % connections);
    let group_size = turns_of(connection, connections, devices);
    let Tally { sent, acknowledged } = tallies[connection as usize];
    Tally { sent: turns_of(position, group_size, sent), acknowledged: turns_of(position, group_size, acknowledged) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connections_tally_is_dealt_to_its_devices_in_turn() {
        // The first connection carries devices 0, 2 and 4, and the second 1 and 3.
        let tallies = [Tally { sent: 8, acknowledged: 4 }, Tally { sent: 3, acknowledged: 0 }];
        let of_devices = [0, 1, 2, 3, 4].map(|number| tally_of_device(number, 5, &tallies));
        assert_eq!(of_devices.map(|tally| tally.sent), [3, 2, 3, 1, 2]);
        assert_eq!(of_devices.map(|tally| tally.acknowledged), [2, 0, 1, 0, 1]);
    }
}
