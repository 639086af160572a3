//! One checked rule: which messages it takes, and what becomes of them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::fields::FieldRules;
use super::glob::Glob;
use super::pattern::Pattern;
use super::template::{Origin, Template};
use crate::ingest::payload::clock::Clock;
use crate::ingest::payload::document::{Document, Item};
use crate::table::series::{Series, escape};
use crate::table::settings::check_table_name;

const MAX_SERIES_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Told from each payload.
    #[default]
    Auto,
    Json,
    Value,
    LineProtocol,
    Sparkplug,
}

/// A `[[rule]]` entry of a schema file. Deserialising one checks it.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(super) name: String,
    /// Empty if the entry only switches off the rule of its name.
    pub(super) patterns: Vec<Pattern>,
    /// Each must hold: some field with such a name has one of these values.
    pub(super) conditions: Vec<(Glob, Vec<Glob>)>,
    pub(in crate::ingest) ignore: Option<String>,
    pub(in crate::ingest) format: Format,
    pub(in crate::ingest) each: Option<String>,
    pub(in crate::ingest) clock: Clock,
    pub(in crate::ingest) require_time: bool,
    pub(in crate::ingest) topic_ends_in_secret: bool,
    pub(in crate::ingest) fields: FieldRules,
    pub(super) table: Template,
    pub(super) measurement: Template,
    /// Sorted by key, each with its `,key=` already spelled.
    pub(super) tags: Vec<(String, Template)>,
}

impl Rule {
    /// Its `name`, or else its first topic pattern.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(in crate::ingest) fn table_template(&self) -> &Template {
        &self.table
    }

    pub(in crate::ingest) fn series_templates(&self) -> impl Iterator<Item = &Template> {
        self.tags.iter().map(|(_, value)| value).chain([&self.measurement])
    }

    /// Whether any of its templates is as `wanted`.
    pub(in crate::ingest) fn has_template(&self, wanted: fn(&Template) -> bool) -> bool {
        let renames = self.fields.renames.iter().map(|rename| &rename.to);
        self.series_templates().chain([&self.table]).chain(renames).any(wanted)
    }

    pub(super) fn spell_tags(tags: BTreeMap<String, Template>) -> Vec<(String, Template)> {
        tags.into_iter().map(|(key, value)| (format!(",{}=", escape(&key)), value)).collect()
    }

    pub(super) fn accepts(&self, document: &Document) -> bool {
        self.conditions.iter().all(|(name, values)| {
            document.nodes.iter().any(|node| {
                let is_container = matches!(node.item, Item::Object | Item::Array);
                let is_named = !(is_container && node.name.is_empty()) && name.matches(document.str(node.name));
                is_named && values.iter().any(|value| value.matches(document.str(node.text)))
            })
        })
    }

    #[inline]
    pub(in crate::ingest) fn table<'a>(
        &'a self,
        origin: Origin<'a>,
        document: &Document,
        buffer: &'a mut String,
    ) -> Result<&'a str, String> {
        if let Some(checked) = self.table.as_literal() {
            return Ok(checked);
        }
        let table = self.table.render(origin, document, buffer);
        check_table_name(table).map(|()| table)
    }

    /// Spells the series into `text` as [`Series::spell`] would, with the sorting and checking done beforehand. A tag
    /// that comes out empty is left out.
    #[inline]
    pub(in crate::ingest) fn series<'a>(
        &self,
        origin: Origin,
        document: &Document,
        text: &'a mut String,
        buffer: &mut String,
    ) -> Result<Series<'a>, String> {
        text.clear();
        text.push_str(&escape(self.measurement.render(origin, document, buffer)));
        if text.is_empty() {
            return Err("the rule's measurement is empty for this message".into());
        }
        for (spelled_key, template) in &self.tags {
            let value = template.render(origin, document, buffer);
            if !value.is_empty() {
                text.push_str(spelled_key);
                text.push_str(&escape(value));
            }
        }
        if text.len() > MAX_SERIES_BYTES {
            return Err(format!("the measurement and tags are more than {MAX_SERIES_BYTES} bytes"));
        }
        Ok(Series(text))
    }
}
