//! A listening socket: TLS, the limit on connections, and the way in which all of a daemon's connections are ended.
//!
//! [`Listener::serve`] hands each connection over as a [`Stream`], which is plain or TLS, and a [`Visitor`], which has
//! its address and tells what it may do. A listener that speaks HTTP uses [`super::http::connection`] instead.

mod protocol;
mod room;
mod stream;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use protocol::Protocol;
pub use room::{Lease, Room, Rooms, Unfinished};
pub use stream::Stream;
pub use tls::{Tls, TlsFiles};

use super::access::{Gate, Grant, Users, Visitor};
use super::incidents::Incidents;
use super::read_buffer::read_with;
use crate::base::limits::{Budget, GREETING_TIME, KIB};

/// A whole fleet reconnects at once after an outage. The kernel may allow fewer.
const BACKLOG: u32 = 16_384;
/// The pause after a failed accept, which mostly means that no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// What TLS adds to a connection's memory.
const TLS_BYTES: usize = 12 * KIB;
/// After this much silence the kernel asks whether the peer is still there, so that a dead one gives up its place.
const PROBE_TIME: Duration = Duration::from_secs(600);
/// Beyond the limit, this many connections at once are told why, each within this time. Any more are reset.
const REFUSALS_AT_ONCE: usize = 32;
const REFUSAL_TIME: Duration = Duration::from_secs(2);

/// All listeners together leave a quarter of the process's file descriptors to the store, but no more than it can use.
static DESCRIPTORS: LazyLock<Room> = LazyLock::new(|| {
    let limit = rlimit::Resource::NOFILE.get_soft().map_or(1_024, |limit| limit.min(1 << 30) as usize);
    Room::new(limit - (limit / 4).min(8_192))
});

/// When `requested` is cancelled, each task finishes the work that it has begun, and the daemon waits for `tasks`.
#[derive(Clone, Default)]
pub struct Shutdown {
    pub requested: CancellationToken,
    pub tasks: TaskTracker,
}

/// What the daemon's options say of one listener.
pub struct Settings {
    pub users: Arc<Users>,
    pub grants: Vec<Grant>,
    pub host_names: Vec<String>,
    pub tls: Option<Arc<Tls>>,
    pub budget: Budget,
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    pub entrance: Arc<Entrance>,
}

/// What the connections of a listener share.
pub struct Entrance {
    pub gate: Arc<Gate>,
    pub rooms: Rooms,
    /// The connections that came when there were too many.
    pub(super) refused: Incidents,
    failed_handshakes: Incidents,
    protocol: &'static Protocol,
    tls: Option<Arc<Tls>>,
    most_connections: usize,
}

