//! Where a read's cells come from.

use super::error::Result;
use super::page::CellKind;
use super::pipeline::Drain;
use super::readings;
use crate::base::time::Time;
use crate::store::{CellRead, Cells, Shape, Table, TableKind};
use crate::table::Database;

#[derive(Clone, Copy)]
pub struct SourceCell<'a> {
    pub key: &'a [u8],
    /// Its family's place among those that are read.
    pub family: usize,
    pub qualifier: &'a [u8],
    pub timestamp: i64,
    pub value: &'a [u8],
    pub kind: CellKind,
}

/// A cursor over the cells that a [`CellRead`] asks for, less those that are expired, deleted or surplus. It lives for
/// one page. A row's cells come by family, then qualifier, then newest first, whichever way the rows go.
pub trait Source {
    /// `None` at the end.
    fn current(&self) -> Option<SourceCell<'_>>;
    /// Changes whenever the current cell is in another row than the one before.
    fn row_number(&self) -> u64;
    fn step(&mut self) -> Result<()>;

    /// Leaves the current cell for the row's first at or after a later column, or for the next row.
    fn skip_to(&mut self, family: usize, qualifier: &[u8]) -> Result<()> {
        let row = self.row_number();
        self.step()?;
        while self.row_number() == row
            && self.current().is_some_and(|it| (it.family, it.qualifier) < (family, qualifier))
        {
            self.step()?;
        }
        Ok(())
    }
}

/// Opens the source that suits the table, and lets `drain` take from it.
pub fn drain(database: &Database, table: &Table, read: CellRead, drain: &mut Drain) -> Result<()> {
    match table.schema().kind {
        TableKind::Plain => drain.take_from(&mut table.cells(read)?),
        TableKind::Readings { .. } => readings::drain(&*readings::of(database, table)?, read, drain),
    }
}

impl Source for Cells<'_> {
    #[inline(always)]
    fn current(&self) -> Option<SourceCell<'_>> {
        let (family, cell) = Cells::current(self)?;
        let is_of_one_version = || cell.masked_times().oldest > Time::MIN;
        let (kind, value) = match cell.shape {
            Shape::Put(_) => (CellKind::Put, cell.value),
            Shape::ColumnTombstone if is_of_one_version() => (CellKind::Delete, &[][..]),
            Shape::ColumnTombstone => (CellKind::DeleteColumn, &[][..]),
            Shape::FamilyTombstone if is_of_one_version() => (CellKind::DeleteFamilyVersion, &[][..]),
            Shape::FamilyTombstone => (CellKind::DeleteFamily, &[][..]),
        };
        Some(SourceCell { key: cell.key, family, qualifier: cell.qualifier, timestamp: cell.time, value, kind })
    }

    #[inline(always)]
    fn row_number(&self) -> u64 {
        Cells::row_number(self)
    }

    #[inline(always)]
    fn step(&mut self) -> Result<()> {
        Ok(Cells::step(self)?)
    }

    fn skip_to(&mut self, family: usize, qualifier: &[u8]) -> Result<()> {
        Ok(Cells::skip_to(self, family, qualifier)?)
    }
}
