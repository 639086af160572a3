//! An expression made ready to be worked out for each row: operators and math functions over numbered inputs.

use super::datum::{Datum, Operator};
use super::syntax::{Expr, Pattern};
use super::{Result, refuse};

#[derive(Clone)]
pub enum Formula {
    Constant(Datum),
    Input(usize),
    Binary(Box<Formula>, Operator, Box<Formula>),
    Matches(Box<Formula>, Pattern, bool),
    All(Vec<Formula>),
    Any(Vec<Formula>),
    Math(Math, Vec<Formula>),
}

#[derive(Clone, Copy)]
pub enum Math {
    OfOne(fn(f64) -> f64),
    OfTwo(fn(f64, f64) -> f64),
    /// It leaves an integer as it is.
    Rounding(fn(f64) -> f64),
    Abs,
}

impl Math {
    pub fn named(name: &str) -> Option<Math> {
        Some(match name {
            "abs" => Math::Abs,
            "floor" => Math::Rounding(f64::floor),
            "ceil" => Math::Rounding(f64::ceil),
            "round" => Math::Rounding(f64::round),
            "sin" => Math::OfOne(f64::sin),
            "cos" => Math::OfOne(f64::cos),
            "tan" => Math::OfOne(f64::tan),
            "asin" => Math::OfOne(f64::asin),
            "acos" => Math::OfOne(f64::acos),
            "atan" => Math::OfOne(f64::atan),
            "exp" => Math::OfOne(f64::exp),
            "ln" => Math::OfOne(f64::ln),
            "log2" => Math::OfOne(f64::log2),
            "log10" => Math::OfOne(f64::log10),
            "sqrt" => Math::OfOne(f64::sqrt),
            "atan2" => Math::OfTwo(f64::atan2),
            "log" => Math::OfTwo(f64::log),
            "pow" => Math::OfTwo(f64::powf),
            _ => return None,
        })
    }

    fn arity(self) -> usize {
        if matches!(self, Math::OfTwo(_)) { 2 } else { 1 }
    }

    fn apply(self, mut arguments: impl Iterator<Item = Datum>) -> Option<Datum> {
        Some(match (self, arguments.next()?) {
            (Math::Abs, Datum::Int(int)) => Datum::Int(int.wrapping_abs()),
            (Math::Abs | Math::Rounding(_), whole @ (Datum::Int(_) | Datum::Uint(_))) => whole,
            (Math::Abs, number) => Datum::Float(number.as_float()?.abs()),
            (Math::OfOne(function) | Math::Rounding(function), number) => Datum::Float(function(number.as_float()?)),
            (Math::OfTwo(function), number) => {
                Datum::Float(function(number.as_float()?, arguments.next()?.as_float()?))
            }
        })
    }
}

impl Formula {
    /// `input` numbers each name, and each call of a function that is not a math function.
    pub fn compile(expr: &Expr, input: &mut impl FnMut(&Expr) -> Result<usize>) -> Result<Formula> {
        let mut each = |list: &[Expr]| list.iter().map(|it| Formula::compile(it, input)).collect::<Result<Vec<_>>>();
        Ok(match expr {
            Expr::Literal(datum) => Formula::Constant(datum.clone()),
            Expr::Duration(duration) => Formula::Constant(Datum::Int(*duration)),
            Expr::All(list) => Formula::All(each(list)?),
            Expr::Any(list) => Formula::Any(each(list)?),
            Expr::Call(name, arguments) if let Some(math) = Math::named(name) => {
                check_arity(name, arguments, math.arity()..=math.arity())?;
                Formula::Math(math, each(arguments)?)
            }
            Expr::Binary(left, operator, right) => {
                let left = Formula::compile(left, input)?;
                Formula::Binary(left.into(), *operator, Formula::compile(right, input)?.into())
            }
            Expr::Matches(text, pattern, wanted) => {
                Formula::Matches(Formula::compile(text, input)?.into(), pattern.clone(), *wanted)
            }
            Expr::Name(_) | Expr::Call(..) => Formula::Input(input(expr)?),
            Expr::Regex(_) | Expr::Wildcard(_) => {
                return refuse("a wildcard or a regex cannot be part of an expression");
            }
        })
    }

    pub fn holds(&self, inputs: &[Datum]) -> bool {
        self.evaluate(inputs) == Datum::Bool(true)
    }

    pub fn evaluate(&self, inputs: &[Datum]) -> Datum {
        match self {
            Formula::Constant(datum) => datum.clone(),
            Formula::Input(index) => inputs[*index].clone(),
            Formula::Binary(left, operator, right) => operator.apply(&left.evaluate(inputs), &right.evaluate(inputs)),
            Formula::Matches(text, pattern, wanted) => {
                Datum::Bool(matches!(text.evaluate(inputs), Datum::Text(text) if pattern.matches(&text) == *wanted))
            }
            Formula::All(list) => Datum::Bool(list.iter().all(|it| it.holds(inputs))),
            Formula::Any(list) => Datum::Bool(list.iter().any(|it| it.holds(inputs))),
            Formula::Math(math, arguments) => {
                math.apply(arguments.iter().map(|it| it.evaluate(inputs))).unwrap_or_default()
            }
        }
    }
}

pub fn check_arity(function: &str, arguments: &[Expr], allowed: std::ops::RangeInclusive<usize>) -> Result<()> {
    let expected = match (*allowed.start(), *allowed.end(), arguments.len()) {
        (.., count) if allowed.contains(&count) => return Ok(()),
        (least, most, _) if least == most => least.to_string(),
        (least, _, count) if count < least => format!("at least {least}"),
        (_, most, _) => format!("at most {most}"),
    };
    refuse(format!("invalid number of arguments for {function}, expected {expected}, got {}", arguments.len()))
}

/// The index of `item` in `list`, to which it is added if it is new.
pub fn number_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
