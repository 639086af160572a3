//! How plain tables are laid out and read: cell by cell, in HBase's order.
//!
//! Readings are long runs with few keys, and are kept as columns. A plain table has many keys with a few cells each, and
//! is read at random, so its memstores and blocks are sorted [`Cell`]s. The WAL, the regions, the manifests, the block
//! cache and the choice of what to flush or compact are the same for both.
//!
//! ```text
//! memstore, file -> Source -> Merge (one order) -> Cells (tombstones, TTL, versions) -> a read, flush or compaction
//! ```

mod cell;
mod memory;
mod merge;
mod pending;
mod position;
mod rewrite;
mod row;
mod source;
mod visible;

pub(super) use cell::{Cell, Head, Place, decode_place, encode_place, key_prefix};
pub use cell::{Cell as PlainCell, Shape};
pub(super) use memory::SortedCells;
pub use pending::Pending;
pub(super) use rewrite::{compact, flush};
pub use visible::{CellRead, Cells, Patience, Rows};
