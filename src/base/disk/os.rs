//! The real disk.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{Appender, Capacity, Disk};

/// A data directory, locked against other processes for as long as this lives.
pub struct OsDisk {
    path: PathBuf,
    directory: File,
    /// A file with no name, so that no copy of the directory has it and a crash frees it, and its size.
    ballast: Mutex<Option<(File, u64)>>,
}

impl OsDisk {
    /// Opens the directory, creating it for its owner alone if it is missing.
    pub fn open(path: &Path) -> io::Result<OsDisk> {
        let missing = path.ancestors().take_while(|ancestor| !ancestor.as_os_str().is_empty() && !ancestor.exists());
        let missing = missing.count();
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let path = path.canonicalize()?;
        // A new directory is as easily lost to a power cut as a new file.
        for parent in path.ancestors().skip(1).take(missing) {
            File::open(parent)?.sync_all()?;
        }
        let directory = File::open(&path)?;
        match directory.try_lock() {
            Ok(()) => Ok(OsDisk { path, directory, ballast: Mutex::default() }),
            Err(TryLockError::WouldBlock) => Err(io::Error::other("another Saltern is using it")),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Disk for OsDisk {
    fn create(&self, name: &str) -> io::Result<Box<dyn Appender>> {
        Ok(Box::new(File::create(self.path.join(name))?))
    }

    /// Opens the file anew each time: it costs little beside a cache miss, and leaves the descriptors to the sockets.
    fn read(&self, name: &str, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        File::open(self.path.join(name))?.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    #[cfg(target_os = "linux")]
    fn at_hand(&self, name: &str) -> Option<Box<dyn super::AtHand>> {
        Some(Box::new(File::open(self.path.join(name)).ok()?))
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        File::open(self.path.join(name))?.sync_data()
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        Ok(fs::metadata(self.path.join(name))?.len())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync_names(&self) -> io::Result<()> {
        self.directory.sync_all()
    }

    fn capacity(&self) -> io::Result<Capacity> {
        let (held, system) = (self.ballast.lock(), rustix::fs::fstatvfs(&self.directory)?);
        // Some network file systems do not say.
        if system.f_blocks == 0 {
            return Ok(Capacity { total: u64::MAX, free: u64::MAX });
        }
        let free = system.f_bavail.saturating_mul(system.f_frsize).saturating_add(held.as_ref().map_or(0, |it| it.1));
        Ok(Capacity { total: system.f_blocks.saturating_mul(system.f_frsize), free })
    }

    fn hold(&self, bytes: u64) -> io::Result<()> {
        let mut ballast = self.ballast.lock();
        ballast.take_if(|(_, held)| *held != bytes);
        if ballast.is_none() && bytes > 0 {
            // Kept even if it cannot grow, so that an idle daemon does not try again and again.
            let (file, _) = ballast.insert((tempfile::tempfile_in(&self.path)?, bytes));
            rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, bytes)?;
        }
        Ok(())
    }
}

#[cfg(target_os = "linux")]
impl super::AtHand for File {
    fn read(&self, offset: u64, len: usize) -> Option<Vec<u8>> {
        let (mut bytes, flags) = (vec![0; len], rustix::io::ReadWriteFlags::NOWAIT);
        let read = rustix::io::preadv2(self, &mut [io::IoSliceMut::new(&mut bytes)], offset, flags);
        (read == Ok(len)).then_some(bytes)
    }
}

impl Appender for File {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}
