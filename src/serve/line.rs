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
use super::listener::{Listener, Shutdown, Stream};
use super::read_buffer::read_with;
use crate::ingest::line::{Dialect, LineStream, Precision};
use crate::ingest::{BATCH_BYTES, Ingest, Intake};
use crate::table::Readings;

/// During shutdown, a connection is read until it has been quiet for this long.
const DRAIN_PAUSE: Duration = Duration::from_millis(200);

pub fn serve(listener: Listener, ingest: Arc<Ingest>, table: Arc<Readings>, shutdown: &Shutdown) {
    let (account, stop) = (ingest.account("tcp"), shutdown.requested.clone());
    listener.serve(shutdown, move |mut stream, visitor| {
        let (caller, peer, stop) = (visitor.caller(), visitor.peer, stop.clone());
        let intake = Intake::new(ingest.clone(), account.clone(), Some(peer));
        let lines = LineStream::new(table.clone(), Dialect { precision: Precision::Auto, framed: false });
        let allowed = caller.require(Right::Write, &table.store.name);
        async move {
            let served = async {
                allowed?;
                tokio::select! {
                    biased;
                    () = caller.revoked() => return Err("its right has been revoked".into()),
                    taken = take_lines(&mut stream, lines, intake, &stop) => taken?,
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
    stop: &CancellationToken,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (mut receipts, mut is_first) = (VecDeque::new(), true);
    let ending = loop {
        let mut take = |bytes: &[u8]| {
            if std::mem::take(&mut is_first) && is_http(bytes) {
                return Err("this port takes bare line protocol, not HTTP");
            }
            lines.feed(bytes, &mut intake);
            Ok((bytes.len(), intake.bytes()))
        };
        let mut read = tokio::select! {
            biased;
            read = read_with(stream, &mut take) => read,
            () = stop.cancelled().then(|()| tokio::time::sleep(DRAIN_PAUSE)) => break Err("shutting down".into()),
        };
        // While more has arrived already, it joins the batch: waking the commit thread costs as much as many lines.
        while let Ok(Ok((1.., ..BATCH_BYTES))) = read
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

/// A web page can have a browser post lines to any port, and a client can be given the wrong one.
fn is_http(first_bytes: &[u8]) -> bool {
    [&b"POST /"[..], b"PUT /", b"GET /", b"OPTIONS /"].iter().any(|start| first_bytes.starts_with(start))
}
