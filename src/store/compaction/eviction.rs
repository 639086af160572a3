//! Eviction: a compaction that leaves out the oldest cells, as if they had expired.

use std::sync::Arc;

use super::{Job, policy};
use crate::base::time::{Time, TimeRange, to_rfc3339};
use crate::store::Store;
use crate::store::error::Result;
use crate::store::table::Table;

const SAMPLE_TIMES: usize = 4_096;

impl Store {
    /// Removes about `bytes` of the oldest flushed cells of all of `tables`. Says whether there were any.
    pub(in crate::store) fn evict_oldest(&self, tables: &[Arc<Table>], bytes: u64) -> Result<bool> {
        let _compacting = self.start_compacting()?;
        let (mut sample, mut total_bytes) = (Sample::default(), 0);
        for table in tables {
            let schema = table.schema();
            for file in table.files().iter().filter(|file| file.damage().is_none()) {
                file.for_each_piece(|_, times, weight| sample.add(schema.in_nanoseconds(times), weight))?;
                total_bytes += file.size;
            }
        }
        let Some(last) = sample.quantile(bytes as f64 / total_bytes as f64) else { return Ok(false) };
        tracing::info!("evicting what is from {} or before, to stay under the size cap", to_rfc3339(last));
        for table in tables {
            let kept = TimeRange::after(last.div_euclid(table.schema().time_unit()));
            let evicted = evict_all_but(table, kept);
            table.note_eviction();
            evicted?;
        }
        Ok(true)
    }
}

fn evict_all_but(table: &Arc<Table>, kept: TimeRange) -> Result<()> {
    for region in table.regions().iter() {
        for family in 0..region.layers().files.len() {
            while let Some(job) = Job::plan(table, region, family, |files, _, _| policy::reaching_outside(files, kept))
            {
                Job { live: job.live.intersect(kept), ..job }.run()?;
            }
        }
    }
    Ok(())
}

/// The time of every `1 << thinnings`th cell, taking those of a piece to be evenly spread.
#[derive(Default)]
struct Sample {
    times: Vec<Time>,
    thinnings: u32,
    /// How many cells to pass before the next one is taken.
    skip: u64,
}

impl Sample {
    fn add(&mut self, times: TimeRange, cells: u32) {
        let (span, cells) = (i128::from(times.newest) - i128::from(times.oldest), u64::from(cells.max(1)));
        while self.skip < cells {
            self.times.push((i128::from(times.oldest) + span * i128::from(self.skip) / i128::from(cells)) as Time);
            if self.times.len() == 2 * SAMPLE_TIMES {
                self.times.sort_unstable();
                self.times = self.times.iter().copied().step_by(2).collect();
                self.thinnings += 1;
            }
            self.skip += 1 << self.thinnings;
        }
        self.skip -= cells;
    }

    fn quantile(mut self, share: f64) -> Option<Time> {
        self.times.sort_unstable();
        self.times.get((self.times.len() as f64 * share) as usize).or(self.times.last()).copied()
    }
}
