//! Chooses which of a family's files to merge next.
//!
//! The files are listed oldest first, and a merge puts its output where its newest input was. So a choice must never
//! skip a file that overlaps an older input: that input's stale values would come to beat the skipped file's.

use super::windows::Windows;
use crate::base::limits::MIB;
use crate::base::time::TimeRange;

const MAX_INPUTS: usize = 24;
/// Files below this size cost so little to rewrite that they all count as this size.
const SMALL_FILE_BYTES: u64 = MIB as u64;

/// How hard to work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Writes are pouring in: merge only what has piled up.
    Busy,
    /// There is time to spare: leave few files, without rewriting a large one for a small one.
    Idle,
    /// Leave one file in each window, with no tombstones and nothing expired.
    Major,
    /// Writes are refused for lack of room: free what was deleted or has expired, one file at a time, which takes the
    /// least.
    Reclaim,
}

impl Pace {
    pub fn is_routine(self) -> bool {
        matches!(self, Pace::Busy | Pace::Idle)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// Of its cells and tombstones.
    pub times: TimeRange,
    pub cell_times: TimeRange,
    pub bytes: u64,
    pub has_tombstones: bool,
    /// Whether a newer file has tombstones in its times that it has not been rewritten under.
    pub may_hold_deleted: bool,
    /// Whether it also holds another region's keys.
    pub is_shared: bool,
}

/// The ascending indexes of the files to merge. `live` is the times that have not expired.
pub fn choose(files: &[Candidate], windows: Windows, live: TimeRange, pace: Pace) -> Option<Vec<usize>> {
    let window = |index: usize| windows.holding(files[index].times);
    let all = 0..files.len();
    if pace == Pace::Major {
        let is_tidy = |index: usize| {
            let Candidate { times, has_tombstones, is_shared, .. } = files[index];
            let is_alone = window(index).is_some() && (0..index).all(|older| window(older) != window(index));
            is_alone && live.covers(times) && !has_tombstones && !is_shared
        };
        return (!all.clone().all(is_tidy)).then(|| all.collect());
    }
    let expired: Vec<usize> = all.clone().filter(|&index| !files[index].times.overlaps(live)).collect();
    if !expired.is_empty() {
        return Some(expired);
    } else if pace == Pace::Reclaim {
        return all.clone().find(|&index| files[index].may_hold_deleted || files[index].is_shared).map(|it| vec![it]);
    }
    let unsettled: Vec<usize> = all.clone().filter(|&index| window(index).is_none()).collect();
    if unsettled.len() >= fewest_worth_merging(pace) || (pace == Pace::Idle && !unsettled.is_empty()) {
        return Some(with_overlapping(files, unsettled[0], |index| window(index).is_none()));
    }
    let in_window = |newest: usize| like_sized_before(files, newest, window(newest)?, pace);
    let shared = || all.clone().find(|&index| pace == Pace::Idle && files[index].is_shared).map(|index| vec![index]);
    all.clone().rev().find_map(in_window).or_else(shared)
}

/// The oldest files that hold a cell outside `kept`.
pub fn reaching_outside(files: &[Candidate], kept: TimeRange) -> Option<Vec<usize>> {
    let reaches = |index: usize| !kept.covers(files[index].cell_times);
    Some(with_overlapping(files, (0..files.len()).find(|&index| reaches(index))?, reaches))
}

fn fewest_worth_merging(pace: Pace) -> usize {
    if pace == Pace::Busy { 10 } else { 2 }
}

/// `oldest`, the `wanted` files after it, and every file between that may not be skipped.
fn with_overlapping(files: &[Candidate], oldest: usize, wanted: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut times = TimeRange::EMPTY;
    let mut chosen: Vec<usize> = (oldest..files.len())
        .filter(|&index| {
            let take = wanted(index) || files[index].times.overlaps(times);
            times = if take { times.hull(files[index].times) } else { times };
            take
        })
        .take(MAX_INPUTS)
        .collect();
    while chosen.pop_if(|index| !wanted(*index)).is_some() {}
    chosen
}

/// The longest stretch of a window's files up to `newest` in which the oldest is not much larger than the others.
fn like_sized_before(files: &[Candidate], newest: usize, window: TimeRange, pace: Pace) -> Option<Vec<usize>> {
    let overlapping = (0..=newest).rev().filter(|&index| files[index].times.overlaps(window));
    let mut chosen: Vec<usize> = overlapping.take_while(|&index| window.covers(files[index].times)).collect();
    chosen.truncate(MAX_INPUTS);
    let bytes = |index: &usize| files[*index].bytes.max(SMALL_FILE_BYTES);
    while let Some((oldest, newer)) = chosen.split_last().filter(|_| chosen.len() >= fewest_worth_merging(pace)) {
        let newer_bytes: u64 = newer.iter().map(bytes).sum();
        if bytes(oldest) <= if pace == Pace::Busy { newer_bytes / 4 } else { newer_bytes * 2 } {
            chosen.reverse();
            return Some(chosen);
        }
        chosen.pop();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::DAY;
    use crate::store::schema::{Family, Schema, TableKind};

    const TODAY: i64 = 20_003;

    /// Each file is its first day, its last day and its size in MiB.
    fn choice(files: &[(i64, i64, u64)], pace: Pace) -> Option<Vec<usize>> {
        let families = vec![Family::new("f", None, None)];
        let schema = Schema { kind: TableKind::Readings { salt_buckets: 1 }, families, region_bytes: 0, rowkey: None };
        let candidate = |&(first, last, mib): &(i64, i64, u64)| {
            let times = TimeRange { oldest: first * DAY, newest: last * DAY };
            Candidate {
                times,
                cell_times: times,
                bytes: mib << 20,
                has_tombstones: false,
                may_hold_deleted: false,
                is_shared: false,
            }
        };
        let files: Vec<Candidate> = files.iter().map(candidate).collect();
        choose(&files, Windows::new(&schema, 0, TODAY * DAY), TimeRange::ALL, pace)
    }

    #[test]
    fn late_readings_do_not_rewrite_old_history() {
        assert_eq!(choice(&[(100, 900, 500), (150, TODAY, 4)], Pace::Idle), Some(vec![1]));
        assert_eq!(choice(&[(100, 900, 500), (150, 150, 1), (TODAY, TODAY, 4)], Pace::Idle), None);
        assert_eq!(choice(&[(100, 900, 500), (150, 150, 1), (160, 160, 1)], Pace::Idle), Some(vec![1, 2]));
    }

    #[test]
    fn a_merge_skips_no_overlapping_file() {
        let files = [(TODAY - 1, TODAY, 4), (TODAY, TODAY, 4), (100, 100, 4), (TODAY - 1, TODAY, 4)];
        assert_eq!(choice(&files, Pace::Idle), Some(vec![0, 1, 3]));
    }

    #[test]
    fn under_load_files_are_left_to_pile_up_first() {
        assert_eq!(choice(&[(TODAY, TODAY, 4); 9], Pace::Busy), None);
        assert_eq!(choice(&[(TODAY, TODAY, 4); 10], Pace::Busy), Some((0..10).collect()));
    }
}
