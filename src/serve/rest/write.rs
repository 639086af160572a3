//! Puts, deletes, and the changes that depend on what a row holds.

use hyper::StatusCode;

use super::address::{Address, timestamp};
use super::cell_set::{Base64, CellSet, CellSetWriter, GivenCell, GivenRow};
use super::media::Media;
use super::{Request, Result, empty, read};
use crate::query::rows::{Action, Cell, CellKind, Check, Column, Mutation, Update, Updated};
use crate::serve::access::Right;
use crate::serve::http::reply::{Failure, Reply};

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    CheckAndPut,
    CheckAndDelete,
    Append,
    Increment,
}

const OPERATIONS: [(&str, Operation); 4] = [
    ("put", Operation::CheckAndPut),
    ("delete", Operation::CheckAndDelete),
    ("append", Operation::Append),
    ("increment", Operation::Increment),
];

/// A cell of a request, with what it leaves out taken from the path.
struct Given<'a> {
    row: &'a [u8],
    family: &'a [u8],
    qualifier: Option<&'a [u8]>,
    timestamp: Option<i64>,
    value: &'a [u8],
}

impl<'a> Given<'a> {
    fn all(set: &'a CellSet, address: &'a Address) -> Result<Vec<Given<'a>>> {
        let mut all = Vec::new();
        for GivenRow { key, cells } in &set.rows {
            let row = key.as_ref().map_or_else(|| address.row(), |key| Ok(&key.0))?;
            let mut in_path = address.columns.iter().map(|column| (&column.family[..], column.qualifier.as_deref()));
            for GivenCell { column, timestamp, value } in cells {
                let column = column.as_ref().map(|name| Column::split(&name.0)).or_else(|| in_path.next());
                let (family, qualifier) = column.ok_or_else(|| Failure::bad_request("a cell names no column"))?;
                all.push(Given { row, family, qualifier, timestamp: timestamp.or(address.time), value: &value.0 });
            }
        }
        if all.is_empty() { Err(Failure::bad_request("the request has no cell")) } else { Ok(all) }
    }

    fn qualifier(&self) -> Result<&'a [u8]> {
        let why = || format!("a column is family:qualifier, and `{}` has no colon", self.family.escape_ascii());
        self.qualifier.ok_or_else(|| Failure::bad_request(why()))
    }

    fn mutation(&self, action: Action<'a>) -> Mutation<'a> {
        let Given { row, family, qualifier, timestamp, .. } = *self;
        Mutation { row, family, qualifier: qualifier.unwrap_or_default(), timestamp, action }
    }

    fn put(&self) -> Result<Mutation<'a>> {
        self.qualifier().map(|_| self.mutation(Action::Put(self.value)))
    }

    fn delete(&self, of_column: Action<'a>) -> Mutation<'a> {
        self.mutation(if self.qualifier.is_some() { of_column } else { Action::DeleteFamily })
    }

    fn update<T>(&self, by: T) -> Result<Update<'a, T>> {
        Ok(Update { family: self.family, qualifier: self.qualifier()?, by })
    }

    fn amount(&self) -> Result<i64> {
        let amount = str::from_utf8(self.value).ok().and_then(|text| text.trim().parse().ok());
        amount.ok_or_else(|| Failure::bad_request("an increment is a whole number in decimal digits"))
    }
}

pub async fn put(mut request: Request, address: Address) -> Result<Reply> {
    request.require(Right::Write)?;
    let operation = request.parameters.take_choice("check", &OPERATIONS)?;
    let wants_result = request.parameters.take_choice("rr", &[("true", true), ("false", false)])?.unwrap_or(true);
    request.finish_parameters()?;
    let set = match Media::sent(request.header("content-type"), &[Media::Json, Media::Bytes])? {
        Media::Bytes => raw_cell(&mut request).await?,
        _ => request.json().await?,
    };
    let cells = Given::all(&set, &address)?;
    match operation {
        None => request.api.rows.mutate(&request.table, &puts(&cells)?).await?,
        Some(_) if set.rows.len() != 1 => return Err(Failure::bad_request("`check` takes exactly one row")),
        Some(Operation::CheckAndPut) => return check_and_mutate(&request, &cells, false).await,
        Some(Operation::CheckAndDelete) => return check_and_mutate(&request, &cells, true).await,
        Some(operation) => {
            let updated = update(&request, &cells, operation).await?;
            if wants_result && request.require(Right::Read).is_ok() {
                return Ok(read::cell_set(updated));
            }
        }
    }
    Ok(empty(StatusCode::OK))
}

