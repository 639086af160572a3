//! Random gets and scans, and what the model says of them.

use saltern::base::time::TimeRange;
use saltern::query::filter::Filter;
use saltern::query::rows::{Column, ScanSpec, Selection};
use saltern::store::Pace;

use crate::histories::{History, KEYS, QUALIFIERS};
use crate::node::{OwnedRow, TABLE, owned};

/// Each with what it lets through, by key and by value. The last has the scan jump between ranges of keys.
type Sifting = (&'static str, fn(&[u8]) -> bool, fn(&[u8]) -> bool);
const FILTERS: [Sifting; 3] = [
    ("", |_| true, |_| true),
    ("ValueFilter(>=, 'binary:x')", |_| true, |value| value >= &b"x"[..]),
    (
        "PrefixFilter('a') OR RowFilter(>, 'binary:sensor-01')",
        |key| key.starts_with(b"a") || key > &b"sensor-01"[..],
        |_| true,
    ),
];

impl History {
    /// With the rows that it selects.
    fn selection(&mut self) -> (Selection, Vec<OwnedRow>) {
        let count = self.pick(&[0, 0, 1, 3]);
        let column = |_| Column {
            family: self.family().into(),
            qualifier: (self.random.u8(..4) > 0).then(|| self.pick(&QUALIFIERS).into()),
        };
        let (columns, [a, b]) = ((0..count).map(column).collect(), [self.time(), self.time()]);
        let between = TimeRange { oldest: a.min(b), newest: a.max(b) };
        let times = self.pick(&[TimeRange::ALL, TimeRange::ALL, TimeRange::before(a), between]);
        let (filter, passes_key, passes_value) = self.pick(&[FILTERS[0], FILTERS[0], FILTERS[1], FILTERS[2]]);
        let filter = (!filter.is_empty()).then(|| Filter::parse(filter.as_bytes()).unwrap());
        let selection = Selection { columns, times, versions: self.pick(&[1, 1, 2, u32::MAX]), filter };
        let mut rows = self.model.select(&selection, self.node.now(), passes_value);
        rows.retain(|(key, _)| passes_key(key));
        (selection, rows)
    }

    pub fn check_get(&mut self) {
        let ((selection, rows), keys) = (self.selection(), [(); 3].map(|()| self.pick(&KEYS)));
        let expected: Vec<_> = keys.iter().filter_map(|key| rows.iter().find(|row| row.0 == *key)).cloned().collect();
        let page = self.node.wait(self.node.rows.get(TABLE, &keys, &selection)).unwrap();
        assert_eq!(owned(&page), expected, "{keys:?} {selection:?}");
    }

    /// Flushes and compactions between its pages must make no difference.
    pub fn check_scan(&mut self) {
        let ((selection, mut rows), reversed) = (self.selection(), self.random.bool());
        let [start, stop, prefix] =
            [2, 2, 6].map(|odds| if self.random.u8(..odds) == 0 { self.pick(&KEYS) } else { b"" });
        let is_after = |key: &[u8], bound: &[u8]| if reversed { key < bound } else { key > bound };
        rows.retain(|(key, _)| {
            let has_started = start.is_empty() || !is_after(start, key);
            let has_stopped = !stop.is_empty() && !is_after(stop, key);
            key.starts_with(prefix) && ((has_started && !has_stopped) || (key == start && start == stop))
        });
        if reversed {
            rows.reverse();
        }
        let (limit, batch) = (self.pick(&[None, None, Some(1), Some(3)]), self.pick(&[None, None, Some(1), Some(3)]));
        rows.truncate(limit.map_or(usize::MAX, |limit| limit as usize));
        let pieces = |(key, cells): &OwnedRow| -> Vec<OwnedRow> {
            cells.chunks(batch.unwrap_or(usize::MAX)).map(|cells| (key.clone(), cells.to_vec())).collect()
        };
        let [start, stop, prefix] = [start, stop, prefix].map(Vec::from);
        let spec = ScanSpec { selection, start, stop, prefix, reversed, limit, batch, raw: false };
        let (page_rows, History { node, random, .. }) = (self.pick(&[1, 2, 100]), self);
        let found = node.scan(&spec, page_rows, || match random.u8(..20) {
            0 => node.store.flush().unwrap(),
            1 => drop(node.store.compact(Pace::Idle).unwrap()),
            _ => {}
        });
        assert_eq!(found.unwrap(), rows.iter().flat_map(pieces).collect::<Vec<_>>(), "{spec:?}");
    }
}
