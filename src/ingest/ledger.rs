//! The bookkeeping of a batch in the making: times of arrival, counts, and whatever was ignored or rejected.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;

use super::Ingest;
use super::account::{Account, Tally};
use super::line::{BadLine, LineSink, Precision};
use super::message::Untimed;
use super::rejects::{Origin, Reject};
use super::rules::Rules;
use crate::base::time::Time;
use crate::store::Batch;
use crate::table::Destination;

/// Arrival times are taken from the clock this many at a time.
const ARRIVALS_AT_ONCE: usize = 1_024;
/// The bad lines of one batch beyond this many are counted but not saved, so that garbage cannot crowd out the rest.
const BAD_LINES_SAVED: usize = 1_000;
/// How many bad lines are listed for the sender, and how much of each.
const BAD_LINES_LISTED: usize = 100;
const BAD_LINE_BYTES_LISTED: usize = 200;

pub(super) struct Ledger {
    pub ingest: Arc<Ingest>,
    pub account: Arc<Account>,
    peer: Option<SocketAddr>,
    pub tally: Tally,
    pub notes: Batch,
    pub arrivals: Range<Time>,
    pub bad_lines: BadLines,
    /// Replayed input that fails again is already saved.
    pub saves_rejects: bool,
}

/// The bad lines of a whole stream, to tell its sender about.
#[derive(Default)]
pub struct BadLines {
    pub count: u64,
    /// The first few: number, start of the text, and reason.
    pub listed: Vec<(u64, String, String)>,
}

impl Ledger {
    pub fn new(ingest: Arc<Ingest>, account: Arc<Account>, peer: Option<SocketAddr>) -> Ledger {
        let (tally, notes, bad_lines) = Default::default();
        Ledger { ingest, account, peer, tally, notes, arrivals: 0..0, bad_lines, saves_rejects: true }
    }

    pub fn upcoming_arrival(&mut self) -> Time {
        if self.arrivals.is_empty() {
            let first = self.ingest.database.store.time().arrivals(ARRIVALS_AT_ONCE);
            self.arrivals = first..first.saturating_add(ARRIVALS_AT_ONCE as i64);
        }
        self.arrivals.start
    }

    pub fn take_arrival(&mut self) -> Time {
        let time = self.upcoming_arrival();
        self.arrivals.next();
        time
    }

    pub fn ignore(&mut self, topic: &str, reason: &str) {
        let time = self.upcoming_arrival();
        self.tally.ignored += 1;
        self.ingest.rejects.notice(&self.account.source, Some(topic), reason, false, 1, time);
    }

    pub fn save(&mut self, time: Time, reason: String, origin: Origin, replayable: bool, input: &[u8]) {
        // A replay may store a reading at this time, so no other may have it.
        self.arrivals.next();
        if self.saves_rejects {
            let (source, peer) = (self.account.source.to_string(), self.peer.map(|peer| peer.to_string()));
            let reject = Reject { time, source, peer, reason, origin, replayable, input: Vec::new() };
            self.ingest.rejects.save(reject, input, &mut self.notes);
        }
    }
}

/// What was wrong with the parts of one message, which is saved once.
#[derive(Default)]
pub(super) struct Faults {
    pub first: Option<String>,
    pub count: u64,
    /// Whether one of them is that the publisher was not allowed it.
    pub is_forbidden: bool,
}

impl Faults {
    pub fn add(&mut self, reason: String) {
        self.first.get_or_insert(reason);
        self.count += 1;
    }
}

/// Each bad line of a stream is saved by itself.
pub(super) struct LinesOfStream<'a> {
    pub ledger: &'a mut Ledger,
    pub table: &'a Destination,
    pub precision: Precision,
    pub replayable: bool,
}

impl LineSink for LinesOfStream<'_> {
    fn untimed(&mut self) -> Result<Option<Time>, String> {
        Ok(Some(self.ledger.take_arrival()))
    }

    fn bad_line(&mut self, BadLine { number, text, reason }: BadLine) {
        let ledger = &mut *self.ledger;
        let time = ledger.upcoming_arrival();
        ledger.tally.rejected += 1;
        ledger.bad_lines.count += 1;
        if ledger.bad_lines.listed.len() < BAD_LINES_LISTED {
            let start = String::from_utf8_lossy(&text[..text.len().min(BAD_LINE_BYTES_LISTED)]);
            ledger.bad_lines.listed.push((number, start.into_owned(), reason.clone()));
        }
        if ledger.tally.rejected > BAD_LINES_SAVED as u64 {
            let reason = "too many bad lines at once to save them all";
            return ledger.ingest.rejects.notice(&ledger.account.source, None, reason, true, 1, time);
        }
        let origin = Origin::Line { table: self.table.name().into(), number, precision: self.precision };
        ledger.save(time, reason, origin, self.replayable, text);
    }
}

/// The bad lines of an MQTT message are faults of the message.
pub(super) struct LinesOfMessage<'a> {
    pub ledger: &'a mut Ledger,
    pub rules: &'a Rules,
    pub topic: &'a str,
    pub untimed: Untimed,
    pub faults: &'a mut Faults,
}

impl LineSink for LinesOfMessage<'_> {
    fn untimed(&mut self) -> Result<Option<Time>, String> {
        match self.untimed {
            Untimed::UseArrival => return Ok(Some(self.ledger.take_arrival())),
            Untimed::Ignore(reason) => self.ledger.ignore(&self.rules.without_secret(self.topic), reason),
            Untimed::Reject(reason) => return Err(reason.into()),
        }
        Ok(None)
    }

    fn bad_line(&mut self, line: BadLine) {
        self.faults.add(format!("line {}: {}", line.number, line.reason));
    }
}
