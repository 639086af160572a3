//! The grammar of a line, as a cursor that reads one part at a time:
//!
//! ```text
//! measurement[,tag=value...] field=value[,field=value...] [time]
//! ```

use std::borrow::Cow;

use memchr::{memchr, memchr2, memchr3};

use super::number::{EXACT_DIGITS, digits, short_decimal};
use crate::base::value::Value;
use crate::table::series::Series;

/// Why a line is bad. It is boxed to keep the results of the hot path in registers.
#[derive(Debug)]
pub struct Fault(pub Box<FaultDetail>);

#[derive(Debug)]
pub struct FaultDetail {
    pub reason: String,
    /// The text ended inside a string, so more of it might mend the line.
    pub cut_short: bool,
}

impl From<String> for Fault {
    #[cold]
    fn from(reason: String) -> Fault {
        Fault(Box::new(FaultDetail { reason, cut_short: false }))
    }
}

pub type Parsed<T> = Result<T, Fault>;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
    /// The newlines passed so far.
    pub newlines: u64,
    pub strings_span_lines: bool,
}

impl<'a> Cursor<'a> {
    /// The next byte. The end of the text ends a line like a newline.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(b'\n')
    }

    /// Has code that is not inlined move a copy of the cursor, so that the cursor itself can stay in registers.
    #[inline(always)]
    pub fn lend<T>(&mut self, read: impl FnOnce(&mut Cursor<'a>) -> T) -> T {
        let mut copy = *self;
        let result = read(&mut copy);
        *self = copy;
        result
    }

    /// Moves past blank lines, comments and indentation, and says whether a line is left.
    #[inline(always)]
    pub fn find_line(&mut self) -> bool {
        while let Some(&byte) = self.text.get(self.at) {
            match byte {
                b'$'.. => return true,
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\n' | b'#' => drop(self.skip_line()),
                _ => return true,
            }
        }
        false
    }

    /// Moves past the next newline, and returns what came before it.
    #[inline(always)]
    pub fn skip_line(&mut self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let len = memchr(b'\n', rest);
        self.at += len.map_or(rest.len(), |len| len + 1);
        self.newlines += 1;
        rest[..len.unwrap_or(rest.len())].trim_ascii_end()
    }

    /// The measurement and tags, unread. [`spell_series`] reads them.
    #[inline(always)]
    pub fn series(&mut self) -> Parsed<&'a [u8]> {
        let start = self.at;
        loop {
            self.at += memchr2(b' ', b'\n', &self.text[self.at..]).unwrap_or(self.text.len() - self.at);
            if self.peek() == b'\n' {
                return Err(String::from("the line has no fields; expected `measurement field=value`").into());
            } else if self.text[self.at - 1] != b'\\' {
                let series = &self.text[start..self.at];
                self.at += 1;
                self.skip_spaces();
                return Ok(series);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    fn skip_spaces(&mut self) {
        while self.peek() == b' ' {
            self.at += 1;
        }
    }

    /// A field's name, and the `=` after it.
    pub fn field_name(&mut self) -> Parsed<Cow<'a, str>> {
        let rest = &self.text[self.at..];
        let raw = &rest[..find_unescaped(rest, |byte| matches!(byte, b'=' | b',' | b' ' | b'\n'))];
        self.at += raw.len();
        match (raw.trim_ascii_end(), self.peek()) {
            ([], b'=') => Err(String::from("a field has no name before its `=`").into()),
            ([], _) => Err(String::from("expected a field, as `name=value`").into()),
            (_, b'=') => {
                self.at += 1;
                Ok(name(raw, b",= ", "field name")?)
            }
            (raw, _) => {
                Err(format!("field {} has no `=value`; write a space inside a name as `\\ `", quoted(raw)).into())
            }
        }
    }

    /// A field's value. A string with escapes is written out in `scratch`.
    #[inline(always)]
    pub fn value<'s>(&mut self, scratch: &'s mut String) -> Parsed<Value<'s>>
    where
        'a: 's,
    {
        if let Some((value, end)) = self.plain_number()
            && ends_value(self.byte(end))
        {
            self.at = end;
            return Ok(value);
        }
        self.lend(|it| if it.peek() == b'"' { it.string(scratch).map(Value::Text) } else { it.other_value() })
    }

    /// The usual numbers, and where they end: integers that cannot overflow, and short decimals.
    #[inline(always)]
    fn plain_number(&self) -> Option<(Value<'static>, usize)> {
        // The sign is looked for only when there is no digit, so that reading the digits does not wait for it.
        let (negative, (whole, end)) = match digits(self.text, self.at, 0) {
            (_, end) if end == self.at && self.peek() == b'-' => (true, digits(self.text, self.at + 1, 0)),
            unsigned => (false, unsigned),
        };
        let start = self.at + usize::from(negative);
        if !(1..EXACT_DIGITS).contains(&(end - start)) {
            return None;
        }
        let (mantissa, places, end) = match self.byte(end) {
            b'i' => return Some((Value::Int(if negative { -(whole as i64) } else { whole as i64 }), end + 1)),
            b'.' => {
                let (mantissa, fraction_end) = digits(self.text, end + 1, whole);
                (mantissa, fraction_end - end - 1, fraction_end)
            }
            _ => (whole, 0, end),
        };
        let float = short_decimal(mantissa, places).filter(|_| end - start <= EXACT_DIGITS)?;
        Some((Value::Float(if negative { -float } else { float }), end))
    }

    fn other_value(&mut self) -> Parsed<Value<'static>> {
        let rest = &self.text[self.at..];
        let token = &rest[..rest.iter().position(|&byte| ends_value(byte)).unwrap_or(rest.len())];
        self.at += token.len();
        let value = match token {
            b"t" | b"T" | b"true" | b"True" | b"TRUE" => Some(Value::Bool(true)),
            b"f" | b"F" | b"false" | b"False" | b"FALSE" => Some(Value::Bool(false)),
            // QuestDB's clients end a field that is a time in microseconds with `t`.
            [b'-' | b'0'..=b'9', .., b'i' | b't'] => integer(&token[..token.len() - 1]).map(Value::Int),
            [b'0'..=b'9', ..] if token.ends_with(b"u") => integer(&token[..token.len() - 1]).map(Value::Uint),
            [b'-' | b'.' | b'0'..=b'9', ..] => {
                fast_float2::parse(token).ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
            }
            [] => return Err(String::from("a field has no value after its `=`").into()),
            _ => {
                return Err(format!("{} is not a number, a boolean or a string in double quotes", quoted(token)).into());
            }
        };
        value.ok_or_else(|| format!("{} is not a valid number, or is out of range for its type", quoted(token)).into())
    }

    fn string<'s>(&mut self, scratch: &'s mut String) -> Parsed<&'s str>
    where
        'a: 's,
    {
        let (start, mut has_escapes) = (self.at + 1, false);
        let mut end = start;
        loop {
            let found = memchr3(b'"', b'\\', b'\n', &self.text[end..]).map(|len| end + len);
            match found.map(|at| (at, self.text[at])) {
                Some((at, b'"')) => break end = at,
                Some((at, b'\\')) if matches!(self.byte(at + 1), b'"' | b'\\') => (end, has_escapes) = (at + 2, true),
                Some((at, b'\\')) => end = at + 1,
                Some((at, _)) if self.strings_span_lines => (end, self.newlines) = (at + 1, self.newlines + 1),
                _ => {
                    let reason = "a string has no closing quote".into();
                    return Err(Fault(Box::new(FaultDetail { reason, cut_short: self.strings_span_lines })));
                }
            }
        }
        self.at = end + 1;
        if !ends_value(self.peek()) {
            return Err(
                String::from("text follows a string's closing quote; write a quote inside one as `\\\"`").into()
            );
        }
        let raw = utf8(&self.text[start..end], "string")?;
        if !has_escapes {
            return Ok(raw);
        }
        scratch.clear();
        let mut characters = raw.chars().peekable();
        while let Some(character) = characters.next() {
            scratch
                .push(characters.next_if(|&next| character == '\\' && matches!(next, '"' | '\\')).unwrap_or(character));
        }
        Ok(scratch)
    }

    /// Moves past the comma before another field, if there is one.
    #[inline(always)]
    pub fn has_more_fields(&mut self) -> bool {
        if self.peek() != b',' {
            return false;
        }
        self.at += 1;
        true
    }

    /// The number after the fields, if there is one, and the end of the line.
    #[inline(always)]
    pub fn time(&mut self) -> Parsed<Option<i64>> {
        let start = self.at + 1;
        if self.peek() == b' ' {
            let (number, end) = digits(self.text, start, 0);
            if (1..=EXACT_DIGITS).contains(&(end - start))
                && number <= i64::MAX as u64
                && self.text.get(end) == Some(&b'\n')
            {
                (self.at, self.newlines) = (end + 1, self.newlines + 1);
                return Ok(Some(number as i64));
            }
        }
        match self.skip_line().trim_ascii_start() {
            [] => Ok(None),
            token => integer(token).map(Some).ok_or_else(|| {
                format!("{} is not a time: expected one whole number of 64 bits after the fields", quoted(token)).into()
            }),
        }
    }
}

