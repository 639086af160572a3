//! A reading in the making, in buffers that serve one row after another.

use super::{Options, Reading};
use crate::base::time::Time;
use crate::base::value::Value;
use crate::query::format::spelling;

#[derive(Default)]
pub struct Draft {
    pub series: Vec<u8>,
    /// Each field follows a comma, even the first.
    fields: Vec<u8>,
}

impl Draft {
    pub fn clear(&mut self) {
        self.series.clear();
        self.fields.clear();
    }

    /// Puts the measurement before the tags, some of which may have come already, and adds the fixed ones.
    pub fn name(&mut self, measurement: &str, options: &Options) -> Result<(), String> {
        let tags_len = self.series.len();
        spelling::measurement(&mut self.series, measurement)?;
        self.series.rotate_left(tags_len);
        options.fixed_tags().try_for_each(|(key, value)| self.tag(key, value))
    }

    /// A tag without a value is left out.
    pub fn tag(&mut self, key: &str, value: &str) -> Result<(), String> {
        if value.is_empty() { Ok(()) } else { spelling::tag(&mut self.series, key, value) }
    }

    pub fn field(&mut self, name: &str, value: Value) -> Result<(), String> {
        self.fields.push(b',');
        spelling::field_name(&mut self.fields, name)?;
        spelling::value(&mut self.fields, value)
    }

    /// As [`Draft::field`], with a name that [`spelling::field_name`] has written.
    #[inline]
    pub fn spelled_field(&mut self, name: &[u8], value: Value) -> Result<(), String> {
        self.fields.push(b',');
        self.fields.extend_from_slice(name);
        spelling::value(&mut self.fields, value)
    }

    /// A row without any value is no reading, and no mistake either.
    pub fn reading<'a>(&'a self, line: u64, table: &'a str, time: Time) -> Option<Reading<'a>> {
        Some(Reading { line, table, series: &self.series, fields: self.fields.get(1..)?, time })
    }
}
