//! Goes through a whole store file: to list what it holds, or to find all of its damage.

use std::collections::BTreeMap;

use super::cell_index::CellIndex;
use super::page::{Entry, Page};
use super::{Cursor, Extent, Layout, StoreFile};
use crate::base::time::TimeRange;
use crate::store::cells::Head;
use crate::store::codec::bytes::Input;
use crate::store::codec::packed;
use crate::store::error::{Error, Result};
use crate::store::frame::{Columns, Frame};

/// The keys whose cells cannot all be read, each with the times that the file has for it.
pub type DamagedKeys = BTreeMap<Vec<u8>, TimeRange>;

impl StoreFile {
    /// Calls `visit` with the key, the times and the weight of each piece. It reads no block.
    pub fn for_each_piece(&self, mut visit: impl FnMut(&[u8], TimeRange, u32)) -> Result<()> {
        self.for_each_entry(|entry| visit(entry.key, entry.piece.times, entry.piece.weight))
    }

    fn for_each_entry(&self, mut visit: impl FnMut(Entry)) -> Result<()> {
        for link in self.root.pages.iter().filter(|_| self.layout == Layout::Columns) {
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
        for link in &self.root.pages {
            let index = self.read(link.extent, CellIndex::decode).map_err(|error| self.condemn(error))?;
            for ((last_key, _), block) in (0..index.len()).map(|block| index.entry(block)) {
                if let Err(error) = self.count_cells(block) {
                    self.condemn(error);
                    damaged.insert(last_key.to_vec(), self.root.times());
                }
            }
        }
        Ok(damaged)
    }

    pub(super) fn count_cells(&self, block: Extent) -> Result<u64> {
        self.read(block, |bytes| {
            let (bytes, mut head, mut cells) = (packed::decode(&mut Input(&bytes))?, Head::default(), 0);
            while head.value.end < bytes.len() {
                head.step(&bytes)?;
                cells += 1;
            }
            Ok(cells)
        })
    }
}
