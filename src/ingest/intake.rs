//! An intake: one connection's next batch in the making. Every protocol fills one and submits it.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;

use super::account::{Account, Tally};
use super::decoder::Decoder;
use super::line::{BadLine, Dialect, LineSink, Precision, read_lines};
use super::message::{Message, Outcome, Reading, Untimed};
use super::rejects::{Origin, Reject};
use super::rules::Rules;
use super::{ALIAS_PREFIX, BATCH_BYTES, Ingest, Receipt};
use crate::base::time::Time;
use crate::store::{self, Batch};
use crate::table::{Notes, Readings, TableError, Writer};

/// Arrival times are taken from the clock this many at a time.
const ARRIVALS_AT_ONCE: usize = 1_024;
/// The bad lines of one batch beyond this many are counted but not saved, so that garbage cannot crowd out the rest.
const BAD_LINES_SAVED: usize = 1_000;
/// How many bad lines [`Intake::bad_lines`] lists, and how much of each.
const BAD_LINES_LISTED: usize = 100;
const BAD_LINE_BYTES_LISTED: usize = 200;

thread_local! {
    static DECODER: RefCell<Decoder> = RefCell::default();
}

/// It holds no buffer between batches, so an idle connection costs little.
pub struct Intake {
    writers: Vec<Writer>,
    others: Others,
    rules: Option<Arc<Rules>>,
    /// A table could not be created, so the batch is incomplete and must not be acknowledged.
    failure: Option<store::Error>,
    requests: Vec<(String, Vec<u8>)>,
}

/// Whatever is not a good reading.
struct Others {
    ingest: Arc<Ingest>,
    account: Arc<Account>,
    peer: Option<SocketAddr>,
    tally: Tally,
    notes: Batch,
    arrivals: Range<Time>,
    bad_lines: BadLines,
    /// Replayed input that fails again is already saved.
    saves_rejects: bool,
}

/// The bad lines of a whole stream, to tell its sender about.
#[derive(Default)]
pub struct BadLines {
    pub count: u64,
    /// The first few: number, start of the text, and reason.
    pub listed: Vec<(u64, String, String)>,
}

/// What its rule says of an MQTT message.
pub struct Taken {
    /// The rule ignores it, so its payload must not reach the disk.
    pub may_be_secret: bool,
}

impl Intake {
    pub fn new(ingest: Arc<Ingest>, account: Arc<Account>, peer: Option<SocketAddr>) -> Intake {
        let (tally, notes, bad_lines) = Default::default();
        let others = Others { ingest, account, peer, tally, notes, arrivals: 0..0, bad_lines, saves_rejects: true };
        Intake { writers: Vec::new(), others, rules: None, failure: None, requests: Vec::new() }
    }

    /// The size of what has been taken since the last submit.
    pub fn bytes(&self) -> usize {
        self.writers.iter().map(|writer| writer.batch.bytes().len()).sum::<usize>() + self.others.notes.bytes().len()
    }

    /// Whether there is nothing to submit, not even a count.
    pub fn is_empty(&self) -> bool {
        self.bytes() == 0 && self.others.tally == Tally::default()
    }

    /// The readings taken since the last submit.
    pub fn readings(&self) -> u64 {
        self.writers.iter().map(|writer| writer.batch.puts() as u64).sum()
    }

    pub fn bad_lines(&self) -> &BadLines {
        &self.others.bad_lines
    }

    /// Takes whole lines. See [`read_lines`].
    pub(super) fn lines(
        &mut self,
        table: &Arc<Readings>,
        text: &[u8],
        dialect: Dialect,
        more_follows: bool,
        newlines: &mut u64,
    ) -> usize {
        let writer = writer_for(&mut self.writers, table, (text.len() * 2).min(BATCH_BYTES * 2));
        let mut sink =
            LinesOfStream { others: &mut self.others, table, precision: dialect.precision, replayable: true };
        read_lines(text, dialect, more_follows, newlines, writer, &mut sink)
    }

    pub(super) fn reject_incomplete(&mut self, table: &Readings, line: BadLine) {
        LinesOfStream { others: &mut self.others, table, precision: Precision::Auto, replayable: false }.bad_line(line);
    }

