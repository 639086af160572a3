//! Bytes to batches: line protocol, MQTT payloads, topic rules and accounting.

mod account;
pub mod decoder;
pub mod explanation;
pub mod import;
mod intake;
mod ledger;
pub mod line;
pub mod message;
pub mod payload;
mod permit;
mod rejects;
pub mod rules;
mod writers;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use prometheus::Histogram;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

pub use account::{Account, Tally};
pub use intake::Intake;
pub use ledger::BadLines;
pub use permit::Permit;
pub use rejects::{Notice, Origin, Reject, Rejects, Sender};

use crate::base::limits::{Budget, KIB};
use crate::query::rows::{Queue, Rows};
use crate::store::{self, Batch, Table, Workers, Write};
use crate::table::Database;
use payload::sparkplug::Aliases;
use rules::Rules;

/// A batch of this size is worth submitting, even if more input is at hand.
pub const BATCH_BYTES: usize = 192 * KIB;

const ALIAS_PREFIX: &[u8] = b"sparkplug/";
/// What a queued write costs beside its batches.
const BYTES_PER_WRITE: usize = KIB / 2;

type Batches = Vec<(Arc<Table>, Batch)>;

/// What all sources share: the queue before the WAL, the rules, the accounts and the rejects.
pub struct Ingest {
    pub database: Arc<Database>,
    pub rejects: Rejects,
    /// Why the schema files as they are now are not in force.
    pub schema_error: Mutex<Option<String>>,
    workers: Arc<Workers>,
    /// The bytes that may still be queued. Waiting for them is what slows a sender down.
    queue_room: Arc<Semaphore>,
    queue_bytes: usize,
    rules: RwLock<Arc<Rules>>,
    aliases: Arc<Aliases>,
    accounts: Mutex<Vec<Arc<Account>>>,
    write_seconds: Histogram,
}

/// Resolves when a submitted batch has been committed, or has failed to be.
pub struct Receipt(oneshot::Receiver<store::Result<()>>);

impl Future for Receipt {
    type Output = store::Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or(Err(store::Error::Closed)))
    }
}

impl Queue for Ingest {
    fn submit(self: Arc<Self>, table: Arc<Table>, batch: Batch) -> BoxFuture<'static, store::Result<()>> {
        Box::pin(async move { self.commit(table, batch).await })
    }
}

impl Ingest {
    pub fn new(
        database: Arc<Database>,
        workers: Arc<Workers>,
        rules: Rules,
        budget: Budget,
        write_seconds: Histogram,
    ) -> store::Result<Arc<Ingest>> {
        let aliases = Aliases::new(budget.sparkplug_aliases());
        database.notes.for_each(ALIAS_PREFIX, |key, value| {
            // The node is asked for a new birth when its next data cannot be read.
            aliases.restore(key, &value).unwrap_or_else(|reason| tracing::warn!("{reason}"));
        })?;
        Ok(Arc::new(Ingest {
            rejects: Rejects::load(&database.notes)?,
            schema_error: Mutex::default(),
            database,
            workers,
            queue_room: Arc::new(Semaphore::new(budget.write_queue())),
            queue_bytes: budget.write_queue(),
            rules: Arc::new(rules).into(),
            aliases: Arc::new(aliases),
            accounts: Mutex::default(),
            write_seconds,
        }))
    }

    /// The tables as HBase's clients see them. Their writes join the same queue as readings.
    pub fn rows(self: &Arc<Self>, query_timeout: Duration) -> Rows {
        Rows::new(self.database.clone(), self.clone(), query_timeout)
    }

    pub fn set_rules(&self, rules: Rules) {
        *self.rules.write() = Arc::new(rules);
    }

    fn rules(&self) -> Arc<Rules> {
        self.rules.read().clone()
    }

    /// The account of a source, which is opened if it is new.
    pub fn account(&self, source: &str) -> Arc<Account> {
        let mut accounts = self.accounts.lock();
        let known = accounts.iter().find(|account| *account.source == *source).cloned();
        known.unwrap_or_else(|| accounts.push_mut(Arc::new(Account::new(source))).clone())
    }

    pub fn accounts(&self) -> Vec<Arc<Account>> {
        self.accounts.lock().clone()
    }

    /// Commits a batch that no source accounts for, such as a delete.
    pub async fn commit(self: &Arc<Self>, table: Arc<Table>, batch: Batch) -> store::Result<()> {
        let room = self.reserve(batch.capacity()).await;
        self.enqueue(Ok(vec![(table, batch)]), true, room, None).await
    }

    /// Tries saved rejects again under the rules as they are now. Returns how many were mended.
    pub async fn replay(self: &Arc<Self>, rejects: &[(u64, Reject)]) -> store::Result<usize> {
        let mut receipts = Vec::new();
        for (id, reject) in rejects.iter().filter(|(_, reject)| reject.replayable) {
            let mut intake = Intake::new(self.clone(), self.account("replay"), None);
            // Otherwise nothing is stored: its good parts were the first time, and may have been corrected since.
            if intake.replay(*id, reject) {
                receipts.push(intake.submit(true).await);
            }
        }
        Ok(futures_util::future::try_join_all(receipts).await?.len())
    }

    async fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let bytes = (bytes + BYTES_PER_WRITE).min(self.queue_bytes);
        self.queue_room.clone().acquire_many_owned(bytes as u32).await.ok()
    }

    fn enqueue(
        self: &Arc<Self>,
        batches: store::Result<Batches>,
        awaited: bool,
        held_until_done: impl Send + 'static,
        entry: Option<(Arc<Account>, Tally)>,
    ) -> Receipt {
        let (ingest, queued, (sender, receiver)) = (self.clone(), Instant::now(), oneshot::channel());
        let done = move |outcome: store::Result<()>| {
            drop(held_until_done);
            if let Some((account, tally)) = entry {
                ingest.settle(&account, tally, &outcome);
            }
            ingest.write_seconds.observe(queued.elapsed().as_secs_f64());
            let _ = sender.send(outcome);
        };
        match batches {
            Ok(batches) => self.workers.submit(Write { batches, awaited, done: Box::new(done) }),
            Err(error) => done(Err(error)),
        }
        Receipt(receiver)
    }

    fn settle(&self, account: &Account, tally: Tally, outcome: &store::Result<()>) {
        let Err(error) = outcome else { return account.settle(tally) };
        let (reason, now) = (format!("not stored: {error}"), self.database.store.time().now());
        self.rejects.notice(&account.source, None, &reason, true, tally.stored, now);
        account.settle(Tally { stored: 0, unusable_times: 0, rejected: tally.rejected + tally.stored, ..tally });
    }
}
