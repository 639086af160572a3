//! Manifests: small JSON files that say which other files count. Replacing one is the commit point of everything that
//! is not a write: a flush, a compaction, a split, a new table. See `docs/formats/manifests.md`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::context::{Context, FORMAT};
use super::error::{AtOffset, Error, InFile, Malformed, Result};
use super::file_name::FileName;
use super::schema::Schema;
use crate::base::clock::TimeMark;
use crate::base::disk::Disk;

#[derive(Serialize, Deserialize)]
pub struct NodeManifest {
    pub next_number: u64,
    /// Every WAL record up to this one is in store files.
    pub flushed_sequence: u64,
    pub time: TimeMark,
    pub tables: Vec<TableEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct TableEntry {
    pub id: u64,
    pub name: String,
    pub schema: Schema,
    /// In key order.
    pub regions: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RegionManifest {
    pub keys: KeyRange,
    /// Counts the region's manifests, so that an old one can be told from a new one.
    pub epoch: u64,
    /// The region's writes up to this WAL record are in `files`.
    pub flushed_sequence: u64,
    /// By family, oldest first. Each is a number and a size.
    pub files: Vec<Vec<(u64, u64)>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyRange {
    pub start: Vec<u8>,
    /// Not included.
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn with_prefix(prefix: &[u8]) -> KeyRange {
        let last = prefix.iter().rposition(|&byte| byte < u8::MAX);
        KeyRange { start: prefix.to_vec(), end: last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat()) }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        &self.start[..] <= key && self.end.as_ref().is_none_or(|end| key < &end[..])
    }
}

/// The line before the JSON.
fn first_line(version: u32, json: &[u8]) -> String {
    format!("saltern {version} {:08x}\n", crc32fast::hash(json))
}

pub fn encode(manifest: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let json = serde_json::to_vec(manifest)?;
    Ok([first_line(FORMAT, &json).as_bytes(), &json].concat())
}

/// If this fails, either the old manifest or the new one may be in force.
pub fn write(context: &Context, name: FileName, manifest: &impl Serialize) -> Result<()> {
    let (disk, temporary) = (&context.disk, FileName::Temporary(context.next_number()));
    let replace = || {
        let mut file = disk.create(&temporary.to_string())?;
        file.append(&encode(manifest)?)?;
        file.sync()?;
        // The names of the files that it lists must be safe before it is.
        disk.sync_names()?;
        disk.rename(&temporary.to_string(), &name.to_string())?;
        disk.sync_names()
    };
    replace().in_file(&name.to_string()).inspect_err(|_| context.discard(temporary))
}

pub fn read<T: DeserializeOwned>(disk: &dyn Disk, name: FileName) -> Result<T> {
    let name = name.to_string();
    let bytes = disk.size(&name).and_then(|size| disk.read(&name, 0, size as usize)).in_file(&name)?;
    let (line, json) = bytes.split_at(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
    let version = String::from_utf8_lossy(line).split(' ').nth(1).and_then(|version| version.parse().ok());
    match version.filter(|&version| first_line(version, json).as_bytes() == line) {
        Some(FORMAT) => serde_json::from_slice(json).map_err(|_| Malformed).at(&name, line.len() as u64),
        Some(version) if version > FORMAT => Err(Error::NewerFormat { file: name, version }),
        _ => Err(Malformed).at(&name, 0),
    }
}
