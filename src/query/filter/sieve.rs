//! A filter's run over one scan. The module above says in what order to call it.

use super::node::Node;
use super::{Cell, Filter, Rule};

pub struct Sieve {
    root: Node,
    changes_values: bool,
    /// What `KeyOnlyFilter(true)` shows in place of the last value.
    length: [u8; 4],
}

impl Sieve {
    pub fn new(filter: &Filter, reversed: bool) -> Sieve {
        let changes_values = filter.contains(&|filter| matches!(filter, Filter::Rule(Rule::KeyOnly { .. })));
        Sieve { root: Node::new(filter, reversed), changes_values, length: [0; 4] }
    }

    /// Whether the scan ends, once the current row is finished.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.root.is_done()
    }

    /// Starts a row. False if none of its cells need be read.
    #[inline]
    pub fn admits(&mut self, key: &[u8]) -> bool {
        if self.is_done() {
            return false;
        }
        self.root.start_row();
        self.root.admits(key)
    }

    /// The value to show for a cell, or none if the cell is rejected.
    #[inline]
    pub fn cell<'a>(&'a mut self, cell: Cell<'a>) -> Option<&'a [u8]> {
        if self.is_done() || !self.root.offer(&cell).keep {
            return None;
        }
        if !self.changes_values {
            return Some(cell.value);
        }
        let (mut changed, mut bytes) = (false, cell.value.len());
        self.root.for_each_key_only(&mut |length_as_value| {
            self.length = (bytes as u32).to_be_bytes();
            (changed, bytes) = (true, if length_as_value { self.length.len() } else { 0 });
        });
        Some(if changed { &self.length[..bytes] } else { cell.value })
    }

    /// At a row's end: whether a cell that was kept stays. Its value is not looked at.
    pub fn retains(&self, cell: Cell) -> bool {
        self.root.retains(&cell)
    }

    /// At a row's end, once, and only if it has cells left: whether the row stays.
    pub fn accepts_row(&mut self) -> bool {
        self.root.accepts_row()
    }
}
