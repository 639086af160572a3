//! Text in quotes, with Ruby's escapes: all of them between double quotes, and only `\'` and `\\` between single ones.

use super::syntax::{Mistake, Parsed};

pub struct Quoted {
    pub bytes: Vec<u8>,
    /// Where in the command each byte was written, and then where the closing quote is.
    places: Vec<u32>,
}

impl Quoted {
    /// Bytes that were not written one by one.
    pub fn at(place: usize, bytes: &[u8]) -> Quoted {
        Quoted { bytes: bytes.to_vec(), places: vec![place as u32] }
    }

    /// Reads from the quote at `at`, and moves that past the closing one.
    pub fn read(command: &str, at: &mut usize) -> Parsed<Quoted> {
        let (open, mut text) = (*at, Quoted { bytes: Vec::new(), places: Vec::new() });
        let quote = char::from(command.as_bytes()[open]);
        *at += 1;
        while let Some(next) = command[*at..].chars().next() {
            let (place, after) = (*at, &command[*at + next.len_utf8()..]);
            *at += next.len_utf8();
            match (quote, next) {
                _ if next == quote => {
                    text.places.push(place as u32);
                    return Ok(text);
                }
                ('"', '#') if after.starts_with('{') => {
                    return Err(Mistake::new(place, "this shell does not run Ruby's #{...}; write \\# for a #"));
                }
                ('"', '\\') => *at += escape(after, &mut text.bytes).map_err(|why| Mistake::new(place, why))?,
                ('\'', '\\') if after.starts_with(['\'', '\\']) => {
                    text.bytes.push(after.as_bytes()[0]);
                    *at += 1;
                }
                _ => text.bytes.extend_from_slice(&command.as_bytes()[place..*at]),
            }
            text.places.resize(text.bytes.len(), place as u32);
        }
        let hint = if command[open..].contains(['’', '”']) { "; a curly one does not close it" } else { "" };
        Err(Mistake::unfinished(open, format!("this text has no closing {quote}{hint}")))
    }

    /// Where in the command one of its bytes was written.
    pub fn place_of(&self, byte: usize) -> usize {
        self.places[byte.min(self.places.len() - 1)] as usize
    }
}

/// Adds what the text after a backslash stands for, and returns how much of that text it took.
fn escape(after: &str, bytes: &mut Vec<u8>) -> Result<usize, &'static str> {
    let number = |start: usize, most: usize, radix: u32| {
        let len = after[start..].chars().take(most).take_while(|it| it.is_digit(radix)).count();
        u32::from_str_radix(&after[start..start + len], radix).ok().map(|number| (number, start + len))
    };
    let (byte, len) = match after.chars().next() {
        Some('x') => number(1, 2, 16).ok_or("\\x takes two hexadecimal digits")?,
        Some('0'..='7') => number(0, 3, 8).unwrap_or_default(),
        Some('u') => {
            let letter = number(1, 4, 16).filter(|&(_, len)| len == 5).and_then(|(code, _)| char::from_u32(code));
            bytes.extend(letter.ok_or("\\u takes the four hexadecimal digits of a character")?.to_string().bytes());
            return Ok(5);
        }
        Some('\n') => return Ok(1),
        Some(letter) if letter.is_ascii() => {
            let named = "abtnvfres".find(letter).map(|index| b"\x07\x08\t\n\x0b\x0c\r\x1b "[index]);
            (named.map_or(letter.into(), u32::from), 1)
        }
        _ => return Ok(0),
    };
    bytes.push(byte as u8);
    Ok(len)
}
