//! What an MQTT message would become under some rules. Nothing is stored, and no Sparkplug birth is known.

use serde::Serialize;

use super::decoder::Decoder;
use super::line::Point;
use super::message::{Message, Outcome, Untimed};
use super::payload::sparkplug::Aliases;
use super::rules::Rules;
use crate::base::limits::MIB;
use crate::base::time::{Time, to_rfc3339};
use crate::base::value::Value;

#[derive(Serialize)]
pub struct Explanation {
    pub rule: String,
    pub outcomes: Vec<Explained>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Explained {
    Reading {
        table: String,
        series: String,
        #[serde(serialize_with = "rfc3339")]
        time: Time,
        time_source: &'static str,
        fields: Vec<ExplainedField>,
    },
    Ignored {
        reason: String,
    },
    Rejected {
        reason: String,
    },
    Publishes {
        topic: String,
    },
}

#[derive(Serialize)]
pub struct ExplainedField {
    pub name: String,
    /// As people read it, with text in quotes.
    pub value: String,
    pub kind: &'static str,
}

fn rfc3339<S: serde::Serializer>(time: &Time, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&to_rfc3339(*time))
}

impl Explanation {
    pub fn of(message: &Message, rules: &Rules) -> Explanation {
        let mut draft = Draft { arrival: message.arrival, outcomes: Vec::new(), fields: Vec::new() };
        let rule = Decoder::default().decode(rules, &Aliases::new(16 * MIB), message, |outcome| draft.add(outcome));
        Explanation { rule: rule.name().to_owned(), outcomes: draft.outcomes }
    }
}

impl super::Ingest {
    /// Under the rules in force.
    pub fn explain(&self, message: &Message) -> Explanation {
        Explanation::of(message, &self.rules())
    }
}

struct Draft {
    arrival: Time,
    outcomes: Vec<Explained>,
    /// Of the reading that comes next.
    fields: Vec<ExplainedField>,
}

impl Draft {
    fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Reading(reading) => {
                reading.fields().for_each(|(name, value)| self.field(name, value));
                self.reading(reading.table, reading.series.0, reading.time, reading.time_unusable);
            }
            Outcome::Lines { table, text, untimed } => Point::read_all(text, self, Draft::field, |draft, point| {
                match (point, untimed) {
                    (Ok(Point { time: None, .. }), Untimed::Ignore(reason)) => draft.add(Outcome::Ignored(reason)),
                    (Ok(Point { time: None, .. }), Untimed::Reject(reason)) => draft.add(Outcome::Rejected(reason)),
                    (Ok(Point { series, time }), _) => draft.reading(table, &series, time, false),
                    (Err(reason), _) => draft.add(Outcome::Rejected(&reason)),
                }
                draft.fields.clear();
            }),
            Outcome::Ignored(reason) => self.outcomes.push(Explained::Ignored { reason: reason.into() }),
            Outcome::Rejected(reason) | Outcome::Forbidden(reason) => {
                self.outcomes.push(Explained::Rejected { reason: reason.into() })
            }
            Outcome::Publish { topic, .. } => self.outcomes.push(Explained::Publishes { topic: topic.into() }),
            Outcome::Remember { .. } => {}
        }
    }

    fn field(&mut self, name: &str, value: Value) {
        let (value, kind) = match value {
            Value::Float(float) => (float.to_string(), "float"),
            Value::Int(int) => (int.to_string(), "integer"),
            Value::Uint(uint) => (uint.to_string(), "unsigned"),
            Value::Bool(flag) => (flag.to_string(), "boolean"),
            Value::Text(text) => (format!("{text:?}"), "text"),
            Value::Bytes(bytes) => (bytes.escape_ascii().to_string(), "bytes"),
        };
        self.fields.push(ExplainedField { name: name.to_owned(), value, kind });
    }

    fn reading(&mut self, table: &str, series: &str, time: Option<Time>, time_unusable: bool) {
        let time_source = match time {
            Some(_) => "the device's own",
            None if time_unusable => "arrival, since the device's time is not usable",
            None => "arrival",
        };
        let (time, fields) = (time.unwrap_or(self.arrival), std::mem::take(&mut self.fields));
        self.outcomes.push(Explained::Reading {
            table: table.into(),
            series: series.into(),
            time,
            time_source,
            fields,
        });
    }
}
