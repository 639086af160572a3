//! Carries out calls, as far as the caller may.

use std::net::SocketAddr;

use bytesize::ByteSize;

use super::call::{Call, Decoder, deletion};
use super::inbox::Message;
use super::methods::{Work, method};
use super::reply::{Exception, Reply};
use super::wire::{Reader, WireError};
use crate::base::time::TimeRange;
use crate::query::filter::Filter;
use crate::query::rows::{
    Action, Check, Column, Mutation, Rows, RowsError, ScanSpec, Scanner, Scanners, Selection, Update,
};
use crate::serve::access::{Caller, Refusal, Right};

pub struct Service {
    rows: Rows,
    /// Each with whether it gives its columns as a sorted list.
    scanners: Scanners<(Scanner, bool)>,
    address: SocketAddr,
    most_bytes: usize,
}

/// The messages start with the names of HBase's exceptions, which is all that clients have to tell them apart by.
struct Failure(Exception, String);

impl From<RowsError> for Failure {
    fn from(error: RowsError) -> Failure {
        let name = match error {
            RowsError::UnknownTable(_) => "TableNotFoundException",
            RowsError::UnknownFamily { .. } => "NoSuchColumnFamilyException",
            RowsError::Disabled(_) => "TableNotEnabledException",
            RowsError::Enabled(_) => "TableNotDisabledException",
            RowsError::Exists(_) => {
                return Failure(Exception::AlreadyExists, format!("table name already in use: {error}"));
            }
            RowsError::Invalid(why) => return Failure(Exception::IllegalArgument, why),
            RowsError::Retryable(why) => return Failure(Exception::Io, why),
        };
        Failure(Exception::Io, format!("{name}: {error}"))
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure(Exception::Io, format!("AccessDeniedException: {refusal}"))
    }
}

impl From<WireError> for Failure {
    fn from(error: WireError) -> Failure {
        illegal(&error.to_string())
    }
}

fn illegal(why: &str) -> Failure {
    Failure(Exception::IllegalArgument, why.into())
}

impl Service {
    pub fn new(rows: Rows, address: SocketAddr, most_bytes: usize) -> Service {
        Service { rows, scanners: Scanners::default(), address, most_bytes }
    }

    pub async fn answer(&self, caller: &Caller, message: &Message<'_>) -> Vec<u8> {
        let Some((work, arguments)) = method(&message.head.method) else {
            return Reply::UnknownMethod.encode(message.head);
        };
        let outcome = async {
            let reader =
                Reader::new(message.arguments.map_err(|bytes| self.no_room_for(bytes))?, message.head.is_compact);
            self.carry_out(caller, work, Decoder::decode(reader, arguments, self.most_bytes)?).await
        };
        let reply = outcome.await.unwrap_or_else(|Failure(exception, why)| {
            Reply::Thrown(if work.throws_illegal_argument() { exception } else { Exception::Io }, why)
        });
        reply.encode(message.head)
    }

    fn no_room_for(&self, bytes: usize) -> Failure {
        if bytes > self.most_bytes {
            illegal(&format!("one call can be {}; send smaller batches", ByteSize(self.most_bytes as u64)))
        } else {
            Failure(Exception::Io, "too many large calls are arriving at once; try again".into())
        }
    }

    async fn carry_out(&self, caller: &Caller, work: Work, mut call: Call<'_>) -> Result<Reply, Failure> {
        let (rows, table) = (&self.rows, table_of(&call)?);
        check_rights(caller, work, table)?;
        Ok(match work {
            Work::GetCells | Work::GetRows => {
                let page = rows.get(table, &call.rows, &selection(&call)?).await?;
                if work == Work::GetCells { Reply::Cells(page) } else { Reply::Rows { page, sorted: false } }
            }
            Work::Mutate | Work::DeleteAll { .. } => {
                let mutations = mutations(work, &mut call);
                if mutations.iter().any(|it| !matches!(it.action, Action::Put(_))) {
                    caller.require_to_delete(rows, table)?;
                }
                rows.mutate(table, mutations).await.map(|()| Reply::Nothing)?
            }
            Work::Increment { answers: true } => Reply::I64(self.increment(table, &call).await?),
            Work::Increment { answers: false } => {
                call.increments
                    .iter()
                    .try_for_each(|it| Ok::<_, Failure>(caller.require(Right::Write, table_of(it)?)?))?;
                for increment in &call.increments {
                    self.increment(table_of(increment)?, increment).await?;
                }
                Reply::Nothing
            }
            Work::Append if call.columns.len() != call.values.len() => Err(illegal("each column needs one value"))?,
            Work::Append => {
                let updates = call.columns.iter().zip(&call.values).map(|(column, &value)| update(column, value));
                Reply::Appended(rows.append(table, first(&call.rows), &updates.collect::<Vec<_>>()).await?)
            }
            Work::CheckAndPut => {
                let Update { family, qualifier, by: expected } = update(first(&call.columns), first(&call.values));
                let check = Check { row: first(&call.rows), family, qualifier, expected };
                Reply::Bool(rows.check_and_mutate(table, check, mutations(work, &mut call)).await?)
            }
            Work::OpenScanner => Reply::I32(self.scanners.open((rows.scanner(table, &scan(&call)?)?, call.sorted))?),
            Work::NextRows | Work::CloseScanner => {
                let (scanner, sorted) =
                    self.scanners.get(call.scanner).ok_or_else(|| illegal("scanner ID is invalid"))?;
                caller.require(Right::Read, scanner.table())?;
                if work == Work::CloseScanner {
                    self.scanners.close(call.scanner);
                    return Ok(Reply::Nothing);
                }
                Reply::Rows { page: scanner.next(positive(call.count, "the number of rows")? as usize).await?, sorted }
            }
            // Boxed, so that the rare calls do not make every call's future large.
            _ => Box::pin(self.administer(caller, work, table, &call)).await?,
        })
    }

