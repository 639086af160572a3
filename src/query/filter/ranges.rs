//! The keys that a scan can leave unread without changing what its filter gives.

use std::cmp::Ordering;

use super::{Comparator, Comparison, Filter, Operator, Rule};
use crate::base::key::successor;
use crate::store::KeyRange;

/// Sorted, and with a gap between each and the next.
type Ranges = Vec<KeyRange>;

impl Filter {
    /// The parts of `within` that a scan must read, in the order in which it reads them.
    pub fn ranges(&self, within: &KeyRange, reversed: bool) -> Vec<KeyRange> {
        let mut ranges = self.admitted(reversed);
        if self.minds_unread_rows(reversed) {
            // Only the rows after the last one that could be returned can be left out.
            let last = if reversed { ranges.first() } else { ranges.last() };
            ranges = Vec::from_iter(last.map(|last| match reversed {
                true => KeyRange { start: last.start.clone(), end: None },
                false => KeyRange { start: Vec::new(), end: last.end.clone() },
            }));
        }
        ranges = intersection(&ranges, std::slice::from_ref(within));
        if reversed {
            ranges.reverse();
        }
        ranges
    }

    /// Every key that could pass the first phase.
    fn admitted(&self, reversed: bool) -> Ranges {
        let everything = vec![KeyRange::default()];
        match self {
            Filter::Rule(rule) => rule.admitted(reversed).unwrap_or(everything),
            Filter::All(terms) => {
                terms.iter().fold(everything, |all, term| intersection(&all, &term.admitted(reversed)))
            }
            Filter::Any(terms) if !terms.is_empty() => {
                union(terms.iter().flat_map(|term| term.admitted(reversed)).collect())
            }
            Filter::While(term) => term.admitted(reversed),
            Filter::Any(_) | Filter::Skip(_) => everything,
        }
    }

    /// Whether a key that is rejected anyway could change what happens to later ones, as by ending a `WHILE`.
    fn minds_unread_rows(&self, reversed: bool) -> bool {
        let tests_keys =
            |filter: &Filter| matches!(filter, Filter::Rule(Rule::Row(_) | Rule::Prefix(_) | Rule::InclusiveStop(_)));
        let never_relents = |filter: &Filter| match filter {
            Filter::Rule(rule) => matches!(
                rule.admitted(reversed).as_deref(),
                Some([only]) if if reversed { only.end.is_none() } else { only.start.is_empty() }
            ),
            _ => false,
        };
        let may_end = |filter: &Filter| matches!(filter, Filter::While(_) | Filter::Rule(Rule::InclusiveStop(_)));
        self.contains(&|filter| match filter {
            Filter::While(term) => term.contains(&tests_keys) && !never_relents(term),
            // A term of an `OR` has its say on the row at which it ends, and on none after that.
            Filter::Any(_) => filter.decides_per_row() && filter.contains(&may_end),
            _ => false,
        })
    }
}

impl Rule {
    /// Exactly the keys that it admits, if they are ranges.
    fn admitted(&self, reversed: bool) -> Option<Ranges> {
        let just = |key: &[u8]| KeyRange { start: key.to_vec(), end: Some(successor(key)) };
        let (equal, operator) = match self {
            Rule::Prefix(prefix) => (KeyRange::with_prefix(prefix), Operator::Equal),
            Rule::InclusiveStop(last) if reversed => (just(last), Operator::GreaterOrEqual),
            Rule::InclusiveStop(last) => (just(last), Operator::LessOrEqual),
            Rule::Row(Comparison { operator, comparator: Comparator::Binary(key) }) => (just(key), *operator),
            Rule::Row(Comparison { operator, comparator: Comparator::BinaryPrefix(prefix) }) => {
                (KeyRange::with_prefix(prefix), *operator)
            }
            _ => return None,
        };
        let less = (!equal.start.is_empty()).then(|| KeyRange { start: Vec::new(), end: Some(equal.start.clone()) });
        let greater = equal.end.clone().map(|start| KeyRange { start, end: None });
        let parts = [(Ordering::Less, less), (Ordering::Equal, Some(equal)), (Ordering::Greater, greater)];
        Some(union(parts.into_iter().filter_map(|(side, keys)| keys.filter(|_| operator.accepts(side))).collect()))
    }
}

fn union(mut ranges: Vec<KeyRange>) -> Ranges {
    ranges.sort_by(|one, other| one.start.cmp(&other.start));
    ranges.dedup_by(|next, merged| {
        let touches = merged.end.as_ref().is_none_or(|end| &next.start <= end);
        if touches && ends_first(merged, next) {
            merged.end = next.end.take();
        }
        touches
    });
    ranges
}

fn intersection<'a>(mut some: &'a [KeyRange], mut others: &'a [KeyRange]) -> Ranges {
    let mut common = Vec::new();
    while let ([one, ..], [other, ..]) = (some, others) {
        let start = Ord::max(&one.start, &other.start);
        let ending = if ends_first(one, other) { &mut some } else { &mut others };
        if ending[0].end.as_ref().is_none_or(|end| start < end) {
            common.push(KeyRange { start: start.clone(), end: ending[0].end.clone() });
        }
        *ending = &ending[1..];
    }
    common
}

fn ends_first(one: &KeyRange, other: &KeyRange) -> bool {
    one.end.as_ref().is_some_and(|end| other.end.as_ref().is_none_or(|other| end < other))
}
