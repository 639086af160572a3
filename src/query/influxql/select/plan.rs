//! What a `SELECT` works out for each group of series, once it is known to make sense.

use super::call::{Reducer, Slot};
use super::columns;
use super::source::Part;
use super::window::Window;
use crate::base::time::TimeRange;
use crate::base::value::Kind;
use crate::query::influxql::datum::Datum;
use crate::query::influxql::formula::{Formula, number_in};
use crate::query::influxql::syntax::{Cast, Expr, Field, Fill, Name, Page, Select};
use crate::query::influxql::{Result, refuse};

pub struct Plan {
    pub window: Window,
    /// The time's, and then one for each of `outputs`.
    pub columns: Vec<String>,
    /// Their inputs are the slots.
    pub outputs: Vec<Formula>,
    /// If not, each output is the slot in its place.
    pub has_arithmetic: bool,
    pub slots: Vec<Slot>,
    /// Those of `GROUP BY`, sorted.
    pub tag_keys: Vec<String>,
    pub fill: Fill,
    /// For each slot, the number of `fill()` as the type of number that it gives. Without one, null.
    pub fillers: Vec<Datum>,
    pub rows: Page,
    pub series: Page,
}

impl Plan {
    pub fn new(select: &Select, window: Window, tag_keys: Vec<String>, parts: &[Part]) -> Result<Plan> {
        let (times, fields): (Vec<Field>, Vec<Field>) = select.fields.iter().cloned().partition(|it| it.expr.is_time());
        if fields.is_empty() {
            return refuse("at least 1 non-time field must be queried");
        }
        let mut fields = columns::expand(&fields, parts, &tag_keys, window.interval())?;
        // The tags by which `top` and `bottom` choose become columns too.
        for index in (0..fields.len()).rev() {
            if let Expr::Call(function, arguments) = &fields[index].expr
                && let ("top" | "bottom", [_, keys @ .., _]) = (&function[..], &arguments[..])
            {
                let keys: Vec<Field> = keys.iter().map(|key| Field { expr: key.clone(), alias: None }).collect();
                fields.splice(index + 1..index + 1, keys);
            }
        }
        let mut slots = Vec::new();
        let mut output = |field: &Field| {
            if !field.expr.contains(&|expr| matches!(expr, Expr::Name(_) | Expr::Call(..) | Expr::Wildcard(_))) {
                return refuse("field must contain at least one variable");
            }
            Formula::compile(&field.expr, &mut |leaf| Ok(number_in(&mut slots, Slot::parse(leaf, window.interval())?)))
        };
        let outputs: Vec<Formula> = fields.iter().map(&mut output).collect::<Result<_>>()?;
        let has_arithmetic =
            (0..).zip(&outputs).any(|(place, it)| !matches!(it, Formula::Input(slot) if *slot == place));
        let time = times.into_iter().find_map(|time| time.alias).unwrap_or("time".into());
        let columns = [time].into_iter().chain(columns::names(&fields)).collect();
        let (fill, rows, series) = (select.fill.clone().unwrap_or_default(), select.rows, select.series);
        let mut plan =
            Plan { window, columns, outputs, has_arithmetic, slots, tag_keys, fill, fillers: Vec::new(), rows, series };
        plan.fillers = plan.slots.iter().map(|slot| plan.filler(slot, parts)).collect();
        plan.check_calls().and_then(|()| plan.check_kinds(parts)).map(|()| plan)
    }

    fn filler(&self, slot: &Slot, parts: &[Part]) -> Datum {
        let Fill::Number(number) = &self.fill else { return Datum::Null };
        let field = parts.iter().flat_map(|part| part.kinds(&slot.name.text)).min();
        match slot.reducer.as_ref().and_then(Reducer::result_kind).or(field) {
            Some(Kind::Int) => number.clone().cast(Some(Cast::Integer)),
            Some(Kind::Uint) => number.clone().cast(Some(Cast::Unsigned)),
            None if !slot.is_call() => Datum::Null,
            _ => number.clone().cast(Some(Cast::Float)),
        }
    }

    fn check_calls(&self) -> Result<()> {
        let (calls, reducers) = (self.slots.iter().filter(|slot| slot.is_call()).count(), self.reducers().count());
        if self.window.interval().is_some() && reducers == 0 && !self.slots.is_empty() {
            refuse("GROUP BY requires at least one aggregate function")
        } else if self.fill == Fill::Linear && calls == 0 && !self.slots.is_empty() {
            refuse("fill(linear) must be used with a function")
        } else if calls > 1 && self.reducers().any(|(_, reducer)| reducer.gives_many()) {
            refuse("top(), bottom(), sample() and distinct() cannot be combined with other functions")
        } else if (1..calls).contains(&reducers) {
            refuse("mixing aggregates with transformations of raw values is not supported")
        } else if (1..self.slots.len()).contains(&calls) && self.selector().is_none() {
            refuse("mixing aggregate and non-aggregate queries is not supported")
        } else {
            Ok(())
        }
    }

    /// A function of numbers would find nothing in a field of text, and an empty answer would not say why.
    fn check_kinds(&self, parts: &[Part]) -> Result<()> {
        for slot in self.slots.iter().filter(|slot| slot.needs_numbers()) {
            let kinds: Vec<Kind> = parts.iter().flat_map(|part| part.kinds(&slot.name.text)).collect();
            let is_unfit = |kind: &Kind| kind.is_string() || (*kind == Kind::Bool && !slot.orders_booleans());
            if !kinds.is_empty() && kinds.iter().all(is_unfit) {
                return refuse(format!("the function needs numbers, and field {:?} has none", slot.name.text));
            }
        }
        Ok(())
    }

    /// Each with the index of its slot.
    pub fn reducers(&self) -> impl Iterator<Item = (usize, &Reducer)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((index, slot.reducer.as_ref()?)))
    }

    /// The only call, if it selects readings. Other fields and tags of those may then stand beside it.
    pub fn selector(&self) -> Option<&Reducer> {
        let mut calls = self.slots.iter().filter(|slot| slot.is_call());
        let only = calls.next().filter(|only| only.transforms.is_empty() && calls.next().is_none())?;
        only.reducer.as_ref().filter(|reducer| reducer.selects())
    }

    /// Whether rows have the times of the readings selected, and not those of their buckets.
    pub fn shows_selected_times(&self) -> bool {
        self.selector().is_some_and(|selector| selector.gives_many() || self.window.interval().is_none())
    }

    pub fn has_values_beside_selector(&self) -> bool {
        self.slots.len() > 1 && self.selector().is_some()
    }

    /// The readings that a slot is worked out from.
    pub fn range_of(&self, slot: usize) -> TimeRange {
        self.window.reaching_back(self.slots[slot].lookback())
    }

    /// The most raw rows of a group that go into its answer. A transformation may pass over any number.
    pub fn rows_read(&self) -> usize {
        if self.slots.iter().any(Slot::is_call) { usize::MAX } else { self.rows.end() }
    }

    pub fn widest_range(&self) -> TimeRange {
        self.window.reaching_back(self.slots.iter().map(Slot::lookback).max().unwrap_or(0))
    }

    /// What to read for each slot. A function's argument is a field, even if a tag has its name.
    pub fn names(&self) -> Vec<Name> {
        let cast = |slot: &Slot| slot.name.cast.or(slot.is_call().then_some(Cast::Field));
        self.slots.iter().map(|slot| Name { cast: cast(slot), ..slot.name.clone() }).collect()
    }
}
