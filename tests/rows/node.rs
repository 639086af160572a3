//! A store on a disk in memory, with no threads: writes wait in a queue until the test commits them as one group.

use std::pin::Pin;
use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all, maybe_done, poll_immediate};
use parking_lot::Mutex;
use saltern::base::clock::{Clock, ManualClock};
use saltern::base::disk::MemoryDisk;
use saltern::base::limits::{Budget, MIB};
use saltern::base::time::{DAY, MILLISECOND};
use saltern::query::rows::{Action, Cell, FamilySpec, Mutation, Page, Queue, Result, Rows, ScanSpec};
use saltern::store::{self, Batch, Options, Store, Table};
use saltern::table::Database;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

pub const TABLE: &str = "t";
pub const BUDGET: Budget = Budget { total: 64 * MIB };

/// A family, a qualifier, a timestamp and a value.
pub type OwnedCell = (String, Vec<u8>, i64, Vec<u8>);
pub type OwnedRow = (Vec<u8>, Vec<OwnedCell>);

pub struct Node {
    pub rows: Rows,
    pub store: Arc<Store>,
    pub disk: MemoryDisk,
    pub clock: Arc<ManualClock>,
    groups: Arc<Groups>,
    options: Options,
    runtime: Runtime,
}

type Waiting = ((Arc<Table>, Batch), oneshot::Sender<store::Result<()>>);

struct Groups {
    store: Arc<Store>,
    waiting: Mutex<Vec<Waiting>>,
}

impl Queue for Groups {
    /// The first to be polled again commits for all that have come meanwhile.
    fn submit(self: Arc<Self>, table: Arc<Table>, batch: Batch) -> BoxFuture<'static, store::Result<()>> {
        let (sender, receiver) = oneshot::channel();
        self.waiting.lock().push(((table, batch), sender));
        Box::pin(async move {
            tokio::task::yield_now().await;
            let (mut batches, senders): (Vec<_>, Vec<_>) = self.waiting.lock().drain(..).unzip();
            self.store.prepare(batches.iter_mut());
            let outcome =
                self.store.commit(&batches.iter().map(|(table, batch)| (table, batch)).collect::<Vec<_>>(), true);
            senders.into_iter().for_each(|sender| drop(sender.send(outcome.clone())));
            receiver.await.unwrap()
        })
    }
}

impl Node {
    pub fn new(options: Options) -> Node {
        Node::open(MemoryDisk::default(), ManualClock::at(20_000 * DAY), options)
    }

    fn open(disk: MemoryDisk, clock: Arc<ManualClock>, options: Options) -> Node {
        let store = Store::open(Arc::new(disk.clone()), clock.clone(), options).unwrap();
        let database = Arc::new(Database::open(store, BUDGET, 1, Vec::new()).unwrap());
        let store = database.store.clone();
        let groups = Arc::new(Groups { store: store.clone(), waiting: Mutex::default() });
        Node {
            rows: Rows::new(database, groups.clone(), std::time::Duration::MAX),
            groups,
            store,
            disk,
            clock,
            options,
            runtime: Builder::new_current_thread().build().unwrap(),
        }
    }

    pub fn cut_power(&mut self, random: &mut fastrand::Rng) {
        let disk = self.disk.after_power_cut(random);
        disk.fail_after(None);
        *self = Node::open(disk, self.clock.clone(), self.options);
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Has writes join one group in this order, however long each takes to get there.
    pub fn in_one_group<T>(&self, writes: impl Iterator<Item = impl Future<Output = T> + Unpin>) -> Vec<T> {
        self.wait(async {
            let mut started = Vec::new();
            for mut write in writes.map(maybe_done) {
                let ahead = self.groups.waiting.lock().len();
                while poll_immediate(&mut write).await.is_none() && self.groups.waiting.lock().len() == ahead {
                    std::thread::yield_now();
                    tokio::task::yield_now().await;
                }
                started.push(write);
            }
            join_all(&mut started).await;
            started.iter_mut().map(|write| Pin::new(write).take_output().unwrap()).collect()
        })
    }

    pub fn now(&self) -> i64 {
        self.clock.wall() / MILLISECOND
    }

    pub fn put(&self, row: &[u8], family: &str, qualifier: &[u8], timestamp: Option<i64>, value: &[u8]) -> Result<()> {
        let put = Mutation { row, family: family.as_bytes(), qualifier, timestamp, action: Action::Put(value) };
        self.wait(self.rows.mutate(TABLE, &[put]))
    }

    /// Reads pages of `page_rows`, and does something else between them.
    pub fn scan(&self, spec: &ScanSpec, page_rows: usize, mut between: impl FnMut()) -> Result<Vec<OwnedRow>> {
        let (scanner, mut rows) = (self.rows.scanner(TABLE, spec)?, Vec::new());
        loop {
            let page = self.wait(scanner.next(page_rows))?;
            assert!(page.len() <= page_rows);
            if page.is_empty() {
                return Ok(rows);
            }
            rows.extend(owned(&page));
            between();
        }
    }

    pub fn everything(&self) -> Vec<OwnedRow> {
        let mut spec = ScanSpec::default();
        spec.selection.versions = u32::MAX;
        self.scan(&spec, usize::MAX, || {}).unwrap()
    }
}

pub fn family(name: &str, options: &[(&str, &str)]) -> FamilySpec {
    FamilySpec { name: name.into(), options: options.iter().map(|&(key, value)| (key.into(), value.into())).collect() }
}

pub fn owned(page: &Page) -> Vec<OwnedRow> {
    let cell =
        |it: Cell| (String::from_utf8(it.family.into()).unwrap(), it.qualifier.into(), it.timestamp, it.value.into());
    page.rows().map(|row| (row.key.to_vec(), row.cells().map(cell).collect())).collect()
}
