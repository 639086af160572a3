//! Reads TOML so that a mistake is one line which names its place.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().map_or(&[][..], |span| &text.as_bytes()[..span.start.min(text.len())]);
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        let message = error.message().trim().replace('\n', "; ");
        anyhow!("{}, line {line}: {message}{}", path.display(), remedy(&message))
    })
}

/// The parser speaks of maps and sequences, which does not tell anyone what to type.
fn remedy(message: &str) -> &'static str {
    if message.contains("map, expected a sequence") {
        "; an entry starts with double brackets, as in [[rule]] or [[table]]"
    } else if message.contains("map, expected a string") {
        "; a name with a dot goes in quotes, as in \"data.temp\""
    } else if message.starts_with("invalid type") && message.contains("expected a string") {
        "; text goes in quotes"
    } else {
        ""
    }
}
