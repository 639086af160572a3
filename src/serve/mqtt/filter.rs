//! What a subscription adds to a topic filter: bounds, and the topics that start with `$`.

use crate::base::limits::TOPIC_BYTES;
use crate::base::topic;

const MAX_LEVELS: usize = 64;

pub fn check(filter: &str) -> Result<(), &'static str> {
    if filter.len() > TOPIC_BYTES || filter.split('/').count() > MAX_LEVELS {
        Err("the filter is too long")
    } else if !topic::is_filter(filter) || filter.contains('\0') {
        Err("expected a filter in which + is a whole level and # the whole last level")
    } else {
        Ok(())
    }
}

pub fn is_shared(filter: &str) -> bool {
    filter.starts_with("$share/")
}

/// A filter that starts with a wildcard does not match such a topic.
pub fn is_reserved(topic: &str) -> bool {
    topic.starts_with('$')
}

/// What every topic that the filter matches starts with.
pub fn prefix(filter: &str) -> &str {
    filter.find(['+', '#']).map_or(filter, |wildcard| &filter[..wildcard.saturating_sub(1)])
}

pub fn matches(filter: &str, topic: &str) -> bool {
    !(is_reserved(topic) && filter.starts_with(['+', '#'])) && topic::matches(filter, topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_must_be_whole_levels() {
        for good in ["#", "+", "/", "/#", "a/+/b/#", "+/+", "$share/group/#"] {
            assert_eq!(check(good), Ok(()), "{good}");
        }
        for bad in ["", "a#", "#/a", "#/#", "a/#/b", "a+/b", "a/\0", &"a/".repeat(100)] {
            assert!(check(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn filters_match_level_by_level() {
        for (filter, topic) in [("a/#", "a"), ("a/#", "a/b/c"), ("+/+", "/a"), ("a/+", "a/"), ("$SYS/#", "$SYS/a")] {
            assert!(matches(filter, topic) && topic.starts_with(prefix(filter)), "{filter} {topic}");
        }
        for (filter, topic) in [("a/+", "a"), ("+", "/a"), ("a", "a/b"), ("a/#", "ab"), ("#", "$SYS/a")] {
            assert!(!matches(filter, topic), "{filter} {topic}");
        }
    }
}
