//! A trie of topic patterns, so that the cost of a lookup follows the topic and not the number of rules.

use hashbrown::HashMap;

use super::glob::Glob;
use super::pattern::Level;

/// Which pattern of which rule. The order is that of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PatternId {
    pub rule: usize,
    pub pattern: usize,
}

#[derive(Debug, Default)]
pub struct Index {
    ends_here: Vec<PatternId>,
    literals: HashMap<String, Index>,
    globs: Vec<(Glob, Index)>,
    one: Option<Box<Index>>,
    many: Option<Box<Index>>,
}

impl Index {
    pub fn insert(&mut self, levels: &[Level], id: PatternId) {
        match levels {
            [] => self.ends_here.push(id),
            [Level::One(_), rest @ ..] => self.one.get_or_insert_default().insert(rest, id),
            [Level::Many(_), rest @ ..] => self.many.get_or_insert_default().insert(rest, id),
            [Level::Choice(globs), rest @ ..] => globs.iter().for_each(|glob| self.child(glob).insert(rest, id)),
        }
    }

    fn child(&mut self, glob: &Glob) -> &mut Index {
        if let Some(literal) = glob.literal() {
            return self.literals.entry_ref(literal).or_default();
        }
        let position = self.globs.iter().position(|(known, _)| known == glob).unwrap_or(self.globs.len());
        if position == self.globs.len() {
            self.globs.push((glob.clone(), Index::default()));
        }
        &mut self.globs[position].1
    }

    /// Adds every pattern that matches the remaining levels of a topic, in no order. `None` is no level at all.
    pub fn find(&self, levels: Option<&str>, found: &mut Vec<PatternId>) {
        if let Some(many) = &self.many {
            std::iter::successors(levels, |levels| split(levels).1).for_each(|rest| many.find(Some(rest), found));
            many.find(None, found);
        }
        let Some((level, rest)) = levels.map(split) else { return found.extend(&self.ends_here) };
        if let Some(literal) = self.literals.get(level) {
            literal.find(rest, found);
        }
        for (_, child) in self.globs.iter().filter(|(glob, _)| glob.matches(level)) {
            child.find(rest, found);
        }
        if let Some(one) = &self.one {
            one.find(rest, found);
        }
    }
}

/// The first level and the others. Levels are too short to repay a vectorised search.
#[inline]
fn split(levels: &str) -> (&str, Option<&str>) {
    match levels.bytes().position(|byte| byte == b'/') {
        Some(slash) => (&levels[..slash], Some(&levels[slash + 1..])),
        None => (levels, None),
    }
}
