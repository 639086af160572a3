//! Topic rules: which table, series, time and fields a message gives, or why it is ignored.
//!
//! The first rule that matches applies. Users' rules come before the built-in ones in `schemas/devices.toml`, which are
//! written in the same language. `docs/rules.md` is its manual.

mod fields;
mod glob;
mod index;
mod pattern;
mod rule;
mod syntax;
mod template;

use std::borrow::Cow;
use std::sync::LazyLock;

pub use glob::Glob;
use index::{Index, PatternId};
pub(super) use pattern::Pattern;
pub(super) use rule::Format;
pub use rule::Rule;
use serde::Deserialize;
pub(super) use template::{Origin, Template};

use super::payload::document::Document;

static BUILT_IN: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        rule: Vec<Rule>,
    }
    toml::from_str::<File>(include_str!("../../../schemas/devices.toml")).expect("the built-in rules are valid").rule
});

fn is_built_in(name: &str) -> bool {
    BUILT_IN.iter().any(|rule| rule.name == name)
}

/// Every rule in force. It never changes: a reload builds another.
#[derive(Debug)]
pub struct Rules {
    rules: Vec<Rule>,
    index: Index,
    fallback: Rule,
}

/// A rule, and the pattern by which it matched.
#[derive(Clone, Copy)]
pub(super) struct Match<'r> {
    pub rule: &'r Rule,
    pub pattern: &'r Pattern,
}

/// The rules with conditions that outrank the one which a topic alone selects, best first.
#[derive(Default)]
pub(super) struct Contenders(Vec<PatternId>);

impl Contenders {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Rules {
    /// Puts users' rules ahead of the built-in ones. One that has a built-in rule's name replaces it.
    pub fn new(mut rules: Vec<Rule>) -> Rules {
        let is_replaced = |built_in: &Rule| rules.iter().any(|rule| rule.name == built_in.name);
        let built_in: Vec<Rule> = BUILT_IN.iter().filter(|rule| !is_replaced(rule)).cloned().collect();
        rules.extend(built_in);
        let mut index = Index::default();
        for (rule, Rule { patterns, .. }) in rules.iter().enumerate() {
            for (pattern, Pattern { levels, .. }) in patterns.iter().enumerate() {
                index.insert(levels, PatternId { rule, pattern });
            }
        }
        Rules { rules, index, fallback: Rule::fallback() }
    }

    /// The rule for a topic, unless one of the `contenders` that this fills in accepts the payload.
    #[inline]
    pub(super) fn by_topic(&self, topic: &str, contenders: &mut Contenders) -> Match<'_> {
        let found = &mut contenders.0;
        found.clear();
        self.index.find(Some(topic), found);
        found.sort_unstable();
        let Some(position) = found.iter().position(|id| self.rules[id.rule].conditions.is_empty()) else {
            return Match { rule: &self.fallback, pattern: &self.fallback.patterns[0] };
        };
        let unconditional = self.get(found[position]);
        found.truncate(position);
        unconditional
    }

    #[inline]
    pub(super) fn by_payload(&self, contenders: &Contenders, document: &Document) -> Option<Match<'_>> {
        contenders.0.iter().map(|id| self.get(*id)).find(|contender| contender.rule.accepts(document))
    }

    /// Whether one of them would ignore a message, given the right payload.
    pub(super) fn might_ignore(&self, contenders: &Contenders) -> bool {
        contenders.0.iter().any(|id| self.rules[id.rule].ignore.is_some())
    }

    /// A topic as it may be kept and shown. A secret becomes as many stars, so that the same rule still matches.
    pub(super) fn without_secret<'t>(&self, topic: &'t str) -> Cow<'t, str> {
        let mut found = Vec::new();
        self.index.find(Some(topic), &mut found);
        match topic.rsplit_once('/').filter(|_| found.iter().any(|id| self.rules[id.rule].topic_ends_in_secret)) {
            Some((start, secret)) => format!("{start}/{}", "*".repeat(secret.chars().count())).into(),
            None => topic.into(),
        }
    }

    fn get(&self, id: PatternId) -> Match<'_> {
        let rule = &self.rules[id.rule];
        Match { rule, pattern: &rule.patterns[id.pattern] }
    }
}

/// The built-in rules alone.
impl Default for Rules {
    fn default() -> Rules {
        Rules::new(Vec::new())
    }
}