#[inline(always)]
fn ends_value(byte: u8) -> bool {
    matches!(byte, b',' | b' ' | b'\n' | b'\r')
}

fn integer<T: std::str::FromStr>(token: &[u8]) -> Option<T> {
    str::from_utf8(token).ok().filter(|token| !token.starts_with('+'))?.parse().ok()
}

/// Writes the canonical spelling of a line's measurement and tags.
pub fn spell_series(raw: &[u8], canonical: &mut String) -> Result<(), String> {
    let mut rest = raw;
    let measurement = name(split_off(&mut rest, b','), b", ", "measurement")?;
    let mut tags = Vec::with_capacity(16);
    while let Some(after_comma) = rest.get(1..) {
        rest = after_comma;
        let mut tag = split_off(&mut rest, b',');
        let key = name(split_off(&mut tag, b'='), b",= ", "tag name")?;
        let mut value = tag.get(1..).unwrap_or_default();
        let whole = split_off(&mut value, b'=');
        if !value.is_empty() {
            return Err(format!("the value of tag {key:?} holds a `=`; write it as `\\=`"));
        }
        tags.push((key, unescape(utf8(whole, "tag value")?, b",= ")));
    }
    Series::spell(canonical, &measurement, &mut tags).map(drop)
}

/// Takes what comes before the first unescaped `separator`, and leaves that in `text`.
fn split_off<'a>(text: &mut &'a [u8], separator: u8) -> &'a [u8] {
    let before;
    (before, *text) = text.split_at(find_unescaped(text, |byte| byte == separator));
    before
}

