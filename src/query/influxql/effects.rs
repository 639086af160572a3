//! What each statement would do to which table, so that it can be refused before any is carried out.

use super::scope::{Scope, table_name};
use super::syntax::{Change, Measurements, Select, Source, Statement, Subject};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Reads,
    /// It makes an empty table, as a write would.
    Creates,
    Changes,
}

/// A database's name stands for all of its retention policies. `SHOW DATABASES` names no table.
pub fn of(statement: &Statement, scope: &Scope) -> (Effect, Vec<String>) {
    let tables_of = |sources: &[Measurements], database: Option<&String>, policy: Option<&String>| {
        let table = |source: &Measurements| table_of(source, database.unwrap_or(&scope.default_database), policy);
        if sources.is_empty() { vec![table(&Measurements::default())] } else { sources.iter().map(table).collect() }
    };
    match statement {
        Statement::Select(select) => (Effect::Reads, selected(select, scope)),
        Statement::Show(show) if matches!(show.subject, Subject::Databases) => (Effect::Reads, Vec::new()),
        Statement::Show(show) => {
            (Effect::Reads, tables_of(&show.sources, show.database.as_ref(), scope.default_policy.as_ref()))
        }
        Statement::Change(change) => match change {
            Change::Create { database, policy } => {
                (Effect::Creates, vec![table_name(database, policy.name.as_deref())])
            }
            Change::AlterPolicy { database, policy } => {
                (Effect::Changes, vec![table_name(database, policy.name.as_deref())])
            }
            Change::DropDatabase(database) => (Effect::Changes, vec![database.clone()]),
            Change::DropPolicy { database, name } => (Effect::Changes, vec![table_name(database, Some(name))]),
            Change::Delete { sources, .. } => (Effect::Changes, tables_of(sources, None, None)),
        },
    }
}

fn selected(select: &Select, scope: &Scope) -> Vec<String> {
    let tables = |source: &Source| match source {
        Source::Measurements(it) => vec![table_of(it, &scope.default_database, scope.default_policy.as_ref())],
        Source::Subquery(inner) => selected(inner, scope),
    };
    select.sources.iter().flat_map(tables).collect()
}

fn table_of(source: &Measurements, database: &String, policy: Option<&String>) -> String {
    table_name(source.database.as_ref().unwrap_or(database), source.policy.as_ref().or(policy).map(String::as_str))
}
