//! Line protocol, generated into a file before anything is timed: on a small machine a busy sender would take the
//! server's CPU.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::fleet::shape::Kind;
use crate::fleet::{Fleet, Payload, readings_of_group};
use crate::options::Options;

/// A fleet's first `lines` readings, the devices taking turns. No reading is repeated, so each line adds one.
pub struct Input {
    pub fleet: Fleet,
    pub lines: u64,
    path: PathBuf,
}

impl Input {
    /// Uses the file of an earlier run if it was made with the same settings.
    pub fn generate(fleet: Fleet, lines: u64, options: &Options) -> Result<Input> {
        let fleet = Fleet { devices: fleet.devices.min(lines), ..fleet };
        let settings = xxh3_64(format!("{fleet:?} {:?}", fleet.shape.kinds()).as_bytes());
        let path = options.inputs().join(format!("{:?}-{lines}-{settings:016x}.lp", fleet.shape));
        if !path.exists() {
            eprintln!("Generating {}", path.display());
            let unfinished = path.with_extension("unfinished");
            write(&fleet, lines, &unfinished)?;
            fs::rename(unfinished, &path)?;
        }
        Ok(Input { fleet, lines, path })
    }

    /// Opens the file with all of it in the page cache, so that the first system to run is not the one to read it in.
    pub fn open(&self) -> Result<File> {
        let mut file = File::open(&self.path)?;
        io::copy(&mut io::BufReader::with_capacity(1 << 20, &mut file), &mut io::sink())?;
        Ok(file)
    }

    /// The kinds of device that have a line in it.
    pub fn kinds(&self) -> &'static [Kind] {
        let kinds = self.fleet.shape.kinds();
        &kinds[..kinds.len().min(self.fleet.devices as usize)]
    }

    /// The number of field values in all lines.
    pub fn values(&self) -> u64 {
        let kinds = self.kinds();
        let lines_of = |kind: usize| readings_of_group(&self.fleet, kind as u64, kinds.len() as u64, self.lines);
        kinds.iter().enumerate().map(|(index, kind)| lines_of(index) * kind.fields.len() as u64).sum()
    }
}

fn write(fleet: &Fleet, lines: u64, path: &Path) -> Result<()> {
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
    let (mut devices, mut line) = (fleet.group(0, 1), Vec::new());
    for _ in 0..lines {
        let (device, reading) = devices.next_reading();
        line.clear();
        device.encode(&reading, Payload::Line, &mut line);
        file.write_all(&line)?;
    }
    // Otherwise the kernel would be writing it out while a server waits for the same disk.
    Ok(file.into_inner()?.sync_all()?)
}
