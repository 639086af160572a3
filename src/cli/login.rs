//! How a client proves who it is to a daemon, and whom it trusts to be one.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ureq::config::ConfigBuilder;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderValue, Request};
use ureq::middleware::MiddlewareNext;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, SendBody};

use crate::base::tls;

#[derive(Clone, Default, clap::Args)]
pub struct Login {
    /// A user's token, or NAME:PASSWORD; other users of this machine can see an option, but not the variable
    #[arg(long, env = "SALTERN_TOKEN", hide_env_values = true, allow_hyphen_values = true, display_order = 101)]
    token: Option<String>,
    /// A PEM file with the authority that signed the daemon's certificate [default: the system's]
    #[arg(long, env = "SALTERN_CA_FILE", value_name = "FILE", display_order = 102)]
    ca_file: Option<PathBuf>,
}

impl std::fmt::Debug for Login {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Login").field("ca_file", &self.ca_file).finish_non_exhaustive()
    }
}

impl Login {
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref().map(str::trim).filter(|token| !token.is_empty())
    }

    /// The settings of an agent for the daemon at `url`. It uses no proxy, and takes any status for an answer.
    pub fn agent_settings(&self, url: &str) -> Result<ConfigBuilder<AgentScope>> {
        let mut settings = Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        if url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:")) {
            let trusted = tls::trusted(self.ca_file.as_deref())?;
            let roots = RootCerts::from(trusted.iter().map(|root| Certificate::from_der(root).to_owned()));
            let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(tls::provider()).root_certs(roots);
            settings = settings.tls_config(tls.build());
        }
        let Some(token) = self.token() else { return Ok(settings) };
        let header = HeaderValue::from_bytes(format!("Token {token}").as_bytes());
        let header = header.ok().context("the token has a control character in it")?;
        Ok(settings.middleware(move |mut request: Request<SendBody>, next: MiddlewareNext| {
            request.headers_mut().insert(AUTHORIZATION, header.clone());
            next.handle(request)
        }))
    }
}
