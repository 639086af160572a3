//! One writer counts upwards. Each commit puts its count under a key of its own, in one of two tables by turns. So a
//! copy is of one point in write order exactly if the counts in it have no gap.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use fastrand::Rng;
use saltern::base::clock::ManualClock;
use saltern::base::disk::{Disk, MemoryDisk};
use saltern::base::limits::{Budget, MIB};
use saltern::base::time::{Order, TimeRange};
use saltern::base::value::{Kind, Value};
use saltern::store::{
    Batch, Checkpoint, Columns, Family, Field, Frame, Key, Options, Pace, Restoration, Scan, Schema, Store, TableKind,
};

const TABLES: [&str; 2] = ["even", "odd"];

fn open(disk: &MemoryDisk) -> Store {
    let options = Options { memstore_bytes: 2_000, ..Options::new(Budget { total: 64 * MIB }, 2) };
    let store = Store::open(Arc::new(disk.clone()), ManualClock::at(0), options).unwrap();
    for name in TABLES {
        let families = vec![Family::new("f", None, None)];
        let schema =
            Schema { kind: TableKind::Readings { salt_buckets: 1 }, families, region_bytes: 1 << 30, rowkey: None };
        store.create_table(name, schema, &[vec![128]]).unwrap();
    }
    store
}

fn write(store: &Store, count: i64) {
    let (table, mut batch) = (store.table(TABLES[count as usize % 2]).unwrap(), Batch::default());
    let field = table.dictionary.fields.intern(&Field { kind: Kind::Int, name: b"count", scope: b"" }.definition());
    let mut row = batch.put(Key::Interned(table.dictionary.keys.intern(&(count * 37).to_le_bytes())));
    row.field(field, Value::Int(count));
    row.finish(count);
    store.commit(&[(&table, &batch)], true).unwrap();
}

/// The last count, once it has seen that all before it are there.
fn last_count(store: &Store) -> i64 {
    let (mut counts, mut frame) = (Vec::new(), Frame::default());
    for table in store.tables() {
        for key in 0..table.dictionary.keys.count() {
            let mut scan =
                Scan { columns: &Columns::ALL, remaining: TimeRange::ALL, order: Order::OldestFirst, weight: 99 };
            table.next_page(Key::Interned(key), &mut scan, &mut frame).unwrap();
            counts.extend(frame.columns().flat_map(|column| &column.cells).map(|cell| cell.word as i64));
        }
    }
    counts.sort_unstable();
    assert_eq!(counts, (1..=counts.len() as i64).collect::<Vec<_>>());
    counts.len() as i64
}

fn restore(checkpoint: &Checkpoint, disk: &MemoryDisk) -> io::Result<()> {
    let mut restoration = Restoration::begin(disk)?;
    for file in checkpoint.files() {
        restoration.start_file(&file.name)?;
        restoration.append(&checkpoint.read(file, 0, usize::MAX).unwrap())?;
    }
    restoration.finish()
}

fn last_count_in(checkpoint: &Checkpoint) -> i64 {
    let copy = MemoryDisk::default();
    restore(checkpoint, &copy).unwrap();
    last_count(&open(&copy))
}

fn store_with(disk: &MemoryDisk, counts: i64) -> Store {
    let store = open(disk);
    (1..=counts).for_each(|count| write(&store, count));
    store
}

#[test]
fn a_checkpoint_is_one_point_in_write_order_whatever_else_goes_on() {
    let (store, acknowledged) = (&open(&MemoryDisk::default()), &AtomicI64::new(0));
    std::thread::scope(|scope| {
        let mut target = 0;
        for seed in 0..20 {
            target += 40;
            let writer = scope.spawn(move || {
                (target - 39..=target).for_each(|count| (write(store, count), acknowledged.store(count, SeqCst)).1);
            });
            scope.spawn(move || {
                store.split(&store.table(TABLES[seed % 2]).unwrap(), &[Rng::with_seed(seed as u64).u8(..)]).unwrap();
                store.compact(Pace::Major).unwrap();
            });
            while !writer.is_finished() {
                let promised = acknowledged.load(SeqCst);
                assert!(last_count_in(&store.checkpoint().unwrap()) >= promised);
            }
        }
    });
}

#[test]
fn files_stay_while_a_checkpoint_holds_them_and_no_longer() {
    let disk = MemoryDisk::default();
    let store = store_with(&disk, 50);
    let (first, second) = (store.checkpoint().unwrap(), store.checkpoint().unwrap());
    (51..=99).for_each(|count| write(&store, count));
    store.flush().and_then(|()| store.compact(Pace::Major)).unwrap();
    TABLES.into_iter().for_each(|name| store.drop_table(name).unwrap());
    drop(first);
    assert_eq!(last_count_in(&second), 50);
    drop(second);
    assert!(disk.list().unwrap().iter().all(|name| name.starts_with("node.manifest")));
}

#[test]
fn a_disk_that_fails_at_any_point_of_the_flush_still_gives_a_whole_checkpoint() {
    for changes in 0..40 {
        let disk = MemoryDisk::default();
        let store = store_with(&disk, 9);
        disk.fail_after(Some(changes));
        assert_eq!(last_count_in(&store.checkpoint().unwrap()), 9, "after {changes} changes");
    }
}

#[test]
fn a_restore_that_loses_power_is_whole_or_empty_or_marked_and_can_be_made_again() {
    let store = store_with(&MemoryDisk::default(), 9);
    let checkpoint = store.checkpoint().unwrap();
    let mut marked = 0;
    for (seed, changes) in (0..400).map(|seed| (seed, seed % 50)) {
        let disk = MemoryDisk::default();
        disk.fail_after(Some(changes));
        let is_done = restore(&checkpoint, &disk).is_ok();
        let disk = disk.after_power_cut(&mut Rng::with_seed(seed));
        let is_marked = Restoration::check_none_unfinished(&disk).is_err();
        if is_marked || disk.list().unwrap().is_empty() {
            assert!(!is_done);
            restore(&checkpoint, &disk).unwrap();
        }
        marked += usize::from(is_marked);
        assert_eq!(last_count(&open(&disk)), 9);
    }
    assert!((1..400).contains(&marked));
}
