//! Dropping a table: it stays dropped, its files go, and its neighbours never notice.

use std::sync::Arc;

use saltern::base::clock::SystemClock;
use saltern::base::disk::{Disk, MemoryDisk};
use saltern::base::limits::Budget;
use saltern::base::time::TimeRange;
use saltern::base::value::Value;
use saltern::store::{Batch, Columns, Error, Options, Store, SyncPolicy, Workers, Write};
use saltern::table::series::Series;
use saltern::table::{Database, Readings, Writer};

fn open(disk: &MemoryDisk) -> Database {
    let budget = Budget { total: Budget::SMALLEST };
    let store = Store::open(Arc::new(disk.clone()), Arc::new(SystemClock::default()), Options::new(budget, 1));
    Database::open(store.unwrap(), budget, 2, Vec::new()).unwrap()
}

fn reading(table: &Arc<Readings>, field: &str) -> Batch {
    let mut writer = Writer::new(table.clone(), Batch::default());
    writer.put(Series("m"), 1, [(field, Value::Int(1))]).unwrap();
    writer.batch
}

fn write(database: &Database, table: &str, field: &str) {
    let table = database.table_or_create(table).unwrap();
    database.store.commit(&[(&table.store, &reading(&table, field))], true).unwrap();
}

fn fields(table: &Readings) -> Vec<&str> {
    let mut cells = Vec::new();
    table.latest(0, &Columns::ALL, TimeRange::ALL, &mut cells).unwrap();
    cells.iter().map(|cell| table.field_name(cell.field)).collect()
}

fn files_but_the_wal(disk: &MemoryDisk) -> Vec<String> {
    disk.list().unwrap().into_iter().filter(|name| !name.ends_with(".wal")).collect()
}

/// A database whose table `old` has a store file and a WAL record, and the files that it had before there was one.
fn prepare(disk: &MemoryDisk) -> (Database, Vec<String>) {
    let database = open(disk);
    write(&database, "kept", "a");
    database.store.flush().unwrap();
    let files_before = files_but_the_wal(disk);
    write(&database, "old", "flushed");
    database.store.flush().unwrap();
    write(&database, "old", "logged");
    (database, files_before)
}

#[test]
fn a_drop_that_is_cut_short_anywhere_leaves_all_of_the_table_or_nothing() {
    for (changes, seed) in (0..16).flat_map(|changes| (0..4).map(move |seed| (changes, seed))) {
        let disk = MemoryDisk::default();
        let (database, files_before) = prepare(&disk);
        disk.fail_after(Some(changes));
        let outcome = database.drop_table("old");

        let disk = disk.after_power_cut(&mut fastrand::Rng::with_seed(seed));
        let database = open(&disk);
        assert_eq!(fields(&database.table("kept").unwrap()), ["a"]);
        match database.table("old") {
            Some(table) => assert!(outcome.is_err() && fields(&table) == ["flushed", "logged"]),
            None => assert_eq!(files_but_the_wal(&disk), files_before),
        }
    }
}

#[test]
fn a_new_table_of_the_same_name_starts_empty_and_stays_so() {
    let disk = MemoryDisk::default();
    let (database, _) = prepare(&disk);
    database.drop_table("old").unwrap();
    write(&database, "old", "fresh");
    let database = open(&disk.after_power_cut(&mut fastrand::Rng::with_seed(1)));
    assert_eq!(fields(&database.table("old").unwrap()), ["fresh"]);
}

#[test]
fn whoever_still_holds_it_can_read_but_is_not_acknowledged() {
    let disk = MemoryDisk::default();
    let (database, files_before) = prepare(&disk);
    let old = database.table("old").unwrap();
    database.drop_table("old").unwrap();

    let workers = Workers::start(database.store.clone(), SyncPolicy::Always, drop).unwrap();
    let (sender, outcomes) = std::sync::mpsc::channel();
    for table in [old.clone(), database.table("kept").unwrap()] {
        let (batches, sender) = (vec![(table.store.clone(), reading(&table, "a"))], sender.clone());
        workers.submit(Write { batches, awaited: true, done: Box::new(move |outcome| sender.send(outcome).unwrap()) });
    }
    workers.stop().unwrap();
    assert_eq!(outcomes.try_iter().collect::<Vec<_>>(), [Err(Error::Dropped { table: "old".into() }), Ok(())]);
    assert_eq!(fields(&old), ["flushed", "logged"]);
    drop(old);
    assert_eq!(files_but_the_wal(&disk), files_before);
}
