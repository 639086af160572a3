//! What every use of TLS shares: the ciphers, PEM files, and whom to trust.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build than aws-lc")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    let certificates: Vec<_> = certificates.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!certificates.is_empty(), "{} holds no certificate in PEM form", path.display());
    Ok(certificates)
}

/// The parser's own error is left out, since it may quote the key.
pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let key = PrivateKeyDer::from_pem_slice(&pem).ok();
    key.with_context(|| format!("cannot read {}: it holds no unencrypted private key in PEM form", path.display()))
}

/// The certificates in a file, or else the system's.
pub fn trusted(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    ca_file.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates)
}

pub fn roots(ca_file: Option<&Path>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted(ca_file)?);
    Ok(roots)
}
