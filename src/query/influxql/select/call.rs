//! The names and calls in a `SELECT` clause, each as a slot: a name, perhaps reduced by bucket, perhaps transformed.

use crate::base::time::SECOND;
use crate::base::value::Kind;
use crate::query::aggregate::Function;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::formula::check_arity;
use crate::query::influxql::syntax::{Expr, Name};
use crate::query::influxql::transform::{Transform, unit_argument};
use crate::query::influxql::{Result, refuse};

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub name: Name,
    pub reducer: Option<Reducer>,
    /// Innermost first.
    pub transforms: Vec<Transform>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reducer {
    Plain(Function),
    CountDistinct,
    /// `top` or `bottom`, among the best values for each combination of some names.
    Leaders(Function, Vec<Name>),
    Sample(usize),
}

impl Slot {
    pub fn of(name: Name) -> Slot {
        Slot { name, reducer: None, transforms: Vec::new() }
    }

    /// `interval` is that of `GROUP BY time()`.
    pub fn parse(expr: &Expr, interval: Option<i64>) -> Result<Slot> {
        let Expr::Call(function, arguments) = expr else { return field_argument("SELECT", expr).map(Slot::of) };
        let Some(transform) = Transform::parse(function, arguments, interval)? else {
            let reducer = Reducer::parse(function, arguments)?;
            let argument = match (&reducer, &arguments[0]) {
                (Reducer::CountDistinct, Expr::Call(_, inner)) => &inner[0],
                (_, argument) => argument,
            };
            return Ok(Slot { reducer: Some(reducer), ..Slot::of(field_argument(function, argument)?) });
        };
        let mut slot = match (&arguments[0], interval) {
            (inner @ Expr::Call(..), Some(_)) => Slot::parse(inner, interval)?,
            (Expr::Call(..), None) => return refuse(format!("{function} aggregate requires a GROUP BY interval")),
            (Expr::Name(_), Some(_)) => {
                return refuse(format!("aggregate function required inside the call to {function}"));
            }
            (argument, _) => Slot::of(field_argument(function, argument)?),
        };
        if slot.reducer.as_ref().is_some_and(Reducer::gives_many) {
            return refuse(format!("{function} of a function that gives several values a bucket is not supported"));
        }
        slot.transforms.push(transform);
        Ok(slot)
    }

    pub fn is_call(&self) -> bool {
        self.reducer.is_some() || !self.transforms.is_empty()
    }

    /// How many buckets it needs from before the range.
    pub fn lookback(&self) -> i64 {
        self.transforms.iter().filter(|transform| transform.looks_back()).count() as i64
    }

    /// Whether it has nothing to say about text and booleans.
    pub fn needs_numbers(&self) -> bool {
        match (&self.reducer, self.transforms.first()) {
            (Some(Reducer::Plain(function) | Reducer::Leaders(function, _)), _) => !function.takes_any_kind(),
            (None, Some(transform)) => !matches!(transform, Transform::Elapsed { .. }),
            _ => false,
        }
    }

    /// Whether it takes booleans, though it [needs numbers](Slot::needs_numbers).
    pub fn orders_booleans(&self) -> bool {
        matches!(self.reducer, Some(Reducer::Plain(Function::Min | Function::Max)))
    }
}

fn field_argument(function: &str, argument: &Expr) -> Result<Name> {
    match argument {
        Expr::Name(name) if !argument.is_time() => Ok(name.clone()),
        _ => refuse(format!("expected field argument in {function}()")),
    }
}

impl Reducer {
    /// If it succeeds, there is a first argument.
    fn parse(name: &str, arguments: &[Expr]) -> Result<Reducer> {
        let function = match (name, arguments) {
            ("count", [Expr::Call(inner, arguments)]) if inner == "distinct" => {
                return check_arity(inner, arguments, 1..=1).map(|()| Reducer::CountDistinct);
            }
            ("top" | "bottom" | "sample", _) => return Reducer::parse_several(name, arguments),
            ("integral", _) => {
                return Ok(Reducer::Plain(Function::Integral { unit: unit_argument(name, arguments, SECOND)? }));
            }
            ("percentile", [_, Expr::Literal(number)]) if let Some(percent) = number.as_float() => {
                return Ok(Reducer::Plain(Function::Percentile(percent)));
            }
            ("percentile", _) => return refuse("percentile takes a field and a number from 0 to 100"),
            ("count", _) => Function::Count,
            ("sum", _) => Function::Sum,
            ("mean", _) => Function::Mean,
            ("min", _) => Function::Min,
            ("max", _) => Function::Max,
            ("first", _) => Function::First,
            ("last", _) => Function::Last,
            ("spread", _) => Function::Spread,
            ("stddev", _) => Function::Stddev,
            ("median", _) => Function::Median,
            ("mode", _) => Function::Mode,
            ("distinct", _) => Function::Distinct,
            _ => return refuse(format!("the function {name}() is not supported")),
        };
        check_arity(name, arguments, 1..=1).map(|()| Reducer::Plain(function))
    }

    fn parse_several(name: &str, arguments: &[Expr]) -> Result<Reducer> {
        let [_, keys @ .., Expr::Literal(Datum::Int(count @ 1..))] = arguments else {
            return refuse(format!("{name} takes a field first, and last a count of at least 1"));
        };
        let count = usize::try_from(*count).unwrap_or(usize::MAX);
        let function = match name {
            "top" => Function::Top(count),
            "bottom" => Function::Bottom(count),
            _ => return check_arity(name, arguments, 2..=2).map(|()| Reducer::Sample(count)),
        };
        let keys: Vec<Name> = keys.iter().map(|key| field_argument(name, key)).collect::<Result<_>>()?;
        Ok(if keys.is_empty() { Reducer::Plain(function) } else { Reducer::Leaders(function, keys) })
    }

    /// The function of the executor that does most of its work.
    pub fn function(&self) -> Function {
        match *self {
            Reducer::Plain(function) | Reducer::Leaders(function, _) => function,
            Reducer::CountDistinct => Function::Distinct,
            Reducer::Sample(count) => Function::Top(count),
        }
    }

    /// Whether its results are readings, whose times and other fields can be asked for.
    pub fn selects(&self) -> bool {
        use Function::*;
        matches!(self.function(), Min | Max | First | Last | Percentile(_) | Top(_) | Bottom(_))
    }

    pub fn gives_many(&self) -> bool {
        *self != Reducer::CountDistinct
            && matches!(self.function(), Function::Top(_) | Function::Bottom(_) | Function::Distinct)
    }

    /// `None` if it is that of the field.
    pub fn result_kind(&self) -> Option<Kind> {
        match self.function() {
            _ if self.counts() => Some(Kind::Int),
            Function::Mean | Function::Median | Function::Stddev | Function::Integral { .. } => Some(Kind::Float),
            _ => None,
        }
    }

    pub fn counts(&self) -> bool {
        matches!(self, Reducer::CountDistinct | Reducer::Plain(Function::Count))
    }

    /// Whether `fill()` applies to it.
    pub fn is_filled(&self) -> bool {
        !self.gives_many() && !matches!(self.function(), Function::Integral { .. })
    }
}
