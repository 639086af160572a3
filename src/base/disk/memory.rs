//! A disk in memory that fails on demand, and loses what was not synced when its power is cut.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{Appender, Disk};

#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Each name's index in `contents`.
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    contents: Vec<Content>,
    changes_before_failure: Option<u64>,
}

#[derive(Clone, Default)]
struct Content {
    bytes: Vec<u8>,
    synced_len: usize,
}

impl MemoryDisk {
    /// Lets `changes` more operations that change the disk succeed and fails all after them. `None` mends it.
    pub fn fail_after(&self, changes: Option<u64>) {
        self.0.lock().changes_before_failure = changes;
    }

    /// The disk as a power cut might leave it. Each unsynced change of name is kept or lost; of each file's unsynced
    /// bytes any prefix is kept, and that may have a hole in it.
    pub fn after_power_cut(&self, random: &mut fastrand::Rng) -> MemoryDisk {
        let before = self.0.lock();
        let mut after = State::default();
        for name in before.names.keys().chain(before.synced_names.keys()).collect::<BTreeSet<_>>() {
            let names = if random.bool() { &before.names } else { &before.synced_names };
            let Some(Content { mut bytes, synced_len }) = names.get(name).map(|&id| before.contents[id].clone()) else {
                continue;
            };
            bytes.truncate(random.usize(synced_len..=bytes.len()));
            if random.u8(..4) == 0 {
                let start = random.usize(synced_len..=bytes.len());
                let end = random.usize(start..=bytes.len());
                bytes[start..end].fill(0);
            }
            after.names.insert(name.clone(), after.contents.len());
            after.contents.push(Content { synced_len: bytes.len(), bytes });
        }
        after.synced_names = after.names.clone();
        MemoryDisk(Arc::new(Mutex::new(after)))
    }

    pub fn flip_bit(&self, name: &str, offset: usize) -> io::Result<()> {
        self.0.lock().content(name)?.bytes[offset] ^= 1;
        Ok(())
    }

    fn change(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        if let Some(changes) = &mut state.changes_before_failure {
            *changes = changes.checked_sub(1).ok_or(io::ErrorKind::StorageFull)?;
        }
        Ok(state)
    }
}

impl State {
    fn content(&mut self, name: &str) -> io::Result<&mut Content> {
        Ok(&mut self.contents[*self.names.get(name).ok_or(io::ErrorKind::NotFound)?])
    }
}

impl Disk for MemoryDisk {
    fn create(&self, name: &str) -> io::Result<Box<dyn Appender>> {
        let mut state = self.change()?;
        let id = state.contents.len();
        state.contents.push(Content::default());
        state.names.insert(name.to_owned(), id);
        Ok(Box::new(MemoryFile { disk: self.clone(), id }))
    }

    fn read(&self, name: &str, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut state = self.0.lock();
        let bytes = state.content(name)?.bytes.get(offset as usize..).and_then(|rest| rest.get(..len));
        Ok(bytes.ok_or(io::ErrorKind::UnexpectedEof)?.to_vec())
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        let mut state = self.change()?;
        let content = state.content(name)?;
        content.synced_len = content.bytes.len();
        Ok(())
    }

    fn size(&self, name: &str) -> io::Result<u64> {
        Ok(self.0.lock().content(name)?.bytes.len() as u64)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.change()?;
        let id = state.names.remove(from).ok_or(io::ErrorKind::NotFound)?;
        state.names.insert(to.to_owned(), id);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change()?.names.remove(name).ok_or(io::ErrorKind::NotFound)?;
        Ok(())
    }

    fn sync_names(&self) -> io::Result<()> {
        let mut state = self.change()?;
        state.synced_names = state.names.clone();
        Ok(())
    }
}

struct MemoryFile {
    disk: MemoryDisk,
    id: usize,
}

impl Appender for MemoryFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.disk.change()?.contents[self.id].bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let content = &mut self.disk.change()?.contents[self.id];
        content.synced_len = content.bytes.len();
        Ok(())
    }
}
