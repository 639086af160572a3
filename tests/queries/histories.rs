//! Random writes, overwrites, deletes, flushes and compactions around a change of the clocks and of the month, with
//! random queries between them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use saltern::base::clock::ManualClock;
use saltern::base::disk::MemoryDisk;
use saltern::base::limits::{Budget, MIB};
use saltern::base::time::{DAY, MINUTE, SECOND, Time};
use saltern::base::value::Value;
use saltern::query::{Bucketed, Bucketing, Chunks, Deletion, Parameters, Plan, QueryError, Range, Results, format};
use saltern::store::{Batch, BlockSizes, Options, Pace, Store};
use saltern::table::series::Series;
use saltern::table::{DEFAULT_TABLE, Database, Writer};
use serde_json::Value as Json;

use crate::naive::{self, FUNCTIONS, History, WIDTHS};

/// Midnight UTC on 30 March 2024, the day before Berlin's clocks went forward, and on 26 October.
const STARTS: [Time; 2] = [1_711_756_800 * SECOND, 1_729_900_800 * SECOND];
const MINUTES: i64 = 3 * 24 * 60;
const SERIES: [&str; 3] = ["m,host=a,site=x", "m,host=b,site=x", "m,host=c,site=y"];
const FIELDS: [&str; 2] = ["v", "w"];

type Test = fn(&Option<f64>, &Option<f64>) -> bool;

struct Trial {
    random: Rng,
    start: Time,
    database: Database,
    /// By series and field.
    model: [[History; 2]; 3],
}

impl Trial {
    fn new(seed: u64) -> Trial {
        let (mut random, budget) = (Rng::with_seed(seed), Budget { total: 64 * MIB });
        let start = STARTS[random.usize(..2)];
        let blocks = BlockSizes { rows: random.usize(130..600), ..BlockSizes::default() };
        let options = Options { blocks, ..Options::new(budget, 1) };
        let store = Store::open(Arc::new(MemoryDisk::default()), ManualClock::at(start + 9 * DAY), options).unwrap();
        Trial {
            random,
            start,
            database: Database::open(store, budget, 2, Vec::new()).unwrap(),
            model: Default::default(),
        }
    }

    fn range(&mut self, longest: i64) -> (Time, Time) {
        let from = self.start + self.random.i64(-300..MINUTES) * MINUTE;
        (from, from + self.random.i64(1..=longest) * MINUTE)
    }

    fn commit(&self, batch: &Batch) {
        self.database.store.commit(&[(&self.database.table(DEFAULT_TABLE).unwrap().store, batch)], true).unwrap();
    }

    fn write(&mut self) {
        let longest = [3, 1_500][self.random.usize(..2)];
        let (series, (from, to)) = (self.random.usize(..3), self.range(longest));
        let mut writer = Writer::new(self.database.table(DEFAULT_TABLE).unwrap(), Batch::default());
        let (style, highest) = (self.random.u8(..7), self.random.i64(1..100));
        for time in (from..to).step_by(MINUTE as usize) {
            let mut fields = Vec::new();
            for (field, name) in
                FIELDS.into_iter().enumerate().take(if style == 6 { self.random.usize(1..3) } else { 2 })
            {
                let int = self.random.i64(0..=highest);
                let (value, number) = match if style == 5 { self.random.u8(..6) } else { style } {
                    0 => (Value::Float(int as f64 / 4.0), Some(int as f64 / 4.0)),
                    1 => (Value::Uint(int as u64), Some(int as f64)),
                    2 => (Value::Bool(int % 2 == 1), Some((int % 2) as f64)),
                    3 => (Value::Text(["OFF", "ON"][int as usize % 2]), Some((int % 2) as f64)),
                    5 => (Value::Text("unknown"), None),
                    _ => (Value::Int(int - 20), Some((int - 20) as f64)),
                };
                self.model[series][field].insert(time, number);
                fields.push((name, value));
            }
            writer.put(Series(SERIES[series]), time, fields).unwrap();
        }
        self.commit(&writer.batch);
    }

    fn delete(&mut self) {
        let (series, field, (from, to)) = (self.random.usize(..3), self.random.usize(..2), self.range(200));
        let request = format!("match={}&fields={}&from={from}&to={to}", SERIES[series], FIELDS[field]);
        let mut deletion = Deletion::new(Plan::take(&mut parameters(&request), &self.database).unwrap());
        while let Some(batch) = deletion.next_batch().unwrap() {
            self.commit(&batch);
        }
        self.model[series][field].retain(|time, _| !(from..to).contains(time));
    }

    /// The first column of each series in the answer, by the value of `tag` and by time.
    fn ask(&self, request: &str, tag: &str, memory: usize) -> Result<BTreeMap<(String, Time), f64>, QueryError> {
        let parameters = &mut parameters(&format!("{request}&epoch=ns&tz=Europe/Berlin"));
        let plan = Plan::take_with_order(parameters, &self.database)?.with_conditions(parameters)?;
        let (bucketing, format) = (Bucketing::take(parameters, plan.zone)?, format::take(parameters)?);
        let mut results = match bucketing {
            Some(bucketing) => Results::new(Bucketed::new(plan, bucketing, memory), format),
            None => Results::new(Range::new(plan), format),
        };
        let (mut bytes, mut found) = (Vec::new(), BTreeMap::new());
        while !results.is_finished() {
            bytes.extend(results.next_chunk()?);
        }
        for series in serde_json::from_slice::<Json>(&bytes).unwrap()["series"].as_array().unwrap() {
            for row in series["rows"].as_array().unwrap() {
                let place = (series["tags"][tag].as_str().unwrap().to_owned(), row[0].as_i64().unwrap());
                let state = || f64::from(row[1] == true || row[1] == "ON");
                assert!(found.insert(place, row[1].as_f64().unwrap_or_else(state)).is_none());
            }
        }
        Ok(found)
    }

