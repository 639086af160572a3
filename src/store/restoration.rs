//! Fills an empty data directory with the files of a checkpoint, so that it is either whole or known not to be.

use std::io;

use super::file_name::FileName;
use crate::base::disk::{Appender, Disk};

/// Is there from before the first file is written until the last is durable.
const MARKER: &str = "restore.unfinished";
/// What a new file system has in its root.
const LOST_AND_FOUND: &str = "lost+found";

/// Dropping it unfinished empties the directory again.
pub struct Restoration<'a> {
    disk: &'a dyn Disk,
    file: Option<Box<dyn Appender>>,
    is_finished: bool,
}

impl Restoration<'_> {
    /// Whether a checkpoint can have a file of this name. No such name leads out of the directory.
    pub fn accepts(name: &str) -> bool {
        FileName::parse(name).is_some_and(|name| !matches!(name, FileName::Temporary(_)))
    }

    /// Whether files of these names would open as the store that they were, and not as a new one.
    pub fn can_be_whole<'a>(names: impl IntoIterator<Item = &'a str>) -> bool {
        names.into_iter().any(|name| FileName::parse(name) == Some(FileName::NodeManifest))
    }

    /// Fails if the directory is what a restore left when it was cut short.
    pub fn check_none_unfinished(disk: &dyn Disk) -> io::Result<()> {
        match disk.list()?.iter().any(|name| name == MARKER) {
            true => Err(io::Error::other("a restore into it did not finish; run `saltern restore` again")),
            false => Ok(()),
        }
    }

    /// The directory may hold nothing but what an unfinished restore left.
    pub fn begin(disk: &dyn Disk) -> io::Result<Restoration<'_>> {
        let names = disk.list()?;
        let is_retry = names.iter().any(|name| name == MARKER);
        let may_be_there = |name: &str| name == LOST_AND_FOUND || name == MARKER || is_retry && Self::accepts(name);
        if let Some(name) = names.iter().filter(|name| !may_be_there(name)).min() {
            return Err(io::Error::other(format!(
                "it is not empty (it holds {name}), and nothing is ever overwritten"
            )));
        }
        let restoration = Restoration { disk, file: None, is_finished: false };
        disk.create(MARKER)?.sync()?;
        disk.sync_names()?;
        restoration.remove_files()?;
        Ok(restoration)
    }

    pub fn start_file(&mut self, name: &str) -> io::Result<()> {
        if !Self::accepts(name) {
            return Err(io::Error::other(format!("{name:?} is not the name of one of Saltern's files")));
        }
        self.sync_file()?;
        self.file = Some(self.disk.create(name)?);
        Ok(())
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_mut().ok_or_else(|| io::Error::other("no file has been started"))?.append(bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.sync_file()?;
        self.disk.sync_names()?;
        // The files are whole now, and must stay so once the marker may be gone.
        self.is_finished = true;
        self.disk.remove(MARKER)?;
        self.disk.sync_names()
    }

    fn sync_file(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), |mut file| file.sync())
    }

    fn remove_files(&self) -> io::Result<()> {
        self.disk.list()?.iter().filter(|name| Self::accepts(name)).try_for_each(|name| self.disk.remove(name))?;
        self.disk.sync_names()
    }
}

impl Drop for Restoration<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            // If this fails the marker stays, which is as safe.
            let _ = self.remove_files().and_then(|()| self.disk.remove(MARKER));
        }
    }
}
