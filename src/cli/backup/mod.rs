//! `backup` and `restore`. `docs/backup.md` describes what they write.

mod archive;
mod checkpoint;
mod location;
mod manifest;
mod prune;
mod restore;

use std::collections::HashSet;
use std::io::Write;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use futures_util::{StreamExt, TryStreamExt, stream};

pub use restore::Restore;

use super::client::Client;
use super::progress::Progress;
use super::table::{self, counted};
use crate::base::piece::Piece;
use archive::{Archive, manifest_path, piece_path};
use checkpoint::Checkpoint;
use location::Location;

/// The pieces that are on their way at once, which is all of the data that is in memory.
const PIECES_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Backup {
    /// A folder, or s3://BUCKET/PREFIX with credentials and endpoint in the AWS_* variables
    #[arg(value_name = "DEST")]
    destination: Location,
    /// Afterwards, remove all but the newest N backups
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
    /// How to check what DEST has already; what fails is sent again [default: content in a folder, size in S3]
    #[arg(long, value_enum, value_name = "WHAT")]
    check: Option<Check>,
    /// List the backups in DEST, and take none
    #[arg(long, conflicts_with_all = ["keep", "check"])]
    list: bool,
    #[command(flatten)]
    client: Client,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Check {
    Content,
    Size,
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

impl Backup {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        if self.list {
            return block_on(list(&self.destination, out));
        }
        self.destination.create()?;
        block_on(async {
            let archive = Archive::open(&self.destination)?;
            self.take(&archive, out).await?;
            let Some(keep) = self.keep else { return Ok(()) };
            let (backups, bytes) = archive.keep_newest(keep.get()).await?;
            if backups + bytes > 0 {
                writeln!(out, "removed {}, freeing {}", counted(backups, "older backup"), ByteSize(bytes))?;
            }
            Ok(())
        })
    }

    async fn take(&self, archive: &Archive, out: &mut impl Write) -> Result<()> {
        // Before the daemon is troubled, this shows whether the destination can be reached.
        archive.numbers().await?;
        let checkpoint = Checkpoint::open(&self.client)?;
        // Reading a folder back is cheap, and the drive under it has no other scrubbing.
        let usual = if matches!(archive.location, Location::Folder(_)) { Check::Content } else { Check::Size };
        let mut sent = send_missing(&checkpoint, archive, self.check.unwrap_or(usual)).await?;
        // Another run with --keep may have removed pieces meanwhile, and may be doing so until the manifest is there.
        sent += send_missing(&checkpoint, archive, Check::Size).await?;
        let (manifest, newest) = (&checkpoint.manifest, archive.numbers().await?.pop().unwrap_or(0));
        let number = newest.checked_add(1).context("the numbers of the backups have run out")?;
        archive.put(&manifest_path(number), manifest.encode()?).await?;
        archive.wait_for_pruning(number).await?;
        sent += send_missing(&checkpoint, archive, Check::Size).await?;
        writeln!(out, "{}; sent {}", describe(number, manifest), ByteSize(sent))?;
        match checkpoint.damage {
            Some(damage) => bail!("the backup was made, but of damaged data, so no older one is removed: {damage}"),
            None => Ok(()),
        }
    }
}

/// Returns the bytes that it sent.
async fn send_missing(checkpoint: &Checkpoint, archive: &Archive, check: Check) -> Result<u64> {
    let (sizes, mut seen) = (archive.piece_sizes().await?, HashSet::new());
    let has_size = |piece: &Piece| sizes.get(&piece.sha256) == Some(&piece.bytes);
    let mut doubtful: Vec<(usize, &Piece)> = checkpoint.manifest.pieces.iter().enumerate().collect();
    doubtful.retain(|(_, piece)| seen.insert(&piece.sha256) && (check == Check::Content || !has_size(piece)));
    let progress = Progress::new("backup", Some(doubtful.iter().map(|(_, piece)| piece.bytes).sum()));
    let send = async |(index, piece): (usize, &Piece)| {
        let is_there = has_size(piece) && archive.piece(piece).await.is_ok_and(|content| content.is_some());
        if !is_there {
            archive.put(&piece_path(&piece.sha256), checkpoint.fetch(index).await?).await?;
        }
        progress.advance(piece.bytes as usize);
        Ok(if is_there { 0 } else { piece.bytes })
    };
    let sends = stream::iter(doubtful).map(&send).buffer_unordered(PIECES_AT_ONCE);
    sends.try_fold(0, async |sum, bytes| Ok(sum + bytes)).await
}

fn describe(number: u32, manifest: &manifest::Manifest) -> String {
    let (files, bytes) = (counted(manifest.files(), "file"), ByteSize(manifest.bytes()));
    format!("backup {number} of {}: {files}, {bytes}", manifest.taken())
}

async fn list(location: &Location, out: &mut impl Write) -> Result<()> {
    let archive = Archive::open(location)?;
    let mut rows = vec![["backup", "taken", "files", "size"].map(String::from).to_vec()];
    for number in archive.numbers().await? {
        let details = match archive.manifest(number).await {
            Ok(it) => vec![it.taken(), it.files().to_string(), ByteSize(it.bytes()).to_string()],
            Err(error) => vec![table::printable(&error.root_cause().to_string())],
        };
        rows.push([vec![number.to_string()], details].concat());
    }
    Ok(if rows.len() > 1 { table::print(out, "", &rows) } else { writeln!(out, "no backups in {location}") }?)
}
