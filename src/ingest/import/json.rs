//! JSON Lines. An object with a measurement and `fields`, as Saltern and Telegraf write, is taken as it is. Any other
//! is flattened as an MQTT payload would be.

use std::io::{BufRead, Read};

use anyhow::{Result, bail};
use jiter::{Jiter, Peek};

use super::draft::Draft;
use super::source::Source;
use super::times::Times;
use super::{NO_MEASUREMENT, NOT_UTF8, Options, Sink};
use crate::base::value::Value;
use crate::ingest::payload::clock::{may_mean_time, means_time};
use crate::ingest::payload::document::{Document, Item, Node, ROOT};
use crate::ingest::payload::{MAX_DOCUMENT_BYTES, json};
use crate::query::format::plain_value;

const NOT_LINES: &str = "JSON is imported with one object on each line; `jq -c '.[]'` makes that of an array";

pub fn read(mut source: Source, options: &Options, sink: &mut impl Sink) -> Result<()> {
    let first_line = source.start.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    if let [b'[', ..] | [.., b'{' | b'[' | b','] = first_line.trim_ascii() {
        bail!(NOT_LINES);
    }
    sink.explain("form", "JSON Lines");
    let measurement = source.measurement.take();
    let mut row = Row { options, measurement, draft: Draft::default(), time: String::new(), name: String::new() };
    let (mut text, mut bytes) = (source.into_text(), Vec::new());
    let (mut times, mut document) = (Times::new(options), Document::default());
    for line in 1.. {
        bytes.clear();
        match text.by_ref().take(MAX_DOCUMENT_BYTES as u64).read_until(b'\n', &mut bytes)? {
            0 => break,
            MAX_DOCUMENT_BYTES => bail!("line {line} is more than {MAX_DOCUMENT_BYTES} bytes; {NOT_LINES}"),
            _ if bytes.trim_ascii().is_empty() => continue,
            _ => {}
        }
        let read = match row.read_labelled(&bytes) {
            Some(read) => read,
            None if row.measurement.is_none() => bail!(NO_MEASUREMENT),
            None => row.read_flat(&bytes, &mut document),
        };
        if read.is_ok() {
            times.settle(&row.time, line, sink)?;
        }
        match read.and_then(|()| times.read(&row.time, &row.draft.series)) {
            Ok(time) => row.draft.reading(line, options.table(), time).map_or(Ok(()), |it| sink.reading(it))?,
            Err(reason) => sink.bad_row(line, &reason),
        }
    }
    Ok(())
}

struct Row<'a> {
    options: &'a Options,
    measurement: Option<String>,
    draft: Draft,
    /// As it is written.
    time: String,
    /// Of the member whose value is being read.
    name: String,
}

impl Row<'_> {
    /// `None` if the line has another shape.
    fn read_labelled(&mut self, line: &[u8]) -> Option<Result<(), String>> {
        self.draft.clear();
        self.time.clear();
        let (mut jiter, mut outcome) = (Jiter::new(line), Ok(()));
        let (mut has_name, mut has_fields) = (false, false);
        let mut next = jiter.next_object().ok()?;
        while let Some(key) = next {
            let read = match key {
                "measurement" | "name" if !std::mem::replace(&mut has_name, true) => {
                    let own = jiter.next_str().ok()?;
                    self.draft.name(self.options.measurement.as_deref().unwrap_or(own), self.options)
                }
                "time" | "timestamp" => {
                    self.time.push_str(match jiter.peek().ok()? {
                        Peek::String => jiter.known_str().ok()?,
                        _ => str::from_utf8(jiter.next_number_bytes().ok()?).ok()?,
                    });
                    Ok(())
                }
                "tags" => self.read_members(&mut jiter, |draft, key, value| match value {
                    Value::Text(value) => draft.tag(key, value),
                    _ => Err(format!("the value of tag {key:?} is not text")),
                })?,
                "fields" if !std::mem::replace(&mut has_fields, true) => self.read_members(&mut jiter, Draft::field)?,
                _ => return None,
            };
            outcome = outcome.and(read);
            next = jiter.next_key().ok()?;
        }
        (has_name && has_fields && jiter.finish().is_ok()).then_some(outcome)
    }

    /// Reads an object of plain values. A number's spelling gives its type, as it does when Saltern writes one.
    fn read_members(
        &mut self,
        jiter: &mut Jiter,
        add: impl Fn(&mut Draft, &str, Value) -> Result<(), String>,
    ) -> Option<Result<(), String>> {
        let (mut next, mut outcome) = (jiter.next_object().ok()?, Ok(()));
        while let Some(key) = next {
            key.clone_into(&mut self.name);
            let value = match jiter.peek().ok()? {
                Peek::Null => jiter.known_null().ok().map(|()| None)?,
                Peek::String => Some(Value::Text(jiter.known_str().ok()?)),
                peek @ (Peek::True | Peek::False) => Some(Value::Bool(jiter.known_bool(peek).ok()?)),
                _ => Some(plain_value(str::from_utf8(jiter.next_number_bytes().ok()?).ok()?)?),
            };
            if let Some(value) = value.filter(|_| !self.options.skip.contains(&self.name)) {
                outcome = outcome.and(add(&mut self.draft, &self.name, value));
            }
            next = jiter.next_key().ok()?;
        }
        Some(outcome)
    }

    fn read_flat(&mut self, line: &[u8], document: &mut Document) -> Result<(), String> {
        json::parse(document, str::from_utf8(line).map_err(|_| NOT_UTF8)?).map_err(|error| error.to_string())?;
        if document.nodes[ROOT].item != Item::Object {
            return Err("the line is not a JSON object".into());
        }
        document.gather(ROOT, ROOT..document.end(ROOT));
        self.take_time(document)?;
        let (options, draft) = (self.options, &mut self.draft);
        draft.clear();
        draft.name(self.measurement.as_deref().unwrap_or_default(), options)?;
        for field in &document.fields {
            let (name, text) = (document.str(field.name), document.str(field.text));
            let is_among = |names: &[String]| names.iter().any(|it| it == name);
            match field.item {
                _ if is_among(&options.skip) || options.missing.iter().any(|mark| mark == text) => {}
                Item::Refused(flaw) => return Err(format!("\"{name:.80}\" {flaw}")),
                _ if is_among(&options.tags) => draft.tag(name, text)?,
                _ if is_among(&options.text) => draft.field(name, Value::Text(text))?,
                _ => document.value(field).map_or(Ok(()), |value| draft.field(name, value))?,
            }
        }
        Ok(())
    }

    /// Moves the time out of the document's fields.
    fn take_time(&mut self, document: &mut Document) -> Result<(), String> {
        self.time.clear();
        let mut take = |is_wanted: &dyn Fn(&str) -> bool| {
            let position = document.fields.iter().position(|field: &Node| is_wanted(document.str(field.name)))?;
            let field = document.fields.remove(position);
            self.time.extend([if self.time.is_empty() { "" } else { " " }, document.str(field.text).trim()]);
            Some(())
        };
        if self.options.time.is_empty() {
            let found = take(&means_time).or_else(|| take(&may_mean_time));
            return found.ok_or_else(|| "the object has no time; if it has one, name it with --time".into());
        }
        let mut names = self.options.time.iter();
        names.try_for_each(|name| take(&|it| it == name).ok_or_else(|| format!("the object has no {name:?}")))
    }
}
