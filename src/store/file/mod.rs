//! Store files: immutable, sorted, checksummed and self-contained. `docs/formats/store-file.md` is the specification.
//!
//! A run is cut into *pieces*, whose cells are in columnar *blocks*. *Pages* list the pieces and tombstones by key,
//! and the *root* lists the pages. Only the root stays in memory; the rest comes through the cache.

mod block;
mod bloom;
mod cache;
mod census;
mod cursor;
mod page;
mod root;
mod writer;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use block::Digest;
pub use cache::{BlockCache, CacheCounts};
pub(super) use cursor::Cursor;
pub(super) use page::Piece;
pub(super) use root::Root;
pub use writer::BlockSizes;
pub(super) use writer::FileWriter;

use super::codec::bytes::checked;
use super::context::{Context, FORMAT};
use super::error::{AtOffset, Decoded, Error, InFile, Malformed, Result};
use super::file_name::FileName;
use crate::base::word::load_word;

/// The root's offset (8), the format (4), a checksum of those (4) and [`MAGIC`] (8).
const FOOTER: usize = 24;
const MAGIC: &[u8; 8] = b"SALTERN\n";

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
    name: String,
    context: Arc<Context>,
    retired: AtomicBool,
    values: OnceLock<u64>,
}

impl StoreFile {
    pub fn open(context: &Arc<Context>, number: u64, size: u64) -> Result<Arc<StoreFile>> {
        let mut file = StoreFile::unread(context, number, size);
        let footer_offset = size.saturating_sub(FOOTER as u64);
        let footer = context.disk.read(&file.name, footer_offset, FOOTER).in_file(&file.name)?;
        let footer = footer.strip_suffix(MAGIC).ok_or(Malformed).and_then(checked).at(&file.name, footer_offset)?;
        let (offset, version) = (load_word(footer, 0), load_word(footer, 8) as u32);
        if version > FORMAT {
            return Err(Error::NewerFormat { file: file.name.clone(), version });
        }
        let root = Extent { offset, len: footer_offset.saturating_sub(offset) as u32 };
        file.root = file.read(root, |bytes| Root::decode(&bytes))?;
        Ok(Arc::new(file))
    }

    fn unread(context: &Arc<Context>, number: u64, size: u64) -> StoreFile {
        let name = FileName::Store(number).to_string();
        StoreFile {
            number,
            size,
            root: Root::default(),
            name,
            context: context.clone(),
            retired: false.into(),
            values: OnceLock::new(),
        }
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
        let mut bytes = self.context.disk.read(&self.name, extent.offset, extent.len as usize).in_file(&self.name)?;
        let len = checked(&bytes).at(&self.name, extent.offset)?.len();
        bytes.truncate(len);
        decode(bytes).at(&self.name, extent.offset)
    }
}

impl Drop for StoreFile {
    fn drop(&mut self) {
        if *self.retired.get_mut() {
            self.context.discard(FileName::Store(self.number));
        }
    }
}
