//! Rowkey templates, such as `{salt:instance}|{time:%Y%m%d%H%M%S}|{instance}`, and the rows that they make of readings.
//!
//! A key can be read back in only one way: salts and times have a fixed width, and a name never holds a separator that
//! stands beside it. Stored rowkeys have this spelling and this hash, so neither can ever change.

mod moment;
mod parse;
mod seats;
#[cfg(test)]
mod tests;
mod window;
mod writer;

use std::borrow::Cow;
use std::fmt::{self, Write};

use chrono_tz::Tz;
use xxhash_rust::xxh3::xxh3_64;

use super::series::Series;
use crate::base::time::Time;
use crate::store::{RowkeyTemplate, Schema};
use moment::Moment;
pub use seats::Lease;
pub(super) use writer::shared_row_warning;
pub use writer::{FAMILIES, Fields, Templated, TemplatedWriter, When};

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Literal(String),
    Time(Moment),
    Measurement,
    Series,
    Field,
    Tag(String),
}

/// The shape of a rowkey, as a schema file spells it.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    text: String,
    /// The indexes of the parts that the salt is made from, if there is one. It comes before them all.
    salt: Vec<usize>,
    parts: Vec<Part>,
    /// What is escaped in a name.
    separators: Vec<char>,
}

/// All that decides a table's rowkeys.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pattern: Pattern,
    salt_buckets: u16,
    zone: Tz,
}

impl Pattern {
    fn is_salted(&self) -> bool {
        !self.salt.is_empty()
    }

    /// Whether each field of a reading has a row of its own.
    fn has_field(&self) -> bool {
        self.parts.contains(&Part::Field)
    }

    fn has_tag(&self, key: &str) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Tag(tag) if tag == key) || *part == Part::Series)
    }

    fn has_local_time(&self) -> bool {
        self.moments().any(|moment| matches!(moment, Moment::Formatted(_)))
    }

    /// For how long the key of a series stays the same. `None` if it comes again, or never changes.
    fn resolution(&self) -> Option<i64> {
        moment::resolution(self.moments())
    }

    fn moments(&self) -> impl Iterator<Item = &Moment> + Clone {
        self.parts.iter().filter_map(|part| if let Part::Time(moment) = part { Some(moment) } else { None })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.pattern.text)?;
        if self.pattern.is_salted() {
            write!(out, ", {} salts", self.salt_buckets)?;
        }
        if self.pattern.has_local_time() { write!(out, ", in {}", self.zone) } else { Ok(()) }
    }
}

impl Template {
    /// A setting that the pattern does not use is not kept, so that changing it changes no template.
    pub fn new(pattern: Pattern, salt_buckets: u16, zone: Tz) -> Template {
        let salt_buckets = if pattern.is_salted() { salt_buckets } else { 1 };
        Template { salt_buckets, zone: if pattern.has_local_time() { zone } else { Tz::UTC }, pattern }
    }

    pub fn of(schema: &Schema) -> Option<Template> {
        let RowkeyTemplate { pattern, salt_buckets, time_zone } = schema.rowkey.as_ref()?;
        Some(Template::new(pattern.parse().ok()?, *salt_buckets, time_zone.parse().ok()?))
    }

    pub fn stored(self) -> RowkeyTemplate {
        let (pattern, time_zone) = (self.pattern.text, self.zone.name().into());
        RowkeyTemplate { pattern, salt_buckets: self.salt_buckets, time_zone }
    }

    pub fn rowkey(&self, series: Series, field: &str, time: Time) -> Result<String, String> {
        if time < 0 {
            return Err("the time is before 1970, which a table with a rowkey template cannot hold".into());
        }
        let Pattern { text, salt, parts, .. } = &self.pattern;
        let mut key = if salt.is_empty() { String::new() } else { self.salt(0) };
        let mut bounds = vec![key.len()];
        for part in parts {
            match part {
                Part::Literal(literal) => key.push_str(literal),
                Part::Time(moment) => moment.write(time, self.zone, &mut key),
                Part::Measurement => self.write_name(series.measurement(), &mut key),
                Part::Series => self.write_name(series.0.into(), &mut key),
                Part::Field => self.write_name(field.into(), &mut key),
                Part::Tag(tag) => {
                    let lacking = || format!("the reading has no tag {tag:?}, which the rowkey {text} needs");
                    self.write_name(series.tag(tag).ok_or_else(lacking)?, &mut key);
                }
            }
            bounds.push(key.len());
        }
        if !salt.is_empty() {
            let sources: Vec<&str> = salt.iter().map(|&part| &key[bounds[part]..bounds[part + 1]]).collect();
            let bucket = xxh3_64(sources.join("|").as_bytes()) % u64::from(self.salt_buckets);
            key.replace_range(..bounds[0], &self.salt(bucket as u16));
        }
        Ok(key)
    }

    fn salt(&self, bucket: u16) -> String {
        format!("{bucket:0digits$}", digits = if self.salt_buckets > 100 { 3 } else { 2 })
    }

    fn write_name(&self, name: Cow<str>, key: &mut String) {
        for letter in name.chars() {
            if letter == '%' || self.pattern.separators.contains(&letter) {
                _ = write!(key, "%{:02X}", u32::from(letter));
            } else {
                key.push(letter);
            }
        }
    }

    /// The keys that give each salt a region.
    pub fn split_keys(&self) -> Vec<Vec<u8>> {
        (1..self.salt_buckets).map(|bucket| self.salt(bucket).into_bytes()).collect()
    }

    /// The ways in which different readings would share a row, if those of a series are `interval` apart or more.
    pub fn risks(&self, interval: i64) -> Vec<String> {
        let mut risks = Vec::new();
        if !self.pattern.parts.iter().any(|part| matches!(part, Part::Tag(_) | Part::Series)) {
            risks.push("names no tag, so different devices share a row".into());
        }
        match self.pattern.resolution() {
            None => {
                risks.push("has no time, or one that comes again, so readings of different times share a row".into())
            }
            Some(resolution) if resolution > interval => {
                let span = moment::name_of(resolution);
                risks.push(format!("changes once a {span}, so readings within one {span} share a row; if they never come so often, set interval"));
            }
            Some(_) if self.pattern.has_local_time() && moment::repeats_an_hour(self.zone) => {
                risks
                    .push(format!("is in {}, where the readings of an hour share rows when clocks go back", self.zone));
            }
            Some(_) => {}
        }
        risks
    }
}
