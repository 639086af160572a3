//! All file I/O, behind one narrow trait so that tests can cut the power.
//!
//! This is everything that is assumed of a disk. A file's bytes survive a power cut once the file has been synced, and
//! a change to the set of names once [`Disk::sync_names`] has returned. Until then any part of either may be lost,
//! except that a rename happens wholly or not at all.

mod memory;
mod os;

use std::io;

pub use memory::MemoryDisk;
pub use os::OsDisk;

/// One flat directory of files that are written once, front to back, and read by range.
pub trait Disk: Send + Sync {
    /// Creates an empty file, in place of any that has the name.
    fn create(&self, name: &str) -> io::Result<Box<dyn Appender>>;
    /// Reads exactly `len` bytes.
    fn read(&self, name: &str, offset: u64, len: usize) -> io::Result<Vec<u8>>;
    /// Opens a file for many small reads that never wait, if this disk can tell which would.
    fn at_hand(&self, _name: &str) -> Option<Box<dyn AtHand>> {
        None
    }
    /// Syncs a file that an earlier process wrote.
    fn sync(&self, name: &str) -> io::Result<()>;
    fn size(&self, name: &str) -> io::Result<u64>;
    fn list(&self) -> io::Result<Vec<String>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_names(&self) -> io::Result<()>;
    fn capacity(&self) -> io::Result<Capacity>;
    /// Keeps so many bytes from other programs, in place of those that it kept before, for as long as this lives.
    fn hold(&self, bytes: u64) -> io::Result<()>;
}

/// The bytes of the file system that the directory is on.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub total: u64,
    /// Those that are [held](Disk::hold) too.
    pub free: u64,
}

pub trait AtHand: Send + Sync {
    /// Exactly `len` bytes, if the operating system has them in memory.
    fn read(&self, offset: u64, len: usize) -> Option<Vec<u8>>;
}

pub trait Appender: Send {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// After a failure the unsynced bytes may be gone for good, whatever a second call says: never retry.
    fn sync(&mut self) -> io::Result<()>;
}
