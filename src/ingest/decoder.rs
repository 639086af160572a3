//! An MQTT message to readings: picks the rule, reads the payload in its form, and shapes what it holds.

use super::message::{Message, Outcome, Reading, Untimed};
use super::payload::clock::Stamp;
use super::payload::document::{Document, Item, ROOT, Span};
use super::payload::form::{self, Form};
use super::payload::layout::Layout;
use super::payload::sparkplug::{Aliases, Effects, Session};
use super::payload::{MAX_DOCUMENT_BYTES, MAX_FIELDS, MAX_READINGS, Sink, json};
use super::rules::{Contenders, Format, Match, Origin, Rule, Rules};
use crate::base::limits::TOPIC_BYTES;
use crate::table::series::Series;

const NO_VALUES: &str = "the payload holds no value to store";

/// Buffers for decoding. It remembers nothing from one message to the next, so one per thread is enough.
#[derive(Default)]
pub struct Decoder {
    document: Document,
    contenders: Contenders,
    names: Names,
}

#[derive(Default)]
struct Names {
    table: String,
    series: String,
    sensor_series: String,
    scratch: String,
}

impl Decoder {
    /// Reports what `message` gives to `report`, and returns the rule that applied (to its last line, if it is JSON
    /// with an object a line).
    pub fn decode<'r>(
        &mut self,
        rules: &'r Rules,
        aliases: &Aliases,
        message: &Message,
        mut report: impl FnMut(Outcome),
    ) -> &'r Rule {
        self.decode_into(rules, aliases, message, &mut report)
    }

    /// Whether a rule would have ignored the last message had its payload been different: had it been whole, say.
    pub(super) fn might_have_ignored(&self, rules: &Rules) -> bool {
        rules.might_ignore(&self.contenders)
    }

    fn decode_into<'r>(
        &mut self,
        rules: &'r Rules,
        aliases: &Aliases,
        message: &Message,
        report: &mut dyn FnMut(Outcome),
    ) -> &'r Rule {
        let by_topic = rules.by_topic(message.topic, &mut self.contenders);
        let mut output = Output { message, chosen: by_topic, names: &mut self.names, report, count: 0, sensor: None };
        let mut implied_deaths = Vec::new();
        if let Some(reason) = by_topic.rule.ignore.as_ref().filter(|_| self.contenders.is_empty()) {
            output.ignore(reason);
        } else if message.topic.len() > TOPIC_BYTES {
            output.reject(&format!("the topic is more than {TOPIC_BYTES} bytes"));
        } else if message.payload.len() > MAX_DOCUMENT_BYTES {
            output.reject(&format!("the payload is more than {MAX_DOCUMENT_BYTES} bytes"));
        } else if by_topic.rule.format == Format::Sparkplug {
            implied_deaths = read_sparkplug(&mut self.document, aliases, &mut output);
        } else {
            let (document, contenders) = (&mut self.document, &self.contenders);
            TextReader { rules, contenders, by_topic, document, output: &mut output }.read();
        }
        if output.count == 0 {
            output.ignore(NO_VALUES);
        }
        let rule = output.chosen.rule;
        for topic in &implied_deaths {
            self.decode_into(rules, aliases, &Message { topic, payload: &[], ..*message }, report);
        }
        rule
    }
}

/// Returns the topics of the deaths that the message implies.
fn read_sparkplug(document: &mut Document, aliases: &Aliases, output: &mut Output) -> Vec<String> {
    let Message { topic, payload, arrival, retained, permit, .. } = *output.message;
    // Checked first, since even a message that gives no reading changes the aliases.
    if let Some(permit) = permit {
        document.clear();
        let (rule, origin) = (output.chosen.rule, output.origin(Span::default()));
        let table = rule.table(origin, document, &mut output.names.table);
        if let Err(reason) = table.and_then(|table| permit.check_destination(table, rule, origin, document)) {
            output.count += 1;
            (output.report)(Outcome::Forbidden(&reason));
            return Vec::new();
        }
    }
    let read = Session { document, aliases, arrival, retained, sink: output }.read(topic, payload);
    let Effects { changes, request, implied_deaths } =
        read.inspect_err(|reason| output.reject(reason)).unwrap_or_default();
    for (key, value) in &changes {
        (output.report)(Outcome::Remember { key: key.as_bytes(), value: value.as_deref() });
    }
    if let Some((topic, payload)) = &request {
        (output.report)(Outcome::Publish { topic, payload });
    }
    implied_deaths
}

/// Reads every format but Sparkplug. The payload is parsed first, since it may decide the rule.
struct TextReader<'a, 'm, 'r> {
    rules: &'r Rules,
    contenders: &'a Contenders,
    by_topic: Match<'r>,
    document: &'a mut Document,
    output: &'a mut Output<'m, 'r>,
}

