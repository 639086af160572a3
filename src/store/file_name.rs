//! The names in a data directory. One counter gives out all the numbers, so a later file has a higher one.

use std::fmt;

use super::error::{InFile, Result};
use crate::base::disk::Disk;

const COPY: &str = "-copy";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FileName {
    NodeManifest,
    RegionManifest(u64),
    Wal(u64),
    Dictionary {
        id: u64,
        segment: u64,
    },
    Store(u64),
    /// A manifest on its way to replacing another.
    Temporary(u64),
}

impl fmt::Display for FileName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            FileName::NodeManifest => write!(out, "node.manifest"),
            FileName::RegionManifest(region) => write!(out, "{region:06}.region"),
            FileName::Wal(segment) => write!(out, "{segment:06}.wal"),
            FileName::Dictionary { id, segment } => write!(out, "{id:06}-{segment:06}.dictionary"),
            FileName::Store(number) => write!(out, "{number:06}.store"),
            FileName::Temporary(number) => write!(out, "{number:06}.saltern-temporary"),
        }
    }
}

impl FileName {
    /// Saltern's files in a directory, sorted. A file and its copy count as one.
    pub fn list(disk: &dyn Disk) -> Result<Vec<FileName>> {
        let mut names: Vec<_> =
            disk.list().in_file("the data directory")?.iter().filter_map(|it| Self::parse(it)).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// `None` for a file that is not Saltern's, and so must be left alone.
    pub fn parse(full_name: &str) -> Option<FileName> {
        let name = full_name.strip_suffix(COPY).unwrap_or(full_name);
        let parsed = match name.split_once('.')? {
            ("node", _) => FileName::NodeManifest,
            (number, "region") => FileName::RegionManifest(number.parse().ok()?),
            (number, "wal") => FileName::Wal(number.parse().ok()?),
            (number, "store") => FileName::Store(number.parse().ok()?),
            (number, "saltern-temporary") => FileName::Temporary(number.parse().ok()?),
            (numbers, _) => {
                let (id, segment) = numbers.split_once('-')?;
                FileName::Dictionary { id: id.parse().ok()?, segment: segment.parse().ok()? }
            }
        };
        (parsed.to_string() == name && (name == full_name || parsed.has_copy())).then_some(parsed)
    }

    /// The files that give meaning to others are kept twice.
    pub fn has_copy(self) -> bool {
        !matches!(self, FileName::Wal(_) | FileName::Store(_))
    }

    pub fn with_copy(self) -> [String; 2] {
        [self.to_string(), format!("{self}{COPY}")]
    }

    /// What a damaged file is called once nothing uses it. It is then the user's to remove.
    pub fn aside(self) -> String {
        format!("{self}.damaged")
    }

    pub fn is_of_dictionary(self, dictionary: u64) -> bool {
        matches!(self, FileName::Dictionary { id, .. } if id == dictionary)
    }

    pub fn number(self) -> u64 {
        match self {
            FileName::NodeManifest => 0,
            FileName::RegionManifest(number)
            | FileName::Wal(number)
            | FileName::Dictionary { segment: number, .. }
            | FileName::Store(number)
            | FileName::Temporary(number) => number,
        }
    }
}
