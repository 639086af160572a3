//! A condition on the tags and fields of one measurement.

use std::sync::Arc;

use super::datum::Datum;
use super::formula::{Formula, number_in};
use super::measurement::{Measurement, TagReader};
use super::syntax::{Cast, Expr, Name};
use super::{Result, refuse};
use crate::base::value::Kind;
use crate::query::Meter;
use crate::query::aggregate::RowFilter;
use crate::query::condition::Conditions;
use crate::query::scalar::Number;
use crate::store::{Digest, Frame, KeyId};
use crate::table::{FieldKinds, Readings};

/// What a name means in one measurement.
#[derive(Clone)]
pub enum Variable {
    Field(Name),
    Tag(Box<TagReader>),
}

impl Variable {
    pub fn field(&self) -> Option<&str> {
        if let Variable::Field(name) = self { Some(&name.text) } else { None }
    }
}

pub struct Filter {
    table: Arc<Readings>,
    meter: Arc<Meter>,
    /// The terms that compare a field of numbers with a number, which summaries can often settle.
    comparisons: Conditions,
    /// The other terms, and their inputs.
    formula: Formula,
    variables: Vec<Variable>,
}

/// A formula for all of `terms`, and the names that are its inputs.
pub fn compile_condition(terms: &[Expr]) -> Result<(Formula, Vec<Name>)> {
    let mut names = Vec::new();
    let mut input = |expr: &Expr| match expr {
        Expr::Name(name) => Ok(number_in(&mut names, name.clone())),
        Expr::Call(function, _) => refuse(format!("invalid function call in condition: {function}()")),
        _ => refuse("a condition must be a comparison"),
    };
    let terms = terms.iter().map(|term| Formula::compile(term, &mut input)).collect::<Result<_>>()?;
    Ok((Formula::All(terms), names))
}

impl Filter {
    pub fn new(measurement: &Measurement, terms: &[Expr]) -> Result<Filter> {
        let (mut comparisons, mut others) = (Conditions::default(), Vec::new());
        for term in terms {
            match comparison(measurement, term)? {
                Some((field, passing, number)) => comparisons.add(field, passing, number),
                None => others.push(term.clone()),
            }
        }
        let (formula, names) = compile_condition(&others)?;
        let variables = names.iter().map(|name| measurement.resolve(name)).collect::<Result<_>>()?;
        Ok(Filter {
            table: measurement.table.clone(),
            meter: measurement.meter.clone(),
            comparisons,
            formula,
            variables,
        })
    }

    /// Whether a reading of this series would pass if it had none of the fields tested. With no fields, that is all.
    pub fn admits_series(&self, series: KeyId) -> bool {
        self.comparisons.is_empty() && self.formula.holds(&self.tags_of(series))
    }

    /// The formula's inputs, with null for each field.
    fn tags_of(&self, series: KeyId) -> Vec<Datum> {
        let value = |variable: &Variable| match variable {
            Variable::Tag(tag) => Datum::text(&tag.value(self.table.series(series))),
            Variable::Field(_) => Datum::Null,
        };
        self.variables.iter().map(value).collect()
    }
}

fn comparison<'a>(measurement: &Measurement, term: &'a Expr) -> Result<Option<(&'a str, [bool; 3], Number)>> {
    let Expr::Binary(left, operator, right) = term else { return Ok(None) };
    let (Expr::Name(name @ Name { cast: None | Some(Cast::Field), .. }), Expr::Literal(literal)) = (&**left, &**right)
    else {
        return Ok(None);
    };
    let Some(number) = literal.value().and_then(|value| Number::of(value, false)) else { return Ok(None) };
    let are_numbers =
        |kinds: &FieldKinds| kinds.iter().all(|kind| matches!(kind, Kind::Float | Kind::Int | Kind::Uint));
    let fits = measurement.catalog(|fields| fields.get(&name.text).is_some_and(are_numbers))
        && measurement.resolve(name)?.field().is_some();
    let passing = [-1, 0, 1].map(|value| operator.holds(&Datum::Int(value), &Datum::Int(0)));
    Ok(fits.then_some((&name.text, passing, number)))
}

impl RowFilter for Filter {
    fn fields(&self) -> Vec<&str> {
        self.variables.iter().filter_map(Variable::field).chain(self.comparisons.fields()).collect()
    }

    fn rules_out(&self, digest: &Digest) -> bool {
        self.comparisons.rules_out(digest)
    }

    fn apply(&self, series: KeyId, frame: &Frame, keep: &mut [bool]) {
        self.comparisons.apply(series, frame, keep);
        if matches!(&self.formula, Formula::All(terms) if terms.is_empty()) {
            return;
        }
        let mut inputs = self.tags_of(series);
        let column = |(index, variable): (usize, &Variable)| {
            let Variable::Field(name) = variable else { return None };
            let column = frame.column(name.text.as_bytes())?;
            Some((index, name.cast, column, column.cells.iter().peekable()))
        };
        let mut columns: Vec<_> = self.variables.iter().enumerate().filter_map(column).collect();
        for (row, keep) in (0..).zip(keep) {
            for (index, cast, column, cells) in &mut columns {
                let cell = cells.next_if(|cell| cell.row == row);
                inputs[*index] = cell.map_or(Datum::Null, |cell| Datum::from(column.value(cell)).cast(*cast));
            }
            // Regular expressions can make even one page slow. A stopped query fails before its rows are used.
            *keep = *keep && self.meter.check().is_ok() && self.formula.holds(&inputs);
        }
    }
}
