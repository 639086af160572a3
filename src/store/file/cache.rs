//! The block cache: the blocks, pages and filters of all store files, under one limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::block::Block;
use super::page::Page;
use crate::base::limits::KIB;

#[derive(Clone)]
pub(super) enum Part {
    Block(Arc<Block>),
    Page(Arc<Page>),
    Filter(Arc<[u8]>),
}

/// A file's number and an offset in it.
type Address = (u64, u64);

#[derive(Clone)]
struct ByBytes;

impl Weighter<Address, Part> for ByBytes {
    fn weight(&self, _: &Address, part: &Part) -> u64 {
        let bytes = match part {
            Part::Block(block) => block.memory(),
            Part::Page(page) => page.memory(),
            Part::Filter(filter) => filter.len(),
        };
        bytes as u64 + 256
    }
}

pub struct BlockCache {
    parts: Cache<Address, Part, ByBytes, hashbrown::DefaultHashBuilder>,
    misses: AtomicU64,
    bloom_skips: AtomicU64,
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct CacheCounts {
    pub bytes: u64,
    /// Blocks, pages and filters that queries had to read from disk.
    pub misses: u64,
    /// Look-ups that a Bloom filter answered without a page being read.
    pub bloom_skips: u64,
}

impl BlockCache {
    pub fn new(bytes: usize) -> BlockCache {
        let parts = Cache::with(bytes / (16 * KIB) + 1, bytes as u64, ByBytes, Default::default(), Default::default());
        BlockCache { parts, misses: 0.into(), bloom_skips: 0.into() }
    }

    pub fn counts(&self) -> CacheCounts {
        let (misses, bloom_skips) = (self.misses.load(Relaxed), self.bloom_skips.load(Relaxed));
        CacheCounts { bytes: self.parts.weight(), misses, bloom_skips }
    }

    pub(super) fn get(&self, address: Address) -> Option<Part> {
        self.parts.get(&address)
    }

    pub(super) fn insert(&self, address: Address, part: Part) {
        self.misses.fetch_add(1, Relaxed);
        self.parts.insert(address, part);
    }

    pub(super) fn count_bloom_skip(&self) {
        self.bloom_skips.fetch_add(1, Relaxed);
    }
}
