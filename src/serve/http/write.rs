//! Line protocol over HTTP, on the write paths of InfluxDB 1, 2 and 3. The body is read as it arrives.

use std::io::Write;
use std::time::Duration;

use flate2::write::MultiGzDecoder;
use hyper::StatusCode;
use hyper::body::Body;
use hyper::header::CONTENT_ENCODING;
use serde_json::json;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::reply::{self, Failure, Reply};
use super::{Api, Request, blocking, body, header};
use crate::base::limits::{BODY_BYTES, GZIP_FREE_BYTES, GZIP_RATIO, KIB};
use crate::ingest::line::{Dialect, LineStream};
use crate::ingest::{BATCH_BYTES, BadLines, Intake, Receipt};
use crate::query::Parameters;
use crate::query::influxql::table_name;
use crate::serve::access::Right;
use crate::serve::listener::{Lease, Unfinished};

/// Overload delays the reply. After this long without progress, the client is told to try again.
const STALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Without room for a full batch, an upload submits this much at a time.
const SMALL_BATCH_BYTES: usize = 8 * KIB;

pub async fn lines(mut request: Request) -> Result<Reply, Failure> {
    let outcome = store_body(&mut request).await;
    if outcome.is_err() {
        body::discard(request.http.body_mut()).await;
    }
    outcome
}

async fn store_body(request: &mut Request) -> Result<Reply, Failure> {
    // InfluxDB's clients send parameters of their own, such as `org` and `consistency`, so others are passed over.
    let mut parameters = request.url_parameters();
    let (name, database) = (take_table_name(&mut parameters)?, request.api.database().clone());
    request.caller.require(Right::Write, &name)?;
    let precision = parameters.take("precision", str::parse)?.unwrap_or_default();
    if parameters.take_text("accept_partial")?.is_some_and(|accept| accept == "false") {
        return Err(Failure::bad_request("accept_partial=false is not supported: good lines are always stored"));
    }
    let is_gzip = match header(request.http.headers(), CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("" | "identity") => false,
        Some("gzip" | "x-gzip") => true,
        Some(other) => {
            return Err(Failure::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format!("send gzip or plain text, not {other}"),
            ));
        }
    };
    let table = match database.destination(&name) {
        Some(table) => table,
        None => blocking(move || database.destination_or_create(&name)).await??,
    };
    let is_small = !is_gzip && request.http.size_hint().upper().is_some_and(|len| len <= SMALL_BATCH_BYTES as u64);
    let api = request.api.clone();
    let _turn = if is_small { None } else { Some(wait_for_turn(&api).await?) };
    let mut upload = Upload {
        lines: LineStream::new(table, Dialect { precision, framed: true }),
        intake: Intake::new(request.api.ingest.clone(), request.api.account.clone(), Some(request.peer)),
        previous: None,
        stored: 0,
        fed: 0,
        batch_lease: request.entrance.rooms.busy.empty_lease(),
        unfinished: Unfinished::new(&request.entrance.rooms),
    };
    if is_gzip {
        feed_gzip(request, &mut upload).await?;
    } else {
        while let Some(piece) = body::next_piece(request.http.body_mut(), &upload.unfinished).await? {
            upload.feed(&piece).await?;
        }
    }
    upload.finish().await
}

async fn wait_for_turn(api: &Api) -> Result<SemaphorePermit<'_>, Failure> {
    let turn = timeout(STALL_TIMEOUT, api.uploads.acquire()).await.ok().and_then(Result::ok);
    turn.ok_or_else(|| Failure::unavailable("there are too many uploads at once; try again"))
}

