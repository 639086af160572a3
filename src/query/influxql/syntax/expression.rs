//! The grammar of expressions.

use super::lexer::Token;
use super::tokens::{DEPTH, Tokens, too_deep};
use super::{Cast, Expr, Name, Parsed, Pattern};
use crate::query::influxql::datum::Datum;
use crate::query::influxql::datum::Operator::{self, *};

/// From the loosest to the tightest.
const OPERATORS: [&[(&str, Operator)]; 3] = [
    &[("=", Equal), ("!=", Unequal), ("<>", Unequal), ("<", Less), ("<=", AtMost), (">", Greater), (">=", AtLeast)],
    &[("+", Add), ("-", Subtract), ("|", BitOr), ("^", BitXor)],
    &[("*", Multiply), ("/", Divide), ("%", Remainder), ("&", BitAnd)],
];

const CASTS: [(&str, Cast); 7] = [
    ("tag", Cast::Tag),
    ("field", Cast::Field),
    ("float", Cast::Float),
    ("integer", Cast::Integer),
    ("unsigned", Cast::Unsigned),
    ("string", Cast::String),
    ("boolean", Cast::Boolean),
];

impl Tokens<'_> {
    pub fn expression(&mut self) -> Parsed<Expr> {
        let joined =
            |mut list: Vec<Expr>, join: fn(_) -> Expr| if list.len() == 1 { list.remove(0) } else { join(list) };
        let conjunction = |tokens: &mut Self| Ok(joined(tokens.list("AND", |it| it.operation(0))?, Expr::All));
        Ok(joined(self.list("OR", conjunction)?, Expr::Any))
    }

    fn operation(&mut self, level: usize) -> Parsed<Expr> {
        let Some(operators) = OPERATORS.get(level) else { return self.signed() };
        let mut left = self.operation(level + 1)?;
        while matches!(self.peek(), Token::Symbol(_)) {
            left = if let Some(operator) = self.choose(operators) {
                Expr::Binary(left.into(), operator, self.operation(level + 1)?.into())
            } else if let Some(wanted) = (level == 0).then(|| self.choose(&[("=~", true), ("!~", false)])).flatten() {
                Expr::Matches(left.into(), self.regex()?, wanted)
            } else {
                break;
            };
            if left.height() > DEPTH {
                return Err(too_deep());
            }
        }
        Ok(left)
    }

    fn signed(&mut self) -> Parsed<Expr> {
        let is_negative = self.choose(&[("-", true), ("+", false)]) == Some(true);
        Ok(match self.operand()? {
            operand if !is_negative => operand,
            Expr::Duration(duration) => Expr::Duration(duration.saturating_neg()),
            Expr::Literal(Datum::Int(int)) => Expr::Literal(Datum::Int(int.wrapping_neg())),
            Expr::Literal(Datum::Uint(uint)) => {
                Expr::Literal(0i64.checked_sub_unsigned(uint).map_or(Datum::Float(-(uint as f64)), Datum::Int))
            }
            Expr::Literal(Datum::Float(float)) => Expr::Literal(Datum::Float(-float)),
            operand => Expr::Binary(Expr::Literal(Datum::Int(-1)).into(), Multiply, operand.into()),
        })
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let literal = self.take(|token| match token {
            Token::Literal(datum) => Some(Expr::Literal(datum.clone())),
            Token::Duration(duration) => Some(Expr::Duration(*duration)),
            Token::Regex(pattern) => Some(Expr::Regex(pattern.clone())),
            _ => None,
        });
        if let Some(literal) = literal {
            Ok(literal)
        } else if let Some(flag) = self.choose(&[("true", true), ("false", false)]) {
            Ok(Expr::Literal(Datum::Bool(flag)))
        } else if self.accept("(") {
            self.enclosed(Self::expression)
        } else if self.accept("*") {
            Ok(Expr::Wildcard(self.cast()?))
        } else if self.accept("DISTINCT (") {
            self.call("distinct")
        } else if self.accept("DISTINCT") {
            Ok(Expr::Call("distinct".into(), vec![Expr::name(&self.name()?, None)]))
        } else {
            self.name_or_call()
        }
    }

    fn name_or_call(&mut self) -> Parsed<Expr> {
        let mut text = self.take_name().ok_or_else(|| self.expected("identifier, string, number, bool"))?;
        if self.accept("(") {
            return self.call(&text);
        }
        while self.accept(".") {
            text.extend([".", &self.name()?]);
        }
        Ok(Expr::Name(Name { text, cast: self.cast()? }))
    }

    fn call(&mut self, name: &str) -> Parsed<Expr> {
        let arguments =
            self.enclosed(|it| if it.sees(")") { Ok(Vec::new()) } else { it.list(",", Self::expression) })?;
        Ok(Expr::Call(name.to_lowercase(), arguments))
    }

    fn cast(&mut self) -> Parsed<Option<Cast>> {
        let expected = "float, integer, unsigned, string, boolean, field, tag";
        self.clause("::", |tokens| tokens.choose(&CASTS).ok_or_else(|| tokens.expected(expected)))
    }

    pub fn take_regex(&mut self) -> Option<Pattern> {
        self.take(|token| if let Token::Regex(pattern) = token { Some(pattern.clone()) } else { None })
    }

    pub fn regex(&mut self) -> Parsed<Pattern> {
        self.take_regex().ok_or_else(|| self.expected("regex"))
    }
}
