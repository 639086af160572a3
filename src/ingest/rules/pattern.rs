//! Topic patterns: MQTT filters with named levels, wildcards within a level, and a `#` that need not come last.

use serde::Deserialize;

use super::glob::Glob;
use super::template::is_capture_name;

/// Each choice of alternatives is a path in the index.
const MAX_SPELLINGS: usize = 1024;

#[derive(Clone, Debug)]
pub enum Level {
    /// `a|b*`: one level that any of these match.
    Choice(Vec<Glob>),
    /// `+` or `{name}`.
    One(Option<String>),
    /// `#` or `{name#}`: any number of levels, even none.
    Many(Option<String>),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    pub text: String,
    pub levels: Vec<Level>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Pattern, String> {
        let levels = text.split('/').map(Level::parse).collect::<Result<Vec<_>, _>>()?;
        let pattern = Pattern { text, levels };
        let spellings = pattern.levels.iter().fold(1_usize, |spellings, level| match level {
            Level::Choice(globs) => spellings.saturating_mul(globs.len()),
            _ => spellings,
        });
        if pattern.text.is_empty() {
            Err("the topic pattern is empty: use \"#\" for every topic".into())
        } else if pattern.levels.iter().filter(|level| matches!(level, Level::Many(_))).count() > 1 {
            Err("a topic pattern may hold only one #".into())
        } else if spellings > MAX_SPELLINGS {
            Err(format!("the alternatives of a topic pattern may make at most {MAX_SPELLINGS} combinations"))
        } else if let Some(name) =
            pattern.names().find(|name| pattern.names().filter(|other| other == name).count() > 1)
        {
            Err(format!("the topic pattern names two levels {name:?}"))
        } else {
            Ok(pattern)
        }
    }
}

impl Pattern {
    pub fn everything() -> Pattern {
        Pattern { text: "#".into(), levels: vec![Level::Many(None)] }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.levels.iter().filter_map(Level::name)
    }

    /// The part of a matching topic that is called `name`.
    pub fn capture<'t>(&self, name: &str, topic: &'t str) -> Option<&'t str> {
        let position = self.levels.iter().position(|level| level.name() == Some(name))?;
        let after = self.levels.len() - 1 - position;
        // Levels are counted from whichever end has no `#` in the way.
        match self.levels.iter().position(|level| matches!(level, Level::Many(_))) {
            Some(many) if many == position => {
                topic.splitn(position + 1, '/').nth(position)?.rsplitn(after + 1, '/').nth(after)
            }
            Some(many) if many < position => topic.rsplit('/').nth(after),
            _ => topic.split('/').nth(position),
        }
    }
}

impl Level {
    fn parse(text: &str) -> Result<Level, String> {
        if let Some(inner) = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) {
            let name = inner.strip_suffix('#').unwrap_or(inner);
            if !is_capture_name(name) {
                return Err(format!("{name:?} cannot name a level: use letters, digits and _, and no built-in name"));
            }
            return Ok(if name == inner { Level::One(Some(name.into())) } else { Level::Many(Some(name.into())) });
        }
        match text {
            "+" => Ok(Level::One(None)),
            "#" => Ok(Level::Many(None)),
            _ if text.contains(['+', '#', '{', '}']) => {
                Err(format!("in {text:?}: +, # and {{name}} must be a whole level"))
            }
            _ => Ok(Level::Choice(text.split('|').map(|choice| Glob::from(choice.to_owned())).collect())),
        }
    }

    fn name(&self) -> Option<&str> {
        match self {
            Level::One(name) | Level::Many(name) => name.as_deref(),
            Level::Choice(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_captured_on_either_side_of_a_run() {
        let pattern = Pattern::try_from("plant/{site}/{path#}/{metric}".to_owned()).unwrap();
        let captures = |topic| ["site", "path", "metric"].map(|name| pattern.capture(name, topic));
        assert_eq!(captures("plant/north/a/b/temp"), [Some("north"), Some("a/b"), Some("temp")]);
        assert_eq!(captures("plant/north/temp"), [Some("north"), None, Some("temp")]);
    }
}
