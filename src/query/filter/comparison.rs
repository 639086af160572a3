//! The test `bytes OPERATOR comparator`.

use std::cmp::Ordering;
use std::sync::Arc;

use memchr::memmem::Finder;
use regex::Regex;

use super::java_regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
}

impl Operator {
    pub(super) fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Operator::Less => ordering.is_lt(),
            Operator::LessOrEqual => ordering.is_le(),
            Operator::Equal => ordering.is_eq(),
            Operator::NotEqual => ordering.is_ne(),
            Operator::GreaterOrEqual => ordering.is_ge(),
            Operator::Greater => ordering.is_gt(),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Comparator {
    Binary(Vec<u8>),
    /// Compares no more bytes than it has itself.
    BinaryPrefix(Vec<u8>),
    Regex(Regex),
    /// In lower case.
    Substring(Arc<Finder<'static>>),
}

impl Comparator {
    /// Reads `type:operand`.
    pub(super) fn parse(text: &[u8]) -> Result<Comparator, String> {
        let colon = memchr::memchr(b':', text).ok_or("a comparator starts with its type, as in 'binary:abc'")?;
        let operand = &text[colon + 1..];
        match &text[..colon] {
            b"binary" => Ok(Comparator::Binary(operand.to_vec())),
            b"binaryprefix" => Ok(Comparator::BinaryPrefix(operand.to_vec())),
            b"regexstring" => Comparator::regex(&String::from_utf8_lossy(operand)),
            b"regexstringnocase" => Comparator::regex(&format!("(?i){}", String::from_utf8_lossy(operand))),
            b"substring" => Ok(Comparator::substring(operand)),
            other => Err(format!(
                "there is no comparator `{}`: use binary, binaryprefix, regexstring, regexstringnocase or substring",
                other.escape_ascii()
            )),
        }
    }

    /// `pattern` is in Java's syntax.
    pub fn regex(pattern: &str) -> Result<Comparator, String> {
        java_regex::compile(pattern).map(Comparator::Regex)
    }

    pub fn substring(text: &[u8]) -> Comparator {
        Comparator::Substring(Arc::new(Finder::new(lower_case(text, &mut String::new())).into_owned()))
    }
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub(super) operator: Operator,
    pub(super) comparator: Comparator,
}

impl Comparison {
    pub fn new(operator: Operator, comparator: Comparator) -> Result<Comparison, String> {
        let ordered = matches!(comparator, Comparator::Binary(_) | Comparator::BinaryPrefix(_));
        if !ordered && !matches!(operator, Operator::Equal | Operator::NotEqual) {
            return Err("a regular expression or a substring can be compared only with = or !=".into());
        }
        Ok(Comparison { operator, comparator })
    }

    #[inline]
    pub(super) fn holds(&self, bytes: &[u8], scratch: &mut String) -> bool {
        let found = match &self.comparator {
            Comparator::Binary(operand) => return self.operator.accepts(bytes.cmp(operand)),
            Comparator::BinaryPrefix(operand) => {
                return self.operator.accepts(bytes[..bytes.len().min(operand.len())].cmp(operand));
            }
            Comparator::Regex(regex) => regex.is_match(as_text(bytes, scratch)),
            Comparator::Substring(finder) => finder.find(lower_case(bytes, scratch).as_bytes()).is_some(),
        };
        found == (self.operator == Operator::Equal)
    }
}

/// As `String::from_utf8_lossy`, without its allocation.
fn as_text<'a>(bytes: &'a [u8], scratch: &'a mut String) -> &'a str {
    str::from_utf8(bytes).unwrap_or_else(|_| decode(bytes, scratch, String::push_str))
}

fn lower_case<'a>(bytes: &[u8], scratch: &'a mut String) -> &'a str {
    decode(bytes, scratch, |lower, text| {
        if text.is_ascii() {
            let start = lower.len();
            lower.push_str(text);
            lower[start..].make_ascii_lowercase();
        } else {
            lower.extend(text.chars().flat_map(char::to_lowercase));
        }
    })
}

fn decode<'a>(bytes: &[u8], scratch: &'a mut String, append: impl Fn(&mut String, &str)) -> &'a str {
    scratch.clear();
    for chunk in bytes.utf8_chunks() {
        append(scratch, chunk.valid());
        if !chunk.invalid().is_empty() {
            scratch.push(char::REPLACEMENT_CHARACTER);
        }
    }
    scratch
}