fn puts<'a>(cells: &[Given<'a>]) -> Result<Vec<Mutation<'a>>> {
    cells.iter().map(Given::put).collect()
}

/// The body is the value, and headers can stand in for the parts of the path.
async fn raw_cell(request: &mut Request) -> Result<CellSet> {
    let timestamp = request.header("x-timestamp").map(timestamp).transpose().map_err(Failure::bad_request)?;
    let headers = request.call.http.headers();
    let [key, column] = ["x-row", "x-column"].map(|name| headers.get(name).map(|it| Base64(it.as_bytes().into())));
    let cell = GivenCell { column, timestamp, value: Base64(request.body().await?) };
    Ok(CellSet { rows: vec![GivenRow { key, cells: vec![cell] }] })
}

/// The last cell is the one that is expected.
async fn check_and_mutate(request: &Request, cells: &[Given<'_>], deletes: bool) -> Result<Reply> {
    request.require(Right::Read)?;
    let (changes, expected) = (&cells[..cells.len() - 1], &cells[cells.len() - 1]);
    let mutations = match changes {
        [] if deletes => vec![Mutation { timestamp: None, ..expected.delete(Action::DeleteColumn) }],
        [] => return Err(Failure::bad_request("give the cells to put, and then the cell that is expected")),
        _ if deletes => changes.iter().map(|cell| cell.delete(Action::DeleteVersion)).collect(),
        _ => puts(changes)?,
    };
    if deletes {
        require_right_to_delete(request)?;
    }
    let Given { row, family, value, .. } = *expected;
    let check = Check { row, family, qualifier: expected.qualifier()?, expected: value };
    let held = request.api.rows.check_and_mutate(&request.table, check, &mutations).await?;
    Ok(empty(if held { StatusCode::OK } else { StatusCode::NOT_MODIFIED }))
}

async fn update(request: &Request, cells: &[Given<'_>], operation: Operation) -> Result<CellSetWriter> {
    let (rows, table, row) = (&request.api.rows, &request.table, cells[0].row);
    let updated = if operation == Operation::Append {
        let updates = cells.iter().map(|cell| cell.update(cell.value)).collect::<Result<Vec<_>>>()?;
        rows.append(table, row, &updates).await?
    } else {
        let updates = cells.iter().map(|cell| cell.update(cell.amount()?)).collect::<Result<Vec<_>>>()?;
        let as_bytes = |it: Updated<i64>| Updated { timestamp: it.timestamp, value: it.value.to_be_bytes().into() };
        rows.increment(table, row, &updates).await?.into_iter().map(as_bytes).collect()
    };
    let mut writer = CellSetWriter::new();
    for (given, Updated { timestamp, value }) in cells.iter().zip(updated) {
        let (family, qualifier) = (given.family, given.qualifier()?);
        writer.cell(row, Cell { family, qualifier, timestamp, value: &value, kind: CellKind::Put });
    }
    Ok(writer)
}

pub async fn delete(mut request: Request, address: Address) -> Result<Reply> {
    require_right_to_delete(&request)?;
    request.finish_parameters()?;
    let whole = Given { row: address.row()?, family: &[], qualifier: None, timestamp: address.time, value: &[] };
    let parts = address.columns.iter().map(|Column { family, qualifier }| {
        Given { family, qualifier: qualifier.as_deref(), ..whole }.delete(Action::DeleteColumn)
    });
    let mutations = if address.columns.is_empty() { vec![whole.mutation(Action::DeleteRow)] } else { parts.collect() };
    request.api.rows.mutate(&request.table, &mutations).await?;
    Ok(empty(StatusCode::OK))
}

fn require_right_to_delete(request: &Request) -> Result<()> {
    Ok(request.call.caller.require_to_delete(&request.api.rows, &request.table)?)
}
