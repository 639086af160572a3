//! JSON text to a [`Document`].

use jiter::{Jiter, JiterError, Peek};

use super::document::{Document, Flaw, Item, Node, ROOT, Span};
use super::{MAX_DEPTH, MAX_NAME_BYTES, MAX_NODES, MAX_TEXT_BYTES, scalar};

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("damaged JSON: {} at byte {}", .0.error_type, .0.index)]
    Damaged(#[from] JiterError),
    #[error("the JSON has more than {MAX_NODES} values, or its paths are too long in all")]
    TooLarge,
}

/// Parses `text`. After an error the document holds the complete elements of a top-level array, and otherwise nothing.
pub fn parse(document: &mut Document, text: &str) -> Result<(), JsonError> {
    let mut result = parse_strictly(document, text);
    // Firmware that serialises twice sends its object inside a string.
    if let (Ok(()), [Node { item: Item::Text, text: inner, .. }]) = (&result, document.nodes.as_slice())
        && document.str(*inner).starts_with("{\"")
    {
        let inner = document.str(*inner).to_owned();
        return parse(document, &inner);
    }
    if matches!(result, Err(JsonError::Damaged(_)))
        && let Some(mended) = null_failed_floats(text)
    {
        result = parse_strictly(document, &mended);
    }
    if result.is_err() {
        keep_complete_elements(document);
    }
    document.keep_text();
    result
}

fn parse_strictly(document: &mut Document, text: &str) -> Result<(), JsonError> {
    document.clear();
    let source = document.add(text);
    let mut jiter = Jiter::new(text.as_bytes()).with_allow_inf_nan();
    let peek = jiter.peek()?;
    let mut parser = Parser { jiter, document, source };
    parser.value(peek, Span::default(), 0)?;
    Ok(parser.jiter.finish()?)
}

struct Parser<'a> {
    jiter: Jiter<'a>,
    document: &'a mut Document,
    /// Where the document keeps its copy of the JSON text.
    source: Span,
}

impl Parser<'_> {
    fn value(&mut self, peek: Peek, name: Span, depth: usize) -> Result<(), JsonError> {
        let index = self.document.nodes.len();
        if index == MAX_NODES || self.document.is_full() {
            return Err(JsonError::TooLarge);
        }
        let start = self.jiter.current_index();
        let (item, text) = match peek {
            _ if name.len() > MAX_NAME_BYTES => self.refuse(peek, Flaw::LongName)?,
            Peek::Object | Peek::Array if depth == MAX_DEPTH => self.refuse(peek, Flaw::TooDeep)?,
            Peek::Object => return self.object(name, depth),
            Peek::Array => return self.array(name, depth),
            Peek::String => self.string(name)?,
            Peek::True | Peek::False => (Item::Bool(self.jiter.known_bool(peek)?), self.since(start)),
            Peek::Null => self.jiter.known_null().map(|()| (Item::Missing, self.since(start)))?,
            _ => {
                let float = self.jiter.known_float(peek)?;
                let text = self.since(start);
                (scalar::exact(float, || self.document.str(text)), text)
            }
        };
        self.document.nodes.push(Node { name, text, item, end: index as u32 + 1 });
        Ok(())
    }

    fn since(&self, start: usize) -> Span {
        self.source.part(start..self.jiter.current_index())
    }

    fn refuse(&mut self, peek: Peek, flaw: Flaw) -> Result<(Item, Span), JiterError> {
        self.jiter.known_skip(peek).map(|()| (Item::Refused(flaw), Span::default()))
    }

    fn string(&mut self, name: Span) -> Result<(Item, Span), JiterError> {
        let text = self.jiter.known_str()?;
        if text.len() > MAX_TEXT_BYTES {
            return Ok((Item::Refused(Flaw::LongText), Span::default()));
        }
        Ok((scalar::quoted(text, || self.document.str(name)), self.document.add(text)))
    }

    fn object(&mut self, name: Span, depth: usize) -> Result<(), JsonError> {
        let index = self.open(name, Item::Object);
        let mut next = self.jiter.known_object()?;
        while let Some(key) = next {
            let path = if depth == 0 { self.document.add(key) } else { self.document.add_path(name, key) };
            let peek = self.jiter.peek()?;
            self.value(peek, path, depth + 1)?;
            next = self.jiter.next_key()?;
        }
        self.close(index);
        Ok(())
    }

    fn array(&mut self, name: Span, depth: usize) -> Result<(), JsonError> {
        let index = self.open(name, Item::Array);
        let (mut digits, mut position) = (itoa::Buffer::new(), 0_u32);
        let mut next = self.jiter.known_array()?;
        while let Some(peek) = next {
            let key = digits.format(position);
            let path = if depth == 0 { self.document.add(key) } else { self.document.add_path(name, key) };
            self.value(peek, path, depth + 1)?;
            position += 1;
            next = self.jiter.array_step()?;
        }
        self.close(index);
        Ok(())
    }

    fn open(&mut self, name: Span, item: Item) -> usize {
        self.document.nodes.push(Node::leaf(name, Span::default(), item));
        self.document.nodes.len() - 1
    }

    fn close(&mut self, index: usize) {
        self.document.nodes[index].end = self.document.nodes.len() as u32;
    }
}

fn keep_complete_elements(document: &mut Document) {
    if document.nodes.first().is_none_or(|root| root.item != Item::Array) {
        return document.nodes.clear();
    }
    let mut end = ROOT + 1;
    while let Some(element) = document.nodes.get(end).filter(|element| element.end != 0) {
        end = element.end as usize;
    }
    document.nodes.truncate(end);
    document.nodes[ROOT].end = end as u32;
}

/// Firmware that prints its JSON by hand writes a failed measurement as `nan` or `inf`. Returns the text with those
/// turned to `null`, if it has any.
fn null_failed_floats(text: &str) -> Option<String> {
    let mut mended = String::new();
    let (mut in_string, mut escaped) = (false, false);
    let ends_word = |c: char| !c.is_ascii_alphabetic() && c != '-';
    for piece in text.split_inclusive(ends_word) {
        let (word, stop) = piece.split_at(piece.find(ends_word).unwrap_or(piece.len()));
        mended.push_str(if !in_string && scalar::is_failed_float(word) { "null" } else { word });
        mended.push_str(stop);
        let is_literal = escaped && word.is_empty();
        in_string ^= stop == "\"" && !is_literal;
        escaped = stop == "\\" && !is_literal;
    }
    (mended != text).then_some(mended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_outside_strings_become_null() {
        let mended = null_failed_floats(r#"{"nan":-nan,"a\"inf":"\\","b":[inf, ovf],"c":"\n nan"}"#);
        assert_eq!(mended.unwrap(), r#"{"nan":null,"a\"inf":"\\","b":[null, null],"c":"\n nan"}"#);
        assert_eq!(null_failed_floats(r#"{"a":nano}"#), None);
    }
}
