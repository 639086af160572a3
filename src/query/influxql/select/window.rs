//! The times that a `SELECT` is about: its range, its buckets, and the order in which they come out.

use chrono_tz::Tz;

use crate::base::time::{Order, Time, TimeRange};
use crate::query::aggregate::Buckets;
use crate::query::influxql::bounds::Present;
use crate::query::influxql::formula::{Math, check_arity};
use crate::query::influxql::syntax::{Expr, Select};
use crate::query::influxql::transform::Transform;
use crate::query::influxql::{Result, refuse};

#[derive(Clone, Copy)]
pub struct Window {
    pub range: TimeRange,
    /// As in InfluxDB, a subquery looks back no farther than the statement around it does.
    horizon: TimeRange,
    pub buckets: Buckets,
    pub order: Order,
    pub zone: Tz,
}

impl Window {
    /// What a statement that is no subquery starts from.
    pub const OPEN: Window = Window {
        range: TimeRange::ALL,
        horizon: TimeRange::ALL,
        buckets: Buckets::One,
        order: Order::OldestFirst,
        zone: Tz::UTC,
    };

    /// The window of a statement inside this one, and its conditions that are not about time.
    pub fn narrow(self, select: &Select, now: Time) -> Result<(Window, Vec<Expr>)> {
        let present = Present { now, zone: select.zone.unwrap_or(self.zone) };
        let (range, terms) = present.split(select.condition.as_ref())?;
        let mut window = Window {
            range: range.intersect(self.range),
            horizon: self.range,
            buckets: if select.fields.iter().any(|it| it.expr.contains(&is_reducer)) {
                self.buckets
            } else {
                Buckets::One
            },
            order: select.order.unwrap_or(self.order),
            zone: present.zone,
        };
        let mut intervals = select.dimensions.iter().filter_map(|dimension| match dimension {
            Expr::Call(function, arguments) if function == "time" => Some(arguments),
            _ => None,
        });
        match (intervals.next(), intervals.next()) {
            (None, _) => {}
            (Some(arguments), None) => window.buckets = parse_buckets(arguments, present)?,
            _ => return refuse("multiple time dimensions not allowed"),
        }
        if window.interval().is_some() && window.range.newest == Time::MAX {
            window.range.newest = now;
        }
        Ok((window, terms))
    }

    pub fn interval(self) -> Option<i64> {
        if let Buckets::Fixed { width, .. } = self.buckets { Some(width) } else { None }
    }

    /// The range, with `count` more buckets at the end that comes first.
    pub fn reaching_back(self, count: i64) -> TimeRange {
        let (range, distance) = (self.range, self.interval().unwrap_or(0).saturating_mul(count));
        self.horizon.intersect(match self.order {
            _ if range.is_empty() => range,
            Order::OldestFirst => TimeRange { oldest: range.oldest.saturating_sub(distance), ..range },
            Order::NewestFirst => TimeRange { newest: range.newest.saturating_add(distance), ..range },
        })
    }

    /// The window that a subquery of `select` is given, which must reach as far back as any of its functions.
    pub fn for_subquery(self, select: &Select) -> Window {
        let farthest = select.fields.iter().map(|field| lookback(&field.expr)).max();
        Window { range: self.reaching_back(farthest.unwrap_or(0)), ..self }
    }
}

fn transform(expr: &Expr) -> Option<Transform> {
    if let Expr::Call(name, arguments) = expr { Transform::parse(name, arguments, None).ok()? } else { None }
}

fn is_reducer(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(name, _) if Math::named(name).is_none()) && transform(expr).is_none()
}

fn lookback(expr: &Expr) -> i64 {
    i64::from(transform(expr).is_some_and(Transform::looks_back)) + expr.children().map(lookback).max().unwrap_or(0)
}

fn parse_buckets(arguments: &[Expr], present: Present) -> Result<Buckets> {
    check_arity("time", arguments, 1..=2)?;
    let Expr::Duration(width @ 1..) = arguments[0] else {
        return refuse("time dimension must have a duration above 0 as its argument");
    };
    let offset = arguments.get(1).map_or(Ok(0), |offset| present.nanoseconds(offset))?;
    Ok(Buckets::Fixed { width, offset: offset.rem_euclid(width), zone: present.zone })
}
