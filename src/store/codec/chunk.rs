//! A chunk: one column of one block. It says which rows have a cell, of which kinds, and then gives the values.

use std::ops::Range;

use super::bytes::{Input, Put};
use super::{floats, integers, strings};
use crate::base::value::Kind;
use crate::store::error::{Decoded, Malformed};
use crate::store::frame::{Cell, Column};

/// In place of a kind, in the low three bits of a chunk's first byte.
const MIXED: u8 = 0x07;
const SPARSE: u8 = 0x08;
const SUMMARISED: u8 = 0x10;

/// Shorter chunks decode in less time than a summary is worth.
const SHORTEST_SUMMARISED: usize = 128;

/// The least, the greatest and the sum of a chunk's values, for a query that needs no more than those.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Summary {
    Floats { min: f64, max: f64, sum: f64 },
    Integers { min: i64, max: i64, sum: i128 },
}

/// What a chunk says before its cells.
#[derive(Debug, PartialEq)]
pub struct Header {
    /// `None` if the cells differ in kind.
    pub kind: Option<Kind>,
    pub count: usize,
    pub summary: Option<Summary>,
}

/// Encodes the cells that `column` has in `rows`, of which there must be some. A summary is worth having only if they
/// are all of `one_run`.
pub fn encode(column: &Column, rows: Range<u32>, one_run: bool, out: &mut Vec<u8>) {
    let cells = column.cells_in(rows.clone());
    let kinds = cells.iter().fold(0u8, |kinds, cell| kinds | 1 << cell.kind as u8);
    let only_kind = kinds.is_power_of_two().then(|| cells[0].kind);
    let sparse = cells.len() < rows.len();
    let mut numbers: Vec<i64> = cells.iter().map(|cell| cell.word as i64).collect();
    let long = one_run && cells.len() >= SHORTEST_SUMMARISED;
    let summary = only_kind.filter(|_| long).and_then(|kind| summarise(kind, &numbers));

    let flag = |flag, set| if set { flag } else { 0 };
    out.push(only_kind.map_or(MIXED, |kind| kind as u8) | flag(SPARSE, sparse) | flag(SUMMARISED, summary.is_some()));
    if sparse {
        out.put_varint(cells.len() as u64);
    }
    match summary {
        Some(Summary::Floats { min, max, sum }) => [min, max, sum].iter().for_each(|x| out.put_word(x.to_bits())),
        Some(Summary::Integers { min, max, sum }) => {
            let high = (sum - i128::from(sum as i64)) >> 64;
            [min, max, sum as i64, high as i64].into_iter().for_each(|number| out.put_signed(number));
        }
        None => {}
    }
    if sparse {
        integers::encode(&cells.iter().map(|cell| i64::from(cell.row - rows.start)).collect::<Vec<_>>(), out);
    }
    if let Some(kind) = only_kind {
        return encode_values(column, kind, &mut numbers, out);
    }
    integers::encode(&cells.iter().map(|cell| cell.kind as i64).collect::<Vec<_>>(), out);
    for kind in Kind::ALL.into_iter().filter(|&kind| kinds & 1 << kind as u8 != 0) {
        numbers.clear();
        numbers.extend(cells.iter().filter(|cell| cell.kind == kind).map(|cell| cell.word as i64));
        encode_values(column, kind, &mut numbers, out);
    }
}

fn encode_values(column: &Column, kind: Kind, words: &mut [i64], out: &mut Vec<u8>) {
    match kind {
        Kind::Float => floats::encode(words, out),
        Kind::Int | Kind::Uint | Kind::Bool => integers::encode(words, out),
        Kind::Text | Kind::Bytes => strings::encode(words.iter().map(|&word| column.string(word as u64)), out),
    }
}

