//! Remembers what raw bytes meant the last time, so that a line's series costs one hash and one look-up.
//!
//! A spelling is known by its 128-bit hash alone, under a secret that is new in each process. That saves keeping the
//! bytes, and a cache miss to compare them; the chance that any two of a billion spellings collide is below 10^-20.
//! Readers take no lock: slots are filled once, and a table that is full is replaced by a larger one.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128_with_secret;

/// What a spelling costs, with the room that the table keeps free.
pub const BYTES_PER_SPELLING: usize = size_of::<Slot>() * 8 / 3;

/// Beyond this, a table no longer fits in the processor's nearer caches.
const LARGE_SLOTS: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
pub struct Fingerprint(u64, u64);

/// The first half of the fingerprint is never 0 once the slot is filled.
#[derive(Default)]
struct Slot {
    first: AtomicU64,
    second: AtomicU64,
    meaning: AtomicU64,
}

/// The spellings known when it was taken, and perhaps later ones.
pub struct View {
    secret: [u8; 192],
    slots: Box<[Slot]>,
}

impl View {
    /// The same bytes in another `context` are another spelling.
    #[inline]
    pub fn fingerprint(&self, bytes: &[u8], context: u64) -> Fingerprint {
        let hash = xxh3_128_with_secret(bytes, &self.secret);
        Fingerprint((hash >> 64) as u64 | 1, (hash as u64).wrapping_add(context.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
    }

    #[inline]
    pub fn get(&self, fingerprint: Fingerprint) -> Option<u64> {
        self.probe(fingerprint).ok().map(|slot| slot.meaning.load(Relaxed))
    }

    /// The fingerprint's slot, or else the empty one where it belongs.
    #[inline]
    fn probe(&self, Fingerprint(first, second): Fingerprint) -> Result<&Slot, &Slot> {
        let mut index = second as usize;
        loop {
            let slot = &self.slots[index & (self.slots.len() - 1)];
            match slot.first.load(Acquire) {
                0 => return Err(slot),
                found if found == first && slot.second.load(Relaxed) == second => return Ok(slot),
                _ => index = index.wrapping_add(1),
            }
        }
    }

    /// Says whether the spelling was new. Only one thread may do this at a time.
    fn insert(&self, fingerprint: Fingerprint, meaning: u64) -> bool {
        let Err(slot) = self.probe(fingerprint) else { return false };
        slot.meaning.store(meaning, Relaxed);
        slot.second.store(fingerprint.1, Relaxed);
        slot.first.store(fingerprint.0, Release);
        true
    }

    fn empty(secret: [u8; 192], slots: usize) -> View {
        View { secret, slots: (0..slots).map(|_| Slot::default()).collect() }
    }
}

pub struct Spellings(Mutex<(Arc<View>, usize)>);

impl Default for Spellings {
    fn default() -> Spellings {
        use std::hash::{BuildHasher, RandomState};
        // The standard library keys its hasher from the system's source of randomness.
        let random = RandomState::new();
        Spellings(Mutex::new((Arc::new(View::empty(std::array::from_fn(|index| random.hash_one(index) as u8), 64)), 0)))
    }
}

impl Spellings {
    pub fn view(&self) -> Arc<View> {
        self.0.lock().0.clone()
    }

    /// Also brings the caller's `view` up to date.
    pub fn insert(&self, fingerprint: Fingerprint, meaning: u64, view: &mut Arc<View>) {
        let (current, count) = &mut *self.0.lock();
        // While the table is small it is kept sparse, since each collision costs a mispredicted branch.
        let quarters = if current.slots.len() < LARGE_SLOTS { 1 } else { 3 };
        if *count >= current.slots.len() / 4 * quarters {
            let larger = View::empty(current.secret, current.slots.len() * 2);
            for slot in current.slots.iter().filter(|slot| slot.first.load(Relaxed) != 0) {
                larger.insert(
                    Fingerprint(slot.first.load(Relaxed), slot.second.load(Relaxed)),
                    slot.meaning.load(Relaxed),
                );
            }
            *current = Arc::new(larger);
        }
        *count += usize::from(current.insert(fingerprint, meaning));
        if !Arc::ptr_eq(view, current) {
            *view = current.clone();
        }
    }
}
