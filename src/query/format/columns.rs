//! The one set of columns that CSV and Parquet have for all of their series.
//!
//! Those must be known before the first row, and the catalog knows only what a whole measurement has ever had. So the
//! query is first rehearsed: it is run with nothing written, to see which tags, fields and kinds its answer has.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::{Format, Times};
use crate::base::time::Time;
use crate::base::value::{Kind, Value};
use crate::table::series::Series;

/// As many as a spreadsheet has.
const MOST_COLUMNS: usize = 16_384;

#[derive(Default)]
pub struct Schema {
    pub tags: BTreeSet<String>,
    /// A list of series has no times.
    pub is_list: bool,
    /// In the order in which they first come.
    pub fields: Vec<Field>,
    by_name: HashMap<String, usize>,
}

pub struct Field {
    pub name: String,
    /// Whether it has a value of each of [`Kind::ALL`].
    pub has_kind: [bool; Kind::ALL.len()],
}

impl Schema {
    /// The series' value for each tag, which is empty if it has none.
    pub fn tag_values(&self, series: Series) -> Result<Vec<String>, String> {
        let mut tags = series.tags().peekable();
        let value = |key: &String| tags.next_if(|tag| tag.0 == **key).map_or(String::new(), |tag| tag.1.into_owned());
        let values = self.tags.iter().map(value).collect();
        tags.next().map_or(Ok(values), |(key, _)| Err(arrived_late("tag", &key)))
    }

    /// The index in `fields` of each of `columns`.
    pub fn places(&self, columns: &[&str]) -> Result<Vec<usize>, String> {
        columns.iter().map(|&name| self.by_name.get(name).copied().ok_or_else(|| arrived_late("field", name))).collect()
    }

    fn add(&mut self, series: Series, columns: &[&str]) -> Result<(), String> {
        for (key, _) in series.tags() {
            if !self.tags.contains(&*key) {
                self.tags.insert(key.into_owned());
            }
        }
        for &name in columns {
            if *self.by_name.entry_ref(name).or_insert(self.fields.len()) == self.fields.len() {
                self.fields.push(Field { name: name.to_owned(), has_kind: Default::default() });
            }
        }
        if self.tags.len() + self.fields.len() + 2 > MOST_COLUMNS {
            return Err(format!("that is more than {MOST_COLUMNS} columns; select less, or use format=ndjson or lp"));
        }
        Ok(())
    }
}

pub fn arrived_late(what: &str, name: &str) -> String {
    format!("the {what} {name:?} was written after the columns were settled; try again, perhaps with `to`")
}

/// A format whose series all have the same columns.
pub trait Sheet: Send + Sized + 'static {
    const CONTENT_TYPE: &'static str;
    /// Whether its columns depend on the kinds of the values, and so a rehearsal has to see the rows.
    const IS_TYPED: bool;

    fn start(out: &mut Vec<u8>, schema: Schema, times: Times) -> Result<Self, String>;

    fn start_series(&mut self, series: Series, columns: &[&str]) -> Result<(), String>;

    /// A series in a list has one row, with no time.
    fn row(&mut self, out: &mut Vec<u8>, time: Option<Time>, values: &[Option<Value>]) -> Result<(), String>;

    fn finish(self, out: &mut Vec<u8>) -> Result<(), String>;

    /// As [`Format::held_bytes`].
    fn held_bytes(&self) -> usize {
        0
    }

    /// As [`Format::fork`].
    fn fork(&self) -> Option<Self> {
        None
    }
}

/// Takes an answer twice: the first to learn its schema, and the second to write it.
pub enum Rehearsed<S> {
    Rehearsing { schema: Schema, times: Times, places: Vec<usize> },
    Writing(S),
    Failed(String),
    Finished,
}

impl<S: Sheet> Rehearsed<S> {
    pub fn new(times: Times) -> Rehearsed<S> {
        Rehearsed::Rehearsing { schema: Schema::default(), times, places: Vec::new() }
    }

    #[inline]
    fn note(&mut self, outcome: Result<(), String>) {
        if let Err(reason) = outcome {
            *self = Rehearsed::Failed(reason);
        }
    }
}

impl<S: Sheet> Format for Rehearsed<S> {
    fn content_type(&self) -> &'static str {
        S::CONTENT_TYPE
    }

    fn is_rehearsing(&self) -> bool {
        matches!(self, Rehearsed::Rehearsing { .. })
    }

    fn wants_rows(&self) -> bool {
        S::IS_TYPED || !self.is_rehearsing()
    }

    fn failure(&self) -> Option<&str> {
        if let Rehearsed::Failed(reason) = self { Some(reason) } else { None }
    }

    fn held_bytes(&self) -> usize {
        if let Rehearsed::Writing(sheet) = self { sheet.held_bytes() } else { 0 }
    }

    fn series_alone(&mut self, out: &mut Vec<u8>, series: Series) {
        self.start_series(out, series, &[]);
        match self {
            Rehearsed::Rehearsing { schema, .. } => schema.is_list = true,
            Rehearsed::Writing(sheet) => {
                let outcome = sheet.row(out, None, &[]);
                self.note(outcome);
            }
            _ => {}
        }
    }

    fn start_series(&mut self, _: &mut Vec<u8>, series: Series, columns: &[&str]) {
        let outcome = match self {
            Rehearsed::Rehearsing { schema, places, .. } => {
                schema.add(series, columns).and_then(|()| schema.places(columns)).map(|found| *places = found)
            }
            Rehearsed::Writing(sheet) => sheet.start_series(series, columns),
            _ => Ok(()),
        };
        self.note(outcome);
    }

    fn row(&mut self, out: &mut Vec<u8>, time: Time, values: &[Option<Value>]) {
        match self {
            Rehearsed::Rehearsing { schema, places, .. } => {
                for (&place, value) in places.iter().zip(values) {
                    value.iter().for_each(|value| schema.fields[place].has_kind[value.kind() as usize] = true);
                }
            }
            Rehearsed::Writing(sheet) => {
                let outcome = sheet.row(out, Some(time), values);
                self.note(outcome);
            }
            _ => {}
        }
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        let next = match std::mem::replace(self, Rehearsed::Finished) {
            Rehearsed::Rehearsing { schema, times, .. } => S::start(out, schema, times).map(Rehearsed::Writing),
            Rehearsed::Writing(sheet) => sheet.finish(out).map(|()| Rehearsed::Finished),
            ended => Ok(ended),
        };
        *self = next.unwrap_or_else(Rehearsed::Failed);
    }

    fn fork(&self) -> Option<Box<dyn Format>> {
        let Rehearsed::Writing(sheet) = self else { return None };
        Some(Box::new(Rehearsed::Writing(sheet.fork()?)))
    }
}
