//! Shows a columnar file as a file of cells. Plain tables were once written so, and compaction replaces those files.
//!
//! Each page counts as one block, with the whole rows whose keys are after the last of the page before, up to its own.

use std::ops::ControlFlow;

use super::cell_index::{self, CellIndex};
use super::{Cursor, Extent, StoreFile};
use crate::base::time::{Order, TimeRange};
use crate::store::cells::{Cell, Shape};
use crate::store::error::{AtOffset, Result};
use crate::store::frame::{Columns, Frame};

pub fn index(file: &StoreFile, page: usize) -> Result<CellIndex> {
    let (mut entry, mut bytes) = (Vec::new(), Vec::new());
    cell_index::encode_entry((&file.root.pages[page].last_key, None), Extent::default(), &mut entry);
    cell_index::encode(&[], &entry, &mut bytes);
    CellIndex::decode(bytes).at(&file.name, 0)
}

pub fn block(file: &StoreFile, page: usize) -> Result<Vec<u8>> {
    let (mut cursor, mut block, pages) = (Cursor::cached(file), Vec::new(), &file.root.pages);
    let mut key = page.checked_sub(1).map_or(Vec::new(), |previous| pages[previous].last_key.to_vec());
    let mut is_first = page == 0;
    while cursor.advance(&mut key, std::mem::take(&mut is_first))? && key[..] <= *pages[page].last_key {
        // Each is a column, a shape, a time and a value.
        let mut cells = Vec::new();
        cursor.tombstones(&key, TimeRange::ALL, |it| {
            let shape = if it.column.is_some() { Shape::ColumnTombstone } else { Shape::FamilyTombstone };
            cells.push((it.column, shape, it.range.newest, it.range.oldest.to_le_bytes().to_vec()));
        })?;
        let mut frame = Frame::default();
        cursor.pieces(&key, &Columns::ALL, TimeRange::ALL, Order::NewestFirst, |cursor, piece| {
            cursor.read(&piece, TimeRange::ALL, &Columns::ALL, &mut frame).map(ControlFlow::Continue)
        })?;
        for (column, cell) in frame.columns().flat_map(|column| column.cells.iter().map(move |cell| (column, cell))) {
            let value = if cell.kind.is_string() { column.string(cell.word) } else { &cell.word.to_le_bytes() };
            cells.push((
                Some(column.name.clone()),
                Shape::Put(cell.kind),
                frame.times[cell.row as usize],
                value.into(),
            ));
        }
        cells.sort_by_cached_key(|(column, shape, time, _)| (column.clone(), matches!(shape, Shape::Put(_)), !time));
        for (index, (column, shape, time, value)) in cells.iter().enumerate() {
            let qualifier = column.as_deref().unwrap_or_default();
            Cell { key: &key, qualifier, shape: *shape, time: *time, value }.encode(index == 0, &mut block);
        }
    }
    Ok(block)
}
