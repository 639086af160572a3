//! The grammar of a filter string.
//!
//! ```text
//! any  = all { "OR" all }
//! all  = term { "AND" term }
//! term = ("SKIP" | "WHILE") term | "(" any ")" | Name "(" arguments ")"
//! ```

use super::{Comparator, Comparison, Filter, Operator, vocabulary};
use crate::base::limits::{FILTER_BYTES, FILTER_DEPTH, FILTER_REGEXES, FILTER_TERMS, KIB};
use crate::query::QueryError;

#[derive(Debug, thiserror::Error)]
#[error("bad filter at byte {}: {why}", at + 1)]
pub struct SyntaxError {
    /// An offset into the filter string.
    pub at: usize,
    pub why: String,
}

impl From<SyntaxError> for QueryError {
    fn from(error: SyntaxError) -> QueryError {
        QueryError::Invalid(error.to_string())
    }
}

pub(super) type Result<T> = std::result::Result<T, SyntaxError>;

const OPERATORS: [(&str, Operator); 6] = [
    ("<=", Operator::LessOrEqual),
    ("<", Operator::Less),
    ("=", Operator::Equal),
    ("!=", Operator::NotEqual),
    (">=", Operator::GreaterOrEqual),
    (">", Operator::Greater),
];

impl Filter {
    pub fn parse(text: &[u8]) -> Result<Filter> {
        if text.len() > FILTER_BYTES {
            return refuse(FILTER_BYTES, format!("a filter may be at most {} KiB long", FILTER_BYTES / KIB));
        }
        let mut parser = Parser { text, at: 0, terms: 0, regexes: 0 };
        let filter = parser.any(0)?;
        if parser.start() < text.len() { parser.expected("AND, OR or the end") } else { Ok(filter) }
    }
}

pub(super) fn refuse<T>(at: usize, why: String) -> Result<T> {
    Err(SyntaxError { at, why })
}

pub(super) struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    terms: usize,
    regexes: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Filter> {
        self.joined("OR", Filter::Any, |parser| parser.joined("AND", Filter::All, |parser| parser.term(depth)))
    }

    fn joined(
        &mut self,
        keyword: &str,
        join: fn(Vec<Filter>) -> Filter,
        term: impl Fn(&mut Self) -> Result<Filter>,
    ) -> Result<Filter> {
        let mut terms = vec![term(self)?];
        while self.word() == keyword {
            self.at += keyword.len();
            terms.push(term(self)?);
        }
        Ok(if terms.len() == 1 { terms.remove(0) } else { join(terms) })
    }

    fn term(&mut self, depth: usize) -> Result<Filter> {
        let start = self.start();
        self.terms += 1;
        if depth > FILTER_DEPTH || self.terms > FILTER_TERMS {
            return refuse(start, format!("a filter may have {FILTER_TERMS} terms, nested {FILTER_DEPTH} deep"));
        }
        if self.takes("(") {
            let group = self.any(depth + 1)?;
            return if self.takes(")") { Ok(group) } else { self.expected("AND, OR or )") };
        }
        let name = self.word();
        self.at += name.len();
        match name {
            "" => self.expected("a filter, such as PrefixFilter('a')"),
            "SKIP" => Ok(Filter::Skip(self.term(depth + 1)?.into())),
            "WHILE" => Ok(Filter::While(self.term(depth + 1)?.into())),
            _ => self.call(name, start),
        }
    }

    fn call(&mut self, name: &str, start: usize) -> Result<Filter> {
        let entry = vocabulary::find(name).or_else(|why| refuse(start, why))?;
        let mut read = || {
            if !self.takes("(") {
                return self.expected("(");
            }
            let rule = (entry.read)(self)?;
            if self.takes(")") { Ok(Filter::Rule(rule)) } else { self.expected(")") }
        };
        read().or_else(|error| refuse(error.at, format!("{}, in {name}({})", error.why, entry.arguments)))
    }

    /// Where the next token starts.
    fn start(&mut self) -> usize {
        self.at = self.text.len() - self.text[self.at..].trim_ascii_start().len();
        self.at
    }

    fn takes(&mut self, token: &str) -> bool {
        let found = self.text[self.start()..].starts_with(token.as_bytes());
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// The name or number that comes next. It is not consumed.
    fn word(&mut self) -> &'a str {
        let rest = &self.text[self.start()..];
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte)).count();
        str::from_utf8(&rest[..length]).unwrap_or_default()
    }

    fn expected<T>(&mut self, what: &str) -> Result<T> {
        let found = match (self.word(), self.text.get(self.at)) {
            (_, None) => "the end".into(),
            (_, Some(b'\'')) => "a string".into(),
            ("", Some(b'"')) => "a double quote".into(),
            ("", Some(byte)) => format!("`{}`", byte.escape_ascii()),
            (word, _) => format!("`{word:.40}`"),
        };
        refuse(self.at, format!("expected {what} but found {found}"))
    }

    /// Passes over a comma, which is optional, and says whether an argument follows.
    pub fn has_argument(&mut self) -> bool {
        self.takes(",");
        !matches!(self.text.get(self.start()), None | Some(b')'))
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        if !self.has_argument() || !self.takes("'") {
            return self.expected("a string in single quotes");
        }
        let (start, mut string) = (self.at - 1, Vec::new());
        loop {
            let Some(length) = memchr::memchr(b'\'', &self.text[self.at..]) else {
                return refuse(start, "this quote is never closed".into());
            };
            string.extend_from_slice(&self.text[self.at..][..length]);
            self.at += length + 1;
            if self.text.get(self.at) != Some(&b'\'') {
                return Ok(string);
            }
            string.push(b'\'');
            self.at += 1;
        }
    }

    fn unquoted<T>(&mut self, what: &str, read: impl Fn(&str) -> Option<T>) -> Result<T> {
        self.has_argument();
        let word = self.word();
        let Some(value) = read(word) else { return self.expected(what) };
        self.at += word.len();
        Ok(value)
    }

    pub fn number(&mut self) -> Result<i64> {
        self.unquoted("a whole number, 0 or more", |word| word.parse().ok().filter(|number| *number >= 0))
    }

    pub fn count(&mut self) -> Result<u64> {
        self.number().map(i64::unsigned_abs)
    }

    pub fn boolean(&mut self) -> Result<bool> {
        self.unquoted("true or false", |word| word.to_ascii_lowercase().parse().ok())
    }

    /// An operator and a comparator.
    pub fn comparison(&mut self) -> Result<Comparison> {
        self.has_argument();
        let Some((_, operator)) = OPERATORS.into_iter().find(|(symbol, _)| self.takes(symbol)) else {
            return self.expected("one of <, <=, =, !=, >= and >");
        };
        self.has_argument();
        let start = self.at;
        let comparator = Comparator::parse(&self.string()?).or_else(|why| refuse(start, why))?;
        self.regexes += usize::from(matches!(comparator, Comparator::Regex(_)));
        if self.regexes > FILTER_REGEXES {
            return refuse(start, format!("a filter may have {FILTER_REGEXES} regular expressions"));
        }
        Comparison::new(operator, comparator).or_else(|why| refuse(start, why))
    }
}
