//! Chooses series: by patterns such as `cpu,hostname=host_*`, and by MQTT filters on the `topic` tag.

use std::str::FromStr;

use super::Meter;
use crate::base::topic::Filter;
use crate::store::KeyId;
use crate::table::Readings;
use crate::table::series::{Series, escape};

/// Candidates are sorted for the occasion if they are at most one in this many of all series.
const SHARE_SORTED_AFRESH: usize = 32;

/// A series is chosen if it fits any of the patterns and any of the filters. An empty list lets all through.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    pub patterns: Vec<Pattern>,
    pub topics: Vec<Filter>,
}

impl Selector {
    pub fn matches(&self, series: Series) -> bool {
        let has_topic = |filter: &Filter| series.tag("topic").is_some_and(|topic| filter.matches(&topic));
        (self.patterns.is_empty() || self.patterns.iter().any(|pattern| pattern.matches(series)))
            && (self.topics.is_empty() || self.topics.iter().any(has_topic))
    }

    /// The chosen series, sorted by name, unless more than `most` would have to be looked at. Once `meter` has
    /// been stopped, some are left out.
    pub fn select(&self, table: &Readings, most: usize, meter: &Meter) -> Option<Vec<KeyId>> {
        let exact_topics: Option<Vec<&str>> = self.topics.iter().map(Filter::as_topic).collect();
        let term_lists: Vec<Vec<String>> = match exact_topics.filter(|topics| !topics.is_empty()) {
            Some(topics) => topics.into_iter().map(|topic| vec![format!("topic={}", escape(topic))]).collect(),
            None if self.patterns.is_empty() => vec![Vec::new()],
            None => self.patterns.iter().map(|pattern| pattern.terms.clone()).collect(),
        };
        let (mut ids, may_be_many) = (Vec::new(), most == usize::MAX);
        for terms in term_lists {
            ids.extend(table.candidates(&terms, most - ids.len())?);
            if ids.len() > 2 * table.series_count() as usize {
                ids = (0..table.series_count()).collect();
                break;
            }
        }
        if may_be_many && ids.len() > table.series_count() as usize / SHARE_SORTED_AFRESH {
            return Some(self.among_sorted(table, &ids, meter));
        }
        let named = ids.into_iter().take_while(|_| meter.check().is_ok()).map(|id| (table.series(id), id));
        let mut chosen: Vec<(Series, KeyId)> = named.filter(|(series, _)| self.matches(*series)).collect();
        chosen.sort_unstable();
        chosen.dedup_by_key(|(_, id)| *id);
        Some(chosen.into_iter().map(|(_, id)| id).collect())
    }

    /// Picks the chosen ones of many candidates out of the table's sorted list.
    fn among_sorted(&self, table: &Readings, candidates: &[KeyId], meter: &Meter) -> Vec<KeyId> {
        let sorted = table.sorted_series();
        match (&self.patterns[..], &self.topics[..]) {
            ([], []) => return sorted.to_vec(),
            ([Pattern { tags, terms, is_exact: false, .. }], []) if tags.is_empty() && !terms.is_empty() => {
                // The series with no tags is the name alone, and all others go on with a comma.
                let from = |suffix| {
                    let bound = format!("{}{suffix}", terms[0]);
                    sorted.partition_point(|&id| *table.series(id).0 < *bound)
                };
                return [&sorted[from("")..from("\0")], &sorted[from(",")..from("-")]].concat();
            }
            _ => {}
        }
        let mut is_candidate = vec![false; sorted.len()];
        candidates.iter().for_each(|&id| is_candidate[id as usize] = true);
        let ids = sorted.iter().copied().take_while(|_| meter.check().is_ok());
        ids.filter(|&id| is_candidate[id as usize] && self.matches(table.series(id))).collect()
    }
}

/// A measurement and any of its tags, escaped as in line protocol, with `*` for any text and `\*` for a star.
#[derive(Clone, Debug)]
pub struct Pattern {
    measurement: Wildcard,
    tags: Vec<(Wildcard, Wildcard)>,
    /// The parts that have no wildcard, as the tag index knows them.
    terms: Vec<String>,
    /// Whether `terms` are the whole series.
    is_exact: bool,
}

