//! One column of the row group in the making. It takes memory for its values, and none for its nulls.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::Type;

use crate::base::value::{Kind, Value};

/// The rows that are handed to the writer at a time.
const BATCH_ROWS: usize = 4_096;

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// Text that stays the same for all the rows of a series.
    Labels,
    Timestamps,
    Values(Kind),
}

pub struct Column {
    name: String,
    content: Content,
    /// The rows that have a value.
    runs: Vec<Range<usize>>,
    /// For each value, or each run of a label: a number, or the place of a string in `text`.
    words: Vec<u64>,
    text: Vec<u8>,
}

impl Column {
    pub fn new(name: String, content: Content) -> Column {
        Column { name, content, runs: Vec::new(), words: Vec::new(), text: Vec::new() }
    }

    pub fn parquet_type(&self) -> Result<Type> {
        let (physical, logical) = match self.content {
            // Marked as UTC, the times would be cut to microseconds by DuckDB.
            Content::Timestamps => (Physical::INT64, Some(LogicalType::timestamp(false, TimeUnit::NANOS))),
            Content::Labels | Content::Values(Kind::Text) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Content::Values(Kind::Bytes) => (Physical::BYTE_ARRAY, None),
            Content::Values(Kind::Float) => (Physical::DOUBLE, None),
            Content::Values(Kind::Int) => (Physical::INT64, None),
            Content::Values(Kind::Uint) => (Physical::INT64, Some(LogicalType::integer(64, false))),
            Content::Values(Kind::Bool) => (Physical::BOOLEAN, None),
        };
        let builder = Type::primitive_type_builder(&self.name, physical);
        builder.with_logical_type(logical).with_repetition(Repetition::OPTIONAL).build()
    }

    /// Returns the memory that this took, as does [`Column::push_label`].
    #[inline]
    pub fn push(&mut self, row: usize, value: Value) -> usize {
        let (word, string) = value.to_parts();
        let word = if value.kind().is_string() { self.keep(string) } else { word };
        self.words.push(word);
        match self.runs.last_mut() {
            Some(run) if run.end == row => run.end += 1,
            _ => return size_of_val(self.runs.push_mut(row..row + 1)) + size_of::<u64>() + string.len(),
        }
        size_of::<u64>() + string.len()
    }

    /// An empty label is null.
    pub fn push_label(&mut self, rows: Range<usize>, label: &str) -> usize {
        if rows.is_empty() || label.is_empty() {
            return 0;
        }
        let word = self.keep(label.as_bytes());
        self.words.push(word);
        size_of_val(self.runs.push_mut(rows)) + size_of::<u64>() + label.len()
    }

    fn keep(&mut self, string: &[u8]) -> u64 {
        self.text.extend_from_slice(string);
        ((self.text.len() - string.len()) as u64) << 32 | string.len() as u64
    }

    /// Writes `rows` rows, and leaves the column empty.
    pub fn drain_into(&mut self, writer: &mut SerializedColumnWriter, rows: usize) -> Result<()> {
        let (runs, words) = (std::mem::take(&mut self.runs), std::mem::take(&mut self.words));
        let text = Bytes::from(std::mem::take(&mut self.text));
        let string = |word: u64| {
            ByteArray::from(text.slice((word >> 32) as usize..(word >> 32) as usize + word as u32 as usize))
        };
        let mut levels = vec![0; rows];
        runs.iter().for_each(|run| levels[run.clone()].fill(1));
        let words = words.into_iter();
        match self.content {
            Content::Labels => {
                let labels = words.zip(&runs).flat_map(|(word, run)| std::iter::repeat_n(string(word), run.len()));
                write::<ByteArrayType>(writer, &levels, labels)
            }
            Content::Values(Kind::Text | Kind::Bytes) => write::<ByteArrayType>(writer, &levels, words.map(string)),
            Content::Values(Kind::Float) => write::<DoubleType>(writer, &levels, words.map(f64::from_bits)),
            Content::Values(Kind::Bool) => write::<BoolType>(writer, &levels, words.map(|word| word != 0)),
            Content::Timestamps | Content::Values(Kind::Int | Kind::Uint) => {
                write::<Int64Type>(writer, &levels, words.map(|word| word as i64))
            }
        }
    }
}

/// `levels` has a 1 for each row with a value, and a 0 for each null.
fn write<T: DataType>(
    writer: &mut SerializedColumnWriter,
    levels: &[i16],
    mut values: impl Iterator<Item = T::T>,
) -> Result<()> {
    let mut batch = Vec::new();
    for levels in levels.chunks(BATCH_ROWS) {
        batch.clear();
        batch.extend(values.by_ref().take(levels.iter().filter(|&&level| level == 1).count()));
        writer.typed::<T>().write_batch(&batch, Some(levels), None)?;
    }
    Ok(())
}
