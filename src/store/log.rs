//! A log segment: checksummed records, appended to one file by one process. The WAL and the dictionaries are logs.
//!
//! Each record says how much of the segment had been synced when it was written. That tells a torn tail, which is to
//! be expected after a power cut, from damage to bytes that had been promised safe. See `docs/formats/wal.md`.

use std::ops::Range;
use std::sync::Arc;

use super::codec::bytes::Put;
use super::error::{InFile, Result};
use crate::base::disk::{Appender, Disk};
use crate::base::limits::MIB;
use crate::base::word::load_word;

/// The synced length (8), the payload's length (4) and checksum (4), and a checksum of those and the offset (4).
const HEADER: usize = 20;

/// After any error, drop it and start another segment.
pub struct LogWriter {
    name: String,
    file: Box<dyn Appender>,
    len: u64,
    synced_len: u64,
    unsynced_bytes: u64,
    record: Vec<u8>,
}

impl LogWriter {
    pub fn create(disk: &Arc<dyn Disk>, name: String) -> Result<LogWriter> {
        let file = disk.create(&name).in_file(&name)?;
        disk.sync_names().in_file(&name)?;
        Ok(LogWriter { name, file, len: 0, synced_len: 0, unsynced_bytes: 0, record: Vec::new() })
    }

    /// Appends the record whose payload `write` appends to the buffer that it is given.
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.record.clear();
        self.record.resize(HEADER, 0);
        write(&mut self.record);
        let (header, payload) = self.record.split_at_mut(HEADER);
        header[..8].copy_from_slice(&self.synced_len.to_le_bytes());
        header[8..12].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        header[12..16].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        let checksum = header_checksum(header, self.len);
        header[16..].copy_from_slice(&checksum);
        self.file.append(&self.record).in_file(&self.name)?;
        self.len += self.record.len() as u64;
        self.unsynced_bytes += self.record.len() as u64;
        Ok(())
    }

    pub fn unsynced_bytes(&self) -> u64 {
        self.unsynced_bytes
    }

    pub fn sync(&mut self) -> Result<()> {
        self.file.sync().in_file(&self.name)?;
        self.synced_len = self.len;
        // An empty record vouches for the synced ones, so that damage to the last is not taken for a torn tail.
        self.append(|_| {})?;
        self.unsynced_bytes = 0;
        Ok(())
    }
}

/// The offset is checksummed too, so that a record inside a stored value never passes for one of the segment's own.
fn header_checksum(header: &[u8], offset: u64) -> [u8; 4] {
    let mut covered = Vec::with_capacity(24);
    covered.extend_from_slice(&header[..16]);
    covered.put_word(offset);
    crc32fast::hash(&covered).to_le_bytes()
}

struct Header {
    synced_len: u64,
    payload_len: usize,
    payload_checksum: u32,
}

/// Calls `visit` with the offset and payload of each sound record up to the end or a torn tail. Returns the stretches
/// between them that are damaged.
///
/// It first syncs the segment: what a killed process left in the page cache is about to be relied on.
pub fn replay(disk: &dyn Disk, name: &str, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<Vec<Range<u64>>> {
    disk.sync(name).in_file(name)?;
    let mut segment = Segment { disk, name, len: disk.size(name).in_file(name)?, window: Vec::new(), window_start: 0 };
    let (mut offset, mut gaps) = (0, Vec::new());
    loop {
        if let Some(payload) = segment.payload(offset)? {
            if !payload.is_empty() {
                visit(offset, payload)?;
            }
            offset += (HEADER + payload.len()) as u64;
        } else if segment.is_voucher(offset)? {
            offset += HEADER as u64;
        } else if let Some(end) = segment.end_of_damage(offset)? {
            gaps.push(std::mem::replace(&mut offset, end)..end);
        } else {
            return Ok(gaps);
        }
    }
}

/// Reads a segment front to back through a window.
struct Segment<'a> {
    disk: &'a dyn Disk,
    name: &'a str,
    len: u64,
    window: Vec<u8>,
    window_start: u64,
}

