//! Talks to a running daemon.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::Login;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub type Parameters = Vec<(&'static str, String)>;
type Sent = Result<ureq::http::Response<ureq::Body>, ureq::Error>;

#[derive(Clone, clap::Args)]
pub struct Client {
    /// The daemon's address, with http:// or https://
    #[arg(long, env = "SALTERN_URL", default_value = "http://127.0.0.1:8086", display_order = 100)]
    #[arg(hide_env_values = true)]
    url: String,
    #[command(flatten)]
    login: Login,
}

impl Client {
    /// The body of a successful reply, to be read as it arrives.
    pub fn get(&self, path: &str, parameters: &Parameters) -> Result<impl BufRead + use<>> {
        self.body(self.agent()?.get(self.address(path, parameters)).call())
    }

    pub fn get_json(&self, path: &str, parameters: &Parameters) -> Result<Value> {
        parse(self.get(path, parameters)?)
    }

    pub fn post(&self, path: &str, parameters: &Parameters) -> Result<Value> {
        parse(self.post_for_stream(path, parameters)?)
    }

    pub fn post_for_stream(&self, path: &str, parameters: &Parameters) -> Result<impl BufRead + use<>> {
        self.body(self.agent()?.post(self.address(path, parameters)).send_empty())
    }

    /// Posts a body, and fails unless that succeeds.
    pub fn post_body(&self, path: &str, body: &[u8]) -> Result<()> {
        // Otherwise a refusal of a large body would show only as a broken connection.
        let request = self.agent()?.post(self.address(path, &Vec::new())).header("Expect", "100-continue");
        self.body(request.send(body)).map(drop)
    }

    /// Posts a body. Returns the status, whatever it is, and the reply if that is JSON.
    pub fn send(&self, path: &str, parameters: &Parameters, body: &[u8]) -> Result<(u16, Value)> {
        let (status, reply) = self.exchange(path, parameters, body)?;
        Ok((status.as_u16(), parse(reply).unwrap_or_default()))
    }

    /// The same with any reply, to be read as it arrives.
    pub fn exchange(
        &self,
        path: &str,
        parameters: &Parameters,
        body: &[u8],
    ) -> Result<(ureq::http::StatusCode, impl BufRead + use<>)> {
        self.reply(self.agent()?.post(self.address(path, parameters)).send(body))
    }

    fn agent(&self) -> Result<ureq::Agent> {
        Ok(self.login.agent_settings(&self.url)?.timeout_connect(Some(CONNECT_TIMEOUT)).build().into())
    }

    /// Without any password in it.
    fn shown_url(&self) -> &str {
        self.url.rsplit_once('@').map_or(&self.url, |(_, address)| address)
    }

    fn address(&self, path: &str, parameters: &Parameters) -> String {
        let scheme = if self.url.contains("://") { "" } else { "http://" };
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        format!("{scheme}{}{path}?{query}", self.url.trim_end_matches('/'))
    }

    fn reply(&self, sent: Sent) -> Result<(ureq::http::StatusCode, impl BufRead + use<>)> {
        let reply = sent.map_err(|error| {
            let hint = match error.to_string() {
                text if text.contains("CaUsedAsEndEntity") => "the daemon's own certificate must have CA:FALSE",
                text if text.contains("certificate") => "see --ca-file",
                _ => "is `saltern serve` running there? If it has TLS, use https://",
            };
            anyhow!("cannot reach {} ({error}); {hint}", self.shown_url())
        })?;
        Ok((reply.status(), BufReader::with_capacity(1 << 16, reply.into_body().into_reader())))
    }

    fn body(&self, sent: Sent) -> Result<impl BufRead + use<>> {
        let (status, body) = self.reply(sent)?;
        if status.is_success() {
            return Ok(body);
        }
        match parse(body).ok().as_ref().and_then(|reply| reply["error"].as_str()) {
            Some(error) if status == 401 && self.login.token().is_none() => bail!("{error}; set SALTERN_TOKEN"),
            Some(error) => bail!("{error}"),
            None => bail!("{} answered {status}", self.shown_url()),
        }
    }
}

fn parse(body: impl BufRead) -> Result<Value> {
    serde_json::from_reader(body).context("cannot read the daemon's reply")
}
