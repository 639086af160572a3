//! Goes through a whole store file: to list what it holds, or to find all of its damage.

use std::collections::BTreeMap;

use super::cell_index::CellIndex;
use super::page::{Entry, Page};
use super::{Cursor, Extent, Layout, StoreFile};
use crate::base::time::TimeRange;
use crate::store::cells::{Cell, Head};
use crate::store::codec::bytes::Input;
use crate::store::codec::packed;
use crate::store::error::{Error, Result};
use crate::store::frame::{Columns, Frame};

/// The keys whose cells cannot all be read, each with the times that the file has for it.
pub type DamagedKeys = BTreeMap<Vec<u8>, TimeRange>;

impl StoreFile {
    /// Calls `visit` with the key, the times and the weight of each piece. It reads no block, except in a file of
    /// cells, where each put counts as a piece.
    pub fn for_each_piece(&self, mut visit: impl FnMut(&[u8], TimeRange, u32)) -> Result<()> {
        if self.layout == Layout::Cells {
            return self
                .for_each_block(|_, block| self.for_each_put(block, |put| visit(put.key, TimeRange::at(put.time), 1)));
        }
        self.for_each_entry(|entry| visit(entry.key, entry.piece.times, entry.piece.weight))
    }

    fn for_each_entry(&self, mut visit: impl FnMut(Entry)) -> Result<()> {
        for link in &self.root.pages {
            let page = self.read(link.extent, |bytes| Page::decode(&bytes))?;
            (0..page.len()).filter_map(|index| page.get(index)).filter(|it| !it.is_tombstone()).for_each(&mut visit);
        }
        Ok(())
    }

    /// Decodes every part, which notes any [damage](StoreFile::damage). Fails if it cannot even say which keys suffer.
    pub fn verify(&self) -> Result<DamagedKeys> {
        if self.layout == Layout::Cells {
            return self.verify_cells();
        }
        let mut filters: Vec<_> = self.root.pages.iter().map(|link| link.filter).collect();
        filters.dedup();
        // A filter holds no data, so a file can be rewritten without it.
        let outcomes = filters.into_iter().map(|filter| self.read(filter, |_| Ok(())));
        outcomes.filter_map(Result::err).for_each(|error| drop(self.condemn(error)));

        let (mut cursor, mut frame, mut damaged) = (Cursor::uncached(self), Frame::default(), DamagedKeys::new());
        let surveyed = self.for_each_entry(|Entry { key, piece, .. }| {
            frame.clear();
            if let Err(error) = cursor.read(&piece, TimeRange::ALL, &Columns::ALL, &mut frame) {
                self.condemn(error);
                damaged.insert(key.to_vec(), TimeRange::EMPTY);
            }
        });
        surveyed.map_err(|error: Error| self.condemn(error))?;
        if !damaged.is_empty() {
            self.for_each_piece(|key, times, _| damaged.get_mut(key).into_iter().for_each(|it| *it = it.hull(times)))?;
        }
        Ok(damaged)
    }

    /// Only the last key of a damaged block is known, so that one stands for the rows before it too.
    fn verify_cells(&self) -> Result<DamagedKeys> {
        let mut damaged = DamagedKeys::new();
        let surveyed = self.for_each_block(|last_key, block| {
            if let Err(error) = self.for_each_put(block, |_| {}) {
                self.condemn(error);
                damaged.insert(last_key.to_vec(), self.root.times());
            }
            Ok(())
        });
        surveyed.map(|()| damaged).map_err(|error| self.condemn(error))
    }

    /// Calls `visit` with the last key and the extent of each block of cells.
    fn for_each_block(&self, mut visit: impl FnMut(&[u8], Extent) -> Result<()>) -> Result<()> {
        for link in &self.root.pages {
            let index = self.read(link.extent, CellIndex::decode)?;
            (0..index.len()).map(|block| index.entry(block)).try_for_each(|((key, _), block)| visit(key, block))?;
        }
        Ok(())
    }

    pub(super) fn for_each_put(&self, block: Extent, mut visit: impl FnMut(Cell)) -> Result<()> {
        self.read(block, |bytes| {
            let (bytes, mut head) = (packed::decode(&mut Input(&bytes))?, Head::default());
            while head.value.end < bytes.len() {
                head.step(&bytes)?;
                Some(head.cell(&bytes)).into_iter().filter(Cell::is_put).for_each(&mut visit);
            }
            Ok(())
        })
    }
}
