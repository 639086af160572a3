//! Manifests: small JSON files that say which other files count. Replacing one is the commit point of everything that
//! is not a write: a flush, a compaction, a split, a new table. See `docs/formats/manifests.md`.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::context::{Context, FORMAT};
use super::damage::Damage;
use super::dictionary_log::DictionaryEntry;
use super::error::{AtOffset, Error, InFile, Malformed, Result};
use super::file_name::FileName;
use super::schema::Schema;
use crate::base::clock::{Jump, TimeMark};
use crate::base::disk::Disk;
use crate::base::time::{Time, TimeRange};

#[derive(Default, Serialize, Deserialize)]
pub struct NodeManifest {
    pub next_number: u64,
    /// Every WAL record up to this one is in store files.
    pub flushed_sequence: u64,
    pub time: TimeMark,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jumps: Vec<Jump>,
    /// The WAL segments that must be there.
    #[serde(default)]
    pub segments: BTreeSet<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<Damage>,
    pub tables: Vec<TableEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct TableEntry {
    pub id: u64,
    pub name: String,
    pub schema: Schema,
    /// In key order.
    pub regions: Vec<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// Without it, the dictionary has the table's id.
    pub dictionary: Option<DictionaryEntry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RegionManifest {
    pub keys: KeyRange,
    /// Counts the region's manifests, so that an old one can be told from a new one.
    pub epoch: u64,
    /// The region's writes up to this WAL record are in `files`.
    pub flushed_sequence: u64,
    /// By family, oldest first.
    pub files: Vec<Vec<FileEntry>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileEntry {
    pub number: u64,
    pub size: u64,
    /// The oldest and the newest, which say what is affected if the file cannot be opened.
    #[serde(default)]
    pub times: Option<(Time, Time)>,
}

impl FileEntry {
    pub fn times(self) -> TimeRange {
        self.times.map_or(TimeRange::ALL, |(oldest, newest)| TimeRange { oldest, newest })
    }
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
    replace(context, name, &encode(manifest).in_file(&name.to_string())?)
}

fn replace(context: &Context, name: FileName, bytes: &[u8]) -> Result<()> {
    let (disk, temporary) = (&context.disk, FileName::Temporary(context.next_number()));
    let replace = || {
        for temporary in temporary.with_copy() {
            let mut file = disk.create(&temporary)?;
            file.append(bytes)?;
            file.sync()?;
        }
        // The names of the files that it lists must be safe before it is.
        disk.sync_names()?;
        temporary.with_copy().iter().zip(name.with_copy()).try_for_each(|(from, to)| disk.rename(from, &to))?;
        disk.sync_names()
    };
    replace().in_file(&name.to_string()).inspect_err(|_| context.discard(temporary))
}

/// Reads the manifest, or failing that its copy. If the two are not alike, it adds that to `mismatches`.
pub fn read<T: DeserializeOwned>(disk: &dyn Disk, name: FileName, mismatches: &mut Vec<Mismatch>) -> Result<T> {
    let [first, copy] = name.with_copy();
    let ((manifest, bytes), unused, other) = match (read_one::<T>(disk, &first), read_one::<T>(disk, &copy)) {
        // A crash between the two renames leaves an older or newer copy, and a restore leaves none.
        (Ok(first), Err(Error::Missing { .. })) => (first, copy, Ok(Vec::new())),
        (Ok(first), other) => (first, copy, other.map(|(_, bytes)| bytes)),
        (Err(error @ Error::NewerFormat { .. }), _) | (Err(error), Err(_)) => return Err(error),
        (Err(error), Ok(copy)) => (copy, first, Err(error)),
    };
    if other.as_ref() != Ok(&bytes) {
        mismatches.push(Mismatch { name, bytes, unused, fault: other.err() });
    }
    Ok(manifest)
}

fn read_one<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<(T, Vec<u8>)> {
    let bytes = disk.size(name).and_then(|size| disk.read(name, 0, size as usize)).in_file(name)?;
    let (line, json) = bytes.split_at(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
    let version = String::from_utf8_lossy(line).split(' ').nth(1).and_then(|version| version.parse().ok());
    let manifest = match version.filter(|&version| first_line(version, json).as_bytes() == line) {
        Some(FORMAT) => serde_json::from_slice(json).map_err(|_| Malformed).at(name, line.len() as u64),
        Some(version) if version > FORMAT => Err(Error::NewerFormat { file: name.to_owned(), version }),
        _ => Err(Malformed).at(name, 0),
    };
    Ok((manifest?, bytes))
}

/// A manifest of which one file is in force, while the other differs.
pub struct Mismatch {
    name: FileName,
    bytes: Vec<u8>,
    unused: String,
    fault: Option<Error>,
}

impl Mismatch {
    pub fn damage(&self) -> Option<Damage> {
        self.fault.as_ref().map(|cause| Damage::covered_by_copy(self.unused.clone(), cause))
    }

    /// The unused file must go, since it may list files that are about to. That takes no room; writing it anew does,
    /// and can wait.
    pub fn mend(&self, context: &Context) -> Result<()> {
        match context.disk.remove(&self.unused).and_then(|()| context.disk.sync_names()).in_file(&self.unused) {
            Ok(()) | Err(Error::Missing { .. }) => {}
            Err(error) => return Err(error),
        }
        if let Err(error) = replace(context, self.name, &self.bytes) {
            tracing::warn!(%error, "{} has no copy for now", self.name);
        }
        Ok(())
    }
}
