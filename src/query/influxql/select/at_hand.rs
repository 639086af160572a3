//! Tells the statements that can be answered where the request arrives from those that may wait for the disk.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::innermost;
use super::window::Window;
use crate::base::time::Order;
use crate::query::each::FEW_SERIES;
use crate::query::influxql::measurement::Selection;
use crate::query::influxql::scope::{Policies, Scope};
use crate::query::influxql::syntax::{Cast, Expr, Page, Select, Source};

/// Whether it asks only for the `last()` values or the newest row of a few series, and the cache has all it needs.
pub fn is_at_hand(select: &Select, scope: &Scope) -> bool {
    let is_last = |expr: &Expr| matches!(expr, Expr::Call(name, arguments) if name == "last" && arguments.len() == 1);
    let all_fields = |test: &dyn Fn(&Expr) -> bool| select.fields.iter().all(|field| test(&field.expr));
    let is_newest_row = (select.order, select.rows.end()) == (Some(Order::NewestFirst), 1)
        && all_fields(&|expr| matches!(expr, Expr::Name(_) | Expr::Wildcard(_)));
    let is_simple = (is_newest_row || all_fields(&is_last))
        && select.dimensions.iter().all(|dimension| matches!(dimension, Expr::Name(_)))
        && select.series == Page::ALL;
    let Some((selection, window)) = is_simple.then(|| few_series(select, scope)).flatten() else { return false };
    let Selection { measurement, series, .. } = &selection;
    let (mut cells, mut most_fields, mut most_tags) = (Vec::new(), 0, 0);
    for &id in series {
        if !measurement.table.cached_latest(id, window.range, &mut cells) {
            return false;
        } else if cells.len() > most_fields {
            (most_fields, most_tags) = (cells.len(), measurement.table.series(id).terms().count() - 1);
        }
    }
    // Other series are looked at for a wildcard, unless one of these has every name, and for a tag named as a field.
    let has_every_field = most_fields > 0 && most_fields == measurement.catalog(BTreeMap::len);
    let has_every_tag = |keys: &BTreeSet<String>| {
        keys.len() == most_tags && measurement.catalog(|fields| !keys.iter().any(|key| fields.contains_key(key)))
    };
    if is_newest_row {
        return has_every_field && measurement.table.tag_keys_at_hand(&measurement.name, has_every_tag) == Some(true);
    }
    all_fields(&|expr| match innermost(expr) {
        Expr::Name(name) => matches!(name.cast, None | Some(Cast::Field)),
        _ => has_every_field,
    })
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
