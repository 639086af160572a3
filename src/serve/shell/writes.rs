//! `put`, `delete`, `deleteall`, `incr` and `append`.

use super::arguments::Arguments;
use super::reads::first_key_only;
use super::screen::binary;
use super::syntax::{Mistake, Node, Parsed, Value};
use super::{Outcome, Session};
use crate::query::rows::{Action, Column, Mutation, ScanSpec, Selection, Update};

pub const DELETE_ALL: &[&str] = &["ROWPREFIXFILTER", "CACHE"];

/// A row and one column of it.
pub struct Address {
    pub row: Vec<u8>,
    pub family: Vec<u8>,
    pub qualifier: Vec<u8>,
}

impl Address {
    /// A family alone means its column with the empty qualifier.
    pub fn take(arguments: &mut Arguments) -> Parsed<Address> {
        let (row, Column { family, qualifier }) = row_and_column(arguments)?;
        Ok(Address { row, family, qualifier: qualifier.unwrap_or_default() })
    }
}

fn row_and_column(arguments: &mut Arguments) -> Parsed<(Vec<u8>, Column)> {
    let row = arguments.required("a rowkey")?.bytes()?;
    Ok((row, Column::parse(&arguments.required("a column, such as 'cf:q',")?.bytes()?)))
}

fn last_timestamp(mut arguments: Arguments) -> Parsed<Option<i64>> {
    let timestamp = arguments.optional().map(Node::timestamp).transpose()?;
    arguments.finish().map(|_| timestamp)
}

pub async fn put(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let Address { row, family, qualifier } = &Address::take(&mut arguments)?;
    let (value, timestamp) = (arguments.required("a value")?.bytes()?, last_timestamp(arguments)?);
    Ok(session
        .rows
        .mutate(table, &[Mutation { row, family, qualifier, timestamp, action: Action::Put(&value) }])
        .await?)
}

pub async fn delete(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    session.caller.require_to_delete(&session.rows, table)?;
    let ((row, Column { family, qualifier }), timestamp) =
        (&row_and_column(&mut arguments)?, last_timestamp(arguments)?);
    let action = if qualifier.is_some() { Action::DeleteVersion } else { Action::DeleteFamilyVersion };
    let qualifier = qualifier.as_deref().unwrap_or_default();
    Ok(session.rows.mutate(table, &[Mutation { row, family, qualifier, timestamp, action }]).await?)
}

pub async fn delete_all(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    session.caller.require_to_delete(&session.rows, table)?;
    let prefix = arguments.options()?.take("ROWPREFIXFILTER");
    let is_prefix = prefix.is_some();
    let row = prefix.map_or_else(|| arguments.required("a rowkey"), Ok)?;
    let (at, row) = (row.at, &row.bytes()?);
    let column = arguments.optional().filter(|column| !matches!(&column.value, Value::Word(word) if word == "nil"));
    let Column { family, qualifier } = &Column::parse(&column.map(Node::bytes).transpose()?.unwrap_or_default());
    let action = match qualifier {
        Some(_) => Action::DeleteColumn,
        None if family.is_empty() => Action::DeleteRow,
        None => Action::DeleteFamily,
    };
    let (qualifier, timestamp) = (qualifier.as_deref().unwrap_or_default(), last_timestamp(arguments)?);
    let deletion = Mutation { row, family, qualifier, timestamp, action };
    if !is_prefix {
        return Ok(session.rows.mutate(table, &[deletion]).await?);
    } else if row.is_empty() {
        return Err(Mistake::new(at, "an empty prefix would delete every row; truncate does that").into());
    }
    let selection = Selection { filter: Some(first_key_only()), ..Selection::default() };
    let scanner = session.rows.scanner(table, &ScanSpec { selection, prefix: row.clone(), ..ScanSpec::default() })?;
    while let Some(page) = session.next_page(&scanner).await? {
        let deletions: Vec<Mutation> = page.rows().map(|row| Mutation { row: row.key, ..deletion }).collect();
        session.rows.mutate(table, &deletions).await?;
    }
    Ok(())
}

pub async fn increment(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let Address { row, family, qualifier } = &Address::take(&mut arguments)?;
    let by = arguments.optional().map_or(Ok(1), |by| by.integer(i64::MIN..=i64::MAX))?;
    arguments.finish()?;
    for updated in session.rows.increment(table, row, &[Update { family, qualifier, by }]).await? {
        session.screen.line(format_args!("COUNTER VALUE = {}", updated.value));
    }
    Ok(())
}

pub async fn append(session: &mut Session, table: &str, mut arguments: Arguments) -> Outcome {
    let Address { row, family, qualifier } = &Address::take(&mut arguments)?;
    let by = &arguments.required("a value")?.bytes()?[..];
    arguments.finish()?;
    for updated in session.rows.append(table, row, &[Update { family, qualifier, by }]).await? {
        session.screen.line(format_args!("CURRENT VALUE = {}", binary(&updated.value)));
    }
    Ok(())
}
