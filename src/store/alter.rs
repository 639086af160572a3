//! Changes to a table beyond its settings: its list of families, whether it is disabled, and emptying it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Store;
use super::error::Result;
use super::manifest::TableEntry;
use super::schema::{Family, Schema};
use super::table::Table;

impl Store {
    /// Gives a plain table exactly these families. Those that it has keep their cells, and those that it loses do not.
    ///
    /// A family's place in the schema is never used again, so neither a record in the WAL nor a file can be taken for
    /// another's. A dropped family stays there with all its cells expired, and compaction removes its files.
    pub fn set_families(&self, table: &Table, wanted: &[Family]) -> Result<()> {
        let before = table.schema();
        let is_raised = |old: &Family| {
            let most = |family: &Family| family.versions.unwrap_or(u32::MAX);
            !old.dropped && wanted.iter().any(|new| new.name == old.name && most(new) > most(old))
        };
        // Surplus versions are hidden by the limit until they are rewritten, and must not come back with a higher one.
        for (family, _) in before.families.iter().enumerate().filter(|(_, family)| is_raised(family)) {
            self.flush()?;
            self.compact_table(table, Some(family))?;
        }

        let _others_held_back = (self.compacting.lock(), self.flushing.lock());
        let mut node = self.node.lock();
        table.check_exists()?;
        let schema = table.schema().with_families(wanted);
        // The regions first: one with a list of files too many comes to no harm.
        for region in table.regions().iter().filter(|region| region.layers().files.len() < schema.families.len()) {
            region.commit(&self.context, None, |files| files.resize(schema.families.len(), Vec::new()))?;
        }
        self.write_node_manifest(&mut node, Some(TableEntry { schema: schema.clone(), ..table.manifest_entry() }))?;
        *table.schema.write() = Arc::new(schema);
        Ok(())
    }

    /// The store only remembers it. Refusing to read or write a disabled table is up to its users.
    pub fn set_disabled(&self, table: &Table, disabled: bool) -> Result<()> {
        let mut node = self.node.lock();
        table.check_exists()?;
        self.write_node_manifest(&mut node, Some(TableEntry { disabled, ..table.manifest_entry() }))?;
        table.disabled.store(disabled, SeqCst);
        Ok(())
    }

    /// Replaces a plain table, in one step, by an empty and enabled one with the same families. The old one counts as
    /// dropped.
    pub fn truncate_table(&self, table: &Arc<Table>, splits: &[Vec<u8>]) -> Result<()> {
        let _others_held_back = (self.compacting.lock(), self.flushing.lock(), self.journal.lock());
        let mut node = self.node.lock();
        table.check_exists()?;
        let old = table.schema();
        let families = old.live_families().map(|(_, family)| family.clone()).collect();
        let empty = self.new_table(&table.name, Schema { families, ..(*old).clone() }, splits)?;
        self.tables.write().insert(table.name.clone(), empty.clone());
        table.dropped.store(true, SeqCst);
        // If this fails, either table may be back after a crash. Enabling the new one is what would make it last.
        self.write_node_manifest(&mut node, None).inspect_err(|_| empty.disabled.store(true, SeqCst))?;
        self.discard_files_of(table);
        Ok(())
    }
}
