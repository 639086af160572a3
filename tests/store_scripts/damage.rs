//! Damage to any one file is named, the store opens, and it never turns into a wrong answer or a panic.

use std::sync::Arc;

use saltern::base::clock::ManualClock;
use saltern::base::disk::{Disk, MemoryDisk};
use saltern::base::time::TimeRange;
use saltern::base::value::Value;
use saltern::store::{Batch, Check, Columns, Error, Harm, Key, Pace, Result, Store};

use crate::sample;

/// The empty record that ends a synced log. Nothing is lost with it.
const VOUCHER: u64 = 20;

fn sample_disk() -> MemoryDisk {
    let disk = MemoryDisk::default();
    sample::write_to(disk.clone()).unwrap();
    disk
}

fn files_with(disk: &MemoryDisk, part: &str) -> Vec<(String, u64)> {
    let names = disk.list().unwrap().into_iter().filter(|name| name.contains(part));
    let files: Vec<_> = names.map(|name| (name.clone(), disk.size(&name).unwrap())).collect();
    assert!(!files.is_empty(), "no {part}");
    files
}

fn read(disk: &MemoryDisk) -> Result<String> {
    sample::contents(&sample::open(disk.clone())?)
}

fn flipped(disk: &MemoryDisk, name: &str, offset: u64) -> MemoryDisk {
    let disk = disk.copy();
    disk.flip_bit(name, offset as usize).unwrap();
    disk
}

fn without(disk: &MemoryDisk, name: &str) -> MemoryDisk {
    let disk = disk.copy();
    disk.remove(name).unwrap();
    disk
}

fn check(disk: &MemoryDisk) -> Check {
    Check::run(Arc::new(disk.clone()), ManualClock::at(sample::NOW), sample::options()).unwrap()
}

/// The damaged files and their harm. A file that two regions list counts once.
fn named(store: &Store) -> Vec<(String, Harm)> {
    let mut named: Vec<_> = store.damage().into_iter().map(|damage| (damage.file, damage.harm)).collect();
    named.dedup();
    named
}

fn blames<T>(outcome: &Result<T>, name: &str) -> bool {
    matches!(outcome, Err(Error::Damaged { file, .. } | Error::Missing { file }) if file == name)
}

fn put(store: &Store, key: &[u8], time: i64) {
    let mut batch = Batch::default();
    let mut row = batch.put(Key::Literal { family: 0, key });
    row.column(b"a", Value::Bytes(key));
    row.finish(time);
    store.commit(&[(&store.table("plain").unwrap(), &batch)], true).unwrap();
}

fn has(store: &Store, key: &[u8]) -> bool {
    !store.table("plain").unwrap().row(key, &Columns::ALL).unwrap()[0].is_empty()
}

#[test]
fn a_manifest_or_dictionary_is_mended_from_its_copy() {
    let sound = sample_disk();
    let expected = read(&sound.copy());
    for (name, size) in [".manifest", ".region", ".dictionary"].into_iter().flat_map(|part| files_with(&sound, part)) {
        let mut harmless = 0;
        for offset in 0..size {
            let disk = flipped(&sound, &name, offset);
            let store = sample::open(disk.clone()).unwrap();
            assert_eq!(sample::contents(&store), expected, "byte {offset} of {name}");
            harmless += u64::from(named(&store) != [(name.clone(), Harm::None)]);
            assert_eq!(named(check(&disk).store()), [], "byte {offset} of {name}");
        }
        assert!(harmless <= if name.contains(".dictionary") { 2 * VOUCHER } else { 0 }, "{harmless} in {name}");
        let disk = without(&sound, &name);
        assert_eq!(read(&disk), expected);
        assert_eq!(files_with(&disk, "-copy").len(), files_with(&sound, "-copy").len());
    }
}