async fn feed_gzip(request: &mut Request, upload: &mut Upload) -> Result<(), Failure> {
    let not_gzip = |error| Failure::bad_request(format!("the body is not valid gzip: {error}"));
    let (mut gzip, mut packed) = (MultiGzDecoder::new(Vec::new()), 0);
    while let Some(piece) = body::next_piece(request.http.body_mut(), &upload.unfinished).await? {
        let mut bytes = &piece[..];
        packed += bytes.len() as u64;
        while !bytes.is_empty() {
            bytes = &bytes[gzip.write(bytes).map_err(not_gzip)?..];
            if gzip.get_ref().len() >= upload.batch_bytes() {
                upload.feed(gzip.get_ref()).await?;
                gzip.get_mut().clear();
                // Blank lines make no batch, and so nothing to wait for.
                tokio::task::coop::consume_budget().await;
            }
            if upload.fed > GZIP_FREE_BYTES + packed * GZIP_RATIO {
                return Err(too_large(format!("{GZIP_RATIO} times its gzipped size")));
            }
        }
    }
    if packed == 0 { Ok(()) } else { upload.feed(&gzip.finish().map_err(not_gzip)?).await }
}

fn too_large(limit: String) -> Failure {
    let why = format!("the body is more than {limit}, and only its start may have been stored; send it in parts");
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, why)
}

/// `db` or `bucket`. A retention policy other than the default has a table of its own, named as InfluxDB 2 would.
fn take_table_name(parameters: &mut Parameters) -> Result<String, Failure> {
    let database = parameters.take_text("db")?.or(parameters.take_text("bucket")?).unwrap_or_default();
    Ok(table_name(&database, parameters.take_text("rp")?.as_deref()))
}

struct Upload {
    lines: LineStream,
    intake: Intake,
    /// Of the batch before the one in the making.
    previous: Option<Receipt>,
    stored: u64,
    /// The bytes of line protocol so far.
    fed: u64,
    batch_lease: Lease,
    unfinished: Unfinished,
}

impl Upload {
    /// How much to gather before it is submitted.
    fn batch_bytes(&mut self) -> usize {
        if self.batch_lease.resize(3 * BATCH_BYTES) { BATCH_BYTES } else { SMALL_BATCH_BYTES }
    }

    async fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.fed += bytes.len() as u64;
        if self.fed > BODY_BYTES {
            return Err(too_large(format!("{} GiB", BODY_BYTES >> 30)));
        }
        self.lines.feed(bytes, &mut self.intake);
        if !self.unfinished.hold(self.lines.held_bytes(), bytes.len()) {
            return Err(Failure::unavailable(Unfinished::NO_ROOM));
        }
        let len = self.intake.bytes();
        if len >= SMALL_BATCH_BYTES && len >= self.batch_bytes() { self.submit(false).await } else { Ok(()) }
    }

    async fn finish(mut self) -> Result<Reply, Failure> {
        self.lines.finish(&mut self.intake);
        self.submit(true).await?;
        let bad_lines = self.intake.bad_lines();
        Ok(if bad_lines.count == 0 { reply::no_content() } else { complaint(bad_lines, self.stored) })
    }

    /// Queues the batch and waits for the one before it, and for this one too if it `is_last`.
    async fn submit(&mut self, is_last: bool) -> Result<(), Failure> {
        self.stored += self.intake.readings();
        let commit = async {
            let earlier = self.previous.replace(self.intake.submit(is_last).await);
            for receipt in [earlier, self.previous.take_if(|_| is_last)].into_iter().flatten() {
                receipt.await?;
            }
            Ok(())
        };
        timeout(STALL_TIMEOUT, commit)
            .await
            .map_err(|_| Failure::unavailable("the disk is not keeping up; try again"))?
    }
}

/// A 400 that each generation of InfluxDB's clients can show. Telegraf looks for "partial write" and "unable to parse".
fn complaint(bad_lines: &BadLines, stored: u64) -> Reply {
    let BadLines { count, listed } = bad_lines;
    let each = listed.iter().map(|(number, text, reason)| format!("line {number}: unable to parse '{text}': {reason}"));
    let start = if stored > 0 { "partial write: " } else { "" };
    let message = format!("{start}{} (stored={stored} dropped={count})", each.collect::<Vec<_>>().join("\n"));
    let detail =
        |(number, text, reason): &_| json!({ "line_number": number, "original_line": text, "error_message": reason });
    let (data, first): (Vec<_>, _) = (listed.iter().map(detail).collect(), listed.first().map(|line| line.0));
    let body = json!({ "error": message, "code": "invalid", "message": message, "line": first, "data": data });
    reply::json(StatusCode::BAD_REQUEST, &body)
}
