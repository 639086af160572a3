//! HBase's Thrift 1 API: the binary or the compact protocol, buffered or framed, told apart by each message's first bytes.

mod call;
mod inbox;
mod methods;
mod reply;
mod service;
mod wire;

use std::io;
use std::pin::pin;
use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::access::Visitor;
use super::listener::{Listener, Shutdown, Stream};
use super::read_buffer::read_with;
use crate::base::limits::STALL_TIME;
use crate::ingest::Ingest;
use inbox::Inbox;
use service::Service;

pub fn serve(listener: Listener, ingest: &Arc<Ingest>, shutdown: &Shutdown) {
    let (most_bytes, room) = (ingest.database.budget.rows(), listener.entrance.rooms.unfinished.clone());
    let (service, stop) =
        (Arc::new(Service::new(ingest.rows(), listener.address, most_bytes)), shutdown.requested.clone());
    listener.serve(shutdown, move |mut stream, visitor| {
        // A token of its own, so that connections do not share a lock each time that they wait.
        let (service, stop, inbox) = (service.clone(), stop.child_token(), Inbox::new(room.empty_lease(), most_bytes));
        async move {
            if let Err(error) = converse(&mut stream, &visitor, &service, inbox, &stop).await {
                tracing::debug!(peer = %visitor.peer, %error, "closing a Thrift connection");
            }
        }
    });
}

/// Answers one call after another, until the client or the daemon has had enough.
async fn converse(
    stream: &mut Stream,
    visitor: &Visitor,
    service: &Service,
    mut inbox: Inbox,
    stop: &CancellationToken,
) -> io::Result<()> {
    let mut stopped = pin!(stop.cancelled());
    loop {
        while let Some(message) = inbox.next().map_err(io::Error::other)? {
            let reply = service.answer(&visitor.caller(), &message).await;
            inbox.finish_message();
            stream.write_all(&reply).await?;
            stream.flush().await?;
        }
        let is_large = inbox.is_large();
        let read = read_with(stream, |bytes| inbox.add(bytes));
        let read = async { if is_large { timeout(STALL_TIME, read).await? } else { read.await } };
        tokio::select! {
            biased;
            () = &mut stopped => return Ok(()),
            bytes = read => if bytes? == 0 { return Ok(()) },
        }
    }
}