    /// Field `v` of the readings in which `w` passes a test.
    fn filtered(&self, passes: impl Fn(Option<f64>) -> bool) -> [History; 3] {
        let kept = |[v, w]: &[History; 2]| {
            v.iter().filter(|(time, _)| w.get(time).is_some_and(|&w| passes(w))).map(|(&time, &v)| (time, v)).collect()
        };
        self.model.each_ref().map(kept)
    }

    fn check_aggregate(&mut self) {
        let (index, every) =
            (self.random.usize(..FUNCTIONS.len() + 6) % FUNCTIONS.len(), WIDTHS[self.random.usize(..5)]);
        let (function, (from, to)) = (FUNCTIONS[index], self.range(MINUTES));
        let mut request = format!("fields=v&agg={function}&from={from}&to={to}");
        let mut histories = self.model.each_ref().map(|fields| fields[0].clone());
        if !every.is_empty() {
            request += &format!("&every={every}");
        }
        if self.random.u8(..4) == 0 {
            request += "&where=w>=1";
            histories = self.filtered(|w| w >= Some(1.0));
            histories.iter_mut().for_each(|history| history.retain(|&time, _| time >= from));
        }
        let (tag, groups) = match self.random.bool() {
            true => ("site", vec![("x", 0..2), ("y", 2..3)]),
            false => ("host", vec![("a", 0..1), ("b", 1..2), ("c", 2..3)]),
        };
        let mut expected = BTreeMap::new();
        for (name, members) in groups {
            let buckets = naive::aggregate(function, every, &histories[members], (from, to));
            expected.extend(buckets.into_iter().map(|(start, value)| ((name.to_owned(), start), value)));
        }
        request += if tag == "site" { "&by=site" } else { "" };
        assert_close(&self.ask(&request, tag, usize::MAX).unwrap(), &expected, &request);
    }

    fn check_condition(&mut self) {
        let tests: [(_, Test); 4] = [
            (">", PartialOrd::gt),
            ("<=", |w, it| w.is_some() && w <= it),
            ("=", PartialEq::eq),
            ("!=", PartialEq::ne),
        ];
        let ((operator, test), operand) = (tests[self.random.usize(..4)], f64::from(self.random.i8(-22..80)));
        let ((from, to), order) = (self.range(MINUTES), ["asc", "desc"][self.random.usize(..2)]);
        let mut expected = BTreeMap::new();
        for (host, history) in ["a", "b", "c"].into_iter().zip(self.filtered(|w| test(&w, &Some(operand)))) {
            expected.extend(history.range(from..to).map(|(&time, v)| ((host.to_owned(), time), v.unwrap_or(0.0))));
        }
        let request = format!("fields=v&where=w{operator}{operand}&from={from}&to={to}&order={order}");
        assert_close(&self.ask(&request, "host", 0).unwrap(), &expected, &request);
    }
}

fn parameters(request: &str) -> Parameters {
    let mut parameters = Parameters::default();
    parameters.add_encoded(request.as_bytes());
    parameters
}

fn assert_close(found: &BTreeMap<(String, Time), f64>, expected: &BTreeMap<(String, Time), f64>, request: &str) {
    for place in found.keys().chain(expected.keys()) {
        let (found, expected) = (found.get(place), expected.get(place));
        let is_close = found.zip(expected).is_some_and(|(a, b)| (a - b).abs() <= 1e-7 * (1.0 + b.abs()));
        assert!(is_close, "{request}: at {place:?} found {found:?}, expected {expected:?}");
    }
}

#[test]
fn answers_match_their_definitions_wherever_the_readings_are() {
    for seed in 0..30 {
        println!("seed {seed}");
        let mut trial = Trial::new(seed);
        for _ in 0..40 {
            match trial.random.u8(..10) {
                0..5 => trial.write(),
                5 => trial.delete(),
                6..9 => trial.database.store.flush().unwrap(),
                _ => drop(trial.database.store.compact(Pace::Major).unwrap()),
            }
            trial.check_aggregate();
            trial.check_aggregate();
            trial.check_condition();
        }
    }
}

#[test]
fn a_median_that_outgrows_its_memory_is_refused_while_a_mean_is_not() {
    let mut trial = Trial::new(1);
    (0..40).for_each(|_| trial.write());
    assert_eq!(trial.ask("fields=v&agg=mean&by=site", "site", 30_000).unwrap().len(), 2);
    let refusal = trial.ask("fields=v&agg=median&by=site", "site", 30_000).unwrap_err();
    assert!(refusal.to_string().contains("raise --memory"), "{refusal}");
}