impl Pattern {
    /// The one series with this canonical spelling, and not those that have more tags.
    pub fn exactly(text: &str) -> Result<Pattern, String> {
        let terms: Vec<String> = Series(text).terms().map(str::to_owned).collect();
        if terms.iter().enumerate().any(|(at, term)| term.is_empty() || term.contains('=') != (at > 0)) {
            return Err("expected a whole series with its tags in order, such as cpu,host=a,site=roof".into());
        }
        Ok(Pattern { measurement: Wildcard(Vec::new()), tags: Vec::new(), terms, is_exact: true })
    }

    fn matches(&self, series: Series) -> bool {
        if self.is_exact {
            return series.terms().eq(&self.terms);
        }
        let has_tag =
            |(key, value): &(Wildcard, Wildcard)| series.tags().any(|tag| key.matches(&tag.0) && value.matches(&tag.1));
        self.measurement.matches(&series.measurement()) && self.tags.iter().all(has_tag)
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Pattern, String> {
        let (measurement, mut rest) = Wildcard::take(text, &[',']);
        let mut tags = Vec::new();
        while let Some(tag) = rest.strip_prefix(',') {
            let (key, after_key) = Wildcard::take(tag, &[',', '=']);
            let value;
            (value, rest) = Wildcard::take(after_key.strip_prefix('=').unwrap_or_default(), &[',']);
            tags.push((key, value));
        }
        let names = tags.iter().flat_map(|(key, value)| [key, value]).chain([&measurement]);
        if names.into_iter().any(|name| name.literal() == Some("")) {
            return Err("expected a measurement and any tags, such as cpu, cpu,host=a or *,site=roof*".into());
        }
        let tag_term = |(key, value): &(Wildcard, Wildcard)| {
            Some(format!("{}={}", escape(key.literal()?), escape(value.literal()?)))
        };
        let terms =
            tags.iter().filter_map(tag_term).chain(measurement.literal().map(|name| escape(name).into())).collect();
        Ok(Pattern { measurement, tags, terms, is_exact: false })
    }
}

/// The texts between the stars.
#[derive(Clone, Debug)]
struct Wildcard(Vec<String>);

impl Wildcard {
    /// Reads up to the first unescaped one of `ends`, and returns the rest from there.
    fn take<'a>(text: &'a str, ends: &[char]) -> (Wildcard, &'a str) {
        let (mut parts, mut part, mut characters) = (Vec::new(), String::new(), text.char_indices().peekable());
        let end = loop {
            match characters.next() {
                None => break text.len(),
                Some((at, character)) if ends.contains(&character) => break at,
                Some((_, '*')) => parts.push(std::mem::take(&mut part)),
                Some((_, '\\')) => {
                    part.push(characters.next_if(|next| ",= *".contains(next.1)).map_or('\\', |next| next.1))
                }
                Some((_, character)) => part.push(character),
            }
        };
        parts.push(part);
        (Wildcard(parts), &text[end..])
    }

    fn literal(&self) -> Option<&str> {
        if let [literal] = &self.0[..] { Some(literal) } else { None }
    }

    fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.0[..] else { return self.literal() == Some(text) };
        let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
        between.and_then(|text| middle.iter().try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_asks_for_a_measurement_and_some_tags() {
        let series = Series("air quality,room=hall%2C east,site=roof-2*");
        let matches = |pattern: &str| pattern.parse::<Pattern>().unwrap().matches(series);
        for pattern in
            ["air quality", r"air\ quality,room=hall\, east", "*,site=r*f*", r"a*y,site=roof-2\*,room=*", "*,*=hall*"]
        {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["air", "*,site=roof", "*,floor=*", r"*,site=roof\*", "air q*quality", "*,room=*2C*"] {
            assert!(!matches(pattern), "{pattern}");
        }
        for pattern in ["", "cpu,", "cpu,host", "cpu,host=", "cpu,=a", ",host=a"] {
            assert!(pattern.parse::<Pattern>().is_err(), "{pattern}");
        }
    }
}
