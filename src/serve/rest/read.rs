//! Gets, and scans that are sent whole.

use hyper::StatusCode;

use super::address::{Address, Encoding, Keys, timestamp};
use super::cell_set::CellSetWriter;
use super::cursor::{self, Cursor, Quota};
use super::media::Media;
use super::{Request, Result, not_found};
use crate::base::time::TimeRange;
use crate::query::filter::Filter;
use crate::query::rows::{Cell, Page, RowsError, ScanSpec, Selection};
use crate::serve::access::Right;
use crate::serve::http::reply::{self, Failure, Reply};

pub async fn rows(mut request: Request, address: Address) -> Result<Reply> {
    request.require(Right::Read)?;
    let selection = selection(&mut request, &address)?;
    match address.keys {
        Keys::One(key) => one(request, &key, &selection).await,
        Keys::Between(start, stop) => {
            scan(request, ScanSpec { selection, start, stop, ..Default::default() }).await?.ok_or_else(not_found)
        }
        Keys::Prefix(prefix) => {
            let reply = scan(request, ScanSpec { selection, prefix, ..Default::default() }).await?;
            let nothing = || address.columns.is_empty().then(|| cell_set(CellSetWriter::new()));
            reply.or_else(nothing).ok_or_else(not_found)
        }
    }
}

pub async fn many(mut request: Request, address: Address) -> Result<Reply> {
    request.require(Right::Read)?;
    request.accepted(&[Media::Json])?;
    let (selection, encoding) = (selection(&mut request, &address)?, request.encoding);
    let mut keys = request.parameters.take_all("row", |text| encoding.decode(text))?;
    request.finish_parameters()?;
    let mut seen = hashbrown::HashSet::new();
    keys.retain(|key| seen.insert(key.clone()));
    let _seat = request.api.queries.seat().await?;
    found(&request.api.rows.get(&request.table, &Vec::from_iter(keys.iter().map(Vec::as_slice)), &selection).await?)
}

async fn one(mut request: Request, key: &[u8], selection: &Selection) -> Result<Reply> {
    request.finish_parameters()?;
    let media = request.accepted(&[Media::Json, Media::Bytes])?;
    if media == Media::Bytes && !matches!(&selection.columns[..], [only] if only.qualifier.is_some()) {
        return Err(Failure::bad_request("raw bytes are of exactly one column: ask for /table/row/family:qualifier"));
    }
    let page = request.api.rows.get(&request.table, &[key], selection).await?;
    match page.rows().flat_map(|row| row.cells()).next() {
        Some(cell) if media == Media::Bytes => Ok(raw(cell)),
        _ => found(&page),
    }
}

async fn scan(mut request: Request, mut spec: ScanSpec) -> Result<Option<Reply>> {
    request.accepted(&[Media::Json])?;
    let (parameters, encoding) = (&mut request.parameters, request.encoding);
    spec.start = parameters.take("startrow", |text| encoding.decode(text))?.unwrap_or(spec.start);
    spec.stop = parameters.take("endrow", |text| encoding.decode(text))?.unwrap_or(spec.stop);
    spec.reversed = parameters.take_flag("reversed")?;
    spec.limit = parameters
        .take("limit", |text| text.parse::<i64>().map_err(|_| "expected a number".into()))?
        .and_then(|limit| (limit > 0).then_some(limit.unsigned_abs()));
    // Rows of any width are sent whole.
    parameters.take_text("batchsize")?;
    request.finish_parameters()?;
    cursor::send(&request.api, Cursor::open(&request, spec)?, Quota::ALL).await
}

/// What the path and the parameters select together.
fn selection(request: &mut Request, address: &Address) -> Result<Selection> {
    let (parameters, encoding) = (&mut request.parameters, request.encoding);
    let columns = parameters.take_all("column", |text| encoding.columns(text))?.into_iter().flatten();
    let since = parameters.take("starttime", timestamp)?.or(address.since);
    let before = parameters.take("endtime", timestamp)?.or(address.time);
    let versions = parameters.take_count("v")?.or(parameters.take_count("maxversions")?).unwrap_or(1);
    let filter = parameters.take("filter", |text| Encoding::Percent.decode(text))?;
    let filter = filter.or(parameters.take("filter_b64", |text| Encoding::Base64.decode(text))?);
    let filter = filter.filter(|text| !text.is_empty()).map(|text| Filter::parse(&text));
    Ok(Selection {
        columns: address.columns.iter().cloned().chain(columns).collect(),
        times: times(since, before)?,
        versions: versions.try_into().unwrap_or(u32::MAX),
        filter: filter.transpose().map_err(RowsError::from)?,
    })
}

pub fn times(since: Option<i64>, before: Option<i64>) -> Result<TimeRange> {
    TimeRange::half_open(since, before).ok_or_else(|| Failure::bad_request("the range of times starts after its end"))
}

fn found(page: &Page) -> Result<Reply> {
    let mut writer = CellSetWriter::new();
    page.rows().for_each(|row| row.cells().for_each(|cell| writer.cell(row.key, cell)));
    if page.is_empty() { Err(not_found()) } else { Ok(cell_set(writer)) }
}

pub fn cell_set(mut writer: CellSetWriter) -> Reply {
    reply::with_body(StatusCode::OK, Media::Json.name(), reply::whole(writer.finish()))
}

pub fn raw(cell: Cell) -> Reply {
    let mut reply = reply::with_body(StatusCode::OK, Media::Bytes.name(), reply::whole(cell.value.into()));
    reply.headers_mut().insert("x-timestamp", cell.timestamp.into());
    reply
}
