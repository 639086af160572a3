//! The server, its tables, and their schemas and regions.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::media::{self, Media};
use super::{Request, Result, empty};
use crate::query::rows::{Alteration, Description, FamilySpec, RowsError, attributes};
use crate::serve::access::Right;
use crate::serve::http::reply::{self, Failure, Reply};
use crate::store::{Family, RegionStatus};
use crate::table::DEFAULT_TABLE;

const SERVER: &str = concat!("saltern/", env!("CARGO_PKG_VERSION"));
/// The HBase release whose behaviour clients should expect.
const HBASE_VERSION: &str = "2.6.4-saltern";

#[derive(Deserialize)]
struct Schema {
    #[serde(rename = "ColumnSchema")]
    families: Vec<Map<String, Value>>,
    #[serde(flatten)]
    attributes: Map<String, Value>,
}

fn in_json(mut request: Request, value: &Value) -> Result<Reply> {
    request.finish_parameters()?;
    request.accepted(&[Media::Json])?;
    Ok(reply::json(StatusCode::OK, value))
}

fn in_json_or_text(request: Request, value: &Value, text: String) -> Result<Reply> {
    match request.accepted(&[Media::Json, Media::Text])? {
        Media::Text => Ok(reply::with_body(StatusCode::OK, media::TEXT, reply::whole(text.into()))),
        _ => in_json(request, value),
    }
}

pub fn version(request: Request) -> Result<Reply> {
    let system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
    let version = json!({ "REST": "0.0.3", "JVM": "none", "OS": system, "Server": SERVER, "Jersey": "none" });
    in_json_or_text(request, &version, format!("rest 0.0.3 [OS: {system}] [Server: {SERVER}]\n"))
}

pub fn cluster_version(request: Request) -> Result<Reply> {
    in_json_or_text(request, &json!({ "Version": HBASE_VERSION }), HBASE_VERSION.into())
}

pub fn cluster_status(request: Request) -> Result<Reply> {
    request.call.caller.require_on_all(Right::Read)?;
    let (rows, mut regions, mut requests) = (&request.api.rows, Vec::new(), 0);
    for table in rows.names() {
        for region in rows.regions(&table).unwrap_or_default() {
            requests += region.writes;
            regions.push(json!({
                "name": BASE64_STANDARD.encode(region_name(&table, &region)),
                "storefiles": region.files,
                "storefileSizeMB": region.file_bytes >> 20,
                "memStoreSizeMB": region.memstore_bytes >> 20,
                "writeRequestsCount": region.writes,
            }));
        }
    }
    let (count, node) = (regions.len(), json!({ "name": host(&request), "requests": requests, "Region": regions }));
    let status = json!({
        "regions": count, "requests": requests, "averageLoad": count as f64, "LiveNodes": [node], "DeadNodes": [],
    });
    in_json(request, &status)
}

pub fn list(request: Request) -> Result<Reply> {
    let names = Vec::from_iter(request.api.rows.names().into_iter().filter(|name| request.call.caller.knows(name)));
    let tables = Vec::from_iter(names.iter().map(|name| json!({ "name": name })));
    in_json_or_text(request, &json!({ "table": tables }), names.into_iter().map(|name| name + "\n").collect())
}

fn describe(request: &Request) -> Result<Description> {
    if !request.call.caller.knows(&request.table) {
        request.require(Right::Read)?;
    }
    Ok(request.api.rows.describe(&request.table)?)
}

pub fn exists(request: Request) -> Result<Reply> {
    describe(&request).map(|_| empty(StatusCode::OK))
}

pub fn schema(request: Request) -> Result<Reply> {
    let family =
        |family: &Family| Value::from_iter([("name", family.name.clone())].into_iter().chain(attributes(family)));
    let families = Value::from_iter(describe(&request)?.families.iter().map(family));
    let schema = json!({ "name": request.table, "ColumnSchema": families });
    in_json(request, &schema)
}

/// A region's bounds are rowkeys, so they take the right to read.
pub fn regions(request: Request) -> Result<Reply> {
    request.require(Right::Read)?;
    let region = |region: &RegionStatus| {
        json!({
            "id": region.id,
            "name": region_name(&request.table, region),
            "startKey": BASE64_STANDARD.encode(&region.keys.start),
            "endKey": BASE64_STANDARD.encode(region.keys.end.as_deref().unwrap_or_default()),
            "location": host(&request),
        })
    };
    let regions = Value::from_iter(request.api.rows.regions(&request.table)?.iter().map(region));
    let table = json!({ "name": request.table, "Region": regions });
    in_json(request, &table)
}

fn region_name(table: &str, region: &RegionStatus) -> String {
    format!("{table},{},{}", region.keys.start.escape_ascii(), region.id)
}

fn host(request: &Request) -> String {
    request.origin().split_once("://").unwrap_or_default().1.into()
}

/// Creates the table, or else sets the families that are listed. `replaces` also drops the others.
pub async fn define(mut request: Request, replaces: bool) -> Result<Reply> {
    request.require(Right::Admin)?;
    request.finish_parameters()?;
    let Schema { families, attributes } = request.json().await?;
    if let Some(name) = attributes.keys().find(|name| !["name", "IS_META", "IS_ROOT"].contains(&plain_name(name))) {
        return Err(Failure::bad_request(format!("the table attribute {name:.40} is not supported")));
    }
    let (rows, families) = (&request.api.rows, Vec::from_iter(families.iter().map(family_spec)));
    match rows.create(&request.table, &families, Vec::new()).await {
        Err(RowsError::Exists(_)) => {}
        created => return Ok(created.map(|()| empty(StatusCode::CREATED))?),
    }
    let existing = rows.describe(&request.table)?.families.into_iter().map(|family| family.name);
    let unlisted = existing.filter(|name| replaces && families.iter().all(|family| family.name != *name));
    let changes = unlisted.map(Alteration::Drop).chain(families.iter().cloned().map(Alteration::Replace)).collect();
    rows.alter(&request.table, changes).await?;
    Ok(empty(if replaces { StatusCode::CREATED } else { StatusCode::OK }))
}

/// Older clients put `@` before each.
fn plain_name(name: &str) -> &str {
    name.trim_start_matches('@')
}

fn family_spec(attributes: &Map<String, Value>) -> FamilySpec {
    let mut spec = FamilySpec::default();
    for (name, value) in attributes {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match plain_name(name) {
            "name" => spec.name = value,
            option => spec.options.push((option.into(), value)),
        }
    }
    spec
}

pub async fn remove(mut request: Request) -> Result<Reply> {
    request.require(Right::Admin)?;
    request.finish_parameters()?;
    if request.table == DEFAULT_TABLE {
        return Err(Failure::bad_request(format!("table {DEFAULT_TABLE} can be emptied, but not dropped")));
    }
    request.api.rows.set_enabled(&request.table, false).await?;
    request.api.rows.drop(&request.table).await?;
    Ok(empty(StatusCode::OK))
}
