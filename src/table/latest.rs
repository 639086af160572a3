//! The latest-value cache: each field's newest value, for the series that somebody has asked about.
//!
//! Only a scan makes an entry, since a write cannot know that nothing newer is on disk. Writes then keep it current,
//! and a delete drops it. An entry exists from before its scan starts, so it also collects the writes that the scan
//! may miss; if a delete drops it meanwhile, the scan's result is not kept.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::base::time::Time;
use crate::base::value::Kind;
use crate::store::{Change, Dictionary, FieldId, Key, KeyId, Label, Observer, Result, TimedValue, for_each_entry};

const BYTES_PER_ENTRY: usize = 128;

#[derive(Clone, Debug)]
pub struct LatestCell {
    pub field: FieldId,
    pub value: TimedValue,
}

/// The entries of all tables, under one limit.
pub struct LatestCache {
    state: Mutex<State>,
    limit: usize,
}

#[derive(Default)]
struct State {
    entries: HashMap<(u32, KeyId), Entry>,
    bytes: usize,
    scans: u64,
    tables: u32,
}

#[derive(Default)]
struct Entry {
    /// By field id, which is mostly the order of a row's cells.
    cells: Vec<LatestCell>,
    /// The number of the scan that will complete it.
    awaiting: Option<u64>,
    /// Whether it has been read since the cache was last full.
    read: bool,
    bytes: usize,
}

impl LatestCache {
    pub fn new(limit: usize) -> Arc<LatestCache> {
        Arc::new(LatestCache { state: Mutex::default(), limit })
    }

    pub fn add_table(self: &Arc<Self>) -> Arc<Latest> {
        let mut state = self.state.lock();
        state.tables += 1;
        Arc::new(Latest { cache: self.clone(), table: state.tables, ever_asked: false.into() })
    }

    fn evict_if_full(&self, state: &mut State) {
        while state.bytes > self.limit {
            state.entries.retain(|_, entry| std::mem::take(&mut entry.read));
            state.bytes = state.entries.values().map(|entry| entry.bytes).sum();
        }
    }
}

/// One table's part of the cache.
pub struct Latest {
    cache: Arc<LatestCache>,
    table: u32,
    /// Until it is, writes pay nothing.
    ever_asked: AtomicBool,
}

impl Latest {
    /// Copies each series' entry into the list beside it, and says which of the first 64 had one.
    pub fn get(&self, series: &[KeyId], lists: &mut [Vec<LatestCell>]) -> u64 {
        let (mut state, mut found) = (self.cache.state.lock(), 0);
        // Looking at each first lets the processor wait for all of them at once.
        for entry in series.iter().filter_map(|&series| state.entries.get(&(self.table, series))) {
            black_box(entry.cells.iter().fold(0, |fields, cell| fields ^ cell.field));
        }
        for ((&series, cells), bit) in series.iter().zip(lists).zip(0..u64::BITS) {
            if let Some(entry) = state.entries.get_mut(&(self.table, series)).filter(|entry| entry.awaiting.is_none()) {
                // Writing it each time would take the entry out of the other cores' caches.
                if !entry.read {
                    entry.read = true;
                }
                cells.clone_from(&entry.cells);
                found |= 1 << bit;
            }
        }
        found
    }

    /// Returns what `scan` finds, and makes an entry of it.
    pub fn fill(
        &self,
        series: KeyId,
        dictionary: &Dictionary,
        scan: impl FnOnce() -> Result<Vec<LatestCell>>,
    ) -> Result<Vec<LatestCell>> {
        self.ever_asked.store(true, Relaxed);
        let key = (self.table, series);
        let number = {
            let state = &mut *self.cache.state.lock();
            state.scans += 1;
            let entry = state.entries.entry(key).or_default();
            entry.awaiting = Some(state.scans);
            entry.recount(&mut state.bytes);
            state.scans
        };
        let scanned = scan()?;
        let state = &mut *self.cache.state.lock();
        if let Some(entry) = state.entries.get_mut(&key).filter(|entry| entry.awaiting == Some(number)) {
            let written_meanwhile = std::mem::replace(&mut entry.cells, scanned.clone());
            entry.cells.sort_unstable_by_key(|cell| cell.field);
            for LatestCell { field, value: TimedValue { time, kind, word, string } } in written_meanwhile {
                entry.set_by_name(field, (time, kind, word, &string), dictionary);
            }
            entry.awaiting = None;
            entry.recount(&mut state.bytes);
        }
        self.cache.evict_if_full(state);
        Ok(scanned)
    }

    pub fn clear(&self) {
        let state = &mut *self.cache.state.lock();
        state.entries.extract_if(|key, _| key.0 == self.table).for_each(|(_, entry)| state.bytes -= entry.bytes);
    }
}

impl Observer for Latest {
    fn applied(&self, batch: &[u8], dictionary: &Dictionary) {
        if !self.ever_asked.load(Relaxed) {
            return;
        }
        let state = &mut *self.cache.state.lock();
        // The store has just read the same bytes, so they are well formed.
        let _ = for_each_entry(batch, |key, change| {
            let Key::Interned(series) = key else { return Ok(()) };
            let Change::Put(row) = change else {
                state.bytes -= state.entries.remove(&(self.table, series)).map_or(0, |entry| entry.bytes);
                return Ok(());
            };
            let Some(entry) = state.entries.get_mut(&(self.table, series)) else { return Ok(()) };
            let (mut next, mut resized) = (0, false);
            row.for_each_cell(|label, payload| {
                let Label::Field(field) = label else { return Ok(()) };
                if let Some(index) = entry.position(field, next) {
                    let old = &mut entry.cells[index].value;
                    if row.time >= old.time {
                        (old.time, old.word) = (row.time, payload.word(old.kind));
                        if old.kind.is_string() && *old.string != *payload.string {
                            (old.string, resized) = (payload.string.into(), true);
                        }
                    }
                    next = index + 1;
                } else if let Some(kind) = dictionary.field(field).map(|field| field.kind) {
                    entry.set_by_name(field, (row.time, kind, payload.word(kind), payload.string), dictionary);
                    resized = true;
                }
                Ok(())
            })?;
            if resized {
                entry.recount(&mut state.bytes);
            }
            Ok(())
        });
        self.cache.evict_if_full(state);
    }
}

impl Entry {
    #[inline]
    fn position(&self, field: FieldId, guess: usize) -> Option<usize> {
        if self.cells.get(guess).is_some_and(|cell| cell.field == field) {
            return Some(guess);
        }
        self.cells.binary_search_by_key(&field, |cell| cell.field).ok()
    }

    /// Takes a write whose field may be new, or have changed its kind and with that its id.
    fn set_by_name(&mut self, field: FieldId, value: (Time, Kind, u64, &[u8]), dictionary: &Dictionary) {
        let (time, kind, word, string) = value;
        let name = |field| dictionary.field(field).map(|field| field.name);
        match self.cells.iter().position(|cell| name(cell.field) == name(field)) {
            Some(index) if self.cells[index].value.time > time => return,
            Some(index) => drop(self.cells.remove(index)),
            None => {}
        }
        let cell = LatestCell { field, value: TimedValue { time, kind, word, string: string.into() } };
        self.cells.insert(self.cells.partition_point(|cell| cell.field < field), cell);
    }

    fn recount(&mut self, total: &mut usize) {
        let strings: usize = self.cells.iter().map(|cell| cell.value.string.len()).sum();
        let bytes = BYTES_PER_ENTRY + self.cells.capacity() * size_of::<LatestCell>() + strings;
        *total = *total + bytes - std::mem::replace(&mut self.bytes, bytes);
    }
}
