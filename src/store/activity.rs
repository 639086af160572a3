//! What the store has been doing, and how dense its files are: for those who watch it.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::error::{InFile, Result};
use super::file_name::FileName;
use super::{Store, Table};

/// A table's density is judged by this many of its largest files.
const FILES_SAMPLED: usize = 16;

#[derive(Default)]
pub(super) struct Counters {
    pub flushes: AtomicU64,
    pub compactions: AtomicU64,
}

/// The counts are since the store was opened.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Activity {
    pub wal_segments: u64,
    pub wal_bytes: u64,
    /// The memstores are flushed when they hold this much together.
    pub memstore_limit_bytes: u64,
    pub cache_limit_bytes: u64,
    pub flushes: u64,
    /// Merges, each of some files of one region.
    pub compactions: u64,
    pub is_compacting: bool,
}

impl Store {
    pub fn activity(&self) -> Result<Activity> {
        let (disk, options, counters) = (&self.context.disk, self.context.options, &self.context.counters);
        let mut segments = disk.list().in_file("the data directory")?;
        segments.retain(|name| matches!(FileName::parse(name), Some(FileName::Wal(_))));
        Ok(Activity {
            wal_segments: segments.len() as u64,
            wal_bytes: segments.iter().filter_map(|name| disk.size(name).ok()).sum(),
            memstore_limit_bytes: options.memstore_bytes as u64,
            cache_limit_bytes: options.cache_bytes as u64,
            flushes: counters.flushes.load(Relaxed),
            compactions: counters.compactions.load(Relaxed),
            is_compacting: self.compacting.is_locked(),
        })
    }
}

impl Table {
    /// An estimate from the store files, if there are any. One that cannot be read is passed over.
    pub fn bytes_per_value(&self) -> Option<f64> {
        let mut files = self.files();
        files.sort_by_key(|file| Reverse(file.size));
        let sample = files.iter().take(FILES_SAMPLED).filter_map(|it| Some((it.size, it.estimated_values().ok()?)));
        let (bytes, values) = sample.fold((0, 0), |sum, file| (sum.0 + file.0, sum.1 + file.1));
        (values > 0).then(|| bytes as f64 / values as f64)
    }
}
