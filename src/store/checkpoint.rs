//! Checkpoints: the files of a data directory as they stood at one point in write order, readable while serving.
//!
//! A checkpoint is what a crash at that point would have left: manifests, the store files that they name, and the logs
//! up to their lengths then. It copies nothing but the manifests, and keeps the rest from being removed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::Context;
use super::damage::Harm;
use super::error::{Error, InFile, Result};
use super::file_name::FileName;
use super::{Store, manifest};

pub struct Checkpoint {
    context: Arc<Context>,
    /// The node manifest is last.
    files: Vec<CheckpointFile>,
    pinned: BTreeSet<FileName>,
    /// The damage that is known to have cost data, in sentences. It is in the checkpoint too.
    pub damage: Vec<String>,
}

pub struct CheckpointFile {
    pub name: String,
    pub size: u64,
    /// Of a manifest, whose file is replaced as the store goes on.
    content: Option<Vec<u8>>,
}

impl CheckpointFile {
    /// Whether its name stands for the same bytes for as long as the store is open.
    pub fn is_immutable(&self) -> bool {
        matches!(FileName::parse(&self.name), Some(FileName::Store(_)))
    }
}

impl Store {
    /// Holds everything committed before the call. Writes pause only while the files are listed.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        // Store files are much smaller than the WAL. But a disk that takes no writes is no reason to go without a copy.
        if let Err(error) = self.flush() {
            tracing::warn!(%error, "cannot flush before a checkpoint, which will hold the log instead");
        }
        let harmful = self.damage().into_iter().filter(|damage| damage.harm != Harm::None);
        let (context, damage) = (self.context.clone(), harmful.map(|damage| damage.description).collect());
        let mut checkpoint = Checkpoint { context, files: Vec::new(), pinned: BTreeSet::new(), damage };
        let (_flushing, _journal, node) = (self.flushing.lock(), self.journal.lock(), self.node.lock());
        for (_, region) in self.regions() {
            // Compaction goes on meanwhile, but cannot remove a file while `files` holds it.
            let (manifest, files) = region.manifest_and_files();
            for file in files.iter().flatten() {
                if checkpoint.pin(FileName::Store(file.number))?.is_some_and(|size| size != file.size) {
                    checkpoint.damage.push(format!("{} is missing or cut short", file.name));
                }
            }
            checkpoint.add_manifest(FileName::RegionManifest(region.id), &manifest)?;
        }

        let dictionaries: BTreeSet<u64> = self.tables().iter().map(|table| table.dictionary_id()).collect();
        let is_live_log = |name: &FileName| match name {
            FileName::Wal(segment) => node.segments.contains(segment),
            FileName::Dictionary { id, .. } => dictionaries.contains(id),
            _ => false,
        };
        for log in FileName::list(&*self.context.disk)?.into_iter().filter(is_live_log) {
            checkpoint.pin(log)?;
        }
        checkpoint.add_manifest(FileName::NodeManifest, &self.node_manifest(&node, None))?;
        Ok(checkpoint)
    }
}

impl Checkpoint {
    pub fn files(&self) -> &[CheckpointFile] {
        &self.files
    }

    /// Reads up to `len` bytes of one of its files.
    pub fn read(&self, file: &CheckpointFile, offset: u64, len: usize) -> Result<Vec<u8>> {
        let offset = offset.min(file.size);
        let len = (file.size - offset).min(len as u64) as usize;
        match &file.content {
            Some(content) => Ok(content[offset as usize..][..len].to_vec()),
            None => self.context.disk.read(&file.name, offset, len).in_file(&file.name),
        }
    }

    /// Takes a file and its copy as they are, so that one which is damaged does not keep the rest from being saved.
    /// Returns the bytes found, unless it had the file already.
    fn pin(&mut self, name: FileName) -> Result<Option<u64>> {
        if !self.pinned.insert(name) {
            return Ok(None);
        }
        self.context.pins.0.lock().entry(name).or_default().holders += 1;
        let mut bytes = 0;
        for name in name.with_copy().into_iter().take(1 + usize::from(name.has_copy())) {
            match self.context.disk.size(&name).in_file(&name) {
                Err(Error::Missing { .. }) => {}
                size => bytes += self.files.push_mut(CheckpointFile { name, size: size?, content: None }).size,
            }
        }
        Ok(Some(bytes))
    }

    fn add_manifest(&mut self, name: FileName, manifest: &impl serde::Serialize) -> Result<()> {
        let content = manifest::encode(manifest).in_file(&name.to_string())?;
        self.files.push(CheckpointFile { name: name.to_string(), size: content.len() as u64, content: Some(content) });
        Ok(())
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        for &name in &self.pinned {
            if self.context.pins.release(name) {
                self.context.discard(name);
            }
        }
    }
}

/// The files that checkpoints hold.
#[derive(Default)]
pub(super) struct Pins(Mutex<HashMap<FileName, Pin>>);

#[derive(Default)]
struct Pin {
    holders: usize,
    is_discarded: bool,
}

impl Pins {
    /// Says whether a checkpoint holds the file, in which case the last to let go will discard it.
    pub fn put_off_discarding(&self, name: FileName) -> bool {
        self.0.lock().get_mut(&name).map(|pin| pin.is_discarded = true).is_some()
    }

    /// Says whether the file is due to be discarded now.
    fn release(&self, name: FileName) -> bool {
        let mut pins = self.0.lock();
        let Some(pin) = pins.get_mut(&name) else { return false };
        pin.holders -= 1;
        pin.holders == 0 && pins.remove(&name).is_some_and(|pin| pin.is_discarded)
    }
}
