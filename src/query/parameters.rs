//! A request's parameters. Each is taken by whoever understands it, and any that is left over is an error.

use super::time_text::parse_span;
use super::{QueryError, Result};

#[derive(Clone, Default)]
pub struct Parameters {
    given: Vec<(String, String)>,
    /// The names that have been asked for, to list when one is unknown.
    known: Vec<&'static str>,
}

impl Parameters {
    /// Adds those of a query string or a form.
    pub fn add_encoded(&mut self, encoded: &[u8]) {
        self.given.extend(form_urlencoded::parse(encoded).into_owned());
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.0 == name)
    }

    /// Every value of a parameter that may be repeated.
    pub fn take_all<T>(
        &mut self,
        name: &'static str,
        parse: impl Fn(&str) -> std::result::Result<T, String>,
    ) -> Result<Vec<T>> {
        self.known.push(name);
        let parse =
            |(_, text): (_, String)| parse(&text).map_err(|why| QueryError::Invalid(format!("{name}={text}: {why}")));
        self.given.extract_if(.., |given| given.0 == name).map(parse).collect()
    }

    pub fn take<T>(
        &mut self,
        name: &'static str,
        parse: impl Fn(&str) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        let mut values = self.take_all(name, parse)?;
        if values.len() > 1 {
            return Err(QueryError::Invalid(format!("{name} is given {} times; give it once", values.len())));
        }
        Ok(values.pop())
    }

    pub fn take_text(&mut self, name: &'static str) -> Result<Option<String>> {
        self.take(name, |text| Ok(text.to_owned()))
    }

    /// A parameter that is one of a few words.
    pub fn take_choice<T: Copy>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.take(name, |text| {
            let words = || choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
            let chosen = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(text));
            chosen.map(|choice| choice.1).ok_or_else(|| format!("expected one of {}", words()))
        })
    }

    /// A parameter that is true when given with no value.
    pub fn take_flag(&mut self, name: &'static str) -> Result<bool> {
        let choices = [("true", true), ("false", false), ("1", true), ("0", false), ("", true)];
        Ok(self.take_choice(name, &choices)?.unwrap_or(false))
    }

    pub fn take_count(&mut self, name: &'static str) -> Result<Option<usize>> {
        self.take(name, |text| {
            text.parse().ok().filter(|&count| count > 0).ok_or("expected a whole number above 0".into())
        })
    }

    /// A length of time above zero, in nanoseconds.
    pub fn take_duration(&mut self, name: &'static str) -> Result<Option<i64>> {
        self.take(name, parse_span)
    }

    /// Fails if a parameter was not taken.
    pub fn finish(self) -> Result<()> {
        let Some((name, _)) = self.given.first() else { return Ok(()) };
        let known = if self.known.is_empty() { "none".into() } else { self.known.join(", ") };
        Err(QueryError::Invalid(format!("unknown parameter {name:?}; this request takes {known}")))
    }
}
