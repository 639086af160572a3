//! `export`: readings, oldest first, as a file.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::options::{Readings, given};
use super::progress::Progress;
use super::reply;

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    readings: Readings,
    /// The file to write, gzipped if it ends in .gz; it appears only once it is complete [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: from the file's extension, or csv]
    #[arg(long, value_parser = ["csv", "ndjson", "lp", "parquet", "json"])]
    format: Option<String>,
    /// Times as numbers in this unit
    #[arg(long, value_name = "UNIT", value_parser = ["ns", "us", "ms", "s"])]
    epoch: Option<String>,
}

impl Export {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let path = self.output.as_deref().filter(|&path| path != "-");
        let format = self.format.as_deref().map_or_else(|| path.map_or(Ok("csv"), format_of), Ok)?;
        let mut parameters = [self.readings.parameters(), given([("epoch", &self.epoch)])].concat();
        parameters.push(("format", format.into()));
        if self.readings.rows.order.is_none() {
            parameters.push(("order", "asc".into()));
        }
        let body = self.readings.selection.client.get("/api/v1/range", &parameters)?;
        let Some(path) = path else { return reply::pass_on(body, format, out) };
        let progress = Progress::new(&path.to_string_lossy(), None);
        save(progress.watch(body), path).with_context(|| format!("{} was not written", path.display()))
    }
}

fn format_of(path: &Path) -> Result<&'static str> {
    let name = path.to_string_lossy().to_lowercase();
    Ok(match name.trim_end_matches(".gz").rsplit('.').next() {
        Some("csv") => "csv",
        Some("ndjson" | "jsonl") => "ndjson",
        Some("json") => "json",
        Some("lp") => "lp",
        Some("parquet") => "parquet",
        _ => bail!("{} does not end in .csv, .ndjson, .lp or .parquet; give --format", path.display()),
    })
}

/// Writes beside `path` and renames, so that a failure leaves whatever was there before.
fn save(body: impl Read, path: &Path) -> Result<()> {
    let is_gzip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    // A link is followed, and a device or a pipe is written to: a rename would replace them.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return write(body, &mut std::fs::File::create(&path)?, is_gzip);
    }
    let permissions = path.metadata().map_or(Permissions::from_mode(0o666), |metadata| metadata.permissions());
    let mut file = tempfile::Builder::new()
        .prefix("saltern-export-")
        .suffix(".incomplete")
        .permissions(permissions)
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
    write(body, &mut file, is_gzip)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

fn write(body: impl Read, file: &mut impl Write, is_gzip: bool) -> Result<()> {
    if !is_gzip {
        return reply::copy(body, file);
    }
    let mut gzip = GzEncoder::new(file, Compression::new(3));
    reply::copy(body, &mut gzip)?;
    Ok(gzip.try_finish()?)
}
