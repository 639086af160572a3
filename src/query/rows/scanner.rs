//! Gets and scans.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::error::{Result, invalid};
use super::page::Page;
use super::pipeline::{Drain, Pipeline};
use super::spec::{ScanSpec, Selection};
use super::{Rows, check_enabled, off_reactor, source};
use crate::base::key::successor;
use crate::base::limits::KIB;
use crate::store::{self, CellRead, Columns, KeyRange, Patience, Schema, Table, TableKind};
use crate::table::Database;

/// A get of more rows than this is not tried where it arrives.
const ROWS_AT_HAND: usize = 16;
/// One that turns out larger than this is begun again on another thread.
const BYTES_AT_HAND: usize = 256 * KIB;

/// A table, and what is read of it.
struct Target {
    database: Arc<Database>,
    table: Arc<Table>,
    schema: Arc<Schema>,
    families: Vec<(usize, Columns)>,
    time_limit: Duration,
}

/// Between pages it keeps only where it is, so it holds up no memstore and no file. Its clones are the same scanner.
///
/// Each row is seen at one instant, unless it is cut into batches.
#[derive(Clone)]
pub struct Scanner(Arc<(Target, Mutex<Progress>)>);

struct Progress {
    pipeline: Pipeline,
    /// What is left to read, in order.
    ranges: VecDeque<KeyRange>,
    reversed: bool,
    raw: bool,
    /// A page that failed may have passed rows that nobody got, so the scan cannot go on.
    outcome: Result<()>,
}

impl Rows {
    /// The rows that have a selected cell, in the order of `keys`.
    pub async fn get(&self, table: &str, keys: &[&[u8]], selection: &Selection) -> Result<Page> {
        let target = self.target(table, selection)?;
        let is_small =
            keys.len() <= ROWS_AT_HAND && selection.filter.is_none() && target.schema.kind == TableKind::Plain;
        if is_small && let Ok(page) = target.get(keys, selection, Patience::AtHand) {
            return Ok(page);
        }
        let (keys, selection) = (keys.iter().map(|key| key.to_vec()).collect::<Vec<_>>(), selection.clone());
        off_reactor(move || target.get(&keys, &selection, Patience::Waits)).await
    }

    pub fn scanner(&self, table: &str, spec: &ScanSpec) -> Result<Scanner> {
        let (target, reversed, raw) = (self.target(table, &spec.selection)?, spec.reversed, spec.raw);
        spec.check()?;
        let (pipeline, ranges) = (Pipeline::new(&spec.selection, spec), spec.ranges().into());
        Ok(Scanner(Arc::new((target, Progress { pipeline, ranges, reversed, raw, outcome: Ok(()) }.into()))))
    }

    fn target(&self, table: &str, selection: &Selection) -> Result<Target> {
        let table = self.enabled_table(table)?;
        let schema = table.schema();
        Ok(Target {
            database: self.database.clone(),
            families: selection.families(&table, &schema)?,
            table,
            schema,
            time_limit: self.time_limit,
        })
    }
}

impl Target {
    fn get(&self, keys: &[impl AsRef<[u8]>], selection: &Selection, patience: Patience) -> Result<Page> {
        let mut page = Page::new(self.schema.clone());
        for key in keys {
            let read =
                CellRead { rows: store::Rows::One(key.as_ref()), families: &self.families, raw: false, patience };
            let pipeline = &mut Pipeline::of_get(selection);
            let mut drain = self.drain(pipeline, &mut page, None);
            if patience == Patience::AtHand {
                drain.most_bytes = BYTES_AT_HAND;
            }
            source::drain(&self.database, &self.table, read, &mut drain)?;
        }
        Ok(page)
    }

    fn drain<'a>(&'a self, pipeline: &'a mut Pipeline, page: &'a mut Page, most_rows: Option<usize>) -> Drain<'a> {
        let (schema, families, most_bytes) = (&self.schema, &self.families, self.database.budget.rows());
        Drain { pipeline, page, schema, families, most_rows, most_bytes, steps: 0, next_key: None }
    }
}

impl Scanner {
    pub fn table(&self) -> &str {
        &self.0.0.table.name
    }

    /// The next `rows` rows, or fewer if they are large or far apart. It is empty only when the scan is over.
    pub async fn next(&self, rows: usize) -> Result<Page> {
        let started = Instant::now();
        loop {
            let scanner = self.clone();
            let (page, is_over) = off_reactor(move || scanner.step(rows.max(1))).await?;
            if is_over || !page.is_empty() {
                return Ok(page);
            } else if started.elapsed() > self.0.0.time_limit {
                return invalid("the scan found nothing within --query-timeout; narrow it");
            }
        }
    }

    /// Does a bounded amount of work, and also says whether the scan is over.
    fn step(&self, rows: usize) -> Result<(Page, bool)> {
        let (target, progress) = (&self.0.0, &mut *self.0.1.lock());
        check_enabled(&target.table).and(progress.outcome.clone())?;
        let mut page = Page::of_scan(target.schema.clone());
        progress.outcome = progress.fill(target, &mut page, rows);
        progress.outcome.clone().map(|()| (page, progress.ranges.is_empty()))
    }
}

impl Progress {
    fn fill(&mut self, target: &Target, page: &mut Page, rows: usize) -> Result<()> {
        let mut drain = target.drain(&mut self.pipeline, page, Some(rows));
        while let Some(keys) = self.ranges.front_mut() {
            let rows = store::Rows::Between { start: &keys.start, end: keys.end.as_deref(), reversed: self.reversed };
            let read = CellRead { rows, families: &target.families, raw: self.raw, patience: Patience::Waits };
            source::drain(&target.database, &target.table, read, &mut drain)?;
            match drain.next_key.take() {
                Some(key) if self.reversed => keys.end = Some(successor(key)),
                Some(key) => keys.start = key,
                None => {
                    self.ranges.drain(..if drain.pipeline.is_done() { self.ranges.len() } else { 1 });
                    continue;
                }
            }
            break;
        }
        Ok(())
    }
}
