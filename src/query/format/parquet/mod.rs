//! Results as Parquet, one row group at a time.
//!
//! A Parquet column has one type, so a field that has values of several kinds gets a column for each.

mod column;

use std::collections::HashSet;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type};

use super::Times;
use super::columns::{Schema, Sheet, arrived_late};
use crate::base::limits::MIB;
use crate::base::time::Time;
use crate::base::value::{Kind, Value};
use crate::table::series::Series;
use column::{Column, Content};

/// A row group is written when its cells take this much memory.
const GROUP_BYTES: usize = 4 * MIB;
/// What follows a field's name in that of its second or later column, by kind.
const KIND_NAMES: [&str; Kind::ALL.len()] = ["float", "int", "uint", "bool", "text", "bytes"];

pub struct Parquet {
    schema: Schema,
    /// Its bytes are taken away after each row group.
    file: SerializedFileWriter<Vec<u8>>,
    unit: i64,
    /// The measurement, the tags, the time unless this is a list of series, and the fields.
    columns: Vec<Column>,
    /// The column for each kind of each field.
    field_columns: Vec<[Option<usize>; Kind::ALL.len()]>,
    /// Of the current series: its measurement and tags, and the field that each of its values belongs to.
    labels: Vec<String>,
    places: Vec<usize>,
    /// Of the row group in the making: its size, and the row from which `labels` are not yet in their columns.
    rows: usize,
    bytes: usize,
    unlabelled: usize,
}

impl Sheet for Parquet {
    const CONTENT_TYPE: &'static str = "application/vnd.apache.parquet";
    const IS_TYPED: bool = true;

    fn start(_: &mut Vec<u8>, schema: Schema, times: Times) -> Result<Parquet, String> {
        let (time, unit) = match times {
            Times::Text(_) => (Content::Timestamps, 1),
            Times::Epoch(unit) => (Content::Values(Kind::Int), unit),
        };
        let mut taken = HashSet::from(["measurement".to_owned(), "time".to_owned()]);
        let mut columns = vec![Column::new("measurement".into(), Content::Labels)];
        columns.extend(schema.tags.iter().map(|key| Column::new(unique(key, &mut taken), Content::Labels)));
        columns.extend((!schema.is_list).then(|| Column::new("time".into(), time)));
        // Every field gets its own name before any extra column can take it.
        let names: Vec<String> = schema.fields.iter().map(|field| unique(&field.name, &mut taken)).collect();
        let mut field_columns = Vec::new();
        for (field, name) in schema.fields.iter().zip(names) {
            let of_kind = field_columns.push_mut([None; Kind::ALL.len()]);
            let mut kinds = Kind::ALL.into_iter().filter(|&kind| field.has_kind[kind as usize]);
            let first = (name.clone(), kinds.next().unwrap_or_default());
            let others = kinds.map(|kind| (unique(&format!("{name}_{}", KIND_NAMES[kind as usize]), &mut taken), kind));
            for (name, kind) in [first].into_iter().chain(others) {
                of_kind[kind as usize] = Some(columns.len());
                columns.push(Column::new(name, Content::Values(kind)));
            }
        }
        let (file, labels, places) = (open(&columns).map_err(failure)?, Vec::new(), Vec::new());
        Ok(Parquet { schema, file, unit, columns, field_columns, labels, places, rows: 0, bytes: 0, unlabelled: 0 })
    }

    fn start_series(&mut self, series: Series, columns: &[&str]) -> Result<(), String> {
        self.label_rows();
        self.labels = self.schema.tag_values(series)?;
        self.labels.insert(0, series.measurement().into_owned());
        self.places = self.schema.places(columns)?;
        Ok(())
    }

    #[inline]
    fn row(&mut self, out: &mut Vec<u8>, time: Option<Time>, values: &[Option<Value>]) -> Result<(), String> {
        if let Some(time) = time {
            self.bytes += self.columns[self.labels.len()].push(self.rows, Value::Int(time.div_euclid(self.unit)));
        }
        for (&place, value) in self.places.iter().zip(values) {
            let Some(value) = *value else { continue };
            let column = self.field_columns[place][value.kind() as usize];
            let column = column.ok_or_else(|| arrived_late("new type of field", &self.schema.fields[place].name))?;
            self.bytes += self.columns[column].push(self.rows, value);
        }
        self.rows += 1;
        if self.bytes >= GROUP_BYTES { self.write_group(out).map_err(failure) } else { Ok(()) }
    }

    fn held_bytes(&self) -> usize {
        self.bytes
    }

    fn finish(mut self, out: &mut Vec<u8>) -> Result<(), String> {
        if self.rows > 0 {
            self.write_group(out).map_err(failure)?;
        }
        out.append(&mut self.file.into_inner().map_err(failure)?);
        Ok(())
    }
}

impl Parquet {
    fn label_rows(&mut self) {
        for (column, label) in self.columns.iter_mut().zip(&self.labels) {
            self.bytes += column.push_label(self.unlabelled..self.rows, label);
        }
        self.unlabelled = self.rows;
    }

    fn write_group(&mut self, out: &mut Vec<u8>) -> Result<(), ParquetError> {
        self.label_rows();
        let mut group = self.file.next_row_group()?;
        for column in &mut self.columns {
            let mut writer = group.next_column()?.ok_or(ParquetError::General("a column is missing".into()))?;
            column.drain_into(&mut writer, self.rows)?;
            writer.close()?;
        }
        group.close()?;
        out.append(self.file.inner_mut());
        (self.rows, self.bytes, self.unlabelled) = (0, 0, 0);
        Ok(())
    }
}

fn open(columns: &[Column]) -> Result<SerializedFileWriter<Vec<u8>>, ParquetError> {
    let types = columns.iter().map(|column| column.parquet_type().map(Arc::new)).collect::<Result<_, _>>()?;
    let schema = Type::group_type_builder("readings").with_fields(types).build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_column_dictionary_enabled(ColumnPath::from("time"), false)
        .set_column_encoding(ColumnPath::from("time"), Encoding::DELTA_BINARY_PACKED)
        // An index of the pages would be held until the end of the file.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())
}

/// `name`, or else `name_1` and so on. Case is ignored, as it is in SQL.
fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let mut choices = [name.to_owned()].into_iter().chain((1_u64..).map(|number| format!("{name}_{number}")));
    choices.find(|choice| taken.insert(choice.to_lowercase())).unwrap_or_default()
}

fn failure(error: ParquetError) -> String {
    format!("cannot write Parquet: {error}")
}
