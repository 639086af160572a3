//! Finds the readings in a document: the whole of it, or the elements of a list.

use super::clock::{Clock, Stamp};
use super::document::{Document, Item, ROOT, Span};
use super::{Sink, senml, sensors};
use crate::base::time::Time;

/// Top-level members under which senders put a batch. Any other array may be a forecast or a list of gateways, whose
/// times do not date readings.
const LIST_NAMES: [&str; 18] = [
    "batch",
    "d",
    "data",
    "DataItems",
    "entries",
    "history",
    "items",
    "measurements",
    "metrics",
    "points",
    "readings",
    "records",
    "samples",
    "sensors",
    "tags",
    "telemetry",
    "vals",
    "values",
];

/// The members that make an element of a list one named value.
const PAIR_KEYS: [(&str, &str); 10] = [
    ("name", "value"),
    ("key", "value"),
    ("variable", "value"),
    ("metric", "value"),
    ("tag", "value"),
    ("tagName", "value"),
    ("Name", "Value"),
    ("Variable", "Value"),
    ("id", "v"),
    ("id", "val"),
];

/// Beside a time and nothing else, this member is only a wrapper.
const WRAPPER: &str = "values";

pub struct Layout<'a, S> {
    pub document: &'a mut Document,
    pub clock: &'a Clock,
    pub arrival: Time,
    pub sink: &'a mut S,
}

