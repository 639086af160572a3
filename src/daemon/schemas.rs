//! The user's schema files: table settings and topic rules, loaded at start-up and again whenever they change.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::toml_file;
use crate::ingest::Ingest;
use crate::ingest::rules::{Rule, Rules};
use crate::table::settings::TableSettings;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schemas {
    #[serde(rename = "table")]
    pub tables: Vec<TableSettings>,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
}

/// The path and text of each `*.toml` in a directory, by name.
#[derive(Default, PartialEq)]
pub struct SchemaFiles(Vec<(PathBuf, String)>);

impl SchemaFiles {
    pub fn read(directory: Option<&Path>) -> Result<SchemaFiles> {
        let Some(directory) = directory else { return Ok(SchemaFiles::default()) };
        let entries = fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> =
            entries.with_context(|| format!("cannot read the directory {}", directory.display()))?;
        // Editors and macOS leave hidden files beside the real ones.
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        paths.retain(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) && !is_hidden(path));
        paths.sort();
        let read = |path: PathBuf| {
            let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            Ok((path, text))
        };
        paths.into_iter().map(read).collect::<Result<_>>().map(SchemaFiles)
    }

    pub fn parse(&self) -> Result<Schemas> {
        let mut all = Schemas::default();
        for (path, text) in &self.0 {
            let Schemas { tables, rules } = toml_file::parse(path, text)?;
            for table in tables {
                if all.tables.iter().any(|earlier| earlier.name == table.name) {
                    bail!("{}: table {:?} has settings already; give them once", path.display(), table.name);
                }
                all.tables.push(table);
            }
            all.rules.extend(rules);
        }
        Ok(all)
    }
}

/// Puts changed files in force, for ever. Broken ones are reported and leave the old settings and rules as they are.
pub async fn watch(directory: PathBuf, in_force: SchemaFiles, ingest: Arc<Ingest>) {
    let mut watcher = Watcher { directory, ingest, last_seen: Ok(in_force), is_handled: true };
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Ok(polled) = tokio::task::spawn_blocking(move || watcher.poll()).await else { return };
        watcher = polled;
    }
}

struct Watcher {
    directory: PathBuf,
    ingest: Arc<Ingest>,
    last_seen: Result<SchemaFiles, String>,
    is_handled: bool,
}

impl Watcher {
    /// A change counts once it has been seen twice, so that a file which is being saved is not taken for an empty one.
    fn poll(mut self) -> Watcher {
        let seen = SchemaFiles::read(Some(&self.directory)).map_err(|error| format!("{error:#}"));
        if seen != self.last_seen {
            (self.last_seen, self.is_handled) = (seen, false);
        } else if !std::mem::replace(&mut self.is_handled, true) {
            let error = seen.and_then(|files| self.apply(&files).map_err(|error| format!("{error:#}"))).err();
            match &error {
                Some(error) => tracing::error!("the old schemas stay in force: {error}"),
                None => tracing::info!("reloaded the schemas in {}", self.directory.display()),
            }
            *self.ingest.schema_error.lock() = error;
        }
        self
    }

    fn apply(&self, files: &SchemaFiles) -> Result<()> {
        let Schemas { tables, rules } = files.parse()?;
        self.ingest.database.apply_settings(tables)?;
        self.ingest.set_rules(Rules::new(rules));
        Ok(())
    }
}
