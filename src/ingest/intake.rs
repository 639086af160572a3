//! An intake: one connection's next batch in the making. Every protocol fills one and submits it.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::sync::Arc;

use super::account::{Account, Tally};
use super::decoder::Decoder;
use super::ledger::{BadLines, Faults, Ledger, LinesOfMessage, LinesOfStream};
use super::line::{BadLine, Dialect, LineSink, Precision, read_lines};
use super::message::{Message, Outcome, Reading};
use super::rejects::{Origin, Reject};
use super::rules::Rules;
use super::{ALIAS_PREFIX, BATCH_BYTES, Ingest, Receipt};
use crate::base::time::Time;
use crate::store::{self, Batch};
use crate::table::{Notes, Readings, TableError, Writer};

thread_local! {
    static DECODER: RefCell<Decoder> = RefCell::default();
}

/// It holds no buffer between batches, so an idle connection costs little.
pub struct Intake {
    writers: Vec<Writer>,
    ledger: Ledger,
    rules: Option<Arc<Rules>>,
    /// A table could not be created, so the batch is incomplete and must not be acknowledged.
    failure: Option<store::Error>,
    requests: Vec<(String, Vec<u8>)>,
}

/// What its rule says of an MQTT message.
pub struct Taken {
    /// The rule ignores it, so its payload must not reach the disk.
    pub may_be_secret: bool,
}

impl Intake {
    pub fn new(ingest: Arc<Ingest>, account: Arc<Account>, peer: Option<SocketAddr>) -> Intake {
        Intake {
            writers: Vec::new(),
            ledger: Ledger::new(ingest, account, peer),
            rules: None,
            failure: None,
            requests: Vec::new(),
        }
    }

    /// The size of what has been taken since the last submit.
    pub fn bytes(&self) -> usize {
        self.writers.iter().map(|writer| writer.batch.bytes().len()).sum::<usize>() + self.ledger.notes.bytes().len()
    }

    /// Whether there is nothing to submit, not even a count.
    pub fn is_empty(&self) -> bool {
        self.bytes() == 0 && self.ledger.tally == Tally::default()
    }

    /// The readings taken since the last submit.
    pub fn readings(&self) -> u64 {
        self.writers.iter().map(|writer| writer.batch.puts() as u64).sum()
    }

    pub fn bad_lines(&self) -> &BadLines {
        &self.ledger.bad_lines
    }

    /// Notes that time has passed: what is taken next has only just arrived.
    pub(super) fn renew_arrivals(&mut self) {
        self.ledger.arrivals = 0..0;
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
            LinesOfStream { ledger: &mut self.ledger, table, precision: dialect.precision, replayable: true };
        read_lines(text, dialect, more_follows, newlines, writer, &mut sink)
    }

    pub(super) fn reject_incomplete(&mut self, table: &Readings, line: BadLine) {
        LinesOfStream { ledger: &mut self.ledger, table, precision: Precision::Auto, replayable: false }.bad_line(line);
    }

    /// Takes an MQTT message, and gives it its time of arrival.
    pub fn message(&mut self, message: &Message) -> Taken {
        let message = &Message { arrival: self.ledger.upcoming_arrival(), ..*message };
        let ingest = &self.ledger.ingest;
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
            self.ledger.tally.rejected += faults.count;
            self.ledger.save(message.arrival, reason, origin, !is_secret, message.payload);
        }
        let taken = Taken { may_be_secret: rule.ignore.is_some() };
        self.rules = Some(rules);
        taken
    }

    /// Rejects an MQTT message without reading it. `message` has as much of the payload as there is.
    pub fn reject_message(&mut self, message: &Message, reason: String) {
        let origin =
            Origin::Message { topic: message.topic.into(), user: None, client_id: None, retained: message.retained };
        let time = self.ledger.upcoming_arrival();
        self.ledger.tally.rejected += 1;
        self.ledger.save(time, reason, origin, false, message.payload);
    }

    fn outcome(&mut self, message: &Message, outcome: Outcome, faults: &mut Faults) {
        match outcome {
            Outcome::Reading(reading) => self.reading(&reading).unwrap_or_else(|reason| faults.add(reason)),
            Outcome::Lines { table, text, untimed } => match self.writer_index(table) {
                Ok(index) => {
                    let mut sink = LinesOfMessage { ledger: &mut self.ledger, topic: message.topic, untimed, faults };
                    let dialect = Dialect { precision: Precision::Auto, framed: true };
                    read_lines(text, dialect, false, &mut 0, &mut self.writers[index], &mut sink);
                }
                Err(reason) => faults.add(reason),
            },
            Outcome::Ignored(reason) => self.ledger.ignore(message.topic, reason),
            Outcome::Rejected(reason) => faults.add(reason.to_owned()),
            Outcome::Remember { key, value } => self.note(&[ALIAS_PREFIX, key].concat(), value),
            Outcome::Publish { topic, payload } => self.requests.push((topic.into(), payload.into())),
        }
    }

    fn reading(&mut self, reading: &Reading) -> Result<(), String> {
        let index = self.writer_index(reading.table)?;
        let time = reading.time.unwrap_or_else(|| self.ledger.take_arrival());
        self.writers[index].put(reading.series, time, reading.fields())?;
        self.ledger.tally.unusable_times += u64::from(reading.time_unusable);
        Ok(())
    }

    fn writer_index(&mut self, table: &str) -> Result<usize, String> {
        if let Some(index) = self.writers.iter().position(|writer| writer.table().name == table) {
            return Ok(index);
        }
        let table = self.ledger.ingest.database.table_or_create(table).map_err(|error| {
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
        Notes::set(&mut self.ledger.notes, key, value);
    }

    /// The topics and payloads that should be published, at QoS 0, where the messages came from.
    pub fn take_requests(&mut self) -> Vec<(String, Vec<u8>)> {
        std::mem::take(&mut self.requests)
    }

    /// Takes a saved reject again, as if at its first arrival, and removes it if nothing is wrong with it now.
    pub(super) fn replay(&mut self, id: u64, reject: &Reject) -> bool {
        (self.ledger.arrivals, self.ledger.saves_rejects) = (reject.time..Time::MAX, false);
        match &reject.origin {
            Origin::Line { table, precision, .. } => {
                let Some(table) = self.ledger.ingest.database.table(table) else { return false };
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
        let mended = self.ledger.tally.rejected == 0;
        if mended {
            self.ledger.ingest.rejects.remove(id, &mut self.ledger.notes);
        }
        mended
    }

    /// Queues what has been taken, waiting while the queue is full, and starts afresh.
    ///
    /// If `awaited`, the receipt comes once this and all earlier batches are durable; otherwise once it is readable.
    /// If the returned future is dropped before it is ready, nothing is queued and the intake keeps its batch.
    pub async fn submit(&mut self, awaited: bool) -> Receipt {
        let capacity = self.writers.iter().map(|writer| writer.batch.capacity()).sum::<usize>();
        let room = self.ledger.ingest.reserve(capacity + self.ledger.notes.capacity()).await;
        let tally = Tally { stored: self.readings(), ..std::mem::take(&mut self.ledger.tally) };
        self.renew_arrivals();
        let Ledger { ingest, account, notes, .. } = &mut self.ledger;
        let batches = self.writers.drain(..).map(|writer| (writer.table().clone(), writer.batch));
        let batches = batches.chain([(ingest.database.notes.table.clone(), std::mem::take(notes))]);
        let batches = batches.filter(|(_, batch)| !batch.bytes().is_empty()).collect();
        self.rules = None;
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
