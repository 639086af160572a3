//! Random keys, times, values and edits. Each is drawn from few enough choices that writes often collide.

use fastrand::Rng;
use saltern::base::time::{DAY, HOUR, MILLISECOND, SECOND, Time, TimeRange};
use saltern::base::value::Value;
use saltern::store::{Columns, TimedValue, Tombstone};

use crate::history::{PLAIN, PLAIN_FAMILIES, READINGS};
use crate::model::Edit;

/// Some are prefixes of others, and the first and last sort at the ends of any region.
const KEYS: [&[u8]; 12] =
    [b"", b"a", b"a\0", b"ab", b"b", b"m", b"m,site=roof,n=1", b"m,site=roof,n=2", b"n", b"t", b"z", b"\xff\xff"];
const COLUMNS: [&[u8]; 6] = [b"", b"f", b"humidity", b"state", b"temp", b"\xff"];
/// More columns than one piece holds at the default sizes.
const WIDE_COLUMNS: usize = 300;

pub struct Dice {
    pub random: Rng,
    pub now: Time,
    keys: Vec<&'static [u8]>,
    /// By table.
    used_times: [Vec<Time>; 2],
}

impl Dice {
    pub fn new(mut random: Rng, now: Time) -> Dice {
        let count = random.usize(1..=KEYS.len());
        Dice { keys: random.choose_multiple(KEYS, count), random, now, used_times: Default::default() }
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn key(&mut self) -> Vec<u8> {
        self.keys[self.random.usize(..self.keys.len())].to_vec()
    }

    /// A key that need not be one that is written.
    pub fn boundary(&mut self) -> Vec<u8> {
        [self.pick(&KEYS), self.pick(&[b"", &b"\0"[..]])].concat()
    }

    pub fn family(&mut self, table: usize) -> usize {
        if table == PLAIN { self.random.usize(..PLAIN_FAMILIES) } else { 0 }
    }

    fn column(&mut self) -> Vec<u8> {
        if self.one_in(12) { wide_column(self.random.usize(..WIDE_COLUMNS)) } else { self.pick(&COLUMNS).to_vec() }
    }

    pub fn columns(&mut self) -> Columns {
        if self.one_in(2) { Columns::ALL } else { Columns::named((0..self.random.u8(..4)).map(|_| self.column())) }
    }

    fn time(&mut self, table: usize) -> Time {
        let used = &self.used_times[table];
        if !used.is_empty() && self.random.bool() {
            let recent = &used[used.len().saturating_sub(1 << self.random.u32(..8))..];
            return recent[self.random.usize(..recent.len())].saturating_add(self.pick(&[0, 0, 0, 0, -1, 1]));
        }
        let nanoseconds = match self.random.u8(..20) {
            0 => return self.pick(&[Time::MIN, Time::MIN + 1, -1, 0, Time::MAX - 1, Time::MAX]),
            1 => self.now + self.random.i64(1..9_000) * DAY,
            2..5 => self.now - self.random.i64(0..1_000) * DAY,
            5..8 => (self.now / DAY + self.random.i64(-9..4)) * DAY - self.random.i64(0..2),
            8..11 => self.now - self.random.i64(0..100) * HOUR,
            _ => self.now - self.random.i64(0..30) * SECOND,
        };
        if table == PLAIN { nanoseconds / MILLISECOND } else { nanoseconds }
    }

    pub fn range(&mut self, table: usize) -> TimeRange {
        let (a, b) = (self.time(table), self.time(table));
        match self.random.u8(..12) {
            0..3 => TimeRange::ALL,
            3 => TimeRange::since(a),
            4 => TimeRange::before(a),
            5 | 6 => TimeRange::at(a),
            // Empty half of the time.
            7 => TimeRange { oldest: a, newest: b },
            _ => TimeRange { oldest: a.min(b), newest: a.max(b) },
        }
    }

    fn value(&mut self, style: u8, time: Time) -> TimedValue {
        let decimal = f64::from(self.random.i32(-500..500)) / 10.0;
        let bytes: Vec<u8>;
        let value = match style {
            0 => Value::Float(decimal),
            1 => Value::Float(f64::from(decimal as f32)),
            2 => Value::Float(f64::from_bits(self.random.u64(..))),
            3 => Value::Float(self.pick(&[0.0, -0.0, f64::NAN, f64::NEG_INFINITY, f64::MAX, f64::MIN_POSITIVE])),
            4 => Value::Int(self.random.i64(..) >> self.random.u32(..64)),
            5 => Value::Uint(self.random.u64(..) >> self.random.u32(..64)),
            6 => Value::Bool(self.random.bool()),
            7 => Value::Text(self.pick(&["", "on", "off", "défaut", "a state long enough to be worth compressing"])),
            _ => {
                let longest = self.pick(&[0, 3, 3, 3, 3, 3, 40, 1_500]);
                bytes = vec![self.random.u8(..); self.random.usize(..=longest)];
                Value::Bytes(&bytes)
            }
        };
        let (word, string) = value.to_parts();
        TimedValue { time, kind: value.kind(), word, string: string.into() }
    }

    /// A row in which a column may come twice, or none at all. A column mostly keeps to one style of value.
    fn put(&mut self, family: usize, time: Time, columns: Vec<Vec<u8>>) -> Edit {
        let cell = |name: Vec<u8>| {
            let style = if self.one_in(8) { self.random.u8(..9) } else { name.len() as u8 % 9 };
            (name, self.value(style, time))
        };
        Edit::Put { family, time, cells: columns.into_iter().map(cell).collect() }
    }

    fn puts(&mut self, table: usize, family: usize) -> Vec<Edit> {
        let time = self.time(table);
        self.used_times[table].push(time);
        let columns: Vec<Vec<u8>> = (0..self.pick(&[0, 1, 1, 1, 2, 2, 3, 3, 5, 8])).map(|_| self.column()).collect();
        match self.random.u16(..400) {
            0..5 => vec![self.put(family, time, (0..WIDE_COLUMNS).map(wide_column).collect())],
            5..10 => self.series(table, family, time, 300, &columns),
            10..50 => self.series(table, family, time, 20, &columns),
            // Longer than a block at the default sizes.
            50 if self.one_in(10) => self.series(table, family, time, 9_000, &[b"temp".to_vec()]),
            _ => vec![self.put(family, time, columns)],
        }
    }

    /// Up to `most` evenly spaced rows, forwards or backwards in time, in which a column is sometimes missing.
    fn series(&mut self, table: usize, family: usize, first: Time, most: i64, columns: &[Vec<u8>]) -> Vec<Edit> {
        let unit = if table == PLAIN { 1 } else { self.pick(&[1, SECOND, HOUR]) };
        let (step, has_gaps) = (unit * self.pick(&[-1, 1, 1]), self.random.bool());
        let times = (0..self.random.i64(1..most)).map(|row| first.saturating_add(row * step));
        let row = |time| {
            if self.one_in(8) {
                self.used_times[table].push(time);
            }
            let columns = columns.iter().filter(|_| !(has_gaps && self.one_in(4))).cloned().collect();
            self.put(family, time, columns)
        };
        times.map(row).collect()
    }

    fn delete(&mut self, table: usize, family: usize) -> Edit {
        let (column, time) = (self.random.bool().then(|| self.column()), self.time(table));
        let range = match table {
            READINGS if self.random.bool() => self.range(table),
            // With and without a column, these are HBase's four kinds of delete.
            PLAIN if self.one_in(3) => TimeRange { oldest: Time::MIN, newest: time },
            _ => TimeRange::at(time),
        };
        Edit::Delete { family, tombstone: Tombstone { column, range } }
    }

    /// What one commit does to one key.
    pub fn edits(&mut self, table: usize) -> Vec<Edit> {
        let mut edits = Vec::new();
        for _ in 0..self.pick(&[1, 1, 2, 4]) {
            let family = self.family(table);
            if self.one_in(4) {
                edits.push(self.delete(table, family));
            } else {
                edits.extend(self.puts(table, family));
            }
        }
        if table == PLAIN {
            // Their tombstones are worked out from the row as it is before the commit.
            edits.sort_by_key(|edit| matches!(edit, Edit::Put { .. }));
        }
        edits
    }
}

fn wide_column(index: usize) -> Vec<u8> {
    format!("q{index}").into_bytes()
}
