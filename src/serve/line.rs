//! Line protocol over TCP.
//!
//! There are no replies, so the way in which the connection ends is the only acknowledgement: an orderly close means
//! that everything is durable and readable, and anything else is a reset.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::access::Right;
use super::incidents::Incidents;
use super::listener::{Listener, Rooms, Shutdown, Stream, Unfinished};
use super::read_buffer::read_with;
use crate::ingest::line::{Dialect, LineStream, Precision};
use crate::ingest::{BATCH_BYTES, Ingest, Intake};
use crate::table::Destination;

/// During shutdown, a connection is read until it has been quiet for this long.
const DRAIN_PAUSE: Duration = Duration::from_millis(200);
/// How HTTP and TLS start. A web page can have a browser send lines to any port, and a client can get the wrong one.
const OTHER_PROTOCOLS: [&[u8]; 8] =
    [b"GET /", b"HEAD /", b"POST /", b"PUT /", b"PATCH /", b"DELETE /", b"OPTIONS /", b"\x16\x03"];
const OPENING_BYTES: usize = 9;

pub fn serve(listener: Listener, ingest: Arc<Ingest>, table: Destination, shutdown: &Shutdown) {
    let (account, stop, entrance) = (ingest.account("tcp"), shutdown.requested.clone(), listener.entrance.clone());
    let refusals = Incidents::default();
    listener.serve(shutdown, move |mut stream, visitor| {
        let (caller, peer, stop, entrance) = (visitor.caller(), visitor.peer, stop.clone(), entrance.clone());
        let intake = Intake::new(ingest.clone(), account.clone(), Some(peer));
        let lines = LineStream::new(table.clone(), Dialect { precision: Precision::Auto, framed: false });
        let allowed = caller.require(Right::Write, table.name());
        // The sender sees only a reset, so the reason is logged.
        if let Err(why) = &allowed {
            refusals.note(peer, format_args!("line protocol over TCP is refused: {why}; see --anonymous"));
        }
        async move {
            let served = async {
                allowed?;
                tokio::select! {
                    biased;
                    () = caller.revoked() => return Err("its right has been revoked".into()),
                    taken = take_lines(&mut stream, lines, intake, &entrance.rooms, &stop) => taken?,
                }
                stream.set_reset_on_drop(false)?;
                Ok::<_, Box<dyn Error + Send + Sync>>(stream.shutdown().await?)
            };
            if let Err(error) = served.await {
                tracing::debug!(%peer, %error, "resetting a line protocol connection");
            }
        }
    });
}

async fn take_lines(
    stream: &mut Stream,
    mut lines: LineStream,
    mut intake: Intake,
    rooms: &Rooms,
    stop: &CancellationToken,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (mut receipts, mut opening, mut unfinished) = (VecDeque::new(), Vec::new(), Unfinished::new(rooms));
    let ending = loop {
        let mut arrived = 0;
        let mut take = |bytes: &[u8]| {
            if opening.len() < OPENING_BYTES {
                opening.extend(bytes.iter().take(OPENING_BYTES - opening.len()));
                if OTHER_PROTOCOLS.iter().any(|start| opening.starts_with(start)) {
                    return Err("this port takes line protocol, not HTTP");
                }
            }
            arrived += bytes.len();
            lines.feed(bytes, &mut intake);
            Ok((bytes.len(), intake.bytes()))
        };
        let mut read = tokio::select! {
            biased;
            read = read_with(stream, &mut take) => read,
            () = stop.cancelled().then(|()| tokio::time::sleep(DRAIN_PAUSE)) => break Err("shutting down".into()),
            () = unfinished.overdue() => break Err("the rest of a long line did not come".into()),
        };
        // While more has arrived already, it joins the batch: waking the commit thread costs as much as many lines.
        let room_to_join = rooms.busy.lease(2 * BATCH_BYTES);
        while let Ok(Ok((1.., ..BATCH_BYTES))) = read
            && room_to_join.is_some()
            && let Some(next) = read_with(stream, &mut take).now_or_never()
        {
            read = next;
        }
        match read {
            Ok(Ok((0, _))) => break Ok(()),
            Ok(Ok(_)) => receipts.push_back(intake.submit(false).await),
            Ok(Err(reason)) => break Err(reason.into()),
            Err(error) => break Err(error.into()),
        }
        if !unfinished.hold(lines.held_bytes(), arrived) {
            break Err(Unfinished::NO_ROOM.into());
        }
        while let Some(outcome) = receipts.front_mut().and_then(FutureExt::now_or_never) {
            receipts.pop_front();
            outcome?;
        }
    };
    lines.finish(&mut intake);
    receipts.push_back(intake.submit(true).await);
    for receipt in receipts {
        receipt.await?;
    }
    ending
}
