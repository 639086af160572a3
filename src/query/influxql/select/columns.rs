//! Writes out the wildcards and regular expressions of a `SELECT` clause, and names its columns.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::call::Slot;
use super::source::Part;
use crate::base::value::Kind;
use crate::query::influxql::formula::Math;
use crate::query::influxql::syntax::{Cast, Expr, Field};
use crate::query::influxql::{Result, refuse};

const MOST_COLUMNS: usize = 10_000;

fn is_wild(expr: &Expr) -> bool {
    matches!(expr, Expr::Wildcard(_) | Expr::Regex(_))
}

/// The first argument of the innermost call, or the expression itself if it is no call.
pub fn innermost(expr: &Expr) -> &Expr {
    match expr {
        Expr::Call(_, arguments) if let Some(first) = arguments.first() => innermost(first),
        _ => expr,
    }
}

fn with_innermost(expr: &Expr, replacement: Expr) -> Expr {
    match expr {
        Expr::Call(function, arguments) if let [first, rest @ ..] = &arguments[..] => {
            Expr::Call(function.clone(), [&[with_innermost(first, replacement)], rest].concat())
        }
        _ => replacement,
    }
}

/// A bare wildcard stands for the fields and for the tags not in `grouped`; one in a call, for the fields it can take.
pub fn expand(fields: &[Field], parts: &[Part], grouped: &[String], interval: Option<i64>) -> Result<Vec<Field>> {
    let (mut kinds, mut tags) = (BTreeMap::new(), BTreeSet::new());
    for part in parts.iter().filter(|_| fields.iter().any(|field| is_wild(innermost(&field.expr)))) {
        for (name, kind) in part.fields()? {
            kinds.entry(name).and_modify(|known: &mut Kind| *known = kind.min(*known)).or_insert(kind);
        }
        if fields.iter().any(|field| is_wild(&field.expr)) {
            tags.extend(part.tag_keys()?.into_iter().filter(|key| !grouped.contains(key)));
        }
    }
    let mut expanded = Vec::new();
    for field in fields {
        let wanted = |name: &str, cast| match innermost(&field.expr) {
            Expr::Regex(pattern) => pattern.matches(name),
            wildcard => *wildcard == Expr::Wildcard(None) || *wildcard == Expr::Wildcard(Some(cast)),
        };
        if is_wild(&field.expr) {
            let mut names: Vec<_> = kinds.keys().map(|name| (name, Cast::Field)).collect();
            names.extend(tags.iter().map(|key| (key, Cast::Tag)));
            names.sort_by_key(|&(name, _)| name);
            names.retain(|&(name, cast)| wanted(name, cast));
            expanded
                .extend(names.iter().map(|(name, cast)| Field { expr: Expr::name(name, Some(*cast)), alias: None }));
        } else if is_wild(innermost(&field.expr)) {
            let (takes, prefix) = (kinds_taken(&field.expr, interval)?, written_name(field));
            for (name, _) in kinds.iter().filter(|(name, kind)| wanted(name, Cast::Field) && takes.contains(kind)) {
                let expr = with_innermost(&field.expr, Expr::name(name, Some(Cast::Field)));
                expanded.push(Field { expr, alias: Some(format!("{prefix}_{name}")) });
            }
        } else {
            expanded.push(field.clone());
        }
        if expanded.len() > MOST_COLUMNS {
            return refuse(format!("a statement may have at most {MOST_COLUMNS} columns"));
        }
    }
    Ok(expanded)
}

fn kinds_taken(call: &Expr, interval: Option<i64>) -> Result<&'static [Kind]> {
    const NUMBERS: &[Kind] = &[Kind::Float, Kind::Int, Kind::Uint];
    match call {
        Expr::Wildcard(Some(Cast::Tag)) => refuse("a function cannot take a wildcard for tags"),
        Expr::Call(name, arguments) if Math::named(name).is_some() => {
            kinds_taken(&arguments[0], interval).map(|_| NUMBERS)
        }
        Expr::Call(..) => Ok(match Slot::parse(&with_innermost(call, Expr::name("", None)), interval)? {
            slot if slot.orders_booleans() => &[Kind::Float, Kind::Int, Kind::Uint, Kind::Bool],
            slot if slot.needs_numbers() => NUMBERS,
            _ => &Kind::ALL,
        }),
        _ => Ok(NUMBERS),
    }
}

fn written_name(field: &Field) -> String {
    fn collect<'a>(expr: &'a Expr, names: &mut Vec<&'a str>) {
        match expr {
            Expr::Name(name) => names.push(&name.text),
            Expr::Call(function, _) => names.push(function),
            _ => expr.children().for_each(|child| collect(child, names)),
        }
    }
    field.alias.clone().unwrap_or_else(|| {
        let mut names = Vec::new();
        collect(&field.expr, &mut names);
        names.join("_")
    })
}

/// An alias stands as it is. Any other name that is taken gets `_1`, `_2` and so on.
pub fn names(fields: &[Field]) -> Vec<String> {
    let mut taken: HashSet<String> = fields.iter().filter_map(|field| field.alias.clone()).collect();
    let mut repeats: HashMap<String, usize> = HashMap::new();
    let unique = |field: &Field| {
        let written = written_name(field);
        let mut name = written.clone();
        while field.alias.is_none() && !taken.insert(name.clone()) {
            name = format!("{written}_{}", repeats.entry(written.clone()).and_modify(|count| *count += 1).or_insert(1));
        }
        name
    };
    fields.iter().map(unique).collect()
}
