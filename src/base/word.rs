//! Reading memory as the processor does: a word, or a cache line, at a time.

/// The eight bytes at `at` as a little-endian word, with zeros for any past the end.
#[inline]
pub fn load_word(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Brings scattered bytes into the cache. These loads do not depend on each other, so their misses overlap, where the
/// work that follows would wait for each in turn.
#[inline]
pub fn warm<'a>(slices: impl Iterator<Item = &'a [u8]>) {
    let touch = |bytes: &[u8]| bytes.iter().step_by(64).chain(bytes.last()).fold(0, |all, byte| all ^ byte);
    std::hint::black_box(slices.fold(0, |all, bytes| all ^ touch(bytes)));
}
