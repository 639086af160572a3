//! A sequence of floats, bit for bit.
//!
//! Most sensor floats are short decimals, some of which have been through an `f32`. Each is stored as the integer
//! before its decimal point was placed, and a correction: the distance, in bits, from the float which that integer
//! gives to the real one. Corrections are nearly always zero, and then take no space.

use super::bytes::{Input, Put};
use super::integers;
use crate::store::error::{Decoded, Malformed};

const POWERS_OF_TEN: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// A flag beside the count of decimal places.
const THROUGH_F32: u8 = 0x10;
/// The floats' bits as integers, for floats that are no short decimals.
const BITS: u8 = 0x20;

#[derive(Clone, Copy)]
struct Decimal {
    scale: f64,
    through_f32: bool,
}

impl Decimal {
    fn from_tag(tag: u8) -> Decimal {
        Decimal { scale: POWERS_OF_TEN[usize::from(tag & 0x0f)], through_f32: tag & THROUGH_F32 != 0 }
    }

    #[inline]
    fn digits(self, bits: i64) -> i64 {
        let scaled = f64::from_bits(bits as u64) * self.scale;
        (scaled + 0.5f64.copysign(scaled)) as i64
    }

    #[inline]
    fn bits(self, digits: i64) -> i64 {
        let float = digits as f64 / self.scale;
        (if self.through_f32 { f64::from(float as f32) } else { float }).to_bits() as i64
    }
}

/// Encodes floats given as their bits, which it uses as scratch space.
pub fn encode(floats: &mut [i64], out: &mut Vec<u8>) {
    let tag = choose(floats);
    out.push(tag);
    if tag == BITS {
        return integers::encode(floats, out);
    }
    let decimal = Decimal::from_tag(tag);
    let digits: Vec<i64> = floats.iter().map(|&bits| decimal.digits(bits)).collect();
    for (bits, &digits) in floats.iter_mut().zip(&digits) {
        *bits = bits.wrapping_sub(decimal.bits(digits));
    }
    // The digits go behind their length, so that a prefix of both parts can be read.
    let mut encoded_digits = Vec::with_capacity(digits.len());
    integers::encode(&digits, &mut encoded_digits);
    out.put_string(&encoded_digits);
    integers::encode(floats, out);
}

/// The tag under which a sample takes the fewest bits.
fn choose(floats: &[i64]) -> u8 {
    const BITS_PER_PLACE: f64 = 3.3;
    let sample = || floats.iter().copied().step_by(floats.len() / 24 + 1);
    let fits_f32 = |bits| f64::from(f64::from_bits(bits as u64) as f32).to_bits() as i64 == bits;
    let flags: &[u8] = if sample().all(fits_f32) { &[0, THROUGH_F32] } else { &[0] };
    let count = sample().count() as f64;
    let mut best = (count * 46.0, BITS);
    for places in 0..POWERS_OF_TEN.len() as u8 {
        let digits_cost = count * f64::from(places) * BITS_PER_PLACE;
        if digits_cost >= best.0 {
            break;
        }
        for tag in flags.iter().map(|flag| flag | places) {
            let decimal = Decimal::from_tag(tag);
            let error_bits = |bits: i64| 64 - bits.abs_diff(decimal.bits(decimal.digits(bits))).leading_zeros();
            // The corrections are coded as differences too, so a lone one is paid for twice.
            let cost = digits_cost + f64::from(sample().map(|bits| 2 * error_bits(bits)).sum::<u32>());
            if cost < best.0 {
                best = (cost, tag);
            }
        }
    }
    best.1
}

/// The bits of the first `wanted` of `count` floats. Only if that is all of them is `input` left at their end.
pub fn decode_prefix(input: &mut Input, count: usize, wanted: usize) -> Decoded<Vec<i64>> {
    let mut floats = Vec::with_capacity(wanted);
    let tag = input.byte()?;
    if tag == BITS {
        integers::decode_prefix(input, count, wanted, |group| floats.extend_from_slice(group))?;
        return Ok(floats);
    } else if tag > BITS {
        return Err(Malformed);
    }
    let decimal = Decimal::from_tag(tag);
    let mut digits = Input(input.string()?);
    integers::decode_prefix(&mut digits, count, wanted, |group| floats.extend(group.iter().map(|&d| decimal.bits(d))))?;
    let mut uncorrected = floats.iter_mut();
    integers::decode_prefix(input, count, wanted, |group| {
        group.iter().zip(&mut uncorrected).for_each(|(correction, bits)| *bits = bits.wrapping_add(*correction));
    })?;
    Ok(floats)
}
