//! MQTT topic filters, in which `+` stands for one level and a final `#` for any number, even none.

use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter(String);

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Filter, String> {
        if !is_filter(text) {
            return Err("expected an MQTT filter such as home/+/temperature or zigbee2mqtt/#".into());
        }
        Ok(Filter(text.to_owned()))
    }
}

impl Filter {
    /// The one topic that it matches, if it has no wildcard.
    pub fn as_topic(&self) -> Option<&str> {
        (!self.0.contains(['+', '#'])).then_some(&self.0)
    }

    pub fn matches(&self, topic: &str) -> bool {
        matches(&self.0, topic)
    }
}

pub fn is_filter(text: &str) -> bool {
    let mut levels = text.strip_suffix("/#").unwrap_or(text).split('/');
    text == "#" || (!text.is_empty() && levels.all(|level| level == "+" || !level.contains(['+', '#'])))
}

pub fn matches(filter: &str, topic: &str) -> bool {
    let mut levels = topic.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        } else if !levels.next().is_some_and(|level| wanted == "+" || wanted == level) {
            return false;
        }
    }
    levels.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_stand_for_whole_levels() {
        let matches = |filter: &str| filter.parse::<Filter>().map(|filter| filter.matches("a/b")).ok();
        assert_eq!(["#", "a/#", "a/b/#", "+/b", "a/b"].map(matches), [Some(true); 5]);
        assert_eq!(["a", "+", "a/b/+", "b/#"].map(matches), [Some(false); 4]);
        assert_eq!(["", "a#", "#/b", "a/b+", "#/#"].map(matches), [None; 5]);
    }
}
