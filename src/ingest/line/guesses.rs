//! Guesses a field from the one before it, so that a name is compared and not searched for, unescaped and hashed.

use crate::base::value::Kind;
use crate::store::FieldId;
use crate::table::SeriesRef;

/// Longer names are never guessed.
const NAME_BYTES: usize = 32;

/// What a field follows: another field, or the start of a line of some measurement.
#[derive(Clone, Copy, PartialEq)]
pub struct After(u32);

impl After {
    #[inline]
    pub fn start_of(series: SeriesRef) -> After {
        After(!series.measurement)
    }

    #[inline]
    pub fn field(field: FieldId) -> After {
        After(field)
    }
}

#[derive(Clone, Copy)]
pub struct Guess {
    /// The name as it was written, with its `=`.
    text: [u128; 2],
    mask: [u128; 2],
    after: After,
    pub len: u32,
    pub field: FieldId,
    pub kind: Kind,
}

pub struct Guesses(Vec<Guess>);

impl Guesses {
    /// A small text gets a small table, since it has to be cleared.
    pub fn for_text(len: usize) -> Guesses {
        // No text matches: its bytes are all masked away, and zeros are not these.
        let none = Guess { text: [1; 2], mask: [0; 2], after: After(0), len: 0, field: 0, kind: Kind::Float };
        Guesses(vec![none; (len / 256).next_power_of_two().min(512)])
    }

    #[inline(always)]
    fn slot(&self, after: After) -> usize {
        after.0 as usize & (self.0.len() - 1)
    }

    /// The field that came after this one last time, if `rest` starts with its name.
    #[inline(always)]
    pub fn check(&self, after: After, rest: &[u8]) -> Option<&Guess> {
        let (guess, text) = (&self.0[self.slot(after)], halves(rest.first_chunk()?));
        let difference = (text[0] & guess.mask[0]) ^ guess.text[0] | (text[1] & guess.mask[1]) ^ guess.text[1];
        (difference == 0 && guess.after == after).then_some(guess)
    }

    /// Notes that a field followed `after`, and that it is written as the first `len` bytes of `rest`.
    pub fn learn(&mut self, after: After, rest: &[u8], len: usize, field: FieldId, kind: Kind) {
        let Some(text) = rest.first_chunk().filter(|_| len <= NAME_BYTES).map(halves) else { return };
        let low_bytes = |count: usize| !u128::MAX.unbounded_shl(8 * count as u32);
        let (mask, slot) = ([low_bytes(len), low_bytes(len.saturating_sub(16))], self.slot(after));
        self.0[slot] =
            Guess { text: [text[0] & mask[0], text[1] & mask[1]], mask, after, len: len as u32, field, kind };
    }
}

#[inline(always)]
fn halves(bytes: &[u8; NAME_BYTES]) -> [u128; 2] {
    let halves = bytes.as_chunks().0;
    [u128::from_le_bytes(halves[0]), u128::from_le_bytes(halves[1])]
}