    /// Takes an MQTT message, and gives it its time of arrival.
    pub fn message(&mut self, message: &Message) -> Taken {
        let message = &Message { arrival: self.others.upcoming_arrival(), ..*message };
        let ingest = &self.others.ingest;
        let rules = self.rules.take().unwrap_or_else(|| ingest.rules());
        let aliases = ingest.aliases.clone();
        let mut faults = Faults::default();
        let rule = DECODER.with_borrow_mut(|decoder| {
            decoder.decode(&rules, &aliases, message, |outcome| self.outcome(message, outcome, &mut faults))
        });
        if let Some(reason) = faults.first {
            let (is_secret, Message { topic, retained, .. }) = (rule.hides_the_sender(), *message);
            let [user, client_id] =
                [message.user, message.client_id].map(|name| name.filter(|_| !is_secret).map(Into::into));
            let origin = Origin::Message { topic: topic.into(), user, client_id, retained };
            let reason = if faults.count > 1 { format!("{reason} (and {} more)", faults.count - 1) } else { reason };
            self.others.tally.rejected += faults.count;
            self.others.save(message.arrival, reason, origin, !is_secret, message.payload);
        }
        let taken = Taken { may_be_secret: rule.ignore.is_some() };
        self.rules = Some(rules);
        taken
    }

    /// Rejects an MQTT message without reading it. `message` has as much of the payload as there is.
    pub fn reject_message(&mut self, message: &Message, reason: String) {
        let origin =
            Origin::Message { topic: message.topic.into(), user: None, client_id: None, retained: message.retained };
        let time = self.others.upcoming_arrival();
        self.others.tally.rejected += 1;
        self.others.save(time, reason, origin, false, message.payload);
    }

    fn outcome(&mut self, message: &Message, outcome: Outcome, faults: &mut Faults) {
        match outcome {
            Outcome::Reading(reading) => self.reading(&reading).unwrap_or_else(|reason| faults.add(reason)),
            Outcome::Lines { table, text, untimed } => match self.writer_index(table) {
                Ok(index) => {
                    let mut sink = LinesOfMessage { others: &mut self.others, topic: message.topic, untimed, faults };
                    let dialect = Dialect { precision: Precision::Auto, framed: true };
                    read_lines(text, dialect, false, &mut 0, &mut self.writers[index], &mut sink);
                }
                Err(reason) => faults.add(reason),
            },
            Outcome::Ignored(reason) => self.others.ignore(message.topic, reason),
            Outcome::Rejected(reason) => faults.add(reason.to_owned()),
            Outcome::Remember { key, value } => self.note(&[ALIAS_PREFIX, key].concat(), value),
            Outcome::Publish { topic, payload } => self.requests.push((topic.into(), payload.into())),
        }
    }

    fn reading(&mut self, reading: &Reading) -> Result<(), String> {
        let index = self.writer_index(reading.table)?;
        let time = reading.time.unwrap_or_else(|| self.others.take_arrival());
        self.writers[index].put(reading.series, time, reading.fields())?;
        self.others.tally.unusable_times += u64::from(reading.time_unusable);
        Ok(())
    }

    fn writer_index(&mut self, table: &str) -> Result<usize, String> {
        if let Some(index) = self.writers.iter().position(|writer| writer.table().name == table) {
            return Ok(index);
        }
        let table = self.others.ingest.database.table_or_create(table).map_err(|error| {
            if let TableError::Store(error) = &error {
                self.failure = Some(error.clone());
            }
            error.to_string()
        })?;
        writer_for(&mut self.writers, &table, 0);
        Ok(self.writers.len() - 1)
    }

    /// Sets or removes one of the daemon's [`Notes`], in the same commit as the readings.
    pub fn note(&mut self, key: &[u8], value: Option<&[u8]>) {
        Notes::set(&mut self.others.notes, key, value);
    }

    /// The topics and payloads that should be published, at QoS 0, where the messages came from.
    pub fn take_requests(&mut self) -> Vec<(String, Vec<u8>)> {
        std::mem::take(&mut self.requests)
    }

    /// Takes a saved reject again, as if at its first arrival, and removes it if nothing is wrong with it now.
    pub(super) fn replay(&mut self, id: u64, reject: &Reject) -> bool {
        (self.others.arrivals, self.others.saves_rejects) = (reject.time..Time::MAX, false);
        match &reject.origin {
            Origin::Line { table, precision, .. } => {
                let Some(table) = self.others.ingest.database.table(table) else { return false };
                self.lines(&table, &reject.input, Dialect { precision: *precision, framed: true }, false, &mut 0);
            }
            Origin::Message { topic, user, client_id, retained } => {
                let (user, client_id) = (user.as_deref(), client_id.as_deref());
                self.message(&Message {
                    topic,
                    payload: &reject.input,
                    user,
                    client_id,
                    retained: *retained,
                    arrival: 0,
                });
            }
        }
        let mended = self.others.tally.rejected == 0;
        if mended {
            self.others.ingest.rejects.remove(id, &mut self.others.notes);
        }
        mended
    }

