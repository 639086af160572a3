//! Store files: immutable, sorted, checksummed and self-contained. `docs/formats/store-file.md` is the specification.
//!
//! A run is cut into *pieces*, whose cells are in columnar *blocks*. *Pages* list the pieces and tombstones by key,
//! and the *root* lists the pages. Only the root stays in memory; the rest comes through the cache.
//!
//! A plain table's blocks are sorted cells instead, and its pages list those blocks.

mod as_cells;
mod block;
mod bloom;
mod cache;
mod cell_cursor;
mod cell_index;
mod cell_writer;
mod census;
mod cursor;
mod output;
mod page;
mod root;
mod survey;
mod writer;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use block::Digest;
pub use cache::{BlockCache, CacheCounts};
pub(super) use cell_cursor::{Caching, CellBlock, CellCursor};
pub(super) use cell_writer::CellWriter;
pub(super) use cursor::Cursor;
pub(super) use page::Piece;
pub(super) use root::Root;
pub(super) use survey::DamagedKeys;
pub use writer::BlockSizes;
pub(super) use writer::FileWriter;

use super::cells::Patience;
use super::codec::bytes::checked;
use super::context::{Context, FORMAT};
use super::error::{AtOffset, Decoded, Error, InFile, Malformed, Result};
use super::file_name::FileName;
use super::manifest::FileEntry;
use crate::base::disk::AtHand;
use crate::base::word::load_word;

/// The root's offset (8), the format (4), a checksum of those (4) and the layout's magic (8).
const FOOTER: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Columns,
    Cells,
}

impl Layout {
    fn magic(self) -> &'static [u8; 8] {
        match self {
            Layout::Columns => b"SALTERN\n",
            Layout::Cells => b"SALTCEL\n",
        }
    }
}

/// The place of a block, page, filter or root in its file, checksum included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Extent {
    offset: u64,
    len: u32,
}

pub(super) struct StoreFile {
    pub number: u64,
    pub size: u64,
    pub root: Root,
    pub name: String,
    layout: Layout,
    /// Opened by the first read of a block of cells.
    at_hand: OnceLock<Option<Box<dyn AtHand>>>,
    context: Arc<Context>,
    retired: AtomicBool,
    values: OnceLock<u64>,
    /// The first fault that a read has met.
    damage: OnceLock<Error>,
}

impl StoreFile {
    /// A file that cannot be opened keeps its place, and fails every read in its times.
    pub fn open(context: &Arc<Context>, entry: FileEntry) -> Result<Arc<StoreFile>> {
        let mut file = StoreFile::unread(context, entry.number, entry.size);
        // One failed read is not yet a reason to do without it until the next start.
        file.root = match file.read_root().or_else(|_| file.read_root()) {
            Ok(root) => root,
            Err(error @ Error::NewerFormat { .. }) => return Err(error),
            Err(error) => {
                file.condemn(error);
                Root::unknown(entry.times())
            }
        };
        Ok(Arc::new(file))
    }

    fn read_root(&mut self) -> Result<Root> {
        let footer_offset = self.size.saturating_sub(FOOTER as u64);
        let footer = self.read_bytes(footer_offset, FOOTER)?;
        let layout = if footer.ends_with(Layout::Cells.magic()) { Layout::Cells } else { Layout::Columns };
        let footer = footer.strip_suffix(layout.magic()).ok_or(Malformed).and_then(checked);
        let footer = footer.at(&self.name, footer_offset)?;
        self.layout = layout;
        let (offset, version) = (load_word(footer, 0), load_word(footer, 8) as u32);
        if version > FORMAT {
            return Err(Error::NewerFormat { file: self.name.clone(), version });
        }
        self.read(Extent { offset, len: footer_offset.saturating_sub(offset) as u32 }, |bytes| Root::decode(&bytes))
    }

    fn unread(context: &Arc<Context>, number: u64, size: u64) -> StoreFile {
        let (name, context) = (FileName::Store(number).to_string(), context.clone());
        StoreFile {
            number,
            size,
            root: Root::default(),
            name,
            layout: Layout::Columns,
            at_hand: OnceLock::new(),
            context,
            retired: false.into(),
            damage: OnceLock::new(),
            values: OnceLock::new(),
        }
    }

    pub fn entry(&self) -> FileEntry {
        let times = self.root.times();
        FileEntry { number: self.number, size: self.size, times: Some((times.oldest, times.newest)) }
    }

    pub fn damage(&self) -> Option<&Error> {
        self.damage.get()
    }

    /// Keeps compactions away from the file, and has it listed as damaged.
    fn condemn(&self, error: Error) -> Error {
        if self.damage.set(error.clone()).is_ok() {
            tracing::error!(%error, "reads that need this file will fail; see `saltern check`");
        }
        error
    }

    /// Has the file removed once its last reader is done. No manifest may name it any more.
    pub fn retire(&self) {
        self.retired.store(true, Relaxed);
    }

    /// Keeps a new file on disk: a manifest may name it from now on.
    pub fn adopt(&self) {
        self.retired.store(false, Relaxed);
    }

    /// Reads an extent, checks it, and decodes what comes before its checksum.
    fn read<T>(&self, extent: Extent, decode: impl FnOnce(Vec<u8>) -> Decoded<T>) -> Result<T> {
        let read = || {
            let mut bytes = self.read_bytes(extent.offset, extent.len as usize)?;
            let len = checked(&bytes).at(&self.name, extent.offset)?.len();
            bytes.truncate(len);
            decode(bytes).at(&self.name, extent.offset)
        };
        match self.damage() {
            Some(error) if extent == Extent::default() => Err(error.clone()),
            _ => read().map_err(|error| self.blame(error)),
        }
    }

    fn blame(&self, error: Error) -> Error {
        if error.is_passing() { error } else { self.condemn(error) }
    }

    /// Like [`StoreFile::read_bytes`], but it first tries without opening the file again or waiting for the disk.
    fn read_often(&self, offset: u64, len: usize, patience: Patience) -> Result<Vec<u8>> {
        let at_hand = self.at_hand.get_or_init(|| self.context.disk.at_hand(&self.name));
        match at_hand.as_ref().and_then(|file| file.read(offset, len)) {
            Some(bytes) => Ok(bytes),
            None if patience == Patience::AtHand => Err(Error::not_at_hand()),
            None => self.read_bytes(offset, len).map_err(|error| self.blame(error)),
        }
    }

    fn read_bytes(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let is_within = offset.checked_add(len as u64).is_some_and(|end| end <= self.size);
        is_within.then_some(()).ok_or(Malformed).at(&self.name, offset)?;
        let read = || self.context.disk.read(&self.name, offset, len);
        // A sector that cannot be read twice running is as good as damaged.
        let is_bad_sector = |error: &io::Error| error.raw_os_error() == Some(libc::EIO);
        match read().or_else(|error| if is_bad_sector(&error) { read() } else { Err(error) }) {
            Err(error) if is_bad_sector(&error) || error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(Malformed).at(&self.name, offset)
            }
            bytes => bytes.in_file(&self.name),
        }
    }
}

impl Drop for StoreFile {
    fn drop(&mut self) {
        if *self.retired.get_mut() {
            self.context.discard_or_set_aside(FileName::Store(self.number), self.damage().is_some());
        }
    }
}
