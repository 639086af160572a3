//! `import`: files into a running daemon.

mod report;
mod upload;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::client::Client;
use super::progress::Progress;
use super::table::counted;
use crate::ingest::import::{self, Options, Overwrites};
use report::Report;
use upload::Upload;

#[derive(clap::Args)]
pub struct Import {
    /// CSV, JSON Lines, line protocol or an influx_inspect export, gzipped or not; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Show how each file would be read, and store nothing; needs no daemon
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    client: Client,
}

impl Import {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        // A mistyped name should not be found only after hours of importing the files before it.
        for path in self.files.iter().filter(|path| *path != Path::new("-")) {
            path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        }
        let (mut overwrites, mut bad_rows) = (Overwrites::default(), 0);
        for path in &self.files {
            let path = Some(path.as_path()).filter(|&path| path != "-");
            let name = path.map_or("standard input".into(), Path::to_string_lossy);
            // The cause is flattened, because a pipe to the daemon that broke is no reason to exit quietly.
            bad_rows += self.import(path, &name, &mut overwrites, out).map_err(|error| anyhow!("{name}: {error:#}"))?;
        }
        if bad_rows > 0 {
            let verb = if self.dry_run { "would be" } else { "was" };
            bail!("{} had mistakes; everything else {verb} imported", counted(bad_rows, "row"));
        }
        Ok(())
    }

    /// Returns the number of bad rows.
    fn import(
        &self,
        path: Option<&Path>,
        name: &str,
        overwrites: &mut Overwrites,
        out: &mut impl Write,
    ) -> Result<u64> {
        let (bytes, size): (Box<dyn Read>, _) = match path {
            Some(path) => (Box::new(File::open(path)?), Some(path.metadata()?.len())),
            None => (Box::new(io::stdin().lock()), None),
        };
        let progress = Progress::new(name, size);
        let upload = (!self.dry_run).then(|| Upload::start(self.client.clone()));
        let mut report = Report::new(name, upload, &progress, overwrites, path.is_none());
        let read = import::read(progress.watch(bytes), path, &self.options, &mut report);
        let stored = report.finish();
        if let Err(error) = read {
            let is_partial = report.has_readings() && !self.dry_run;
            let advice = if is_partial { " (some rows may be stored; importing them again does no harm)" } else { "" };
            bail!("{error:#}{advice}");
        }
        stored?;
        // Whoever was reading the summaries may have left, and the other files are still to be imported.
        report
            .summarise(out)
            .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;
        Ok(report.bad_rows)
    }
}
