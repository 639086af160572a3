//! Rice coding of one group of small unsigned numbers.
//!
//! A number is split at bit `k`: the low bits are packed, and the rest is written in unary. That comes within a few
//! per cent of the entropy of a sensor's differences and, unlike Huffman or ANS, needs no table before the first value.
//! Keeping the two parts in separate streams lets both decode without a branch per number. Numbers that would spoil
//! the choice of `k` are listed apart, as exceptions, and coded as zeros.

use super::bytes::{Input, Put};
use crate::base::word::load_word;
use crate::store::error::{Decoded, Malformed};

pub const GROUP: usize = 128;

/// The most low bits that one unaligned word always holds.
const MAX_K: u32 = 56;
/// In an irregular group, a number with more than this many bits above `k` is an exception.
const MAX_HIGH_BITS: u32 = 4;

const HAS_EXCEPTIONS: u8 = 0x80;
const ZEROS: u8 = 0x7e;
const WORDS: u8 = 0x7f;

struct Plan {
    /// `k`, [`ZEROS`] or [`WORDS`].
    body: u8,
    /// Numbers above this are exceptions.
    largest: u64,
}

/// Encodes up to [`GROUP`] numbers, which it uses as scratch space.
pub fn encode(numbers: &mut [u64], out: &mut Vec<u8>) {
    let Plan { body, largest } = plan(numbers);
    let exceptions = if largest == u64::MAX { 0 } else { numbers.iter().filter(|&&number| number > largest).count() };
    if exceptions == 0 {
        out.push(body);
    } else {
        out.extend([body | HAS_EXCEPTIONS, exceptions as u8]);
        for (position, number) in numbers.iter_mut().enumerate().filter(|(_, number)| **number > largest) {
            out.push(position as u8);
            out.put_varint(std::mem::take(number));
        }
    }
    match body {
        ZEROS => {}
        WORDS => numbers.iter().for_each(|&number| out.put_word(number)),
        k => {
            put_low_bits(numbers, k.into(), out);
            put_unary(numbers, k.into(), out);
        }
    }
}

fn plan(numbers: &[u64]) -> Plan {
    let count = numbers.len() as u64;
    let (bits, sum) = numbers.iter().fold((0, 0u64), |(bits, sum), &number| (bits | number, sum.wrapping_add(number)));
    if bits == 0 {
        return Plan { body: ZEROS, largest: u64::MAX };
    }
    if bits >> MAX_K == 0 {
        // For a geometric spread the mean gives the best k. It misleads when most numbers lie far below it.
        let k = ((sum + sum / 5) / count).max(1).ilog2();
        let near_mean: u64 = numbers.iter().map(|number| (number >> k.saturating_sub(2)).wrapping_neg() >> 63).sum();
        if near_mean * 2 >= count {
            return Plan { body: k as u8, largest: u64::MAX };
        }
    }
    plan_irregular(numbers)
}

/// Estimates the size of each plan from the numbers' bit lengths, and takes the smallest.
fn plan_irregular(numbers: &[u64]) -> Plan {
    let mut of_length = [0u32; 65];
    for number in numbers {
        of_length[(64 - number.leading_zeros()) as usize] += 1;
    }
    let lengths: Vec<(u32, u32)> = (0..).zip(of_length).filter(|&(_, count)| count > 0).collect();
    let size = |bits_for: &dyn Fn(u32) -> u32| lengths.iter().map(|&(length, count)| count * bits_for(length)).sum();
    let exception = |length: u32| if length == 0 { 0 } else { 8 + 8 * length.div_ceil(7) };
    let rice = |k: u32| {
        let bits_for = |length: u32| match length.saturating_sub(k) {
            high @ ..=MAX_HIGH_BITS => k + 1 + (3 << high) / 4,
            _ => k + 1 + exception(length),
        };
        (size(&bits_for), Plan { body: k as u8, largest: (1 << (k + MAX_HIGH_BITS)) - 1 })
    };
    let zeros: (u32, Plan) = (size(&exception), Plan { body: ZEROS, largest: 0 });
    let words = (size(&|_| 64), Plan { body: WORDS, largest: u64::MAX });
    let ks = lengths.iter().map(|&(length, _)| length.saturating_sub(1).min(MAX_K));
    ks.map(rice).chain([words]).fold(zeros, |best, plan| if plan.0 < best.0 { plan } else { best }).1
}

fn put_low_bits(numbers: &[u64], k: u32, out: &mut Vec<u8>) {
    if k == 0 {
        return;
    }
    let (mut word, mut used) = (0u64, 0);
    for number in numbers {
        let low = number & ((1 << k) - 1);
        word |= low << used;
        used += k;
        if used >= 64 {
            out.put_word(word);
            used -= 64;
            word = low >> (k - used);
        }
    }
    out.extend_from_slice(&word.to_le_bytes()[..used.div_ceil(8) as usize]);
}

/// Writes each number's high part as that many zeros and then a one.
fn put_unary(numbers: &[u64], k: u32, out: &mut Vec<u8>) {
    let (mut word, mut used) = (0u64, 0u64);
    for number in numbers {
        used += number >> k;
        while used >= 64 {
            out.put_word(std::mem::take(&mut word));
            used -= 64;
        }
        word |= 1 << used;
        used += 1;
    }
    out.extend_from_slice(&word.to_le_bytes()[..used.div_ceil(8) as usize]);
}

/// Decodes the first `numbers.len()` of a group of `count`. Only if that is all of them is `input` left at its end.
pub fn decode(input: &mut Input, count: usize, numbers: &mut [u64]) -> Decoded<()> {
    let header = input.byte()?;
    let exception_count = if header & HAS_EXCEPTIONS == 0 { 0 } else { input.byte()? };
    let mut exceptions = *input;
    for _ in 0..exception_count {
        input.byte().and(input.varint())?;
    }
    match header & !HAS_EXCEPTIONS {
        ZEROS => numbers.fill(0),
        WORDS => {
            let words = input.take(count * 8)?;
            numbers.iter_mut().enumerate().for_each(|(index, number)| *number = load_word(words, index * 8));
        }
        0 => take_unary(input, numbers)?,
        k if u32::from(k) <= MAX_K => {
            let (k, low_bits) = (usize::from(k), input.0);
            input.take((count * k).div_ceil(8))?;
            take_unary(input, numbers)?;
            for (index, number) in numbers.iter_mut().enumerate() {
                let bit = index * k;
                *number = *number << k | load_word(low_bits, bit / 8) >> (bit % 8) & ((1 << k) - 1);
            }
        }
        _ => return Err(Malformed),
    }
    for _ in 0..exception_count {
        let (position, exception) = (exceptions.byte()?, exceptions.varint()?);
        if let Some(number) = numbers.get_mut(usize::from(position)) {
            *number = exception;
        }
    }
    Ok(())
}

fn take_unary(input: &mut Input, numbers: &mut [u64]) -> Decoded<()> {
    let (mut word, mut word_start, mut used) = (load_word(input.0, 0), 0, 0);
    for number in numbers {
        while word == 0 {
            word_start += 64;
            if word_start / 8 >= input.0.len() {
                return Err(Malformed);
            }
            word = load_word(input.0, word_start / 8);
        }
        let one = word_start + word.trailing_zeros() as usize;
        word &= word - 1;
        *number = (one - used) as u64;
        used = one + 1;
    }
    input.take(used.div_ceil(8)).map(drop)
}
