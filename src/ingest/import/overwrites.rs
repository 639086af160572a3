//! Notices rows that overwrite earlier ones, in bounded memory.

use hashbrown::HashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Reading;

/// Between this many rows and twice as many are remembered.
const GENERATION_ROWS: usize = 900_000;

#[derive(Default)]
pub struct Overwrites {
    recent: HashSet<u64>,
    older: HashSet<u64>,
}

impl Overwrites {
    /// Whether a remembered row had this table, series, time and first field. The field counts because some files
    /// give each field of a reading a row of its own, and those rows overwrite nothing.
    pub fn check(&mut self, reading: &Reading) -> bool {
        let first_field = reading.fields.split(|&byte| byte == b'=').next().unwrap_or_default();
        let parts = [reading.table.as_bytes(), reading.series, first_field, &reading.time.to_le_bytes()];
        let cell = parts.into_iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed));
        if self.recent.len() == GENERATION_ROWS {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        !self.recent.insert(cell) || self.older.contains(&cell)
    }
}
