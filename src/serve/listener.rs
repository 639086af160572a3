//! A listening socket, and the way in which all of a daemon's connections are ended.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::access::Rights;

/// A whole fleet reconnects at once after an outage. The kernel may allow fewer.
const BACKLOG: u32 = 16_384;
/// The pause after a failed accept, which mostly means that no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// When `requested` is cancelled, each task finishes the work that it has begun, and the daemon waits for `tasks`.
#[derive(Clone, Default)]
pub struct Shutdown {
    pub requested: CancellationToken,
    pub tasks: TaskTracker,
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    /// What the user has allowed those who connect. Without a grant, the listener is on loopback.
    grant: Option<Rights>,
}

impl Listener {
    /// `name` is the listener's option, for messages.
    pub fn bind(name: &str, address: SocketAddr, grant: Option<Rights>) -> Result<Listener, String> {
        if grant.is_none() && !address.ip().is_loopback() {
            return Err(format!(
                "--{name} {address} is open to other machines; say who may use it, as in `--anonymous {name}` \
                 (anyone may write) or `--anonymous {name}=read+write`"
            ));
        }
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Ok(Listener { address: socket.local_addr()?, socket: socket.listen(BACKLOG)?, grant })
        };
        bind().map_err(|error: io::Error| {
            format!("cannot listen on {address}: {error}; give --{name} another address, or off")
        })
    }

    pub fn rights(&self) -> Rights {
        self.grant.unwrap_or(Rights::ALL)
    }

    /// Whether its rights come only from being on loopback.
    pub fn trusts_loopback(&self) -> bool {
        self.grant.is_none()
    }

    /// Gives each connection a task of its own, until shutdown.
    pub fn serve<F>(self, shutdown: &Shutdown, connection: impl Fn(TcpStream, SocketAddr) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let Shutdown { requested, tasks } = shutdown.clone();
        shutdown.tasks.spawn(async move {
            while let Some(accepted) = requested.run_until_cancelled(self.socket.accept()).await {
                match accepted {
                    Ok((stream, peer)) => {
                        let _ = stream.set_nodelay(true);
                        tasks.spawn(connection(stream, peer));
                    }
                    Err(error) => {
                        tracing::warn!(%error, address = %self.address, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        });
    }
}
