//! The listeners' side of TLS: certificates that are read again when they change, and the names in clients' ones.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::RwLock;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::server::TlsStream;

use crate::base::limits::KIB;
use crate::base::tls::{certificates, private_key, provider, roots};

const RELOAD_PERIOD: Duration = Duration::from_secs(2);
/// What a connection may hold of bytes that are encrypted and not yet sent.
const UNSENT_BYTES: usize = 32 * KIB;

/// All are PEM files.
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// Whoever it has signed is the user of that name.
    pub client_ca: Option<PathBuf>,
}

pub struct Tls {
    files: TlsFiles,
    acceptor: RwLock<TlsAcceptor>,
}

impl TlsFiles {
    fn contents(&self) -> Vec<Option<Vec<u8>>> {
        [&self.certificate, &self.key].into_iter().chain(&self.client_ca).map(|path| std::fs::read(path).ok()).collect()
    }

    fn acceptor(&self) -> Result<TlsAcceptor> {
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca {
            None => builder.with_no_client_auth(),
            Some(path) => {
                let verifier = WebPkiClientVerifier::builder_with_provider(roots(Some(path))?.into(), provider());
                builder.with_client_cert_verifier(verifier.allow_unauthenticated().build()?)
            }
        };
        let config = builder.with_single_cert(certificates(&self.certificate)?, private_key(&self.key)?);
        let mismatch = || format!("cannot use {} with the key {}", self.certificate.display(), self.key.display());
        Ok(Arc::new(config.with_context(mismatch)?).into())
    }
}

impl Tls {
    /// Reads the files, and watches them from then on. Files that cannot be used leave the last good ones in force.
    pub fn start(files: TlsFiles) -> Result<Arc<Tls>> {
        let mut seen = files.contents();
        let tls = Arc::new(Tls { acceptor: files.acceptor()?.into(), files });
        let watched = tls.clone();
        std::thread::Builder::new().name("tls".into()).spawn(move || {
            loop {
                std::thread::sleep(RELOAD_PERIOD);
                if std::mem::replace(&mut seen, watched.files.contents()) != seen {
                    match watched.files.acceptor().map(|acceptor| *watched.acceptor.write() = acceptor) {
                        Ok(()) => tracing::info!("the renewed TLS files are in force"),
                        Err(error) => tracing::warn!("keeping the TLS certificate that is in force: {error:#}"),
                    }
                }
            }
        })?;
        Ok(tls)
    }

    pub(super) fn takes_client_certificates(&self) -> bool {
        self.files.client_ca.is_some()
    }

    /// Shakes hands. If the client has a certificate, its name comes too.
    pub(super) async fn accept(&self, socket: TcpStream) -> io::Result<(TlsStream<TcpStream>, Option<Arc<str>>)> {
        let acceptor = self.acceptor.read().clone();
        let mut stream = acceptor.accept(socket).await?;
        let session = stream.get_mut().1;
        session.set_buffer_limit(Some(UNSENT_BYTES));
        let certificate = session.peer_certificates().and_then(<[_]>::first);
        let name = certificate.map(|certificate| common_name(certificate).unwrap_or_default().into());
        Ok((stream, name))
    }
}

/// The subject's common name in an X.509 certificate, if it has exactly one (RFC 5280, 4.1).
fn common_name(certificate: &[u8]) -> Option<&str> {
    const VERSION: u8 = 0xa0;
    const COMMON_NAME: &[u8] = &[0x55, 4, 3];
    let signed = elements(elements(certificate).next()?.1).next()?.1;
    // Before it come the serial number, the algorithm, the issuer and the validity.
    let (_, subject) = elements(signed).filter(|&(tag, _)| tag != VERSION).nth(4)?;
    let mut names = elements(subject).flat_map(|(_, set)| elements(set)).filter_map(|(_, attribute)| {
        let mut parts = elements(attribute);
        parts.next().filter(|&(_, kind)| kind == COMMON_NAME).and(parts.next())
    });
    let (_, name) = names.next().filter(|_| names.next().is_none())?;
    str::from_utf8(name).ok()
}

/// The tag and the contents of each DER element in `bytes`.
fn elements(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (len, rest) = match *bytes {
            [_, len @ ..=0x7f, ref rest @ ..] | [_, 0x81, len, ref rest @ ..] => (len.into(), rest),
            [_, 0x82, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), rest),
            _ => return None,
        };
        let (contents, rest) = rest.split_at_checked(len.into())?;
        Some((std::mem::replace(&mut bytes, rest)[0], contents))
    })
}
