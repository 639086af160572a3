//! The functions that turn a sequence of values into another, such as `derivative`.

use std::collections::VecDeque;

use super::datum::{Datum, Operator};
use super::formula::check_arity;
use super::syntax::Expr;
use super::{Result, refuse};
use crate::base::time::{SECOND, Time};

/// The most values that a moving average may span.
const WINDOW: i64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    /// A change for each `unit` of time, or with none, from one value to the next.
    Change {
        unit: Option<i64>,
        non_negative: bool,
    },
    Elapsed {
        unit: i64,
    },
    MovingAverage {
        window: usize,
    },
    CumulativeSum,
}

impl Transform {
    /// `interval` is that of `GROUP BY time()`. Gives `None` for a function of another sort.
    pub fn parse(name: &str, arguments: &[Expr], interval: Option<i64>) -> Result<Option<Transform>> {
        let non_negative = name.starts_with("non_negative_");
        Ok(Some(match name {
            "derivative" | "non_negative_derivative" => Transform::Change {
                unit: Some(unit_argument(name, arguments, interval.unwrap_or(SECOND))?),
                non_negative,
            },
            "difference" | "non_negative_difference" => {
                check_arity(name, arguments, 1..=1)?;
                Transform::Change { unit: None, non_negative }
            }
            "elapsed" => Transform::Elapsed { unit: unit_argument(name, arguments, 1)? },
            "cumulative_sum" => check_arity(name, arguments, 1..=1).map(|()| Transform::CumulativeSum)?,
            "moving_average" => match arguments {
                [_, Expr::Literal(Datum::Int(window @ 2..=WINDOW))] => {
                    Transform::MovingAverage { window: *window as usize }
                }
                _ => return refuse(format!("moving_average takes a field and a window of 2 to {WINDOW} values")),
            },
            _ => return Ok(None),
        }))
    }

    /// Whether it is given one bucket from before the range, so as to have an answer for the first.
    pub fn looks_back(self) -> bool {
        self != Transform::CumulativeSum
    }

    /// The most values that it keeps.
    pub fn window(self) -> usize {
        if let Transform::MovingAverage { window } = self { window } else { 1 }
    }
}

/// The duration that may follow a function's field.
pub fn unit_argument(function: &str, arguments: &[Expr], default: i64) -> Result<i64> {
    check_arity(function, arguments, 1..=2)?;
    match arguments.get(1) {
        None => Ok(default),
        Some(Expr::Duration(unit @ 1..)) => Ok(*unit),
        Some(_) => refuse(format!("the second argument of {function} must be a duration above 0")),
    }
}

/// A transform at work on one series.
pub struct Transformer {
    transform: Transform,
    previous: Option<(Time, Datum)>,
    window: VecDeque<f64>,
    sum: f64,
}

impl Transformer {
    pub fn new(transform: Transform) -> Transformer {
        Transformer { transform, previous: None, window: VecDeque::new(), sum: 0.0 }
    }

    /// Takes the next value, and gives the result at its time if there is one.
    pub fn feed(&mut self, time: Time, value: Datum) -> Option<Datum> {
        if value.is_null() || (value.as_float().is_none() && !matches!(self.transform, Transform::Elapsed { .. })) {
            return None;
        }
        match self.transform {
            // Of several series' values at one time, the first stands for all.
            Transform::Change { .. } if self.previous.as_ref().is_some_and(|previous| previous.0 == time) => None,
            Transform::Change { unit, non_negative } => {
                let (then, before) = self.previous.replace((time, value.clone()))?;
                let change = match (&value, &before) {
                    (&Datum::Uint(value), &Datum::Uint(before)) if value < before => {
                        Datum::Float(-((before - value) as f64))
                    }
                    _ => Operator::Subtract.apply(&value, &before),
                };
                let size = change.as_float().filter(|&size| !(non_negative && size < 0.0))?;
                Some(unit.map_or(change, |unit| Datum::Float(size / (time.abs_diff(then) as f64 / unit as f64))))
            }
            Transform::Elapsed { unit } => {
                Some(Datum::Int(time.saturating_sub(self.previous.replace((time, value))?.0) / unit))
            }
            Transform::CumulativeSum => {
                let sum = self.previous.take().map_or(value.clone(), |(_, sum)| Operator::Add.apply(&sum, &value));
                Some(self.previous.insert((time, sum)).1.clone())
            }
            Transform::MovingAverage { window } => {
                if self.window.len() == window {
                    self.sum -= self.window.pop_front()?;
                }
                self.sum += *self.window.push_back_mut(value.as_float()?);
                (self.window.len() == window).then(|| Datum::Float(self.sum / window as f64))
            }
        }
    }
}
