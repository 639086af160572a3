//! Tells the forms of text payload apart, and parses the two simplest: bare values and `name=number` pairs.
//!
//! Whatever sets out to be JSON or line protocol is called that, so that if it is damaged it is rejected by the parser
//! and never stored as text.

use super::document::{Document, Item, Node, Span};
use super::{MAX_FIELDS, MAX_NAME_BYTES, MAX_TEXT_BYTES, scalar};

/// Tried in turn: a space may stand before a unit, and a comma may be a decimal one.
const PAIR_SEPARATORS: [&[char]; 3] = [&[',', ';', '&', '\n'], &[',', ';', '&', '\n', ' '], &[';', '&', '\n', ' ']];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Json,
    LineProtocol,
    /// A bare value, or `name=number` pairs.
    Text,
}

impl Form {
    #[inline]
    pub fn of(payload: &[u8]) -> Form {
        if is_json(payload) {
            Form::Json
        } else if payload.contains(&b'=') && lines(payload).any(is_line_protocol) {
            Form::LineProtocol
        } else {
            Form::Text
        }
    }
}

/// A payload without its byte-order mark, padding and C string terminator.
#[inline]
pub fn trim(payload: &[u8]) -> &[u8] {
    let mut text = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload).trim_ascii();
    while let [rest @ .., 0] = text {
        text = rest.trim_ascii_end();
    }
    text
}

pub fn lines(payload: &[u8]) -> impl Iterator<Item = &[u8]> {
    payload.split(|&byte| byte == b'\n')
}

/// Whether each line is a JSON object of its own, as opposed to one document spread over lines.
#[inline]
pub fn is_object_per_line(payload: &[u8]) -> bool {
    let starts_object = |newline: usize| payload.get(newline + 1) == Some(&b'{');
    // Within one document, a line that opens an object follows a bracket, a colon or another element.
    let continues =
        |newline: usize| matches!(payload[..newline].trim_ascii_end(), [.., b'[' | b':'] | [.., b'}', b',']);
    memchr::memchr_iter(b'\n', payload).any(|newline| starts_object(newline) && !continues(newline))
}

fn is_json(payload: &[u8]) -> bool {
    match payload {
        [b'{' | b'"', ..] => true,
        // A log line such as `[warn] low battery` or `[12:00:01] started` is text.
        [b'[', rest @ ..] => {
            let word = rest.trim_ascii_start().split(|byte| !byte.is_ascii_alphabetic()).next().unwrap_or_default();
            matches!(word, b"" | b"true" | b"false" | b"null" | b"nan" | b"NaN") && !is_stamped_line(rest)
        }
        // The tail of a document whose start was lost, perhaps with intact lines after it.
        [.., b'}' | b']'] => payload.windows(2).any(|pair| pair == b"\":"),
        _ => payload.windows(2).any(|pair| pair == b"\n{"),
    }
}

/// Whether what follows an opening bracket is a time, the closing bracket and then words.
fn is_stamped_line(rest: &[u8]) -> bool {
    let stamp_len = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.' | b'-' | b' ')).count();
    let Some(after) = rest[stamp_len..].strip_prefix(b"]") else { return false };
    matches!(after.trim_ascii_start(), [first, ..] | [b'[', first, ..] if first.is_ascii_alphabetic())
}

/// Whether a line has a measurement followed by a tag or a field.
fn is_line_protocol(line: &[u8]) -> bool {
    let Some(equals) = line.iter().position(|&byte| byte == b'=') else { return false };
    let head = line[..equals].trim_ascii_start();
    let mut separators = (1..head.len()).filter(|&at| matches!(head[at], b' ' | b',') && head[at - 1] != b'\\');
    let is_comment_or_markup = matches!(head, [b'#' | b'<', ..]);
    !is_comment_or_markup && separators.next().is_some_and(|at| at + 1 < head.len()) && separators.next().is_none()
}

