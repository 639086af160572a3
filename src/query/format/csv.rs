//! Results as CSV: `measurement`, the tags, `time` and the fields. As in line protocol, their places tell tags from
//! fields, so that the file can be imported again with no options.

use std::sync::Arc;

use super::columns::{Schema, Sheet};
use super::{Times, cell};
use crate::base::time::Time;
use crate::base::value::Value;
use crate::table::series::Series;

const OWN_NAMES: [&str; 2] = ["measurement", "time"];

#[derive(Clone)]
pub struct Csv {
    schema: Arc<Schema>,
    times: Times,
    /// Of the current series: its measurement and tags as cells, and which of its values goes in each field's column.
    opening: Vec<u8>,
    sources: Vec<Option<usize>>,
}

impl Sheet for Csv {
    const CONTENT_TYPE: &'static str = "text/csv; charset=utf-8";
    const IS_TYPED: bool = false;

    /// A name that another column has is guarded, which tells the two apart.
    fn start(out: &mut Vec<u8>, schema: Schema, times: Times) -> Result<Csv, String> {
        out.extend_from_slice(b"measurement");
        for key in &schema.tags {
            out.push(b',');
            cell::write(out, key, OWN_NAMES.contains(&&key[..]));
        }
        if !schema.is_list {
            out.extend_from_slice(b",time");
        }
        for field in &schema.fields {
            out.push(b',');
            cell::write(out, &field.name, OWN_NAMES.contains(&&field.name[..]) || schema.tags.contains(&field.name));
        }
        out.push(b'\n');
        Ok(Csv { schema: schema.into(), times, opening: Vec::new(), sources: Vec::new() })
    }

    fn start_series(&mut self, series: Series, columns: &[&str]) -> Result<(), String> {
        self.opening.clear();
        cell::write_label(&mut self.opening, &series.measurement());
        for value in self.schema.tag_values(series)? {
            self.opening.push(b',');
            cell::write_label(&mut self.opening, &value);
        }
        self.sources.clear();
        self.sources.resize(self.schema.fields.len(), None);
        for (source, place) in self.schema.places(columns)?.into_iter().enumerate() {
            self.sources[place] = Some(source);
        }
        Ok(())
    }

    #[inline]
    fn row(&mut self, out: &mut Vec<u8>, time: Option<Time>, values: &[Option<Value>]) -> Result<(), String> {
        out.extend_from_slice(&self.opening);
        if let Some(time) = time {
            out.push(b',');
            self.times.write(time, out);
        }
        for source in &self.sources {
            out.push(b',');
            if let Some(value) = source.and_then(|source| values[source]) {
                cell::write_value(out, value);
            }
        }
        out.push(b'\n');
        Ok(())
    }

    fn finish(self, _: &mut Vec<u8>) -> Result<(), String> {
        Ok(())
    }

    fn fork(&self) -> Option<Csv> {
        Some(self.clone())
    }
}
