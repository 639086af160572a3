//! HBase's filter language: a [`Filter`] is the tree, and a [`Sieve`] runs it over one scan or get.
//!
//! A scan reads only [`Filter::ranges`], and keeps one sieve from its first page to its last, across regions:
//!
//! ```text
//! for each row that has a cell, while !sieve.is_done():
//!     if !sieve.admits(key): next row
//!     for each cell, by family, qualifier and newest first:
//!         if let Some(value) = sieve.cell(cell): keep the cell, with that value, unless the column has enough versions
//!     if filter.decides_per_row():
//!         drop the kept cells for which !sieve.retains(cell)
//!         if any are left and !sieve.accepts_row(): drop them all
//! ```
//!
//! The sieve is shown the cells that pass the time range, the choice of columns and the family's limit on versions.
//! The scan's own limit on versions comes after it. Unless the filter decides per row, kept cells can be sent at once,
//! and a page may end in the middle of a row; `admits` is called once a row all the same.

mod comparison;
mod java_regex;
mod node;
mod parse;
mod ranges;
mod rule;
mod sieve;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use comparison::{Comparator, Comparison, Operator};
pub use parse::SyntaxError;
pub use rule::{Column, Rule};
pub use sieve::Sieve;

/// One version of one column, as a filter sees it.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    /// In milliseconds.
    pub timestamp: i64,
    pub value: &'a [u8],
}

#[derive(Clone, Debug)]
pub enum Filter {
    Rule(Rule),
    /// `AND`. A cell goes from term to term until one rejects it, so the order matters.
    All(Vec<Filter>),
    /// `OR`
    Any(Vec<Filter>),
    /// Drops the row if the filter rejects any of its cells.
    Skip(Box<Filter>),
    /// Ends the scan at the filter's first rejection.
    While(Box<Filter>),
}

impl Filter {
    /// Whether a row's cells must be held back until its end.
    pub fn decides_per_row(&self) -> bool {
        self.contains(&|filter| match filter {
            Filter::Rule(rule) => rule.decides_per_row(),
            Filter::Skip(_) | Filter::While(_) => true,
            Filter::All(_) | Filter::Any(_) => false,
        })
    }

    fn terms(&self) -> &[Filter] {
        match self {
            Filter::Rule(_) => &[],
            Filter::All(terms) | Filter::Any(terms) => terms,
            Filter::Skip(term) | Filter::While(term) => std::slice::from_ref(term),
        }
    }

    /// Whether `test` holds for this filter or for one within it.
    fn contains(&self, test: &impl Fn(&Filter) -> bool) -> bool {
        test(self) || self.terms().iter().any(|term| term.contains(test))
    }
}
