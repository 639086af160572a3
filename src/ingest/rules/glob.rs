//! Patterns for names, in which `*` stands for any text and `?` for one character.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "String")]
pub struct Glob {
    pattern: String,
    /// The length of the shortest text that matches.
    min_len: usize,
}

impl From<String> for Glob {
    fn from(pattern: String) -> Glob {
        Glob { min_len: pattern.bytes().filter(|&byte| byte != b'*').count(), pattern }
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.pattern)
    }
}

impl Serialize for Glob {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

impl Glob {
    pub fn matches_all(&self) -> bool {
        self.pattern == "*"
    }

    /// A table also goes by the name of its InfluxDB database: `plant` matches `plant/one_week`.
    pub fn matches_table(&self, table: &str) -> bool {
        self.matches_all() || self.matches(table) || table.split_once('/').is_some_and(|(name, _)| self.matches(name))
    }

    /// The one text that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<&str> {
        (!self.pattern.contains(['*', '?'])).then_some(&self.pattern)
    }

    /// Every topic meets the globs of the first level, so the length and first byte turn most of them away inline.
    #[inline]
    pub fn matches(&self, text: &str) -> bool {
        let (wanted, found) = (self.pattern.as_bytes().first(), text.as_bytes().first());
        text.len() >= self.min_len
            && (wanted == found || matches!(wanted, Some(b'*' | b'?')))
            && matches_whole(&self.pattern, text)
    }
}

fn matches_whole(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // Only the last star ever needs to take more: the pattern after it, and the text that it has not taken yet.
    let mut last_star = None;
    loop {
        match pattern.next() {
            Some('*') => last_star = Some((pattern.clone(), text.clone())),
            wanted => match (wanted, text.next()) {
                (None, None) => return true,
                (Some(wanted), Some(found)) if wanted == found || wanted == '?' => {}
                _ => {
                    let Some((after_star, untaken)) = &mut last_star else { return false };
                    if untaken.next().is_none() {
                        return false;
                    }
                    (pattern, text) = (after_star.clone(), untaken.clone());
                }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_text_and_characters() {
        let matches = |pattern: &str, text| Glob::from(pattern.to_owned()).matches(text);
        assert!(matches("a*b*c", "abxbbc") && matches("*", "") && matches("k?che", "küche") && matches("a", "a"));
        assert!(!matches("a*b", "abc") && !matches("a?", "a") && !matches("a", "ab"));
    }
}
