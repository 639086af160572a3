//! The parser's place among the tokens, and the small steps that its rules are made of.

use std::ops::Range;

use super::lexer::{Token, is_reserved, place, tokenize};
use super::{Bindings, Parsed};
use crate::query::influxql::datum::Datum;

/// How deep parentheses, calls, operators and subqueries may nest.
pub const DEPTH: usize = 64;

pub struct Tokens<'a> {
    text: &'a str,
    /// Reversed, so that the next one is the last.
    ahead: Vec<(Token<'a>, Range<usize>)>,
    depth: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, bindings: &Bindings) -> Parsed<Tokens<'a>> {
        let mut ahead = tokenize(text, bindings)?;
        ahead.reverse();
        Ok(Tokens { text, ahead, depth: 0 })
    }

    pub fn peek(&self) -> &Token<'a> {
        self.ahead.last().map_or(&Token::End, |next| &next.0)
    }

    /// Takes the next token, if `read` makes something of it.
    pub fn take<T>(&mut self, read: impl FnOnce(&Token<'a>) -> Option<T>) -> Option<T> {
        read(self.peek()).inspect(|_| drop(self.ahead.pop()))
    }

    /// Whether the next tokens are the keywords or symbols of `phrase`, which has spaces between them.
    pub fn sees(&self, phrase: &str) -> bool {
        let mut ahead = self.ahead.iter().rev();
        phrase.split(' ').all(|expected| match ahead.next() {
            Some((Token::Word(found) | Token::Symbol(found), _)) => found.eq_ignore_ascii_case(expected),
            _ => false,
        })
    }

    pub fn accept(&mut self, phrase: &str) -> bool {
        let is_there = self.sees(phrase);
        if is_there {
            self.ahead.truncate(self.ahead.len() - phrase.split(' ').count());
        }
        is_there
    }

    /// Accepts the first of some phrases that is there, and returns its meaning.
    pub fn choose<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|choice| self.accept(choice.0)).map(|choice| choice.1.clone())
    }

    pub fn expect(&mut self, phrase: &str) -> Parsed<()> {
        if self.accept(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub fn expected(&self, what: &str) -> String {
        let bytes = self.ahead.last().map_or(0..0, |next| next.1.clone());
        let found = if bytes.is_empty() { "EOF" } else { &self.text[bytes.clone()] };
        format!("found {found:.40}, expected {what} at {}", place(self.text, bytes.start))
    }

    /// What `rule` reads after `phrase`, if that is there.
    pub fn clause<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.accept(phrase).then(|| rule(self)).transpose()
    }

    /// One or more of what `rule` reads, with `separator` between them.
    pub fn list<T>(&mut self, separator: &str, rule: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.accept(separator) {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    /// What `rule` reads, and the `)` after it.
    pub fn enclosed<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        if self.depth > DEPTH {
            return Err(too_deep());
        }
        let inner = rule(self)?;
        self.depth -= 1;
        self.expect(")").map(|()| inner)
    }

    pub fn take_name(&mut self) -> Option<String> {
        self.take(|token| match token {
            Token::Word(word) if !is_reserved(word) => Some((*word).into()),
            Token::Quoted(name) => Some(name.clone()),
            _ => None,
        })
    }

    pub fn name(&mut self) -> Parsed<String> {
        self.take_name().ok_or_else(|| self.expected("identifier"))
    }

    pub fn count(&mut self) -> Parsed<usize> {
        let count = self.take(|token| match token {
            Token::Literal(Datum::Int(count)) => usize::try_from(*count).ok(),
            _ => None,
        });
        count.ok_or_else(|| self.expected("integer"))
    }
}

pub fn too_deep() -> String {
    format!("the query nests more than {DEPTH} deep")
}
