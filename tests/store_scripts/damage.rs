//! Damage to a file is reported, by name, and never turns into a wrong answer or a panic.

use saltern::base::disk::{Disk, MemoryDisk};
use saltern::store::{Error, Pace, Result};

use crate::sample;

/// The header of a log record, and the payload of a dictionary record that defines nothing.
const EMPTY_DICTIONARY_RECORD: u64 = 20 + 6;

fn sample_disk() -> MemoryDisk {
    let disk = MemoryDisk::default();
    sample::write_to(disk.clone()).unwrap();
    disk
}

fn files_ending(disk: &MemoryDisk, suffix: &str) -> Vec<(String, u64)> {
    let names = disk.list().unwrap().into_iter().filter(|name| name.ends_with(suffix));
    let files: Vec<_> = names.map(|name| (name.clone(), disk.size(&name).unwrap())).collect();
    assert!(!files.is_empty());
    files
}

fn read(disk: &MemoryDisk) -> Result<String> {
    sample::contents(&sample::open(disk.clone())?)
}

fn with_flipped_bit<T>(disk: &MemoryDisk, name: &str, offset: u64, work: impl FnOnce() -> T) -> T {
    disk.flip_bit(name, offset as usize).unwrap();
    let outcome = work();
    disk.flip_bit(name, offset as usize).unwrap();
    outcome
}

fn blames<T>(outcome: &Result<T>, name: &str) -> bool {
    matches!(outcome, Err(Error::Damaged { file, .. }) if file == name)
}

#[test]
fn a_flipped_bit_anywhere_in_a_manifest_stops_the_start() {
    let disk = sample_disk();
    for (name, size) in [".manifest", ".region"].into_iter().flat_map(|suffix| files_ending(&disk, suffix)) {
        for offset in 0..size {
            let outcome = with_flipped_bit(&disk, &name, offset, || sample::open(disk.clone()));
            assert!(blames(&outcome, &name), "byte {offset} of {name}");
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_in_a_store_file_fails_the_read_that_meets_it() {
    let disk = sample_disk();
    let expected = read(&disk);
    for (name, size) in files_ending(&disk, ".store") {
        let mut harmless = 0;
        for offset in 0..size {
            let outcome = with_flipped_bit(&disk, &name, offset, || read(&disk));
            assert!(blames(&outcome, &name) || outcome == expected, "byte {offset} of {name}");
            harmless += u64::from(outcome.is_ok());
        }
        // A Bloom filter is not read when its pages are in the cache already.
        assert!(harmless < size / 4, "{harmless} of the {size} bytes of {name} were never checked");
    }
}

#[test]
fn compaction_leaves_a_damaged_file_as_it_is() {
    let disk = sample_disk();
    let expected = read(&disk);
    for (name, _) in files_ending(&disk, ".store") {
        let disk = sample_disk();
        let compacted = with_flipped_bit(&disk, &name, 0, || sample::open(disk.clone())?.compact(Pace::Major));
        assert!(blames(&compacted, &name), "{name}");
        assert_eq!(read(&disk), expected);
    }
}

#[test]
fn a_flipped_bit_in_any_definition_stops_the_start() {
    let disk = sample_disk();
    // With the WAL gone, nothing else would miss a definition.
    sample::open(disk.clone()).unwrap().flush().unwrap();
    for (name, size) in files_ending(&disk, ".dictionary") {
        for offset in 0..size - EMPTY_DICTIONARY_RECORD {
            let outcome = with_flipped_bit(&disk, &name, offset, || sample::open(disk.clone()));
            assert!(blames(&outcome, &name), "byte {offset} of {name}");
        }
    }
}

#[test]
fn a_missing_manifest_or_store_file_stops_the_start() {
    for suffix in [".manifest", ".region", ".store"] {
        let disk = sample_disk();
        disk.remove(&files_ending(&disk, suffix)[0].0).unwrap();
        assert!(sample::open(disk).is_err(), "{suffix}");
    }
}
