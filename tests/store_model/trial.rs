//! One run of a history: takes each step in the store and in the model.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use saltern::base::clock::{Clock, ManualClock};
use saltern::base::disk::MemoryDisk;
use saltern::base::time::{MILLISECOND, SECOND, Time, TimeRange};
use saltern::store::{Batch, Field, Harm, Key, Options, Pace, Result, Schema, Store, Table};

use crate::history::{Address, History, PLAIN, Query, READINGS, START, Step};
use crate::model::{Edit, KeyModel};

const TABLE_NAMES: [&str; 2] = ["readings", "plain"];
/// Far more than any history needs: compaction that goes on for longer is going in circles.
const MOST_COMPACTIONS: usize = 300;

pub struct Trial {
    pub store: Store,
    pub disk: MemoryDisk,
    pub schemas: [Schema; 2],
    pub model: BTreeMap<Address, KeyModel>,
    /// Each with the range that it has left.
    pub open_scans: Vec<Query>,
    clock: Arc<ManualClock>,
    options: Options,
    random: Rng,
    health: Health,
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    /// The disk has not failed since the store was opened.
    Sound,
    Broken,
    /// Everything must work again, but files that could not be removed may be left until the next start.
    Mended,
}

impl Trial {
    pub fn new(history: &History, options: Options, mut random: Rng, mut disk: MemoryDisk) -> Trial {
        let (clock, schemas) = (ManualClock::at(START), history.schemas.clone());
        // The very first start can lose its power too.
        disk.fail_after(Some(random.u64(..80)));
        drop(open(&disk, &clock, options, &schemas));
        disk = disk.after_power_cut(&mut random);
        let store = open(&disk, &clock, options, &schemas).unwrap();
        let (model, open_scans) = Default::default();
        Trial { store, disk, schemas, model, open_scans, clock, options, random, health: Health::Sound }
    }

    pub fn table(&self, table: usize) -> Arc<Table> {
        self.store.table(TABLE_NAMES[table]).unwrap()
    }

    /// The times of a family's cells that have not expired by `now`.
    pub fn unexpired_at(&self, now: Time, table: usize, family: usize) -> TimeRange {
        let unit = if table == PLAIN { MILLISECOND } else { 1 };
        self.schemas[table].families[family].ttl.map_or(TimeRange::ALL, |ttl| TimeRange::since((now - ttl) / unit))
    }

    pub fn unexpired(&self, table: usize, family: usize) -> TimeRange {
        self.unexpired_at(self.clock.wall(), table, family)
    }

    pub fn take(&mut self, step: &Step) {
        match step {
            Step::Commit { edits, sync } => self.commit(edits, *sync),
            Step::Wait { span, jump: false } => self.clock.advance(*span),
            Step::Wait { span, jump: true } => self.clock.jump(*span),
            Step::Flush => self.flush(),
            Step::CompactOnce(pace) => _ = self.succeeded(self.store.compact(*pace)),
            Step::CompactFully(pace) => self.compact_fully(*pace),
            Step::Split((table, key)) => self.split(&self.table(*table), key),
            Step::BreakDisk { changes, once } => {
                self.mend_disk();
                if *once {
                    self.disk.fail_once_after(*changes)
                } else {
                    self.disk.fail_after(Some(*changes))
                }
                self.health = Health::Broken;
            }
            Step::BreakRead(reads) => {
                self.disk.fail_read_after(*reads);
                self.health = Health::Broken;
            }
            Step::MendDisk => self.mend_disk(),
            Step::Prune => self.prune(),
            Step::TryReading => self.try_reading(),
            Step::Restart { power_cut, failed_starts, small_memstore, failed_read } => {
                self.restart(*power_cut, failed_starts, *small_memstore, *failed_read);
            }
            Step::Read(query) => self.read(query),
            Step::TurnPages => self.turn_pages(),
            Step::ReadEverything => self.read_everything(),
        }
        if self.health == Health::Sound {
            self.check_no_leftovers();
        }
        // A file that could not be read once may be said to be covered by its copy. Nothing else is ever damage.
        assert_eq!(self.store.damage().into_iter().find(|damage| damage.harm != Harm::None), None);
    }

    /// Only a broken disk excuses an error.
    fn succeeded<T>(&self, outcome: Result<T>) -> bool {
        outcome.inspect_err(|error| assert!(self.health == Health::Broken, "{error}")).is_ok()
    }

    fn commit(&mut self, edits: &BTreeMap<Address, Vec<Edit>>, sync: bool) {
        let (tables, mut batches) = ([READINGS, PLAIN].map(|it| self.table(it)), <[Batch; 2]>::default());
        for ((table, key), edits) in edits {
            run_key(&tables[*table], 0, key);
            edits.iter().for_each(|edit| add_to_batch(&tables[*table], key, edit, &mut batches[*table]));
        }
        let batches: Vec<_> = tables.iter().zip(&batches).filter(|(_, batch)| !batch.bytes().is_empty()).collect();
        let succeeded = self.succeeded(self.store.commit(&batches, sync));
        for (address, edits) in edits {
            let model = self.model.entry(address.clone()).or_default();
            if succeeded { model.committed(&self.schemas[address.0], edits) } else { model.failed(edits) }
        }
        if succeeded {
            self.model.values_mut().for_each(KeyModel::forget_failures);
        }
        if succeeded && sync {
            self.note_all_synced();
        }
    }

