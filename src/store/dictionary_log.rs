//! A dictionary on disk: log segments, each written twice, since the WAL and the list of series depend on every record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::damage::Damage;
use super::dictionary::{Dictionary, Logged};
use super::error::{AtOffset, Error, Result};
use super::file_name::FileName;
use super::log::{self, LogWriter};

/// What the node manifest says of a dictionary.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DictionaryEntry {
    /// The first number in the names of its segments.
    pub id: u64,
    /// The log holds at least so many keys and fields.
    pub logged: Logged,
}

pub struct DictionaryLog {
    pub entry: DictionaryEntry,
    /// Whether some record has only one sound copy.
    pub is_frail: bool,
    writers: Option<[LogWriter; 2]>,
}

impl DictionaryLog {
    pub fn new(id: u64) -> DictionaryLog {
        DictionaryLog { entry: DictionaryEntry { id, logged: Logged::default() }, is_frail: false, writers: None }
    }

    /// Fails only if some record is in neither copy.
    pub fn read(context: &Context, entry: DictionaryEntry, names: &[FileName]) -> Result<(DictionaryLog, Dictionary)> {
        let (mut log, dictionary) = (DictionaryLog::new(entry.id), Dictionary::default());
        for &segment in names.iter().filter(|name| name.is_of_dictionary(entry.id)) {
            log.is_frail |= !read_segment(context, segment, &dictionary)?;
        }
        log.entry.logged = dictionary.counts();
        if log.entry.logged.iter().zip(entry.logged).any(|(&found, promised)| found < promised) {
            return Err(Error::Missing { file: format!("part of {:06}-*.dictionary", entry.id) });
        }
        Ok((log, dictionary))
    }

    /// Makes every definition so far durable.
    pub fn catch_up(&mut self, context: &Context, dictionary: &Dictionary) -> Result<()> {
        let (mut next, end) = (self.entry.logged, dictionary.counts());
        if next == end {
            return Ok(());
        }
        let mut writers = match self.writers.take() {
            Some(writers) => writers,
            None => {
                let segment = FileName::Dictionary { id: self.entry.id, segment: context.next_number() };
                let [first, second] = segment.with_copy();
                [LogWriter::create(&context.disk, first)?, LogWriter::create(&context.disk, second)?]
            }
        };
        while next != end {
            let record = dictionary.encode_record(&mut next, end);
            writers.iter_mut().try_for_each(|writer| writer.append(|payload| payload.extend(&record)))?;
        }
        writers.iter_mut().try_for_each(LogWriter::sync)?;
        (self.entry.logged, self.writers) = (end, Some(writers));
        Ok(())
    }
}

/// Takes each record from either copy, in which it is at the same offset. Says whether both have all of them.
fn read_segment(context: &Context, segment: FileName, dictionary: &Dictionary) -> Result<bool> {
    let (mut records, mut visits) = (BTreeMap::new(), 0);
    let outcomes = segment.with_copy().map(|name| {
        log::replay(&*context.disk, &name, |offset, record| {
            visits += 1;
            records.entry(offset).or_insert_with(|| record.to_vec());
            Ok(())
        })
    });
    if let [Err(error), Err(_)] = &outcomes {
        return Err(error.clone());
    }
    let mut faults = Vec::new();
    for (file, outcome) in segment.with_copy().into_iter().zip(outcomes) {
        match outcome {
            // A crash can come between the creation of the two, and a restore leaves no copy.
            Err(Error::Missing { .. }) if file != segment.to_string() => {}
            Err(cause) => faults.push(Damage::covered_by_copy(file, &cause)),
            Ok(gaps) => {
                for gap in gaps {
                    let cause = Error::Damaged { file: file.clone(), offset: gap.start };
                    records.range(gap).next().ok_or(cause.clone())?;
                    faults.push(Damage::covered_by_copy(file.clone(), &cause));
                }
            }
        }
    }
    records
        .iter()
        .try_for_each(|(&offset, record)| dictionary.decode_record(record).at(&segment.to_string(), offset))?;
    let is_sound = faults.is_empty() && visits == 2 * records.len();
    faults.into_iter().for_each(|damage| context.report(damage));
    Ok(is_sound)
}
