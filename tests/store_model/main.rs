//! Runs random histories against the store and against a plain model, and demands the same answers.
//!
//! A seed fixes one history, which runs once with tiny sizes and once with the default ones. A failure names its seed
//! and step. To repeat it, or to run more seeds than `cargo test` does (`SALTERN_STEPS` sets their length):
//!
//!     SALTERN_SEEDS=1000..3000 cargo test --test store_model histories

mod history;
mod model;
mod reads;
mod scenarios;
mod structure;
mod threads;
mod trial;
mod writes;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use saltern::base::disk::MemoryDisk;
use saltern::base::limits::{Budget, MIB};
use saltern::store::{BlockSizes, Options};

use history::History;
use trial::Trial;

const USUAL_SEEDS: Range<u64> = 0..100;

#[test]
fn histories_with_tiny_sizes() {
    seeds().for_each(|seed| run_tiny(seed, MemoryDisk::default()));
}

#[test]
fn histories_with_default_sizes() {
    seeds().for_each(|seed| run(seed, &History::new(seed), default_options(), MemoryDisk::default()));
}

/// Shows that the histories can fail: they do if the store's syncs of any one kind of file, or of names, do nothing.
#[test]
fn a_missing_sync_is_caught() {
    for kind in [".wal", ".dictionary", ".store", ".saltern-temporary", "/"] {
        let fails = |seed| {
            let disk = MemoryDisk::default();
            disk.skip_syncs_of(kind);
            catch_unwind(AssertUnwindSafe(|| run_tiny(seed, disk))).is_err()
        };
        assert!(USUAL_SEEDS.into_iter().any(fails), "nothing misses the syncs of {kind}");
    }
}

fn run_tiny(seed: u64, disk: MemoryDisk) {
    run(seed, &History::new(seed), tiny_options(&mut Rng::with_seed(seed)), disk);
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("SALTERN_SEEDS") else { return USUAL_SEEDS };
    let parse = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
    seeds.split_once("..").and_then(parse).expect("SALTERN_SEEDS is a range, such as 0..500")
}

fn run(seed: u64, history: &History, options: Options, disk: MemoryDisk) {
    let mut trial = Trial::new(history, options, Rng::with_seed(seed), disk);
    for (index, step) in history.steps.iter().enumerate() {
        if catch_unwind(AssertUnwindSafe(|| trial.take(step))).is_err() {
            panic!("seed {seed} failed at step {index}: {:.2000}\nwith {options:?}", format!("{step:?}"));
        }
    }
}

fn default_options() -> Options {
    Options::new(Budget { total: 256 * MIB }, 1)
}

/// Sizes at which a few cells cross every boundary that the store has. One thread keeps a run repeatable.
fn tiny_options(random: &mut Rng) -> Options {
    let blocks = BlockSizes {
        rows: random.usize(1..40),
        weight: random.usize(4..200),
        columns: random.usize(1..12),
        rows_alone: random.usize(1..8),
        shared_rows: random.usize(1..30),
        shared_weight: random.usize(1..100),
        page_entries: random.usize(1..12),
        filter_keys: random.usize(1..8),
        cell_bytes: 1 << random.u32(..9),
    };
    let (memstore_bytes, cache_bytes) = (1 << random.u32(8..16), 1 << random.u32(10..20));
    Options {
        memstore_bytes,
        cache_bytes,
        blocks,
        merge_weight: 1 << random.u32(..9),
        threads: 1,
        merges_overlap: random.bool(),
    }
}
