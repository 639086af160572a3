//! Results as line protocol, which imports back exactly.

use super::spelling::{self, PRECISION_COMMENT};
use super::{Format, Times, UNITS};
use crate::base::time::{Time, from_epoch_number};
use crate::base::value::Value;
use crate::table::series::Series;

#[derive(Clone)]
pub struct LineProtocol {
    /// The names are tried first, so that one which cannot be spelled is refused before anything is sent.
    is_rehearsing: bool,
    /// In nanoseconds.
    unit: i64,
    /// Of the current series: whether it has stated the unit, what its lines start with, and each column's `name=`.
    has_stated_unit: bool,
    opening: Vec<u8>,
    names: Vec<Vec<u8>>,
    failure: Option<String>,
}

impl LineProtocol {
    pub fn new(times: Times) -> LineProtocol {
        let unit = if let Times::Epoch(unit) = times { unit } else { 1 };
        let (opening, names) = (Vec::new(), Vec::new());
        LineProtocol { is_rehearsing: true, unit, has_stated_unit: false, opening, names, failure: None }
    }

    fn spell_series(&mut self, series: Series, columns: &[&str]) -> Result<(), String> {
        self.has_stated_unit = false;
        self.opening.clear();
        self.names.iter_mut().for_each(Vec::clear);
        self.names.resize_with(columns.len(), Vec::new);
        spelling::measurement(&mut self.opening, &series.measurement())?;
        series.tags().try_for_each(|(key, value)| spelling::tag(&mut self.opening, &key, &value))?;
        self.names.iter_mut().zip(columns).try_for_each(|(name, column)| spelling::field_name(name, column))
    }

    /// A reader that has to guess the unit is right about most times. Before the first that would mislead it, a
    /// comment tells it.
    #[cold]
    fn state_unit(&mut self, out: &mut Vec<u8>) {
        let name = UNITS.iter().find(|(_, unit)| *unit == self.unit).map_or("ns", |(name, _)| name);
        out.extend_from_slice(format!("{PRECISION_COMMENT}{name}\n").as_bytes());
        self.has_stated_unit = true;
    }

    #[cold]
    fn fail(&mut self, reason: String) {
        self.failure.get_or_insert(format!("{reason}; the other formats can"));
    }
}

impl Format for LineProtocol {
    fn content_type(&self) -> &'static str {
        "text/plain; charset=utf-8"
    }

    fn is_rehearsing(&self) -> bool {
        self.is_rehearsing
    }

    fn wants_rows(&self) -> bool {
        !self.is_rehearsing
    }

    fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    fn series_alone(&mut self, out: &mut Vec<u8>, series: Series) {
        self.start_series(out, series, &[]);
        if !self.is_rehearsing {
            out.extend_from_slice(&self.opening);
            out.push(b'\n');
        }
    }

    fn start_series(&mut self, _: &mut Vec<u8>, series: Series, columns: &[&str]) {
        self.spell_series(series, columns).unwrap_or_else(|reason| self.fail(reason));
    }

    fn row(&mut self, out: &mut Vec<u8>, time: Time, values: &[Option<Value>]) {
        // An empty bucket has no line.
        if self.is_rehearsing || values.iter().all(Option::is_none) {
            return;
        }
        let number = time.div_euclid(self.unit);
        if !self.has_stated_unit && Some(from_epoch_number(number)) != number.checked_mul(self.unit) {
            self.state_unit(out);
        }
        out.extend_from_slice(&self.opening);
        let mut separator = b' ';
        for (name, value) in self.names.iter().zip(values) {
            let Some(value) = *value else { continue };
            out.push(std::mem::replace(&mut separator, b','));
            out.extend_from_slice(name);
            if let Err(reason) = spelling::value(out, value) {
                return self.fail(reason);
            }
        }
        out.push(b' ');
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        out.push(b'\n');
    }

    fn finish(&mut self, _: &mut Vec<u8>) {
        self.is_rehearsing = false;
    }

    fn fork(&self) -> Option<Box<dyn Format>> {
        Some(Box::new(self.clone()))
    }
}
