//! `restore`: checks a backup, and makes a data directory of it.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::archive::{Archive, piece_path};
use super::location::Location;
use super::manifest::Manifest;
use super::{PIECES_AT_ONCE, block_on, describe, list};
use crate::base::disk::OsDisk;
use crate::base::piece::Piece;
use crate::cli::data_dir::DataDir;
use crate::cli::progress::Progress;
use crate::store::Restoration;

#[derive(clap::Args)]
pub struct Restore {
    /// What `saltern backup` wrote to: a folder, or s3://BUCKET/PREFIX
    #[arg(value_name = "SRC")]
    source: Location,
    #[command(flatten)]
    data_dir: DataDir,
    /// Which backup, by its number [default: the newest]
    #[arg(long, value_name = "NUMBER")]
    backup: Option<u32>,
    /// Only read the backup and check every byte; write nothing
    #[arg(long, alias = "verify-only")]
    verify: bool,
    /// List the backups in SRC, and restore none
    #[arg(long, conflicts_with_all = ["backup", "verify"])]
    list: bool,
}

impl Restore {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        if self.list {
            return block_on(list(&self.source, out));
        }
        block_on(async {
            let archive = Archive::open(&self.source)?;
            let (number, manifest) = archive.choose(self.backup).await?;
            if self.verify {
                let checked = read(&archive, &manifest, |_, _| Ok(())).await;
                checked.with_context(|| format!("backup {number} failed its check"))?;
                return Ok(writeln!(out, "{}; all intact", describe(number, &manifest))?);
            }
            let path = self.data_dir.path()?;
            let was_missing = !path.exists();
            let restored = restore(&archive, &manifest, &path).await;
            if restored.is_err() && was_missing {
                let _ = std::fs::remove_dir(&path);
            }
            restored.with_context(|| format!("cannot restore backup {number} into {}", path.display()))?;
            Ok(writeln!(out, "{}; restored into {}", describe(number, &manifest), path.display())?)
        })
    }
}

async fn restore(archive: &Archive, manifest: &Manifest, path: &Path) -> Result<()> {
    let disk = OsDisk::open(path)?;
    let mut restoration = Restoration::begin(&disk)?;
    let write = |piece: &Piece, content: &[u8]| {
        if piece.offset == 0 {
            restoration.start_file(&piece.file)?;
        }
        restoration.append(content)
    };
    read(archive, manifest, write).await?;
    Ok(restoration.finish()?)
}

/// Hands over each piece in order, once it has passed its check.
async fn read(
    archive: &Archive,
    manifest: &Manifest,
    mut take: impl FnMut(&Piece, &[u8]) -> std::io::Result<()>,
) -> Result<()> {
    let progress = Progress::new("restore", Some(manifest.bytes()));
    let fetch = async |piece| archive.piece(piece).await.map(|content| (piece, content));
    let mut pieces = stream::iter(&manifest.pieces).map(fetch).buffered(PIECES_AT_ONCE);
    while let Some((piece, content)) = pieces.try_next().await? {
        let lost = || format!("{}, a part of {}, is missing or damaged", piece_path(&piece.sha256), piece.file);
        take(piece, &content.with_context(lost)?)?;
        progress.advance(piece.bytes as usize);
    }
    Ok(())
}
