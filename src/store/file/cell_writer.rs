//! Writes a plain table's cells to a store file, front to back, in bounded memory.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::output::Output;
use super::root::PageLink;
use super::{Extent, Layout, StoreFile, bloom, cell_index};
use crate::base::limits::KIB;
use crate::base::time::TimeRange;
use crate::store::cells::{Cell, Head};
use crate::store::codec::packed;
use crate::store::context::Context;
use crate::store::error::{AtOffset, Result};
use crate::store::schema::Storage;

/// Small blocks barely shrink, so compressed ones are this many times larger.
const COMPRESSED_BLOCK_FACTOR: usize = 4;
const PAGE_BYTES: usize = 256 * KIB;

pub struct CellWriter {
    output: Output,
    storage: Storage,
    block_bytes: usize,
    page_blocks: usize,
    block: Vec<u8>,
    /// Where in the block its last row and its last cell start.
    last_starts: [usize; 2],
    last_row: u64,
    /// The page so far.
    entries: Vec<u8>,
    blocks: usize,
    key_hashes: Vec<u64>,
}

impl CellWriter {
    pub fn create(context: &Arc<Context>, sequences: RangeInclusive<u64>, storage: Storage) -> Result<CellWriter> {
        let sizes = context.options.blocks;
        Ok(CellWriter {
            output: Output::create(context, Layout::Cells, sequences)?,
            storage,
            block_bytes: sizes.cell_bytes * if storage.compressed { COMPRESSED_BLOCK_FACTOR } else { 1 },
            page_blocks: sizes.page_entries,
            block: Vec::new(),
            last_starts: [0; 2],
            last_row: 0,
            entries: Vec::new(),
            blocks: 0,
            key_hashes: Vec::new(),
        })
    }

    /// Takes cells in order. `row` is a number that is the same for the cells of one row, and only for those.
    #[inline]
    pub fn add(&mut self, cell: &Cell, row: u64) -> Result<()> {
        if self.block.len() >= self.block_bytes {
            self.finish_block(false)?;
        }
        let file = &mut self.output.file;
        if file.size == 0 && self.block.is_empty() {
            file.root.first_key = cell.key.to_vec();
        }
        if cell.is_put() {
            file.root.cell_times = file.root.cell_times.hull(TimeRange::at(cell.time));
        } else {
            file.root.tombstone_times = file.root.tombstone_times.hull(cell.masked_times());
        }
        let starts_row = std::mem::replace(&mut self.last_row, row) != row || self.block.is_empty();
        if starts_row {
            self.last_starts[0] = self.block.len();
            self.key_hashes.extend(self.storage.bloom_filter.then(|| bloom::hash(cell.key)));
        }
        self.last_starts[1] = self.block.len();
        cell.encode(starts_row, &mut self.block);
        Ok(())
    }

    fn finish_block(&mut self, is_last: bool) -> Result<()> {
        let encode = if self.storage.compressed { packed::encode } else { packed::store };
        let extent = self.output.write(|out| encode(&self.block, out))?;
        let mut head = Head::default();
        for start in self.last_starts {
            head.value.end = start;
            head.step(&self.block).at(&self.output.file.name, extent.offset)?;
        }
        let (last_key, last_column) = head.cell(&self.block).place();
        cell_index::encode_entry((last_key, last_column), extent, &mut self.entries);
        self.blocks += 1;
        if is_last || self.blocks >= self.page_blocks || self.entries.len() >= PAGE_BYTES {
            let extent = self.output.write(|out| cell_index::encode(&self.key_hashes, &self.entries, out))?;
            let (last_key, last_column) = (last_key.into(), last_column.map(Into::into));
            let link = PageLink { extent, filter: Extent::default(), last_key, last_rank: None, last_column };
            self.output.file.root.pages.push(link);
            self.entries.clear();
            self.key_hashes.clear();
            self.blocks = 0;
        }
        self.block.clear();
        Ok(())
    }

    /// There must have been a cell.
    pub fn finish(mut self) -> Result<Arc<StoreFile>> {
        self.finish_block(true)?;
        self.output.finish()
    }
}
