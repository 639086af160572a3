//! Seeded histories of writes, changes of schema, flushes, compactions, splits, disk failures and power cuts.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use futures_util::future::LocalBoxFuture;
use saltern::base::time::MILLISECOND;
use saltern::query::rows::{Action, Alteration, Check, Mutation, Result, RowsError, Update};
use saltern::store::{BlockSizes, Options, Pace};

use crate::model::{Model, Settings};
use crate::node::{BUDGET, Node, TABLE, family};

const USUAL_SEEDS: std::ops::Range<u64> = 0..24;
const STEPS: usize = 300;

/// Some are prefixes of others, and some differ only beyond their first eight bytes.
pub const KEYS: [&[u8]; 10] = [
    b"\0",
    b"a",
    b"a\0",
    b"ab",
    b"m",
    b"sensor-01",
    b"sensor-02",
    b"sensor-02\xff",
    b"z",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff",
];
pub const QUALIFIERS: [&[u8]; 5] = [b"", b"\0", b"q", b"q:1", b"\xff"];
const FAMILIES: [&str; 3] = ["c", "a", "b"];
const VALUES: [&[u8]; 6] = [b"", b"x", b"y", b"\0\0\0\0\0\0\0\x01", b"\x7f\xff\xff\xff\xff\xff\xff\xff", &[b'v'; 300]];

pub struct History {
    pub node: Node,
    pub model: Model,
    pub random: Rng,
}

