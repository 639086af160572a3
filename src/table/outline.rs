//! The measurements of a table and the tag keys of each, read off the series when somebody asks, so writes pay nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::readings::Readings;
use super::series::Series;
use crate::store::KeyId;

/// Every measurement that has been written, with every tag key that it has had. Some may have no reading left.
pub type TagKeys = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct Outline {
    series_seen: KeyId,
    tag_keys: TagKeys,
}

impl Outline {
    fn add(&mut self, series: Series) {
        let measurement = series.measurement();
        let keys = match self.tag_keys.get_mut(&*measurement) {
            Some(keys) => keys,
            None => self.tag_keys.entry(measurement.into()).or_default(),
        };
        for (key, _) in series.tags() {
            if !keys.contains(&*key) {
                keys.insert(key.into());
            }
        }
    }
}

impl Readings {
    /// Calls `visit` with a measurement's tag keys, if that takes no waiting and no reading of new series.
    pub fn tag_keys_at_hand<T>(&self, measurement: &str, visit: impl FnOnce(&BTreeSet<String>) -> T) -> Option<T> {
        let outline = self.outline.try_lock().filter(|outline| outline.series_seen == self.series_count())?;
        outline.tag_keys.get(measurement).map(visit)
    }

    /// It first reads the series that are new since the last call, which can take a while.
    pub fn tag_keys<T>(&self, visit: impl FnOnce(&TagKeys) -> T) -> T {
        let (mut outline, count) = (self.outline.lock(), self.series_count());
        for id in std::mem::replace(&mut outline.series_seen, count)..count {
            outline.add(self.series(id));
        }
        visit(&outline.tag_keys)
    }
}