impl Segment<'_> {
    fn read(&mut self, offset: u64, len: usize) -> Result<Option<&[u8]>> {
        if offset + len as u64 > self.len {
            return Ok(None);
        }
        if offset < self.window_start || offset + len as u64 > self.window_start + self.window.len() as u64 {
            let len = len.max(MIB).min((self.len - offset) as usize);
            (self.window, self.window_start) = (self.disk.read(self.name, offset, len).in_file(self.name)?, offset);
        }
        Ok(Some(&self.window[(offset - self.window_start) as usize..][..len]))
    }

    fn payload(&mut self, offset: u64) -> Result<Option<&[u8]>> {
        let Some(header) = self.header(offset)? else { return Ok(None) };
        let payload = self.read(offset + HEADER as u64, header.payload_len)?;
        Ok(payload.filter(|payload| crc32fast::hash(payload) == header.payload_checksum))
    }

    /// Whether a bad record is followed so closely by a header that it was an empty one, and nothing is lost with it.
    fn is_voucher(&mut self, offset: u64) -> Result<bool> {
        Ok(self.header(offset + HEADER as u64)?.is_some())
    }

    /// The next header after a bad record, if any later one says that the bad record had been synced.
    fn end_of_damage(&mut self, offset: u64) -> Result<Option<u64>> {
        let mut next = None;
        for later in offset + 1..self.len {
            if let Some(header) = self.header(later)? {
                next = next.or(Some(later));
                if header.synced_len > offset {
                    return Ok(next);
                }
            }
        }
        Ok(None)
    }

    fn header(&mut self, offset: u64) -> Result<Option<Header>> {
        let header = self.read(offset, HEADER)?;
        let intact = |header: &&[u8]| load_word(header, 0) <= offset && header[16..] == header_checksum(header, offset);
        Ok(header.filter(intact).map(|header| Header {
            synced_len: load_word(header, 0),
            payload_len: load_word(header, 8) as u32 as usize,
            payload_checksum: load_word(header, 12) as u32,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::disk::MemoryDisk;

    /// Four records of 30 bytes each, with a sync and its empty record after the second.
    fn segment() -> MemoryDisk {
        let disk = MemoryDisk::default();
        let mut writer = LogWriter::create(&(Arc::new(disk.clone()) as Arc<dyn Disk>), "log".into()).unwrap();
        for record in 0..4 {
            writer.append(|payload| payload.extend([record; 10])).unwrap();
            if record == 1 {
                writer.sync().unwrap();
            }
        }
        disk
    }

    /// The sound records, and where each stretch of damage starts.
    fn records(disk: &MemoryDisk) -> (Vec<u8>, Vec<u64>) {
        let mut records = Vec::new();
        let gaps = replay(disk, "log", |_, payload| {
            records.push(payload[0]);
            Ok(())
        });
        (records, gaps.unwrap().into_iter().map(|gap| gap.start).collect())
    }

    #[test]
    fn a_bad_byte_is_damage_below_the_synced_length_and_a_torn_tail_above_it() {
        for byte in 0..140 {
            let disk = segment();
            disk.flip_bit("log", byte).unwrap();
            let expected = match byte {
                ..30 => (vec![1, 2, 3], vec![0]),
                30..60 => (vec![0, 2, 3], vec![30]),
                60..80 => (vec![0, 1, 2, 3], vec![]),
                80..110 => (vec![0, 1], vec![]),
                _ => (vec![0, 1, 2], vec![]),
            };
            assert_eq!(records(&disk), expected, "byte {byte}");
        }
    }

    #[test]
    fn a_power_cut_keeps_a_prefix_with_all_that_was_synced() {
        for seed in 0..200 {
            let (records, gaps) = records(&segment().after_power_cut(&mut fastrand::Rng::with_seed(seed)));
            assert!(gaps.is_empty() && records.len() >= 2 && [0, 1, 2, 3].starts_with(&records));
        }
    }
}
