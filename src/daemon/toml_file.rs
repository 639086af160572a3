//! Reads TOML so that a mistake is one line which names its place.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().map_or(&[][..], |span| &text.as_bytes()[..span.start.min(text.len())]);
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        anyhow!("{}, line {line}: {}", path.display(), error.message().trim().replace('\n', "; "))
    })
}