    fn note_all_synced(&mut self) {
        self.model.iter_mut().for_each(|((table, _), model)| model.synced(&self.schemas[*table]));
    }

    fn flush(&mut self) {
        if self.succeeded(self.store.flush()) {
            self.note_all_synced();
        }
        if self.health == Health::Sound {
            self.check_flushed();
        }
    }

    fn prune(&mut self) {
        let pruned = self.store.prune_dictionary(TABLE_NAMES[READINGS], |_| b"m");
        if self.succeeded(pruned) {
            self.note_all_synced();
        }
    }

    fn compact_fully(&mut self, pace: Pace) {
        assert!((0..MOST_COMPACTIONS).any(|_| !self.store.compact(pace).unwrap()), "compaction never ends");
        if pace == Pace::Major {
            self.check_nothing_dead_is_stored();
        }
    }

    fn split(&self, table: &Table, key: &[u8]) {
        if self.succeeded(self.store.split(table, key)) {
            assert!(table.region_statuses().iter().any(|region| region.start == key.escape_ascii().to_string()));
        }
    }

    fn mend_disk(&mut self) {
        self.disk.fail_after(None);
        // The store refuses writes for a second after a failure.
        self.clock.advance(SECOND);
        self.health = Health::Mended;
    }

    fn restart(&mut self, power_cut: bool, failed_starts: &[u64], small_memstore: bool, failed_read: Option<u64>) {
        // Unless a sync has failed, a killed process loses nothing: the page cache outlives it.
        if !power_cut && self.health == Health::Sound && failed_starts.is_empty() {
            self.note_all_synced();
        }
        let memstore_bytes = if small_memstore { 1 << self.random.u32(6..13) } else { self.options.memstore_bytes };
        let options = Options { memstore_bytes, ..self.options };
        self.go_down(power_cut);
        for &changes in failed_starts {
            self.disk.fail_after(Some(changes));
            drop(open(&self.disk, &self.clock, options, &self.schemas));
            let power_cut = self.random.bool();
            self.go_down(power_cut);
        }
        failed_read.into_iter().for_each(|reads| self.disk.fail_read_after(reads));
        let opened = open(&self.disk, &self.clock, options, &self.schemas);
        self.disk.fail_after(None);
        let reopen = |error| failed_read.map_or(Err(error), |_| open(&self.disk, &self.clock, options, &self.schemas));
        self.store = opened.or_else(reopen).unwrap();
        self.health = Health::Sound;
        self.settle_what_survived();
    }

    fn go_down(&mut self, power_cut: bool) {
        if power_cut {
            self.disk = self.disk.after_power_cut(&mut self.random);
        }
        self.disk.fail_after(None);
    }
}

fn open(disk: &MemoryDisk, clock: &Arc<ManualClock>, options: Options, schemas: &[Schema; 2]) -> Result<Store> {
    let store = Store::open(Arc::new(disk.clone()), clock.clone(), options)?;
    store.create_table(TABLE_NAMES[READINGS], schemas[READINGS].clone(), &[b"m".to_vec()])?;
    store.create_table(TABLE_NAMES[PLAIN], schemas[PLAIN].clone(), &[])?;
    Ok(store)
}

/// Interns anew each time, since a restart forgets the ids that were never logged.
pub fn run_key<'a>(table: &Table, family: usize, key: &'a [u8]) -> Key<'a> {
    if table.name == TABLE_NAMES[PLAIN] {
        Key::Literal { family, key }
    } else {
        Key::Interned(table.dictionary.keys.intern(key))
    }
}

fn add_to_batch(table: &Table, key: &[u8], edit: &Edit, batch: &mut Batch) {
    match edit {
        Edit::Put { family, time, cells } => {
            let key = run_key(table, *family, key);
            let mut row = batch.put(key);
            for (name, cell) in cells {
                if let Key::Interned(_) = key {
                    let definition = Field { kind: cell.kind, name, scope: b"m" }.definition();
                    row.field(table.dictionary.fields.intern(&definition), cell.value());
                } else {
                    row.column(name, cell.value());
                }
            }
            row.finish(*time);
        }
        Edit::Delete { family, tombstone } => match run_key(table, *family, key) {
            interned @ Key::Interned(_) => batch.delete(interned, tombstone),
            literal => {
                let tombstones = table.tombstones(key, *family, tombstone.clone()).unwrap();
                tombstones.iter().for_each(|tombstone| batch.delete(literal, tombstone));
            }
        },
    }
}