impl<S: Sink> Layout<'_, S> {
    /// Reads a document by its shape.
    pub fn read(&mut self) {
        if self.read_batch() {
            return;
        }
        match self.find_list() {
            Some(list) if self.is_timed(list) => {
                self.gather_around(list);
                if !self.document.fields.is_empty() {
                    self.finish_envelope();
                }
                self.read_timed(list);
            }
            Some(list) if self.is_named(list) => {
                self.gather_around(list);
                let stamp = self.clock.take(self.document, self.arrival);
                self.for_each_child(list, |layout, element| {
                    let first = layout.document.fields.len();
                    layout.gather(element);
                    layout.name_fields(element, first);
                });
                self.sink.reading(self.document, stamp, Span::default());
            }
            _ => {
                let stamp = self.take_reading(ROOT);
                // A time and nothing else tells of an event, so it is also the value.
                if self.document.nodes.len() == 2 && self.document.fields.is_empty() {
                    self.gather(ROOT);
                }
                self.sink.reading(self.document, stamp, Span::default());
            }
        }
    }

    /// Reads the document if it is an array of readings that stand alone, as they do even when it was cut short.
    pub fn read_batch(&mut self) -> bool {
        if self.document.nodes[ROOT].item != Item::Array {
            return false;
        } else if senml::is_pack(self.document) {
            senml::read(self.document, self.arrival, self.sink);
        } else if self.is_timed(ROOT) {
            self.read_timed(ROOT);
        } else {
            return false;
        }
        true
    }

    /// Reads each element or member at `path` as a reading. A member that is an array holds several.
    pub fn read_each(&mut self, path: &str) {
        let list = if path == "." { Some(ROOT) } else { self.document.find_in_envelope(path) };
        let Some(list) = list.filter(|&list| matches!(self.document.nodes[list].item, Item::Array | Item::Object))
        else {
            return self.sink.reject(&format!("the payload has no array or object at {path:?}"));
        };
        self.gather_around(list);
        let shared = self.clock.take(self.document, self.arrival);
        self.document.end_reading();
        let has_members = self.document.nodes[list].item == Item::Object;
        self.for_each_child(list, |layout, child| {
            let key = layout.document.key(list, child);
            let read = |layout: &mut Self, element| {
                let own = layout.take_reading(element);
                layout.sink.reading(layout.document, if own == Stamp::Absent { shared } else { own }, key);
            };
            if has_members && layout.document.nodes[child].item == Item::Array {
                layout.for_each_child(child, read);
            } else {
                read(layout, child);
            }
        });
    }

    fn read_timed(&mut self, list: usize) {
        // Values that carry their own names share a time without harm.
        let key =
            sensors::telling_key(self.document, list, || self.pair(list + 1).is_none() && self.has_one_time(list));
        self.for_each_child(list, |layout, element| {
            if layout.document.nodes[element].item != Item::Object {
                return layout.sink.reject("an element of a list of readings is not an object");
            }
            let document = &*layout.document;
            layout.sink.set_sensor(key.and_then(|key| Some((key, document.nodes[document.child(element, key)?].text))));
            let stamp = layout.take_reading(element);
            layout.name_fields(element, 0);
            layout.sink.reading(layout.document, stamp, Span::default());
        });
        self.sink.set_sensor(None);
    }

    /// What surrounds a list of timed readings is a reading of its own, unless it is just a time.
    fn finish_envelope(&mut self) {
        let stamp = self.clock.take(self.document, self.arrival);
        if !self.document.fields.is_empty() {
            self.sink.reading(self.document, stamp, Span::default());
        }
    }

    /// Makes the values at `index` the current fields, and returns their time.
    #[inline]
    fn take_reading(&mut self, index: usize) -> Stamp {
        self.gather(index);
        let stamp = self.clock.take(self.document, self.arrival);
        if stamp != Stamp::Absent && self.is_wrapped(index) {
            for position in 0..self.document.fields.len() {
                let name = self.document.fields[position].name;
                if self
                    .document
                    .str(name)
                    .strip_prefix(WRAPPER)
                    .is_some_and(|rest| rest.len() > 1 && rest.starts_with('.'))
                {
                    self.document.fields[position].name = name.skip(WRAPPER.len() + 1);
                }
            }
        }
        stamp
    }

    /// Renames the fields from `first` on after the name that their element carries, if it carries one: `value`
    /// becomes `temp`, and `unit` becomes `temp.unit`.
    fn name_fields(&mut self, element: usize, first: usize) {
        let Some((name, (name_key, value_key))) = self.pair(element) else { return };
        let dot = self.document.add(".");
        let mut kept = first;
        for position in first..self.document.fields.len() {
            let mut field = self.document.fields[position];
            let key = field.name;
            match self.document.str(key) {
                own if own == name_key => continue,
                own if own == value_key => self.document.rename(&mut field, &[name]),
                _ => self.document.rename(&mut field, &[name, dot, key]),
            }
            self.document.fields[kept] = field;
            kept += 1;
        }
        self.document.fields.truncate(kept);
    }

    fn gather(&mut self, index: usize) {
        self.document.gather(index, index..self.document.end(index));
    }

    fn gather_around(&mut self, list: usize) {
        self.document.gather(ROOT, ROOT..list);
        self.document.gather(ROOT, self.document.end(list)..self.document.end(ROOT));
    }

    fn for_each_child(&mut self, parent: usize, mut visit: impl FnMut(&mut Self, usize)) {
        let mut child = parent + 1;
        while child < self.document.end(parent) {
            visit(self, child);
            child = self.document.end(child);
        }
    }

    #[inline]
    fn find_list(&self) -> Option<usize> {
        let document = &*self.document;
        if document.nodes[ROOT].item == Item::Array {
            return Some(ROOT);
        }
        document.children(ROOT).find(|&child| {
            let node = &document.nodes[child];
            node.item == Item::Array
                && LIST_NAMES.contains(&document.str(node.name))
                && (self.is_timed(child) || (document.end(child) > child + 1 && self.is_named(child)))
        })
    }

    /// Whether any element of a list has a time, usable or not.
    fn is_timed(&self, list: usize) -> bool {
        self.document.children(list).any(|element| self.stamps(element).next().is_some())
    }

    fn has_one_time(&self, list: usize) -> bool {
        let first = self.stamps(list + 1).next();
        matches!(first, Some(Stamp::At(_)))
            && self.document.children(list).all(|element| self.stamps(element).next() == first)
    }

    fn stamps(&self, element: usize) -> impl Iterator<Item = Stamp> {
        let document = &*self.document;
        let stamp = move |member| {
            let name = document.str(document.key(element, member));
            self.clock.read(name, document, &document.nodes[member], self.arrival)
        };
        (element + 1..document.end(element)).map(stamp).filter(|stamp| *stamp != Stamp::Absent)
    }

    /// Whether the elements of a list are named values, and the names do not come round again to overwrite them.
    fn is_named(&self, list: usize) -> bool {
        let (mut first, mut previous) = (None, None);
        self.document.children(list).all(|element| {
            let name = self.pair(element).map(|(name, _)| self.document.str(name));
            let is_new = name.is_some() && name != first && name != previous;
            (first, previous) = (first.or(name), name);
            is_new
        })
    }

    fn is_wrapped(&self, index: usize) -> bool {
        let document = &*self.document;
        document.children(index).nth(2).is_none()
            && document.child(index, WRAPPER).is_some_and(|wrapper| document.nodes[wrapper].item == Item::Object)
    }

    /// The name that an element gives its value, and the keys of the two.
    fn pair(&self, element: usize) -> Option<(Span, (&'static str, &'static str))> {
        PAIR_KEYS.into_iter().find_map(|keys| {
            self.document.child(element, keys.1)?;
            let name = &self.document.nodes[self.document.child(element, keys.0)?];
            (name.item == Item::Text).then_some((name.text, keys))
        })
    }
}
