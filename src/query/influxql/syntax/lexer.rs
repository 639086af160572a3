//! Cuts a query into tokens, and puts bound values in the place of their `$name`s.

use serde_json::Value as Json;

use super::{Bindings, Parsed, Pattern};
use crate::base::limits::KIB;
use crate::base::time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use crate::query::influxql::datum::Datum;

/// The longest query, with its bound values written out.
const QUERY_BYTES: usize = 256 * KIB;
const REGEXES: usize = 100;

/// Longer ones come before those that they start with.
const SYMBOLS: [&str; 23] = [
    "::", "=~", "!~", "!=", "<>", "<=", ">=", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "(", ")", ",",
    ";", ".",
];

/// The words that are a name only in quotes. InfluxDB reserves more, which need not be.
const RESERVED: [&str; 17] = [
    "AND", "AS", "BY", "DISTINCT", "FROM", "GROUP", "INTO", "LIMIT", "OFFSET", "ON", "OR", "ORDER", "SELECT", "SLIMIT",
    "SOFFSET", "WHERE", "WITH",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A keyword or a name.
    Word(&'a str),
    /// A name in double quotes.
    Quoted(String),
    Literal(Datum),
    Duration(i64),
    Regex(Pattern),
    Symbol(&'static str),
    End,
}

pub fn is_reserved(word: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// Says where in `text` the byte `at` is.
pub fn place(text: &str, at: usize) -> String {
    let (line, start) = text[..at].split('\n').enumerate().last().unwrap_or_default();
    format!("line {}, char {}", line + 1, start.chars().count() + 1)
}

/// Each token with the bytes that it came from. The last is [`Token::End`].
pub fn tokenize<'a>(text: &'a str, bindings: &Bindings) -> Parsed<Vec<(Token<'a>, std::ops::Range<usize>)>> {
    let mut lexer = Lexer { rest: text, bindings, bytes: text.len(), regexes: 0 };
    let mut tokens: Vec<(Token, _)> = Vec::with_capacity(32);
    while lexer.bytes <= QUERY_BYTES {
        lexer.skip_blanks();
        let start = text.len() - lexer.rest.len();
        let token = lexer.token(tokens.last().map(|last| &last.0));
        let token = token.map_err(|why| format!("{why} at {}", place(text, start)))?;
        if tokens.push_mut((token, start..text.len() - lexer.rest.len())).0 == Token::End {
            return Ok(tokens);
        }
    }
    Err(format!("the query is longer than {QUERY_BYTES} bytes"))
}

struct Lexer<'a, 'b> {
    rest: &'a str,
    bindings: &'b Bindings,
    bytes: usize,
    regexes: usize,
}

impl<'a> Lexer<'a, '_> {
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            if let Some(comment) = self.rest.strip_prefix("--") {
                self.rest = comment.split_once('\n').map_or("", |(_, rest)| rest);
            } else if let Some((_, rest)) = self.rest.strip_prefix("/*").and_then(|it| it.split_once("*/")) {
                self.rest = rest;
            } else {
                return;
            }
        }
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|it| !test(it)).unwrap_or(self.rest.len()));
        taken
    }

    fn token(&mut self, previous: Option<&Token>) -> Parsed<Token<'a>> {
        // A slash divides if it follows something that can be divided.
        let follows_operand = match previous {
            Some(Token::Word(word)) => !is_reserved(word),
            Some(Token::Symbol(symbol)) => *symbol == ")",
            other => other.is_some(),
        };
        match self.rest.as_bytes() {
            [] => Ok(Token::End),
            [b'/', b'*', ..] => Err("a comment has no end".into()),
            [b'/', ..] if !follows_operand => self.delimited('/').and_then(|text| self.regex(&text)),
            [b'"', ..] => self.delimited('"').map(Token::Quoted),
            [b'\'', ..] => Ok(Token::Literal(Datum::text(&self.delimited('\'')?))),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number(),
            [b'$', ..] => self.bound_value(),
            _ if self.rest.starts_with(is_in_word) => Ok(Token::Word(self.take_while(is_in_word))),
            _ => {
                let symbol = SYMBOLS.into_iter().find(|symbol| self.rest.starts_with(symbol));
                let symbol = symbol.ok_or_else(|| format!("unexpected {:.1}", self.rest))?;
                self.rest = &self.rest[symbol.len()..];
                Ok(Token::Symbol(symbol))
            }
        }
    }

    /// What lies between two `delimiter`s. A regular expression keeps the escapes that are its own.
    fn delimited(&mut self, delimiter: char) -> Parsed<String> {
        let (mut characters, mut text) = (self.rest[1..].chars(), String::new());
        let unclosed = || format!("found no closing {delimiter} for the one");
        loop {
            match characters.next().ok_or_else(unclosed)? {
                '\\' => match characters.next().ok_or_else(unclosed)? {
                    escaped if delimiter == '/' && escaped != '/' => text.extend(['\\', escaped]),
                    'n' => text.push('\n'),
                    escaped if escaped == delimiter || "\\\"'".contains(escaped) => text.push(escaped),
                    escaped => return Err(format!("bad escape \\{escaped} in the text")),
                },
                character if character == delimiter => break,
                character => text.push(character),
            }
        }
        self.rest = characters.as_str();
        Ok(text)
    }

    fn regex(&mut self, text: &str) -> Parsed<Token<'a>> {
        let pattern = Pattern::regex(text)?;
        self.regexes += usize::from(pattern.names().is_none());
        if self.regexes > REGEXES {
            return Err(format!("the query has more than {REGEXES} regular expressions"));
        }
        Ok(Token::Regex(pattern))
    }

    fn number(&mut self) -> Parsed<Token<'a>> {
        let text = self.take_while(|it| it == '.' || it.is_alphanumeric());
        let whole = text.parse().map(Datum::Int).or_else(|_| text.parse().map(Datum::Uint));
        let number = whole.or_else(|_| text.parse().map(Datum::Float)).map(Token::Literal);
        number.or_else(|_| duration(text))
    }

    fn bound_value(&mut self) -> Parsed<Token<'a>> {
        self.rest = &self.rest[1..];
        let name = if self.rest.starts_with('"') { self.delimited('"')? } else { self.take_while(is_in_word).into() };
        let value = self.bindings.get(&name).ok_or_else(|| format!("missing parameter: {name}"))?;
        let (kind, value) = match value.as_object().and_then(|typed| typed.iter().next()) {
            Some((kind, value)) => (&kind[..], value),
            None => ("", value),
        };
        self.bytes += value.as_str().map_or(0, str::len);
        let token = match (kind, value) {
            ("identifier", Json::String(name)) => Some(Token::Quoted(name.clone())),
            ("regex", Json::String(text)) => Some(self.regex(text)?),
            ("duration", Json::String(text)) => Some(duration(text)?),
            ("duration", number) => number.as_i64().map(Token::Duration),
            ("" | "string", Json::String(text)) => Some(Token::Literal(Datum::text(text))),
            ("" | "boolean", Json::Bool(flag)) => Some(Token::Literal(Datum::Bool(*flag))),
            ("" | "integer", number) if number.is_i64() => number.as_i64().map(Datum::Int).map(Token::Literal),
            ("" | "float" | "number", number) => number.as_f64().map(Datum::Float).map(Token::Literal),
            _ => None,
        };
        token.ok_or_else(|| format!("cannot bind parameter {name} to {value}"))
    }
}

fn is_in_word(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

/// Counts with their units, as in `90s` or `1h30m`.
fn duration(text: &str) -> Parsed<Token<'static>> {
    let counts = text.split(|it: char| !it.is_ascii_digit()).filter(|count| !count.is_empty());
    let mut units = text.split(|it: char| it.is_ascii_digit()).filter(|unit| !unit.is_empty());
    let add = |total: i64, count: &str| {
        let unit = match units.next()? {
            "ns" => 1,
            "u" | "us" | "µ" | "µs" => MICROSECOND,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "d" => DAY,
            "w" => 7 * DAY,
            _ => return None,
        };
        total.checked_add(count.parse::<i64>().ok()?.checked_mul(unit)?)
    };
    let total = { counts }.try_fold(0, add).filter(|_| text.starts_with(|it: char| it.is_ascii_digit()));
    total.map(Token::Duration).ok_or_else(|| format!("invalid duration {text}; units are ns, u, ms, s, m, h, d and w"))
}
