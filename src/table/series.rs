//! A series in its one canonical spelling: `measurement,key=value,...` with the tags sorted by key.
//!
//! The bytes `%`, `,`, `=` and `|` inside a name are written as `%25`, `%2C`, `%3D` and `%7C`. So a separator is always
//! a separator, and the text splits without being parsed. Stored rowkeys hold this spelling: it can never change.

use std::borrow::Cow;

const ESCAPES: [(char, &str); 4] = [(',', "%2C"), ('=', "%3D"), ('|', "%7C"), ('%', "%25")];

/// The canonical text of a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series<'a>(pub &'a str);

impl<'a> Series<'a> {
    /// Spells a series into `text`. Sorts `tags`, and fails if a name is empty or a tag is given twice.
    pub fn spell<S: AsRef<str>>(
        text: &'a mut String,
        measurement: &str,
        tags: &mut [(S, S)],
    ) -> Result<Series<'a>, String> {
        if measurement.is_empty() {
            return Err("the measurement is empty".into());
        }
        tags.sort_unstable_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        text.clear();
        text.push_str(&escape(measurement));
        let mut previous = "";
        for (key, value) in tags.iter().map(|(key, value)| (key.as_ref(), value.as_ref())) {
            if key.is_empty() {
                return Err("a tag has no name".into());
            } else if value.is_empty() {
                return Err(format!("tag {key:?} has no value"));
            } else if key == previous {
                return Err(format!("tag {key:?} is given twice"));
            }
            previous = key;
            text.push(',');
            text.push_str(&escape(key));
            text.push('=');
            text.push_str(&escape(value));
        }
        Ok(Series(text))
    }

    pub fn measurement(self) -> Cow<'a, str> {
        unescape(self.escaped_measurement())
    }

    pub fn escaped_measurement(self) -> &'a str {
        self.terms().next().unwrap_or_default()
    }

    /// The tags, sorted by key.
    pub fn tags(self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> {
        self.terms()
            .skip(1)
            .filter_map(|term| term.split_once('='))
            .map(|(key, value)| (unescape(key), unescape(value)))
    }

    pub fn tag(self, key: &str) -> Option<Cow<'a, str>> {
        self.tags().find(|tag| tag.0 == key).map(|tag| tag.1)
    }

    /// The measurement and then each `key=value`, still escaped.
    pub fn terms(self) -> impl Iterator<Item = &'a str> {
        self.0.split(',')
    }
}

/// A name as it is spelled inside a series.
pub fn escape(name: &str) -> Cow<'_, str> {
    if !name.bytes().fold(false, |found, byte| found | matches!(byte, b',' | b'=' | b'|' | b'%')) {
        return Cow::Borrowed(name);
    }
    Cow::Owned(ESCAPES.iter().rev().fold(name.to_owned(), |name, (plain, escaped)| name.replace(*plain, escaped)))
}

pub fn unescape(name: &str) -> Cow<'_, str> {
    if !name.contains('%') {
        return Cow::Borrowed(name);
    }
    let plain = |name: String, (plain, escaped): &(char, &str)| name.replace(escaped, plain.encode_utf8(&mut [0; 4]));
    Cow::Owned(ESCAPES.iter().fold(name.to_owned(), plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_back_as_given() {
        let mut text = String::new();
        let series = Series::spell(&mut text, "%", &mut [("z", "a,b=c|d"), ("k=", "%2C é\\")]).unwrap();
        assert_eq!(series.0, "%25,k%3D=%252C é\\,z=a%2Cb%3Dc%7Cd");
        assert_eq!(series.measurement(), "%");
        assert_eq!(series.tag("k=").unwrap(), "%2C é\\");
        assert_eq!(series.tag("z").unwrap(), "a,b=c|d");
    }

    #[test]
    fn a_repeated_tag_is_refused() {
        let refusal = Series::spell(&mut String::new(), "m", &mut [("a", "1"), ("b", "2"), ("a", "3")]).unwrap_err();
        assert_eq!(refusal, "tag \"a\" is given twice");
    }
}