/// The index of the first separator that no backslash precedes, or the length. Nothing escapes a newline.
#[inline]
fn find_unescaped(text: &[u8], is_separator: impl Fn(u8) -> bool) -> usize {
    let is_escaped = |at: usize| at > 0 && text[at - 1] == b'\\' && text[at] != b'\n';
    (0..text.len()).find(|&at| is_separator(text[at]) && !is_escaped(at)).unwrap_or(text.len())
}

fn name<'a>(raw: &'a [u8], escapable: &[u8], what: &str) -> Result<Cow<'a, str>, String> {
    if raw.iter().any(u8::is_ascii_control) {
        return Err(format!("the {what} {} holds a control character", quoted(raw)));
    }
    Ok(unescape(utf8(raw, what)?, escapable))
}

/// Drops each backslash that comes before one of `escapable`. Any other is an ordinary character.
fn unescape<'a>(raw: &'a str, escapable: &[u8]) -> Cow<'a, str> {
    if !raw.bytes().any(|byte| byte == b'\\') {
        return Cow::Borrowed(raw);
    }
    let escapes_next = |at: usize| raw.as_bytes().get(at + 1).is_some_and(|next| escapable.contains(next));
    raw.char_indices().filter(|&(at, character)| character != '\\' || !escapes_next(at)).map(|(_, it)| it).collect()
}

fn utf8<'a>(raw: &'a [u8], what: &str) -> Result<&'a str, String> {
    str::from_utf8(raw).map_err(|_| format!("a {what} is not valid UTF-8"))
}

/// The start of some input, to be shown in a reason.
fn quoted(raw: &[u8]) -> String {
    let shown = &raw[..raw.len().min(40)];
    format!("{:?}{}", String::from_utf8_lossy(shown), if shown.len() < raw.len() { "..." } else { "" })
}
