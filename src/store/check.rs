//! Verifies a data directory that is not in use, and sets damaged files aside.

use std::collections::HashMap;
use std::sync::Arc;

use super::Store;
use super::context::Options;
use super::damage::{Damage, Harm};
use super::error::{Error, InFile, Result};
use super::file::{DamagedKeys, StoreFile};
use super::file_name::FileName;
use super::recovery::Loaded;
use super::region::Region;
use crate::base::clock::Clock;
use crate::base::disk::Disk;
use crate::base::time::TimeRange;

/// What a reading of every byte has found.
pub struct Check {
    loaded: Loaded,
    /// By the number of each damaged store file. `None` if its index is damaged too.
    damaged_files: HashMap<u64, Option<DamagedKeys>>,
    unreadable_segments: Vec<u64>,
}

impl Check {
    /// It changes nothing.
    pub fn run(disk: Arc<dyn Disk>, clock: Arc<dyn Clock>, options: Options) -> Result<Check> {
        let loaded = Loaded::read(disk, clock, options)?;
        if loaded.is_new {
            return Err(Error::Missing { file: FileName::NodeManifest.to_string() });
        }
        let (store, mut unreadable_segments) = (&loaded.store, Vec::new());
        for segment in store.segments() {
            if let Err(cause) = store.read_segment(segment, |_, _| Ok(())) {
                store.context.report(Damage::lost(FileName::Wal(segment).to_string(), &cause, "the writes in it"));
                unreadable_segments.push(segment);
            }
        }
        let (files, damaged_files) = (store.files(), parking_lot::Mutex::new(HashMap::new()));
        store.context.in_parallel(&files, |file| {
            let keys = file.verify();
            damaged_files.lock().extend(file.damage().map(|_| (file.number, keys.ok())));
            Ok(())
        })?;
        Ok(Check { loaded, damaged_files: damaged_files.into_inner(), unreadable_segments })
    }

    pub fn store(&self) -> &Store {
        &self.loaded.store
    }

    /// The keys whose cells in a damaged store file cannot be saved, with their times. `None` if none can be.
    pub fn keys_lost_from(&self, damage: &Damage) -> Option<Vec<(&[u8], TimeRange)>> {
        let keys = self.damaged_files.get(&FileName::parse(&damage.file)?.number())?.as_ref()?;
        let schema = self.store().table(damage.table.as_ref()?)?.schema();
        Some(keys.iter().map(|(key, &times)| (&key[..], schema.in_nanoseconds(times))).collect())
    }

    /// Saves what can be read of the damaged files, renames them, and forgets all damage.
    pub fn set_aside(self) -> Result<()> {
        let Check { loaded, damaged_files, unreadable_segments } = self;
        for segment in unreadable_segments {
            let name = FileName::Wal(segment);
            loaded.store.context.disk.rename(&name.to_string(), &name.aside()).in_file(&name.to_string())?;
        }
        let store = loaded.recover()?;
        // Until this, the files stay on the lists under their own names, and the next check finds them again.
        for (table, region) in store.regions() {
            for (family, files) in region.layers().files.iter().enumerate() {
                for (file, keys) in files.iter().filter_map(|file| Some((file, damaged_files.get(&file.number)?))) {
                    match keys {
                        Some(keys) => store.salvage(&table, &region, family, file, keys)?,
                        None => remove(&store, &region, family, file)?,
                    }
                }
            }
        }
        store.flush()?;
        store.context.damage.lock().retain(|damage| damage.harm != Harm::Lost);
        store.write_node_manifest(&mut store.node.lock(), None)
    }
}

fn remove(store: &Store, region: &Region, family: usize, file: &StoreFile) -> Result<()> {
    region.commit(&store.context, None, |files| files[family].retain(|other| other.number != file.number))?;
    if store.files().iter().all(|other| other.number != file.number) {
        file.retire();
    }
    Ok(())
}
