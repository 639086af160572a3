//! The files of a data directory. An input takes the place of one, and is given checksums that fit it: without that, no
//! reader would ever get past them.

use std::sync::{Arc, LazyLock};

use saltern::base::clock::ManualClock;
use saltern::base::disk::{Disk, MemoryDisk};
use saltern::base::time::{Order, SECOND, TimeRange};
use saltern::base::value::Value;
use saltern::store::{
    Batch, CellRead, Check, Columns, Family, Frame, Key, Pace, Patience, Result, Rows, Scan, Schema, Store, Table,
    TableKind, Tombstone,
};

use super::sample::{self, NOW, Sample};

const LOG_HEADER: usize = 20;

/// By name. They have no copies, which would stand in for whatever is refused.
static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let disk = MemoryDisk::default();
    drop(Sample::new(&disk));
    let store = sample::open_store(&disk).unwrap();
    let mut families = vec![Family::new("a", Some(1), None), Family::new("b", Some(3), None)];
    families[1].storage.compressed = true;
    let plain = store.create_table(
        "plain",
        Schema { kind: TableKind::Plain, families, region_bytes: 1 << 30, rowkey: None },
        &[],
    );
    let (plain, readings) = (plain.unwrap(), store.table("readings").unwrap());
    for generation in 0..2 {
        store.flush().unwrap();
        store.commit(&[(&plain, &plain_batch(generation)), (&readings, &readings_batch(generation))], true).unwrap();
    }
    let mut names = disk.list().unwrap();
    names.retain(|name| !name.ends_with("-copy"));
    names.sort();
    let read = |name: String| (name.clone(), disk.read(&name, 0, disk.size(&name).unwrap() as usize).unwrap());
    names.into_iter().map(read).collect()
});

fn plain_batch(time: i64) -> Batch {
    let mut batch = Batch::default();
    for (family, key, columns) in [(0, &b"one"[..], 1), (1, b"one", 2), (1, b"two", 5)] {
        let mut row = batch.put(Key::Literal { family, key });
        (0..columns).for_each(|column| row.column(&[column], Value::Bytes(&[column, 7])));
        row.finish(time);
    }
    batch.delete(Key::Literal { family: 1, key: b"two" }, &Tombstone { column: None, range: TimeRange::before(time) });
    batch
}

fn readings_batch(time: i64) -> Batch {
    let mut batch = Batch::default();
    for (field, value) in [Value::Float(0.5), Value::Int(3)].into_iter().enumerate() {
        let mut row = batch.put(Key::Interned(0));
        row.field(field as u32, value);
        row.finish(time + field as i64);
    }
    batch.delete(Key::Interned(0), &Tombstone { column: Some(b"temp".into()), range: TimeRange::at(10 * SECOND) });
    batch
}

fn extension(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or_default()
}

pub fn seeds(extensions: &[&str]) -> Vec<Vec<u8>> {
    let files = (0..).zip(&*FILES).filter(|(_, (name, _))| extensions.contains(&extension(name)));
    files.map(|(index, (_, bytes))| [&[index], &bytes[..]].concat()).collect()
}

/// The index of a file, and its content.
pub fn replace_one(input: &[u8]) -> bool {
    let Some(((name, original), content)) = input.split_first().and_then(|it| Some((FILES.get(*it.0 as usize)?, it.1)))
    else {
        return false;
    };
    let content = match extension(name) {
        "store" => sealed_like(original, content.to_vec()),
        "wal" | "dictionary" => sealed_log(content.to_vec()),
        _ => sealed_manifest(content),
    };
    let disk = MemoryDisk::default();
    for (other, bytes) in &*FILES {
        disk.create(other).unwrap().append(if other == name { &content } else { bytes }).unwrap();
    }
    let _ = Check::run(Arc::new(disk.clone()), ManualClock::at(NOW), sample::options());
    sample::open_store(&disk).and_then(|store| use_fully(&store)).unwrap_or(false)
}

/// Keeps the length and the places of the checksums that the original has, each of which follows what it covers.
fn sealed_like(original: &[u8], mut content: Vec<u8>) -> Vec<u8> {
    content.resize(original.len(), 0);
    let (mut start, mut end, mut checksum) = (0, 0, crc32fast::Hasher::new());
    while let Some(stored) = original.get(end + 1..end + 5) {
        checksum.update(&original[end..=end]);
        end += 1;
        if checksum.clone().finalize().to_le_bytes() == stored {
            let fitting = crc32fast::hash(&content[start..end]);
            content[end..end + 4].copy_from_slice(&fitting.to_le_bytes());
            (start, end, checksum) = (end + 4, end + 4, crc32fast::Hasher::new());
        }
    }
    assert!(original.len() - start < 16, "the checksums were not all found");
    content
}

fn sealed_log(mut content: Vec<u8>) -> Vec<u8> {
    let mut offset = 0;
    while let Some((header, rest)) = content[offset..].split_first_chunk_mut::<LOG_HEADER>() {
        let len = rest.len().min(u32::from_le_bytes(header[8..12].try_into().unwrap()) as usize);
        header[8..12].copy_from_slice(&(len as u32).to_le_bytes());
        header[12..16].copy_from_slice(&crc32fast::hash(&rest[..len]).to_le_bytes());
        let checksum = crc32fast::hash(&[&header[..16], &(offset as u64).to_le_bytes()].concat());
        header[16..].copy_from_slice(&checksum.to_le_bytes());
        offset += LOG_HEADER + len;
    }
    content
}

fn sealed_manifest(content: &[u8]) -> Vec<u8> {
    let (line, json) = super::split(content, b'\n');
    let start = line.rsplit_once(' ').map_or("", |(start, _)| start);
    [format!("{start} {:08x}\n", crc32fast::hash(json)).as_bytes(), json].concat()
}

/// Reads, flushes and compacts everything, and says whether all was sound.
fn use_fully(store: &Store) -> Result<bool> {
    let mut is_sound = true;
    for table in store.tables() {
        is_sound &= read(&table).is_ok();
    }
    store.flush()?;
    store.compact(Pace::Major)?;
    Ok(is_sound && store.damage().is_empty())
}

fn read(table: &Table) -> Result<()> {
    let (mut frame, columns) = (Frame::default(), &Columns::ALL);
    for key in (0..table.dictionary.keys.count()).map(Key::Interned) {
        table.newest_cells(key, columns, TimeRange::ALL, &|| usize::MAX)?;
        for (order, weight) in [(Order::NewestFirst, 100), (Order::OldestFirst, usize::MAX)] {
            let mut scan = Scan { columns, remaining: TimeRange::ALL, order, weight };
            while !scan.remaining.is_empty() {
                table.next_page(key, &mut scan, &mut frame)?;
                frame.columns().for_each(|column| column.cells.iter().for_each(|cell| _ = column.value(cell)));
            }
        }
    }
    if table.schema().kind == TableKind::Plain { read_cells(table) } else { Ok(()) }
}

fn read_cells(table: &Table) -> Result<()> {
    let families: &Vec<_> = &table.schema().live_families().map(|(index, _)| (index, Columns::ALL)).collect();
    for (reversed, raw) in [(false, true), (true, false)] {
        let rows = Rows::Between { start: b"", end: None, reversed };
        let mut cells = table.cells(CellRead { rows, families, raw, patience: Patience::Waits })?;
        while cells.current().is_some() {
            cells.step()?;
        }
    }
    let mut start = Vec::new();
    while let Some(key) = table.first_key_from(&start)? {
        table.row(&key, &Columns::ALL)?;
        start = [&key[..], &[0]].concat();
    }
    Ok(())
}
