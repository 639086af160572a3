//! The shell's syntax: the part of Ruby that HBase's commands are written in.
//!
//! ```text
//! call    = name [ items | "(" [ items ] ")" ]           ended by a line break or ";"
//! items   = item { "," item }
//! item    = value [ "=>" value ]
//! value   = 'text' | "text" | number | WORD | "[" [ items ] "]" | "{" [ items ] "}" | Bytes.toBytes(value)
//! ```

use super::quoted::Quoted;
use crate::base::limits::{SHELL_NESTING, SHELL_VALUES};

const RUBY: &str = "this shell runs HBase's commands, but not Ruby's variables, methods or loops";

/// What is wrong with a command, and at which of its bytes.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    pub message: String,
    pub at: usize,
    /// A further line may mend it.
    pub is_unfinished: bool,
}

impl Mistake {
    pub fn new(at: usize, message: impl Into<String>) -> Mistake {
        Mistake { message: message.into(), at, is_unfinished: false }
    }

    pub(super) fn unfinished(at: usize, message: impl Into<String>) -> Mistake {
        Mistake { is_unfinished: true, ..Mistake::new(at, message) }
    }
}

pub type Parsed<T> = Result<T, Mistake>;

pub struct Call {
    pub name: String,
    pub at: usize,
    pub arguments: Vec<Node>,
    /// Where the next command may start.
    pub end: usize,
}

pub struct Node {
    pub at: usize,
    pub value: Value,
}

pub enum Value {
    Text(Quoted),
    Number(String),
    /// `true`, `false`, `nil` or a constant.
    Word(String),
    List(Vec<Node>),
    /// Pairs of `NAME => value`, in braces or not.
    Options(Vec<(Node, Node)>),
}

/// The first command in `text`, or `None` if that holds only space and comments.
pub fn parse(text: &str) -> Parsed<Option<Call>> {
    let mut parser = Parser { text, at: 0, depth: 0, values: 0 };
    while parser.next_on_any_line().is_some() && parser.eat(";") {}
    if parser.rest().is_empty() { Ok(None) } else { parser.call().map(Some) }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    values: usize,
}

impl<'a> Parser<'a> {
    fn call(&mut self) -> Parsed<Call> {
        let (at, name) = (self.at, self.take_while(|it| it.is_alphanumeric() || it == '_'));
        if name.is_empty() {
            return Err(self.expected("a command"));
        }
        let arguments = match self.next() {
            None | Some('\n' | ';') => Vec::new(),
            Some('=' | '.') => return Err(Mistake::new(self.at, RUBY)),
            Some('(') => self.bracketed(')').map(gather)?,
            Some(_) => self.items(None).map(gather)?,
        };
        match self.next() {
            None if self.text.ends_with("\\\n") => Err(Mistake::unfinished(self.at - 2, "nothing follows this \\")),
            None | Some('\n' | ';') => Ok(Call { name: name.to_owned(), at, arguments, end: self.at }),
            Some('.') => Err(Mistake::new(self.at, RUBY)),
            Some(_) => Err(self.expected("a comma or the end of the command")),
        }
    }

    /// Values, each with its name if it has one, up to the bracket `close` or else as far as commas join them.
    fn items(&mut self, close: Option<char>) -> Parsed<Vec<(Option<Node>, Node)>> {
        let mut items = Vec::new();
        while close.is_none() || self.next_on_any_line() != close {
            let first = self.value()?;
            let is_word = matches!(first.value, Value::Word(_));
            let next = if close.is_some() { self.next_on_any_line() } else { self.next() };
            if self.eat("=>") {
                items.push((Some(first), self.value()?));
            } else if is_word && matches!(next, Some('=' | ':')) {
                return Err(self.expected("=>"));
            } else {
                items.push((None, first));
            }
            _ = if close.is_some() { self.next_on_any_line() } else { self.next() };
            if !self.eat(",") {
                break;
            }
        }
        Ok(items)
    }

    fn bracketed(&mut self, close: char) -> Parsed<Vec<(Option<Node>, Node)>> {
        let open = self.at;
        (self.at, self.depth) = (open + 1, self.depth + 1);
        if self.depth > SHELL_NESTING {
            return Err(Mistake::new(open, format!("brackets are nested more than {SHELL_NESTING} deep")));
        }
        let items = self.items(Some(close));
        if self.rest().is_empty() && items.as_ref().err().is_none_or(|mistake| mistake.at == self.at) {
            return Err(Mistake::unfinished(open, format!("this bracket has no closing {close}")));
        }
        let items = items?;
        if !self.rest().starts_with(close) {
            return Err(self.expected(&format!("a comma or {close}")));
        }
        (self.at, self.depth) = (self.at + 1, self.depth - 1);
        Ok(items)
    }

