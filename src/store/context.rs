//! What every part of one store shares.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::checkpoint::Pins;
use super::damage::Damage;
use super::error::{Error, Result};
use super::file::{BlockCache, BlockSizes};
use super::file_name::FileName;
use crate::base::clock::Timekeeper;
use crate::base::disk::Disk;
use crate::base::limits::{Budget, MIB};

/// The version of all the on-disk formats.
pub const FORMAT: u32 = 1;

/// Sizes that change how fast the store is, and never what it answers.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The memstores are flushed when they hold this much together.
    pub memstore_bytes: usize,
    pub cache_bytes: usize,
    pub blocks: BlockSizes,
    /// The cells that a flush or a compaction holds of one run at a time.
    pub merge_weight: usize,
    /// How many regions are flushed or compacted at once.
    pub threads: usize,
    /// Whether there is the memory for several merges at once. Each holds a page and two blocks of every input.
    pub merges_overlap: bool,
}

impl Options {
    pub fn new(budget: Budget, threads: usize) -> Options {
        Options {
            memstore_bytes: budget.memstores(),
            cache_bytes: budget.block_cache(),
            blocks: BlockSizes::default(),
            merge_weight: (budget.memstores() / 128).min(1 << 18),
            threads: threads.min(8),
            merges_overlap: budget.total >= 256 * MIB,
        }
    }
}

pub(super) struct Context {
    pub disk: Arc<dyn Disk>,
    pub time: Timekeeper,
    pub options: Options,
    pub cache: BlockCache,
    pub counters: super::activity::Counters,
    pub next_number: AtomicU64,
    pub closing: AtomicBool,
    pub pins: Pins,
    /// That of manifests and logs. A store file keeps its own.
    pub damage: Mutex<Vec<Damage>>,
}

impl Context {
    /// A number that no file, region or table has had.
    pub fn next_number(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    /// Removes a file that nothing names, once no checkpoint holds it. If that fails, the next start removes it.
    pub fn discard(&self, name: FileName) {
        if self.pins.put_off_discarding(name) {
            return;
        }
        for name in name.with_copy().into_iter().take(1 + usize::from(name.has_copy())) {
            if let Err(error) = self.disk.remove(&name) {
                tracing::debug!(name, %error, "cannot remove a file that is no longer needed");
            }
        }
    }

    /// Discards a file, unless it is damaged. Then it is renamed, for whoever wants to try and read more of it.
    pub fn discard_or_set_aside(&self, name: FileName, is_damaged: bool) {
        if !is_damaged || self.disk.rename(&name.to_string(), &name.aside()).is_err() {
            self.discard(name);
        }
    }

    pub fn report(&self, damage: Damage) {
        let mut known = self.damage.lock();
        if !known.contains(&damage) {
            known.push(damage);
        }
    }

    pub fn check_open(&self) -> Result<()> {
        if self.closing.load(Relaxed) { Err(Error::Closed) } else { Ok(()) }
    }

    /// Does `work` on every item, a few at a time, and fails if any did.
    pub fn in_parallel<T: Sync>(&self, items: &[T], work: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        let (remaining, outcome) = (Mutex::new(items.iter()), Mutex::new(Ok(())));
        let worker = || {
            while let Some(item) = { remaining.lock().next() } {
                if let Err(error) = work(item) {
                    *outcome.lock() = Err(error);
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.options.threads.min(items.len()) {
                scope.spawn(worker);
            }
            worker();
        });
        outcome.into_inner()
    }
}
