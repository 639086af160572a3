//! A full disk and a size cap refuse puts, keep reads and deletes working, and let puts go on again unasked.

use std::sync::Arc;

use saltern::base::clock::ManualClock;
use saltern::base::disk::MemoryDisk;
use saltern::base::limits::{Budget, MIB};
use saltern::base::time::{SECOND, TimeRange};
use saltern::base::value::Value;
use saltern::store::{
    Batch, Columns, Error, Family, Key, Options, Pace, Result, Schema, Store, Table, TableKind, Tombstone,
};

const SIZE: u64 = 4 * MIB as u64;
const ROWS: i64 = 100;

struct Plant {
    disk: MemoryDisk,
    clock: Arc<ManualClock>,
    store: Store,
    table: Arc<Table>,
    /// How many rows have been stored. Each has its number as its key and as its time.
    rows: i64,
}

impl Plant {
    fn on(disk: MemoryDisk) -> Plant {
        let clock = ManualClock::at(SECOND);
        let store = Store::open(Arc::new(disk.clone()), clock.clone(), Options::new(Budget { total: 256 * MIB }, 1));
        let (store, families) = (store.unwrap(), vec![Family::new("f", None, None)]);
        let schema = Schema { kind: TableKind::Plain, families, region_bytes: u64::MAX, rowkey: None };
        Plant { table: store.create_table("t", schema, &[]).unwrap(), disk, clock, store, rows: 0 }
    }

    /// Values that do not compress, so that a flush needs as much room as the WAL took.
    fn put(&mut self) -> Result<()> {
        let mut batch = Batch::default();
        for time in self.rows..self.rows + ROWS {
            let mut value = [0; 200];
            fastrand::Rng::with_seed(time as u64).fill(&mut value);
            let mut row = batch.put(Key::Literal { family: 0, key: &time.to_be_bytes() });
            row.column(b"v", Value::Bytes(&value));
            row.finish(time);
        }
        self.store.admit(batch.bytes().len())?;
        self.store.commit(&[(&self.table, &batch)], true).map(|()| self.rows += ROWS)
    }

    fn fill(&mut self) -> Error {
        (0..1_000).find_map(|_| self.put().err()).expect("puts are refused in the end")
    }

    fn delete(&self, rows: std::ops::Range<i64>) {
        let (mut batch, all) = (Batch::default(), Tombstone { column: None, range: TimeRange::ALL });
        rows.for_each(|row| batch.delete(Key::Literal { family: 0, key: &row.to_be_bytes() }, &all));
        self.store.commit(&[(&self.table, &batch)], true).unwrap();
    }

    fn has(&self, row: i64) -> bool {
        !self.table.row(&row.to_be_bytes(), &Columns::ALL).unwrap()[0].is_empty()
    }

    /// What the daemon's threads do in a second or two.
    fn wait(&self) {
        self.clock.advance(SECOND);
        if self.store.admit(0).is_err() {
            while self.store.compact(Pace::Reclaim).unwrap() {}
            self.clock.advance(SECOND);
        }
    }
}

fn small_disk() -> MemoryDisk {
    let disk = MemoryDisk::default();
    disk.set_capacity(SIZE, 0);
    disk
}

#[test]
fn a_disk_that_the_store_fills_is_emptied_by_deleting() {
    let mut plant = Plant::on(small_disk());
    assert!(matches!(plant.fill(), Error::DiskFull { .. }));
    assert!(plant.store.disk_bytes().unwrap() > SIZE * 3 / 4);
    assert!((0..plant.rows).all(|row| plant.has(row)));
    plant.wait();
    assert!(plant.put().is_err() && plant.store.failure().is_some());

    plant.delete(0..plant.rows / 4);
    plant.wait();
    plant.put().unwrap();
    assert!(plant.store.failure().is_none() && !plant.has(0) && plant.has(plant.rows / 2));
}

#[test]
fn a_disk_that_another_program_fills_still_takes_deletes() {
    let mut plant = Plant::on(small_disk());
    (0..3).for_each(|_| plant.put().unwrap());
    plant.disk.set_capacity(SIZE, SIZE);
    assert!(plant.put().unwrap_err().is_passing());
    plant.wait();
    assert!(matches!(plant.put(), Err(Error::DiskFull { .. })));
    plant.delete(0..1);
    assert!(!plant.has(0) && plant.has(1));

    plant.disk.set_capacity(SIZE, 0);
    plant.wait();
    plant.put().unwrap();
}

#[test]
fn a_size_cap_refuses_puts_and_removes_nothing() {
    let mut plant = Plant::on(MemoryDisk::default());
    plant.store.set_size_cap(Some(SIZE));
    assert!(matches!(plant.fill(), Error::OverCap { .. }));
    assert!((SIZE * 9 / 10..=SIZE).contains(&plant.store.disk_bytes().unwrap()));
    assert!((0..plant.rows).all(|row| plant.has(row)));
}

#[test]
fn a_table_that_may_be_evicted_gives_up_its_oldest() {
    let mut plant = Plant::on(MemoryDisk::default());
    plant.store.set_size_cap(Some(SIZE));
    plant.store.set_evictable(|_| true);
    for _ in 0..500 {
        plant.put().unwrap();
        assert!(plant.store.disk_bytes().unwrap() <= SIZE);
    }
    let kept: Vec<bool> = (0..plant.rows).map(|row| plant.has(row)).collect();
    assert!(kept.is_sorted() && !kept[0]);
    assert!(kept.iter().filter(|&&kept| kept).count() as u64 * 200 > SIZE * 2 / 3);
}

#[test]
fn eviction_ends_though_a_tombstone_reaches_back_for_ever() {
    let mut plant = Plant::on(MemoryDisk::default());
    plant.store.set_size_cap(Some(SIZE));
    plant.store.set_evictable(|_| true);
    for round in 1..=300 {
        plant.put().unwrap();
        if round % 20 == 0 {
            plant.store.flush().unwrap();
            plant.delete(plant.rows - 1..plant.rows);
        }
    }
    assert!(!plant.has(0) && !plant.has(plant.rows - 1) && plant.has(plant.rows - 2));
}

#[test]
fn an_idle_store_changes_nothing_on_disk() {
    let mut plant = Plant::on(small_disk());
    plant.put().unwrap();
    let changes = plant.disk.changes();
    for _ in 0..100 {
        plant.wait();
        assert!(!plant.store.compact(Pace::Idle).unwrap());
    }
    assert_eq!(plant.disk.changes(), changes);
}
