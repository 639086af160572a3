//! The statements that create and remove things. Each is durable when it returns.

use chrono_tz::Tz;

use super::bounds::Present;
use super::measurement::{Measurement, Selection};
use super::scope::{Policies, Scope, table_name};
use super::syntax::{Change, Expr, Measurements, Policy};
use super::{Result, refuse};
use crate::base::time::TimeRange;
use crate::query::delete::BATCH_BYTES;
use crate::store::{Batch, Key, KeyId, Tombstone};
use crate::table::{DEFAULT_TABLE, Readings};

pub fn apply(change: Change, scope: &Scope) -> Result<()> {
    match change {
        Change::Create { database, policy } => {
            let table = check_policy(scope, &database, &policy)?;
            Ok(scope.database.destination_or_create(&table).map(drop)?)
        }
        Change::AlterPolicy { database, policy } => {
            match scope.database.table(&check_policy(scope, &database, &policy)?) {
                Some(_) => Ok(()),
                None => refuse(format!("retention policy not found: {}", policy.name.unwrap_or_default())),
            }
        }
        Change::DropDatabase(database) => {
            let policies = scope.tables_of(&database).into_iter().map(|table| table.store.name.clone());
            policies.chain([database]).try_for_each(|table| drop_table(scope, &table))
        }
        // The other statements read these as the default policy, which is too much to drop on a guess.
        Change::DropPolicy { database, name } if database.is_empty() || ["", "default"].contains(&&name[..]) => {
            refuse("name the database and the retention policy; the default one is autogen")
        }
        Change::DropPolicy { database, name } => drop_table(scope, &table_name(&database, Some(&name))),
        Change::Delete { sources, condition } => delete(scope, sources, condition.as_ref()),
    }
}

/// Returns the policy's table, if that is already as the statement wants it. Schema files alone set what tables are like.
fn check_policy(scope: &Scope, database: &str, policy: &Policy) -> Result<String> {
    let table = table_name(database, policy.name.as_deref());
    if database.is_empty() || database.contains('/') {
        refuse("a database's name is not empty and has no /")
    } else if policy.is_default && table != database {
        refuse("a DEFAULT retention policy other than autogen is not supported")
    } else if policy.duration.is_some_and(|duration| duration != scope.database.ttl_of(&table).unwrap_or(0)) {
        refuse(format!("setting a DURATION here is not supported; give table {table:?} that ttl in a schema file"))
    } else {
        Ok(table)
    }
}

fn drop_table(scope: &Scope, name: &str) -> Result<()> {
    match scope.database.table(name).filter(|_| name == DEFAULT_TABLE) {
        Some(table) => erase(scope, &table, 0..table.series_count(), TimeRange::ALL),
        None => Ok(scope.database.drop_table(name)?),
    }
}

fn delete(scope: &Scope, mut sources: Vec<Measurements>, condition: Option<&Expr>) -> Result<()> {
    let (range, terms) = Present { now: scope.now, zone: Tz::UTC }.split(condition)?;
    sources.resize_with(sources.len().max(1), Measurements::default);
    let select = |measurement: Measurement| match measurement.select(&terms)? {
        Selection { filter: Some(_), .. } => refuse("fields not supported in WHERE clause during deletion"),
        selection => Ok(selection),
    };
    let selections =
        scope.measurements(&sources, Policies::All)?.into_iter().map(select).collect::<Result<Vec<_>>>()?;
    let mut selections = selections.into_iter().filter(|_| !range.is_empty());
    selections.try_for_each(|it| erase(scope, &it.measurement.table, it.series, range))
}

fn erase(scope: &Scope, table: &Readings, series: impl IntoIterator<Item = KeyId>, range: TimeRange) -> Result<()> {
    let (mut series, tombstone) = (series.into_iter().peekable(), Tombstone { column: None, range });
    while series.peek().is_some() {
        let mut batch = Batch::default();
        while let Some(id) = series.next_if(|_| batch.bytes().len() < BATCH_BYTES) {
            batch.delete(Key::Interned(id), &tombstone);
        }
        scope.database.store.commit(&[(&table.store, &batch)], true)?;
    }
    Ok(())
}
