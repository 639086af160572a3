//! Turns readings into rows of a plain table, and turns away one that would overwrite another.
//!
//! Fields go to the family `cf` as text. What else tells a reading apart and is not in its rowkey goes to `tag`. A cell's
//! timestamp is the reading's time in milliseconds, and all versions are kept.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Template;
use super::seats::{Lease, Seat, Seats};
use super::window::{Identity, Spot};
use crate::base::limits::{FIELD_NAME_BYTES, LINE_BYTES, ROWKEY_BYTES, SERIES_BYTES};
use crate::base::time::{MILLISECOND, MINUTE, Time};
use crate::base::value::Value;
use crate::store::{Batch, Key, Table};
use crate::table::series::Series;

/// For fields, and for tags.
pub const FAMILIES: [&str; 2] = ["cf", "tag"];
/// Every reading has this cell among its tags.
const MEASUREMENT: &str = "_measurement";
/// The time in nanoseconds, if the timestamp is not all of it.
const EXACT_TIME: &str = "_time";
/// How far a burst of readings without times may be spread beyond its arrival.
const MOST_AHEAD: i64 = MINUTE;

/// What the writers of one table share.
pub struct Templated {
    pub template: Template,
    seats: Mutex<Seats>,
    /// The first row that was seen to get a second reading.
    pub(in crate::table) shared_row: OnceLock<String>,
}

impl Templated {
    pub(in crate::table) fn new(table: &Table, template: Template) -> Templated {
        Templated { template, seats: Seats::of(table).into(), shared_row: OnceLock::new() }
    }
}

#[derive(Clone, Copy)]
pub enum When {
    At(Time),
    /// The reading has no time of its own, so it may be given a later one.
    Arrival(Time),
}

/// A reading's fields, as cells.
#[derive(Default)]
pub struct Fields(Vec<(String, Vec<u8>)>);

impl Fields {
    pub fn add(&mut self, name: &str, value: Value) {
        let mut text = Vec::new();
        value.write_text(&mut text);
        self.0.push((name.to_owned(), text));
    }
}

impl<'a> FromIterator<(&'a str, Value<'a>)> for Fields {
    fn from_iter<T: IntoIterator<Item = (&'a str, Value<'a>)>>(named: T) -> Fields {
        let mut fields = Fields::default();
        named.into_iter().for_each(|(name, value)| fields.add(name, value));
        fields
    }
}

type Tag<'a> = (Cow<'a, str>, Cow<'a, str>);

/// Where a reading's fields go.
struct Row<'a> {
    key: String,
    fields: &'a [(String, Vec<u8>)],
    seat: Seat,
}

pub struct TemplatedWriter {
    pub table: Arc<Table>,
    pub batch: Batch,
    pub readings: u64,
    pub lease: Lease,
    shared: Arc<Templated>,
    /// The places of [`FAMILIES`] in the table's schema, or why it takes no readings now.
    families: Result<[usize; 2], String>,
}

impl TemplatedWriter {
    pub(in crate::table) fn new(table: Arc<Table>, shared: Arc<Templated>) -> TemplatedWriter {
        let families = match FAMILIES.map(|family| table.schema().family_named(family.as_bytes())) {
            _ if table.is_disabled() => Err(format!("table {:?} is disabled", table.name)),
            [Some(fields), Some(tags)] => Ok([fields, tags]),
            _ => Err(format!("table {:?} needs the column families cf and tag for its readings", table.name)),
        };
        TemplatedWriter { table, batch: Batch::default(), readings: 0, lease: Lease::default(), shared, families }
    }

    /// Adds a whole reading, or on failure nothing.
    pub fn put(&mut self, series: Series, when: When, fields: &Fields) -> Result<(), String> {
        let ([field_family, tag_family], shared) = (self.families.clone()?, self.shared.clone());
        let mut tags = self.tags(series, fields)?;
        let mut seats = shared.seats.lock();
        let (time, rows) = match when {
            When::At(time) => (time, self.rows(&mut seats, series, fields, time)?),
            When::Arrival(arrival) => self.free_rows(&mut seats, series, fields, arrival)?,
        };
        tags.extend((time % MILLISECOND != 0).then(|| (EXACT_TIME.into(), time.to_string().into())));
        let cells = || tags.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let (identity, timestamp) = (Identity::of(cells()), time / MILLISECOND);
        if let Some(Row { key, .. }) = rows.iter().find(|row| matches!(row.seat, Seat::Taken(by) if by != identity)) {
            return Err(format!(
                "it would overwrite another reading of the same millisecond in row {key}: \
                 the rowkey needs a finer time, or the tag or {{measurement}} that tells them apart"
            ));
        }
        for Row { key, fields, seat } in rows {
            if seat == Seat::InSharedRow
                && shared.shared_row.get().is_none()
                && shared.shared_row.set(key.clone()).is_ok()
            {
                tracing::warn!("{}", shared_row_warning(&self.table.name, &key));
            }
            seats.take(&key, timestamp, identity, &self.lease);
            self.write(field_family, &key, timestamp, fields.iter().map(|(name, value)| (name.as_bytes(), &value[..])));
            self.write(tag_family, &key, timestamp, cells());
        }
        self.readings += 1;
        Ok(())
    }