    /// Queues what has been taken, waiting while the queue is full, and starts afresh.
    ///
    /// If `awaited`, the receipt comes once this and all earlier batches are durable; otherwise once it is readable.
    /// If the returned future is dropped before it is ready, nothing is queued and the intake keeps its batch.
    pub async fn submit(&mut self, awaited: bool) -> Receipt {
        let capacity = self.writers.iter().map(|writer| writer.batch.capacity()).sum::<usize>();
        let room = self.others.ingest.reserve(capacity + self.others.notes.capacity()).await;
        let tally = Tally { stored: self.readings(), ..std::mem::take(&mut self.others.tally) };
        let Others { ingest, account, notes, arrivals, .. } = &mut self.others;
        let batches = self.writers.drain(..).map(|writer| (writer.table().clone(), writer.batch));
        let batches = batches.chain([(ingest.database.notes.table.clone(), std::mem::take(notes))]);
        let batches = batches.filter(|(_, batch)| !batch.bytes().is_empty()).collect();
        (*arrivals, self.rules) = (0..0, None);
        ingest.enqueue(self.failure.take().map_or(Ok(batches), Err), awaited, room, Some((account.clone(), tally)))
    }
}

fn writer_for<'a>(writers: &'a mut Vec<Writer>, table: &Arc<Readings>, capacity: usize) -> &'a mut Writer {
    let index = writers.iter().position(|writer| Arc::ptr_eq(writer.table(), &table.store)).unwrap_or_else(|| {
        writers.push(Writer::new(table.clone(), Batch::with_capacity(capacity)));
        writers.len() - 1
    });
    &mut writers[index]
}

impl Others {
    fn upcoming_arrival(&mut self) -> Time {
        if self.arrivals.is_empty() {
            let first = self.ingest.database.store.time().arrivals(ARRIVALS_AT_ONCE);
            self.arrivals = first..first.saturating_add(ARRIVALS_AT_ONCE as i64);
        }
        self.arrivals.start
    }

    fn take_arrival(&mut self) -> Time {
        let time = self.upcoming_arrival();
        self.arrivals.next();
        time
    }

    fn ignore(&mut self, topic: &str, reason: &str) {
        let time = self.upcoming_arrival();
        self.tally.ignored += 1;
        self.ingest.rejects.notice(&self.account.source, Some(topic), reason, false, 1, time);
    }

    fn save(&mut self, time: Time, reason: String, origin: Origin, replayable: bool, input: &[u8]) {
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
struct Faults {
    first: Option<String>,
    count: u64,
}

impl Faults {
    fn add(&mut self, reason: String) {
        self.first.get_or_insert(reason);
        self.count += 1;
    }
}

struct LinesOfStream<'a> {
    others: &'a mut Others,
    table: &'a Readings,
    precision: Precision,
    replayable: bool,
}

impl LineSink for LinesOfStream<'_> {
    fn untimed(&mut self) -> Result<Option<Time>, String> {
        Ok(Some(self.others.take_arrival()))
    }

    fn bad_line(&mut self, BadLine { number, text, reason }: BadLine) {
        let others = &mut *self.others;
        let time = others.upcoming_arrival();
        others.tally.rejected += 1;
        others.bad_lines.count += 1;
        if others.bad_lines.listed.len() < BAD_LINES_LISTED {
            let start = String::from_utf8_lossy(&text[..text.len().min(BAD_LINE_BYTES_LISTED)]);
            others.bad_lines.listed.push((number, start.into_owned(), reason.clone()));
        }
        if others.tally.rejected > BAD_LINES_SAVED as u64 {
            let reason = "too many bad lines at once to save them all";
            return others.ingest.rejects.notice(&others.account.source, None, reason, true, 1, time);
        }
        let origin = Origin::Line { table: self.table.store.name.clone(), number, precision: self.precision };
        others.save(time, reason, origin, self.replayable, text);
    }
}

struct LinesOfMessage<'a> {
    others: &'a mut Others,
    topic: &'a str,
    untimed: Untimed,
    faults: &'a mut Faults,
}

impl LineSink for LinesOfMessage<'_> {
    fn untimed(&mut self) -> Result<Option<Time>, String> {
        match self.untimed {
            Untimed::UseArrival => return Ok(Some(self.others.take_arrival())),
            Untimed::Ignore(reason) => self.others.ignore(self.topic, reason),
            Untimed::Reject(reason) => return Err(reason.into()),
        }
        Ok(None)
    }

    fn bad_line(&mut self, line: BadLine) {
        self.faults.add(format!("line {}: {}", line.number, line.reason));
    }
}
