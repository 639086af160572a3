//! Values as queries compute and compare them.

use std::cmp::Ordering;

use crate::base::value::{Kind, Value};
use crate::store::{Header, Summary};

/// A value that owns its text, and whose integers are wide enough for any sum.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Float(f64),
    Int(i128),
    Uint(u64),
    Bool(bool),
    Text(Box<str>),
}

impl Scalar {
    /// An integer that fits no 64-bit type becomes the nearest float.
    pub fn value(&self) -> Value<'_> {
        match *self {
            Scalar::Float(float) => Value::Float(float),
            Scalar::Int(int) => {
                let narrowed = i64::try_from(int).map(Value::Int).or(u64::try_from(int).map(Value::Uint));
                narrowed.unwrap_or(Value::Float(int as f64))
            }
            Scalar::Uint(uint) => Value::Uint(uint),
            Scalar::Bool(flag) => Value::Bool(flag),
            Scalar::Text(ref text) => Value::Text(text),
        }
    }

    pub fn float(&self) -> Option<f64> {
        Number::of(self.value(), false).map(Number::float)
    }
}

impl From<Value<'_>> for Scalar {
    fn from(value: Value) -> Scalar {
        match value {
            Value::Float(float) => Scalar::Float(float),
            Value::Int(int) => Scalar::Int(int.into()),
            Value::Uint(uint) => Scalar::Uint(uint),
            Value::Bool(flag) => Scalar::Bool(flag),
            Value::Text(text) => Scalar::Text(text.into()),
            Value::Bytes(bytes) => Scalar::Text(bytes.escape_ascii().to_string().into()),
        }
    }
}

/// A number of any kind, never NaN. Numbers of different kinds compare exactly.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Float(f64),
    Int(i64),
    Uint(u64),
}

impl Number {
    /// With `states`, a value that is on or off is the number 1 or 0.
    #[inline]
    pub fn of(value: Value, states: bool) -> Option<Number> {
        match value {
            Value::Float(float) => (!float.is_nan()).then_some(Number::Float(float)),
            Value::Int(int) => Some(Number::Int(int)),
            Value::Uint(uint) => Some(Number::Uint(uint)),
            _ if states => state(value).map(|on| Number::Int(on.into())),
            _ => None,
        }
    }

    /// The least and the greatest value of a chunk, if it says them. Booleans count as 1 and 0.
    pub fn bounds(header: &Header) -> Option<(Number, Number)> {
        Some(match header.summary? {
            Summary::Floats { min, max, .. } => (Number::Float(min), Number::Float(max)),
            Summary::Integers { min, max, .. } if header.kind == Some(Kind::Uint) => {
                (Number::Uint(min as u64), Number::Uint(max as u64))
            }
            Summary::Integers { min, max, .. } => (Number::Int(min), Number::Int(max)),
        })
    }

    #[inline]
    pub fn float(self) -> f64 {
        match self {
            Number::Float(float) => float,
            Number::Int(int) => int as f64,
            Number::Uint(uint) => uint as f64,
        }
    }

    #[inline]
    pub fn whole(self) -> Option<i128> {
        match self {
            Number::Float(_) => None,
            Number::Int(int) => Some(int.into()),
            Number::Uint(uint) => Some(uint.into()),
        }
    }

    pub fn value(self) -> Value<'static> {
        match self {
            Number::Float(float) => Value::Float(float),
            Number::Int(int) => Value::Int(int),
            Number::Uint(uint) => Value::Uint(uint),
        }
    }

    /// Exact if both are integers.
    pub fn minus(self, other: Number) -> Scalar {
        let exact = self.whole().zip(other.whole()).map(|(a, b)| Scalar::Int(a - b));
        exact.unwrap_or_else(|| Scalar::Float(self.float() - other.float()))
    }

    /// Numbers that are equal as floats are whole if either is an integer, so the tie can be broken exactly.
    fn cmp_across_kinds(self, other: Number) -> Ordering {
        let whole = |number: Number| number.whole().unwrap_or_else(|| number.float() as i128);
        self.float().partial_cmp(&other.float()).unwrap_or(Ordering::Equal).then_with(|| whole(self).cmp(&whole(other)))
    }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Number) -> Ordering {
        match (self, other) {
            (Number::Int(a), Number::Int(b)) => a.cmp(b),
            (Number::Float(a), Number::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
            _ => self.cmp_across_kinds(*other),
        }
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

/// Whether a boolean, or a word that devices use for one, means "on".
pub fn state(value: Value) -> Option<bool> {
    let words = [("on", true), ("off", false), ("open", true), ("closed", false), ("true", true), ("false", false)];
    match value {
        Value::Bool(flag) => Some(flag),
        Value::Text(text) => words.into_iter().find(|word| word.0.eq_ignore_ascii_case(text)).map(|word| word.1),
        _ => None,
    }
}