fn summarise(kind: Kind, words: &[i64]) -> Option<Summary> {
    if kind == Kind::Float {
        let add = |(min, max, sum): (f64, f64, f64), float: f64| {
            (if float < min { float } else { min }, if float > max { float } else { max }, sum + float)
        };
        let floats = words.iter().map(|&word| f64::from_bits(word as u64));
        let (min, max, sum) = floats.fold((f64::INFINITY, f64::NEG_INFINITY, 0.0), add);
        return sum.is_finite().then_some(Summary::Floats { min, max, sum });
    }
    let add = |(min, max, sum): (i64, i64, i128), &int: &i64| (min.min(int), max.max(int), sum + i128::from(int));
    let (min, max, sum) = words.iter().fold((i64::MAX, i64::MIN, 0), add);
    (kind == Kind::Int || (!kind.is_string() && min >= 0)).then_some(Summary::Integers { min, max, sum })
}

/// Reads the header of a chunk in a block of `block_rows` rows.
pub fn decode_header(input: &mut Input, block_rows: usize) -> Decoded<Header> {
    let flags = input.byte()?;
    let kind = if flags & MIXED == MIXED { None } else { Some(Kind::from_code(flags & MIXED).ok_or(Malformed)?) };
    let count = if flags & SPARSE == 0 { block_rows } else { input.count(block_rows)? };
    let summary = if flags & SUMMARISED == 0 {
        None
    } else if kind == Some(Kind::Float) {
        let mut float = || input.word().map(f64::from_bits);
        Some(Summary::Floats { min: float()?, max: float()?, sum: float()? })
    } else {
        let (min, max, low, high) = (input.signed()?, input.signed()?, input.signed()?, input.signed()?);
        Some(Summary::Integers { min, max, sum: (i128::from(high) << 64).wrapping_add(low.into()) })
    };
    Ok(Header { kind, count, summary })
}

/// Appends to `column` the cells of the block's `rows`, renumbered from `first_row`. Rows after them are not decoded
/// if the chunk is dense and of one numeric kind, as most are.
pub fn decode(chunk: &[u8], block_rows: usize, rows: Range<u32>, first_row: u32, column: &mut Column) -> Decoded<()> {
    let input = &mut Input(chunk);
    let Header { kind, count, .. } = decode_header(input, block_rows)?;
    let wanted = rows.end as usize;
    if let Some(kind) = kind.filter(|kind| count == block_rows && !kind.is_string()) {
        let (mut unwanted, mut next_row) = (rows.start as usize, first_row);
        column.cells.reserve(rows.len());
        let mut append = |words: &[i64]| {
            let skipped = unwanted.min(words.len());
            unwanted -= skipped;
            let cell = |(&word, row): (&i64, u32)| Cell { row, kind, word: word as u64 };
            let end_row = next_row + (words.len() - skipped) as u32;
            column.cells.extend(words[skipped..].iter().zip(next_row..end_row).map(cell));
            next_row = end_row;
        };
        return match kind {
            Kind::Float => floats::decode_prefix(input, count, wanted).map(|words| append(&words)),
            _ => integers::decode_prefix(input, count, wanted, append),
        };
    }

    let present = if count == block_rows { (0..count as i64).collect() } else { integers::decode(input, count)? };
    if !present.is_sorted_by(|a, b| a < b) {
        return Err(Malformed);
    }
    let kinds = kind.map_or_else(|| integers::decode(input, count), |kind| Ok(vec![kind as i64; count]))?;
    let mut words = Vec::with_capacity(Kind::ALL.len());
    for kind in Kind::ALL {
        let count = kinds.iter().filter(|&&code| code == kind as i64).count();
        words.push(decode_values(input, kind, count, column)?.into_iter());
    }
    for (row, code) in present.into_iter().zip(kinds) {
        let kind = Kind::from_code(code as u8).ok_or(Malformed)?;
        let word = words[kind as usize].next().ok_or(Malformed)? as u64;
        if (rows.start.into()..rows.end.into()).contains(&row) {
            column.cells.push(Cell { row: row as u32 - rows.start + first_row, kind, word });
        }
    }
    Ok(())
}

