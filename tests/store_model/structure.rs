//! What the store promises about its files, beyond the answers that it gives.

use std::collections::BTreeSet;

use saltern::base::disk::Disk;

use crate::history::{PLAIN, READINGS};
use crate::trial::Trial;

impl Trial {
    fn names_ending(&self, suffix: &str) -> BTreeSet<String> {
        self.disk.list().unwrap().into_iter().filter(|name| name.ends_with(suffix)).collect()
    }

    pub fn check_no_leftovers(&self) {
        let tables = self.store.tables();
        let listed = tables.iter().flat_map(|table| table.file_statuses()).map(|file| file.name).collect();
        assert_eq!(self.names_ending(".store"), listed);
        assert_eq!(self.names_ending(".region").len(), tables.iter().flat_map(|it| it.region_statuses()).count());
        assert_eq!(self.names_ending("temporary"), BTreeSet::new());
    }

    pub fn check_flushed(&self) {
        assert_eq!(self.names_ending(".wal"), BTreeSet::new());
        for region in self.store.tables().iter().flat_map(|table| table.region_statuses()) {
            assert_eq!(region.memstore_bytes, 0);
        }
    }

    /// After a major compaction no file is shared, overlaps another, or holds a tombstone or an expired cell.
    pub fn check_nothing_dead_is_stored(&self) {
        for table in [READINGS, PLAIN] {
            let files = self.table(table).file_statuses();
            for (index, file) in files.iter().enumerate() {
                assert!(file.tombstone_times.is_empty(), "{file:?} has tombstones");
                let now = self.store.time().surely_reached(self.schemas[table].families[file.family].ttl.unwrap_or(0));
                assert!(self.unexpired_at(now, table, file.family).covers(file.cell_times), "{file:?} has expired");
                for other in &files[..index] {
                    let are_neighbours = (other.region, other.family) == (file.region, file.family);
                    let overlap = are_neighbours && (table == PLAIN || other.cell_times.overlaps(file.cell_times));
                    assert!(other.name != file.name && !overlap, "{other:?} and {file:?}");
                }
            }
        }
    }
}