    async fn administer(&self, caller: &Caller, work: Work, table: &str, call: &Call<'_>) -> Result<Reply, RowsError> {
        let rows = &self.rows;
        match work {
            Work::IsEnabled => return Ok(Reply::Bool(rows.describe(table)?.enabled)),
            Work::IsAvailable => return Ok(Reply::Bool(rows.describe(table).is_ok_and(|table| table.enabled))),
            Work::Families => return Ok(Reply::Families(rows.describe(table)?.families)),
            Work::Regions => {
                return Ok(Reply::Regions { table: table.into(), regions: rows.regions(table)?, server: self.address });
            }
            Work::Create => rows.create(table, &call.families, Vec::new()).await?,
            Work::SetEnabled(enabled) => rows.set_enabled(table, enabled).await?,
            Work::Drop => rows.drop(table).await?,
            // A flush is what has the store look for files that are worth merging.
            Work::Compact { major: false } => rows.flush(table).await?,
            Work::Compact { major: true } => rows.compact(table, None).await?,
            _ => return Ok(Reply::Names(rows.names().into_iter().filter(|name| caller.knows(name)).collect())),
        }
        Ok(Reply::Nothing)
    }

    async fn increment(&self, table: &str, call: &Call<'_>) -> Result<i64, RowsError> {
        let updates = [update(first(&call.columns), call.amount)];
        Ok(self.rows.increment(table, first(&call.rows), &updates).await?[0].value)
    }
}

fn check_rights(caller: &Caller, work: Work, table: &str) -> Result<(), Refusal> {
    match work {
        // These name no table, or name it further in.
        Work::ListTables | Work::NextRows | Work::CloseScanner | Work::Increment { answers: false } => {
            caller.require_admission()
        }
        Work::IsEnabled | Work::IsAvailable | Work::Families if caller.knows(table) => Ok(()),
        Work::IsEnabled | Work::IsAvailable | Work::Families | Work::Regions => caller.require(Right::Read, table),
        Work::GetCells | Work::GetRows | Work::OpenScanner => caller.require(Right::Read, table),
        Work::Mutate | Work::DeleteAll { .. } => caller.require(Right::Write, table),
        // Their answers tell what the row holds.
        Work::Increment { answers: true } | Work::Append | Work::CheckAndPut => {
            caller.require(Right::Write, table).and_then(|()| caller.require(Right::Read, table))
        }
        Work::Create | Work::SetEnabled(_) | Work::Drop | Work::Compact { .. } => caller.require(Right::Admin, table),
    }
}

/// `default` is the namespace of the tables that name none.
fn table_of<'a>(call: &Call<'a>) -> Result<&'a str, Failure> {
    let name = call.table.strip_prefix(b"default:").unwrap_or(call.table);
    let name = str::from_utf8(name).ok().filter(|name| name.len() <= crate::base::limits::TABLE_NAME_BYTES);
    name.ok_or_else(|| illegal("a table's name is at most 255 bytes of UTF-8"))
}

fn first<'a>(strings: &[&'a [u8]]) -> &'a [u8] {
    strings.first().copied().unwrap_or_default()
}

fn positive(count: Option<i32>, what: &str) -> Result<u32, Failure> {
    u32::try_from(count.unwrap_or(1))
        .ok()
        .filter(|&count| count > 0)
        .ok_or_else(|| illegal(&format!("{what} is at least 1")))
}

fn update<T>(column: &[u8], by: T) -> Update<'_, T> {
    let (family, qualifier) = Column::split(column);
    Update { family, qualifier: qualifier.unwrap_or_default(), by }
}

fn mutations<'a, 'b>(work: Work, call: &'b mut Call<'a>) -> &'b [Mutation<'a>] {
    if let Work::DeleteAll { whole_row } = work {
        let delete = deletion(first(&call.columns));
        call.mutations.push(if whole_row { Mutation { action: Action::DeleteRow, ..delete } } else { delete });
    }
    for mutation in &mut call.mutations {
        (mutation.row, mutation.timestamp) = (call.rows.first().unwrap_or(&mutation.row), call.timestamp);
    }
    &call.mutations
}

/// A read's timestamp is the first that it leaves out.
fn selection(call: &Call) -> Result<Selection, Failure> {
    let filter = (!call.filter.is_empty()).then(|| Filter::parse(call.filter));
    Ok(Selection {
        columns: call.columns.iter().map(|name| Column::parse(name)).collect(),
        times: call.timestamp.map_or(TimeRange::ALL, TimeRange::before),
        versions: positive(call.count, "the number of versions")?,
        filter: filter.transpose().map_err(RowsError::from)?,
    })
}

fn scan(call: &Call) -> Result<ScanSpec, Failure> {
    let [start, stop, prefix] = [call.start, call.stop, call.prefix].map(Vec::from);
    let batch = call.batch_size.and_then(|cells| usize::try_from(cells).ok()).filter(|&cells| cells > 0);
    Ok(ScanSpec {
        selection: selection(call)?,
        start,
        stop,
        prefix,
        reversed: call.reversed,
        batch,
        limit: None,
        raw: false,
    })
}
