//! Keeps puts from taking the last of the disk, or passing the size cap, so that deletes and compactions can go on.

use std::collections::HashSet;
use std::sync::Arc;

use bytesize::ByteSize;
use parking_lot::{Mutex, RwLock};

use super::error::{Error, InFile, Result};
use super::file_name::FileName;
use super::table::Table;
use super::{RETRY_AFTER, Store};
use crate::base::disk::Capacity;
use crate::base::limits::MIB;

/// What the reserve has for deletes, on a disk of sixteen times the size or more.
const RESERVE_BYTES: u64 = 64 * MIB as u64;
/// So much of the reserve is held against other programs too.
const BALLAST_BYTES: u64 = 32 * MIB as u64;
/// With less room than this, a flush trims the WAL. Puts go on only if that leaves twice as much.
const MARGIN_BYTES: u64 = 2 * MIB as u64;

type Choice = Arc<dyn Fn(&Table) -> bool + Send + Sync>;

#[derive(Default)]
pub(super) struct SpaceKeeper {
    /// Held while room is measured and made.
    allowance: Mutex<Allowance>,
    refusal: Mutex<Option<Error>>,
    cap: Mutex<Option<u64>>,
    evictable: RwLock<Option<Choice>>,
}

/// What may be logged before the room is measured again.
#[derive(Default)]
struct Allowance {
    bytes: u64,
    /// By the clock's `elapsed`.
    until: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub total_bytes: u64,
    pub free_bytes: u64,
    /// Puts are refused when no more than this is free.
    pub reserve_bytes: u64,
    pub cap_bytes: Option<u64>,
}

/// On a small disk, files are kept small enough for the reserve to have room for a second copy of any.
pub(super) fn largest_file(disk_bytes: u64) -> u64 {
    disk_bytes / 10
}

/// What is left for puts under one limit.
#[derive(Clone, Copy)]
struct Room {
    bytes: i64,
    margin: i64,
}

impl Room {
    fn new(available: u64, taken: u64, limit: u64) -> Room {
        let signed = |bytes: u64| i64::try_from(bytes).unwrap_or(i64::MAX);
        Room { bytes: signed(available) - signed(taken), margin: signed(MARGIN_BYTES.min(limit / 32)) }
    }

    fn has(self, margins: i64) -> bool {
        self.bytes >= margins * self.margin
    }
}

impl SpaceKeeper {
    pub fn refusal(&self) -> Option<Error> {
        self.refusal.lock().clone()
    }
}

impl Store {
    pub fn set_size_cap(&self, bytes: Option<u64>) {
        *self.space.cap.lock() = bytes;
    }

    /// Says which tables give up their oldest cells to stay under the size cap.
    pub fn set_evictable(&self, is_evictable: impl Fn(&Table) -> bool + Send + Sync + 'static) {
        *self.space.evictable.write() = Some(Arc::new(is_evictable));
    }

    pub fn space(&self) -> Result<Space> {
        let Capacity { total, free } = self.context.disk.capacity().in_file("the data directory")?;
        // To free what was deleted from a file, all the rest of it has to be written again.
        let largest_file = self.files().iter().map(|file| file.size).max().unwrap_or(0);
        let reserve_bytes = RESERVE_BYTES.min(total / 16) + largest_file.min(total / 3);
        Ok(Space { total_bytes: total, free_bytes: free, reserve_bytes, cap_bytes: *self.space.cap.lock() })
    }

    /// Fails if there is no room for puts of so many bytes. It may first flush and evict to make some.
    pub fn admit(&self, bytes: usize) -> Result<()> {
        let (mut allowance, now) = (self.space.allowance.lock(), self.context.time.clock().elapsed());
        if now >= allowance.until || (allowance.bytes < bytes as u64 && self.space.refusal().is_none()) {
            let room = self.find_room();
            // A byte in the WAL can become two in a store file, and a compaction may be writing meanwhile.
            *allowance = Allowance { bytes: room.as_ref().map_or(0, |room| room / 4), until: now + RETRY_AFTER };
            *self.space.refusal.lock() = room.err();
        }
        allowance.bytes = allowance.bytes.saturating_sub(bytes as u64);
        self.space.refusal().map_or(Ok(()), Err)
    }

    /// After the disk has failed: another program may have filled it.
    pub(super) fn release_ballast(&self) {
        let _ = self.context.disk.hold(0);
    }

    fn find_room(&self) -> Result<u64> {
        let (mut on_disk, mut under_cap) = (self.room_on_disk()?, self.room_under_cap()?);
        let margins = if self.space.refusal().is_some() { 2 } else { 1 };
        if !on_disk.has(margins) || !under_cap.has(margins) {
            let flushed = self.flush();
            (on_disk, under_cap) = (self.room_on_disk()?, self.evict_if_over_cap()?);
            let Space { free_bytes, reserve_bytes, cap_bytes, .. } = self.space()?;
            if !on_disk.has(2) {
                return Err(Error::DiskFull { free: ByteSize(free_bytes), reserve: ByteSize(reserve_bytes) });
            } else if let Some(cap) = cap_bytes.filter(|_| !under_cap.has(2)) {
                return flushed.and(Err(Error::OverCap { cap: ByteSize(cap) }));
            }
        }
        Ok(on_disk.bytes.min(under_cap.bytes) as u64)
    }

    /// Also takes the ballast, or lets go of it if the room has run out.
    fn room_on_disk(&self) -> Result<Room> {
        let (space, regions) = (self.space()?, self.tables().into_iter().flat_map(|table| table.region_statuses()));
        let unflushed = regions.map(|region| region.memstore_bytes as u64).sum::<u64>();
        let room = Room::new(space.free_bytes, space.reserve_bytes + unflushed, space.total_bytes);
        // Not every file system can set space aside.
        let _ = self.context.disk.hold(if room.has(2) { BALLAST_BYTES.min(space.total_bytes / 16) } else { 0 });
        Ok(room)
    }

    /// The files that a flush or a compaction is writing, or that only a reader still holds, do not count.
    fn room_under_cap(&self) -> Result<Room> {
        let Some(cap) = *self.space.cap.lock() else { return Ok(Room::new(u64::MAX, 0, 0)) };
        let listed: HashSet<FileName> = self.files().iter().map(|file| FileName::Store(file.number)).collect();
        let counts = |name: FileName| !matches!(name, FileName::Store(_)) || listed.contains(&name);
        let names = self.context.disk.list().in_file("the data directory")?;
        let names = names.iter().filter(|name| FileName::parse(name).is_some_and(counts));
        Ok(Room::new(cap, names.filter_map(|name| self.context.disk.size(name).ok()).sum(), cap))
    }

    /// Each eviction rewrites the files that it cuts through, so it frees a tenth of the cap at a time.
    fn evict_if_over_cap(&self) -> Result<Room> {
        let (is_evictable, cap) = (self.space.evictable.read().clone(), self.space.cap.lock().unwrap_or(0));
        let mut tables = self.tables();
        tables.retain(|table| is_evictable.as_ref().is_some_and(|is_evictable| is_evictable(table)));
        loop {
            let room = self.room_under_cap()?;
            if room.has(2) || !self.evict_oldest(&tables, cap / 10 + room.bytes.abs_diff(2 * room.margin))? {
                return Ok(room);
            }
        }
    }
}
