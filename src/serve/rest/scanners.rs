//! Scans that are kept open from one request to the next.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::StatusCode;
use hyper::header::{HeaderName, HeaderValue, LOCATION};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Mutex;

use super::cell_set::Base64;
use super::cursor::{self, Cursor, Quota};
use super::media::Media;
use super::{Request, Result, empty, json_filter, not_found, read};
use crate::query::rows::{Column, ScanSpec, Selection};
use crate::serve::access::Right;
use crate::serve::http::blocking;
use crate::serve::http::reply::{self, Failure, Reply};
use crate::serve::listener::Lease;

/// About what a filter takes when it is at work, for each byte of its JSON.
const FILTER_GROWTH: usize = 8;

pub struct Open {
    /// The user who opened it, if it was one. To anyone else it does not exist.
    owner: Option<Arc<str>>,
    table: String,
    cells_per_reply: usize,
    cursor: Arc<Mutex<Cursor>>,
    /// For its columns and its filter.
    _lease: Lease,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Model {
    start_row: Base64,
    end_row: Base64,
    column: Vec<Base64>,
    start_time: Option<i64>,
    end_time: Option<i64>,
    batch: i64,
    limit: i64,
    max_versions: Option<u32>,
    reversed: bool,
    filter: Option<String>,
    /// Hints for HBase's own cache and client, and its visibility labels, which no cell here has.
    caching: IgnoredAny,
    cache_blocks: IgnoredAny,
    labels: IgnoredAny,
}

pub async fn open(mut request: Request) -> Result<Reply> {
    request.require(Right::Read)?;
    request.finish_parameters()?;
    let model: Model = request.json().await?;
    let filter = model.filter.filter(|json| !json.is_empty());
    let column_bytes: usize = model.column.iter().map(|name| name.0.len() + size_of::<Column>()).sum();
    let lease = request.api.scanner_room.lease(column_bytes + FILTER_GROWTH * filter.as_ref().map_or(0, String::len));
    let _lease = lease.ok_or_else(|| Failure::unavailable("the open scanners have no memory to spare; close some"))?;
    let filter = blocking(|| filter.map(|json| json_filter::parse(&json)).transpose()).await?;
    let selection = Selection {
        columns: model.column.iter().map(|name| Column::parse(&name.0)).collect(),
        times: read::times(model.start_time, model.end_time)?,
        versions: model.max_versions.unwrap_or(u32::MAX),
        filter: filter.map_err(Failure::bad_request)?,
    };
    let (start, stop, reversed) = (model.start_row.0, model.end_row.0, model.reversed);
    let limit = (model.limit > 0).then_some(model.limit.unsigned_abs());
    let open = Open {
        owner: request.call.caller.name().cloned(),
        table: request.table.clone(),
        _lease,
        cells_per_reply: model.batch.try_into().ok().filter(|&batch| batch > 0).unwrap_or(usize::MAX),
        cursor: Cursor::open(&request, ScanSpec { selection, start, stop, reversed, limit, ..Default::default() })?,
    };
    let id = request.api.scanners.open(Arc::new(open))?;
    let location = format!("{}{}/{id}", request.origin(), request.call.http.uri().path().trim_end_matches('/'));
    let mut reply = empty(StatusCode::CREATED);
    reply.headers_mut().insert(LOCATION, location.try_into().map_err(Failure::bad_request)?);
    Ok(reply)
}

pub async fn next(mut request: Request, id: &str) -> Result<Reply> {
    request.require(Right::Read)?;
    let (_, open) = find(&request, id).ok_or_else(not_found)?;
    let rows = request.parameters.take_count("n")?.unwrap_or(usize::MAX);
    let cells = request.parameters.take_count("c")?.unwrap_or(open.cells_per_reply);
    request.finish_parameters()?;
    if !request.api.rows.describe(&open.table)?.enabled {
        return Err(Failure::new(StatusCode::GONE, "the scanner's table is disabled"));
    }
    let reply = match request.accepted(&[Media::Json, Media::Bytes])? {
        Media::Bytes => next_cell(&mut *open.cursor.lock().await).await?,
        _ => cursor::send(&request.api, open.cursor.clone(), Quota { rows, cells }).await?,
    };
    Ok(reply.unwrap_or_else(reply::no_content))
}

async fn next_cell(cursor: &mut Cursor) -> Result<Option<Reply>> {
    let mut taken = None;
    cursor
        .offer(Quota { rows: 1, cells: 1 }, |key, cell| {
            if taken.is_some() {
                return false;
            }
            let reply = taken.insert(read::raw(cell));
            for (name, bytes) in [("x-row", key), ("x-column", &[cell.family, b":", cell.qualifier].concat())] {
                let value = HeaderValue::try_from(BASE64_STANDARD.encode(bytes));
                reply.headers_mut().extend(value.map(|value| (HeaderName::from_static(name), value)));
            }
            true
        })
        .await?;
    Ok(taken)
}

pub fn close(request: Request, id: &str) -> Result<Reply> {
    request.require(Right::Read)?;
    find(&request, id).inspect(|(id, _)| request.api.scanners.close(*id));
    Ok(empty(StatusCode::OK))
}

fn find(request: &Request, id: &str) -> Option<(i32, Arc<Open>)> {
    let id = id.parse().ok()?;
    let open = request.api.scanners.get(id)?;
    (open.owner.as_ref() == request.call.caller.name() && open.table == request.table).then_some((id, open))
}
