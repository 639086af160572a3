//! About how many values a store file holds, which its root does not say.

use super::cell_index::CellIndex;
use super::page::Page;
use super::{Layout, StoreFile};
use crate::store::error::Result;

const PAGES_SAMPLED: usize = 16;

impl StoreFile {
    /// Exact for a small file of numbers. A large one is judged by some of its pages, and long text counts as more.
    pub fn estimated_values(&self) -> Result<u64> {
        if let Some(&values) = self.values.get() {
            return Ok(values);
        }
        let pages = &self.root.pages;
        let weight_of = |page: Page| -> u64 {
            (0..page.len()).filter_map(|index| page.get(index)).map(|entry| u64::from(entry.piece.weight)).sum()
        };
        let sample = pages.iter().step_by(pages.len().div_ceil(PAGES_SAMPLED).max(1));
        let sampled = sample.len().max(1) as u64;
        let weights = sample.map(|link| match self.layout {
            Layout::Columns => self.read(link.extent, |bytes| Page::decode(&bytes)).map(weight_of),
            Layout::Cells => {
                let (index, mut puts) = (self.read(link.extent, CellIndex::decode)?, 0);
                self.for_each_put(index.entry(0).1, |_| puts += 1).map(|()| puts * index.len() as u64)
            }
        });
        let weight = weights.sum::<Result<u64>>()?;
        Ok(*self.values.get_or_init(|| weight * pages.len() as u64 / sampled))
    }
}
