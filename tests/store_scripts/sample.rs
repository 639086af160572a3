//! A small data directory with some of everything that the formats can hold.
//!
//! `format-1/` is this sample as the store first wrote it. It is never written again: every later Saltern must open it.
//! A new format gets a directory of its own, from `write_to`.

use std::fmt::Write as _;
use std::path::Path;
use std::sync::Arc;

use saltern::base::clock::ManualClock;
use saltern::base::disk::{Disk, MemoryDisk, OsDisk};
use saltern::base::limits::{Budget, MIB};
use saltern::base::time::{DAY, Order, SECOND, Time, TimeRange};
use saltern::base::value::Value;
use saltern::store::{
    Batch, BlockSizes, Columns, Family, Field, Frame, Key, Options, Result, Scan, Schema, Store, Table, TableKind,
    Tombstone,
};

pub const NOW: Time = 20_000 * DAY;
const LONG_RUN: i64 = 140;

pub fn options() -> Options {
    let blocks = BlockSizes { columns: 10, page_entries: 3, filter_keys: 2, ..BlockSizes::default() };
    Options { blocks, ..Options::new(Budget { total: 64 * MIB }, 1) }
}

pub fn open(disk: impl Disk + 'static) -> Result<Store> {
    Store::open(Arc::new(disk), ManualClock::at(NOW), options())
}

/// Leaves two generations of store files, a region that has split, and a third generation in the WAL.
pub fn write_to(disk: impl Disk + 'static) -> Result<Store> {
    let store = open(disk)?;
    let family = |name: &str, versions| Family::new(name, versions, None);
    let create = |name, kind, families| {
        store.create_table(name, Schema { kind, families, region_bytes: 1 << 30, rowkey: None }, &[])
    };
    let readings = create("readings", TableKind::Readings { salt_buckets: 1 }, vec![family("f", None)])?;
    let plain = create("plain", TableKind::Plain, vec![family("a", Some(1)), family("b", Some(3))])?;
    for generation in 0..3 {
        store.flush()?;
        store
            .commit(&[(&readings, &readings_batch(&readings, generation)), (&plain, &plain_batch(generation))], true)?;
    }
    store.split(&readings, b"roof")?;
    Ok(store)
}

fn readings_batch(table: &Table, generation: i64) -> Batch {
    let mut batch = Batch::default();
    let key = |key: &str| Key::Interned(table.dictionary.keys.intern(key.as_bytes()));
    let rows = if generation == 0 { LONG_RUN } else { 2 };
    let runs = [("cellar", 0..rows), ("roof", generation..generation + 2), ("yard", generation..generation + 1)];
    for (series, ticks) in runs {
        for tick in ticks {
            let mut row = batch.put(key(series));
            for (name, value) in fields(tick + generation) {
                let field = Field { kind: value.kind(), name: name.as_bytes(), scope: b"weather" };
                row.field(table.dictionary.fields.intern(&field.definition()), value);
            }
            row.finish(NOW + tick * 10 * SECOND);
        }
    }
    let range = TimeRange::at(NOW + (generation + 5) * 10 * SECOND);
    batch.delete(key("cellar"), &Tombstone { column: (generation == 1).then(|| b"decimal".into()), range });
    batch
}

/// A field for each way in which a chunk can be encoded.
fn fields(tick: i64) -> Vec<(&'static str, Value<'static>)> {
    let (wobble, noise) = (tick * tick % 7, (tick as u64 + 1).pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let decimal = (215 + wobble) as f64 / 10.0;
    let mut fields = vec![
        ("decimal", Value::Float(decimal)),
        ("single", Value::Float(f64::from(decimal as f32))),
        ("spiky", Value::Int(if tick == 70 { i64::MIN } else { -wobble })),
        ("counter", Value::Uint(tick as u64 * 5 + u64::from(tick > 90))),
        ("open", Value::Bool(wobble > 1)),
        (
            "state",
            Value::Text(["", "running running running running running running running running"][tick as usize % 2]),
        ),
        ("mixed", [Value::Int(tick), Value::Bytes(b"\0\xff"), Value::Float(0.5)][tick as usize % 3]),
    ];
    if tick % 16 == 0 {
        fields.extend([("bits", Value::Float(f64::from_bits(noise >> 2))), ("words", Value::Uint(noise))]);
    }
    fields
}

fn plain_batch(generation: i64) -> Batch {
    let mut batch = Batch::default();
    for (family, key, columns) in [(0, &b"narrow"[..], 1), (1, b"narrow", 2), (1, b"wide", 12)] {
        let mut row = batch.put(Key::Literal { family, key });
        (0..columns).for_each(|column| row.column(&[b'a' + column], Value::Bytes(&[generation as u8, column])));
        row.finish(generation);
    }
    let tombstone = Tombstone { column: Some(b"c".into()), range: TimeRange::before(generation) };
    batch.delete(Key::Literal { family: 1, key: b"wide" }, &tombstone);
    batch
}

/// Every cell of the sample, a column to a line.
pub fn contents(store: &Store) -> Result<String> {
    let (readings, plain) = (store.table("readings").unwrap(), store.table("plain").unwrap());
    let (mut text, mut frame) = (String::new(), Frame::default());
    for id in 0..readings.dictionary.keys.count() {
        let (columns, weight) = (&Columns::ALL, usize::MAX);
        let mut scan = Scan { columns, remaining: TimeRange::ALL, order: Order::NewestFirst, weight };
        while !scan.remaining.is_empty() {
            readings.next_page(Key::Interned(id), &mut scan, &mut frame)?;
            describe(readings.dictionary.keys.get(id).unwrap(), &frame, &mut text);
        }
    }
    let mut start = Vec::new();
    while let Some(key) = plain.first_key_from(&start)? {
        plain.row(&key, &Columns::ALL)?.iter().for_each(|family| describe(&key, family, &mut text));
        start = [&key[..], &[0]].concat();
    }
    Ok(text)
}

fn describe(key: &[u8], frame: &Frame, text: &mut String) {
    let mut columns: Vec<_> = frame.columns().collect();
    columns.sort_by_key(|column| &column.name);
    for column in columns {
        let cells: Vec<_> = column.cells.iter().map(|it| (frame.times[it.row as usize], column.value(it))).collect();
        writeln!(text, "{} {}: {cells:?}", key.escape_ascii(), column.name.escape_ascii()).unwrap();
    }
}

#[test]
fn a_directory_in_the_first_format_still_opens_and_reads_back() {
    let (original, copy) = (Path::new("tests/store_scripts/format-1"), tempfile::tempdir().unwrap());
    for entry in original.read_dir().unwrap().map(|entry| entry.unwrap()) {
        std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    let expected = contents(&write_to(MemoryDisk::default()).unwrap()).unwrap();
    assert!(expected.contains("roof decimal: [(1728000030000000000, Float(21.9)), "), "{expected}");

    let store = open(OsDisk::open(copy.path()).unwrap()).unwrap();
    assert_eq!(contents(&store).unwrap(), expected);
    store.flush().unwrap();
    while store.compact(saltern::store::Pace::Major).unwrap() {}
    assert_eq!(contents(&store).unwrap(), expected);
}
