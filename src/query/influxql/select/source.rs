//! What a `SELECT` reads from, and how its series fall into groups.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::derived::Derived;
use crate::base::time::{Order, TimeRange};
use crate::base::value::Kind;
use crate::query::influxql::Result;
use crate::query::influxql::measurement::{Selection, TagReader};
use crate::query::influxql::scope::Allowance;
use crate::query::influxql::syntax::Page;
use crate::table::series::Series;

/// Series that go by one name, from one place.
pub enum Part {
    Stored(Selection),
    Derived(Derived),
}

/// A series, as the index of its part and its number there.
pub type Member = (usize, u32);

impl Part {
    pub fn name(&self) -> &str {
        match self {
            Part::Stored(selection) => &selection.measurement.name,
            Part::Derived(derived) => &derived.name,
        }
    }

    pub fn fields(&self) -> Result<BTreeMap<String, Kind>> {
        match self {
            Part::Stored(Selection { measurement, series, .. }) => measurement.fields(series),
            Part::Derived(derived) => Ok(derived.fields()),
        }
    }

    pub fn tag_keys(&self) -> Result<BTreeSet<String>> {
        match self {
            Part::Stored(Selection { measurement, series, .. }) => measurement.tag_keys(series),
            Part::Derived(derived) => Ok(derived.tag_keys.iter().cloned().collect()),
        }
    }

    /// The kinds of value that a field is known to have had.
    pub fn kinds(&self, field: &str) -> Vec<Kind> {
        match self {
            Part::Stored(it) => it.measurement.catalog(|all| all.get(field).iter().flat_map(|it| it.iter()).collect()),
            Part::Derived(derived) => derived.kind(field).into_iter().collect(),
        }
    }

    fn series(&self) -> Vec<u32> {
        match self {
            Part::Stored(selection) => selection.series.clone(),
            Part::Derived(derived) => (0..derived.series.len() as u32).collect(),
        }
    }
}

/// The parts of one name, whose series are grouped together.
pub struct Block {
    pub parts: Vec<Part>,
    keys: Vec<(String, TagReader)>,
}

impl Block {
    pub fn new(parts: Vec<Part>, tag_keys: &[String]) -> Block {
        Block { parts, keys: tag_keys.iter().map(|key| (key.clone(), TagReader::new(key))).collect() }
    }

    /// The one measurement that it consists of, if it does.
    pub fn selection(&self) -> Option<&Selection> {
        if let [Part::Stored(selection)] = &self.parts[..] { Some(selection) } else { None }
    }

    /// A member's values of the tags that it is grouped by.
    pub fn tag_values(&self, (part, id): Member) -> impl Iterator<Item = Cow<'_, str>> {
        self.keys.iter().map(move |(key, reader)| match &self.parts[part] {
            Part::Stored(selection) => reader.value(selection.measurement.table.series(id)),
            Part::Derived(derived) => derived.tag(id, key).unwrap_or_default().into(),
        })
    }

    /// What orders members that have a row at the same time. Those of a subquery are in order already.
    pub fn sort_key(&self, (part, id): Member) -> Option<Series<'_>> {
        if let Part::Stored(selection) = &self.parts[part] {
            Some(selection.measurement.table.series(id))
        } else {
            None
        }
    }

    /// The groups that are on `page`, none of them empty, by their tags. Newest first is also last tags first.
    pub fn groups(&self, page: Page, order: Order, mut allowance: Allowance) -> Result<Vec<Vec<Member>>> {
        let (mut by_tags, mut tags) = (HashMap::<Vec<Cow<str>>, Vec<Member>>::new(), Vec::new());
        for (index, part) in self.parts.iter().enumerate() {
            for id in part.series() {
                // A deleted series must not take a place on the page.
                if let Part::Stored(Selection { measurement, .. }) = part
                    && page != Page::ALL
                    && !measurement.has_reading(id, TimeRange::ALL)?
                {
                    continue;
                }
                tags.clear();
                tags.extend(self.tag_values((index, id)));
                if let Some(members) = by_tags.get_mut(&tags) {
                    members.push((index, id));
                } else {
                    allowance.spend(128 + size_of_val(&tags[..]), "the groups")?;
                    by_tags.insert(tags.clone(), vec![(index, id)]);
                }
            }
        }
        let mut groups: Vec<_> = by_tags.into_iter().collect();
        groups.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        let mut groups: Vec<_> = page.of(groups).map(|(_, members)| members).collect();
        if order == Order::NewestFirst {
            groups.reverse();
        }
        Ok(groups)
    }
}
