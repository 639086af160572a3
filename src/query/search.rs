//! Finding one's way among many series: by words in their names, a page at a time, and as a tree.
//!
//! The tree's levels are a measurement, one of its tags, and then the tag's value cut at each `/`. So topics form their
//! usual tree, and a series is under each of its tags.

use std::collections::BTreeMap;

use serde::Serialize;

use super::latest::Newest;
use super::{Parameters, Plan, QueryError, Result};
use crate::store::KeyId;
use crate::table::Database;
use crate::table::series::{Series, escape, unescape};

const DEFAULT_LIMIT: usize = 100;
const MOST_LISTED: usize = 1_000;

pub struct Search {
    pub plan: Plan,
    /// In lower case.
    words: Vec<String>,
    /// Spelled as in a series.
    path: Vec<String>,
    offset: usize,
    limit: usize,
}

/// A stretch of a longer list.
#[derive(Serialize)]
pub struct Listing<T> {
    total: usize,
    items: Vec<T>,
}

#[derive(Serialize)]
pub struct Found {
    series: String,
    measurement: String,
    tags: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Branch {
    name: String,
    /// How many are at it or below it.
    series: usize,
    has_branches: bool,
}

impl Search {
    pub fn take(parameters: &mut Parameters, database: &Database) -> Result<Search> {
        if parameters.has("from") {
            return Err(QueryError::Invalid(
                "a search takes no from; series lists those with readings in a range".into(),
            ));
        }
        let mut plan = Plan::take(parameters, database)?.with_tests_of_latest(parameters)?;
        Newest::limit_future(&mut plan);
        let text = parameters.take_text("text")?.unwrap_or_default();
        let offset = parameters.take("offset", |text| text.parse().map_err(|_| "expected a whole number".into()))?;
        let limit = parameters.take_count("limit")?.unwrap_or(DEFAULT_LIMIT);
        if limit > MOST_LISTED {
            return Err(QueryError::Invalid(format!("limit is at most {MOST_LISTED}; use offset for the rest")));
        }
        Ok(Search {
            plan,
            words: text.split_whitespace().map(str::to_lowercase).collect(),
            path: parameters.take_all("path", |level| Ok(escape(level).into_owned()))?,
            offset: offset.unwrap_or(0),
            limit,
        })
    }

    pub fn series(&self) -> Result<Listing<Found>> {
        Ok(self.listing(self.found()?.into_iter(), |id| {
            let series = self.plan.table.series(id);
            let tags = series.tags().map(|(key, value)| (key.into(), value.into())).collect();
            Found { series: series.0.to_owned(), measurement: series.measurement().into(), tags }
        }))
    }

    /// The branches just below `path`.
    pub fn branches(&self) -> Result<Listing<Branch>> {
        let mut branches = hashbrown::HashMap::<&str, (usize, bool)>::new();
        for id in self.found()? {
            self.visit_branches(self.plan.table.series(id), |name, has_branches| {
                let branch = branches.entry(name).or_default();
                *branch = (branch.0 + 1, branch.1 | has_branches);
            });
        }
        let mut branches = Vec::from_iter(branches);
        branches.sort_unstable();
        let branch = |(name, (series, has_branches))| Branch { name: unescape(name).into(), series, has_branches };
        Ok(self.listing(branches.into_iter(), branch))
    }

    fn listing<T, U>(&self, all: impl ExactSizeIterator<Item = T>, describe: impl Fn(T) -> U) -> Listing<U> {
        Listing { total: all.len(), items: all.skip(self.offset).take(self.limit).map(describe).collect() }
    }

    /// Sorted by name.
    fn found(&self) -> Result<Vec<KeyId>> {
        let (plan, mut newest, mut found) = (&self.plan, Newest::default(), Vec::new());
        let tests_latest = plan.silent.is_some() || !plan.conditions.is_empty();
        for id in plan.series()? {
            plan.meter.check()?;
            let series = plan.table.series(id);
            if self.visit_branches(series, |_, _| {})
                && self.has_words(series)
                && (!tests_latest || newest.load(plan, id)?)
            {
                found.push(id);
            }
        }
        Ok(found)
    }

    fn has_words(&self, series: Series) -> bool {
        self.words.is_empty() || {
            let name = unescape(series.0).to_lowercase();
            self.words.iter().all(|word| name.contains(word))
        }
    }

    /// Says whether a series is at or below `path`, and visits each next branch on its way, with whether that goes on.
    fn visit_branches<'a>(&self, series: Series<'a>, mut visit: impl FnMut(&'a str, bool)) -> bool {
        let mut tags = series.terms().skip(1).filter_map(|term| term.split_once('='));
        match &self.path[..] {
            [] => visit(series.escaped_measurement(), tags.next().is_some()),
            [measurement, ..] if measurement != series.escaped_measurement() => return false,
            [_] => tags.for_each(|(key, _)| visit(key, true)),
            [_, key, wanted @ ..] => {
                let Some((_, value)) = tags.find(|tag| tag.0 == key) else { return false };
                let mut levels = value.split('/');
                if !wanted.iter().all(|wanted| levels.next() == Some(wanted)) {
                    return false;
                }
                levels.next().inspect(|level| visit(level, levels.next().is_some()));
            }
        }
        true
    }
}
