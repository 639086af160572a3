//! TLS towards a broker.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;

use crate::base::tls::{certificates, private_key, provider, roots};

/// All are PEM files.
#[derive(Default)]
pub struct Tls {
    /// In place of the system's roots.
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl Tls {
    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<TlsConnector> {
        let roots = roots(self.ca_file.as_deref())?;
        ensure!(!roots.is_empty(), "there is no root certificate to trust: name one with ?ca-file=");
        let builder = ClientConfig::builder_with_provider(provider());
        let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots);
        let config = match (&self.cert_file, &self.key_file) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => builder
                .with_client_auth_cert(certificates(certificate)?, private_key(key)?)
                .context("cannot use cert-file")?,
            _ => bail!("cert-file and key-file go together"),
        };
        Ok(Arc::new(config).into())
    }
}
