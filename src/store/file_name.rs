//! The names in a data directory. One counter gives out all the numbers, so a later file has a higher one.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FileName {
    NodeManifest,
    RegionManifest(u64),
    Wal(u64),
    Dictionary {
        table: u64,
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
            FileName::Dictionary { table, segment } => write!(out, "{table:06}-{segment:06}.dictionary"),
            FileName::Store(number) => write!(out, "{number:06}.store"),
            FileName::Temporary(number) => write!(out, "{number:06}.saltern-temporary"),
        }
    }
}

impl FileName {
    /// `None` for a file that is not Saltern's, and so must be left alone.
    pub fn parse(name: &str) -> Option<FileName> {
        let parsed = match name.split_once('.')? {
            ("node", _) => FileName::NodeManifest,
            (number, "region") => FileName::RegionManifest(number.parse().ok()?),
            (number, "wal") => FileName::Wal(number.parse().ok()?),
            (number, "store") => FileName::Store(number.parse().ok()?),
            (number, "saltern-temporary") => FileName::Temporary(number.parse().ok()?),
            (numbers, _) => {
                let (table, segment) = numbers.split_once('-')?;
                FileName::Dictionary { table: table.parse().ok()?, segment: segment.parse().ok()? }
            }
        };
        (parsed.to_string() == name).then_some(parsed)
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
