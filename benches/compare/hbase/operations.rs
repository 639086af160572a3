//! The operations of the workload and its rows. `Workload.java` does the same to the same rows.

use std::ops::Range;

pub const KEY_BYTES: usize = 20;
pub const VALUE_BYTES: usize = 100;
pub const BATCH_ROWS: u64 = 1_000;
/// One value in 256 starts with it.
pub const WANTED_BYTE: u8 = b'A';

/// Each is done to a range of numbers, and gives a count by which its answers can be checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Puts those rows in batches, from 4 threads.
    Load,
    /// Puts them one by one, from 16 threads.
    Put,
    /// Gets them one by one, from 16 threads, and counts those that have the right value.
    Get,
    /// Adds 1 to one counter for each, from 16 threads, and gives the last sum.
    Increment,
    /// Counts all rows, whatever the range.
    Scan,
    /// Counts the rows whose value starts with [`WANTED_BYTE`].
    FilteredScan,
    /// Puts a qualifier for each in one row.
    Widen,
    /// Gets those qualifiers one by one, from 16 threads, and counts those that have the right value.
    GetWide,
    Flush,
}

impl Operation {
    pub fn threads(self) -> u64 {
        match self {
            Operation::Load => 4,
            Operation::Put | Operation::Get | Operation::Increment | Operation::GetWide => 16,
            Operation::Scan | Operation::FilteredScan | Operation::Widen | Operation::Flush => 1,
        }
    }

    /// One thread's part of the numbers.
    pub fn share(self, numbers: &Range<u64>, thread: u64) -> Range<u64> {
        let bound = |thread| numbers.start + (numbers.end - numbers.start) * thread / self.threads();
        bound(thread)..bound(thread + 1)
    }
}

/// A row's key and then its value: SplitMix64 of `16 * number` and the fourteen numbers after it.
pub fn row(number: u64) -> [u8; KEY_BYTES + VALUE_BYTES] {
    let mut bytes = [0; KEY_BYTES + VALUE_BYTES];
    for (word, counter) in bytes.chunks_exact_mut(8).zip(number * 16 + 1..) {
        let mixed = counter.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word.copy_from_slice(&(mixed ^ mixed >> 31).to_be_bytes());
    }
    bytes
}
