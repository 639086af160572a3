//! Tests of a field's value, such as `temp>8`: the `where` parameter.

use std::cmp::Ordering;
use std::str::FromStr;

use super::aggregate::RowFilter;
use super::scalar::{Number, state};
use super::{Parameters, Result};
use crate::base::value::{Kind, Value};
use crate::store::{Digest, Frame, KeyId};

const EXPECTED: &str = "expected a field, one of = != < <= > >= and a value, such as temp>8 or state='on hold'; \
                        repeat where for each condition";

/// A reading passes if it has a value that passes for each of them.
#[derive(Clone, Debug, Default)]
pub struct Conditions(Vec<Condition>);

#[derive(Clone, Debug)]
struct Condition {
    field: String,
    /// Whether a value passes if it is less than the operand, equal to it, and greater.
    passing: [bool; 3],
    operand: Operand,
}

#[derive(Clone, Debug)]
enum Operand {
    /// States count as 1 and 0, on both sides.
    Number(Number),
    Text(String),
}

impl Conditions {
    pub fn take(parameters: &mut Parameters) -> Result<Conditions> {
        parameters.take_all("where", str::parse).map(Conditions)
    }

    /// `passing` says whether a value passes if it is less than `number`, equal to it, and greater.
    pub fn add(&mut self, field: &str, passing: [bool; 3], number: Number) {
        self.0.push(Condition { field: field.into(), passing, operand: Operand::Number(number) });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hold<'a>(&self, value_of: impl Fn(&str) -> Option<Value<'a>>) -> bool {
        self.0.iter().all(|condition| value_of(&condition.field).is_some_and(|value| condition.passes(value)))
    }

    /// Sets `keep` to whether each row of the frame passes.
    pub fn test(&self, frame: &Frame, keep: &mut Vec<bool>) {
        keep.clear();
        keep.resize(frame.times.len(), true);
        self.0.iter().for_each(|condition| condition.clear_failing(frame, keep));
    }
}

impl RowFilter for Conditions {
    fn fields(&self) -> Vec<&str> {
        self.0.iter().map(|condition| &condition.field[..]).collect()
    }

    fn rules_out(&self, digest: &Digest) -> bool {
        self.0.iter().any(|condition| {
            let Some(header) = digest.column(condition.field.as_bytes()) else { return true };
            let (Operand::Number(operand), Some((least, greatest))) = (&condition.operand, Number::bounds(&header))
            else {
                return false;
            };
            !condition.passing[index(least.cmp(operand))..=index(greatest.max(least).cmp(operand))].contains(&true)
        })
    }

    fn apply(&self, _: KeyId, frame: &Frame, keep: &mut [bool]) {
        self.0.iter().for_each(|condition| condition.clear_failing(frame, keep));
    }
}

#[inline]
fn index(order: Ordering) -> usize {
    (order as isize + 1) as usize
}

impl Condition {
    #[inline(always)]
    fn passes(&self, value: Value) -> bool {
        let order = match &self.operand {
            Operand::Number(operand) => Number::of(value, true).map(|number| number.cmp(operand)),
            Operand::Text(operand) => (value == Value::Text(operand)).then_some(Ordering::Equal),
        };
        // Values that cannot be compared differ, without either being the greater.
        order.map_or(self.passing[0] && self.passing[2], |order| self.passing[index(order)])
    }

    fn clear_failing(&self, frame: &Frame, keep: &mut [bool]) {
        let mut next_row = 0;
        if let Some(column) = frame.column(self.field.as_bytes()) {
            for cell in &column.cells {
                let row = cell.row as usize;
                if row > next_row {
                    keep[next_row..row].fill(false);
                }
                // Naming the usual kinds gets each a test that is compiled for it.
                keep[row] &= match cell.kind {
                    Kind::Float => self.passes(Value::Float(f64::from_bits(cell.word))),
                    Kind::Int => self.passes(Value::Int(cell.word as i64)),
                    _ => self.passes(column.value(cell)),
                };
                next_row = row + 1;
            }
        }
        keep[next_row..].fill(false);
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Condition, String> {
        let is_operator = |character| matches!(character, '<' | '>' | '=' | '!');
        let text = text.trim();
        let quoted_field = text.strip_prefix('"').and_then(|text| text.split_once('"'));
        let (field, rest) = quoted_field.unwrap_or_else(|| {
            let (field, rest) = text.split_at(text.find(is_operator).unwrap_or(0));
            (field.trim_end(), rest)
        });
        let rest = rest.trim_start();
        let (operator, operand) = rest.split_at(rest.find(|character| !is_operator(character)).unwrap_or(0));
        let passing = match operator {
            _ if field.is_empty() => return Err(EXPECTED.into()),
            "<" => [true, false, false],
            "<=" => [true, true, false],
            "=" | "==" => [false, true, false],
            "!=" | "<>" => [true, false, true],
            ">=" => [false, true, true],
            ">" => [false, false, true],
            _ => return Err(EXPECTED.into()),
        };
        match Operand::parse(operand.trim_start()).ok_or(EXPECTED)? {
            Operand::Text(text) if passing[0] != passing[2] => {
                Err(format!("{operator} needs a number, and {text:?} is not one; text can be tested with = and !="))
            }
            operand => Ok(Condition { field: field.into(), passing, operand }),
        }
    }
}

impl Operand {
    fn parse(text: &str) -> Option<Operand> {
        let in_quotes =
            |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|text: &&str| !text.contains(quote));
        if let Some(text) = in_quotes('\'').or_else(|| in_quotes('"')) {
            return Some(Operand::Text(text.into()));
        }
        let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Number::Float);
        let number = text.parse().map(Number::Int).or(text.parse().map(Number::Uint)).ok().or_else(float);
        let number = number.or_else(|| state(Value::Text(text)).map(|on| Number::Int(on.into())));
        let is_word = !text.contains(|character: char| character.is_whitespace() || "<>=!'\"".contains(character));
        number.map(Operand::Number).or_else(|| is_word.then(|| Operand::Text(text.into())))
    }
}
