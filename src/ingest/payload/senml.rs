//! SenML in JSON (RFC 8428): an array of records, whose base name, time, value and sum hold until they are replaced.

use super::Sink;
use super::clock::{self, Stamp};
use super::document::{Document, Item, Node, ROOT, Span};
use crate::base::time::{SECOND, Time};

/// Smaller times are relative to now.
const FIRST_ABSOLUTE_TIME: Time = (1 << 28) * SECOND;

/// Whether the top-level array has SenML's labels for both a name and a value.
pub fn is_pack(document: &Document) -> bool {
    let labelled = |labels: &'static [&str]| {
        let members = document.children(ROOT).flat_map(|record| labels.iter().map(move |label| (record, label)));
        members.filter_map(|(record, label)| document.child(record, label))
    };
    labelled(&["bn", "n"]).any(|name| document.nodes[name].item == Item::Text)
        && labelled(&["v", "vs", "vb", "vd", "s"]).next().is_some()
}

/// Makes one reading of each run of records that share a time.
pub fn read(document: &mut Document, arrival: Time, sink: &mut impl Sink) {
    if has_mandatory_extension(document) {
        return sink
            .reject("the SenML pack has a label ending in _, which forbids reading it without knowing the label");
    }
    let mut base = Base::default();
    let mut current = None;
    let mut index = ROOT + 1;
    while index < document.end(ROOT) {
        match base.resolve(document, index) {
            Ok(record) => {
                let stamp = stamp(record.time, arrival);
                if let Some((time, earlier)) = current
                    && time != record.time
                    && !document.fields.is_empty()
                {
                    sink.reading(document, earlier, Span::default());
                }
                current = Some((record.time, stamp));
                record.add_fields(document);
            }
            Err(flaw) => sink.reject(&format!("SenML record {} {flaw}", document.str(document.nodes[index].name))),
        }
        index = document.end(index);
    }
    if let Some((_, stamp)) = current {
        sink.reading(document, stamp, Span::default());
    }
}

fn has_mandatory_extension(document: &Document) -> bool {
    let mut members = document.children(ROOT).flat_map(|record| document.children(record));
    members.any(|member| document.str(document.nodes[member].name).ends_with('_'))
}

fn stamp(time: Option<Time>, arrival: Time) -> Stamp {
    match time {
        Some(0) => Stamp::Absent,
        Some(offset) if offset < FIRST_ABSOLUTE_TIME => match Stamp::judge(arrival.checked_add(offset), arrival) {
            Stamp::At(time) => Stamp::Relative(time),
            unusable => unusable,
        },
        absolute => Stamp::judge(absolute, arrival),
    }
}

#[derive(Default)]
struct Base {
    name: Span,
    time: Option<Node>,
    value: Option<Node>,
    sum: Option<Node>,
}

/// A record with its bases applied.
struct Record {
    name: [Span; 2],
    /// None if it cannot be read.
    time: Option<Time>,
    value: Option<Node>,
    sum: Option<Node>,
}

impl Base {
    fn resolve(&mut self, document: &Document, index: usize) -> Result<Record, &'static str> {
        if document.nodes[index].item != Item::Object {
            return Err("is not an object");
        }
        let member = |label| {
            let node = document.child(index, label).map(|child| document.nodes[child]);
            node.filter(|node| node.item != Item::Missing)
        };
        self.name = member("bn").map_or(self.name, |name| name.text);
        self.time = member("bt").or(self.time);
        self.value = member("bv").or(self.value);
        self.sum = member("bs").or(self.sum);

        let nanoseconds =
            |node: Option<Node>| node.map_or(Some(0), |node| clock::scale(document.str(node.text), SECOND));
        let text = member("vs").or(member("vd")).map(|node| match node.item {
            Item::Refused(_) => node,
            _ => Node { item: Item::Text, ..node },
        });
        let flag = member("vb");
        if flag.is_some_and(|flag| !matches!(flag.item, Item::Bool(_))) {
            return Err("has a vb that is not true or false");
        }
        Ok(Record {
            name: [self.name, member("n").map_or(Span::default(), |name| name.text)],
            time: nanoseconds(self.time).zip(nanoseconds(member("t"))).and_then(|(base, own)| base.checked_add(own)),
            value: member("v").map(|value| add(self.value, value)).transpose()?.or(text).or(flag),
            sum: member("s").map(|sum| add(self.sum, sum)).transpose()?,
        })
    }
}

impl Record {
    fn add_fields(self, document: &mut Document) {
        for (field, suffix) in [(self.value, ""), (self.sum, ".sum")] {
            if let Some(mut field) = field {
                let suffix = document.add(suffix);
                document.rename(&mut field, &[self.name[0], self.name[1], suffix]);
                document.fields.push(field);
            }
        }
    }
}

fn add(base: Option<Node>, own: Node) -> Result<Node, &'static str> {
    let float = |node: Node| match node.item {
        Item::Float(float) => Ok(float),
        Item::Int(int) => Ok(int as f64),
        Item::Uint(uint) => Ok(uint as f64),
        _ => Err("has a value or sum that is not a number"),
    };
    match (base, float(own)?) {
        (None, _) => Ok(own),
        (Some(base), float_own) => Ok(Node::leaf(own.name, Span::default(), Item::Float(float(base)? + float_own))),
    }
}
