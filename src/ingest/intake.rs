//! An intake: one connection's next batch in the making. Every protocol fills one and submits it.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::sync::Arc;

use super::account::{Account, Tally};
use super::decoder::Decoder;
use super::ledger::{BadLines, Faults, Ledger, LinesOfMessage, LinesOfStream};
use super::line::{BadLine, Dialect, LineSink, Precision, read_lines};
use super::message::{Message, Outcome, Reading};
use super::rejects::{Origin, Reject, Sender};
use super::rules::{Rule, Rules, Template};
use super::writers::{AnyWriter, Writers};
use super::{ALIAS_PREFIX, BATCH_BYTES, Ingest, Receipt};
use crate::base::time::Time;
use crate::store::{self, Batch};
use crate::table::template::When;
use crate::table::{Destination, Notes};

thread_local! {
    static DECODER: RefCell<Decoder> = RefCell::default();
}

/// It holds no buffer between batches, so an idle connection costs little.
pub struct Intake {
    writers: Writers,
    ledger: Ledger,
    rules: Option<Arc<Rules>>,
    requests: Vec<(String, Vec<u8>)>,
}

/// What its rule says of an MQTT message.
pub struct Taken {
    /// Its topic or its payload must not reach the disk.
    pub may_be_secret: bool,
    /// It is beyond its publisher's permit, so it must not be relayed or retained either.
    pub is_forbidden: bool,
}

impl Intake {
    pub fn new(ingest: Arc<Ingest>, account: Arc<Account>, peer: Option<SocketAddr>) -> Intake {
        Intake {
            writers: Writers::default(),
            ledger: Ledger::new(ingest, account, peer),
            rules: None,
            requests: Vec::new(),
        }
    }

    /// The size of what has been taken since the last submit.
    pub fn bytes(&self) -> usize {
        self.writers.total(|batch| batch.bytes().len()) + self.ledger.notes.bytes().len()
    }

    /// Whether there is nothing to submit, not even a count.
    pub fn is_empty(&self) -> bool {
        self.bytes() == 0 && self.ledger.tally == Tally::default()
    }

    /// The readings taken since the last submit.
    pub fn readings(&self) -> u64 {
        self.writers.readings()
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
        table: &Destination,
        text: &[u8],
        dialect: Dialect,
        more_follows: bool,
        newlines: &mut u64,
    ) -> usize {
        let writer = match table {
            Destination::Readings(table) => {
                AnyWriter::Readings(self.writers.of(table, (text.len() * 2).min(BATCH_BYTES * 2)))
            }
            Destination::Templated(name) => match self.writers.named(&self.ledger.ingest.database, name) {
                Ok(writer) => writer,
                Err(_) => {
                    self.writers.failure.get_or_insert(store::Error::Dropped { table: name.clone() });
                    return text.len();
                }
            },
        };
        let mut sink =
            LinesOfStream { ledger: &mut self.ledger, table, precision: dialect.precision, replayable: true };
        read_lines(text, dialect, more_follows, newlines, writer, &mut sink)
    }

    pub(super) fn reject_incomplete(&mut self, table: &Destination, line: BadLine) {
        LinesOfStream { ledger: &mut self.ledger, table, precision: Precision::Auto, replayable: false }.bad_line(line);
    }

    /// Takes an MQTT message, and gives it its time of arrival.
    pub fn message(&mut self, message: &Message) -> Taken {
        let rules = self.rules.take().unwrap_or_else(|| self.ledger.ingest.rules());
        let (_, taken) = self.decode(&rules, message);
        self.rules = Some(rules);
        taken
    }

