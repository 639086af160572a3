//! A client for a database's HTTP API.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use saltern::cli::Login;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body};

/// Keeps one connection alive for each thread that uses it at the same time.
pub struct Api {
    agent: Agent,
    url: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{status}: {body}")]
pub struct Refusal {
    pub status: StatusCode,
    pub body: String,
}

impl Api {
    pub fn new(url: &str, timeout: Duration, login: &Login) -> Result<Api> {
        let config = login.agent_settings(url)?.timeout_global(Some(timeout));
        Ok(Api { agent: config.build().into(), url: url.trim_end_matches('/').to_owned() })
    }

    pub fn with_own_connections(&self) -> Api {
        Api { agent: self.agent.config().clone().into(), url: self.url.clone() }
    }

    pub fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<String> {
        let url = format!("{}{path}", self.url);
        body_of(self.agent.get(&url).query_pairs(query.iter().copied()).call()).with_context(|| format!("GET {url}"))
    }

    pub fn post(&self, path: &str, body: &[u8]) -> Result<String> {
        let url = format!("{}{path}", self.url);
        body_of(self.agent.post(&url).send(body)).with_context(|| format!("POST {url}"))
    }
}

fn body_of(response: Result<Response<Body>, ureq::Error>) -> Result<String> {
    let mut response = response?;
    let (status, body) = (response.status(), response.body_mut().read_to_string()?);
    if !status.is_success() {
        bail!(Refusal { status, body: body.trim().chars().take(300).collect() });
    }
    Ok(body)
}

/// Tries until it succeeds, and gives the last failure once `patience` has run out.
pub fn retry<T>(patience: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < patience => thread::sleep(Duration::from_millis(20)),
            outcome => return outcome,
        }
    }
}
