//! What the MQTT messages of a user who may not write everything are allowed to become.

use serde::{Deserialize, Serialize};

use super::line::Point;
use super::message::{Outcome, Untimed};
use super::payload::document::Document;
use super::rules::{Glob, Origin, Rule, Template};
use crate::table::series::Series;

/// It is saved with a reject, so that a replay is held to it too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Permit {
    pub tables: Vec<Glob>,
    /// The user's name, if it is held to topics, and so to series that its payloads do not choose.
    pub owner: Option<String>,
}

impl Permit {
    pub(super) fn has_table(&self, table: &str) -> bool {
        self.tables.iter().any(|pattern| pattern.matches_table(table))
    }

    /// Checks the `table` that a rule has given.
    pub(super) fn check_destination(
        &self,
        table: &str,
        rule: &Rule,
        origin: Origin,
        document: &Document,
    ) -> Result<(), String> {
        match self.owner.as_deref() {
            _ if !self.has_table(table) => Err(format!("the user may not write table {table:?}")),
            Some(owner) if is_foreign(rule.table_template(), owner, origin, document) => {
                Err(format!("user {owner:?} is held to its topics, so its payload may not choose the table"))
            }
            _ => Ok(()),
        }
    }

    /// For an owner, the rule must tie the series to it, or else the sender must have chosen no name but its own.
    pub(super) fn check_reading(
        &self,
        table: &str,
        rule: &Rule,
        origin: Origin,
        document: &Document,
    ) -> Result<(), String> {
        self.check_destination(table, rule, origin, document)?;
        let (Some(owner), buffer) = (self.owner.as_deref(), &mut String::new()) else { return Ok(()) };
        let mut ties_to_owner = |it: &Template| {
            it.is_whole_topic()
                || it.digests_the_sender()
                || it.render(origin, document, buffer).split('/').any(|level| level == owner)
        };
        if rule.series_templates().any(|it| !it.is_chosen_by_sender() && ties_to_owner(it))
            || !rule.series_templates().any(|it| is_foreign(it, owner, origin, document))
        {
            return Ok(());
        }
        Err(format!("user {owner:?} is held to its topics, and this rule would let its payload name any series"))
    }

    /// Reports the line protocol that it allows. An owner's goes line by line, so that none can hide in a string.
    pub(super) fn pass_lines(
        &self,
        topic: &str,
        table: &str,
        lines: &[u8],
        untimed: Untimed,
        mut report: &mut dyn FnMut(Outcome),
    ) {
        let Some(owner) = &self.owner else { return report(Outcome::Lines { table, text: lines, untimed }) };
        for (text, number) in lines.split(|&byte| byte == b'\n').zip(1..) {
            let judge = |report: &mut &mut dyn FnMut(Outcome), point: Result<Point, String>| match point {
                Ok(point) if is_own(Series(&point.series), owner, topic) => {
                    report(Outcome::Lines { table, text, untimed })
                }
                Ok(_) => report(Outcome::Forbidden(&format!(
                    "line {number}: user {owner:?} is held to its topics, so a line needs the message's as its topic tag"
                ))),
                Err(reason) => report(Outcome::Rejected(&format!("line {number}: {reason}"))),
            };
            Point::read_all(text, &mut report, |_, _, _| {}, judge);
        }
    }
}

/// Whether the sender has filled a template with anything but its own name.
fn is_foreign(template: &Template, owner: &str, origin: Origin, document: &Document) -> bool {
    template.is_chosen_by_sender() && template.render(origin, document, &mut String::new()) != owner
}

/// Whether a series that a line names has the message's topic, or else no tag but the owner's name.
fn is_own(series: Series, owner: &str, topic: &str) -> bool {
    let names_only_owner = || series.tags().next().is_some() && series.tags().all(|(_, value)| value == owner);
    series.tag("topic").map_or_else(names_only_owner, |tag| tag == topic)
}