impl Listener {
    /// `name` is the listener's option.
    pub fn bind(name: &str, address: SocketAddr, settings: Settings) -> Result<Listener, String> {
        let (Settings { users, grants, host_names, tls, budget }, protocol) = (settings, Protocol::named(name)?);
        let on_loopback = address.ip().is_loopback();
        if grants.is_empty() && !on_loopback && !users.are_in_force() {
            return Err(format!(
                "--{name} {address} is open to other machines; say who may use it: add a user with `saltern user add \
                 NAME --admin '*' --data-dir DIR`, or give `--anonymous {name}` (anyone may write) or `--anonymous \
                 {name}=read+write`"
            ));
        }
        let has_sign_in = protocol.has_sign_in || tls.as_ref().is_some_and(|tls| tls.takes_client_certificates());
        if grants.is_empty() && users.are_in_force() && !has_sign_in {
            tracing::warn!("--{name} carries no passwords, so it lets nobody in: see --tls-client-ca and --anonymous");
        }
        let entrance = Arc::new(Entrance {
            gate: Arc::new(Gate::new(users, grants, on_loopback, host_names)),
            rooms: Rooms::new(budget),
            refused: Incidents::default(),
            failed_handshakes: Incidents::default(),
            most_connections: budget.connections()
                / (protocol.connection_bytes + tls.as_ref().map_or(0, |_| TLS_BYTES)),
            protocol,
            tls,
        });
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
            socket.set_reuseaddr(true)?;
            // Each connection inherits it.
            SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE_TIME))?;
            socket.bind(address)?;
            Ok(Listener { address: socket.local_addr()?, socket: socket.listen(BACKLOG)?, entrance })
        };
        bind().map_err(|error: io::Error| {
            format!("cannot listen on {address}: {error}; give --{name} another address, or off")
        })
    }

    /// Its address with a scheme, which says whether it has TLS.
    pub fn url(&self) -> String {
        format!("{}://{}", self.entrance.protocol.schemes[usize::from(self.entrance.tls.is_some())], self.address)
    }

    /// Gives each connection a task of its own, until shutdown.
    pub fn serve<F>(self, shutdown: &Shutdown, connection: impl Fn(Stream, Visitor) -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (Shutdown { requested, tasks }, connection) = (shutdown.clone(), Arc::new(connection));
        let (places, refusals) = (Room::new(self.entrance.most_connections), Room::new(REFUSALS_AT_ONCE));
        shutdown.tasks.spawn(async move {
            while let Some((socket, peer)) = requested.run_until_cancelled(self.accept()).await {
                let (entrance, connection, stop) = (self.entrance.clone(), connection.clone(), requested.clone());
                let Some(place) = places.lease(1).zip(DESCRIPTORS.lease(1)) else {
                    entrance.note_refusal(peer);
                    if let Some(turn) = refusals.lease(1) {
                        tasks.spawn(async move { (timeout(REFUSAL_TIME, entrance.refuse(socket, peer)).await, turn) });
                    }
                    continue;
                };
                tasks.spawn(async move {
                    let opening = Box::pin(stop.run_until_cancelled(entrance.open(socket, peer)));
                    if let Some(Some((stream, visitor))) = opening.await {
                        connection(stream, visitor).await;
                    }
                    drop(place);
                });
            }
        });
    }

    /// Until it is served, dropping the socket resets it: an orderly close would acknowledge lines.
    async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            match self.socket.accept().await {
                Ok((socket, peer)) => {
                    let _ = socket.set_zero_linger().and(socket.set_nodelay(true));
                    return (socket, peer);
                }
                Err(error) => {
                    tracing::warn!(%error, address = %self.address, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

impl Entrance {
    async fn open(&self, socket: TcpStream, peer: SocketAddr) -> Option<(Stream, Visitor)> {
        let (socket, certified) = match &self.tls {
            None => (Either::Left(socket), None),
            Some(tls) => {
                let shaken = timeout(GREETING_TIME, tls.accept(socket)).await.unwrap_or_else(|late| Err(late.into()));
                let note =
                    |error: &_| self.failed_handshakes.note(peer, format_args!("a TLS handshake failed: {error}"));
                let (socket, name) = shaken.inspect_err(note).ok()?;
                (Either::Right(Box::new(socket)), name)
            }
        };
        let stream = Stream::new(socket, self.protocol, &self.rooms);
        stream.set_reset_on_drop(self.protocol.acknowledges_by_closing).ok()?;
        Some((stream, Visitor::new(self.gate.clone(), peer, certified)))
    }

    fn note_refusal(&self, peer: SocketAddr) {
        let (name, most) = (self.protocol.name, self.most_connections);
        self.refused
            .note(peer, format_args!("--{name} is full: --memory allows {most} connections, ulimit -n maybe fewer"));
    }

    async fn refuse(&self, socket: TcpStream, peer: SocketAddr) -> Option<()> {
        let (mut stream, _) = self.open(socket, peer).await?;
        let reply = read_with(&mut stream, self.protocol.say_full).await.ok().filter(|reply| !reply.is_empty())?;
        stream.write_all(reply).await.and(stream.shutdown().await).ok()?;
        // To close with input unread would reset the connection, which can destroy the reply.
        while read_with(&mut stream, <[u8]>::len).await.ok()? > 0 {}
        Some(())
    }
}