/// Makes `text` the document's one value.
pub fn parse_value(document: &mut Document, text: &str) {
    document.clear();
    let node = Node { name: Span::VALUE, text: document.add(text), item: scalar::bare(text), end: 1 };
    document.nodes.push(node);
    document.keep_text();
}

/// Why `text` is no value, if it is none.
pub fn check_value(text: &str) -> Result<(), String> {
    if text.len() > MAX_TEXT_BYTES {
        Err(format!("the payload is more than {MAX_TEXT_BYTES} bytes of plain text"))
    } else if text.contains(|c: char| c.is_control() && !c.is_ascii_whitespace()) {
        Err("the payload is binary: it holds control characters".into())
    } else if text.starts_with('<') && text.ends_with('>') {
        Err("the payload is XML, which is not read".into())
    } else {
        Ok(())
    }
}

/// Replaces the document with the fields of `temp=21.5,hum=48`, if all of `text` is pairs and they are not all words.
pub fn parse_pairs(document: &mut Document, text: &str) {
    let Some(sign) = ['=', ':'].into_iter().find(|&sign| text.contains(sign)) else { return };
    let pairs = |separators: &'static [char]| {
        let pieces = text.split(separators).map(str::trim_ascii).filter(|piece| !piece.is_empty());
        pieces.map(move |piece| pair(piece, sign))
    };
    let fits = |separators: &&'static [char]| {
        let is_number = |(_, value): &(&str, &str)| !value.is_empty() && scalar::bare(value) != Item::Text;
        let numbers = pairs(separators).flatten().filter(is_number);
        // With a colon, one number is as likely a message, such as `Error: 5`.
        pairs(separators).all(|pair| pair.is_some()) && numbers.count() > usize::from(sign == ':')
    };
    let Some(separators) = PAIR_SEPARATORS.into_iter().find(fits) else { return };
    document.clear();
    document.nodes.push(Node::leaf(Span::default(), Span::default(), Item::Object));
    // One more than fit in a reading is enough to have it refused.
    for (name, value) in pairs(separators).flatten().take(MAX_FIELDS + 1) {
        let end = document.nodes.len() as u32 + 1;
        let node = Node { name: document.add(name), text: document.add(value), item: scalar::bare(value), end };
        document.nodes.push(node);
    }
    document.nodes[0].end = document.nodes.len() as u32;
    document.keep_text();
}

fn pair(piece: &str, sign: char) -> Option<(&str, &str)> {
    let (name, value) = piece.split_once(sign)?;
    let (name, value) = (name.trim_ascii_end(), value.trim_ascii_start());
    let is_name = (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
    let is_clock = sign == ':' && !name.starts_with(char::is_alphabetic);
    let is_value = scalar::bare(value) != Item::Text || !value.contains([' ', sign]);
    (is_name && !is_clock && is_value).then_some((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_payloads_are_still_recognised() {
        for payload in ["{\"a\":", "[{", "[", "mp\":21.5}", "{'a': 1}"] {
            assert_eq!(Form::of(payload.as_bytes()), Form::Json, "{payload}");
        }
        for payload in ["m f=", "m,site=a", "north\\ well f=1", "# note\nm f=1", "???\nm f=1"] {
            assert_eq!(Form::of(payload.as_bytes()), Form::LineProtocol, "{payload}");
        }
        for payload in [
            "[warn] low",
            "[12:00:01] up",
            "[ 81][E] low",
            "a=1 b=2",
            "set point is x=1",
            "x = 1",
            "AEQBFw==",
            "<a b=\"1\"/>",
        ] {
            assert_eq!(Form::of(payload.as_bytes()), Form::Text, "{payload}");
        }
    }

    #[test]
    fn a_document_spread_over_lines_is_not_an_object_per_line() {
        assert!(is_object_per_line(b"{\"a\":1}\r\n{\"a\":2}"));
        assert!(is_object_per_line(b"{\"a\":1,\n{\"a\":2}"));
        assert!(!is_object_per_line(b"[\n{\"a\":1},\n{\"a\":2}\n]"));
        assert!(!is_object_per_line(b"{\"a\":\n{\"b\":1}\n}"));
    }
}
