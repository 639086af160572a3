//! Removes old backups, and the pieces that only they needed.
//!
//! A backup that is under way has no manifest yet, so its pieces may be removed too. Hence a notice stands while pieces
//! are being removed, and a backup that has written its manifest waits out any notice and then sends what is gone.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::archive::{Archive, PIECES, manifest_path, piece_path};
use super::location::Location;
use crate::base::piece::is_sha256;

const NOTICES: &str = "pruning";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
/// A notice that has not been renewed for this long is from a program that was killed.
const NOTICE_LIFE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl Archive {
    /// Returns how many backups were removed, and the bytes of their pieces.
    pub async fn keep_newest(&self, count: usize) -> Result<(u64, u64)> {
        let notice = Path::from_iter([NOTICES, &format!("{:016x}.notice", fastrand::u64(..))]);
        self.put(&notice, Vec::new()).await?;
        let renew = async {
            loop {
                tokio::time::sleep(RENEWAL_INTERVAL).await;
                self.put(&notice, Vec::new()).await?;
            }
        };
        let removed = tokio::select! {
            removed = self.remove_all_but(count) => removed,
            failure = renew => failure,
        };
        self.remove(vec![notice]).await.and(removed)
    }

    async fn remove_all_but(&self, count: usize) -> Result<(u64, u64)> {
        let (mut unneeded, numbers) = (self.piece_sizes().await?, self.numbers().await?);
        let (old, kept) = numbers.split_at(numbers.len().saturating_sub(count));
        let mut needed = HashSet::new();
        for &number in kept {
            let manifest = self.manifest(number).await.context("no old backup was removed")?;
            needed.extend(manifest.pieces.into_iter().map(|piece| piece.sha256));
        }
        unneeded.retain(|digest, _| !needed.contains(digest));
        self.remove(old.iter().map(|&number| manifest_path(number)).collect()).await?;
        self.remove(unneeded.keys().map(|digest| piece_path(digest)).collect()).await?;
        if let Location::Folder(folder) = &self.location {
            remove_partial_pieces(&folder.join(PIECES));
        }
        Ok((old.len() as u64, unneeded.values().sum()))
    }

    /// Returns once nobody is removing pieces without knowing of this backup's manifest.
    pub async fn wait_for_pruning(&self, number: u32) -> Result<()> {
        // Ages are by the clock of the storage, which need not agree with this machine's.
        let manifest = self.objects.head(&manifest_path(number)).await.map_err(|error| self.failure("read", error))?;
        let started = Instant::now();
        loop {
            let now = manifest.last_modified + started.elapsed();
            let mut notices = self.list(NOTICES).await?;
            notices.retain(|notice| notice.location.extension() == Some("notice"));
            if !notices.iter().any(|it| (now - NOTICE_LIFE..now + NOTICE_LIFE).contains(&it.last_modified)) {
                return self.remove(notices.into_iter().map(|notice| notice.location).collect()).await;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn remove(&self, paths: Vec<Path>) -> Result<()> {
        let outcomes = self.objects.delete_stream(stream::iter(paths).map(Ok).boxed()).map(|outcome| match outcome {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failure("remove from", error)),
        });
        outcomes.try_collect().await
    }
}

/// A backup that is killed while it writes to a folder leaves a `DIGEST#1`, which listings do not show.
fn remove_partial_pieces(pieces: &std::path::Path) {
    let entries = |folder: &std::path::Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries(pieces).flat_map(|folder| entries(&folder.path())) {
        let is_partial = entry.file_name().to_string_lossy().split_once('#').is_some_and(|it| is_sha256(it.0));
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if is_partial && age() > Some(Duration::from_secs(3_600)) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
