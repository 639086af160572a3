//! A value that owns its text and may be null, and InfluxQL's operators on it.

use std::cmp::Ordering;
use std::sync::Arc;

use super::syntax::Cast;
use crate::base::value::Value;
use crate::query::scalar::{Number, Scalar};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Datum {
    #[default]
    Null,
    Float(f64),
    Int(i64),
    Uint(u64),
    Bool(bool),
    Text(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl From<Value<'_>> for Datum {
    #[inline]
    fn from(value: Value) -> Datum {
        match value {
            Value::Float(float) => Datum::Float(float),
            Value::Int(int) => Datum::Int(int),
            Value::Uint(uint) => Datum::Uint(uint),
            Value::Bool(flag) => Datum::Bool(flag),
            Value::Text(text) => Datum::text(text),
            Value::Bytes(bytes) => Datum::text(&String::from_utf8_lossy(bytes)),
        }
    }
}

impl From<Option<&Scalar>> for Datum {
    fn from(scalar: Option<&Scalar>) -> Datum {
        scalar.map_or(Datum::Null, |scalar| scalar.value().into())
    }
}

impl Datum {
    pub fn text(text: &str) -> Datum {
        Datum::Text(text.into())
    }

    #[inline]
    pub fn value(&self) -> Option<Value<'_>> {
        Some(match *self {
            Datum::Null => return None,
            Datum::Float(float) => Value::Float(float),
            Datum::Int(int) => Value::Int(int),
            Datum::Uint(uint) => Value::Uint(uint),
            Datum::Bool(flag) => Value::Bool(flag),
            Datum::Text(ref text) => Value::Text(text),
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Datum::Null)
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Datum>() + if let Datum::Text(text) = self { 16 + text.len() } else { 0 }
    }

    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Datum::Float(float) => Some(float),
            Datum::Int(int) => Some(int as f64),
            Datum::Uint(uint) => Some(uint as f64),
            _ => None,
        }
    }

    fn as_whole(&self) -> Option<i128> {
        match *self {
            Datum::Int(int) => Some(int.into()),
            Datum::Uint(uint) => Some(uint.into()),
            _ => None,
        }
    }

    /// Numbers turn into one another, and any other change of type gives null.
    #[inline]
    pub fn cast(self, cast: Option<Cast>) -> Datum {
        match (cast, self) {
            (None | Some(Cast::Field | Cast::Tag), datum) => datum,
            (Some(Cast::Float), datum) => datum.as_float().map_or(Datum::Null, Datum::Float),
            (Some(Cast::Integer), Datum::Float(float)) => Datum::Int(float as i64),
            (Some(Cast::Integer), datum) => datum.as_whole().map_or(Datum::Null, |whole| Datum::Int(whole as i64)),
            (Some(Cast::Unsigned), Datum::Float(float)) => Datum::Uint(float as u64),
            (Some(Cast::Unsigned), datum) => datum.as_whole().map_or(Datum::Null, |whole| Datum::Uint(whole as u64)),
            (Some(Cast::String), datum @ Datum::Text(_)) | (Some(Cast::Boolean), datum @ Datum::Bool(_)) => datum,
            _ => Datum::Null,
        }
    }

    /// A number as the type that `model` has. As text it is empty, and as a boolean false.
    pub fn like(self, model: &Datum) -> Datum {
        match model {
            _ if self.is_null() => self,
            Datum::Text(_) => Datum::text(""),
            Datum::Bool(_) => Datum::Bool(false),
            Datum::Int(_) => self.cast(Some(Cast::Integer)),
            Datum::Uint(_) => self.cast(Some(Cast::Unsigned)),
            _ => self,
        }
    }

    /// Only numbers have an order.
    #[inline]
    pub fn compare_numbers(&self, other: &Datum) -> Option<Ordering> {
        Some(Number::of(self.value()?, false)?.cmp(&Number::of(other.value()?, false)?))
    }
}

impl Operator {
    pub fn is_comparison(self) -> bool {
        use Operator::*;
        matches!(self, Equal | Unequal | Less | AtMost | Greater | AtLeast)
    }

    /// The comparison that says the same with its sides swapped.
    pub fn mirrored(self) -> Operator {
        match self {
            Operator::Less => Operator::Greater,
            Operator::AtMost => Operator::AtLeast,
            Operator::Greater => Operator::Less,
            Operator::AtLeast => Operator::AtMost,
            symmetric => symmetric,
        }
    }

    /// Values that do not go together give null, or in a comparison false.
    pub fn apply(self, left: &Datum, right: &Datum) -> Datum {
        if self.is_comparison() {
            return Datum::Bool(self.holds(left, right));
        }
        let outcome = match (left, right, left.as_whole().zip(right.as_whole())) {
            (Datum::Bool(left), Datum::Bool(right), _) => self.on_booleans(*left, *right).map(Datum::Bool),
            (Datum::Int(_), Datum::Int(_), Some((left, right))) if self != Operator::Divide => {
                Some(Datum::Int(self.on_integers(left, right) as i64))
            }
            (.., Some((left, right))) if self != Operator::Divide => {
                Some(Datum::Uint(self.on_integers(left, right) as u64))
            }
            _ => left.as_float().zip(right.as_float()).and_then(|(left, right)| self.on_floats(left, right)),
        };
        outcome.unwrap_or_default()
    }

    pub fn holds(self, left: &Datum, right: &Datum) -> bool {
        match (left, right, self) {
            (Datum::Text(_), Datum::Text(_), _) | (Datum::Bool(_), Datum::Bool(_), _) => {
                self == if left == right { Operator::Equal } else { Operator::Unequal }
            }
            _ => left.compare_numbers(right).is_some_and(|ordering| match self {
                Operator::Equal => ordering.is_eq(),
                Operator::Less => ordering.is_lt(),
                Operator::AtMost => ordering.is_le(),
                Operator::Greater => ordering.is_gt(),
                Operator::AtLeast => ordering.is_ge(),
                _ => ordering.is_ne(),
            }),
        }
    }

    fn on_booleans(self, left: bool, right: bool) -> Option<bool> {
        matches!(self, Operator::BitAnd | Operator::BitOr | Operator::BitXor)
            .then(|| self.on_integers(left.into(), right.into()) != 0)
    }

    /// Integers wrap around, and a remainder by zero is 0.
    fn on_integers(self, left: i128, right: i128) -> i128 {
        match self {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left.wrapping_mul(right),
            Operator::BitAnd => left & right,
            Operator::BitOr => left | right,
            Operator::BitXor => left ^ right,
            _ => left.checked_rem(right).unwrap_or(0),
        }
    }

    /// A division by zero is 0.
    fn on_floats(self, left: f64, right: f64) -> Option<Datum> {
        Some(Datum::Float(match self {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left * right,
            Operator::Divide if right == 0.0 => 0.0,
            Operator::Divide => left / right,
            Operator::Remainder => left % right,
            _ => return None,
        }))
    }
}
