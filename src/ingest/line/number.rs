//! Decimal digits, eight at a time and with no branch on how many there are.

use crate::base::word::load_word;

const POWERS_OF_TEN: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The most digits that cannot overflow a `u64`.
pub const EXACT_DIGITS: usize = 19;

/// Appends the digits at `at` to `number`, wrapping on overflow, and returns it with the place where they end.
#[inline(always)]
pub fn digits(text: &[u8], mut at: usize, mut number: u64) -> (u64, usize) {
    loop {
        let bytes = load_word(text, at) ^ 0x3030_3030_3030_3030;
        let not_digits = (bytes.wrapping_add(0x7676_7676_7676_7676) | bytes) & 0x8080_8080_8080_8080;
        let count = not_digits.trailing_zeros() / 8;
        // Shifted so that the missing digits are leading zeros, they are joined in pairs, fours and eights.
        let ones = bytes.unbounded_shl(64 - 8 * count);
        let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        let eight = fours.wrapping_mul(10_000 << 32 | 1) >> 32;
        number = number.wrapping_mul(POWERS_OF_TEN[count as usize]).wrapping_add(eight);
        at += count as usize;
        if count < 8 {
            return (number, at);
        }
    }
}

/// The float nearest to `digits / 10^places`, if one division gives it: both operands must be exact as floats.
#[inline(always)]
pub fn short_decimal(digits: u64, places: usize) -> Option<f64> {
    const SCALES: [f64; 19] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18];
    SCALES.get(places).filter(|_| digits <= 1 << 53).map(|scale| digits as i64 as f64 / scale)
}
