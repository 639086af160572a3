//! Writes a store file, front to back, in bounded memory.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::output::Output;
use super::page::{Entry, Page, Piece};
use super::root::PageLink;
use super::{Extent, Layout, StoreFile, block, bloom};
use crate::base::limits::KIB;
use crate::base::time::TimeRange;
use crate::store::batch::Tombstone;
use crate::store::context::Context;
use crate::store::error::Result;
use crate::store::frame::{Column, Frame};

const PAGE_MEMORY: usize = 64 * KIB;

/// Where a writer cuts. Readers need not know, so any of these can change. Weights count cells.
#[derive(Clone, Copy, Debug)]
pub struct BlockSizes {
    pub rows: usize,
    pub weight: usize,
    pub columns: usize,
    /// A piece with fewer rows than this shares a block.
    pub rows_alone: usize,
    pub shared_rows: usize,
    pub shared_weight: usize,
    pub page_entries: usize,
    pub filter_keys: usize,
    /// Of a block in a plain table. A get reads one.
    pub cell_bytes: usize,
}

impl Default for BlockSizes {
    fn default() -> BlockSizes {
        BlockSizes {
            rows: 4_096,
            weight: 65_536,
            columns: 256,
            rows_alone: 128,
            shared_rows: 1_024,
            shared_weight: 8_192,
            page_entries: 256,
            filter_keys: 4_096,
            cell_bytes: 2 * KIB,
        }
    }
}

/// Takes keys in ascending order, and for each its tombstones and then its rows, newest first. If it is dropped
/// unfinished, the file is removed.
pub struct FileWriter {
    output: Output,
    sizes: BlockSizes,
    page: Page,
    /// The short pieces that will share the next shared block.
    shared: Frame,
    shared_weight: usize,
    /// Of the keys in the pages that have no filter yet.
    key_hashes: Vec<u64>,
    /// Of the piece last written, if it was long.
    previous_columns: Vec<Vec<u8>>,
}

impl FileWriter {
    pub fn create(context: &Arc<Context>, sequences: RangeInclusive<u64>) -> Result<FileWriter> {
        Ok(FileWriter {
            output: Output::create(context, Layout::Columns, sequences)?,
            sizes: context.options.blocks,
            page: Page::default(),
            shared: Frame::default(),
            shared_weight: 0,
            key_hashes: Vec::new(),
            previous_columns: Vec::new(),
        })
    }

    pub fn add_tombstone(&mut self, key: &[u8], tombstone: &Tombstone) -> Result<()> {
        let Tombstone { column, range } = tombstone;
        self.output.file.root.tombstone_times = self.output.file.root.tombstone_times.hull(*range);
        let piece =
            Piece { times: *range, weight: 0, nothing_new: false, block: Extent::default(), first_row: 0, rows: 0 };
        self.add_entry(Entry { key, columns: column.as_deref().map(|column| (column, column)), piece })
    }

    pub fn add_rows(&mut self, key: &[u8], frame: &Frame, rows: Range<u32>) -> Result<()> {
        let pieces = rows.len().div_ceil(self.sizes.rows).max(frame.weight(rows.clone()).div_ceil(self.sizes.weight));
        let rows_per_piece = rows.len().div_ceil(pieces.max(1)).max(1);
        for start in rows.clone().step_by(rows_per_piece) {
            let rows = start..rows.end.min(start + rows_per_piece as u32);
            let times = TimeRange { oldest: frame.times[rows.end as usize - 1], newest: frame.times[start as usize] };
            self.output.file.root.cell_times = self.output.file.root.cell_times.hull(times);
            if frame.width() <= self.sizes.columns {
                self.add_piece(key, frame, rows, times, None)?;
            } else {
                self.add_wide_rows(key, frame, rows, times)?;
            }
        }
        Ok(())
    }

    /// Cuts by column too, so that one cell of a very wide row is as quick to read as any other.
    fn add_wide_rows(&mut self, key: &[u8], frame: &Frame, rows: Range<u32>, times: TimeRange) -> Result<()> {
        let mut columns: Vec<&Column> = frame.columns_in(rows.clone()).collect();
        columns.sort_unstable_by_key(|column| &column.name);
        for columns in columns.chunks(self.sizes.columns) {
            let mut slice = Frame::default();
            slice.append_columns(frame, columns.iter().copied(), rows.clone());
            slice.drop_empty_rows();
            let bounds = (&columns[0].name[..], &columns[columns.len() - 1].name[..]);
            self.add_piece(key, &slice, 0..slice.rows(), times, Some(bounds))?;
        }
        Ok(())
    }

