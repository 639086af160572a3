//! The body of a request, within the limits on slow senders and on what unfinished input may hold.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::Incoming;

use super::reply::Failure;
use crate::base::limits::{BODY_PAUSE_TIME, GREETING_TIME};
use crate::serve::listener::{Rooms, Unfinished};

/// `None` at its end.
pub async fn next_piece(body: &mut Incoming, unfinished: &Unfinished) -> Result<Option<Bytes>, Failure> {
    let frame = tokio::select! {
        biased;
        frame = tokio::time::timeout(BODY_PAUSE_TIME, body.frame()) => frame.ok(),
        () = unfinished.overdue() => None,
    };
    let frame = frame.ok_or_else(|| Failure::new(StatusCode::REQUEST_TIMEOUT, "the rest of the body did not come"))?;
    let frame = frame.transpose().map_err(|error| Failure::bad_request(format!("cannot read the body: {error}")))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

pub async fn whole(body: &mut Incoming, limit: usize, rooms: &Rooms) -> Result<Vec<u8>, Failure> {
    let (mut whole, mut unfinished) = (Vec::new(), Unfinished::new(rooms));
    while let Some(piece) = next_piece(body, &unfinished).await? {
        if whole.len() + piece.len() > limit {
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is more than {limit} bytes")));
        } else if !unfinished.hold(whole.len() + piece.len(), piece.len()) {
            return Err(Failure::unavailable(Unfinished::NO_ROOM));
        }
        whole.extend_from_slice(&piece);
    }
    Ok(whole)
}

/// Many clients read no reply until they have sent everything, and would see a refusal only as a broken connection.
pub async fn discard(body: &mut Incoming) {
    let _ = tokio::time::timeout(GREETING_TIME, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}
