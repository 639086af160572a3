//! Gathers series into groups by their measurement and some of their tags.

use std::time::Duration;

use hashbrown::HashMap;
use memchr::memmem::Finder;

use super::parallel::on_every_core;
use crate::store::KeyId;
use crate::table::Readings;
use crate::table::series::escape;

const SERIES_PER_TASK: usize = 512;

type Groups = HashMap<String, Vec<KeyId>>;

/// The groups sorted by name, which is the series made of their measurement and those of `tags` that they have.
pub fn group_by(table: &Readings, series: &[KeyId], tags: &[String]) -> Vec<(String, Vec<KeyId>)> {
    let mut tags: Vec<&String> = tags.iter().collect();
    tags.sort_unstable();
    let openings: Vec<String> = tags.iter().map(|tag| format!(",{}=", escape(tag))).collect();
    let finders: Vec<Finder> = openings.iter().map(Finder::new).collect();
    let mut groups = Groups::new();
    let tasks = series.chunks(SERIES_PER_TASK).collect();
    for part in on_every_core(tasks, Duration::ZERO, |series| gather(table, series, &finders)) {
        part.into_iter().for_each(|(name, members)| groups.entry(name).or_default().extend(members));
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable();
    groups
}

/// `tags` finds the start of each tag to group by.
fn gather(table: &Readings, series: &[KeyId], tags: &[Finder]) -> Groups {
    let (mut groups, mut name) = (Groups::new(), String::new());
    table.warm_up(series);
    for &id in series {
        let text = table.series(id).0;
        let term_at = |start: usize| {
            let after_start = text.as_bytes().get(start + 1..).unwrap_or_default();
            &text[start..memchr::memchr(b',', after_start).map_or(text.len(), |len| start + 1 + len)]
        };
        name.clear();
        name.push_str(term_at(0));
        name.extend(tags.iter().filter_map(|tag| tag.find(text.as_bytes())).map(term_at));
        groups.entry_ref(&name).or_default().push(id);
    }
    groups
}