impl<'m, 'r> TextReader<'_, 'm, 'r> {
    fn read(&mut self) {
        let payload = form::trim(self.output.message.payload);
        let form = match self.by_topic.rule.format {
            _ if payload.is_empty() => return self.output.ignore("the payload is empty"),
            Format::Auto | Format::Sparkplug => Form::of(payload),
            Format::Json => Form::Json,
            Format::LineProtocol => Form::LineProtocol,
            Format::Value => Form::Text,
        };
        match form {
            Form::Json if form::is_object_per_line(payload) => {
                let lines = form::lines(payload).map(form::trim).zip(1..).filter(|(line, _)| !line.is_empty());
                for (line, number) in lines.take(MAX_READINGS + 1) {
                    if let Err(reason) = self.read_json(line) {
                        self.output.reject(&format!("line {number}: {reason}"));
                    }
                }
            }
            Form::Json => self.read_json(payload).unwrap_or_else(|reason| self.output.reject(&reason)),
            Form::LineProtocol => self.read_lines(payload).unwrap_or_else(|reason| self.output.reject(&reason)),
            Form::Text => self.read_value(payload).unwrap_or_else(|reason| self.output.reject(&reason)),
        }
    }

    fn read_json(&mut self, payload: &[u8]) -> Result<(), String> {
        let parsed =
            self.text(payload).and_then(|text| json::parse(self.document, text).map_err(|error| error.to_string()));
        let Some(rule) = self.choose_rule() else { return Ok(()) };
        match (&parsed, &rule.each) {
            (Err(_), _) if self.document.nodes.len() <= 1 => {}
            (_, Some(path)) => self.layout().read_each(path),
            (Ok(()), None) => self.layout().read(),
            (Err(_), None) => _ = self.layout().read_batch(),
        }
        parsed
    }

    fn read_value(&mut self, payload: &[u8]) -> Result<(), String> {
        let text = self.text(payload).inspect(|text| form::parse_value(self.document, text));
        let Some(rule) = self.choose_rule() else { return Ok(()) };
        let text = text?;
        if self.document.nodes[ROOT].item == Item::Text {
            form::check_value(text)?;
            if rule.format == Format::Auto {
                form::parse_pairs(self.document, text);
            }
        }
        self.layout().read();
        Ok(())
    }

    fn read_lines(&mut self, payload: &[u8]) -> Result<(), String> {
        // Only conditions need the text. The line-protocol parser finds bytes that are not UTF-8 line by line.
        self.document.clear();
        if !self.contenders.is_empty() {
            form::parse_value(self.document, &String::from_utf8_lossy(payload));
        }
        let Some(rule) = self.choose_rule() else { return Ok(()) };
        let (origin, untimed) = (self.output.origin(Span::default()), self.output.untimed());
        let table = rule.table(origin, self.document, &mut self.output.names.table)?;
        self.output.count += 1;
        match self.output.message.permit {
            None => (self.output.report)(Outcome::Lines { table, text: payload, untimed }),
            Some(permit) => match permit.check_destination(table, rule, origin, self.document) {
                Ok(()) => permit.pass_lines(origin.message.topic, table, payload, untimed, self.output.report),
                Err(reason) => (self.output.report)(Outcome::Forbidden(&reason)),
            },
        }
        Ok(())
    }

    /// On failure the document is left empty, so that no condition holds.
    fn text<'p>(&mut self, payload: &'p [u8]) -> Result<&'p str, String> {
        str::from_utf8(payload).map_err(|error| {
            self.document.clear();
            format!("the payload is binary, or not UTF-8, at byte {}", error.valid_up_to())
        })
    }

    /// Settles the rule for the parsed document. None if it is ignored.
    fn choose_rule(&mut self) -> Option<&'r Rule> {
        self.output.chosen = self.rules.by_payload(self.contenders, self.document).unwrap_or(self.by_topic);
        let rule = self.output.chosen.rule;
        if let Some(reason) = &rule.ignore {
            self.output.ignore(reason);
            return None;
        }
        Some(rule)
    }

    fn layout(&mut self) -> Layout<'_, Output<'m, 'r>> {
        let (clock, arrival) = (&self.output.chosen.rule.clock, self.output.message.arrival);
        Layout { document: self.document, clock, arrival, sink: self.output }
    }
}

