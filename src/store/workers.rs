//! The threads that drive a store: one commits writes in groups, one flushes, and one compacts and splits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use parking_lot::{Mutex, RwLock};

use super::{Batch, Error, Pace, Result, Store, Table};
use crate::base::limits::{KIB, MIB};

/// A group takes no more writes once it is this large.
const GROUP_BYTES: usize = MIB;
/// When at least so many writers took part in the last sync, a small group waits a moment for more of them. A sync
/// costs as much processor time as several small writes.
const CROWD: usize = 4;
const SMALL_GROUP_BYTES: usize = 16 * KIB;
/// The longest such wait. It is never longer than the last sync took.
const GATHERING: Duration = Duration::from_micros(200);
/// Writes that nobody waits for are synced within a second: after this, plus the sync itself.
const UNAWAITED_SYNC_DELAY: Duration = Duration::from_millis(800);
/// How soon a failed flush is tried again.
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// With no flush for this long, compaction has time to spare.
const IDLE_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncPolicy {
    /// An awaited write is synced before it is reported done.
    Always,
    /// Every write is reported done at once, and synced within this long.
    Within(Duration),
}

/// Batches that commit together.
pub struct Write {
    pub batches: Vec<(Arc<Table>, Batch)>,
    /// Whether an acknowledgement depends on it. If so, it also stands for every write submitted before it.
    pub awaited: bool,
    /// Called on the commit thread, so it must be quick.
    pub done: Box<dyn FnOnce(Result<()>) + Send>,
}

impl Write {
    fn bytes(&self) -> usize {
        self.batches.iter().map(|(_, batch)| batch.bytes().len()).sum()
    }
}

type Work = Box<dyn FnOnce(&Store) -> Result<()> + Send>;

pub struct Workers {
    store: Arc<Store>,
    /// Taking it tells the commit thread to finish, and leaves no way for a write to be queued behind its back.
    writes: RwLock<Option<flume::Sender<Write>>>,
    threads: Mutex<Vec<JoinHandle<Result<()>>>>,
}

impl Workers {
    /// `on_sync` is told how long each sync of the WAL took.
    pub fn start(
        store: Arc<Store>,
        policy: SyncPolicy,
        on_sync: impl Fn(Duration) + Send + 'static,
    ) -> std::io::Result<Workers> {
        // Whether there is room is known before anybody asks.
        let _ = store.admit(0);
        let (writes, queue) = flume::unbounded();
        let ((wake_flusher, flusher_alarm), (wake_compactor, compactor_alarm)) = (bounded(1), bounded(1));
        let spawn = |name: &str, work: Work| {
            let store = store.clone();
            thread::Builder::new().name(name.into()).spawn(move || {
                // Without one of these threads the daemon would look alive and store nothing. A restart recovers.
                catch_unwind(AssertUnwindSafe(|| work(&store))).unwrap_or_else(|_| std::process::abort())
            })
        };
        let threads = vec![
            spawn("commit", Box::new(move |store| commit(store, &queue, policy, &wake_flusher, on_sync)))?,
            spawn("flush", Box::new(move |store| flush(store, &flusher_alarm, &wake_compactor)))?,
            spawn("compact", Box::new(move |store| compact(store, &compactor_alarm)))?,
        ];
        Ok(Workers { store, writes: Some(writes).into(), threads: threads.into() })
    }

    /// Queues a write. Writes commit in the order of these calls. It is for callers to bound the queue.
    pub fn submit(&self, write: Write) {
        let sent = match &*self.writes.read() {
            Some(writes) => writes.send(write).map_err(flume::SendError::into_inner),
            None => Err(write),
        };
        if let Err(write) = sent {
            (write.done)(Err(Error::Closed));
        }
    }

    /// Commits and syncs what is queued, and ends the threads.
    pub fn stop(&self) -> Result<()> {
        self.store.stop_compacting();
        self.writes.write().take();
        let threads = std::mem::take(&mut *self.threads.lock());
        let outcomes: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap_or(Err(Error::Closed))).collect();
        outcomes.into_iter().collect()
    }
}

