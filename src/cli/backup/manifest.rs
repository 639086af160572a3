//! The list of one backup's pieces. Whoever can write to an archive can forge one, so nothing in it is taken on trust.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::base::piece::{PIECE_BYTES, Piece, is_sha256, sha256};
use crate::store::Restoration;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// When the checkpoint was asked for, by the daemon's clock.
    pub time: String,
    /// File by file, each from its start.
    pub pieces: Vec<Piece>,
}

fn first_line(format: u32, json: &[u8]) -> String {
    format!("saltern-backup {format} {}\n", sha256(json))
}

impl Manifest {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let json = format!("{}\n", serde_json::to_string_pretty(self)?);
        Ok((first_line(FORMAT, json.as_bytes()) + &json).into())
    }

    pub fn decode(bytes: &[u8]) -> Result<Manifest> {
        let (line, json) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(0, |end| end + 1));
        let format = String::from_utf8_lossy(line).split(' ').nth(1).and_then(|format| format.parse().ok());
        match format.filter(|&format| first_line(format, json).as_bytes() == line) {
            Some(FORMAT) => {}
            Some(format) => bail!("it is in format {format}, which needs a newer Saltern"),
            None => bail!("its manifest is damaged"),
        }
        let manifest: Manifest = serde_json::from_slice(json).context("its manifest is malformed")?;
        manifest.check().map(|()| manifest)
    }

    pub fn check(&self) -> Result<()> {
        let (mut files, mut next) = (HashSet::new(), None);
        for Piece { file, offset, bytes, sha256 } in &self.pieces {
            ensure!(Restoration::accepts(file), "it lists {file:?}, which is not the name of one of Saltern's files");
            ensure!(is_sha256(sha256) && *bytes <= PIECE_BYTES as u64, "it lists a malformed piece of {file}");
            let is_in_place = if *offset == 0 { files.insert(&file[..]) } else { next == Some((file, *offset)) };
            ensure!(is_in_place, "it lists the pieces of {file} out of order");
            next = Some((file, offset + bytes));
        }
        ensure!(Restoration::can_be_whole(files), "it does not list a whole data directory");
        Ok(())
    }

    pub fn files(&self) -> u64 {
        self.pieces.iter().filter(|piece| piece.offset == 0).count() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.bytes).sum()
    }

    /// The time, to the second.
    pub fn taken(&self) -> String {
        self.time.chars().take(19).filter(char::is_ascii_graphic).chain(['Z']).collect()
    }
}
