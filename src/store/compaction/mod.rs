//! Compaction: fewer files, without the cells that were overwritten, deleted or have expired. It changes no answer.

mod eviction;
mod policy;
pub(super) mod rewrite;
pub(super) mod windows;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::MutexGuard;

use policy::Candidate;
pub use policy::Pace;
use rewrite::Rewrite;
use windows::Windows;

use super::Store;
use super::error::Result;
use super::file::{DamagedKeys, StoreFile};
use super::region::Region;
use super::space::largest_file;
use super::table::Table;
use crate::base::time::TimeRange;

/// With more files than this in one family of a region, flushes wait for compaction, and so in the end do writers.
const CROWDED_FILES: usize = 128;

impl Store {
    /// Splits a region that is too large, or else makes at most one merge in each family of each region. Says whether
    /// it did anything, in which case there may be more to do.
    pub fn compact(&self, pace: Pace) -> Result<bool> {
        let _compacting = self.start_compacting()?;
        if pace.is_routine() && self.split_one_large_region()? {
            return Ok(true);
        }
        let mut jobs = Vec::new();
        for (table, region) in self.regions() {
            let choose = |files: &[Candidate], job: &Job, follows_damage: bool| {
                // Tombstones must stay while a damaged file may hold their victims, so no merge would ever be the last.
                let pace = if follows_damage && pace == Pace::Major { Pace::Idle } else { pace };
                policy::choose(files, job.windows, job.live, pace)
            };
            jobs.extend(
                (0..region.layers().files.len()).filter_map(|family| Job::plan(&table, &region, family, choose)),
            );
        }
        // Half of what is free is left to the WAL and to flushes.
        let space = self.space()?;
        let room = space.free_bytes / 2;
        jobs.retain(|job| !pace.is_routine() || job.most_bytes() <= room.min(largest_file(space.total_bytes)));
        if self.context.options.merges_overlap && jobs.iter().map(Job::most_bytes).sum::<u64>() <= room {
            self.context.in_parallel(&jobs, Job::run)?;
            return Ok(!jobs.is_empty());
        }
        // Each merge lets go of its inputs before the next starts, and may so make room for it.
        jobs.sort_by_key(Job::most_bytes);
        let has_work = !jobs.is_empty();
        jobs.into_iter().map(|job| job.run()).fold(Ok(()), Result::and).map(|()| has_work)
    }

    /// Rewrites all the files of a table, or of one of its families, even those that look tidy.
    pub fn compact_table(&self, table: &Table, family: Option<usize>) -> Result<()> {
        let _compacting = self.start_compacting()?;
        let all = |files: &[Candidate], _: &Job, _| (!files.is_empty()).then(|| (0..files.len()).collect());
        for (table, region) in self.regions().into_iter().filter(|(other, _)| other.id == table.id) {
            let families = family.map_or(0..region.layers().files.len(), |family| family..family + 1);
            families.filter_map(|family| Job::plan(&table, &region, family, all)).try_for_each(|job| job.run())?;
        }
        Ok(())
    }

    fn start_compacting(&self) -> Result<MutexGuard<'_, ()>> {
        let compacting = self.compacting.lock();
        // After a split that may have committed, the children's manifests may name files that are about to go.
        if let node = &mut *self.node.lock()
            && node.in_doubt
        {
            self.write_node_manifest(node, None)?;
        }
        Ok(compacting)
    }

    /// Replaces a damaged file by one with its tombstones, and the cells of all its keys but `lost`.
    pub(super) fn salvage(
        &self,
        table: &Arc<Table>,
        region: &Arc<Region>,
        family: usize,
        file: &Arc<StoreFile>,
        lost: &DamagedKeys,
    ) -> Result<()> {
        let _compacting = self.start_compacting()?;
        Job { inputs: vec![file.clone()], lost_keys: lost.clone(), ..Job::new(table, region, family) }.run()
    }

    pub(super) fn hold_back_while_crowded(&self) {
        let is_crowded = |region: &Region| region.layers().files.iter().any(|files| files.len() > CROWDED_FILES);
        // A compaction that fails is no reason to fail the flush: its own thread reports it.
        while self.regions().iter().any(|(_, region)| is_crowded(region)) && self.compact(Pace::Busy) == Ok(true) {}
    }
}

