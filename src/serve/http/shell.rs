//! One command of HBase's shell, and its output as text.

use std::io;
use std::time::Duration;

use chrono_tz::Tz;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Request;
use super::reply::{self, Failure, Reply};
use crate::base::limits::SHELL_COMMAND_BYTES;
use crate::query::rows::RowsError;
use crate::query::time_text::parse_zone;
use crate::serve::shell::{Screen, Session, ShellError, readable};

/// While a terminal waits for output, it gets a carriage return this often. That shows nothing, and lets a client which
/// is blocked in a read notice that its user has given up.
const PULSE: Duration = Duration::from_millis(200);
const TEXT: &str = "text/plain; charset=utf-8";

/// A failure before any output is an ordinary error reply. A later one is written out and then breaks the connection,
/// so that what was sent cannot pass for all of it. The command ends when the client leaves.
pub async fn run(mut request: Request) -> Result<Reply, Failure> {
    request.caller.require_admission()?;
    let mut parameters = request.url_parameters();
    let width = parameters.take_count("width")?.map(|width| width.min(u16::MAX.into()));
    let screen =
        Screen::new(width, parameters.take("tz", parse_zone)?.unwrap_or(Tz::UTC), parameters.take_flag("echo")?);
    parameters.finish()?;
    let text = request.body(SHELL_COMMAND_BYTES).await?;
    let text = String::from_utf8(text).map_err(|_| Failure::bad_request("a command is UTF-8"))?;

    let ((pieces, mut output), ingest) = (mpsc::channel(1), &request.api.ingest);
    let session = Session {
        database: ingest.database.clone(),
        rows: ingest.rows(request.api.queries.time_limit),
        caller: request.caller,
        screen,
        pieces,
    };
    let task = AbortOnDropHandle::new(tokio::spawn(async move { session.run(&text).await }));
    let Some(first) = output.recv().await else {
        return match task.await.map_err(Failure::unavailable)? {
            Ok(()) => Ok(reply::no_content()),
            Err(error) => refusal(error),
        };
    };
    let rest = stream::unfold(output, move |mut output| async move {
        let piece = if width.is_some() { timeout(PULSE, output.recv()).await } else { Ok(output.recv().await) };
        Some((Ok(piece.unwrap_or(Some("\r".into()))?), output))
    });
    let failure = stream::once(task).filter_map(async |ended| match ended {
        Ok(outcome) => outcome.err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    });
    let ending = failure.flat_map(|why| {
        let words = stream::iter([Ok(format!("\nERROR: {}\n", readable(why.as_bytes())))]);
        words.chain(stream::once(async {
            // What has not left the connection's buffer when the body fails is thrown away.
            sleep(PULSE).await;
            Err(io::Error::other(why))
        }))
    });
    let frames = stream::iter([Ok(first)]).chain(rest).chain(ending).map(|piece| Ok(Frame::data(piece?.into())));
    Ok(reply::with_body(StatusCode::OK, TEXT, StreamBody::new(frames).boxed_unsync()))
}

fn refusal(error: ShellError) -> Result<Reply, Failure> {
    match error {
        ShellError::Mistake(it) => {
            Ok(reply::json(StatusCode::BAD_REQUEST, &json!({ "error": it.message, "at": it.at })))
        }
        ShellError::Refusal(refusal) => Err(refusal.into()),
        ShellError::Rows(RowsError::Retryable(why)) => Err(Failure::unavailable(why)),
        ShellError::Rows(error) => Err(Failure::bad_request(error)),
    }
}
