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
    fails_once: bool,
}

#[derive(Clone, Default)]
struct Content {
    bytes: Vec<u8>,
    synced_len: usize,
}

impl MemoryDisk {
    /// Lets `changes` more operations that change the disk succeed and fails all after them. `None` mends it.
    pub fn fail_after(&self, changes: Option<u64>) {
        let mut state = self.0.lock();
        (state.changes_before_failure, state.fails_once) = (changes, false);
    }

    /// Lets `changes` more operations succeed and fails only the next, in the worst way: an append writes half of its
    /// bytes, and a sync loses the bytes that it was to save, though a second sync will report success.
    pub fn fail_once_after(&self, changes: u64) {
        let mut state = self.0.lock();
        (state.changes_before_failure, state.fails_once) = (Some(changes), true);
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
        self.change_or(|_| {})
    }

    /// Counts one change. If it is the one that is to fail once, it does `harm` instead.
    fn change_or(&self, harm: impl FnOnce(&mut State)) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        if state.changes_before_failure != Some(0) {
            state.changes_before_failure = state.changes_before_failure.map(|changes| changes - 1);
            return Ok(state);
        }
        if state.fails_once {
            state.changes_before_failure = None;
            harm(&mut state);
        }
        Err(io::ErrorKind::StorageFull.into())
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
        let write_half = |state: &mut State| state.contents[self.id].bytes.extend_from_slice(&bytes[..bytes.len() / 2]);
        self.disk.change_or(write_half)?.contents[self.id].bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let lose_unsynced = |state: &mut State| {
            let Content { bytes, synced_len } = &mut state.contents[self.id];
            bytes[*synced_len..].fill(0);
        };
        let content = &mut self.disk.change_or(lose_unsynced)?.contents[self.id];
        content.synced_len = content.bytes.len();
        Ok(())
    }
}
