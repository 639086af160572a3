//! A small database in memory, with every kind of value.

use std::sync::Arc;

use futures_util::FutureExt;
use saltern::base::clock::ManualClock;
use saltern::base::disk::MemoryDisk;
use saltern::base::limits::{Budget, MIB};
use saltern::base::time::{DAY, SECOND, Time};
use saltern::ingest::line::{Dialect, LineStream, Precision};
use saltern::ingest::rules::Rules;
use saltern::ingest::{Ingest, Intake};
use saltern::serve::metrics::Metrics;
use saltern::store::{BlockSizes, Options, Result, Store, SyncPolicy, Workers};
use saltern::table::{DEFAULT_TABLE, Database, Destination};

pub const NOW: Time = DAY;
const BUDGET: Budget = Budget { total: 32 * MIB };

/// Times are in seconds from `start`.
pub fn lines(start: i64) -> String {
    let long = (0..140).map(|tick| {
        let (temp, total) = (f64::from(tick * tick % 31) / 4.0, tick * 7 + tick % 3);
        format!("air,room=hall temp={temp},wh={total}i {}\n", start + i64::from(tick) * 10)
    });
    let short = [
        "air,room=roof temp=5,sky=\"clear\"",
        "air,room=roof temp=\"broken\",wh=18446744073709551615u",
        "tank,site=a level=1e300,open=true",
        "tank,site=b level=-9223372036854775808i,state=\"ON\"",
    ];
    long.chain((start..).step_by(30).zip(short).map(|(time, line)| format!("{line} {time}\n"))).collect()
}

pub fn open_store(disk: &MemoryDisk) -> Result<Store> {
    Store::open(Arc::new(disk.clone()), ManualClock::at(NOW), options())
}

pub fn options() -> Options {
    Options {
        blocks: BlockSizes { page_entries: 3, filter_keys: 2, ..BlockSizes::default() },
        ..Options::new(BUDGET, 1)
    }
}

pub struct Sample {
    pub ingest: Arc<Ingest>,
    workers: Arc<Workers>,
}

impl Sample {
    /// Some of its readings are in store files, and some in the WAL.
    pub fn new(disk: &MemoryDisk) -> Sample {
        let database = Arc::new(Database::open(open_store(disk).unwrap(), BUDGET, 1, Vec::new()).unwrap());
        let workers = Arc::new(Workers::start(database.store.clone(), SyncPolicy::Always, |_| {}).unwrap());
        let (rules, timer) = (Rules::new(Vec::new()), Metrics::new().unwrap().write_seconds);
        let sample = Sample { ingest: Ingest::new(database, workers.clone(), rules, BUDGET, timer).unwrap(), workers };
        for start in [0, 1_000] {
            sample.ingest.database.store.flush().unwrap();
            let dialect = Dialect { precision: Precision::Nanoseconds(SECOND), framed: true };
            let mut intake = sample.read_lines([lines(start).as_bytes()], dialect);
            let mut receipt = intake.submit(true).now_or_never().unwrap();
            while (&mut receipt).now_or_never().map(Result::unwrap).is_none() {
                std::thread::yield_now();
            }
        }
        sample
    }

    pub fn read_lines<'a>(&self, pieces: impl IntoIterator<Item = &'a [u8]>, dialect: Dialect) -> Intake {
        let mut intake = Intake::new(self.ingest.clone(), self.ingest.account("sample"), None);
        let mut stream =
            LineStream::new(Destination::Readings(self.ingest.database.table(DEFAULT_TABLE).unwrap()), dialect);
        pieces.into_iter().for_each(|piece| stream.feed(piece, &mut intake));
        stream.finish(&mut intake);
        intake
    }
}

impl Drop for Sample {
    fn drop(&mut self) {
        self.workers.stop().unwrap();
    }
}