    #[inline]
    fn decode<'r>(&mut self, rules: &'r Rules, message: &Message) -> (&'r Rule, Taken) {
        let message = &Message { arrival: self.ledger.upcoming_arrival(), ..*message };
        // A permit without topics allows a topic only by way of the table that it feeds.
        let by_table = message.permit.filter(|permit| permit.owner.is_none()).map(|permit| (permit, self.readings()));
        let (aliases, mut faults) = (self.ledger.ingest.aliases.clone(), Faults::default());
        let (rule, is_doubtful) = DECODER.with_borrow_mut(|decoder| {
            let rule = decoder.decode(rules, &aliases, message, |it| self.outcome(rules, message, it, &mut faults));
            (rule, faults.count > 0 && decoder.might_have_ignored(rules))
        });
        let is_astray = by_table.is_some_and(|(permit, readings_before)| {
            let is_own = |table| permit.has_table(table);
            self.readings() == readings_before && !rule.table_template().as_literal().is_some_and(is_own)
        });
        let may_be_secret = rule.ignore.is_some() || rule.topic_ends_in_secret || is_doubtful;
        let taken = Taken { may_be_secret, is_forbidden: faults.is_forbidden || is_astray };
        if let Some(reason) = faults.first {
            let reason = if faults.count > 1 { format!("{reason} (and {} more)", faults.count - 1) } else { reason };
            let (topic, retained) = (rules.without_secret(message.topic), message.retained);
            let is_whole = !is_doubtful && (rule.topic_ends_in_secret || topic == message.topic);
            let replayable = is_whole && !rule.has_template(Template::digests_the_sender);
            let origin = Origin::Message { topic: topic.into(), retained, sender: sender_of(message, rule) };
            self.ledger.tally.rejected += faults.count;
            self.ledger.save(
                message.arrival,
                reason,
                origin,
                replayable,
                if is_doubtful { &[] } else { message.payload },
            );
        }
        (rule, taken)
    }

    /// Rejects an MQTT message without reading it. The payload is not saved: no rule has said that it is no secret.
    pub fn reject_message(&mut self, topic: &str, reason: String) {
        let topic = self.ledger.ingest.rules().without_secret(topic).into();
        let time = self.ledger.upcoming_arrival();
        self.ledger.tally.rejected += 1;
        self.ledger.save(
            time,
            reason,
            Origin::Message { topic, retained: false, sender: Sender::default() },
            false,
            &[],
        );
    }

    fn outcome(&mut self, rules: &Rules, message: &Message, outcome: Outcome, faults: &mut Faults) {
        match outcome {
            Outcome::Reading(reading) => self.reading(&reading).unwrap_or_else(|reason| faults.add(reason)),
            Outcome::Lines { table, text, untimed } => match self.writers.named(&self.ledger.ingest.database, table) {
                Ok(writer) => {
                    let mut sink =
                        LinesOfMessage { ledger: &mut self.ledger, rules, topic: message.topic, untimed, faults };
                    let dialect = Dialect { precision: Precision::Auto, framed: true };
                    read_lines(text, dialect, false, &mut 0, writer, &mut sink);
                }
                Err(reason) => faults.add(reason),
            },
            Outcome::Ignored(reason) => self.ledger.ignore(&rules.without_secret(message.topic), reason),
            Outcome::Rejected(reason) => faults.add(reason.to_owned()),
            Outcome::Forbidden(reason) => {
                faults.is_forbidden = true;
                faults.add(reason.to_owned());
            }
            Outcome::Remember { key, value } => self.note(&[ALIAS_PREFIX, key].concat(), value),
            Outcome::Publish { topic, payload } => self.requests.push((topic.into(), payload.into())),
        }
    }

    fn reading(&mut self, reading: &Reading) -> Result<(), String> {
        let writer = self.writers.named(&self.ledger.ingest.database, reading.table)?;
        let time = reading.time.unwrap_or_else(|| self.ledger.take_arrival());
        match writer {
            AnyWriter::Readings(writer) => writer.put(reading.series, time, reading.fields())?,
            AnyWriter::Templated(writer) => {
                let when = reading.time.map_or(When::Arrival(time), When::At);
                writer.put(reading.series, when, &reading.fields().collect())?;
            }
        }
        self.ledger.tally.unusable_times += u64::from(reading.time_unusable);
        Ok(())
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
                let Some(table) = self.ledger.ingest.database.destination(table) else { return false };
                self.lines(&table, &reject.input, Dialect { precision: *precision, framed: true }, false, &mut 0);
            }
            Origin::Message { topic, retained, sender: Sender { user, client_id, is_incomplete, permit } } => {
                let (user, client_id, permit) = (user.as_deref(), client_id.as_deref(), permit.as_ref());
                let (payload, rules) = (&reject.input[..], self.ledger.ingest.rules());
                let message = Message { topic, payload, user, client_id, permit, retained: *retained, arrival: 0 };
                let (rule, _) = self.decode(&rules, &message);
                let lacks_name = rule.has_template(Template::digests_the_sender)
                    || (user.is_none() && rule.has_template(Template::names_the_user))
                    || (client_id.is_none() && rule.has_template(Template::names_the_client));
                if *is_incomplete && lacks_name {
                    return false;
                }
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
        let capacity = self.writers.total(Batch::capacity);
        let room = self.ledger.ingest.reserve(capacity + self.ledger.notes.capacity()).await;
        let tally = Tally { stored: self.readings(), ..std::mem::take(&mut self.ledger.tally) };
        self.renew_arrivals();
        let Ledger { ingest, account, notes, .. } = &mut self.ledger;
        let (mut batches, leases) = self.writers.finish();
        batches.push((ingest.database.notes.table.clone(), std::mem::take(notes)));
        batches.retain(|(_, batch)| !batch.bytes().is_empty());
        self.rules = None;
        let batches = self.writers.failure.take().map_or(Ok(batches), Err);
        ingest.enqueue(batches, awaited, (room, leases), Some((account.clone(), tally)))
    }
}

fn sender_of(message: &Message, rule: &Rule) -> Sender {
    let user = message.user.filter(|_| rule.has_template(Template::names_the_user));
    let client_id = message.client_id.filter(|_| rule.has_template(Template::names_the_client));
    Sender {
        user: user.map(Into::into),
        client_id: client_id.map(Into::into),
        is_incomplete: (user, client_id) != (message.user, message.client_id),
        permit: message.permit.cloned(),
    }
}
