//! Readings as they arrive, as server-sent events.

use std::sync::Arc;

use super::format::{Format, JsonLines, Times};
use super::{Parameters, Plan, QueryError, Result};
use crate::base::limits::KIB;
use crate::base::time::Time;
use crate::base::value::Value;
use crate::store::{Change, Key, KeyId, Label, for_each_entry};
use crate::table::{Arrival, Database, Follower};

const CHUNK_BYTES: usize = 512 * KIB;
const MISSED: &[u8] =
    b"event: missed\ndata: {\"error\":\"readings were left out: they came faster than they were read\"}\n\n";

pub struct Tail {
    plan: Plan,
    follower: Follower,
    format: JsonLines,
    /// By series, whether the plan selects it, once it has been heard from.
    selected: Vec<Option<bool>>,
    /// A batch that did not fit the last chunk, and how many of its entries did.
    unfinished: Option<(Arc<[u8]>, usize)>,
}

impl Tail {
    /// Once its table has been dropped, nothing more will come, and holding on would keep the table's files.
    pub fn is_over(&self) -> bool {
        self.plan.table.store.check_exists().is_err()
    }

    /// It has every reading that is stored after this returns.
    pub fn take(parameters: &mut Parameters, database: &Database) -> Result<Tail> {
        if parameters.has("from") || parameters.has("to") {
            return Err(QueryError::Invalid("tail takes no from or to: it starts now; range has the past".into()));
        }
        let plan = Plan::take(parameters, database)?.with_conditions(parameters)?;
        parameters.take_choice("format", &[("json", ()), ("ndjson", ())])?;
        let (format, follower) = (JsonLines::new(Times::take(parameters)?), plan.table.arrivals.follow());
        Ok(Tail { plan, follower, format, selected: Vec::new(), unfinished: None })
    }

    /// Returns when [`Tail::next_chunk`] may have something new.
    pub async fn wait(&mut self) {
        self.follower.wait().await;
    }

    /// The events of the next arrivals, which may be none, or `None` if nothing has arrived.
    pub fn next_chunk(&mut self) -> Option<Vec<u8>> {
        let (mut out, mut bytes_read) = (Vec::new(), 0);
        while out.len().max(bytes_read) < CHUNK_BYTES {
            let (batch, written) = match self.unfinished.take() {
                Some(unfinished) => unfinished,
                None => match self.follower.poll() {
                    Some(Arrival::Batch(batch)) => (batch, 0),
                    Some(Arrival::Missed) => {
                        out.extend_from_slice(MISSED);
                        continue;
                    }
                    None => break,
                },
            };
            bytes_read += batch.len();
            self.unfinished = self.write_batch(&batch, written, &mut out).map(|written| (batch, written));
        }
        (out.len() + bytes_read > 0).then_some(out)
    }

    /// Writes the entries after the first `written`, and returns where it stopped if the chunk filled up.
    fn write_batch(&mut self, batch: &[u8], written: usize, out: &mut Vec<u8>) -> Option<usize> {
        let (table, mut cells, mut entries, mut stop) = (self.plan.table.clone(), Vec::new(), 0.., None);
        // The store has read the same bytes, so they are well formed.
        let _ = for_each_entry(batch, |key, change| {
            let entry = entries.next().filter(|&entry| entry >= written && stop.is_none());
            let (Some(entry), Key::Interned(series), Change::Put(row)) = (entry, key, change) else { return Ok(()) };
            if out.len() >= CHUNK_BYTES {
                stop = Some(entry);
            } else if self.selects(series) {
                cells.clear();
                row.for_each_cell(|label, payload| {
                    if let Label::Field(id) = label
                        && let Some(kind) = table.store.dictionary.field(id).map(|field| field.kind)
                    {
                        cells.push((table.field_name(id), Value::from_parts(kind, payload.word(kind), payload.string)));
                    }
                    Ok(())
                })?;
                self.write_reading(series, row.time, &mut cells, out);
            }
            Ok(())
        });
        stop
    }

    fn selects(&mut self, series: KeyId) -> bool {
        let Tail { plan, selected, .. } = self;
        selected.resize(selected.len().max(series as usize + 1), None);
        *selected[series as usize].get_or_insert_with(|| plan.selector.matches(plan.table.series(series)))
    }

    fn write_reading(&mut self, series: KeyId, time: Time, cells: &mut Vec<(&str, Value)>, out: &mut Vec<u8>) {
        // Of a field that a reading gives twice, the later value is the one stored.
        cells.reverse();
        cells.sort_by_key(|cell| cell.0);
        cells.dedup_by_key(|cell| cell.0);
        let value_of = |name: &str| Some(cells[cells.binary_search_by_key(&name, |cell| cell.0).ok()?].1);
        let (names, values): (Vec<&str>, Vec<_>) = match &self.plan.fields {
            Some(fields) => fields.iter().map(|name| (&name[..], value_of(name))).unzip(),
            None => cells.iter().map(|&(name, value)| (name, Some(value))).unzip(),
        };
        if values.iter().any(Option::is_some) && self.plan.conditions.hold(value_of) {
            out.extend_from_slice(b"data: ");
            self.format.start_series(out, self.plan.table.series(series), &names);
            self.format.row(out, time, &values);
            out.push(b'\n');
        }
    }
}
