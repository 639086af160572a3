//! A store file in the making: parts are written front to back, and then the root and the footer.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Extent, Layout, StoreFile};
use crate::base::disk::Appender;
use crate::base::limits::KIB;
use crate::store::codec::bytes::Put;
use crate::store::context::{Context, FORMAT};
use crate::store::error::{InFile, Result};

const WRITE_BYTES: usize = 256 * KIB;

/// If it is dropped unfinished, the file is removed.
pub struct Output {
    pub file: StoreFile,
    appender: Box<dyn Appender>,
    /// The end of the file, not yet appended.
    buffer: Vec<u8>,
}

impl Output {
    pub fn create(context: &Arc<Context>, layout: Layout, sequences: RangeInclusive<u64>) -> Result<Output> {
        let mut file = StoreFile::unread(context, context.next_number(), 0);
        (file.layout, file.root.sequences) = (layout, sequences);
        file.retire();
        Ok(Output { appender: context.disk.create(&file.name).in_file(&file.name)?, file, buffer: Vec::new() })
    }

    /// Writes one part and its checksum.
    pub fn write(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> Result<Extent> {
        if self.buffer.len() >= WRITE_BYTES {
            self.appender.append(&self.buffer).in_file(&self.file.name)?;
            self.buffer.clear();
        }
        let start = self.buffer.len();
        encode(&mut self.buffer);
        self.buffer.put_checksum(start);
        let extent = Extent { offset: self.file.size, len: (self.buffer.len() - start) as u32 };
        self.file.size += u64::from(extent.len);
        Ok(extent)
    }

    /// Syncs the file's bytes, but not yet its name. It is still removed when dropped, unless a region adopts it.
    pub fn finish(mut self) -> Result<Arc<StoreFile>> {
        let (root, magic) = (std::mem::take(&mut self.file.root), self.file.layout.magic());
        let root_offset = self.write(|out| root.encode(out))?.offset;
        self.write(|out| {
            out.put_word(root_offset);
            out.extend(FORMAT.to_le_bytes());
        })?;
        self.buffer.extend(magic);
        self.appender.append(&self.buffer).and_then(|()| self.appender.sync()).in_file(&self.file.name)?;
        self.file.size += magic.len() as u64;
        self.file.root = root;
        Ok(Arc::new(self.file))
    }
}