fn commit(
    store: &Store,
    queue: &flume::Receiver<Write>,
    policy: SyncPolicy,
    wake_flusher: &Sender<()>,
    on_sync: impl Fn(Duration),
) -> Result<()> {
    let sync_delay = if let SyncPolicy::Within(delay) = policy { delay } else { UNAWAITED_SYNC_DELAY };
    let (mut group, mut sync_due, mut open) = (Vec::new(), None, true);
    let (mut crowd, mut sync_time) = (0, None);
    while open {
        open = take_group(queue, sync_due, &mut group);
        if let Some(sync_time) = sync_time.filter(|_| crowd >= CROWD && group.len() < crowd)
            && size(&group) < SMALL_GROUP_BYTES
        {
            // Waiting on the queue instead would wake this thread for each.
            thread::sleep(GATHERING.min(sync_time));
            fill_group(queue, &mut group);
        }
        refuse_puts_without_room(store, &mut group);
        let started = Instant::now();
        let awaited = policy == SyncPolicy::Always && group.iter().any(|write| write.awaited);
        let sync = awaited || sync_due.is_some_and(|due| due <= started);
        store.prepare(group.iter_mut().flat_map(|write: &mut Write| &mut write.batches));
        let batches = group.iter().flat_map(|write| &write.batches).map(|(table, batch)| (table, batch));
        let committed = store.commit(&batches.collect::<Vec<_>>(), sync);
        (crowd, sync_time) = (group.len() + queue.len(), store.journal.lock().sync_time.take());
        sync_time.into_iter().for_each(&on_sync);
        for Write { batches, done, .. } in group.drain(..) {
            done(committed.clone().and_then(|()| batches.iter().try_for_each(|(table, _)| table.check_exists())));
        }
        sync_due = sync_due.filter(|_| !sync).or(Some(started + sync_delay)).filter(|_| !store.is_synced());
        if store.has_frozen() {
            let _ = wake_flusher.try_send(());
        }
    }
    store.commit(&[], true).or_else(|_| store.flush())
}

/// Deletes go on, since they are the way to make room.
fn refuse_puts_without_room(store: &Store, group: &mut Vec<Write>) {
    if let Err(error) = store.admit(size(group)) {
        let has_puts = |write: &mut Write| write.batches.iter().any(|(_, batch)| batch.puts() > 0);
        group.extract_if(.., has_puts).for_each(|write| (write.done)(Err(error.clone())));
    }
}

/// Waits for a write or for `deadline`, and then takes all that are queued. Returns false when told to finish.
fn take_group(queue: &flume::Receiver<Write>, deadline: Option<Instant>, group: &mut Vec<Write>) -> bool {
    match deadline.map_or_else(|| queue.recv().map_err(Into::into), |due| queue.recv_deadline(due)) {
        Ok(first) => group.push(first),
        Err(error) => return error == flume::RecvTimeoutError::Timeout,
    }
    fill_group(queue, group);
    true
}

fn fill_group(queue: &flume::Receiver<Write>, group: &mut Vec<Write>) {
    let mut bytes = size(group);
    while bytes < GROUP_BYTES
        && let Ok(write) = queue.try_recv()
    {
        bytes += write.bytes();
        group.push(write);
    }
}

fn size(group: &[Write]) -> usize {
    group.iter().map(Write::bytes).sum()
}

fn flush(store: &Store, alarm: &Receiver<()>, wake_compactor: &Sender<()>) -> Result<()> {
    let ([mut flushes, mut writes], mut flushed_sequence) = (<[Complaint; 2]>::default(), None);
    while alarm.recv_timeout(RETRY_DELAY) != Err(RecvTimeoutError::Disconnected) {
        if store.has_frozen() {
            flushes.update("flush", store.flush_frozen().inspect_err(|_| store.release_ballast()));
        }
        // These do the work of noticing a full disk and of recovering, so that it happens with no writer asking.
        let has_room = store.admit(0);
        let has_failed = store.failure.lock().is_some();
        let is_mended = if has_failed { store.commit(&[], true) } else { Ok(()) };
        writes.update("write", has_room.and(is_mended));
        // Writers and users flush too.
        let sequence = store.node.lock().flushed_sequence;
        if flushed_sequence.replace(sequence) != Some(sequence) {
            let _ = wake_compactor.try_send(());
        }
    }
    Ok(())
}

fn compact(store: &Store, alarm: &Receiver<()>) -> Result<()> {
    let mut complaint = Complaint::default();
    loop {
        let pace = match alarm.recv_timeout(IDLE_DELAY) {
            Ok(()) => Pace::Busy,
            Err(RecvTimeoutError::Timeout) => Pace::Idle,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        let mut more = Ok(true);
        while more == Ok(true) && alarm.is_empty() {
            more = store.compact(if store.space.refusal().is_some() { Pace::Reclaim } else { pace });
        }
        complaint.update("compact", more.map(drop));
    }
}

/// Logs a failure when it starts and when it ends, and not on each try between.
#[derive(Default)]
struct Complaint(bool);

impl Complaint {
    fn update(&mut self, work: &str, outcome: Result<()>) {
        match (std::mem::replace(&mut self.0, outcome.is_err()), outcome) {
            (false, Err(error)) if error != Error::Closed => tracing::error!(%error, "cannot {work}; will keep trying"),
            (true, Ok(())) => tracing::info!("can {work} again"),
            _ => {}
        }
    }
}