    fn value(&mut self) -> Parsed<Node> {
        let (first, at) = (self.next_on_any_line(), self.at);
        self.values += 1;
        let value = match first {
            _ if self.values > SHELL_VALUES => {
                return Err(Mistake::new(at, format!("a command has at most {SHELL_VALUES} values")));
            }
            Some('\'' | '"') => Value::Text(Quoted::read(self.text, &mut self.at)?),
            Some('[') => Value::List(self.bracketed(']').map(gather)?),
            Some('{') => {
                let named = |(name, value): (Option<Node>, Node)| match name {
                    Some(name) => Ok((name, value)),
                    None => Err(Mistake::new(value.at, "between braces, write NAME => value")),
                };
                Value::Options(self.bracketed('}')?.into_iter().map(named).collect::<Parsed<_>>()?)
            }
            Some('0'..='9' | '-') => {
                let number = self.take_while(|it| it.is_alphanumeric() || "_.-".contains(it)).replace('_', "");
                if !number.parse::<f64>().is_ok_and(f64::is_finite) {
                    return Err(Mistake::new(at, "this is not a number; text goes in quotes"));
                }
                Value::Number(number)
            }
            Some(letter) if letter.is_alphabetic() => self.word()?,
            _ => return Err(self.expected("a value")),
        };
        Ok(Node { at, value })
    }

    fn word(&mut self) -> Parsed<Value> {
        let (at, word) = (self.at, self.take_while(|it| it.is_alphanumeric() || "_.".contains(it)));
        if !self.rest().starts_with('(') {
            return Ok(Value::Word(word.to_owned()));
        } else if !word.ends_with("Bytes.toBytes") {
            let is_filter = word.contains("Filter");
            return Err(Mistake::new(at, if is_filter { "a filter is text, so it goes in quotes" } else { RUBY }));
        }
        let mut items = self.bracketed(')')?;
        let bytes = match (items.pop(), items.is_empty()) {
            (Some((None, Node { value: Value::Text(text), .. })), true) => Some(text),
            (Some((None, Node { value: Value::Number(number), .. })), true) => {
                number.parse::<i64>().ok().map(|number| Quoted::at(at, &number.to_be_bytes()))
            }
            _ => None,
        };
        bytes.map(Value::Text).ok_or_else(|| Mistake::new(at, "Bytes.toBytes takes one text or whole number"))
    }

    fn expected(&self, what: &str) -> Mistake {
        let found = match self.rest().chars().next() {
            None => return Mistake::unfinished(self.at, format!("expected {what}, but the command ends here")),
            Some('‘' | '’' | '“' | '”' | '„' | '`' | '´' | '＇' | '＂') => {
                return Mistake::new(self.at, "this is a curly quote or an accent; type a straight ' or \" instead");
            }
            Some(other) if other.is_ascii_graphic() || other.is_alphanumeric() => other.to_string(),
            Some(other) => format!("the character U+{:04X}", u32::from(other)),
        };
        Mistake::new(self.at, format!("expected {what}, but found {found}"))
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest().starts_with(token).then(|| self.at += token.len()).is_some()
    }

    fn take_while(&mut self, is_taken: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|it| !is_taken(it)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// Moves past space and a comment, and says what is next.
    fn next(&mut self) -> Option<char> {
        // Text that was copied from a web page may hold spaces of no width.
        let is_space = |it: char| it != '\n' && (it.is_whitespace() || matches!(it, '\u{200b}' | '\u{feff}'));
        while !self.take_while(is_space).is_empty() || self.eat("\\\n") {}
        if self.eat("#") {
            self.take_while(|it| it != '\n');
        }
        self.rest().chars().next()
    }

    fn next_on_any_line(&mut self) -> Option<char> {
        while self.next() == Some('\n') {
            self.at += 1;
        }
        self.next()
    }
}

/// Makes one value of each run of named items, as if it were in braces.
fn gather(items: Vec<(Option<Node>, Node)>) -> Vec<Node> {
    let (mut nodes, mut is_in_run) = (Vec::new(), false);
    for (name, value) in items {
        let continues = std::mem::replace(&mut is_in_run, name.is_some());
        match (name, nodes.last_mut()) {
            (None, _) => nodes.push(value),
            (Some(name), Some(Node { value: Value::Options(pairs), .. })) if continues => pairs.push((name, value)),
            (Some(name), _) => nodes.push(Node { at: name.at, value: Value::Options(vec![(name, value)]) }),
        }
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_goes_on_while_something_is_open() {
        for text in ["scan 't',\n", "scan 't', {\n", "scan 't', {A =>\n", "get 't', [1,\n", "get 'a\n", "list \\\n"] {
            assert!(parse(text).is_err_and(|mistake| mistake.is_unfinished), "{text}");
        }
        for text in ["put 'it's'\n", "scan 't', {A => 1]\n", "scan 't' {\n", "scan 't', {A = 1\n"] {
            assert!(parse(text).is_err_and(|mistake| !mistake.is_unfinished), "{text}");
        }
    }

    #[test]
    fn deep_brackets_and_endless_lists_are_refused() {
        assert!(parse(&format!("get {}1", "1,".repeat(SHELL_VALUES))).is_err_and(|it| it.message.contains("at most")));
        for bracket in ["[", "{", "Bytes.toBytes("] {
            let mistake = parse(&format!("get {}", bracket.repeat(100_000))).err().unwrap();
            assert!(mistake.message.contains("nested"), "{mistake:?}");
        }
    }

    #[test]
    fn any_text_is_read_or_has_a_mistake_within_it() {
        let pieces: Vec<&str> =
            "get| |'|\"|\\|\n|{|}|[|]|(|)|,|=>|#|;|x|1|-|값|’|u|.|Bytes.toBytes".split('|').collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = format!("put {text}");
            let at = parse(&text).map_or_else(|mistake| mistake.at, |call| call.unwrap().end);
            assert!(text.is_char_boundary(at), "{text:?}");
        }
    }
}
