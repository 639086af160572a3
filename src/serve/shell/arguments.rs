//! A command's arguments and options, taken one by one as what they should be.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::quoted::Quoted;
use super::syntax::{Call, Mistake, Node, Parsed, Value};

/// What HBase's commands take and Saltern's do not. Any other unknown option is taken to be misspelt.
const LACKING: [&str; 13] = [
    "TTL",
    "ATTRIBUTES",
    "VISIBILITY",
    "AUTHORIZATIONS",
    "CONSISTENCY",
    "REGION_REPLICA_ID",
    "ISOLATION_LEVEL",
    "READ_TYPE",
    "ALL_METRICS",
    "METRICS",
    "ALLOW_PARTIAL_RESULTS",
    "FORMATTER_CLASS",
    "SPLITS_FILE",
];

pub struct Arguments {
    nodes: VecDeque<Node>,
    end: usize,
    /// The options that the command has.
    known: &'static [&'static str],
}

/// Each with its name in capitals, and the place of that.
pub struct Options(pub Vec<(String, usize, Node)>);

impl Arguments {
    pub fn new(call: Call, known: &'static [&'static str]) -> Arguments {
        Arguments { nodes: call.arguments.into(), end: call.end, known }
    }

    pub fn required(&mut self, what: &str) -> Parsed<Node> {
        let at = self.nodes.front().map_or(self.end, |node| node.at);
        self.optional().ok_or_else(|| Mistake::new(at, format!("expected {what} here")))
    }

    /// The next argument, unless that is options.
    pub fn optional(&mut self) -> Option<Node> {
        self.nodes.pop_front_if(|node| !matches!(node.value, Value::Options(_)))
    }

    pub fn any(&mut self) -> Option<Node> {
        self.nodes.pop_front()
    }

    /// The options that come next, if any do. They are all among those that the command has.
    pub fn options(&mut self) -> Parsed<Options> {
        let node = self.nodes.pop_front_if(|node| matches!(node.value, Value::Options(_)));
        let options = node.map_or(Ok(Options(Vec::new())), Node::options)?;
        match options.0.iter().find(|(name, ..)| !self.known.contains(&name.as_str())) {
            Some((name, at, _)) => Err(unknown_option(name, *at, self.known)),
            None => Ok(options),
        }
    }

    /// The last options. Nothing may follow them.
    pub fn finish(mut self) -> Parsed<Options> {
        let options = self.options()?;
        self.any().map_or(Ok(options), |extra| Err(extra.mistake("this argument is one too many")))
    }
}

pub fn unknown_option(name: &str, at: usize, known: &[&str]) -> Mistake {
    let message = match closest(name, known.iter().copied()) {
        _ if LACKING.contains(&name) => format!("{name} is not supported here"),
        Some(meant) => format!("there is no option {name}; did you mean {meant}?"),
        None if known.is_empty() => format!("there is no option {name}: this command takes none"),
        None => format!("there is no option {name}; there are {}", known.join(", ")),
    };
    Mistake::new(at, message)
}

/// The word that `typed` is most likely a misspelling of.
pub fn closest<'a>(typed: &str, words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    let distances = words.map(|word| (strsim::osa_distance(&typed, &word.to_lowercase()), word));
    distances.min().filter(|&(distance, word)| distance <= (word.len() / 3).clamp(1, 3)).map(|(_, word)| word)
}

impl Options {
    pub fn take(&mut self, name: &str) -> Option<Node> {
        self.0.iter().position(|option| option.0 == name).map(|index| self.0.remove(index).2)
    }

    pub fn read<T>(&mut self, name: &str, read: impl FnOnce(Node) -> Parsed<T>) -> Parsed<Option<T>> {
        self.take(name).map(read).transpose()
    }
}

impl Node {
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.at, message)
    }

    /// Text, or the text of a number or a boolean.
    pub fn quoted(self) -> Parsed<Quoted> {
        match self.value {
            Value::Text(text) => Ok(text),
            Value::Number(text) => Ok(Quoted::at(self.at, text.as_bytes())),
            Value::Word(word) if word == "true" || word == "false" => Ok(Quoted::at(self.at, word.as_bytes())),
            Value::Word(word) => Err(Mistake::new(self.at, format!("text goes in quotes: '{word}'"))),
            Value::List(_) | Value::Options(_) => Err(self.mistake("expected text in quotes")),
        }
    }

    pub fn bytes(self) -> Parsed<Vec<u8>> {
        Ok(self.quoted()?.bytes)
    }

    pub fn text(self) -> Parsed<String> {
        let at = self.at;
        String::from_utf8(self.bytes()?).map_err(|_| Mistake::new(at, "this must be UTF-8"))
    }

    /// A setting, which may be written with quotes or without.
    pub fn word(self) -> Parsed<String> {
        if let Value::Word(word) = self.value { Ok(word) } else { self.text() }
    }

    pub fn integer(self, range: RangeInclusive<i64>) -> Parsed<i64> {
        let mistake = match range.clone().into_inner() {
            (i64::MIN, i64::MAX) => self.mistake("expected a whole number"),
            (least, i64::MAX) => self.mistake(format!("expected a whole number, {least} or more")),
            (least, most) => self.mistake(format!("expected a whole number from {least} to {most}")),
        };
        self.word().ok().and_then(|word| word.parse().ok()).filter(|number| range.contains(number)).ok_or(mistake)
    }

    pub fn timestamp(self) -> Parsed<i64> {
        let at = self.at;
        self.integer(0..=i64::MAX).map_err(|_| Mistake::new(at, "expected a timestamp, in milliseconds since 1970"))
    }

    pub fn flag(self) -> Parsed<bool> {
        let mistake = self.mistake("expected true or false");
        self.word().ok().and_then(|word| word.to_lowercase().parse().ok()).ok_or(mistake)
    }

    /// The items of a list. Anything else is a list of one.
    pub fn list(self) -> Vec<Node> {
        if let Value::List(items) = self.value { items } else { vec![self] }
    }

    pub fn options(self) -> Parsed<Options> {
        let Value::Options(pairs) = self.value else { return Err(self.mistake("expected NAME => value")) };
        let (mut options, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for (name, value) in pairs {
            let (at, name) = (name.at, name.word()?.to_uppercase());
            if !seen.insert(name.clone()) {
                return Err(Mistake::new(at, format!("{name} is given twice")));
            }
            options.push((name, at, value));
        }
        Ok(Options(options))
    }
}
