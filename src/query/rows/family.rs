//! A column family's options, under HBase's names.

use super::error::{Result, invalid};
use crate::base::limits::FAMILY_NAME_BYTES;
use crate::base::time::SECOND;
use crate::store::Family;

/// How HBase spells "no limit", for versions and for a TTL in seconds.
const UNLIMITED: u32 = i32::MAX as u32;

/// A family as a client asks for it: `cf` with `[("VERSIONS", "3")]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FamilySpec {
    pub name: String,
    pub options: Vec<(String, String)>,
}

impl FamilySpec {
    /// `existing`, or else a family with the defaults, with these options set.
    pub fn applied_to(&self, existing: Option<&Family>) -> Result<Family> {
        let name = &self.name;
        if name.is_empty() || name.len() > FAMILY_NAME_BYTES || name.contains(|it: char| it == ':' || it.is_control()) {
            return invalid(format!(
                "a family's name is 1 to {FAMILY_NAME_BYTES} bytes without : or control characters"
            ));
        }
        let mut family = existing.cloned().unwrap_or_else(|| Family::new(name, Some(1), None));
        for (option, value) in &self.options {
            set(&mut family, &option.to_ascii_uppercase(), &value.trim().to_ascii_uppercase())?;
        }
        Ok(family)
    }
}

fn set(family: &mut Family, option: &str, value: &str) -> Result<()> {
    let expected = |what: &str| invalid(format!("{option} is {what}, not {value:.40}"));
    let count = |text: &str| text.parse().ok().filter(|count| (1..=UNLIMITED).contains(count));
    match (option, value) {
        ("VERSIONS", _) => match count(value) {
            Some(versions) => family.versions = Some(versions).filter(|&versions| versions < UNLIMITED),
            None => return expected("a number from 1 to 2147483647"),
        },
        ("TTL", "FOREVER") => family.ttl = None,
        // `describe` prints it as "86400 SECONDS (1 DAY)".
        ("TTL", _) => match count(value.split_once(" SECOND").map_or(value, |(seconds, _)| seconds)) {
            Some(seconds) => family.ttl = (seconds < UNLIMITED).then(|| i64::from(seconds) * SECOND),
            None => return expected("FOREVER or a number of seconds from 1 to 2147483647"),
        },
        ("BLOOMFILTER", "NONE" | "ROW" | "ROWCOL") => family.storage.bloom_filter = value != "NONE",
        ("BLOOMFILTER", _) => return expected("NONE, ROW or ROWCOL"),
        ("BLOCKCACHE", "TRUE" | "FALSE") => family.storage.block_cache = value == "TRUE",
        ("COMPRESSION", "NONE" | "ZSTD" | "GZ" | "SNAPPY" | "LZ4" | "LZO" | "BZIP2" | "LZMA" | "BROTLI") => {
            family.storage.compressed = value != "NONE";
        }
        ("COMPRESSION", _) => return expected("NONE, ZSTD, GZ, SNAPPY, LZ4, LZO, BZIP2, LZMA or BROTLI"),
        ("MIN_VERSIONS" | "REPLICATION_SCOPE", "0") | ("KEEP_DELETED_CELLS", "FALSE") => {}
        ("MIN_VERSIONS" | "REPLICATION_SCOPE" | "KEEP_DELETED_CELLS", _) => {
            return invalid(format!("{option} is not supported"));
        }
        // These only tune HBase's own files and cache, and here write order always decides.
        ("IN_MEMORY" | "NEW_VERSION_BEHAVIOR", "TRUE" | "FALSE") => {}
        ("BLOCKSIZE" | "DATA_BLOCK_ENCODING" | "INDEX_BLOCK_ENCODING", _) => {}
        ("BLOCKCACHE" | "IN_MEMORY" | "NEW_VERSION_BEHAVIOR", _) => return expected("true or false"),
        _ => {
            let known = "VERSIONS, TTL, BLOOMFILTER, BLOCKCACHE and COMPRESSION";
            return invalid(format!("{option:.40} is not supported: a family has {known}"));
        }
    }
    Ok(())
}

/// The options in force, in the order in which HBase describes them. No limit on versions or seconds is 2147483647.
pub fn attributes(family: &Family) -> [(&'static str, String); 7] {
    let seconds = family.ttl.map_or(UNLIMITED.into(), |ttl| (ttl / SECOND).clamp(1, UNLIMITED.into()));
    [
        ("VERSIONS", family.versions.unwrap_or(UNLIMITED).to_string()),
        ("KEEP_DELETED_CELLS", "FALSE".into()),
        ("TTL", seconds.to_string()),
        ("MIN_VERSIONS", "0".into()),
        ("BLOOMFILTER", if family.storage.bloom_filter { "ROW" } else { "NONE" }.into()),
        ("COMPRESSION", if family.storage.compressed { "ZSTD" } else { "NONE" }.into()),
        ("BLOCKCACHE", family.storage.block_cache.to_string()),
    ]
}