    fn add_piece(
        &mut self,
        key: &[u8],
        frame: &Frame,
        rows: Range<u32>,
        times: TimeRange,
        columns: Option<(&[u8], &[u8])>,
    ) -> Result<()> {
        let weight = frame.weight(rows.clone());
        let names = || frame.columns_in(rows.clone()).map(|column| &column.name);
        let same_key = !self.previous_columns.is_empty() && self.last_key() == Some(key);
        let nothing_new = same_key && names().all(|name| self.previous_columns.binary_search(name).is_ok());
        self.previous_columns.clear();

        let (block, first_row) = if rows.len() >= self.sizes.rows_alone || weight >= self.sizes.shared_weight {
            self.previous_columns.extend(names().cloned());
            self.previous_columns.sort_unstable();
            (self.output.write(|out| block::encode(frame, rows.clone(), true, out))?, 0)
        } else {
            let sizes = self.sizes;
            if self.shared.times.len() + rows.len() > sizes.shared_rows
                || self.shared_weight + weight > sizes.shared_weight
                || self.shared.width() >= sizes.columns
            {
                self.finish_shared_block()?;
            }
            self.shared_weight += weight;
            self.shared.append(frame, rows.clone());
            (Extent::default(), self.shared.rows() - rows.len() as u32)
        };
        let piece = Piece { times, weight: weight as u32, nothing_new, block, first_row, rows: rows.len() as u32 };
        self.add_entry(Entry { key, columns, piece })
    }

    fn last_key(&self) -> Option<&[u8]> {
        self.page.last().map(|entry| entry.key).or(self.output.file.root.pages.last().map(|page| &*page.last_key))
    }

    fn add_entry(&mut self, entry: Entry) -> Result<()> {
        if self.last_key().is_none() {
            self.output.file.root.first_key = entry.key.to_vec();
        }
        if entry.is_tombstone() {
            self.previous_columns.clear();
        }
        if self.page.last().is_none_or(|last| last.key != entry.key) {
            self.key_hashes.push(bloom::hash(entry.key));
        }
        self.page.push(entry);
        if self.page.len() >= self.sizes.page_entries || self.page.memory() >= PAGE_MEMORY {
            self.finish_page()?;
        }
        if self.page.len() == 0 && self.key_hashes.len() >= self.sizes.filter_keys {
            self.finish_filter()?;
        }
        Ok(())
    }

    fn finish_shared_block(&mut self) -> Result<()> {
        if !self.shared.is_empty() {
            let mut shared = std::mem::take(&mut self.shared);
            let block = self.output.write(|out| block::encode(&shared, 0..shared.rows(), false, out))?;
            self.page.assign_block(block);
            shared.clear();
            (self.shared, self.shared_weight) = (shared, 0);
        }
        Ok(())
    }

    fn finish_page(&mut self) -> Result<()> {
        self.finish_shared_block()?;
        let page = std::mem::take(&mut self.page);
        if let Some((last_key, last_rank)) = page.last().map(|entry| entry.place()) {
            let extent = self.output.write(|out| page.encode(out))?;
            self.output.file.root.pages.push(PageLink {
                extent,
                filter: Extent::default(),
                last_key: last_key.into(),
                last_rank,
                last_column: None,
            });
        }
        Ok(())
    }

    fn finish_filter(&mut self) -> Result<()> {
        if !self.key_hashes.is_empty() {
            let filter = bloom::build(&std::mem::take(&mut self.key_hashes));
            let filter = self.output.write(|out| out.extend(filter))?;
            let uncovered = self.output.file.root.pages.iter_mut().rev().take_while(|page| page.filter.len == 0);
            uncovered.for_each(|page| page.filter = filter);
        }
        Ok(())
    }

    /// See [`Output::finish`].
    pub fn finish(mut self) -> Result<Arc<StoreFile>> {
        self.finish_page()?;
        self.finish_filter()?;
        self.output.finish()
    }
}
