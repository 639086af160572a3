//! The HTTP API: Saltern's own, and InfluxDB's. `routes.rs` lists every path.

mod admin;
mod alert;
pub mod body;
mod checkpoint;
pub mod connection;
mod console;
mod explain;
mod influx;
mod read;
mod rejects;
pub mod reply;
mod routes;
pub mod running;
mod scrape;
mod search;
mod shell;
mod status;
mod tail;
mod users;
mod watch;
mod write;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, EXPECT};
use hyper::{HeaderMap, StatusCode};
use tokio_util::sync::CancellationToken;

use super::access::{Caller, Right};
use super::listener::{Entrance, Listener, Shutdown};
use super::metrics::Metrics;
use super::mqtt::Mqtt;
use crate::base::limits::FORM_BYTES;
use crate::ingest::{Account, Ingest};
use crate::query::Parameters;
use crate::table::{DEFAULT_TABLE, Database};
use connection::Call;
use reply::{Failure, Reply};
use routes::Extent;
use watch::Watch;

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
    uploads: tokio::sync::Semaphore,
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
            uploads: tokio::sync::Semaphore::new(ingest.database.budget.uploads_at_once()),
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
    entrance: Arc<Entrance>,
    watch: Arc<Watch>,
    http: hyper::Request<Incoming>,
}

impl Request {
    fn url_parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        parameters.add_encoded(self.http.uri().query().unwrap_or_default().as_bytes());
        // These are credentials, which have been read.
        for name in ["u", "p"] {
            if parameters.has(name) {
                let _ = parameters.take_all(name, |_| Ok(()));
            }
        }
        parameters
    }

    async fn body(&mut self, limit: usize) -> Result<Vec<u8>, Failure> {
        body::whole(self.http.body_mut(), limit, &self.entrance.rooms).await
    }

    /// Requires a right on the table that `parameters` name.
    fn require_on_table(&self, right: Right, parameters: impl FnOnce() -> Parameters) -> Result<(), Failure> {
        if self.caller.may_on_all(right) {
            return Ok(());
        }
        let name = parameters().take_text("table")?.unwrap_or_else(|| DEFAULT_TABLE.into());
        self.caller.require(right, &name)?;
        // A query would say so too, but with a list of all the tables that there are.
        let found = self.api.database().table(&name);
        found.map(drop).ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, format!("there is no table {name:?}")))
    }

    /// The parameters in the URL, and those in the body, which if there is one must be a form.
    async fn parameters(&mut self) -> Result<Parameters, Failure> {
        let mut parameters = self.url_parameters();
        let form = self.body(FORM_BYTES).await?;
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

async fn answer(api: Arc<Api>, Call { http, caller, peer, stop, entrance, watch }: Call) -> Result<Reply, Failure> {
    let route = routes::find(http.method(), http.uri().path())?;
    let mut request = Request { api, peer, caller, route: route.path, stop, entrance, watch, http };
    let allowed = route.needs.map_or(Ok(()), |right| match route.extent {
        Extent::AllTables => Ok(request.caller.require_on_all(right)?),
        Extent::NamedTable => request.require_on_table(right, || request.url_parameters()),
        Extent::OwnTables => Ok(request.caller.require_on_some(right)?),
    });
    if allowed.is_err() && !request.http.headers().contains_key(EXPECT) {
        body::discard(request.http.body_mut()).await;
    }
    allowed?;
    (route.handler)(request).await
}
