//! Text with `{placeholders}`, from which a rule makes the names of tables, measurements, tags and fields.

use std::fmt::Write;

use ring::digest::{SHA256, digest};
use serde::Deserialize;

use super::pattern::Pattern;
use crate::ingest::message::Message;
use crate::ingest::payload::document::{Document, Item, Node, Span};

/// Enough of a digest to keep any fleet apart.
const DIGEST_BYTES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Literal(String),
    Topic,
    User,
    ClientId,
    SenderDigest,
    Key,
    Payload(String),
    Capture(String),
}

impl Part {
    fn placeholder(name: &str) -> Part {
        match name {
            "topic" => Part::Topic,
            "user" => Part::User,
            "client_id" => Part::ClientId,
            "sender_digest" => Part::SenderDigest,
            "key" => Part::Key,
            _ => name
                .strip_prefix("payload.")
                .map_or_else(|| Part::Capture(name.into()), |path| Part::Payload(path.into())),
        }
    }
}

pub fn is_capture_name(name: &str) -> bool {
    let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    is_word && matches!(Part::placeholder(name), Part::Capture(_))
}

/// What placeholders are filled from, beside the payload.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub message: &'a Message<'a>,
    pub pattern: &'a Pattern,
    pub key: Span,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Part>);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Template, String> {
        let mut parts = Vec::new();
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let (literal, placeholder) = rest.split_at(rest.find(['{', '}']).unwrap_or(rest.len()));
            if !literal.is_empty() {
                parts.push(Part::Literal(literal.into()));
            }
            if placeholder.is_empty() {
                break;
            }
            let braced = placeholder.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let (name, after) = braced.ok_or_else(|| format!("the braces in {text:?} do not pair up"))?;
            parts.push(Part::placeholder(name));
            rest = after;
        }
        Ok(Template(parts))
    }
}

impl Template {
    pub fn literal(text: &str) -> Template {
        Template(vec![Part::Literal(text.into())])
    }

    pub fn placeholder(name: &str) -> Template {
        Template(vec![Part::placeholder(name)])
    }

    pub fn digests_the_sender(&self) -> bool {
        self.0.contains(&Part::SenderDigest)
    }

    pub fn names_the_user(&self) -> bool {
        self.0.contains(&Part::User)
    }

    pub fn names_the_client(&self) -> bool {
        self.0.contains(&Part::ClientId)
    }

    pub fn is_whole_topic(&self) -> bool {
        self.0 == [Part::Topic]
    }

    /// Whether it uses something that neither credentials nor topic rights vouch for.
    pub fn is_chosen_by_sender(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::ClientId | Part::Key | Part::Payload(_)))
    }

    /// The text, if it has no placeholder.
    #[inline]
    pub fn as_literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// The topic levels that it uses.
    pub fn captures(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Capture(name) = part { Some(name.as_str()) } else { None })
    }

    /// The payload fields that it uses.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Payload(path) = part { Some(path.as_str()) } else { None })
    }

    /// Fills in the placeholders. One that has no value adds nothing.
    #[inline]
    pub fn render<'a>(&'a self, origin: Origin<'a>, document: &Document, buffer: &'a mut String) -> &'a str {
        match self.0.as_slice() {
            [Part::Literal(text)] => text,
            [Part::Topic] => origin.message.topic,
            parts => {
                buffer.clear();
                parts.iter().for_each(|part| push_part(buffer, part, origin, document));
                buffer
            }
        }
    }
}

fn push_part(buffer: &mut String, part: &Part, origin: Origin, document: &Document) {
    let message = origin.message;
    match part {
        Part::Literal(text) => buffer.push_str(text),
        Part::Topic => buffer.push_str(message.topic),
        Part::User => buffer.extend(message.user),
        Part::ClientId => buffer.extend(message.client_id),
        Part::Key => buffer.push_str(document.str(origin.key)),
        Part::Capture(name) => buffer.extend(origin.pattern.capture(name, message.topic)),
        Part::Payload(path) => buffer.extend(find(document, path).map(|node| document.str(node.text))),
        Part::SenderDigest => {
            if let Some(sender) = [message.user, message.client_id].into_iter().flatten().find(|name| !name.is_empty())
            {
                for byte in &digest(&SHA256, sender.as_bytes()).as_ref()[..DIGEST_BYTES] {
                    // Writing to a string cannot fail.
                    _ = write!(buffer, "{byte:02x}");
                }
            }
        }
    }
}

/// A value of the current reading, or else of what surrounds it.
fn find<'d>(document: &'d Document, path: &str) -> Option<&'d Node> {
    let own = document.fields.iter().find(|field| document.str(field.name) == path);
    own.or_else(|| Some(&document.nodes[document.find_in_envelope(path)?])).filter(|node| node.item != Item::Missing)
}