/// Each names its column by a mutation, of which an update uses nothing else.
enum Write {
    Mutate(Vec<Mutation<'static>>),
    Increment(Mutation<'static>, i64),
    Append(Mutation<'static>, &'static [u8]),
    CheckAndMutate(Mutation<'static>, &'static [u8], Vec<Mutation<'static>>),
}

#[test]
fn histories() {
    let parse =
        |seeds: String| seeds.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    for seed in std::env::var("SALTERN_SEEDS").map_or(Some(USUAL_SEEDS), parse).expect("a range, such as 0..500") {
        let mut history = History::new(seed);
        for step in 0..STEPS {
            assert!(catch_unwind(AssertUnwindSafe(|| history.step())).is_ok(), "seed {seed} failed at step {step}");
        }
        history.check_everything();
    }
}

impl History {
    /// Most seeds have sizes at which a few cells cross every boundary.
    fn new(seed: u64) -> History {
        let (mut random, mut options) = (Rng::with_seed(seed), Options::new(BUDGET, 1));
        if !seed.is_multiple_of(4) {
            let (page_entries, cell_bytes) = (random.usize(1..6), 1 << random.u32(..9));
            options.blocks = BlockSizes { page_entries, cell_bytes, ..options.blocks };
            (options.memstore_bytes, options.cache_bytes) = (1 << random.u32(9..16), 1 << random.u32(10..20));
        }
        let mut history = History { node: Node::new(options), model: Model::default(), random };
        let (node, splits) = (&history.node, history.random.choose_multiple(KEYS.map(Vec::from), seed as usize % 3));
        node.wait(node.rows.create(TABLE, &[family("b", &[])], splits)).unwrap();
        history.model.set_family("b", Some(Settings { versions: 1, ttl_seconds: None }));
        (0..3).for_each(|_| history.alter());
        history
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn family(&mut self) -> &'static str {
        let live: Vec<_> = FAMILIES.into_iter().filter(|&name| self.model.families.contains_key(name)).collect();
        self.pick(&live)
    }

    pub fn time(&mut self) -> i64 {
        if self.random.bool() { self.random.i64(0..6) } else { self.node.now() + self.random.i64(-6..2) * 1_000 }
    }

    fn step(&mut self) {
        let (node, key) = (&self.node, KEYS[self.random.usize(..KEYS.len())]);
        match self.random.u8(..100) {
            0..5 => node.wait(node.rows.flush(TABLE)).unwrap(),
            5..9 => drop(node.store.compact(if self.random.bool() { Pace::Idle } else { Pace::Busy }).unwrap()),
            9 => node.wait(node.rows.compact(TABLE, None)).unwrap(),
            10 => node.wait(node.rows.split(TABLE, self.random.bool().then(|| key.into()))).unwrap(),
            11..17 => node.clock.advance(self.random.i64(0..3) * 1_000 * MILLISECOND),
            17..20 => self.alter(),
            20 if self.random.u8(..3) == 0 => {
                node.wait(node.rows.truncate(TABLE, self.random.bool())).unwrap();
                self.model.columns.clear();
            }
            20..23 => {
                self.node.cut_power(&mut self.random);
                self.check_everything();
            }
            23..25 => self.write_on_a_failing_disk(),
            25..40 => self.check_get(),
            40..55 => self.check_scan(),
            _ => {
                let (writes, now) = (self.writes(), self.node.now());
                let answers = self.node.in_one_group(writes.iter().map(|write| write.send(&self.node)));
                let expected: Vec<_> = writes.iter().map(|write| write.apply(&mut self.model, now)).collect();
                let is_refusal = |error| assert!(matches!(error, RowsError::Invalid(_)), "{error}");
                assert_eq!(answers.into_iter().map(|it| it.map_err(is_refusal).ok()).collect::<Vec<_>>(), expected);
            }
        }
    }

    fn check_everything(&self) {
        assert_eq!(self.node.everything(), self.model.everything(self.node.now()));
    }

    /// A TTL is set only with its family: a longer one would bring back whatever compaction has not yet removed.
    fn alter(&mut self) {
        let (name, versions) = (self.pick(&FAMILIES), self.pick(&[1, 1, 2, 3, i32::MAX as usize]));
        let old = self.model.families.get(name).copied();
        let ttl_seconds = old.map_or_else(|| self.pick(&[None, None, Some(5)]), |old| old.ttl_seconds);
        let (versions_text, ttl) = (versions.to_string(), ttl_seconds.map_or("FOREVER".into(), |it| it.to_string()));
        let options = [
            ("VERSIONS", &versions_text[..]),
            ("TTL", &ttl),
            ("BLOOMFILTER", self.pick(&["ROW", "NONE"])),
            ("COMPRESSION", self.pick(&["NONE", "GZ"])),
            ("BLOCKCACHE", self.pick(&["true", "false"])),
        ];
        let drops = old.is_some() && self.model.families.len() > 1 && self.random.u8(..3) == 0;
        let alteration = if drops { Alteration::Drop(name.into()) } else { Alteration::Set(family(name, &options)) };
        self.node.wait(self.node.rows.alter(TABLE, vec![alteration])).unwrap();
        self.model.set_family(name, (!drops).then_some(Settings { versions, ttl_seconds }));
    }

    /// A group is there whole if it was acknowledged, and otherwise whole or not at all.
    fn write_on_a_failing_disk(&mut self) {
        let (writes, now, mut after) = (self.writes(), self.node.now(), self.model.clone());
        writes.iter().for_each(|write| drop(write.apply(&mut after, now)));
        self.node.disk.fail_after(Some(self.random.u64(..4)));
        let answers = self.node.in_one_group(writes.iter().map(|write| write.send(&self.node)));
        self.node.cut_power(&mut self.random);
        // Cells that have expired can still push others out, so what is visible does not always tell which it was.
        if answers.iter().any(Result::is_ok) || self.node.everything() != self.model.everything(now) {
            self.model = after;
        }
        self.check_everything();
    }

    fn mutation(&mut self, row: &'static [u8]) -> Mutation<'static> {
        use Action::*;
        let delete =
            self.pick(&[DeleteVersion, DeleteVersion, DeleteColumn, DeleteFamilyVersion, DeleteFamily, DeleteRow]);
        let action = if self.random.u8(..4) == 0 { delete } else { Put(self.pick(&VALUES)) };
        let timestamp = (self.random.u8(..3) > 0).then(|| self.time());
        Mutation { row, family: self.family().as_bytes(), qualifier: self.pick(&QUALIFIERS), timestamp, action }
    }

    /// They share a commit, and mostly a row.
    fn writes(&mut self) -> Vec<Write> {
        let rows = [self.pick(&KEYS), self.pick(&KEYS)];
        let shared = self.mutation(rows[0]);
        let write = |_| {
            let (row, count) = (self.pick(&rows), self.pick(&[1, 1, 2, 12]));
            let column = if self.random.bool() { shared } else { self.mutation(row) };
            match self.random.u8(..8) {
                0 | 1 => Write::Increment(column, self.pick(&[0, 1, -3, i64::MAX])),
                2 => Write::Append(column, self.pick(&VALUES[..4])),
                3 => Write::CheckAndMutate(column, self.pick(&VALUES), vec![self.mutation(column.row)]),
                _ => Write::Mutate((0..count).map(|index| self.mutation([row, rows[0]][index % 2])).collect()),
            }
        };
        [1, 2, 5].map(|count| 0..count)[shared.qualifier.len() % 3].clone().map(write).collect()
    }
}

impl Write {
    /// Its answer as bytes.
    fn send<'a>(&'a self, Node { rows, .. }: &'a Node) -> LocalBoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async move {
            Ok(match *self {
                Write::Mutate(ref mutations) => rows.mutate(TABLE, mutations).await.map(|()| Vec::new())?,
                Write::Increment(Mutation { row, family, qualifier, .. }, by) => {
                    rows.increment(TABLE, row, &[Update { family, qualifier, by }]).await?[0].value.to_be_bytes().into()
                }
                Write::Append(Mutation { row, family, qualifier, .. }, by) => {
                    rows.append(TABLE, row, &[Update { family, qualifier, by }]).await?.remove(0).value
                }
                Write::CheckAndMutate(Mutation { row, family, qualifier, .. }, expected, ref mutations) => {
                    vec![
                        rows.check_and_mutate(TABLE, Check { row, family, qualifier, expected }, mutations)
                            .await?
                            .into(),
                    ]
                }
            })
        })
    }

    /// The answer that it should get, unless it should be refused.
    fn apply(&self, model: &mut Model, now: i64) -> Option<Vec<u8>> {
        let (column, new) = match self {
            Write::Mutate(mutations) => {
                mutations.iter().for_each(|mutation| model.apply(mutation, now));
                return Some(Vec::new());
            }
            Write::CheckAndMutate(column, expected, mutations) => {
                let holds = model.newest(column, now).unwrap_or_default().1 == *expected;
                mutations.iter().filter(|_| holds).for_each(|mutation| model.apply(mutation, now));
                return Some(vec![holds.into()]);
            }
            Write::Increment(column, by) => {
                let old = model.newest(column, now).map_or(Ok([0; 8]), |(_, value)| value.try_into()).ok()?;
                (column, i64::from_be_bytes(old).wrapping_add(*by).to_be_bytes().to_vec())
            }
            Write::Append(column, by) => (column, [&model.newest(column, now).unwrap_or_default().1, *by].concat()),
        };
        let timestamp = Some(model.newest(column, now).map_or(now, |(time, _)| time.max(now)));
        model.apply(&Mutation { timestamp, action: Action::Put(&new), ..*column }, now);
        Some(new)
    }
}
