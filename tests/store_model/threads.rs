//! Writers, readers, flushes, compactions and splits all at once, through the threads that a daemon uses.
//!
//! Each writer counts upwards. For each count it writes, in one commit, a new reading to its series and the same
//! number to both families of its row. So a reader can tell from any answer whether it is whole and fresh.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use fastrand::Rng;
use saltern::base::clock::ManualClock;
use saltern::base::disk::MemoryDisk;
use saltern::base::time::{HOUR, Order, TimeRange};
use saltern::base::value::{Kind, Value};
use saltern::store::{
    Batch, Columns, Error, Family, Field, Frame, Key, Options, Pace, Result, Scan, Schema, Store, SyncPolicy, Table,
    TableKind, Workers, Write,
};

use crate::history::START;

const WRITERS: usize = 4;
const COUNTS: i64 = 400;

struct Bench {
    store: Arc<Store>,
    readings: Arc<Table>,
    plain: Arc<Table>,
}

impl Bench {
    fn open(disk: &MemoryDisk) -> Bench {
        let options = Options { memstore_bytes: 3_000, threads: 2, ..crate::tiny_options(&mut Rng::with_seed(1)) };
        let store = Arc::new(Store::open(Arc::new(disk.clone()), ManualClock::at(START), options).unwrap());
        let create = |name, kind, versions: &[Option<u32>]| {
            let families = versions.iter().map(|&versions| Family::new("f", versions, None)).collect();
            store.create_table(name, Schema { kind, families, region_bytes: 8_000, rowkey: None }, &[]).unwrap()
        };
        let readings = create("readings", TableKind::Readings { salt_buckets: 1 }, &[None]);
        Bench { readings, plain: create("plain", TableKind::Plain, &[Some(1), Some(1)]), store }
    }

    fn series(&self, writer: usize) -> Key<'static> {
        Key::Interned(self.readings.dictionary.keys.intern(&[writer as u8]))
    }

    /// Returns where the outcome will be sent.
    fn submit(&self, workers: &Workers, writer: usize, count: i64) -> mpsc::Receiver<Result<()>> {
        let (mut reading, mut cells) = (Batch::default(), Batch::default());
        let field = Field { kind: Kind::Int, name: b"count", scope: b"" };
        let mut row = reading.put(self.series(writer));
        row.field(self.readings.dictionary.fields.intern(&field.definition()), Value::Int(count));
        row.finish(START + (count - COUNTS) * HOUR);
        for family in 0..2 {
            let mut row = cells.put(Key::Literal { family, key: &[writer as u8] });
            row.column(b"count", Value::Int(count));
            row.finish(0);
        }
        let (sender, outcome) = mpsc::channel();
        let batches = vec![(self.readings.clone(), reading), (self.plain.clone(), cells)];
        workers.submit(Write { batches, awaited: true, done: Box::new(move |it| sender.send(it).unwrap()) });
        outcome
    }

    /// Every read shows all counts up to `acknowledged`, with no gap, and a row is never half written.
    fn check(&self, writer: usize, acknowledged: i64) {
        let counts_in = |frame: &Frame| -> Vec<i64> {
            frame.columns().flat_map(|column| &column.cells).map(|cell| cell.word as i64).collect()
        };
        let (mut frame, mut counts) = (Frame::default(), Vec::new());
        let mut scan =
            Scan { columns: &Columns::ALL, remaining: TimeRange::ALL, order: Order::OldestFirst, weight: 60 };
        while !scan.remaining.is_empty() {
            self.readings.next_page(self.series(writer), &mut scan, &mut frame).unwrap();
            counts.extend(counts_in(&frame).into_iter().rev());
        }
        assert_eq!(counts, (1..=acknowledged.max(counts.len() as i64)).collect::<Vec<_>>());

        let newest = self.readings.newest_cells(self.series(writer), &Columns::ALL, TimeRange::ALL, &|| 1).unwrap();
        assert!(newest.values().next().map_or(0, |cell| cell.word as usize) >= counts.len());

        let row = self.plain.row(&[writer as u8], &Columns::ALL).unwrap();
        assert_eq!(counts_in(&row[0]), counts_in(&row[1]));
        assert!(counts_in(&row[0]).first().copied().unwrap_or(0) >= acknowledged);
        if acknowledged > 0 {
            assert_eq!(self.plain.first_key_from(&[writer as u8]).unwrap(), Some(vec![writer as u8]));
        }
    }

    fn rearrange(&self, random: &mut Rng) {
        let key = [random.u8(..WRITERS as u8), random.u8(..2)];
        match random.u8(..4) {
            0 => self.store.flush(),
            1 => self.store.compact(Pace::Idle).map(drop),
            2 => self.store.compact(Pace::Major).map(drop),
            _ => self.store.split(if random.bool() { &self.readings } else { &self.plain }, &key),
        }
        .unwrap();
    }
}

#[test]
fn acknowledged_writes_are_readable_throughout_and_survive_a_power_cut() {
    let disk = MemoryDisk::default();
    let bench = &Bench::open(&disk);
    let workers = &Workers::start(bench.store.clone(), SyncPolicy::Always, |_| {}).unwrap();
    let (acknowledged, finished) = (&<[AtomicI64; WRITERS]>::default(), &AtomicBool::new(false));
    let until_finished = |seed, work: &dyn Fn(&mut Rng)| {
        let mut random = Rng::with_seed(seed);
        while !finished.load(SeqCst) {
            work(&mut random);
        }
    };
    let read = |random: &mut Rng| {
        let writer = random.usize(..WRITERS);
        bench.check(writer, acknowledged[writer].load(SeqCst));
    };
    let cut_power = |random: &mut Rng| {
        let promised = acknowledged.each_ref().map(|count| count.load(SeqCst));
        let survivor = Bench::open(&disk.after_power_cut(random));
        promised.into_iter().enumerate().for_each(|(writer, count)| survivor.check(writer, count));
    };
    let write = |writer: usize| {
        for count in 1..=COUNTS {
            bench.submit(workers, writer, count).recv().unwrap().unwrap();
            acknowledged[writer].store(count, SeqCst);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| until_finished(1, &read));
        scope.spawn(|| until_finished(2, &read));
        scope.spawn(|| until_finished(3, &|random| bench.rearrange(random)));
        scope.spawn(|| until_finished(4, &cut_power));
        let writers: [_; WRITERS] = std::array::from_fn(|writer| scope.spawn(move || write(writer)));
        let outcomes = writers.map(|writer| writer.join());
        finished.store(true, SeqCst);
        assert!(outcomes.iter().all(|outcome| outcome.is_ok()));
    });
    workers.stop().unwrap();
    (0..WRITERS).for_each(|writer| bench.check(writer, COUNTS));
    cut_power(&mut Rng::with_seed(5));
}

#[test]
fn a_write_that_races_with_stopping_is_answered() {
    for _ in 0..200 {
        let bench = Bench::open(&MemoryDisk::default());
        let workers = Workers::start(bench.store.clone(), SyncPolicy::Always, |_| {}).unwrap();
        let outcomes: Vec<_> = thread::scope(|scope| {
            let stopper = scope.spawn(|| workers.stop().unwrap());
            (1..200).take_while(|_| !stopper.is_finished()).map(|count| bench.submit(&workers, 0, count)).collect()
        });
        let outcomes: Vec<_> = outcomes.iter().map(|outcome| outcome.try_recv().expect("no answer")).collect();
        let committed = outcomes.iter().take_while(|outcome| outcome.is_ok()).count();
        assert!(outcomes[committed..].iter().all(|outcome| *outcome == Err(Error::Closed)));
        bench.check(0, committed as i64);
    }
}
