//! HBase's REST API, in JSON and raw bytes. `docs/hbase-rest.md` lists the requests.

mod address;
mod cell_set;
mod cursor;
mod json_filter;
mod media;
mod read;
mod scanners;
mod tables;
mod write;

use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, StatusCode};
use serde::de::DeserializeOwned;

use super::access::Right;
use super::http::connection::{self, Call};
use super::http::reply::{self, Failure, Reply};
use super::http::running::Queries;
use super::http::{blocking, body, header};
use super::listener::{Listener, Room, Shutdown};
use crate::base::limits::{Budget, KIB, REST_BODY_BYTES};
use crate::ingest::Ingest;
use crate::query::Parameters;
use crate::query::rows::{Rows, Scanners};
use address::{Address, Encoding};
use media::Media;

type Result<T> = std::result::Result<T, Failure>;

/// A larger body is not parsed where it arrives.
const SMALL_BODY_BYTES: usize = 64 * KIB;

struct Api {
    rows: Rows,
    budget: Budget,
    queries: Queries,
    scanners: Scanners<Arc<scanners::Open>>,
    /// For what scanners were asked, and the rows that they have read and not yet sent.
    scanner_room: Room,
    /// The listener's, for a client that names no host.
    url: String,
}

struct Request {
    api: Arc<Api>,
    call: Call,
    /// Empty if the path names none.
    table: String,
    parameters: Parameters,
    encoding: Encoding,
}

pub fn serve(listener: Listener, ingest: &Arc<Ingest>, query_timeout: Duration, shutdown: &Shutdown) {
    let budget = ingest.database.budget;
    let api = Arc::new(Api {
        rows: ingest.rows(query_timeout),
        budget,
        queries: Queries::new(budget, query_timeout),
        scanners: Scanners::default(),
        scanner_room: Room::new(budget.rows()),
        url: listener.url(),
    });
    connection::serve(listener, shutdown, move |call| {
        let answer = answer(api.clone(), call);
        async {
            let mut reply = answer.await.unwrap_or_else(in_plain_text);
            reply.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            reply
        }
    });
}

fn in_plain_text(failure: Failure) -> Reply {
    let text = format!("{}\r\n", failure.message);
    let mut reply = failure.into_reply().map(|_| reply::whole(text.into()));
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media::TEXT));
    reply
}

async fn answer(api: Arc<Api>, call: Call) -> Result<Reply> {
    call.caller.require_admission()?;
    let (method, uri) = (call.http.method().clone(), call.http.uri().clone());
    let mut parameters = address::parameters(uri.query().unwrap_or_default())?;
    let encoding = Encoding::take(&mut parameters, header(call.http.headers(), "encoding"))?;
    let path = Vec::from_iter(uri.path().trim_end_matches('/').split('/').skip(1));
    let table = address::table(path.first().unwrap_or(&""))?;
    let request = Request { api, call, table, parameters, encoding };
    let (reads, writes) = (matches!(method, Method::GET | Method::HEAD), matches!(method, Method::PUT | Method::POST));
    let deletes = method == Method::DELETE;
    match path[..] {
        [] if reads => tables::list(request),
        ["version"] | ["version", "rest"] if reads => tables::version(request),
        ["version", "cluster"] if reads => tables::cluster_version(request),
        ["status", "cluster"] if reads => tables::cluster_status(request),
        [_] => Err(Failure::new(StatusCode::NOT_FOUND, "a table's name is followed by /schema, /regions, /* or a row")),
        [_, "exists"] if reads => tables::exists(request),
        [_, "regions"] if reads => tables::regions(request),
        [_, "schema"] if reads => tables::schema(request),
        [_, "schema"] if writes => tables::define(request, method == Method::PUT).await,
        [_, "schema"] if deletes => tables::remove(request).await,
        [_, "scanner"] if writes => scanners::open(request).await,
        [_, "scanner", id] if method == Method::GET => scanners::next(request, id).await,
        [_, "scanner", id] if deletes => scanners::close(request, id),
        [_, "multiget", ref rest @ ..] if reads => read::many(request, Address::parse("", rest, encoding)?).await,
        [_, "exists" | "regions" | "schema" | "scanner" | "multiget", ..] => Err(wrong_method(&method)),
        [_, row, ref rest @ ..] if reads => read::rows(request, Address::parse(row, rest, encoding)?).await,
        [_, row, ref rest @ ..] if writes => write::put(request, Address::parse(row, rest, encoding)?).await,
        [_, row, ref rest @ ..] if deletes => write::delete(request, Address::parse(row, rest, encoding)?).await,
        _ => Err(wrong_method(&method)),
    }
}

fn wrong_method(method: &Method) -> Failure {
    Failure::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path does not take {method}"))
}

fn not_found() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "Not found")
}

fn empty(status: StatusCode) -> Reply {
    reply::with_body(status, media::TEXT, reply::whole(Vec::new()))
}

impl Request {
    fn require(&self, right: Right) -> Result<()> {
        Ok(self.call.caller.require(right, &self.table)?)
    }

    /// Fails if a parameter has not been taken.
    fn finish_parameters(&mut self) -> Result<()> {
        Ok(std::mem::take(&mut self.parameters).finish()?)
    }

    fn header(&self, name: &str) -> Option<&str> {
        header(self.call.http.headers(), name)
    }

    fn accepted(&self, offered: &[Media]) -> Result<Media> {
        Media::accepted(self.header("accept"), offered)
    }

    /// The scheme and host by which the client reached the listener.
    fn origin(&self) -> String {
        let (scheme, address) = self.api.url.split_once("://").unwrap_or_default();
        format!("{scheme}://{}", self.header("host").unwrap_or(address))
    }

    async fn body(&mut self) -> Result<Vec<u8>> {
        let limit = self.api.budget.rows().min(REST_BODY_BYTES);
        body::whole(self.call.http.body_mut(), limit, &self.call.entrance.rooms).await
    }

    /// An empty body is taken for an empty object.
    async fn json<T: DeserializeOwned + Send + 'static>(&mut self) -> Result<T> {
        let body = self.body().await?;
        if !body.is_empty() {
            Media::sent(self.header("content-type"), &[Media::Json])?;
        }
        let is_small = body.len() <= SMALL_BODY_BYTES;
        let parse = move || {
            let json = if body.is_empty() { b"{}" } else { body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body) };
            serde_json::from_slice(json).map_err(|error| Failure::bad_request(format!("bad JSON: {error}")))
        };
        if is_small { parse() } else { blocking(parse).await? }
    }
}