    /// What the rowkey leaves out.
    fn tags<'a>(&self, series: Series<'a>, fields: &Fields) -> Result<Vec<Tag<'a>>, String> {
        let mut tags: Vec<_> = series.tags().filter(|(key, _)| !self.shared.template.pattern.has_tag(key)).collect();
        if series.0.len() > SERIES_BYTES {
            return Err(format!("the measurement and tags are more than {SERIES_BYTES} bytes"));
        } else if fields.0.iter().any(|(name, _)| name.len() > FIELD_NAME_BYTES) {
            return Err(format!("a field's name is more than {FIELD_NAME_BYTES} bytes"));
        } else if let Some((key, _)) = tags.iter().find(|(key, _)| key == MEASUREMENT || key == EXACT_TIME) {
            return Err(format!("the tag {key} is reserved in a table with a rowkey template"));
        }
        tags.push((MEASUREMENT.into(), series.measurement()));
        Ok(tags)
    }

    fn rows<'a>(
        &self,
        seats: &mut Seats,
        series: Series,
        fields: &'a Fields,
        time: Time,
    ) -> Result<Vec<Row<'a>>, String> {
        let (template, [_, tag_family]) = (&self.shared.template, self.families.clone()?);
        let mut bytes = 0;
        let row = |fields: &'a [(String, Vec<u8>)]| {
            let key = template.rowkey(series, &fields[0].0, time)?;
            bytes += key.len() + series.0.len();
            if key.len() > ROWKEY_BYTES {
                return Err(format!("the rowkey would be more than {ROWKEY_BYTES} bytes"));
            } else if bytes > LINE_BYTES {
                return Err(format!("a row for each field would take more than {LINE_BYTES} bytes of keys and tags"));
            }
            let seat = seats.look(Spot { table: &self.table, tag_family, row: &key, timestamp: time / MILLISECOND });
            Ok(Row { seat: seat.map_err(|error| format!("cannot see whether its row is free: {error}"))?, key, fields })
        };
        fields.0.chunks(if template.pattern.has_field() { 1 } else { usize::MAX }).map(row).collect()
    }

    /// The first time from its arrival on at which a reading overwrites nothing.
    fn free_rows<'a>(
        &self,
        seats: &mut Seats,
        series: Series,
        fields: &'a Fields,
        arrival: Time,
    ) -> Result<(Time, Vec<Row<'a>>), String> {
        let template = &self.shared.template;
        let step = template.pattern.resolution().unwrap_or(MILLISECOND).min(MILLISECOND);
        let timeless = template.rowkey(series, fields.0.first().map_or("", |field| &field.0), 0)?;
        loop {
            let time = seats.next_arrival(
                &timeless,
                arrival - arrival.rem_euclid(step)..arrival.saturating_add(MOST_AHEAD),
                step,
            );
            let time = time.ok_or("readings without times come faster than the rowkey can tell them apart")?;
            let rows = self.rows(seats, series, fields, time)?;
            if !rows.iter().any(|row| matches!(row.seat, Seat::Taken(_))) {
                return Ok((time, rows));
            }
        }
    }

    fn write<'a>(
        &mut self,
        family: usize,
        key: &str,
        timestamp: i64,
        cells: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) {
        let mut row = self.batch.put(Key::Literal { family, key: key.as_bytes() });
        cells.for_each(|(name, value)| row.column(name, Value::Bytes(value)));
        row.finish(timestamp);
    }
}

pub fn shared_row_warning(table: &str, row: &str) -> String {
    format!(
        "table {table:?}: different readings share rows, such as {row}; \
         all are kept as versions, but a scan without VERSIONS shows only the newest"
    )
}
