//! How a run's writes fell on the regions, from the daemon's status before and after it.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::api::Api;

/// The length of the busiest region's bar.
const BAR_WIDTH: u64 = 40;
const KEY_WIDTH: usize = 32;

#[derive(Default, Deserialize)]
pub struct Writes {
    tables: BTreeMap<String, Table>,
}

#[derive(Deserialize)]
struct Table {
    regions: Vec<Region>,
}

#[derive(Deserialize)]
struct Region {
    start: String,
    end: Option<String>,
    writes: u64,
}

impl Writes {
    /// `None` from another database, or without the right to read.
    pub fn ask(api: &Api) -> Option<Writes> {
        serde_json::from_str(&api.get("/api/v1/status", &[]).ok()?).ok()
    }

    /// A region that a split has made since counts from the split.
    pub fn since(mut self, before: &Writes) -> Writes {
        self.tables.retain(|name, table| {
            let earlier = before.tables.get(name).map_or(&[][..], |table| &table.regions);
            for region in &mut table.regions {
                let same = earlier.iter().find(|it| it.start == region.start && it.end == region.end);
                region.writes = region.writes.saturating_sub(same.map_or(0, |it| it.writes));
            }
            table.regions.iter().any(|region| region.writes > 0)
        });
        self
    }
}

impl fmt::Display for Writes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (name, Table { regions }) in &self.tables {
            let counts = || regions.iter().map(|region| region.writes);
            let (total, most) = (counts().sum::<u64>(), counts().max().unwrap_or(1));
            let width = regions.iter().map(|region| region.start.len()).max().unwrap_or(0).clamp(7, KEY_WIDTH);
            writeln!(out, "regions       of {}, by first key, with the writes to each", name.escape_debug())?;
            for Region { start, writes, .. } in regions {
                let (start, share) =
                    (if start.is_empty() { "(first)" } else { start }, 100.0 * *writes as f64 / total as f64);
                let bar = "#".repeat((writes * BAR_WIDTH).div_ceil(most) as usize);
                writeln!(out, "{}", format!("  {start:width$.width$} {writes:>10} {share:>5.1}%  {bar}").trim_end())?;
            }
        }
        Ok(())
    }
}
