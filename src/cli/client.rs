//! Talks to a running daemon.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Parameters = Vec<(&'static str, String)>;

#[derive(clap::Args)]
pub struct Client {
    /// The daemon's HTTP address
    #[arg(long, env = "SALTERN_URL", default_value = "http://127.0.0.1:8086")]
    url: String,
}

impl Client {
    /// The body of a successful reply, to be read as it arrives.
    pub fn get(&self, path: &str, parameters: &Parameters) -> Result<impl BufRead + use<>> {
        self.body(self.agent().get(self.address(path, parameters)).call())
    }

    pub fn get_json(&self, path: &str, parameters: &Parameters) -> Result<Value> {
        parse(self.get(path, parameters)?)
    }

    pub fn post(&self, path: &str, parameters: &Parameters) -> Result<Value> {
        parse(self.body(self.agent().post(self.address(path, parameters)).send_empty())?)
    }

    fn agent(&self) -> ureq::Agent {
        let config = ureq::Agent::config_builder().http_status_as_error(false).timeout_connect(Some(CONNECT_TIMEOUT));
        config.proxy(None).build().into()
    }

    fn address(&self, path: &str, parameters: &Parameters) -> String {
        let scheme = if self.url.contains("://") { "" } else { "http://" };
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        format!("{scheme}{}{path}?{query}", self.url.trim_end_matches('/'))
    }

    fn body(&self, reply: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Result<impl BufRead + use<>> {
        let reply =
            reply.map_err(|error| anyhow!("cannot reach {} ({error}); is `saltern serve` running there?", self.url))?;
        let (status, body) = (reply.status(), BufReader::with_capacity(1 << 16, reply.into_body().into_reader()));
        if status.is_success() {
            return Ok(body);
        }
        match parse(body).ok().as_ref().and_then(|reply| reply["error"].as_str()) {
            Some(error) => bail!("{error}"),
            None => bail!("{} answered {status}", self.url),
        }
    }
}

fn parse(body: impl BufRead) -> Result<Value> {
    serde_json::from_reader(body).context("cannot read the daemon's reply")
}
