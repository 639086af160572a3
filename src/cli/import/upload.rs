//! Sends readings to the daemon in batches, from a thread of its own so that reading the file goes on meanwhile.
//!
//! There is one request at a time: of two rows with the same series and time, the later must arrive later.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use serde_json::Value;

use crate::base::limits::MIB;
use crate::cli::client::Client;
use crate::cli::table::cell;
use crate::ingest::import::Reading;

const BATCH_BYTES: usize = 2 * MIB;
const RETRIES: u32 = 60;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Batch {
    table: String,
    text: Vec<u8>,
    newlines: u64,
    /// Each reading's line in `text`, and its line in the file.
    lines: Vec<(u64, u64)>,
}

/// Rows that the daemon would not take: the line of the first in the file, how many, and why.
pub type Refusal = (u64, u64, String);

pub struct Upload {
    batch: Batch,
    batches: Sender<Batch>,
    pub refusals: Receiver<Refusal>,
    sender: Option<JoinHandle<Result<()>>>,
}

impl Upload {
    pub fn start(client: Client) -> Upload {
        let ((batches, queue), (refuse, refusals)) = (bounded(1), unbounded());
        let sender = thread::spawn(move || queue.iter().try_for_each(|batch| send(&client, &batch, &refuse)));
        Upload { batch: Batch::default(), batches, refusals, sender: Some(sender) }
    }

    pub fn add(&mut self, reading: &Reading) -> Result<()> {
        if self.batch.text.len() >= BATCH_BYTES || self.batch.table != reading.table {
            let next =
                Batch { table: reading.table.into(), text: Vec::with_capacity(BATCH_BYTES + MIB), ..Batch::default() };
            let full = std::mem::replace(&mut self.batch, next);
            if self.batches.send(full).is_err() {
                return self.finish();
            }
        }
        let Batch { text, newlines, lines, .. } = &mut self.batch;
        lines.push((*newlines + 1, reading.line));
        *newlines += 1 + memchr::memchr_iter(b'\n', reading.fields).count() as u64;
        let mut digits = itoa::Buffer::new();
        for part in [reading.series, b" ", reading.fields, b" ", digits.format(reading.time).as_bytes(), b"\n"] {
            text.extend_from_slice(part);
        }
        Ok(())
    }

    /// Waits until the daemon has answered for everything that was added.
    pub fn finish(&mut self) -> Result<()> {
        // Dropping the queue ends the sender. If it has ended already, joining it gives the reason.
        let _ = std::mem::replace(&mut self.batches, bounded(0).0).send(std::mem::take(&mut self.batch));
        self.sender.take().map_or(Ok(()), |it| it.join().unwrap_or_else(|_| Err(anyhow!("the sender stopped"))))
    }
}

/// Sending again is safe, since every line has its own time.
fn send(client: &Client, batch: &Batch, refuse: &Sender<Refusal>) -> Result<()> {
    if batch.text.is_empty() {
        return Ok(());
    }
    let parameters = vec![("db", batch.table.clone()), ("precision", "ns".into())];
    let mut retries = 0;
    loop {
        match client.send("/write", &parameters, &batch.text)? {
            (204, _) => return Ok(()),
            (503, _) if retries < RETRIES => thread::sleep(RETRY_PAUSE),
            (400, reply) if reply["data"].is_array() => {
                refusals(batch, &reply).into_iter().for_each(|refusal| drop(refuse.send(refusal)));
                return Ok(());
            }
            (status, reply) => bail!("the daemon answered {status}: {}", cell(&reply["error"])),
        }
        retries += 1;
    }
}

/// The reply lists the first bad lines, and its message ends in `dropped=N)`.
fn refusals(batch: &Batch, reply: &Value) -> Vec<Refusal> {
    let refusal = |bad: &Value| {
        let index = batch.lines.partition_point(|line| Some(line.0) < bad["line_number"].as_u64());
        (batch.lines.get(index).map_or(0, |line| line.1), 1, cell(&bad["error_message"]))
    };
    let mut refusals: Vec<Refusal> = reply["data"].as_array().into_iter().flatten().map(refusal).collect();
    let count = || reply["error"].as_str()?.rsplit_once("dropped=")?.1.trim_end_matches(')').parse::<u64>().ok();
    let unlisted = count().unwrap_or(0).saturating_sub(refusals.len() as u64);
    if let Some(&(line, ..)) = refusals.last().filter(|_| unlisted > 0) {
        refusals.push((line, unlisted, format!("the daemon refused {unlisted} more rows after this one")));
    }
    refusals
}