fn decode_values(input: &mut Input, kind: Kind, count: usize, column: &mut Column) -> Decoded<Vec<i64>> {
    match kind {
        _ if count == 0 => Ok(Vec::new()),
        Kind::Float => floats::decode_prefix(input, count, count),
        Kind::Int | Kind::Uint | Kind::Bool => integers::decode(input, count),
        Kind::Text | Kind::Bytes => strings::decode(input, count, column),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::value::Value;

    fn encoded(values: &[Option<Value>]) -> Vec<u8> {
        let (mut column, mut chunk) = (Column::default(), Vec::new());
        for (row, value) in (0..).zip(values).filter_map(|(row, value)| Some((row, (*value)?))) {
            let (word, bytes) = value.to_parts();
            column.set(row, value.kind(), word, bytes);
        }
        encode(&column, 0..values.len() as u32, true, &mut chunk);
        chunk
    }

    fn random_value(random: &mut fastrand::Rng, style: u8) -> Value<'static> {
        let decimal = f64::from(random.i32(-5_000..5_000)) / 100.0;
        match style {
            0 => Value::Float(decimal),
            1 => Value::Float(f64::from(decimal as f32)),
            2 => Value::Float(f64::from_bits(random.u64(..))),
            3 => Value::Float([0.0, -0.0, f64::MAX, f64::MIN_POSITIVE, f64::INFINITY, 0.1 + 0.2][random.usize(..6)]),
            4 => Value::Int(random.i64(..) >> random.u32(..64)),
            5 => Value::Uint(random.u64(..)),
            6 => Value::Bool(random.bool()),
            7 => Value::Text(["", "on", "off", "a rather longer state, to be worth compressing"][random.usize(..4)]),
            _ => Value::Bytes(&[0, 255, 7][random.usize(..3)..]),
        }
    }

    #[test]
    fn any_rows_of_any_column_come_back_bit_for_bit() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2_000 {
            let (style, strays, gaps) = (random.u8(..9), random.u8(..3) * 20, random.u8(..3) * 100);
            let mut values = vec![Some(random_value(&mut random, style))];
            for _ in 0..random.usize(..300) {
                let style = if random.u8(..) < strays { random.u8(..9) } else { style };
                values.push((random.u8(..) >= gaps).then(|| random_value(&mut random, style)));
            }
            let start = random.u32(..values.len() as u32);
            let rows = start..random.u32(start..=values.len() as u32);
            let mut column = Column::default();
            decode(&encoded(&values), values.len(), rows.clone(), start, &mut column).unwrap();

            let exactly = |row, value: Value| (row, value.kind(), value.to_parts().0, value.to_parts().1.to_vec());
            let expected: Vec<_> = rows.filter_map(|row| Some(exactly(row, values[row as usize]?))).collect();
            let actual: Vec<_> = column.cells.iter().map(|cell| exactly(cell.row, column.value(cell))).collect();
            assert_eq!(actual, expected);
        }
    }

    #[test]
    fn short_decimals_take_a_few_bits_even_after_an_f32() {
        for widen in [|float| float, |float| f64::from(float as f32)] {
            let (mut random, mut hundredths) = (fastrand::Rng::with_seed(3), 2_150);
            let mut next = || {
                hundredths += random.i32(-2..=2);
                Some(Value::Float(widen(f64::from(hundredths) / 100.0)))
            };
            assert!(encoded(&[(); 1_000].map(|()| next())).len() < 450);
        }
    }

    #[test]
    fn a_long_chunk_says_its_extremes_and_its_exact_sum() {
        let summary = |values: &[_]| decode_header(&mut Input(&encoded(values)), values.len()).unwrap().summary;
        let sum = i128::from(i64::MIN) * 200;
        let expected = Summary::Integers { min: i64::MIN, max: i64::MIN, sum };
        assert_eq!(summary(&[Some(Value::Int(i64::MIN)); 200]), Some(expected));
        let halves = [Some(Value::Float(-0.5)), None, Some(Value::Float(1.5))].repeat(100);
        assert_eq!(summary(&halves), Some(Summary::Floats { min: -0.5, max: 1.5, sum: 100.0 }));
    }
}
