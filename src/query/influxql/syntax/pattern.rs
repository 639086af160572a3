//! A set of names: a regular expression, or a plain list.

use std::collections::BTreeSet;
use std::sync::Arc;

use regex_lite::{Regex, RegexBuilder};

use crate::base::limits::KIB;

const COMPILED_BYTES: usize = 256 * KIB;

#[derive(Clone, Debug, Default)]
pub enum Pattern {
    #[default]
    Anything,
    OneOf(Arc<BTreeSet<String>>),
    Regex(Regex),
    Not(Box<Pattern>),
}

impl Pattern {
    pub fn one_of(names: impl IntoIterator<Item = String>) -> Pattern {
        Pattern::OneOf(Arc::new(names.into_iter().collect()))
    }

    pub(super) fn regex(text: &str) -> Result<Pattern, String> {
        if let Some(names) = plain_alternatives(text) {
            return Ok(Pattern::one_of(names));
        }
        let regex = RegexBuilder::new(text).size_limit(COMPILED_BYTES).build();
        regex.map(Pattern::Regex).map_err(|why| format!("cannot use the regular expression: {why}"))
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Pattern::Anything => true,
            Pattern::OneOf(names) => names.contains(text),
            Pattern::Regex(regex) => regex.is_match(text),
            Pattern::Not(pattern) => !pattern.matches(text),
        }
    }

    /// Everything that it matches, if that can be listed.
    pub fn names(&self) -> Option<&BTreeSet<String>> {
        if let Pattern::OneOf(names) = self { Some(names) } else { None }
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        match (self, other) {
            (Pattern::Anything, Pattern::Anything) => true,
            (Pattern::OneOf(left), Pattern::OneOf(right)) => left == right,
            (Pattern::Regex(left), Pattern::Regex(right)) => left.as_str() == right.as_str(),
            (Pattern::Not(left), Pattern::Not(right)) => left == right,
            _ => false,
        }
    }
}

/// The names in `^a$` or `^(a|b)$`, which is what Grafana makes of a variable. As a list they can use the tag index.
fn plain_alternatives(text: &str) -> Option<Vec<String>> {
    let body = text.strip_prefix('^')?.strip_suffix('$')?;
    let grouped = body.strip_prefix('(').and_then(|body| body.strip_suffix(')'));
    let (mut names, mut characters) = (vec![String::new()], grouped.unwrap_or(body).chars());
    while let Some(character) = characters.next() {
        match character {
            '|' if grouped.is_some() => names.push(String::new()),
            '\\' => names.last_mut()?.push(characters.next().filter(char::is_ascii_punctuation)?),
            _ if "|.+*?()[]{}^$".contains(character) => return None,
            _ => names.last_mut()?.push(character),
        }
    }
    Some(names)
}
