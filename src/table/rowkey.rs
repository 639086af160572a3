//! The rowkey of a reading: `salt|series|reversed time`.
//!
//! The salt spreads series over regions and keeps each one together; the reversed time puts its newest reading first.
//! The store keeps the part before the time once per run, as the run's key, so no rowkey is built per reading.

use xxhash_rust::xxh3::xxh3_64;

use super::series::Series;
use crate::base::time::Time;

/// Two hexadecimal digits and a bar.
const SALT_LEN: usize = 3;

/// The key of a series' run. It ends with a bar, which no series holds, so no key is a prefix of another.
pub fn run_key(series: Series, salt_buckets: u16) -> String {
    let salt = xxh3_64(series.0.as_bytes()) % u64::from(salt_buckets);
    let mut key = String::with_capacity(SALT_LEN + series.0.len() + 1);
    key.extend([salt >> 4, salt & 15].map(|digit| char::from(b"0123456789abcdef"[digit as usize])));
    key.extend(["|", series.0, "|"]);
    key
}

/// The series whose run has this key.
pub fn series_of(run_key: &[u8]) -> Series<'_> {
    let text = run_key.get(SALT_LEN..run_key.len().saturating_sub(1)).unwrap_or_default();
    Series(str::from_utf8(text).unwrap_or_default())
}

/// The whole rowkey of one reading.
pub fn rowkey(series: Series, salt_buckets: u16, time: Time) -> String {
    format!("{}{:020}", run_key(series, salt_buckets), Time::MAX.abs_diff(time))
}

/// The keys that cut a table into `regions` ranges with an even share of the salts.
pub fn split_keys(salt_buckets: u16, regions: usize) -> Vec<Vec<u8>> {
    let buckets = usize::from(salt_buckets);
    let regions = regions.min(buckets);
    (1..regions).map(|region| format!("{:02x}", region * buckets / regions).into_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rowkeys_sort_by_series_and_then_newest_first() {
        let times = [Time::MAX, 1, 0, -1, Time::MIN];
        let keys = ["m,a=12", "m,a=1"].map(|series| times.map(|time| rowkey(Series(series), 1, time))).concat();
        assert!(keys.is_sorted(), "{keys:#?}");
    }

    #[test]
    fn regions_share_the_salts_evenly() {
        assert_eq!(split_keys(16, 4), [b"04", b"08", b"0c"]);
        assert_eq!(split_keys(2, 8), [b"01"]);
    }
}
