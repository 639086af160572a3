//! HBase's Thrift 1 API: the binary or the compact protocol, buffered or framed, told apart by each message's first bytes.

mod call;
mod inbox;
mod methods;
mod reply;
mod service;
mod walk;
mod wire;

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::access::Caller;
use super::listener::{Listener, Room, Shutdown, Stream};
use super::read_buffer::read_with;
use crate::base::limits::{GREETING_TIME, MIB, Pace};
use crate::ingest::Ingest;
use inbox::Inbox;
use service::Service;

/// A page of a scan is about half of this. The stream itself bounds how long such a reply may wait.
const LARGE_REPLY_BYTES: usize = 2 * MIB;

pub fn serve(listener: Listener, ingest: &Arc<Ingest>, query_timeout: Duration, shutdown: &Shutdown) {
    let (most_bytes, rooms) = (ingest.database.budget.rows(), listener.entrance.rooms.clone());
    let (service, stop) =
        (Arc::new(Service::new(ingest.rows(query_timeout), listener.address, most_bytes)), shutdown.requested.clone());
    listener.serve(shutdown, move |mut stream, visitor| {
        // A token of its own, so that connections do not share a lock each time that they wait.
        let (service, stop) = (service.clone(), stop.child_token());
        let (inbox, stalled) = (Inbox::new(rooms.unfinished.empty_lease(), most_bytes), rooms.stalled.clone());
        async move {
            let caller = visitor.caller();
            let conversation = tokio::select! {
                biased;
                () = caller.revoked() => Ok(()),
                // A stranger is told why its calls fail, but cannot keep a place.
                () = sleep(GREETING_TIME), if caller.is_stranger() => Ok(()),
                conversation = converse(&mut stream, &caller, &service, inbox, &stalled, &stop) => conversation,
            };
            if let Err(error) = conversation {
                tracing::debug!(peer = %visitor.peer, %error, "closing a Thrift connection");
            }
        }
    });
}

/// Answers one call after another, until the client or the daemon has had enough.
async fn converse(
    stream: &mut Stream,
    caller: &Caller,
    service: &Service,
    mut inbox: Inbox,
    stalled: &Room,
    stop: &CancellationToken,
) -> io::Result<()> {
    let (mut stopped, mut pace) = (pin!(stop.cancelled()), None);
    loop {
        while let Some(message) = inbox.next().map_err(io::Error::other)? {
            let reply = service.answer(caller, &message).await;
            inbox.finish_message();
            pace = None;
            send(stream, &reply, stalled).await?;
        }
        pace = pace.or_else(|| inbox.is_large().then(|| Pace::new(Instant::now())));
        let read = read_with(stream, |bytes| inbox.add(bytes));
        let read = async {
            let Some(pace) = &mut pace else { return read.await };
            timeout_at(pace.due().into(), read).await?.inspect(|&len| pace.note(len, Instant::now()))
        };
        tokio::select! {
            biased;
            () = &mut stopped => return Ok(()),
            bytes = read => if bytes? == 0 { return Ok(()) },
        }
    }
}

/// A large reply for which there is no room must be taken quickly.
async fn send(stream: &mut Stream, reply: &[u8], stalled: &Room) -> io::Result<()> {
    let lease = (reply.len() > LARGE_REPLY_BYTES).then(|| stalled.lease(reply.len()));
    let sent = async {
        stream.write_all(reply).await?;
        stream.flush().await
    };
    if let Some(None) = lease { timeout(GREETING_TIME, sent).await? } else { sent.await }
}