#[test]
fn losing_both_copies_stops_the_start_and_removes_nothing() {
    for part in [".manifest", ".region", ".dictionary"] {
        let (disk, sound) = (sample_disk(), sample_disk());
        let name = &files_with(&disk, part)[0].0;
        [name.clone(), format!("{name}-copy")].iter().for_each(|name| disk.flip_bit(name, 25).unwrap());
        assert!(blames(&sample::open(disk.clone()), name), "{name}");
        assert_eq!(disk.list().unwrap(), sound.list().unwrap());
        let disk = without(&without(&sound, name), &format!("{name}-copy"));
        assert!(matches!(sample::open(disk), Err(Error::Missing { .. })), "{name}");
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let disk = sample_disk();
    let mut manifest = disk.read("node.manifest", 0, disk.size("node.manifest").unwrap() as usize).unwrap();
    manifest["saltern ".len()] = b'7';
    disk.create("node.manifest").unwrap().append(&manifest).unwrap();
    let refusal = sample::open(disk).err().unwrap().to_string();
    assert_eq!(refusal, "node.manifest is in format 7, which needs a newer Saltern");
}

#[test]
fn a_flipped_bit_anywhere_in_a_store_file_is_found_and_fails_the_read_that_meets_it() {
    let sound = sample_disk();
    let expected = read(&sound);
    for (name, size) in files_with(&sound, ".store") {
        for offset in 0..size {
            let disk = flipped(&sound, &name, offset);
            assert_eq!(named(check(&disk).store()), [(name.clone(), Harm::Unreadable)], "byte {offset}");
            let outcome = sample::contents(&sample::open(disk).unwrap());
            assert!(blames(&outcome, &name) || outcome == expected, "byte {offset} of {name}");
        }
    }
}

#[test]
fn a_missing_store_file_fails_only_the_reads_of_its_times() {
    let disk = sample_disk();
    let file = sample::open(disk.clone()).unwrap().table("readings").unwrap().file_statuses().remove(1);
    let store = sample::open(without(&disk, &file.name)).unwrap();
    assert_eq!(named(&store), [(file.name.clone(), Harm::Unreadable)]);
    let newest = |range| store.table("readings").unwrap().newest_cells(Key::Interned(0), &Columns::ALL, range, &|| 99);
    assert!(blames(&newest(TimeRange::ALL), &file.name));
    assert!(!newest(TimeRange::after(file.cell_times.hull(file.tombstone_times).newest)).unwrap().is_empty());
    assert!(has(&store, b"narrow"));
}

#[test]
fn compaction_leaves_a_damaged_file_as_it_is_and_goes_on_around_it() {
    let sound = sample_disk();
    let expected = read(&sound);
    for (name, _) in files_with(&sound, ".store") {
        let disk = flipped(&sound, &name, 0);
        let store = sample::open(disk.clone()).unwrap();
        assert!(blames(&store.compact(Pace::Major), &name), "{name}");
        for _ in 0..20 {
            put(&store, b"narrow", -1);
            store.flush().unwrap();
        }
        while store.compact(Pace::Major).unwrap() {}
        assert!(files_with(&disk, ".store").len() < 12);
        disk.flip_bit(&name, 0).unwrap();
        assert_eq!(read(&disk), expected);
    }
}

#[test]
fn setting_a_store_file_aside_gives_up_only_the_keys_that_were_named() {
    let sound = sample_disk();
    let expected = read(&sound).unwrap();
    let name = sample::open(sound.clone()).unwrap().table("readings").unwrap().file_statuses().remove(0).name;
    let disk = flipped(&sound, &name, 0);
    let found = check(&disk);
    let lost: Vec<_> = found.keys_lost_from(&found.store().damage()[0]).unwrap().iter().map(|it| it.0).collect();
    assert_eq!(lost, [b"cellar"]);
    found.set_aside().unwrap();

    assert_eq!(files_with(&disk, ".damaged")[0].0, format!("{name}.damaged"));
    assert_eq!(named(check(&disk).store()), []);
    let others = |text: &str| text.lines().filter(|line| !line.starts_with("cellar")).collect::<String>();
    assert_eq!(others(&read(&disk).unwrap()), others(&expected));

    let disk = without(&sound, &name);
    check(&disk).set_aside().unwrap();
    assert!(named(check(&disk).store()).is_empty() && read(&disk).unwrap().contains("yard"));
}

#[test]
fn damage_in_the_wal_costs_one_record_and_is_remembered_until_the_user_has_been_told() {
    let (sound, keys) = (MemoryDisk::default(), [&b"first"[..], b"second", b"last"]);
    let store = sample::write_to(sound.clone()).unwrap();
    store.flush().unwrap();
    keys.iter().for_each(|key| put(&store, key, 1));
    let (name, size) = files_with(&sound, ".wal").remove(0);
    let mut harmless = 0;
    for offset in 0..size {
        let store = sample::open(flipped(&sound, &name, offset)).unwrap();
        match keys.iter().filter(|key| !has(&store, key)).count() {
            0 => harmless += 1,
            lost => assert_eq!((lost, named(&store)), (1, vec![(name.clone(), Harm::Lost)]), "byte {offset}"),
        }
    }
    assert_eq!(harmless, 3 * VOUCHER);

    for disk in [flipped(&sound, &name, 30), without(&sound, &name)] {
        sample::open(disk.clone()).unwrap().flush().unwrap();
        assert_eq!(named(&sample::open(disk.clone()).unwrap()), [(name.clone(), Harm::Lost)]);
        check(&disk).set_aside().unwrap();
        assert_eq!(named(&sample::open(disk).unwrap()), []);
    }
}
