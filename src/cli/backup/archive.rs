//! The backups in one folder or bucket: a manifest for each, and the pieces that they share.
//!
//! Every object is written whole or not at all. A piece is named by its content, so no backup can harm another.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::location::Location;
use super::manifest::Manifest;
use crate::base::limits::MIB;
use crate::base::piece::{Piece, is_sha256};

pub const PIECES: &str = "pieces";
const MANIFESTS: &str = "backups";
/// Enough for several terabytes.
const MANIFEST_BYTES: u64 = 256 * MIB as u64;

pub struct Archive {
    pub location: Location,
    pub objects: Arc<dyn ObjectStore>,
}

pub fn piece_path(sha256: &str) -> Path {
    Path::from_iter([PIECES, &sha256[..2], sha256])
}

pub fn manifest_path(number: u32) -> Path {
    Path::from_iter([MANIFESTS, &format!("{number:06}.manifest")])
}

impl Archive {
    pub fn open(location: &Location) -> Result<Archive> {
        Ok(Archive { objects: location.open()?, location: location.clone() })
    }

    pub async fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>> {
        self.objects.list(Some(&folder.into())).try_collect().await.map_err(|error| self.failure("list", error))
    }

    pub async fn put(&self, path: &Path, content: Vec<u8>) -> Result<()> {
        self.objects.put(path, content.into()).await.map(drop).map_err(|error| self.failure("write to", error))
    }

    /// `None` if there is no such object, or it is larger than it can be.
    async fn get(&self, path: &Path, most_bytes: u64) -> Result<Option<Bytes>> {
        let content = match self.objects.get(path).await {
            Ok(object) if object.meta.size <= most_bytes => object.bytes().await.map(Some),
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error),
        };
        content.map_err(|error| self.failure("read", error))
    }

    /// Each of the library's errors repeats its causes, and ends in the server's XML.
    pub fn failure(&self, doing: &str, error: object_store::Error) -> anyhow::Error {
        let text = error.to_string();
        let element = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        match element("Code").zip(element("Message")) {
            Some((code, message)) => anyhow!("cannot {doing} {}: {message} ({code})", self.location),
            None => anyhow!("cannot {doing} {}: {}", self.location, anyhow!(error).root_cause()),
        }
    }

    /// The numbers of the backups, oldest first. Unlike times, they keep their order whatever a clock does.
    pub async fn numbers(&self) -> Result<Vec<u32>> {
        let number = |object: &ObjectMeta| {
            let number = object.location.filename()?.strip_suffix(".manifest")?.parse().ok()?;
            (manifest_path(number) == object.location).then_some(number)
        };
        let mut numbers: Vec<u32> = self.list(MANIFESTS).await?.iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub async fn manifest(&self, number: u32) -> Result<Manifest> {
        let bytes = self.get(&manifest_path(number), MANIFEST_BYTES).await?;
        let manifest = bytes.context("its manifest is missing").and_then(|bytes| Manifest::decode(&bytes));
        manifest.with_context(|| format!("cannot use backup {number}"))
    }

    /// The backup of that number, or else the newest.
    pub async fn choose(&self, wanted: Option<u32>) -> Result<(u32, Manifest)> {
        let numbers = self.numbers().await?;
        let Some(&newest) = numbers.last() else { bail!("there is no complete backup in {}", self.location) };
        let number = wanted.unwrap_or(newest);
        ensure!(numbers.contains(&number), "there is no backup {number} in {}; --list shows them", self.location);
        Ok((number, self.manifest(number).await?))
    }

    /// The size of each piece, by its digest. Anything else that is there is not ours.
    pub async fn piece_sizes(&self) -> Result<HashMap<String, u64>> {
        let entry = |object: ObjectMeta| {
            let name = object.location.filename().filter(|it| is_sha256(it) && piece_path(it) == object.location)?;
            Some((name.to_owned(), object.size))
        };
        Ok(self.list(PIECES).await?.into_iter().filter_map(entry).collect())
    }

    /// `None` if it is missing or damaged.
    pub async fn piece(&self, piece: &Piece) -> Result<Option<Bytes>> {
        Ok(self.get(&piece_path(&piece.sha256), piece.bytes).await?.filter(|content| piece.is(content)))
    }
}
