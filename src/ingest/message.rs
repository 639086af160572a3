//! What goes into the MQTT decoder, and what comes out.

use std::fmt;

use super::Permit;
use super::payload::document::Document;
use crate::base::time::{Time, to_rfc3339};
use crate::base::value::Value;
use crate::table::series::Series;

#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a> {
    pub topic: &'a str,
    pub payload: &'a [u8],
    /// The publisher's user name and client id, which only the broker that it connected to knows.
    pub user: Option<&'a str>,
    pub client_id: Option<&'a str>,
    /// `None` if the publisher may write anything.
    pub permit: Option<&'a Permit>,
    /// Whether this is a broker's replay of a retained message, not merely one published with the flag set.
    pub retained: bool,
    pub arrival: Time,
}

/// One thing that a message gave. Every message gives at least one of the first five.
pub enum Outcome<'a> {
    Reading(Reading<'a>),
    /// Line protocol, still to be parsed. Its last line has no newline.
    Lines {
        table: &'a str,
        text: &'a [u8],
        untimed: Untimed,
    },
    /// Not a reading, and no mistake. The payload may hold secrets and is not to be kept.
    Ignored(&'a str),
    /// The message, or a part of it, could not be stored.
    Rejected(&'a str),
    /// The publisher's permit does not allow the message, or a part of it.
    Forbidden(&'a str),
    /// An entry of the Sparkplug aliases to set, or with no value to delete, in the same commit as the readings.
    Remember {
        key: &'a [u8],
        value: Option<&'a [u8]>,
    },
    /// A Sparkplug rebirth request, to be sent to the message's broker at QoS 0, not retained.
    Publish {
        topic: &'a str,
        payload: &'a [u8],
    },
}

/// What becomes of a reading that has no usable time of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untimed {
    UseArrival,
    Ignore(&'static str),
    Reject(&'static str),
}

pub struct Reading<'a> {
    pub table: &'a str,
    pub series: Series<'a>,
    /// None means the time of arrival.
    pub time: Option<Time>,
    /// Whether the device gave a time that could not be used.
    pub time_unusable: bool,
    pub(super) document: &'a Document,
}

impl<'a> Reading<'a> {
    /// At least one field, in the payload's order. If a name comes twice, the later value is the one that counts.
    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + Clone + use<'a> {
        let document = self.document;
        document.fields.iter().filter_map(move |field| Some((document.str(field.name), document.value(field)?)))
    }
}

/// One line, for people: a reading is `table series time field=value...`, with line protocol's `i` and `u` on integers.
impl fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Outcome::Reading(reading) => reading.fmt(f),
            Outcome::Lines { table, untimed, .. } => match untimed {
                Untimed::UseArrival => write!(f, "line protocol for {table}"),
                Untimed::Ignore(_) => write!(f, "line protocol for {table}, ignoring lines without a time"),
                Untimed::Reject(_) => write!(f, "line protocol for {table}, rejecting lines without a time"),
            },
            Outcome::Ignored(reason) => write!(f, "ignored: {reason}"),
            Outcome::Rejected(reason) | Outcome::Forbidden(reason) => write!(f, "rejected: {reason}"),
            Outcome::Remember { key, value: Some(_) } => write!(f, "remember {}", key.escape_ascii()),
            Outcome::Remember { key, value: None } => write!(f, "forget {}", key.escape_ascii()),
            Outcome::Publish { topic, .. } => write!(f, "publish {topic}"),
        }
    }
}

impl fmt::Display for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let arrival = if self.time_unusable { "arrival(unusable time)" } else { "arrival" };
        write!(f, "{} {} {}", self.table, self.series.0, self.time.map_or(arrival.into(), to_rfc3339))?;
        self.fields().try_for_each(|(name, value)| match value {
            Value::Float(float) => write!(f, " {name}={float}"),
            Value::Int(int) => write!(f, " {name}={int}i"),
            Value::Uint(uint) => write!(f, " {name}={uint}u"),
            Value::Bool(flag) => write!(f, " {name}={flag}"),
            Value::Text(text) => write!(f, " {name}={text:?}"),
            Value::Bytes(bytes) => write!(f, " {name}=b\"{}\"", bytes.escape_ascii()),
        })
    }
}
