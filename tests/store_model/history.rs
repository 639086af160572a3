//! A history: two tables and a list of steps, drawn from a seed without looking at any store.

use std::collections::BTreeMap;

use fastrand::Rng;
use saltern::base::time::{DAY, HOUR, Order, SECOND, Time, TimeRange};
use saltern::store::{Columns, Family, Pace, Schema, TableKind};

use crate::model::Edit;
use crate::writes::Dice;

pub const READINGS: usize = 0;
pub const PLAIN: usize = 1;
pub const PLAIN_FAMILIES: usize = 3;

pub const START: Time = 20_000 * DAY + 9 * HOUR;
const USUAL_STEPS: usize = 200;

/// A table's index and a key in it.
pub type Address = (usize, Vec<u8>);

pub struct History {
    pub schemas: [Schema; 2],
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub enum Step {
    Commit {
        edits: BTreeMap<Address, Vec<Edit>>,
        sync: bool,
    },
    /// Time passes, or with `jump` only the time of day moves on.
    Wait {
        span: i64,
        jump: bool,
    },
    Flush,
    CompactOnce(Pace),
    CompactFully(Pace),
    Split(Address),
    /// The disk fails after this many more changes, once or until it is mended.
    BreakDisk {
        changes: u64,
        once: bool,
    },
    /// One read fails, after this many more.
    BreakRead(u64),
    MendDisk,
    /// The dictionary is written afresh, under other ids and without the keys that have no cells.
    Prune,
    /// Reads every key while the disk may fail: each read is right or an error.
    TryReading,
    /// For each of `failed_starts`, recovery is cut short after that many changes to the disk.
    Restart {
        power_cut: bool,
        failed_starts: Vec<u64>,
        small_memstore: bool,
        /// In the start that follows those.
        failed_read: Option<u64>,
    },
    /// Every kind of read, and the first page of a scan that stays open.
    Read(Query),
    /// One more page of each open scan.
    TurnPages,
    ReadEverything,
}

#[derive(Clone, Debug)]
pub struct Query {
    pub address: Address,
    pub family: usize,
    pub columns: Columns,
    pub range: TimeRange,
    pub order: Order,
    pub weight: usize,
}

type Draw = fn(&mut Dice) -> Vec<Step>;

/// Each with how often it usually comes.
const DRAWS: [(usize, Draw); 11] = [
    (16, |dice| vec![commit(dice)]),
    (8, |dice| vec![Step::Read(query(dice))]),
    (3, |_| vec![Step::TurnPages]),
    (2, |dice| vec![wait(dice)]),
    (4, |_| vec![Step::Flush]),
    (2, |dice| vec![Step::CompactOnce(pace(dice))]),
    (1, |dice| vec![Step::CompactFully(pace(dice)), Step::ReadEverything]),
    (1, |dice| vec![split(dice)]),
    (1, |dice| vec![restart(dice)]),
    (2, disk_trouble),
    (1, read_trouble),
];

impl History {
    pub fn new(seed: u64) -> History {
        let mut dice = Dice::new(Rng::with_seed(seed), START);
        let region_bytes = dice.pick(&[2_000, 20_000, u64::MAX]);
        let ttls = [None, None, None, Some(2 * DAY), Some(40 * DAY), Some(700 * DAY)];
        let schemas = schemas(region_bytes, || dice.pick(&ttls));
        // Each history leaves some steps out and favours others: files only pile up where nothing compacts them.
        let mut draws = vec![DRAWS[0].1; 8];
        for (weight, draw) in DRAWS {
            draws.extend(vec![draw; weight * dice.pick(&[0, 1, 1, 2])]);
        }
        let mut steps = Vec::new();
        let length = std::env::var("SALTERN_STEPS").map_or(USUAL_STEPS, |steps| steps.parse().expect("a number"));
        while steps.len() < length {
            steps.extend(dice.pick(&draws)(&mut dice));
        }
        steps.extend([Step::ReadEverything, restart(&mut dice), Step::Flush]);
        steps.extend(
            [Pace::Idle, Pace::Major].into_iter().flat_map(|it| [Step::CompactFully(it), Step::ReadEverything]),
        );
        History { schemas, steps }
    }

