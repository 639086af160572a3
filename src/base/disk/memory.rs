//! A disk in memory that fails on demand, and loses what was not synced when its power is cut.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{Appender, Capacity, Disk};

#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<State>>);

#[derive(Clone, Default)]
struct State {
    /// Each name's index in `contents`.
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    contents: Vec<Content>,
    changes_before_failure: Option<u64>,
    fails_once: bool,
    reads_before_failure: Option<u64>,
    /// The file system's size, and what other programs take of it. `None` is endless.
    limit: Option<(u64, u64)>,
    held: u64,
    /// Syncs that say they worked and do nothing: of the files whose names hold this, or for "/" of the directory.
    skipped_syncs: Option<&'static str>,
    changes: u64,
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
        (state.changes_before_failure, state.fails_once, state.reads_before_failure) = (changes, false, None);
    }

    /// Lets `reads` more reads succeed and fails only the next.
    pub fn fail_read_after(&self, reads: u64) {
        self.0.lock().reads_before_failure = Some(reads);
    }

    /// Puts the files on a file system of `total` bytes, of which other programs take up to `others`.
    pub fn set_capacity(&self, total: u64, others: u64) {
        let mut state = self.0.lock();
        state.limit = Some((total, others.min(total.saturating_sub(state.used() + state.held))));
    }

    /// Makes it as if the program did not sync the files whose names hold `part`, or for "/" the directory.
    pub fn skip_syncs_of(&self, part: &'static str) {
        self.0.lock().skipped_syncs = Some(part);
    }

    /// How many operations have changed the disk, or tried to.
    pub fn changes(&self) -> u64 {
        self.0.lock().changes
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
        let mut after = State { skipped_syncs: before.skipped_syncs, ..State::default() };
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

    /// Another disk with the same files.
    pub fn copy(&self) -> MemoryDisk {
        MemoryDisk(Arc::new(Mutex::new(self.0.lock().clone())))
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
        state.changes += 1;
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
    fn used(&self) -> u64 {
        self.names.values().map(|&id| self.contents[id].bytes.len() as u64).sum()
    }

    /// Fails unless so many bytes are free and not held.
    fn check_room(&self, bytes: u64) -> io::Result<()> {
        let is_short = self.limit.is_some_and(|(total, others)| others + self.used() + self.held + bytes > total);
        if is_short { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn skips_sync_of(&self, name: &str) -> bool {
        self.skipped_syncs.is_some_and(|part| name.contains(part))
    }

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
        Ok(Box::new(MemoryFile { disk: self.clone(), id, skips_syncs: state.skips_sync_of(name) }))
    }

    fn read(&self, name: &str, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut state = self.0.lock();
        let reads = state.reads_before_failure;
        state.reads_before_failure = reads.and_then(|reads| reads.checked_sub(1));
        if reads == Some(0) {
            return Err(io::Error::other("the read failed"));
        }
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
        if !state.skips_sync_of("/") {
            state.synced_names = state.names.clone();
        }
        Ok(())
    }

    fn capacity(&self) -> io::Result<Capacity> {
        let state = self.0.lock();
        let (total, others) = state.limit.unwrap_or((u64::MAX, 0));
        Ok(Capacity { total, free: total.saturating_sub(others + state.used()) })
    }

    fn hold(&self, bytes: u64) -> io::Result<()> {
        let mut state = self.0.lock();
        state.held = 0;
        state.check_room(bytes).map(|()| state.held = bytes)
    }
}

struct MemoryFile {
    disk: MemoryDisk,
    id: usize,
    skips_syncs: bool,
}

impl Appender for MemoryFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let write_half = |state: &mut State| state.contents[self.id].bytes.extend_from_slice(&bytes[..bytes.len() / 2]);
        let mut state = self.disk.change_or(write_half)?;
        state.check_room(bytes.len() as u64)?;
        state.contents[self.id].bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        if self.skips_syncs {
            return Ok(());
        }
        let lose_unsynced = |state: &mut State| {
            let Content { bytes, synced_len } = &mut state.contents[self.id];
            bytes[*synced_len..].fill(0);
        };
        let content = &mut self.disk.change_or(lose_unsynced)?.contents[self.id];
        content.synced_len = content.bytes.len();
        Ok(())
    }
}