/// One merge.
struct Job {
    table: Arc<Table>,
    region: Arc<Region>,
    family: usize,
    windows: Windows,
    live: TimeRange,
    /// Oldest first.
    inputs: Vec<Arc<StoreFile>>,
    lost_keys: DamagedKeys,
}

impl Job {
    fn new(table: &Arc<Table>, region: &Arc<Region>, family: usize) -> Job {
        let (schema, time) = (table.schema(), &table.context.time);
        let windows = Windows::new(&schema, family, time.surely_reached(0));
        let live = schema.live_times(family, || time.surely_reached(schema.families[family].ttl.unwrap_or(0)));
        let (inputs, lost_keys) = Default::default();
        Job { table: table.clone(), region: region.clone(), family, windows, live, inputs, lost_keys }
    }

    /// No merge reaches across a damaged file, so `choose` is offered each stretch between those, oldest first.
    fn plan(
        table: &Arc<Table>,
        region: &Arc<Region>,
        family: usize,
        choose: impl Fn(&[Candidate], &Job, bool) -> Option<Vec<usize>>,
    ) -> Option<Job> {
        let (job, layers) = (Job::new(table, region, family), region.layers());
        let candidate = |file: &Arc<StoreFile>| Candidate {
            times: file.root.times(),
            cell_times: file.root.cell_times,
            bytes: region.bytes_in(file),
            has_tombstones: !file.root.tombstone_times.is_empty(),
            may_hold_deleted: masks_of(file, &layers.files[family]).next().is_some(),
            is_shared: !region.owns(file),
        };
        let inputs =
            layers.files[family].split(|file| file.damage().is_some()).enumerate().find_map(|(index, files)| {
                let chosen = choose(&files.iter().map(candidate).collect::<Vec<_>>(), &job, index > 0)?;
                Some(chosen.into_iter().map(|index| files[index].clone()).collect())
            })?;
        Some(Job { inputs, ..job })
    }

    /// About how large the output is if nothing has been deleted.
    fn most_bytes(&self) -> u64 {
        let live = self.inputs.iter().filter(|file| file.root.times().overlaps(self.live));
        live.map(|file| self.region.bytes_in(file)).sum()
    }

    fn run(&self) -> Result<()> {
        let Job { table, region, inputs, .. } = self;
        let is_input = |file: &Arc<StoreFile>| inputs.iter().any(|input| input.number == file.number);
        // Flushes only add files at the end, so the place of the newest input holds until the commit.
        let mut older = region.layers().files[self.family].clone();
        let masks = if let [only] = &inputs[..] { masks_of(only, &older).cloned().collect() } else { Vec::new() };
        let end = older.iter().rposition(is_input).map_or(0, |newest| newest + 1);
        older.truncate(end);
        older.retain(|file| !is_input(file));

        let rewrite = Rewrite {
            table,
            family: self.family,
            keys: &region.keys,
            versions: table.schema().families[self.family].versions,
            windows: self.windows,
            live: self.live,
            inputs,
            masks,
            lost_keys: &self.lost_keys,
            older_cells: older.iter().map(|file| file.root.cell_times).collect(),
        };
        older.extend(rewrite.run()?);
        region.commit(&table.context, None, |files| drop(files[self.family].splice(..end, older)))?;

        let layers: Vec<_> = table.regions().iter().map(|region| region.layers()).collect();
        let is_named =
            |number| layers.iter().flat_map(|it| it.files.iter().flatten()).any(|file| file.number == number);
        inputs.iter().filter(|input| !is_named(input.number)).for_each(|input| input.retire());
        table.context.counters.compactions.fetch_add(1, Relaxed);
        Ok(())
    }
}

/// The newer files whose tombstones may mask cells that `file` still holds.
fn masks_of<'a>(file: &'a StoreFile, files: &'a [Arc<StoreFile>]) -> impl Iterator<Item = &'a Arc<StoreFile>> {
    files.iter().rev().take_while(|newer| newer.number != file.number).filter(|newer| {
        let is_news = newer.root.sequences.end() > file.root.sequences.end();
        is_news && newer.root.tombstone_times.overlaps(file.root.cell_times) && newer.damage().is_none()
    })
}