    /// On tables that neither expire nor split by themselves.
    pub fn of(steps: Vec<Step>) -> History {
        History { schemas: schemas(u64::MAX, || None), steps }
    }
}

fn schemas(region_bytes: u64, mut ttl: impl FnMut() -> Option<i64>) -> [Schema; 2] {
    let mut family = |name: &str, versions| Family::new(name, versions, ttl());
    let readings = vec![family("fields", None)];
    let plain: [_; PLAIN_FAMILIES] = [family("one", Some(1)), family("three", Some(3)), family("all", None)];
    [
        Schema { kind: TableKind::Readings { salt_buckets: 1 }, families: readings, region_bytes, rowkey: None },
        Schema { kind: TableKind::Plain, families: plain.into(), region_bytes, rowkey: None },
    ]
}

fn table(dice: &mut Dice) -> usize {
    dice.pick(&[READINGS, PLAIN])
}

fn commit(dice: &mut Dice) -> Step {
    let mut edits = BTreeMap::new();
    for _ in 0..dice.pick(&[0, 1, 1, 1, 2, 2, 3, 6]) {
        let table = table(dice);
        edits.insert((table, dice.key()), dice.edits(table));
    }
    Step::Commit { edits, sync: dice.random.bool() }
}

fn query(dice: &mut Dice) -> Query {
    let table = table(dice);
    Query {
        address: (table, if dice.one_in(10) { dice.boundary() } else { dice.key() }),
        family: dice.family(table),
        columns: dice.columns(),
        range: dice.range(table),
        order: dice.pick(&[Order::NewestFirst, Order::OldestFirst]),
        weight: dice.pick(&[0, 1, 10, 100, 10_000, usize::MAX]),
    }
}

fn wait(dice: &mut Dice) -> Step {
    let span = dice.pick(&[SECOND, SECOND, HOUR, HOUR, 7 * HOUR, DAY, DAY, 9 * DAY, 365 * DAY]);
    dice.now += span;
    Step::Wait { span, jump: dice.one_in(5) }
}

fn pace(dice: &mut Dice) -> Pace {
    dice.pick(&[Pace::Busy, Pace::Busy, Pace::Idle, Pace::Idle, Pace::Major, Pace::Reclaim])
}

fn split(dice: &mut Dice) -> Step {
    Step::Split((table(dice), dice.boundary()))
}

fn changes(dice: &mut Dice) -> u64 {
    let most = dice.pick(&[3, 14, 34, 100]);
    dice.random.u64(..most)
}

fn restart(dice: &mut Dice) -> Step {
    let failed_starts = (0..dice.pick(&[0, 0, 1, 3])).map(|_| changes(dice)).collect();
    let failed_read = dice.one_in(3).then(|| changes(dice));
    Step::Restart { power_cut: !dice.one_in(3), failed_starts, small_memstore: dice.one_in(3), failed_read }
}

/// The disk fails in the middle of some work. More is tried, and then the disk is mended or the store goes down.
fn disk_trouble(dice: &mut Dice) -> Vec<Step> {
    let mut steps = Vec::new();
    for _ in 0..dice.pick(&[1, 1, 2, 3]) {
        steps.push(Step::BreakDisk { changes: changes(dice), once: dice.random.bool() });
        for _ in 0..dice.random.u8(1..4) {
            steps.push(match dice.random.u8(..10) {
                0..4 => commit(dice),
                4 | 5 => Step::Flush,
                6 | 7 => Step::CompactOnce(pace(dice)),
                8 => Step::Prune,
                _ => split(dice),
            });
        }
    }
    steps.push(Step::Read(query(dice)));
    steps.push(if dice.random.bool() { Step::MendDisk } else { restart(dice) });
    steps
}

fn read_trouble(dice: &mut Dice) -> Vec<Step> {
    let work = match dice.random.u8(..4) {
        0 => Step::Prune,
        1 => Step::TryReading,
        _ => Step::CompactOnce(pace(dice)),
    };
    vec![Step::BreakRead(changes(dice)), work, Step::MendDisk]
}
