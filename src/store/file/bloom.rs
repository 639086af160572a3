//! A Bloom filter over keys. Ten bits a key and seven probes let through under 1% of absent keys.

use xxhash_rust::xxh3::xxh3_64;

const BITS_PER_KEY: usize = 10;
const PROBES: u32 = 7;

pub fn hash(key: &[u8]) -> u64 {
    xxh3_64(key)
}

pub fn build(hashes: &[u64]) -> Vec<u8> {
    let mut filter = vec![0; (hashes.len() * BITS_PER_KEY).div_ceil(8).max(8)];
    for &hash in hashes {
        probes(hash, filter.len()).for_each(|(byte, mask)| filter[byte] |= mask);
    }
    filter
}

pub fn may_contain(filter: &[u8], key: &[u8]) -> bool {
    probes(hash(key), filter.len()).all(|(byte, mask)| filter.get(byte).is_none_or(|byte| byte & mask != 0))
}

fn probes(hash: u64, filter_len: usize) -> impl Iterator<Item = (usize, u8)> {
    (0..PROBES).map(move |probe| {
        let position = ((hash >> 32) as u32).wrapping_add(probe.wrapping_mul(hash as u32));
        let bit = (u64::from(position) * filter_len as u64 * 8) >> 32;
        ((bit / 8) as usize, 1 << (bit % 8))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_present_key_passes_and_few_absent_ones() {
        let key = |number: u32| format!("sensor-{number}").into_bytes();
        let filter = build(&(0..4_000).map(|number| hash(&key(number))).collect::<Vec<_>>());
        assert!((0..4_000).all(|number| may_contain(&filter, &key(number))));
        assert!((4_000..24_000).filter(|&number| may_contain(&filter, &key(number))).count() < 220);
    }
}
