//! Rice coding of one group of small unsigned numbers.
//!
//! A number is split at bit `k`: the low bits are packed, and the rest is written in unary. That comes within a few
//! per cent of the entropy of a sensor's differences and, unlike Huffman or ANS, needs no table before the first value.
//! Keeping the two parts in separate streams lets both decode without a branch per number. Numbers that would spoil
//! the choice of `k` are listed apart, as exceptions, and coded as zeros.

use std::sync::LazyLock;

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
        k if u32::from(k) <= MAX_K => {
            let (k, low_bits) = (usize::from(k), input.0);
            input.take((count * k).div_ceil(8))?;
            add_low_bits(&take_unary(input, numbers.len())?, low_bits, k, numbers);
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

fn add_low_bits(highs: &[u16], low_bits: &[u8], k: usize, numbers: &mut [u64]) {
    let join = |high: u16, word: u64| u64::from(high) << k | word & ((1 << k) - 1);
    let (eights, _) = numbers.as_chunks_mut::<8>();
    // Eight short low parts start at a whole byte and fit one word.
    let done = if k <= 8 { eights.len() } else { 0 };
    for (index, (numbers, highs)) in eights[..done].iter_mut().zip(highs.as_chunks::<8>().0).enumerate() {
        let mut word = load_word(low_bits, index * k);
        for (number, &high) in numbers.iter_mut().zip(highs) {
            *number = join(high, word);
            word >>= k;
        }
    }
    for (index, (number, &high)) in numbers.iter_mut().zip(highs).enumerate().skip(done * 8) {
        *number = join(high, load_word(low_bits, index * k / 8) >> (index * k % 8));
    }
}

/// What a byte of unary holds: the zeros before each of its ones, how many ones, and the zeros after the last.
#[derive(Clone, Copy)]
struct UnaryByte {
    zeros_before: [u16; 8],
    ones: u8,
    zeros_after: u8,
}

static UNARY_BYTES: LazyLock<[UnaryByte; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let mut unary = UnaryByte { zeros_before: [0; 8], ones: 0, zeros_after: 0 };
        for bit in 0..8 {
            if byte >> bit & 1 == 0 {
                unary.zeros_after += 1;
            } else {
                unary.zeros_before[usize::from(unary.ones)] = std::mem::take(&mut unary.zeros_after).into();
                unary.ones += 1;
            }
        }
        unary
    })
});

/// Reads a byte at a time, which takes no branch that depends on the numbers. No plan makes a high part of 16 bits.
#[inline]
fn take_unary(input: &mut Input, count: usize) -> Decoded<[u16; GROUP + 8]> {
    let (table, mut highs) = (&*UNARY_BYTES, [0; GROUP + 8]);
    let (mut bytes, mut found, mut zeros) = (input.0.iter(), 0, 0u16);
    while found < count.min(GROUP) {
        let unary = &table[usize::from(*bytes.next().ok_or(Malformed)?)];
        highs[found..found + 8].copy_from_slice(&unary.zeros_before);
        highs[found] = unary.zeros_before[0].wrapping_add(zeros);
        zeros = (if unary.ones == 0 { zeros } else { 0 }).wrapping_add(unary.zeros_after.into());
        found += usize::from(unary.ones);
    }
    input.0 = bytes.as_slice();
    Ok(highs)
}
