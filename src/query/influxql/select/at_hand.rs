//! Tells the statements that can be answered where the request arrives from those that may wait for the disk.

use std::collections::BTreeMap;

use super::columns::innermost;
use super::window::Window;
use crate::query::each::FEW_SERIES;
use crate::query::influxql::measurement::Selection;
use crate::query::influxql::scope::{Policies, Scope};
use crate::query::influxql::syntax::{Cast, Expr, Field, Page, Select, Source};

/// Whether it asks only for the `last()` values of a few series that are all in the cache.
pub fn is_at_hand(select: &Select, scope: &Scope) -> bool {
    let is_last = |expr: &Expr| matches!(expr, Expr::Call(name, arguments) if name == "last" && arguments.len() == 1);
    let is_simple = select.fields.iter().all(|field| is_last(&field.expr))
        && select.dimensions.iter().all(|dimension| matches!(dimension, Expr::Name(_)))
        && select.series == Page::ALL;
    let Some((selection, window)) = is_simple.then(|| few_series(select, scope)).flatten() else { return false };
    let (mut cells, mut most_fields) = (Vec::new(), 0);
    for &id in &selection.series {
        if !selection.measurement.table.cached_latest(id, window.range, &mut cells) {
            return false;
        }
        most_fields = most_fields.max(cells.len());
    }
    // A wildcard has other series looked at, unless one of these has every field.
    let needs_no_more = |field: &Field| match innermost(&field.expr) {
        Expr::Name(name) => matches!(name.cast, None | Some(Cast::Field)),
        _ => most_fields > 0 && most_fields == selection.measurement.catalog(BTreeMap::len),
    };
    select.fields.iter().all(needs_no_more)
}

/// The series of a statement about one measurement, if the tag index narrows them to a few.
fn few_series(select: &Select, scope: &Scope) -> Option<(Selection, Window)> {
    let [Source::Measurements(source)] = &select.sources[..] else { return None };
    source.names.names().filter(|names| names.len() == 1)?;
    let measurement = scope.measurements([source], Policies::Default).ok()?.pop()?;
    let (window, terms) = Window::OPEN.narrow(select, scope.now).ok()?;
    let may_be_field = |expr: &Expr| match expr {
        Expr::Name(name) if name.cast.is_none() => measurement.catalog(|fields| fields.contains_key(&name.text)),
        Expr::Name(name) => name.cast != Some(Cast::Tag),
        _ => false,
    };
    measurement.candidates(&terms, FEW_SERIES).filter(|_| !terms.iter().any(|term| term.contains(&may_be_field)))?;
    Some((measurement.select(&terms).ok()?, window))
}
