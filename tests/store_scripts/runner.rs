//! The commands of the scripts, which work on one readings table. Times are whole days, and today is day 1000.

use std::error::Error;
use std::fmt::Write as _;
use std::sync::Arc;

use saltern::base::clock::ManualClock;
use saltern::base::disk::{Disk, MemoryDisk};
use saltern::base::limits::{Budget, MIB};
use saltern::base::time::{DAY, Order, TimeRange};
use saltern::base::value::{Kind, Value};
use saltern::store::{
    Batch, Columns, Family, Field, Frame, Key, Options, Pace, Scan, Schema, Store, Table, TableKind, Tombstone,
};

type Output = Result<String, Box<dyn Error>>;

#[derive(goldenscript::Command)]
pub enum Command {
    /// Commits and syncs one reading: a key, a day, and integer fields.
    Put(String, i64, Vec<(String, i64)>),
    /// Deletes a key's cells from one day to another, in one field or in all.
    Delete(String, i64, i64, Option<String>),
    Scan(String),
    Flush,
    /// Compacts at the pace `idle` or `major` until nothing is left to do.
    Compact(String),
    Split(String),
    Restart,
    /// Sets the table's TTL, in days.
    Ttl(i64),
    Wait(i64),
    /// Lists each region with its files, oldest first.
    Regions,
    /// Lists the data directory.
    Ls,
    /// Prints every file whose name ends like this.
    Dump(String),
}

pub struct Bench {
    disk: MemoryDisk,
    clock: Arc<ManualClock>,
    store: Store,
    table: Arc<Table>,
}

impl goldenscript::Runner for Bench {
    type Command = Command;

    fn run(&mut self, command: &Command, _: &goldenscript::Context) -> Output {
        match command {
            Command::Put(key, day, fields) => self.put(key, *day, fields)?,
            Command::Delete(key, first, last, field) => self.delete(key, *first, *last, field.as_deref())?,
            Command::Scan(key) => return self.scan(key),
            Command::Flush => self.store.flush()?,
            Command::Compact(pace) => self.compact(pace)?,
            Command::Split(key) => self.store.split(&self.table, key.as_bytes())?,
            Command::Restart => *self = Bench::open(self.disk.clone(), self.clock.clone()),
            Command::Ttl(days) => self.store.alter_table(&self.table, schema(Some(days * DAY)))?,
            Command::Wait(days) => self.clock.advance(days * DAY),
            Command::Regions => return self.regions(),
            Command::Ls => return Ok(self.disk.list()?.join(" ") + "\n"),
            Command::Dump(suffix) => return self.dump(suffix),
        }
        Ok(String::new())
    }
}

fn schema(ttl: Option<i64>) -> Schema {
    let families = vec![Family::new("f", None, ttl)];
    Schema { kind: TableKind::Readings { salt_buckets: 1 }, families, region_bytes: 1 << 30, rowkey: None }
}

impl Bench {
    pub fn new() -> Bench {
        Bench::open(MemoryDisk::default(), ManualClock::at(1_000 * DAY))
    }

    fn open(disk: MemoryDisk, clock: Arc<ManualClock>) -> Bench {
        let options = Options::new(Budget { total: 64 * MIB }, 1);
        let store = Store::open(Arc::new(disk.clone()), clock.clone(), options).unwrap();
        let table = store.create_table("readings", schema(None), &[]).unwrap();
        Bench { disk, clock, store, table }
    }

    fn key(&self, key: &str) -> Key<'static> {
        Key::Interned(self.table.dictionary.keys.intern(key.as_bytes()))
    }

    fn put(&self, key: &str, day: i64, fields: &[(String, i64)]) -> saltern::store::Result<()> {
        let mut batch = Batch::default();
        let mut row = batch.put(self.key(key));
        for (name, value) in fields {
            let field = Field { kind: Kind::Int, name: name.as_bytes(), scope: b"" };
            row.field(self.table.dictionary.fields.intern(&field.definition()), Value::Int(*value));
        }
        row.finish(day * DAY);
        self.store.commit(&[(&self.table, &batch)], true)
    }

    fn delete(&self, key: &str, first: i64, last: i64, field: Option<&str>) -> saltern::store::Result<()> {
        let range = TimeRange { oldest: first * DAY, newest: last * DAY };
        let mut batch = Batch::default();
        batch.delete(self.key(key), &Tombstone { column: field.map(Vec::from), range });
        self.store.commit(&[(&self.table, &batch)], true)
    }

    fn compact(&self, pace: &str) -> Result<(), Box<dyn Error>> {
        let pace = match pace {
            "idle" => Pace::Idle,
            "major" => Pace::Major,
            _ => return Err("the pace is idle or major".into()),
        };
        while self.store.compact(pace)? {}
        Ok(())
    }

    fn scan(&self, key: &str) -> Output {
        let (mut output, mut frame) = (String::new(), Frame::default());
        let mut scan =
            Scan { columns: &Columns::ALL, remaining: TimeRange::ALL, order: Order::NewestFirst, weight: 99 };
        while !scan.remaining.is_empty() {
            self.table.next_page(self.key(key), &mut scan, &mut frame)?;
            let mut columns: Vec<_> = frame.columns().collect();
            columns.sort_by_key(|column| &column.name);
            for (row, time) in (0..).zip(&frame.times) {
                write!(output, "{key} day {}:", time / DAY)?;
                for column in &columns {
                    for cell in column.cells_in(row..row + 1) {
                        write!(output, " {}={}", column.name.escape_ascii(), cell.word as i64)?;
                    }
                }
                writeln!(output)?;
            }
        }
        Ok(output)
    }

    fn regions(&self) -> Output {
        let (mut output, files) = (String::new(), self.table.file_statuses());
        for (index, region) in self.table.region_statuses().into_iter().enumerate() {
            let memstore = if region.memstore_bytes > 0 { ", with a memstore" } else { "" };
            writeln!(output, "region [{}..{}){memstore}", region.start, region.end.unwrap_or_default())?;
            for file in files.iter().filter(|file| file.region == index) {
                write!(output, "  {}", file.name)?;
                for (what, times) in [("cells", file.cell_times), ("tombstones", file.tombstone_times)] {
                    if !times.is_empty() {
                        write!(output, " {what} {}..{}", times.oldest / DAY, times.newest / DAY)?;
                    }
                }
                writeln!(output)?;
            }
        }
        Ok(output)
    }

    fn dump(&self, suffix: &str) -> Output {
        let mut output = String::new();
        for name in self.disk.list()?.into_iter().filter(|name| name.ends_with(suffix)) {
            let bytes = self.disk.read(&name, 0, self.disk.size(&name)? as usize)?;
            writeln!(output, "{name}")?;
            match str::from_utf8(&bytes) {
                Ok(text) => writeln!(output, "{text}")?,
                Err(_) => output.extend(bytes.chunks(20).map(hex_line)),
            }
        }
        Ok(output)
    }
}

fn hex_line(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!(" {byte:02x}")).chain(["\n".into()]).collect()
}
