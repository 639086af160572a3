//! What a rule does to the fields of a reading: keep, drop, convert and rename. All go by the payload's own names.

use serde::Deserialize;

use super::glob::Glob;
use super::template::{Origin, Template};
use crate::ingest::payload::document::{Document, Flaw, Item, Node, Span};
use crate::ingest::payload::scalar;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    Float,
    Int,
    Uint,
    Bool,
    Text,
}

#[derive(Clone, Debug)]
pub struct Rename {
    from: String,
    /// Whether `from` is only the start of a name, whose remainder is kept.
    is_prefix: bool,
    pub to: Template,
}

impl Rename {
    pub fn new(from: &str, to: &str) -> Result<Rename, String> {
        let (from, to, is_prefix) = match (from.strip_suffix('*'), to.strip_suffix('*')) {
            (Some(from), Some(to)) => (from, to, true),
            _ => (from, to, false),
        };
        if from.contains('*') || to.contains('*') {
            return Err(format!("to rename {from:?} with a *, end both names with it, as in \"data.*\" = \"*\""));
        }
        Ok(Rename { from: from.into(), is_prefix, to: to.to_owned().try_into()? })
    }

    fn applies_to(&self, name: &str) -> bool {
        if self.is_prefix { name.starts_with(&self.from) } else { name == self.from }
    }
}

#[derive(Clone, Debug, Default)]
pub struct FieldRules {
    pub keep: Option<Vec<Glob>>,
    pub drop: Vec<Glob>,
    /// Fields that have gone into a name or a tag.
    pub used: Vec<String>,
    /// The first that matches applies, here and in `renames`.
    pub types: Vec<(Glob, FieldType)>,
    pub renames: Vec<Rename>,
}

impl FieldRules {
    #[inline]
    pub fn apply(&self, document: &mut Document, origin: Origin, buffer: &mut String) {
        if self.keep.is_none()
            && self.drop.is_empty()
            && self.used.is_empty()
            && self.types.is_empty()
            && self.renames.is_empty()
        {
            return;
        }
        // New names may be made from any field, so the old fields stay in place until the new ones are all there.
        let originals = document.fields.len();
        for position in 0..originals {
            let mut field = document.fields[position];
            let name = document.str(field.name);
            if !self.keeps(name) {
                continue;
            }
            let rename = self.renames.iter().find(|rename| rename.applies_to(name));
            if let Some((_, wanted)) = self.types.iter().find(|(glob, _)| glob.matches(name)) {
                convert(&mut field, *wanted, document);
            }
            if let Some(rename) = rename {
                let remainder = field.name.skip(rename.from.len());
                let start = rename.to.render(origin, document, buffer);
                document.rename_with(&mut field, start, remainder);
            }
            document.fields.push(field);
        }
        document.fields.drain(..originals);
    }

    fn keeps(&self, name: &str) -> bool {
        let any_matches = |globs: &[Glob]| globs.iter().any(|glob| glob.matches(name));
        self.keep.as_deref().is_none_or(any_matches)
            && !any_matches(&self.drop)
            && !self.used.iter().any(|used| used == name)
    }
}

fn convert(field: &mut Node, wanted: FieldType, document: &mut Document) {
    let written = document.str(field.text).trim_ascii();
    let number = match field.item {
        Item::Refused(_) => return,
        Item::Bool(flag) => Some(Item::Uint(flag.into())),
        Item::Text => {
            let flag = || state(written).map(|flag| Item::Uint(flag.into()));
            scalar::measurement(written).or_else(|| scalar::number(written)).or_else(flag)
        }
        number => Some(number),
    };
    let integer = match number {
        Some(Item::Int(int)) => Some(i128::from(int)),
        Some(Item::Uint(uint)) => Some(i128::from(uint)),
        Some(Item::Float(float)) if float.fract() == 0.0 => Some(float as i128),
        _ => None,
    };
    let converted = match (wanted, number) {
        (FieldType::Float, Some(Item::Float(_))) => number,
        (FieldType::Float, _) => integer.map(|integer| Item::Float(integer as f64)),
        (FieldType::Int, _) => integer.and_then(|integer| integer.try_into().ok()).map(Item::Int),
        (FieldType::Uint, _) => integer.and_then(|integer| integer.try_into().ok()).map(Item::Uint),
        (FieldType::Bool, _) => {
            integer.filter(|integer| matches!(integer, 0 | 1)).map(|integer| Item::Bool(integer == 1))
        }
        (FieldType::Text, _) => {
            field.text = as_written(field, document);
            Some(Item::Text)
        }
    };
    field.item = converted.unwrap_or(Item::Refused(Flaw::WrongType));
}

/// A value's text. One that came in binary, or was computed, has none until now.
fn as_written(field: &Node, document: &mut Document) -> Span {
    match field.item {
        _ if !field.text.is_empty() => field.text,
        Item::Float(float) => document.add(&float.to_string()),
        Item::Int(int) => document.add(&int.to_string()),
        Item::Uint(uint) => document.add(&uint.to_string()),
        Item::Bool(flag) => document.add(&flag.to_string()),
        _ => field.text,
    }
}

fn state(word: &str) -> Option<bool> {
    let pairs = [("true", "false"), ("on", "off"), ("yes", "no"), ("open", "closed"), ("online", "offline")];
    let (on, _) =
        pairs.into_iter().find(|(on, off)| word.eq_ignore_ascii_case(on) || word.eq_ignore_ascii_case(off))?;
    Some(word.eq_ignore_ascii_case(on))
}
