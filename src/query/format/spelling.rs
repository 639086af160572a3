//! Names and values as line protocol spells them. What it cannot spell is refused, never changed.

use crate::base::value::Value;

/// A comment which says that the times after it are in the unit that follows.
pub const PRECISION_COMMENT: &str = "# precision=";

pub fn measurement(out: &mut Vec<u8>, name: &str) -> Result<(), String> {
    if name.starts_with(['#', '\u{feff}']) {
        return Err(refusal("measurement", name, "starts as a comment or a file does"));
    }
    write_name(out, "measurement", name, b", ")
}

/// Writes `,key=value`.
pub fn tag(out: &mut Vec<u8>, key: &str, value: &str) -> Result<(), String> {
    if value.contains('\n') {
        return Err(refusal("tag value", value, "holds a line break"));
    }
    out.push(b',');
    write_name(out, "tag name", key, b",= ")?;
    out.push(b'=');
    write_bare(out, "tag value", value, b",= ")
}

/// Writes `name=`.
pub fn field_name(out: &mut Vec<u8>, name: &str) -> Result<(), String> {
    write_name(out, "field name", name, b",= ").map(|()| out.push(b'='))
}

#[inline]
pub fn value(out: &mut Vec<u8>, value: Value) -> Result<(), String> {
    match value {
        Value::Float(float) if float.is_finite() => {
            let mut digits = zmij::Buffer::new();
            let digits = digits.format_finite(float);
            out.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
        }
        Value::Int(int) => {
            out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes());
            out.push(b'i');
        }
        Value::Uint(uint) => {
            out.extend_from_slice(itoa::Buffer::new().format(uint).as_bytes());
            out.push(b'u');
        }
        Value::Bool(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
        Value::Text(text) => {
            out.push(b'"');
            write_escaped(out, text, b"\"\\");
            out.push(b'"');
        }
        Value::Float(_) | Value::Bytes(_) => return Err(format!("line protocol cannot spell the value {value:?}")),
    }
    Ok(())
}

fn write_name(out: &mut Vec<u8>, what: &str, name: &str, special: &[u8]) -> Result<(), String> {
    if name.bytes().any(|byte| byte.is_ascii_control()) {
        return Err(refusal(what, name, "holds a control character"));
    }
    write_bare(out, what, name, special)
}

/// Outside quotes nothing escapes a backslash, so one at the end would escape the separator after it.
fn write_bare(out: &mut Vec<u8>, what: &str, text: &str, special: &[u8]) -> Result<(), String> {
    match text.as_bytes() {
        [] => return Err(refusal(what, text, "is empty")),
        [.., b'\\'] => return Err(refusal(what, text, "ends in a backslash")),
        _ => write_escaped(out, text, special),
    }
    Ok(())
}

#[inline]
fn write_escaped(out: &mut Vec<u8>, text: &str, special: &[u8]) {
    for byte in text.bytes() {
        if special.contains(&byte) {
            out.push(b'\\');
        }
        out.push(byte);
    }
}

#[cold]
fn refusal(what: &str, text: &str, why: &str) -> String {
    format!("line protocol cannot spell the {what} {text:?}, which {why}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_read_back_as_something_else_is_refused() {
        let out = &mut Vec::new();
        assert!(tag(out, "path", "C:\\").unwrap_err().ends_with("ends in a backslash"));
        assert!(tag(out, "topic", "a\nb").unwrap_err().ends_with("holds a line break"));
        assert!(measurement(out, "#1").unwrap_err().contains("comment"));
        assert!(field_name(out, "a\tb").unwrap_err().ends_with("holds a control character"));
    }
}
