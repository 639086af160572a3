//! A sequence of integers, as its first one and the differences after it.
//!
//! Each difference is `trend + step * residual`, and the residuals are Rice-coded. Evenly spaced times have no
//! residuals at all, and times in whole milliseconds pay nothing for being nanoseconds.

use super::bytes::{Input, Put, unzigzag, zigzag};
use super::rice::{self, GROUP};
use crate::store::error::Decoded;

/// Encodes the numbers but not their count, which the caller must know.
pub fn encode(numbers: &[i64], out: &mut Vec<u8>) {
    let Some((&first, rest)) = numbers.split_first() else { return };
    out.put_signed(first);
    if rest.is_empty() {
        return;
    }
    let trend = trend(numbers);
    let residual = |(next, previous): (&i64, &i64)| next.wrapping_sub(*previous).wrapping_sub(trend);
    let step = common_divisor(rest.iter().zip(numbers).map(residual));
    out.put_signed(trend);
    out.put_varint(step as u64);
    if step == 0 {
        return;
    }
    let mut group = [0; GROUP];
    for (next, previous) in rest.chunks(GROUP).zip(numbers.chunks(GROUP)) {
        let group = &mut group[..next.len()];
        let slots = group.iter_mut().zip(next.iter().zip(previous).map(residual));
        match step {
            1 => slots.for_each(|(slot, residual)| *slot = zigzag(residual)),
            _ => slots.for_each(|(slot, residual)| *slot = zigzag(residual / step)),
        }
        rice::encode(group, out);
    }
}

/// The median of a sample of the differences, if most of them are much closer to it than to zero.
fn trend(numbers: &[i64]) -> i64 {
    let mut sample = [0; 15];
    let sample = &mut sample[..(numbers.len() - 1).min(15)];
    let stride = (numbers.len() - 1) / sample.len();
    for (index, slot) in sample.iter_mut().enumerate() {
        *slot = numbers[index * stride + 1].wrapping_sub(numbers[index * stride]);
    }
    let median = *sample.select_nth_unstable(sample.len() / 2).1;
    let close = sample.iter().filter(|difference| difference.abs_diff(median) <= median.unsigned_abs() / 2).count();
    if close * 4 >= sample.len() * 3 { median } else { 0 }
}

/// The greatest common divisor, which is 0 if all the numbers are.
fn common_divisor(numbers: impl Iterator<Item = i64>) -> i64 {
    let mut divisor = 0u64;
    for mut number in numbers.map(i64::unsigned_abs).filter(|&number| number != 0) {
        while divisor != 0 {
            (number, divisor) = (divisor, number % divisor);
        }
        divisor = number;
        if divisor == 1 {
            break;
        }
    }
    i64::try_from(divisor).unwrap_or(1)
}

pub fn decode(input: &mut Input, count: usize) -> Decoded<Vec<i64>> {
    let mut numbers = Vec::with_capacity(count);
    decode_prefix(input, count, count, |group| numbers.extend_from_slice(group))?;
    Ok(numbers)
}

/// Passes the first `wanted` of `count` numbers to `take`, a group at a time. Only if that is all of them is `input`
/// left at their end.
#[inline]
pub fn decode_prefix(input: &mut Input, count: usize, wanted: usize, mut take: impl FnMut(&[i64])) -> Decoded<()> {
    let wanted = wanted.min(count);
    if wanted == 0 {
        return Ok(());
    }
    let mut number = input.signed()?;
    take(&[number]);
    if wanted == 1 {
        return Ok(());
    }
    let (trend, step) = (input.signed()?, input.varint()? as i64);
    let (mut residuals, mut numbers) = ([0; GROUP], [0; GROUP]);
    for start in (1..wanted).step_by(GROUP) {
        let len = GROUP.min(wanted - start);
        if step != 0 {
            rice::decode(input, GROUP.min(count - start), &mut residuals[..len])?;
        }
        let slots = numbers[..len].iter_mut().zip(&residuals);
        let mut advance = |slot: &mut i64, difference: i64| {
            number = number.wrapping_add(difference.wrapping_add(trend));
            *slot = number;
        };
        match step {
            0 => slots.for_each(|(slot, _)| advance(slot, 0)),
            1 => slots.for_each(|(slot, &residual)| advance(slot, unzigzag(residual))),
            _ => slots.for_each(|(slot, &residual)| advance(slot, unzigzag(residual).wrapping_mul(step))),
        }
        take(&numbers[..len]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(numbers: &[i64]) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode(numbers, &mut bytes);
        bytes
    }

    #[test]
    fn any_sequence_and_any_prefix_of_it_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3_000 {
            let (noise, outliers) = (random.u32(..64), random.u8(..));
            let (trend, step) = (random.i64(..) >> random.u32(..64), random.i64(..) >> random.u32(40..64));
            let mut number = random.i64(..);
            let count = random.usize(..400);
            let mut next = || {
                let shift = if random.u8(..) < outliers / 8 { random.u32(..64) } else { noise };
                number = number.wrapping_add(trend).wrapping_add((random.i64(..) >> shift).wrapping_mul(step));
                number
            };
            let numbers: Vec<i64> = (0..count).map(|_| next()).collect();
            let bytes = encoded(&numbers);

            let mut input = Input(&bytes);
            assert_eq!(decode(&mut input, count).unwrap(), numbers);
            assert!(input.is_empty());
            let (wanted, mut prefix) = (random.usize(..=count), Vec::new());
            decode_prefix(&mut Input(&bytes), count, wanted, |group| prefix.extend_from_slice(group)).unwrap();
            assert_eq!(prefix, numbers[..wanted]);
        }
    }

    #[test]
    fn extremes_come_back() {
        for numbers in [[i64::MIN, 0, i64::MIN], [i64::MAX, i64::MIN, i64::MAX], [0, 0, i64::MIN], [0, i64::MAX, 0]] {
            assert_eq!(decode(&mut Input(&encoded(&numbers)), 3).unwrap(), numbers);
        }
    }

    #[test]
    fn even_spacing_costs_nothing_and_a_gap_little() {
        let mut times: Vec<i64> = (0..4_000).map(|tick| tick * 10_000_000_000).collect();
        assert_eq!(encoded(&times).len(), 7);
        times.drain(100..900);
        assert!(encoded(&times).len() < 48);
    }
}
