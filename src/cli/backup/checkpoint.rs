//! A checkpoint on loan from the daemon.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::manifest::Manifest;
use crate::base::limits::KIB;
use crate::cli::client::Client;

const LINE_BYTES: u64 = 64 * KIB as u64;

pub struct Checkpoint {
    pub manifest: Manifest,
    /// One of the things that the daemon knows to be wrong with its files.
    pub damage: Option<String>,
    id: String,
    client: Client,
    /// The daemon lets go of the checkpoint when this is closed.
    _reply: Box<dyn BufRead>,
}

#[derive(Deserialize)]
struct Heading {
    checkpoint: String,
    time: String,
    pieces: usize,
    damage: Option<String>,
}

impl Checkpoint {
    pub fn open(client: &Client) -> Result<Checkpoint> {
        let mut reply = client.post_for_stream("/api/v1/checkpoint", &Vec::new())?;
        let Heading { checkpoint: id, time, pieces, damage } = next_line(&mut reply)?;
        let manifest = Manifest { time, pieces: (0..pieces).map(|_| next_line(&mut reply)).collect::<Result<_>>()? };
        manifest.check().context("cannot use the daemon's checkpoint")?;
        Ok(Checkpoint { manifest, damage, id, client: client.clone(), _reply: Box::new(reply) })
    }

    /// The content of the piece at this place in the manifest.
    pub async fn fetch(&self, index: usize) -> Result<Vec<u8>> {
        let (client, piece) = (self.client.clone(), self.manifest.pieces[index].clone());
        let parameters = vec![("checkpoint", self.id.clone()), ("piece", index.to_string())];
        let fetch = move || {
            let mut content = Vec::with_capacity(piece.bytes as usize);
            let reply = client.get("/api/v1/checkpoint/piece", &parameters)?;
            reply.take(piece.bytes).read_to_end(&mut content).context("the daemon's reply broke off")?;
            ensure!(piece.is(&content), "{} has changed on the daemon's disk, which may be failing", piece.file);
            Ok(content)
        };
        tokio::task::spawn_blocking(fetch).await?
    }
}

fn next_line<T: DeserializeOwned>(reply: &mut impl BufRead) -> Result<T> {
    let mut line = Vec::new();
    let read = reply.take(LINE_BYTES).read_until(b'\n', &mut line).ok();
    let line: Value = read.and_then(|_| serde_json::from_slice(&line).ok()).context("the daemon's reply broke off")?;
    if let Some(error) = line["error"].as_str() {
        bail!("{error}");
    }
    serde_json::from_value(line).context("cannot read the daemon's reply")
}
