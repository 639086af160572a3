//! Line protocol over HTTP, on the write paths of InfluxDB 1, 2 and 3. The body is read as it arrives.

use std::io::Write;
use std::time::Duration;

use flate2::write::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::header::CONTENT_ENCODING;
use serde_json::json;
use tokio::time::timeout;

use super::reply::{self, Failure, Reply};
use super::{Request, blocking, header};
use crate::ingest::line::{Dialect, LineStream};
use crate::ingest::{BATCH_BYTES, BadLines, Intake, Receipt};
use crate::query::Parameters;
use crate::query::influxql::table_name;

/// Overload delays the reply. After this long without progress, the client is told to try again.
const STALL_TIMEOUT: Duration = Duration::from_secs(20);
const BODY_PAUSE_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn lines(mut request: Request) -> Result<Reply, Failure> {
    let outcome = store_body(&mut request).await;
    if outcome.is_err() {
        // Many clients read no reply until they have sent everything, and would see only a broken connection.
        let discard = async { while let Some(Ok(_)) = request.http.frame().await {} };
        let _ = timeout(STALL_TIMEOUT, discard).await;
    }
    outcome
}

async fn store_body(request: &mut Request) -> Result<Reply, Failure> {
    // InfluxDB's clients send parameters of their own, such as `org` and `consistency`, so others are passed over.
    let mut parameters = request.url_parameters();
    let (name, database) = (take_table_name(&mut parameters)?, request.api.database().clone());
    let precision = parameters.take("precision", str::parse)?.unwrap_or_default();
    if parameters.take_text("accept_partial")?.is_some_and(|accept| accept == "false") {
        return Err(Failure::bad_request("accept_partial=false is not supported: good lines are always stored"));
    }
    let mut gzip = match header(request.http.headers(), CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
        None | Some("" | "identity") => None,
        Some("gzip" | "x-gzip") => Some(MultiGzDecoder::new(Vec::new())),
        Some(other) => {
            return Err(Failure::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format!("send gzip or plain text, not {other}"),
            ));
        }
    };
    let table = match database.table(&name) {
        Some(table) => table,
        None => blocking(move || database.table_or_create(&name)).await??,
    };
    let mut upload = Upload {
        lines: LineStream::new(table, Dialect { precision, framed: true }),
        intake: Intake::new(request.api.ingest.clone(), request.api.account.clone(), Some(request.peer)),
        previous: None,
        stored: 0,
    };

    let not_gzip = |error| Failure::bad_request(format!("the body is not valid gzip: {error}"));
    let too_slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the rest of the body did not come");
    let mut is_empty = true;
    while let Some(frame) = timeout(BODY_PAUSE_TIMEOUT, request.http.frame()).await.map_err(too_slow)? {
        let frame = frame.map_err(|error| Failure::bad_request(format!("cannot read the body: {error}")))?;
        let mut bytes = frame.data_ref().map_or(&[][..], |bytes| bytes);
        is_empty &= bytes.is_empty();
        let Some(gzip) = &mut gzip else {
            upload.feed(bytes).await?;
            continue;
        };
        while !bytes.is_empty() {
            bytes = &bytes[gzip.write(bytes).map_err(not_gzip)?..];
            if gzip.get_ref().len() >= BATCH_BYTES {
                upload.feed(gzip.get_ref()).await?;
                gzip.get_mut().clear();
            }
        }
    }
    if let Some(gzip) = gzip.filter(|_| !is_empty) {
        upload.feed(&gzip.finish().map_err(not_gzip)?).await?;
    }
    upload.finish().await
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
}

impl Upload {
    async fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.lines.feed(bytes, &mut self.intake);
        if self.intake.bytes() >= BATCH_BYTES { self.submit(false).await } else { Ok(()) }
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
