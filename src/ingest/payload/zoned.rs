//! Times that state their zone, as the usual languages print them.

use chrono::DateTime;

use crate::base::time::{MILLISECOND, Time};

/// Beside RFC 3339 and RFC 2822. `%#z` also takes `Z`, and an offset of whole hours.
const PATTERNS: [&str; 6] = [
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f %#z",
    "%Y-%m-%dT%H:%M%#z",
    "%Y/%m/%d %H:%M:%S%.f %#z",
    "%Y%m%dT%H%M%S%.f%#z",
    "%a %b %d %Y %H:%M:%S GMT%z",
];

pub fn parse(text: &str) -> Option<Time> {
    DateTime::parse_from_rfc3339(text).map_or_else(|_| parse_loosely(text), |zoned| zoned.timestamp_nanos_opt())
}

fn parse_loosely(text: &str) -> Option<Time> {
    // Many devices send a local time or an uptime with every message, so those are turned away before any pattern.
    if !text.get("YYYY-MM-DD".len()..)?.contains(['Z', 'z', '+', '-', 'G', 'U', '/']) {
        return None;
    } else if let Some(dotnet) = text.strip_prefix("/Date(") {
        return dotnet.split(['+', '-', ')']).next()?.parse::<i64>().ok()?.checked_mul(MILLISECOND);
    }
    let by_pattern = |pattern: &&str| {
        let (zoned, rest) = DateTime::parse_and_remainder(text, pattern).ok()?;
        // Java, JavaScript and Go add the zone's name to its offset.
        (rest.is_empty() || rest.starts_with([' ', '['])).then_some(zoned)
    };
    let zoned = text.parse().or_else(|_| DateTime::parse_from_rfc2822(text)).ok();
    zoned.or_else(|| PATTERNS.iter().find_map(by_pattern))?.timestamp_nanos_opt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_has_many_spellings() {
        for text in [
            "2025-03-14T09:26Z",
            "20250314T092600Z",
            "2025-03-14T10:26:00+01",
            "2025-03-14 10:26:00+01",
            "2025/03/14 04:26:00 -05:00",
            "2025-03-14T10:26:00+01:00[Europe/Berlin]",
            "2025-03-14 10:26:00.000 +0100 CET",
            "Fri, 14 Mar 2025 09:26:00 GMT",
            "Fri Mar 14 2025 10:26:00 GMT+0100 (Central European Standard Time)",
            "/Date(1741944360000+0100)/",
        ] {
            assert_eq!(parse(text), Some(1_741_944_360_000 * MILLISECOND), "{text}");
        }
        for text in ["2025-03-14T10:26:00", "2025-03-14T10:26-00-5", "03/04/2025 10:26:00 +0100", "482113"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
