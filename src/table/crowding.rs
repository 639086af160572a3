//! When the catalogs fill up: who is to blame, and how room is won back.

use hashbrown::{HashMap, HashSet};

use super::catalog::series_cost;
use super::rowkey::series_of;
use crate::store::{Dictionary, Store, Table, TableKind};

const SAMPLE_SERIES: u32 = 1_024;

/// Names the tag with the most values in a sample of the table's series, which in a flood is its cause.
pub fn blame(table: &str, dictionary: &Dictionary) -> String {
    let count = dictionary.keys.count();
    let mut values: HashMap<_, HashSet<_>> = HashMap::new();
    let mut measurements = HashSet::new();
    for key in
        (0..count).step_by(count.div_ceil(SAMPLE_SERIES).max(1) as usize).filter_map(|id| dictionary.keys.get(id))
    {
        let series = series_of(key);
        measurements.insert(series.measurement());
        series.tags().for_each(|(tag, value)| _ = values.entry((series.measurement(), tag)).or_default().insert(value));
    }
    let cause = match values.iter().map(|(tag, values)| (values.len(), tag)).max() {
        Some((most, (measurement, tag))) if most >= measurements.len() => {
            format!("tag {tag:?} of measurement {measurement:?} has the most values")
        }
        _ => "they differ mostly in their measurement".into(),
    };
    format!("table {table:?} has {count} series, and {cause}")
}

/// Forgets the series that have been deleted or have expired, if the catalogs would take a third of their `limit`.
pub fn forget_dead_series(store: &mut Store, limit: usize) {
    let is_of_readings = |table: &Table| matches!(table.schema().kind, TableKind::Readings { .. });
    let tables: Vec<_> = store.tables().into_iter().filter(|table| is_of_readings(table)).collect();
    let keys = tables.iter().flat_map(|table| (0..).map_while(|id| table.dictionary.keys.get(id)));
    if keys.map(|key| series_cost(series_of(key))).sum::<usize>() < limit / 3 {
        return;
    }
    for table in tables.into_iter().map(|table| table.name.clone()) {
        match store.prune_dictionary(&table, |key| series_of(key).escaped_measurement().as_bytes()) {
            Ok(0) => {}
            Ok(series) => tracing::info!(table, series, "forgot the series that have no readings left"),
            Err(error) => tracing::warn!(table, %error, "cannot forget the series that have no readings left"),
        }
    }
}
