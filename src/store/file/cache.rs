//! The block cache: the blocks, pages and filters of all store files, under one limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::block::Block;
use super::cell_cursor::CellBlock;
use super::cell_index::CellIndex;
use super::page::Page;
use crate::base::limits::KIB;

#[derive(Clone)]
pub(super) enum Part {
    Block(Arc<Block>),
    Page(Arc<Page>),
    Filter(Arc<[u8]>),
    CellIndex(Arc<CellIndex>),
    Cells(CellBlock),
}

/// A file's number and an offset in it.
type Address = (u64, u64);

const READ_ONCE: usize = 1_024;

#[derive(Clone)]
struct ByBytes;

impl Weighter<Address, Part> for ByBytes {
    fn weight(&self, _: &Address, part: &Part) -> u64 {
        let bytes = match part {
            Part::Block(block) => block.memory(),
            Part::Page(page) => page.memory(),
            Part::Filter(filter) => filter.len(),
            Part::CellIndex(index) => index.memory(),
            Part::Cells(block) => block.bytes.len(),
        };
        bytes as u64 + 256
    }
}

pub struct BlockCache {
    parts: Cache<Address, Part, ByBytes, hashbrown::DefaultHashBuilder>,
    misses: AtomicU64,
    bloom_checks: AtomicU64,
    bloom_skips: AtomicU64,
    /// Hashes of the addresses of some blocks of cells that were read lately.
    read_once: [AtomicU64; READ_ONCE],
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct CacheCounts {
    pub bytes: u64,
    /// Blocks, pages and filters that queries had to read from disk.
    pub misses: u64,
    pub bloom_checks: u64,
    /// The checks at which a Bloom filter said no, so that no block was read.
    pub bloom_skips: u64,
}

impl BlockCache {
    pub fn new(bytes: usize) -> BlockCache {
        let parts = Cache::with(bytes / (16 * KIB) + 1, bytes as u64, ByBytes, Default::default(), Default::default());
        let (misses, bloom_checks, bloom_skips) = Default::default();
        BlockCache { parts, misses, bloom_checks, bloom_skips, read_once: [const { AtomicU64::new(0) }; READ_ONCE] }
    }

    pub fn counts(&self) -> CacheCounts {
        let (misses, bloom_skips) = (self.misses.load(Relaxed), self.bloom_skips.load(Relaxed));
        CacheCounts { bytes: self.parts.weight(), misses, bloom_checks: self.bloom_checks.load(Relaxed), bloom_skips }
    }

    pub(super) fn get(&self, address: Address) -> Option<Part> {
        self.parts.get(&address)
    }

    pub(super) fn insert(&self, address: Address, part: Part) {
        self.count_miss();
        self.parts.insert(address, part);
    }

    /// Whether a block was read a short while ago too. Gets that are spread over a large table would otherwise fill the
    /// cache with blocks that nobody asks for again.
    pub(super) fn is_wanted_again(&self, (file, offset): Address) -> bool {
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&offset.to_le_bytes(), file);
        self.read_once[hash as usize % READ_ONCE].swap(hash, Relaxed) == hash
    }

    pub(super) fn count_miss(&self) {
        self.misses.fetch_add(1, Relaxed);
    }

    pub(super) fn count_bloom_check(&self, may_contain: bool) {
        self.bloom_checks.fetch_add(1, Relaxed);
        if !may_contain {
            self.bloom_skips.fetch_add(1, Relaxed);
        }
    }
}
