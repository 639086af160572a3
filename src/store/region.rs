//! A region: one key range of a table, with its memstores, its store files and the manifest that lists those.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::{Mutex, RwLock};

use super::context::Context;
use super::error::Result;
use super::file::StoreFile;
use super::file_name::FileName;
use super::manifest::{self, FileEntry, KeyRange, RegionManifest};
use super::memstore::Memstore;

/// By family, oldest first.
pub type Files = Vec<Vec<Arc<StoreFile>>>;

/// Everything that a reader of a region sees, newest first. It is replaced whole, so it is always consistent.
#[derive(Clone, Default)]
pub struct Layers {
    pub active: Arc<RwLock<Memstore>>,
    /// On its way into store files.
    pub frozen: Option<Arc<RwLock<Memstore>>>,
    pub files: Files,
}

pub struct Region {
    pub id: u64,
    pub keys: KeyRange,
    /// The WAL records that were in its files when it was opened, and that a replay must skip.
    pub flushed_at_start: u64,
    pub writes: AtomicU64,
    layers: RwLock<Arc<Layers>>,
    /// Held while the files change, so that manifests are written one at a time.
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub epoch: u64,
    pub flushed_sequence: u64,
}

impl Region {
    /// Writes the manifest of a region that no table lists yet.
    pub fn create(context: &Context, keys: KeyRange, progress: Progress, layers: Layers) -> Result<Arc<Region>> {
        let region = Region::new(context.next_number(), keys, progress, layers);
        region.write_manifest(context, progress, &region.layers().files)?;
        Ok(Arc::new(region))
    }

    pub fn open(
        id: u64,
        RegionManifest { keys, epoch, flushed_sequence, files }: RegionManifest,
        mut open_file: impl FnMut(FileEntry) -> Result<Arc<StoreFile>>,
    ) -> Result<Arc<Region>> {
        let open_family = |files: Vec<_>| files.into_iter().map(&mut open_file).collect();
        let layers = Layers { files: files.into_iter().map(open_family).collect::<Result<_>>()?, ..Layers::default() };
        Ok(Arc::new(Region::new(id, keys, Progress { epoch, flushed_sequence }, layers)))
    }

    fn new(id: u64, keys: KeyRange, progress: Progress, layers: Layers) -> Region {
        let flushed_at_start = progress.flushed_sequence;
        Region {
            id,
            keys,
            flushed_at_start,
            writes: 0.into(),
            layers: Arc::new(layers).into(),
            progress: progress.into(),
        }
    }

    pub fn layers(&self) -> Arc<Layers> {
        self.layers.read().clone()
    }

    pub fn progress(&self) -> Progress {
        *self.progress.lock()
    }

    /// Sets the active memstore aside for flushing, unless it is empty. Nothing may be frozen already.
    pub fn freeze(&self) {
        let mut layers = self.layers.write();
        if !layers.active.read().is_empty() {
            let layers = Arc::make_mut(&mut layers);
            layers.frozen = Some(std::mem::take(&mut layers.active));
        }
    }

    /// Commits a change to the files. With `flushed_sequence`, the change replaces the frozen memstore.
    pub fn commit(
        &self,
        context: &Context,
        flushed_sequence: Option<u64>,
        change: impl FnOnce(&mut Files),
    ) -> Result<()> {
        let mut progress = self.progress.lock();
        let mut files = self.layers().files.clone();
        change(&mut files);
        // Even if the write fails, the new manifest may be the one that the next start reads.
        files.iter().flatten().for_each(|file| file.adopt());
        let flushed = flushed_sequence.unwrap_or(progress.flushed_sequence);
        let next = Progress { epoch: progress.epoch + 1, flushed_sequence: flushed };
        self.write_manifest(context, next, &files)?;
        *progress = next;

        let mut layers = self.layers.write();
        let frozen = layers.frozen.clone().filter(|_| flushed_sequence.is_none());
        let next = Arc::new(Layers { active: layers.active.clone(), frozen, files });
        let previous = std::mem::replace(&mut *layers, next);
        // Freeing a memstore takes a while, and readers need not wait for it.
        drop(layers);
        drop(previous);
        Ok(())
    }

    /// The manifest of the region as it is, and the files that it names.
    pub fn manifest_and_files(&self) -> (RegionManifest, Files) {
        let progress = self.progress.lock();
        let files = self.layers().files.clone();
        (self.manifest(*progress, &files), files)
    }

    fn manifest(&self, progress: Progress, files: &Files) -> RegionManifest {
        let Progress { epoch, flushed_sequence } = progress;
        let files = files.iter().map(|files| files.iter().map(|file| file.entry()).collect()).collect();
        RegionManifest { keys: self.keys.clone(), epoch, flushed_sequence, files }
    }

    fn write_manifest(&self, context: &Context, progress: Progress, files: &Files) -> Result<()> {
        manifest::write(context, FileName::RegionManifest(self.id), &self.manifest(progress, files))
    }

    /// Whether all of a file is in this region, rather than shared with a sibling since a split.
    pub fn owns(&self, file: &StoreFile) -> bool {
        self.keys.contains(&file.root.first_key) && self.keys.contains(file.root.last_key())
    }

    /// About how much of a file is in this region.
    pub fn bytes_in(&self, file: &StoreFile) -> u64 {
        if self.owns(file) {
            return file.size;
        }
        file.root.key_sample().filter(|(key, _)| self.keys.contains(key)).map(|(_, bytes)| bytes).sum()
    }

    pub fn file_bytes(&self) -> u64 {
        self.layers().files.iter().flatten().map(|file| self.bytes_in(file)).sum()
    }
}
