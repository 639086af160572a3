//! The stream of readings as they arrive.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CACHE_CONTROL, HeaderValue};
use tokio::time::{Instant, timeout_at};

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::query::Tail;

/// A comment this often keeps proxies from closing a quiet stream, and shows when its client has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub async fn follow(request: Request) -> Result<Reply, Failure> {
    let mut parameters = request.url_parameters();
    let tail = Tail::take(&mut parameters, request.api.database())?;
    parameters.finish()?;
    let events = stream::iter([b": following\n\n".to_vec()]).chain(stream::unfold(tail, next_events));
    let frames = events.take_until(request.stop.cancelled_owned()).map(|chunk| Ok(Frame::data(chunk.into())));
    let mut reply = reply::with_body(StatusCode::OK, "text/event-stream", StreamBody::new(frames).boxed_unsync());
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    Ok(reply)
}

async fn next_events(mut tail: Tail) -> Option<(Vec<u8>, Tail)> {
    let deadline = Instant::now() + KEEP_ALIVE;
    while Instant::now() < deadline {
        let chunk;
        (chunk, tail) = blocking(move || (tail.next_chunk(), tail)).await.ok()?;
        match chunk {
            Some(events) if !events.is_empty() => return Some((events, tail)),
            Some(_) => {}
            None => drop(timeout_at(deadline, tail.wait()).await),
        }
    }
    (!tail.is_over()).then(|| (b":\n\n".to_vec(), tail))
}
