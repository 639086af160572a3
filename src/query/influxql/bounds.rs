//! Takes the comparisons with `time` out of a condition, as one range.

use chrono_tz::Tz;

use super::datum::{Datum, Operator};
use super::syntax::Expr;
use super::{Result, refuse};
use crate::base::time::{Time, TimeRange};
use crate::query::time_text::absolute;

/// What `now()` and a time without an offset mean.
#[derive(Clone, Copy)]
pub struct Present {
    pub now: Time,
    pub zone: Tz,
}

impl Present {
    /// The range, and the other conditions, all of which must hold.
    pub fn split(self, condition: Option<&Expr>) -> Result<(TimeRange, Vec<Expr>)> {
        let mut terms = Vec::new();
        let range = condition.map_or(Ok(TimeRange::ALL), |condition| self.take_range(condition, &mut terms))?;
        Ok((range, terms))
    }

    fn take_range(self, condition: &Expr, terms: &mut Vec<Expr>) -> Result<TimeRange> {
        match condition {
            Expr::All(list) => {
                list.iter().try_fold(TimeRange::ALL, |range, term| Ok(range.intersect(self.take_range(term, terms)?)))
            }
            Expr::Binary(left, operator, right) if left.is_time() => self.bound(*operator, right),
            Expr::Binary(left, operator, right) if right.is_time() => self.bound(operator.mirrored(), left),
            Expr::Any(list) => self.take_shared_range(list, terms),
            _ if condition.contains(&Expr::is_time) => refuse("time can only be compared, as in time > now() - 1h"),
            Expr::Binary(_, operator, _) if !operator.is_comparison() => refuse("a condition must be a comparison"),
            Expr::Binary(..) | Expr::Matches(..) | Expr::Literal(Datum::Bool(_)) => {
                terms.push(condition.clone());
                Ok(TimeRange::ALL)
            }
            _ => refuse("a condition must be a comparison"),
        }
    }

    /// As in InfluxDB, a bound in one branch holds for all. Dashboards rely on it: `a OR b AND time > now() - 1h`.
    fn take_shared_range(self, branches: &[Expr], terms: &mut Vec<Expr>) -> Result<TimeRange> {
        let (mut shared, mut alternatives) = (TimeRange::ALL, Vec::new());
        for branch in branches {
            let (range, mut rest) = self.split(Some(branch))?;
            if ![shared, TimeRange::ALL].contains(&range) && std::mem::replace(&mut shared, range) != TimeRange::ALL {
                return refuse("OR between ranges of time is not supported; send a statement for each");
            }
            alternatives.extend(if rest.len() > 1 { Some(Expr::All(rest)) } else { rest.pop() });
        }
        terms.extend((!alternatives.is_empty()).then_some(Expr::Any(alternatives)));
        Ok(shared)
    }

    fn bound(self, operator: Operator, value: &Expr) -> Result<TimeRange> {
        let time = self.nanoseconds(value)?;
        Ok(match operator {
            Operator::Equal => TimeRange::at(time),
            Operator::Greater => TimeRange::after(time),
            Operator::AtLeast => TimeRange::since(time),
            Operator::Less => TimeRange::before(time),
            Operator::AtMost => TimeRange { oldest: Time::MIN, newest: time },
            _ => return refuse("time can only be compared by =, <, <=, > and >="),
        })
    }

    /// The value of a constant time or duration.
    pub fn nanoseconds(self, expr: &Expr) -> Result<i64> {
        let scaled = |duration, factor: f64| Ok((self.nanoseconds(duration)? as f64 * factor) as i64);
        match expr {
            Expr::Duration(count) | Expr::Literal(Datum::Int(count)) => Ok(*count),
            Expr::Literal(Datum::Text(text)) => absolute(text, self.zone)
                .map_or_else(|| refuse(format!("invalid time '{text}'; expected one like '2026-12-31T08:00:00Z'")), Ok),
            Expr::Literal(number) if let Some(count) = number.as_float() => Ok(count as i64),
            Expr::Call(name, arguments) if name == "now" && arguments.is_empty() => Ok(self.now),
            Expr::Binary(left, operator, right) => match (&**left, operator, &**right) {
                (_, Operator::Add, _) => Ok(self.nanoseconds(left)?.saturating_add(self.nanoseconds(right)?)),
                (_, Operator::Subtract, _) => Ok(self.nanoseconds(left)?.saturating_sub(self.nanoseconds(right)?)),
                (_, Operator::Multiply, Expr::Literal(Datum::Float(factor))) => scaled(left, *factor),
                (Expr::Literal(Datum::Float(factor)), Operator::Multiply, _) => scaled(right, *factor),
                (_, Operator::Multiply, _) => Ok(self.nanoseconds(left)?.saturating_mul(self.nanoseconds(right)?)),
                (_, Operator::Divide, Expr::Literal(Datum::Float(divisor))) => scaled(left, divisor.recip()),
                (_, Operator::Divide, _) => {
                    Ok(self.nanoseconds(left)?.checked_div(self.nanoseconds(right)?).unwrap_or(0))
                }
                _ => refuse("times and durations take only +, -, * and /"),
            },
            _ => refuse("expected a time such as now() - 1h, 1798704000s or, in single quotes, '2026-12-31T08:00:00Z'"),
        }
    }
}
