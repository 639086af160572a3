//! Java's regular expressions, respelled for an engine that takes linear time. What it cannot do is refused by name.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};

use crate::base::limits::{FILTER_REGEX_BYTES, KIB};

/// Java's `$` and `\Z` also match before a final line break.
const END: &str = r"(?:(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])?\z)";
const BLANKS: &str = r" \t\x{A0}\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";
const BREAKS: &str = r"\n\x0B\f\r\x{85}\x{2028}\x{2029}";
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];
const GROUPS_LACKED: [(&str, &str); 5] = [
    ("?=", "look-ahead"),
    ("?!", "look-ahead"),
    ("?<=", "look-behind"),
    ("?<!", "look-behind"),
    ("?>", "atomic groups"),
];

pub fn compile(pattern: &str) -> Result<Regex, String> {
    let mut respelling = Respelling { rest: pattern, out: String::new(), class_depth: 0, multi_line: false };
    while let Some(character) = respelling.next() {
        respelling.take(character).map_err(|feature| format!("regular expressions here have no {feature}"))?;
    }
    let mut builder = RegexBuilder::new(&respelling.out);
    builder.dot_matches_new_line(true).size_limit(FILTER_REGEX_BYTES).dfa_size_limit(FILTER_REGEX_BYTES);
    builder.build().map_err(|error| match error {
        regex::Error::CompiledTooBig(bytes) => format!("the regular expression needs over {} KiB", bytes / KIB),
        // The lines before the last would show the respelled pattern.
        error => format!("bad regular expression: {}", error.to_string().rsplit("error: ").next().unwrap_or_default()),
    })
}

/// The name of a feature that is lacking.
type Lacking = &'static str;

struct Respelling<'a> {
    rest: &'a str,
    out: String,
    class_depth: usize,
    multi_line: bool,
}

impl<'a> Respelling<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// What comes before `end`, or all the rest.
    fn through(&mut self, end: &str) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        taken
    }

    fn literal(&mut self, code: u32) {
        let _ = write!(self.out, r"\x{{{code:X}}}");
    }

    fn take(&mut self, character: char) -> Result<(), Lacking> {
        let in_class = self.class_depth > 0;
        match character {
            '\\' => return self.escape(),
            '[' => self.open_class(),
            ']' if in_class => {
                self.class_depth -= 1;
                self.out.push(']');
            }
            // Java has no `[:alpha:]`, `~~` or `--` in a class.
            ':' | '~' if in_class => self.literal(character.into()),
            '-' if in_class && self.out.ends_with('-') => self.literal(character.into()),
            _ if in_class => self.out.push(character),
            '(' => return self.open_group(),
            '$' if !self.multi_line => self.out.push_str(END),
            '*' | '+' | '?' | '}' if self.rest.starts_with('+') => return Err("possessive quantifiers"),
            _ => self.out.push(character),
        }
        Ok(())
    }

    fn open_class(&mut self) {
        self.class_depth += 1;
        self.out.push('[');
        // A `]` that comes first does not close the class.
        for (start, spelling) in [("^", "^"), ("]", r"\]")] {
            if let Some(rest) = self.rest.strip_prefix(start) {
                self.rest = rest;
                self.out.push_str(spelling);
            }
        }
    }

    fn open_group(&mut self) -> Result<(), Lacking> {
        if let Some((_, feature)) = GROUPS_LACKED.iter().find(|(start, _)| self.rest.starts_with(start)) {
            return Err(feature);
        }
        self.out.push('(');
        let Some(rest) = self.rest.strip_prefix('?') else { return Ok(()) };
        let (flags, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
        if flags.contains(['U', 'd', 'c']) {
            return Err("flags U, d or c");
        }
        self.multi_line |= flags.contains('m');
        self.out.extend(["?", flags]);
        self.rest = rest;
        Ok(())
    }

    fn escape(&mut self) -> Result<(), Lacking> {
        let Some(letter) = self.next() else { return Err("backslash at the end") };
        let not = if letter.is_ascii_uppercase() { "^" } else { "" };
        match letter {
            'd' | 'D' => self.out.extend(["[", not, "0-9]"]),
            'w' | 'W' => self.out.extend(["[", not, "0-9A-Za-z_]"]),
            's' | 'S' => self.out.extend(["[", not, r"\x20\t\n\x0B\f\r]"]),
            'h' | 'H' => self.out.extend(["[", not, BLANKS, "]"]),
            'v' | 'V' => self.out.extend(["[", not, BREAKS, "]"]),
            'R' => self.out.extend([r"(?:\r\n|[", BREAKS, "])"]),
            'Z' => self.out.push_str(END),
            'Q' => self.through(r"\E").chars().for_each(|character| self.literal(character.into())),
            'p' | 'P' if self.rest.starts_with('{') => return self.property(letter, not),
            'x' if self.rest.starts_with('{') => {
                let digits = self.through("}");
                self.out.extend([r"\x", digits, "}"]);
            }
            'e' => self.literal(0x1B),
            'c' => {
                let control = self.next().ok_or("\\c at the end")?;
                self.literal(u32::from(control) ^ 0x40);
            }
            '0' => return self.octal(),
            '1'..='9' | 'k' => return Err("back-references"),
            'G' | 'X' | 'N' => return Err("\\G, \\X or \\N"),
            _ if letter.is_ascii_alphabetic() => self.out.extend(['\\', letter]),
            _ => self.literal(letter.into()),
        }
        Ok(())
    }

    fn octal(&mut self) -> Result<(), Lacking> {
        let longest = (1..=3).rev().find_map(|length| {
            let (digits, rest) = self.rest.split_at_checked(length).filter(|_| !self.rest.starts_with('+'))?;
            Some((u8::from_str_radix(digits, 8).ok()?, rest))
        });
        let code;
        (code, self.rest) = longest.ok_or("\\0 without octal digits")?;
        self.literal(code.into());
        Ok(())
    }

    fn property(&mut self, letter: char, not: &str) -> Result<(), Lacking> {
        let name = &self.through("}")[1..];
        if POSIX_CLASSES.contains(&name) {
            self.out.extend(["[[:", not, &name.to_lowercase(), ":]]"]);
        } else if name.starts_with("In") || name.starts_with("java") {
            return Err("Unicode blocks or java.lang.Character classes");
        } else {
            let _ = write!(self.out, r"\{letter}{{{}}}", name.strip_prefix("Is").unwrap_or(name));
        }
        Ok(())
    }
}
