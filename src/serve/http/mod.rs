//! The HTTP API: Saltern's own, and InfluxDB's. `routes.rs` lists every path.

mod admin;
mod alert;
mod checkpoint;
pub mod connection;
mod console;
mod explain;
mod influx;
mod read;
mod rejects;
pub mod reply;
mod routes;
mod running;
mod scrape;
mod search;
mod status;
mod tail;
mod write;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, StatusCode};
use tokio_util::sync::CancellationToken;

use super::access::Caller;
use super::listener::{Listener, Shutdown};
use super::metrics::Metrics;
use super::mqtt::Mqtt;
use crate::base::limits::MIB;
use crate::ingest::{Account, Ingest};
use crate::query::Parameters;
use crate::table::Database;
use connection::Call;
use reply::{Failure, Reply};

const FORM_BYTES: usize = MIB;

/// What the handlers share.
pub struct Api {
    ingest: Arc<Ingest>,
    account: Arc<Account>,
    metrics: Metrics,
    mqtt: Mqtt,
    /// Each one's URL.
    listeners: BTreeMap<&'static str, String>,
    started: Instant,
    /// Flushes and compactions that are asked for take turns, so that they never hold more than one thread.
    maintenance: tokio::sync::Mutex<()>,
    checkpoints: checkpoint::Checkpoints,
    queries: running::Queries,
}

impl Api {
    pub fn new(
        ingest: Arc<Ingest>,
        metrics: Metrics,
        mqtt: Mqtt,
        listeners: BTreeMap<&'static str, String>,
        query_timeout: Duration,
    ) -> Api {
        Api {
            queries: running::Queries::new(ingest.database.budget, query_timeout),
            account: ingest.account("http"),
            ingest,
            metrics,
            mqtt,
            listeners,
            started: Instant::now(),
            maintenance: Default::default(),
            checkpoints: Default::default(),
        }
    }

    fn database(&self) -> &Arc<Database> {
        &self.ingest.database
    }
}

/// One request, as a handler gets it.
struct Request {
    api: Arc<Api>,
    peer: SocketAddr,
    caller: Caller,
    route: &'static str,
    /// Cancelled when the daemon is asked to stop.
    stop: CancellationToken,
    http: hyper::Request<Incoming>,
}

impl Request {
    fn url_parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        parameters.add_encoded(self.http.uri().query().unwrap_or_default().as_bytes());
        parameters
    }

    /// The parameters in the URL, and those in the body, which if there is one must be a form.
    async fn parameters(&mut self) -> Result<Parameters, Failure> {
        let mut parameters = self.url_parameters();
        let form = Limited::new(self.http.body_mut(), FORM_BYTES).collect().await;
        let form = form.map_err(|error| Failure::bad_request(format!("cannot read the body: {error}")))?.to_bytes();
        if !form.is_empty() && header(self.http.headers(), CONTENT_TYPE).is_some_and(|kind| kind.contains("json")) {
            return Err(Failure::bad_request("give the parameters in the URL or as a form, not as JSON"));
        }
        parameters.add_encoded(&form);
        Ok(parameters)
    }
}

pub fn header(headers: &HeaderMap, name: impl hyper::header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Runs work that may wait for the disk on a thread that may block.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

pub fn serve(listener: Listener, api: Api, shutdown: &Shutdown) {
    let api = Arc::new(api);
    connection::serve(listener, shutdown, move |call| {
        let answer = answer(api.clone(), call);
        async { reply::with_common_headers(answer.await.unwrap_or_else(Failure::into_reply)) }
    });
}

async fn answer(api: Arc<Api>, Call { http, caller, peer, stop, .. }: Call) -> Result<Reply, Failure> {
    let route = routes::find(http.method(), http.uri().path())?;
    route.needs.map_or(Ok(()), |right| caller.require_on_all(right))?;
    (route.handler)(Request { api, peer, caller, route: route.path, stop, http }).await
}
