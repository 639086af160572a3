//! A parsed payload in three flat buffers, which serve one message after another without allocating.
//!
//! The nodes are a tree in document order, each named by its whole path (`a.b.0`). So a subtree is a range of nodes,
//! and a name relative to an ancestor is a suffix: neither is ever copied.

use super::{MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_NAME_BYTES, MAX_TEXT_BYTES};
use crate::base::value::Value;

/// The index of the node that holds all others.
pub const ROOT: usize = 0;

/// Every document's text starts with this, the name of a value that has none of its own.
const UNNAMED: &str = "value";

/// A rare large message must not pin its buffers to the thread for ever.
const RESTING_BYTES: usize = 64 << 10;
const RESTING_NODES: usize = 2048;

/// How many members of the root are searched for a value that its readings share.
const ENVELOPE_MEMBERS: usize = 256;

/// A piece of a document's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub const VALUE: Span = Span { start: 0, end: UNNAMED.len() as u32 };

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// What remains after the first `bytes`.
    pub fn skip(self, bytes: usize) -> Span {
        Span { start: self.start + bytes.min(self.len()) as u32, end: self.end }
    }

    pub fn part(self, range: std::ops::Range<usize>) -> Span {
        Span { start: self.start + range.start as u32, end: self.start + range.end as u32 }
    }

    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Object,
    Array,
    /// Null, or a failed measurement such as NaN.
    Missing,
    Float(f64),
    Int(i64),
    Uint(u64),
    Bool(bool),
    /// The node's text.
    Text,
    /// A value that cannot be stored. It costs only itself, and nothing at all if a rule drops it.
    Refused(Flaw),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("has a name of more than {MAX_NAME_BYTES} bytes")]
    LongName,
    #[error("holds more than {MAX_TEXT_BYTES} bytes of text")]
    LongText,
    #[error("does not have the type that the rule gives it")]
    WrongType,
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub name: Span,
    /// The value as it was written, so that a time or an identifier need not pass through a float.
    pub text: Span,
    pub item: Item,
    /// The index after this node's last descendant. Zero while it is incomplete.
    pub end: u32,
}

impl Node {
    pub fn leaf(name: Span, text: Span, item: Item) -> Node {
        Node { name, text, item, end: 0 }
    }
}

#[derive(Default)]
pub struct Document {
    text: String,
    /// The length of the text that outlives the current reading.
    parsed_bytes: usize,
    pub nodes: Vec<Node>,
    /// The reading being put together.
    pub fields: Vec<Node>,
}

impl Document {
    pub fn clear(&mut self) {
        self.text.clear();
        self.nodes.clear();
        self.fields.clear();
        self.text.shrink_to(RESTING_BYTES);
        self.nodes.shrink_to(RESTING_NODES);
        self.fields.shrink_to(RESTING_NODES);
        self.text.push_str(UNNAMED);
        self.keep_text();
    }

    /// Makes the text so far outlive [`Document::end_reading`].
    pub fn keep_text(&mut self) {
        self.parsed_bytes = self.text.len();
    }

    /// Forgets the current fields and the names made for them.
    pub fn end_reading(&mut self) {
        self.fields.clear();
        self.text.truncate(self.parsed_bytes);
    }

    pub fn is_full(&self) -> bool {
        self.text.len() > 2 * MAX_DOCUMENT_BYTES
    }

    #[inline]
    pub fn str(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    #[inline]
    pub fn add(&mut self, text: &str) -> Span {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        Span { start, end: self.text.len() as u32 }
    }

    /// Adds `parent.key`.
    #[inline]
    pub fn add_path(&mut self, parent: Span, key: &str) -> Span {
        let start = self.text.len() as u32;
        self.text.extend_from_within(parent.range());
        self.text.push('.');
        Span { start, end: self.add(key).end }
    }

    /// Gives `field` the name that `parts` spell together, or refuses it if that is too long.
    pub fn rename(&mut self, field: &mut Node, parts: &[Span]) {
        if parts.iter().map(|part| part.len()).sum::<usize>() > MAX_NAME_BYTES || self.is_full() {
            field.item = Item::Refused(Flaw::LongName);
            return;
        }
        let start = self.text.len() as u32;
        parts.iter().for_each(|part| self.text.extend_from_within(part.range()));
        let name = Span { start, end: self.text.len() as u32 };
        field.name = if name.is_empty() { Span::VALUE } else { name };
    }

    /// As [`Document::rename`], for a name whose start is not in the document yet.
    pub fn rename_with(&mut self, field: &mut Node, start: &str, remainder: Span) {
        if start.len() > MAX_NAME_BYTES || self.is_full() {
            field.item = Item::Refused(Flaw::LongName);
            return;
        }
        let start = self.add(start);
        self.rename(field, &[start, remainder]);
    }

    /// The value to store for a node, if it has one.
    #[inline]
    pub fn value(&self, node: &Node) -> Option<Value<'_>> {
        match node.item {
            Item::Float(float) => Some(Value::Float(float)),
            Item::Int(int) => Some(Value::Int(int)),
            Item::Uint(uint) => Some(Value::Uint(uint)),
            Item::Bool(flag) => Some(Value::Bool(flag)),
            Item::Text => Some(Value::Text(self.str(node.text))),
            Item::Object | Item::Array | Item::Missing | Item::Refused(_) => None,
        }
    }

    pub fn end(&self, index: usize) -> usize {
        self.nodes[index].end as usize
    }

    /// The length of what the paths beneath `parent` have in common.
    pub fn prefix_len(&self, parent: usize) -> usize {
        if parent == ROOT { 0 } else { self.nodes[parent].name.len() + 1 }
    }

    /// The name of a node relative to an ancestor.
    pub fn key(&self, parent: usize, child: usize) -> Span {
        self.nodes[child].name.skip(self.prefix_len(parent))
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let within = move |index| (index < self.end(parent)).then_some(index);
        std::iter::successors(within(parent + 1), move |&child| within(self.end(child)))
    }

    pub fn child(&self, parent: usize, key: &str) -> Option<usize> {
        self.children(parent).find(|&child| self.str(self.key(parent, child)) == key)
    }

    /// The node at `path`, searching only where the readings of a list may look for what they share.
    pub fn find_in_envelope(&self, path: &str) -> Option<usize> {
        let mut parent = ROOT;
        while self.nodes.get(parent)?.item == Item::Object {
            let leads_there = |&child: &usize| {
                let rest = path.strip_prefix(self.str(self.nodes[child].name));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            parent = self.children(parent).take(ENVELOPE_MEMBERS).find(leads_there)?;
            if self.nodes[parent].name.len() == path.len() {
                return Some(parent);
            }
        }
        None
    }

    /// Adds the values among `nodes` to the current fields, named relative to `parent`.
    #[inline]
    pub fn gather(&mut self, parent: usize, nodes: std::ops::Range<usize>) {
        let prefix_len = self.prefix_len(parent);
        for node in &self.nodes[nodes] {
            if !matches!(node.item, Item::Object | Item::Array | Item::Missing) {
                let name = node.name.skip(prefix_len);
                self.fields.push(Node { name: if name.is_empty() { Span::VALUE } else { name }, ..*node });
            }
        }
    }
}