/// Applies the chosen rule to each reading of a message, and reports the outcomes.
struct Output<'m, 'r> {
    message: &'m Message<'m>,
    chosen: Match<'r>,
    names: &'m mut Names,
    report: &'m mut dyn FnMut(Outcome),
    count: usize,
    sensor: Option<(&'static str, Span)>,
}

impl<'m, 'r> Output<'m, 'r> {
    fn origin<'o>(&self, key: Span) -> Origin<'o>
    where
        'm: 'o,
        'r: 'o,
    {
        Origin { message: self.message, pattern: self.chosen.pattern, key }
    }

    fn untimed(&self) -> Untimed {
        if self.message.retained {
            Untimed::Ignore("a replay of a retained message, with no time of its own")
        } else if self.chosen.rule.require_time {
            Untimed::Reject("the rule requires a time, and the reading has no usable one")
        } else {
            Untimed::UseArrival
        }
    }

    /// Counts one more outcome, and says whether it is within the limit. The first beyond it reports that.
    fn admit(&mut self) -> bool {
        self.count += 1;
        if self.count == MAX_READINGS + 1 {
            let reason = format!("the message holds more than {MAX_READINGS} readings: the rest are not read");
            (self.report)(Outcome::Rejected(&reason));
        }
        self.count <= MAX_READINGS
    }

    fn shape(&mut self, document: &mut Document, stamp: Stamp, key: Span) -> Result<(), String> {
        let (rule, origin) = (self.chosen.rule, self.origin(key));
        let time = match (stamp, self.untimed()) {
            (Stamp::At(time), _) | (Stamp::Relative(time), Untimed::UseArrival | Untimed::Reject(_)) => Some(time),
            (_, Untimed::UseArrival) => None,
            (_, Untimed::Reject(reason)) => return Err(reason.into()),
            (_, Untimed::Ignore(reason)) => {
                (self.report)(Outcome::Ignored(reason));
                return Ok(());
            }
        };
        let Names { table, series, sensor_series, scratch } = self.names;
        let table = rule.table(origin, document, table)?;
        if let Some(Err(reason)) = self.message.permit.map(|it| it.check_reading(table, rule, origin, document)) {
            (self.report)(Outcome::Forbidden(&reason));
            return Ok(());
        }
        let mut series = rule.series(origin, document, series, scratch)?;
        if let Some((name, value)) = self.sensor {
            series = add_tag(series, name, document.str(value), sensor_series)?;
        }
        rule.fields.apply(document, origin, scratch);
        let refused = remove_refused(document);
        if document.fields.len() > MAX_FIELDS {
            return Err(format!("the reading has more than {MAX_FIELDS} fields: a rule can keep some, or split it"));
        } else if !document.fields.is_empty() {
            let time_unusable = stamp == Stamp::Unusable;
            (self.report)(Outcome::Reading(Reading { table, series, time, time_unusable, document }));
        } else if refused.is_ok() {
            (self.report)(Outcome::Ignored(NO_VALUES));
        }
        refused
    }
}

impl Sink for Output<'_, '_> {
    fn reading(&mut self, document: &mut Document, stamp: Stamp, key: Span) {
        if self.admit()
            && let Err(reason) = self.shape(document, stamp, key)
        {
            (self.report)(Outcome::Rejected(&reason));
        }
        document.end_reading();
    }

    fn set_sensor(&mut self, sensor: Option<(&'static str, Span)>) {
        // A rule that makes names from the payload has said for itself what a sensor is.
        self.sensor = sensor.filter(|(_, value)| !value.is_empty() && self.chosen.rule.fields.used.is_empty());
    }

    fn ignore(&mut self, reason: &str) {
        if self.admit() {
            (self.report)(Outcome::Ignored(reason));
        }
    }

    fn reject(&mut self, reason: &str) {
        if self.admit() {
            (self.report)(Outcome::Rejected(reason));
        }
    }
}

/// A tag that the rule has given the same name keeps it.
fn add_tag<'a>(series: Series, name: &str, value: &str, text: &'a mut String) -> Result<Series<'a>, String> {
    let key = if series.tag(name).is_some() { format!("payload.{name}") } else { name.to_owned() };
    let mut tags: Vec<_> = series.tags().chain([(key.into(), value.into())]).collect();
    Series::spell(text, &series.measurement(), &mut tags)
}

/// Takes out the fields that cannot be stored, and names the first.
#[inline]
fn remove_refused(document: &mut Document) -> Result<(), String> {
    let refusal = document.fields.iter().find_map(|field| match field.item {
        Item::Refused(flaw) => Some(format!("field \"{:.80}\" {flaw}", document.str(field.name))),
        _ => None,
    });
    let Some(reason) = refusal else { return Ok(()) };
    document.fields.retain(|field| !matches!(field.item, Item::Refused(_)));
    Err(reason)
}
