//! Turns the metrics of one Sparkplug payload into named, typed and dated values.

use prost::Message;

use super::aliases::Birth;
use super::wire::{self, Metric, MetricValue, Payload};
use crate::base::time::{MILLISECOND, Time};
use crate::ingest::payload::clock::Stamp;
use crate::ingest::payload::document::{Document, Flaw, Item, Node, Span};
use crate::ingest::payload::{MAX_DEPTH, MAX_NAME_BYTES, MAX_NODES, MAX_TEXT_BYTES, Sink};

const SESSION: &str = "bdSeq";
const CONTROLS: [&str; 2] = ["Node Control/", "Device Control/"];

/// Why a metric gives no value.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("a Sparkplug metric is damaged: {0}")]
    Damaged(#[from] prost::DecodeError),
    #[error("a Sparkplug metric has neither a name nor an alias")]
    Nameless,
    #[error("Sparkplug alias {0} is in no birth that was seen")]
    UnknownAlias(u64),
    #[error("Sparkplug metric {0:?} is an integer whose type is in no birth that was seen")]
    UnknownType(String),
    #[error("historical Sparkplug metric {0:?} has no usable time of its own")]
    UndatedHistory(String),
    #[error("a Sparkplug metric {0}")]
    Flawed(Flaw),
    #[error("the Sparkplug payload has more than {MAX_NODES} metrics, or they are too long in all")]
    TooLarge,
}

/// What a template's members take from it.
#[derive(Clone, Copy, Default)]
struct Parent<'a> {
    name: &'a str,
    timestamp: Option<u64>,
    is_historical: bool,
    depth: usize,
}

pub(super) struct Metrics<'a> {
    document: &'a mut Document,
    /// The birth that names these metrics, unless they are one.
    known: Option<&'a Birth>,
    arrival: Time,
    sent: Option<u64>,
    values: Vec<(Stamp, Node)>,
    /// What the payload declares, which matters if it is a birth or a death.
    pub declared: Birth,
    /// Whether a birth would have made more of it readable.
    pub needs_birth: bool,
    first_fault: Option<Fault>,
    faults: usize,
    unread: usize,
}

