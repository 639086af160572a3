//! What the store should answer: every edit applied at once, in write order, to maps in memory.

use std::collections::BTreeMap;

use saltern::base::time::{Time, TimeRange};
use saltern::store::{Columns, Schema, TimedValue, Tombstone};

/// Each column's cells, newest first. No column is empty.
pub type Cells = BTreeMap<Vec<u8>, Vec<TimedValue>>;

#[derive(Clone, Debug)]
pub enum Edit {
    Put { family: usize, time: Time, cells: Vec<(Vec<u8>, TimedValue)> },
    Delete { family: usize, tombstone: Tombstone },
}

/// Everything under one key, by family and column.
#[derive(Clone, Default)]
pub struct Row(BTreeMap<(usize, Vec<u8>), BTreeMap<Time, TimedValue>>);

impl Row {
    fn apply(&mut self, schema: &Schema, edits: &[Edit]) {
        for edit in edits {
            match edit {
                Edit::Put { family, time, cells } => {
                    for (name, value) in cells {
                        let versions = self.0.entry((*family, name.clone())).or_default();
                        versions.insert(*time, value.clone());
                        if schema.families[*family].versions.is_some_and(|limit| versions.len() > limit as usize) {
                            versions.pop_first();
                        }
                    }
                }
                Edit::Delete { family, tombstone: Tombstone { column, range } } => {
                    for ((its_family, name), versions) in &mut self.0 {
                        if its_family == family && column.as_ref().is_none_or(|column| column == name) {
                            versions.retain(|&time, _| !range.contains(time));
                        }
                    }
                }
            }
        }
    }

    pub fn cells(&self, family: usize, columns: &Columns, range: TimeRange) -> Cells {
        let mut cells = Cells::new();
        for ((its_family, name), versions) in &self.0 {
            if *its_family == family && !range.is_empty() && columns.names().is_none_or(|names| names.contains(name)) {
                let versions = versions.range(range.oldest..=range.newest).rev();
                cells.insert(name.clone(), versions.map(|(_, value)| value.clone()).collect());
            }
        }
        cells.retain(|_, versions| !versions.is_empty());
        cells
    }
}

/// One key: what it holds now, and what a crash may leave of that.
#[derive(Default)]
pub struct KeyModel {
    pub current: Row,
    durable: Row,
    /// The commits that lead from `durable` to `current`.
    unsynced: Vec<Vec<Edit>>,
    /// The commits that have failed since the last one that did not.
    failed: Vec<Vec<Edit>>,
}

impl KeyModel {
    pub fn committed(&mut self, schema: &Schema, edits: &[Edit]) {
        self.current.apply(schema, edits);
        self.unsynced.push(edits.to_vec());
    }

    pub fn failed(&mut self, edits: &[Edit]) {
        self.failed.push(edits.to_vec());
    }

    /// Once the store takes writes again, a failed commit must never turn up.
    pub fn forget_failures(&mut self) {
        self.failed.clear();
    }

    pub fn synced(&mut self, schema: &Schema) {
        self.unsynced.drain(..).for_each(|edits| self.durable.apply(schema, &edits));
    }

    /// The rows that a crash may leave: a prefix of the unsynced commits, or all of them and one that failed.
    pub fn outcomes_of_crash(&self, schema: &Schema) -> Vec<Row> {
        let after = |row: &Row, edits: &[Edit]| {
            let mut row = row.clone();
            row.apply(schema, edits);
            row
        };
        let mut outcomes = vec![self.durable.clone()];
        for edits in &self.unsynced {
            outcomes.push(after(&outcomes[outcomes.len() - 1], edits));
        }
        outcomes.extend(self.failed.iter().map(|edits| after(&self.current, edits)));
        outcomes
    }

    /// What the store shows after a restart is durable.
    pub fn restart_with(&mut self, row: Row) {
        *self = KeyModel { current: row.clone(), durable: row, ..KeyModel::default() };
    }
}
