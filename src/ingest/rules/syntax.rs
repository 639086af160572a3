//! A rule as it is written in TOML, and the checks that turn it into a [`Rule`].
//!
//! Every mistake is raised while its value or its entry is being deserialised, which is when TOML knows the line.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use chrono_tz::Tz;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::fields::{FieldRules, FieldType, Rename};
use super::glob::Glob;
use super::pattern::Pattern;
use super::rule::{Format, Rule};
use super::template::Template;
use crate::ingest::payload::clock::{Clock, TimeFormat};
use crate::table::DEFAULT_TABLE;
use crate::table::settings::check_table_name;

const DEFAULT_MEASUREMENT: &str = "mqtt";
const TOPIC_TAG: &str = "topic";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    name: Option<String>,
    enabled: Option<bool>,
    topic: Option<List<Pattern>>,
    when: BTreeMap<String, List<Glob>>,
    ignore: Option<String>,
    format: Format,
    each: Option<String>,
    table: Option<Table>,
    measurement: Option<Template>,
    tags: BTreeMap<String, Template>,
    time: Option<List<String>>,
    time_format: Option<TimeFormat>,
    time_zone: Option<Zone>,
    require_time: bool,
    topic_ends_in_secret: bool,
    keep: Option<List<Glob>>,
    drop: Option<List<Glob>>,
    types: BTreeMap<String, FieldType>,
    rename: BTreeMap<String, String>,
}

impl Rule {
    /// What happens to a message that no rule takes.
    pub(super) fn fallback() -> Rule {
        let everything = Pattern::everything();
        Entry { name: Some("default".into()), ..Entry::default() }.build(vec![everything], Vec::new())
    }
}

impl Entry {
    fn check(mut self) -> Result<Rule, String> {
        let patterns = self.topic.take().map(|list| list.0).unwrap_or_default();
        let is_off = self.enabled == Some(false);
        match &self.name {
            Some(name) if patterns.is_empty() && is_off && !super::is_built_in(name) => {
                return Err(format!("there is no built-in rule {name:?} to switch off"));
            }
            Some(_) if is_off => {}
            _ if patterns.is_empty() => return Err("a rule needs a topic, such as topic = \"plant/{site}/#\"".into()),
            _ => {}
        }
        self.check_combinations()?;
        // A longer name or prefix sorts later, and is the more particular.
        let renames =
            self.rename.iter().rev().map(|(from, to)| Rename::new(from, to)).collect::<Result<Vec<_>, _>>()?;
        for name in self.templates(&renames).flat_map(Template::captures) {
            if !patterns.iter().any(|pattern| pattern.names().any(|known| known == name)) {
                return Err(format!(
                    "{{{name}}} is not a level of the topic pattern, nor one of {{topic}}, {{user}}, {{client_id}}, \
                     {{sender_digest}}, {{key}} and {{payload.FIELD}}"
                ));
            }
        }
        let mut rule = self.build(patterns, renames);
        if is_off {
            rule.patterns.clear();
        }
        Ok(rule)
    }

    fn check_combinations(&self) -> Result<(), &'static str> {
        let needs_zone = self.time_format.as_ref().is_some_and(|format| !format.is_absolute());
        if !self.when.is_empty() && self.format != Format::Auto {
            Err("a rule cannot have both `when` and `format`: the payload is read before `when` is tested")
        } else if self.each.is_some() && !matches!(self.format, Format::Auto | Format::Json) {
            Err("`each` applies only to JSON")
        } else if needs_zone && self.time_zone.is_none() {
            Err("this `time_format` has no offset, so the rule needs a `time_zone`")
        } else if self.ignore.as_deref() == Some("") {
            Err("`ignore` must give a reason")
        } else if self.measurement.as_ref().and_then(Template::as_literal) == Some("") {
            Err("the measurement is empty")
        } else if self.tags.contains_key("") {
            Err("a tag has no name")
        } else {
            Ok(())
        }
    }

    fn templates<'a>(&'a self, renames: &'a [Rename]) -> impl Iterator<Item = &'a Template> {
        let table = self.table.iter().map(|table| &table.0);
        table.chain(&self.measurement).chain(self.tags.values()).chain(renames.iter().map(|rename| &rename.to))
    }

    fn build(self, patterns: Vec<Pattern>, renames: Vec<Rename>) -> Rule {
        let used = self.templates(&renames).flat_map(Template::paths).map(str::to_owned).collect();
        // A named level that nothing uses can only have been meant as a tag.
        let is_unused = |name: &&str| !self.templates(&renames).flat_map(Template::captures).any(|used| used == *name);
        let implied = patterns.iter().flat_map(Pattern::names).filter(is_unused).chain([TOPIC_TAG]);
        let mut tags: BTreeMap<_, _> = implied.map(|name| (name.to_owned(), Template::placeholder(name))).collect();
        tags.extend(self.tags);
        let mut types = Vec::from_iter(self.types);
        types.sort_by_key(|(name, _)| (name.contains(['*', '?']), std::cmp::Reverse(name.len())));
        Rule {
            name: self.name.or(patterns.first().map(|pattern| pattern.text.clone())).unwrap_or_default(),
            patterns,
            conditions: self.when.into_iter().map(|(name, values)| (name.into(), values.0)).collect(),
            ignore: self.ignore,
            format: self.format,
            each: self.each,
            clock: Clock {
                fields: self.time.map(|list| list.0),
                format: self.time_format,
                zone: self.time_zone.map(|zone| zone.0),
            },
            require_time: self.require_time,
            topic_ends_in_secret: self.topic_ends_in_secret,
            fields: FieldRules {
                keep: self.keep.map(|list| list.0),
                drop: self.drop.map(|list| list.0).unwrap_or_default(),
                used,
                types: types.into_iter().map(|(name, wanted)| (name.into(), wanted)).collect(),
                renames,
            },
            table: self.table.map_or_else(|| Template::literal(DEFAULT_TABLE), |table| table.0),
            measurement: self.measurement.unwrap_or_else(|| Template::literal(DEFAULT_MEASUREMENT)),
            tags: Rule::spell_tags(tags),
        }
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Rule, D::Error> {
        // With `try_from`, a mistake would be raised after its entry and be placed at the file's first rule.
        struct RuleVisitor;

        impl<'de> Visitor<'de> for RuleVisitor {
            type Value = Rule;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a [[rule]] entry")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Rule, A::Error> {
                Entry::deserialize(MapAccessDeserializer::new(map))?.check().map_err(Error::custom)
            }
        }

        deserializer.deserialize_map(RuleVisitor)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Template")]
struct Table(Template);

impl TryFrom<Template> for Table {
    type Error = String;

    fn try_from(template: Template) -> Result<Table, String> {
        template.as_literal().map(check_table_name).transpose()?;
        Ok(Table(template))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Zone(Tz);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Zone, String> {
        name.parse().map(Zone).map_err(|_| format!("{name:?} is not a time zone such as \"UTC\" or \"Europe/Berlin\""))
    }
}

/// One string, or an array of them. An untagged enum would hide what is wrong with the string.
struct List<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<List<T>, D::Error> {
        struct ListVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string or an array of strings")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(StrDeserializer::new(text)).map(|one| vec![one])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(ListVisitor(PhantomData)).map(List)
    }
}