impl<'a> Metrics<'a> {
    pub fn read(document: &'a mut Document, payload: &Payload, known: Option<&'a Birth>, arrival: Time) -> Metrics<'a> {
        document.clear();
        let mut metrics = Metrics {
            document,
            known,
            arrival,
            sent: payload.timestamp,
            values: Vec::new(),
            declared: Birth::default(),
            needs_birth: false,
            first_fault: None,
            faults: 0,
            unread: 0,
        };
        metrics.add_all(&payload.metrics, Parent::default());
        metrics.document.keep_text();
        metrics
    }

    /// Hands over one reading for each distinct time, and accounts for the metrics that gave none.
    pub fn deliver(&mut self, sink: &mut impl Sink) {
        // The sort is stable, so of two values for one metric and time the later still wins.
        self.values.sort_by_key(|(stamp, _)| *stamp);
        for reading in self.values.chunk_by(|a, b| a.0 == b.0) {
            self.document.fields.extend(reading.iter().map(|(_, field)| field));
            sink.reading(self.document, reading[0].0, Span::default());
        }
        match (&self.first_fault, self.faults) {
            (None, _) => {}
            (Some(fault), 1) => sink.reject(&fault.to_string()),
            (Some(fault), faults) => sink.reject(&format!("{fault}, and {} more cannot be read", faults - 1)),
        }
        if self.unread > 0 {
            sink.ignore("Sparkplug data sets, arrays, bytes and files are not stored");
        }
    }

    fn add_all(&mut self, encoded: &[Vec<u8>], parent: Parent) {
        for metric in encoded {
            if let Err(fault) = self.add(metric, parent) {
                self.needs_birth |= matches!(fault, Fault::UnknownAlias(_) | Fault::UnknownType(_));
                self.faults += 1;
                self.first_fault.get_or_insert(fault);
            }
        }
    }

    fn add(&mut self, encoded: &[u8], parent: Parent) -> Result<(), Fault> {
        if self.values.len().max(self.declared.names.len()) == MAX_NODES || self.document.is_full() {
            return Err(Fault::TooLarge);
        }
        let metric = Metric::decode(encoded)?;
        let name = self.name(&metric, parent)?;
        self.declare(&metric, &name);
        let is_bookkeeping = name == SESSION || CONTROLS.iter().any(|control| name.starts_with(control));
        let Some(value) = metric.value.filter(|_| !(is_bookkeeping || metric.is_null || metric.is_transient)) else {
            return Ok(());
        };
        let own = Parent {
            name: &name,
            timestamp: metric.timestamp.or(parent.timestamp),
            is_historical: metric.is_historical || parent.is_historical,
            depth: parent.depth + 1,
        };
        let datatype = metric.datatype.filter(|&datatype| datatype != 0);
        let mut text = Span::default();
        let item = match value {
            MetricValue::Int(bits) => self.integer(bits.into(), datatype, &name)?,
            MetricValue::Long(bits) => self.integer(bits, datatype, &name)?,
            MetricValue::Float(float) => Item::Float(float.into()),
            MetricValue::Double(float) => Item::Float(float),
            MetricValue::Boolean(flag) => Item::Bool(flag),
            MetricValue::Text(string) if string.len() > MAX_TEXT_BYTES => Item::Refused(Flaw::LongText),
            MetricValue::Text(string) => {
                text = self.document.add(&string);
                Item::Text
            }
            MetricValue::Bytes(_) | MetricValue::DataSet(_) => {
                self.unread += 1;
                Item::Missing
            }
            MetricValue::Template(template) if template.is_definition => Item::Missing,
            MetricValue::Template(_) if own.depth == MAX_DEPTH => Item::Refused(Flaw::TooDeep),
            MetricValue::Template(instance) => {
                self.add_all(&instance.metrics, own);
                Item::Missing
            }
        };
        if item != Item::Missing && !matches!(item, Item::Float(float) if !float.is_finite()) {
            let stamp = self.stamp(own)?;
            self.values.push((stamp, Node::leaf(self.document.add(&name), text, item)));
        }
        Ok(())
    }

    /// A metric's whole name: a template's members are `template/member`.
    fn name(&self, metric: &Metric, parent: Parent) -> Result<String, Fault> {
        let name = match (metric.name.as_deref().filter(|name| !name.is_empty()), metric.alias) {
            (Some(name), _) if parent.depth > 0 => format!("{}/{name}", parent.name),
            (Some(name), _) => name.to_owned(),
            (None, Some(alias)) => {
                self.known.and_then(|birth| birth.names.get(&alias)).ok_or(Fault::UnknownAlias(alias))?.clone()
            }
            (None, None) => return Err(Fault::Nameless),
        };
        if name.len() > MAX_NAME_BYTES { Err(Fault::Flawed(Flaw::LongName)) } else { Ok(name) }
    }

    fn declare(&mut self, metric: &Metric, name: &str) {
        if metric.name.is_none() {
            return;
        }
        if let Some(alias) = metric.alias {
            self.declared.names.insert(alias, name.to_owned());
        }
        if let Some(datatype @ (wire::INT8..=wire::UINT64 | wire::DATE_TIME)) = metric.datatype {
            self.declared.datatypes.insert(name.to_owned(), datatype);
        }
        match metric.value {
            Some(MetricValue::Long(session)) if name == SESSION => self.declared.session = Some(session),
            Some(MetricValue::Int(session)) if name == SESSION => self.declared.session = Some(session.into()),
            _ => {}
        }
    }

    /// Signed integers travel as two's complement, and encoders differ on how far they extend the sign.
    fn integer(&self, bits: u64, datatype: Option<u32>, name: &str) -> Result<Item, Fault> {
        match datatype.or_else(|| self.known?.datatypes.get(name).copied()) {
            Some(wire::INT8) => Ok(Item::Int((bits as i8).into())),
            Some(wire::INT16) => Ok(Item::Int((bits as i16).into())),
            Some(wire::INT32) => Ok(Item::Int((bits as i32).into())),
            Some(wire::INT64 | wire::DATE_TIME) => Ok(Item::Int(bits as i64)),
            Some(_) => Ok(Item::Uint(bits)),
            None => Err(Fault::UnknownType(name.to_owned())),
        }
    }

    /// History must never be dated now, by the payload or by arrival: it would become the latest value.
    fn stamp(&self, metric: Parent) -> Result<Stamp, Fault> {
        let judge = |millis: u64| {
            Stamp::judge(Time::try_from(millis).ok().and_then(|millis| millis.checked_mul(MILLISECOND)), self.arrival)
        };
        match metric.timestamp.map(judge) {
            Some(Stamp::At(time)) => Ok(Stamp::At(time)),
            _ if metric.is_historical => Err(Fault::UndatedHistory(metric.name.to_owned())),
            own => Ok(own.or(self.sent.map(judge)).unwrap_or(Stamp::Absent)),
        }
    }
}
