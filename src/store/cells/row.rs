//! Single rows of a plain table, for those who want them whole.

use super::cell::Shape;
use super::visible::{CellRead, Patience, Rows};
use crate::base::word::load_word;
use crate::store::error::Result;
use crate::store::frame::{Columns, Frame};
use crate::store::manifest::KeyRange;
use crate::store::table::Table;

impl Table {
    /// A row of a plain table at one instant: for each family, the versions that it keeps of `columns`.
    pub fn row(&self, key: &[u8], columns: &Columns) -> Result<Vec<Frame>> {
        let families = &self.every_family(columns);
        let mut frames = vec![Frame::default(); families.len()];
        let mut cells =
            self.cells(CellRead { rows: Rows::One(key), families, raw: false, patience: Patience::Waits })?;
        while let Some((family, cell)) = cells.current() {
            if let Shape::Put(kind) = cell.shape {
                let (row, frame) = (frames[family].rows(), &mut frames[family]);
                frame.times.push(cell.time);
                frame.column_mut(cell.qualifier).set(row, kind, load_word(cell.value, 0), cell.value);
            }
            cells.step()?;
        }
        frames.iter_mut().for_each(Frame::merge_rows);
        Ok(frames)
    }

    /// The first key of a plain table from `start` on that has a row.
    pub fn first_key_from(&self, start: &[u8]) -> Result<Option<Vec<u8>>> {
        let (rows, families) = (Rows::Between { start, end: None, reversed: false }, &self.every_family(&Columns::ALL));
        let cells = self.cells(CellRead { rows, families, raw: false, patience: Patience::Waits })?;
        Ok(cells.current().map(|(_, cell)| cell.key.to_vec()))
    }

    /// The key with half of the rows in `keys` before it. It reads them all, so it is for a small range.
    pub(in crate::store) fn middle_row(&self, keys: &KeyRange) -> Result<Option<Vec<u8>>> {
        let rows = Rows::Between { start: &keys.start, end: keys.end.as_deref(), reversed: false };
        let read =
            CellRead { rows, families: &self.every_family(&Columns::ALL), raw: false, patience: Patience::Waits };
        let (mut ahead, mut halfway) = (self.cells(read)?, self.cells(read)?);
        let mut moves = 0;
        while ahead.current().is_some() {
            ahead.skip_to(usize::MAX, &[])?;
            moves += 1;
            if moves % 2 == 0 {
                halfway.skip_to(usize::MAX, &[])?;
            }
        }
        Ok(halfway.current().filter(|_| moves >= 2).map(|(_, cell)| cell.key.to_vec()))
    }

    fn every_family(&self, columns: &Columns) -> Vec<(usize, Columns)> {
        (0..self.schema().families.len()).map(|family| (family, columns.clone())).collect()
    }
}
