//! Damage: what has been found, and what it costs. None of it is ever returned as data, or passed over in silence.

use serde::{Deserialize, Serialize};

use super::Store;
use super::error::Error;
use super::file::StoreFile;
use super::region::Region;
use super::table::Table;
use crate::base::time::{TimeRange, to_rfc3339};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Damage {
    pub file: String,
    /// `None` if it may concern any table.
    pub table: Option<String>,
    pub harm: Harm,
    /// What is wrong and what is affected, in a sentence.
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Harm {
    /// The file's copy has all that it held.
    None,
    /// The reads that need the damaged part fail.
    Unreadable,
    /// Writes are gone. The node manifest remembers it until the user has been told by `check`.
    Lost,
}

impl Damage {
    pub(super) fn covered_by_copy(file: String, cause: &Error) -> Damage {
        Damage {
            file,
            table: None,
            harm: Harm::None,
            description: format!("{cause}; its copy is sound, so nothing is lost"),
        }
    }

    pub(super) fn lost(file: String, cause: &Error, what: &str) -> Damage {
        Damage { file, table: None, harm: Harm::Lost, description: format!("{cause}; {what} are lost") }
    }

    pub(super) fn unreadable(table: &Table, region: &Region, file: &StoreFile, cause: &Error) -> Damage {
        let end = region.keys.end.as_ref().map_or("the end".into(), |end| format!("\"{}\"", end.escape_ascii()));
        let description = format!(
            "{cause}; in table {:?}, reads may fail {}, for rowkeys from \"{}\" to {end}",
            table.name,
            describe_times(table.schema().in_nanoseconds(file.root.times())),
            region.keys.start.escape_ascii(),
        );
        Damage { file: file.name.clone(), table: Some(table.name.clone()), harm: Harm::Unreadable, description }
    }
}

pub(super) fn describe_times(times: TimeRange) -> String {
    let TimeRange { oldest, newest } = times;
    match (oldest == TimeRange::ALL.oldest, newest == TimeRange::ALL.newest) {
        (true, true) => "at any time".into(),
        (true, false) => format!("up to {}", to_rfc3339(newest)),
        (false, true) => format!("from {} on", to_rfc3339(oldest)),
        (false, false) => format!("from {} to {}", to_rfc3339(oldest), to_rfc3339(newest)),
    }
}

impl Store {
    /// What the start found, and what reads and compactions have met since.
    pub fn damage(&self) -> Vec<Damage> {
        let mut damage = self.context.damage.lock().clone();
        for (table, region) in self.regions() {
            for file in region.layers().files.iter().flatten() {
                damage.extend(file.damage().map(|cause| Damage::unreadable(&table, &region, file, cause)));
            }
        }
        damage
    }
}
