//! Histories written out in full, for the paths that random ones take too rarely.

use saltern::base::disk::MemoryDisk;
use saltern::base::time::{Order, TimeRange};
use saltern::base::value::Kind;
use saltern::store::{BlockSizes, Columns, Options, Pace, TimedValue, Tombstone};

use crate::history::{History, Query, READINGS, START, Step};
use crate::model::Edit;

/// More changes to the disk than any one piece of work makes here.
const MOST_CHANGES: u64 = 36;

fn commit(key: &[u8], edits: Vec<Edit>) -> Step {
    Step::Commit { edits: [((READINGS, key.to_vec()), edits)].into(), sync: true }
}

fn put(key: &[u8], ticks: std::ops::Range<i64>) -> Step {
    let put = |tick| {
        let cell = TimedValue { time: START + tick, kind: Kind::Int, word: tick as u64, string: Box::default() };
        Edit::Put { family: 0, time: cell.time, cells: vec![(b"temp".to_vec(), cell)] }
    };
    commit(key, ticks.map(put).collect())
}

fn restart(power_cut: bool) -> Step {
    Step::Restart { power_cut, failed_starts: Vec::new(), small_memstore: false, failed_read: None }
}

fn run(seed: u64, steps: Vec<Step>, options: Options) {
    crate::run(seed, &History::of(steps), options, MemoryDisk::default());
}

/// Leaves two files and a memstore, and fails `work` at one point.
fn failing(work: Step, changes: u64) -> Vec<Step> {
    let failure = Step::BreakDisk { changes, once: false };
    // The key that is never written leaves a gap among the ids, for pruning to close.
    vec![
        commit(b"0", Vec::new()),
        put(b"a", 0..2),
        Step::Flush,
        put(b"c", 1..3),
        Step::Flush,
        put(b"a", 1..4),
        failure,
        work,
    ]
}

/// A failed rename or directory sync may have committed after all. Nothing that follows may remove a file which either
/// outcome needs.
#[test]
fn work_that_fails_at_any_point_is_safe_to_build_on() {
    let works: [fn() -> Step; 5] = [
        || put(b"b", 0..1),
        || Step::Flush,
        || Step::Prune,
        || Step::CompactOnce(Pace::Major),
        || Step::Split((READINGS, b"b".to_vec())),
    ];
    let sequels: [fn() -> Vec<Step>; 2] = [
        || vec![Step::MendDisk, Step::CompactFully(Pace::Major), restart(true)],
        || vec![restart(false), restart(true)],
    ];
    for (seed, changes) in (0..MOST_CHANGES * 5).map(|seed| (seed, seed % MOST_CHANGES)) {
        for (work, sequel) in works.iter().flat_map(|work| sequels.map(|sequel| (work, sequel))) {
            run(seed, failing(work(), changes).into_iter().chain(sequel()).collect(), crate::default_options());
        }
    }
}

/// The search passes by a piece that has no new columns, but must not once the piece before it has been deleted.
#[test]
fn the_newest_cell_is_found_behind_deleted_pieces() {
    let blocks = BlockSizes { rows: 4, rows_alone: 1, ..BlockSizes::default() };
    let tombstone = Tombstone { column: None, range: TimeRange::since(START + 6) };
    let (address, columns, range) = ((READINGS, b"a".to_vec()), Columns::ALL, TimeRange::ALL);
    let read = Step::Read(Query { address, family: 0, columns, range, order: Order::NewestFirst, weight: 1 });
    let steps = vec![put(b"a", 0..16), Step::Flush, commit(b"a", vec![Edit::Delete { family: 0, tombstone }]), read];
    run(0, steps, Options { blocks, ..crate::default_options() });
}
