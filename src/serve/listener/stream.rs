//! A connection's bytes, with or without TLS, and the bounds on what a busy sender or a stalled reader may hold.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::protocol::Protocol;
use super::room::{Lease, Room, Rooms};
use crate::base::limits::{CROWDED_STALL_TIME, MIB, STALL_TIME};

/// What a byte that has been read may cost until it is queued: a buffer, and a batch with room to spare.
const BYTES_PER_BYTE_READ: usize = 3;
/// What a stalled reply may hold: the bytes queued, and the query that makes more.
const STALLED_BYTES: usize = MIB;

pub(super) type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// What is written must be flushed, as TLS holds it back. A write fails once the peer has taken nothing for too long.
pub struct Stream {
    socket: Socket,
    protocol: &'static Protocol,
    /// For the last read or, if the protocol keeps its buffer, for the largest.
    read_lease: Lease,
    stalled_room: Room,
    stall: Option<Box<Stall>>,
    read_count: Option<Arc<AtomicUsize>>,
}

/// A write that is waiting for the peer.
struct Stall {
    alarm: Pin<Box<Sleep>>,
    _lease: Option<Lease>,
}

impl Stream {
    pub(super) fn new(socket: Socket, protocol: &'static Protocol, rooms: &Rooms) -> Stream {
        let (read_lease, stalled_room) = (rooms.busy.empty_lease(), rooms.stalled.clone());
        Stream { socket, protocol, read_lease, stalled_room, stall: None, read_count: None }
    }

    /// Whether dropping it, or the death of the daemon, resets the connection instead of closing it.
    pub fn set_reset_on_drop(&self, resets: bool) -> io::Result<()> {
        self.tcp().set_linger(resets.then(Default::default))
    }

    fn tcp(&self) -> SockRef<'_> {
        SockRef::from(match &self.socket {
            Either::Left(plain) => plain,
            Either::Right(tls) => tls.get_ref().0,
        })
    }

    /// Adds the size of each read to `count`.
    pub fn count_reads(&mut self, count: Arc<AtomicUsize>) {
        self.read_count = Some(count);
    }

    fn limit_stall<T>(&mut self, context: &mut Context, written: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if written.is_ready() {
            self.stall = None;
            return written;
        }
        let stall = self.stall.get_or_insert_with(|| {
            let lease = self.stalled_room.lease(if self.protocol.has_buffers { STALLED_BYTES } else { 0 });
            let patience = if lease.is_some() { STALL_TIME } else { CROWDED_STALL_TIME };
            Box::new(Stall { alarm: Box::pin(sleep(patience)), _lease: lease })
        });
        ready!(stall.alarm.as_mut().poll(context));
        // Otherwise the kernel would hold what is unsent for minutes more.
        self.set_reset_on_drop(true)?;
        // A part of a message may be missing now, so nothing may follow it, and a reader must see the end too.
        self.tcp().shutdown(std::net::Shutdown::Both)?;
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the other end does not read")))
    }
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Stream { socket, protocol, read_lease, read_count, .. } = self.get_mut();
        let cost = |len: usize| len.saturating_sub(protocol.small_read_bytes) * BYTES_PER_BYTE_READ;
        let (kept, before) = (if protocol.has_buffers { read_lease.bytes() } else { 0 }, buffer.filled().len());
        let read = if read_lease.resize(cost(buffer.remaining()).max(kept)) {
            Pin::new(socket).poll_read(context, buffer)
        } else {
            let limit = protocol.small_read_bytes + kept / BYTES_PER_BYTE_READ;
            Pin::new(&mut socket.take(limit as u64)).poll_read(context, buffer)
        };
        let len = buffer.filled().len() - before;
        read_lease.resize(cost(len).max(kept));
        read_count.as_ref().inspect(|count| _ = count.fetch_add(len, Relaxed));
        // Many clients close without telling TLS. Each protocol knows by itself whether its last message is whole.
        read.map(|read| read.or_else(|it| if it.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(it) }))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(context, bytes);
        self.limit_stall(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write_vectored(context, pieces);
        self.limit_stall(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.socket).poll_flush(context);
        if flushed.is_ready() { flushed } else { self.limit_stall(context, flushed) }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let shut = Pin::new(&mut self.socket).poll_shutdown(context);
        self.limit_stall(context, shut)
    }
}
