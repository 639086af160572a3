//! Talks to a running daemon.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Parameters = Vec<(&'static str, String)>;
type Sent = Result<ureq::http::Response<ureq::Body>, ureq::Error>;

#[derive(Clone, clap::Args)]
pub struct Client {
    /// The daemon's HTTP address
    #[arg(long, env = "SALTERN_URL", default_value = "http://127.0.0.1:8086", display_order = 100)]
    #[arg(hide_env_values = true)]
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
        parse(self.post_for_stream(path, parameters)?)
    }

    pub fn post_for_stream(&self, path: &str, parameters: &Parameters) -> Result<impl BufRead + use<>> {
        self.body(self.agent().post(self.address(path, parameters)).send_empty())
    }

    /// Posts a body. Returns the status, whatever it is, and the reply if that is JSON.
    pub fn send(&self, path: &str, parameters: &Parameters, body: &[u8]) -> Result<(u16, Value)> {
        let (status, reply) = self.reply(self.agent().post(self.address(path, parameters)).send(body))?;
        Ok((status.as_u16(), parse(reply).unwrap_or_default()))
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

    fn reply(&self, sent: Sent) -> Result<(ureq::http::StatusCode, impl BufRead + use<>)> {
        let reply =
            sent.map_err(|error| anyhow!("cannot reach {} ({error}); is `saltern serve` running there?", self.url))?;
        Ok((reply.status(), BufReader::with_capacity(1 << 16, reply.into_body().into_reader())))
    }

    fn body(&self, sent: Sent) -> Result<impl BufRead + use<>> {
        let (status, body) = self.reply(sent)?;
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
