//! Sorts many keys that are scattered over the heap and have long prefixes in common, as a flush must.
//!
//! Comparing them in place would cost a cache miss for nearly every comparison. Instead the next few bytes of each are
//! copied out in one pass, whose misses the processor overlaps; the copies are sorted, and only ties go on to the bytes
//! after those.

use std::ops::Range;

/// The bytes copied in a pass. The last byte of the copy says how many there were.
const STEP: usize = 15;
/// So few keys stay in the cache while they are compared.
const FEW: usize = 24;

pub fn sorted<'a, T: Copy>(items: impl IntoIterator<Item = (&'a [u8], T)>) -> Vec<(&'a [u8], T)> {
    let items: Vec<(&[u8], T)> = items.into_iter().collect();
    let mut order: Vec<([u64; 2], usize)> = (0..items.len()).map(|index| ([0; 2], index)).collect();
    // Each is a stretch of `order` whose keys are equal up to a depth.
    let mut ties: Vec<(Range<usize>, usize)> = vec![(0..order.len(), 0)];
    while let Some((range, depth)) = ties.pop() {
        let (mut start, order) = (range.start, &mut order[range]);
        if order.len() <= FEW {
            order.sort_unstable_by_key(|&(_, index)| &items[index].0[depth..]);
            continue;
        }
        order.iter_mut().for_each(|(copy, index)| *copy = copy_of(&items[*index].0[depth..]));
        order.sort_unstable_by_key(|&([high, low], _)| u128::from(high) << 64 | u128::from(low));
        for tie in order.chunk_by(|a, b| a.0 == b.0) {
            if tie.len() > 1 && usize::from(tie[0].0[1] as u8) == STEP {
                ties.push((start..start + tie.len(), depth + STEP));
            }
            start += tie.len();
        }
    }
    order.into_iter().map(|(_, index)| items[index]).collect()
}

#[inline]
fn copy_of(rest: &[u8]) -> [u64; 2] {
    let mut bytes =
        rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
    bytes[STEP] = rest.len().min(STEP) as u8;
    let number = u128::from_be_bytes(bytes);
    [(number >> 64) as u64, number as u64]
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_an_ordinary_sort() {
        let mut random = fastrand::Rng::with_seed(7);
        // Mostly zeros, so that keys tie for long and many are prefixes of others.
        let key = |_| (0..random.usize(..50)).map(|_| random.u8(..).saturating_sub(250)).collect();
        let mut keys: Vec<Vec<u8>> = (0..5_000).map(key).collect();
        let sorted: Vec<Vec<u8>> =
            super::sorted(keys.iter().map(|key| (&key[..], ()))).iter().map(|it| it.0.to_vec()).collect();
        keys.sort();
        assert_eq!(sorted, keys);
    }
}
