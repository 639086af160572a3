//! Topic rights: filters in which `{user}` stands for the user's name.

use crate::base::limits::TOPIC_BYTES;
use crate::base::topic;

const USER: &str = "{user}";

pub fn check_template(template: &str) -> Result<(), String> {
    let filter = template.replace(USER, "user");
    if filter.len() > TOPIC_BYTES || !topic::is_filter(&filter) || filter.contains(['{', '}']) {
        return Err(format!("{template:.80?} is not a topic filter such as trackers/{USER}/#"));
    }
    Ok(())
}

/// The topics that one client may publish or subscribe to.
pub enum Topics {
    All,
    Only(Box<[Box<str>]>),
}

impl Topics {
    pub(super) fn of(templates: &[String], user: &str) -> Topics {
        Topics::Only(templates.iter().map(|template| template.replace(USER, user).into()).collect())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Topics::Only(filters) if filters.is_empty())
    }

    /// Whether a topic, or every topic that a filter matches, is among them.
    #[inline]
    pub fn cover(&self, wanted: &str) -> bool {
        match self {
            Topics::All => true,
            Topics::Only(filters) => filters.iter().any(|allowed| covers(allowed, wanted)),
        }
    }
}

fn covers(allowed: &str, wanted: &str) -> bool {
    let mut levels = wanted.split('/');
    for allowed in allowed.split('/') {
        if allowed == "#" {
            return true;
        } else if !levels.next().is_some_and(|level| level == allowed || (allowed == "+" && level != "#")) {
            return false;
        }
    }
    levels.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_covered_only_if_all_that_it_matches_is() {
        let topics = Topics::of(&["trackers/{user}/#".into(), "news/+".into()], "t1");
        for own in ["trackers/t1", "trackers/t1/gps", "trackers/t1/+/x", "trackers/t1/#", "news/+", "news/a"] {
            assert!(topics.cover(own), "{own}");
        }
        for other in ["#", "trackers/#", "trackers/+/gps", "trackers/t10", "+/t1", "news/#", "news/a/b", "news"] {
            assert!(!topics.cover(other), "{other}");
        }
    }
}
