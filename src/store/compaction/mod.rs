//! Compaction: fewer files, without the cells that were overwritten, deleted or have expired. It changes no answer.

mod policy;
mod rewrite;
mod windows;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use policy::Candidate;
pub use policy::Pace;
use rewrite::Rewrite;
use windows::Windows;

use super::Store;
use super::error::Result;
use super::file::StoreFile;
use super::region::Region;
use super::table::Table;
use crate::base::time::TimeRange;

/// With more files than this in one family of a region, flushes wait for compaction, and so in the end do writers.
const CROWDED_FILES: usize = 128;

impl Store {
    /// Splits a region that is too large, or else makes at most one merge in each family of each region. Says whether
    /// it did anything, in which case there may be more to do.
    pub fn compact(&self, pace: Pace) -> Result<bool> {
        let _compacting = self.compacting.lock();
        // After a split that may have committed, the children's manifests may name files that are about to go.
        if let node = &mut *self.node.lock()
            && node.in_doubt
        {
            self.write_node_manifest(node, None)?;
        }
        if pace != Pace::Major && self.split_one_large_region()? {
            return Ok(true);
        }
        let mut jobs = Vec::new();
        for (table, region) in self.regions() {
            jobs.extend(
                (0..table.schema().families.len()).filter_map(|family| Job::plan(&table, &region, family, pace)),
            );
        }
        self.context.in_parallel(&jobs, Job::run)?;
        self.context.counters.compactions.fetch_add(jobs.len() as u64, Relaxed);
        Ok(!jobs.is_empty())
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
}

impl Job {
    fn plan(table: &Arc<Table>, region: &Arc<Region>, family: usize, pace: Pace) -> Option<Job> {
        let (schema, now) = (table.schema(), table.context.time.surely_reached());
        let (windows, live) = (Windows::new(&schema, family, now), schema.live_times(family, || now));
        let files = &region.layers().files[family];
        let candidate = |file: &Arc<StoreFile>| Candidate {
            times: file.root.times(),
            bytes: region.bytes_in(file),
            has_tombstones: !file.root.tombstone_times.is_empty(),
            is_shared: !region.owns(file),
        };
        let chosen = policy::choose(&files.iter().map(candidate).collect::<Vec<_>>(), windows, live, pace)?;
        let inputs = chosen.into_iter().map(|index| files[index].clone()).collect();
        Some(Job { table: table.clone(), region: region.clone(), family, windows, live, inputs })
    }

    fn run(&self) -> Result<()> {
        let Job { table, region, inputs, .. } = self;
        let is_input = |file: &Arc<StoreFile>| inputs.iter().any(|input| input.number == file.number);
        // Flushes only add files at the end, so the place of the newest input holds until the commit.
        let mut older = region.layers().files[self.family].clone();
        let end = older.iter().rposition(is_input).map_or(0, |newest| newest + 1);
        older.truncate(end);
        older.retain(|file| !is_input(file));

        let rewrite = Rewrite {
            table,
            keys: &region.keys,
            versions: table.schema().families[self.family].versions,
            windows: self.windows,
            live: self.live,
            inputs,
            older_cells: older.iter().map(|file| file.root.cell_times).collect(),
        };
        older.extend(rewrite.run()?);
        region.commit(&table.context, None, |files| drop(files[self.family].splice(..end, older)))?;

        let layers: Vec<_> = table.regions().iter().map(|region| region.layers()).collect();
        let is_named = |number| layers.iter().flat_map(|it| &it.files[self.family]).any(|file| file.number == number);
        inputs.iter().filter(|input| !is_named(input.number)).for_each(|input| input.retire());
        Ok(())
    }
}
