//! The HTTP API: Saltern's own, and InfluxDB's. `routes.rs` lists every path.

mod admin;
mod alert;
mod checkpoint;
mod influx;
mod read;
mod rejects;
mod reply;
mod routes;
mod status;
mod tail;
mod write;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HOST, ORIGIN};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio_util::sync::CancellationToken;

use super::access::{Right, Rights, check_origin};
use super::listener::{Listener, Shutdown};
use super::metrics::Metrics;
use super::mqtt::Mqtt;
use crate::base::limits::MIB;
use crate::ingest::{Account, Ingest};
use crate::query::Parameters;
use crate::table::Database;
use alert::Alert;
use reply::{Failure, Reply};

/// How long a connection may be idle, or take over a request's headers.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const FORM_BYTES: usize = MIB;

/// What the handlers share.
pub struct Api {
    ingest: Arc<Ingest>,
    account: Arc<Account>,
    metrics: Metrics,
    mqtt: Mqtt,
    started: Instant,
    /// Flushes and compactions that are asked for take turns, so that they never hold more than one thread.
    maintenance: tokio::sync::Mutex<()>,
    checkpoints: checkpoint::Checkpoints,
}

impl Api {
    pub fn new(ingest: Arc<Ingest>, metrics: Metrics, mqtt: Mqtt) -> Api {
        Api {
            account: ingest.account("http"),
            ingest,
            metrics,
            mqtt,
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
    rights: Rights,
    route: &'static str,
    /// Cancelled when the daemon is asked to stop.
    stop: CancellationToken,
    http: hyper::Request<Incoming>,
}

impl Request {
    fn require(&self, right: Right) -> Result<(), Failure> {
        let why = || format!("this listener does not allow anyone to {}; see --anonymous", right.name());
        if self.rights.allow(right) { Ok(()) } else { Err(Failure::new(StatusCode::FORBIDDEN, why())) }
    }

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

fn header(headers: &HeaderMap, name: impl hyper::header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Node's `fetch` sends `Sec-Fetch-Mode` too, but only browsers send `Sec-Fetch-Site`.
fn is_from_browser(headers: &HeaderMap) -> bool {
    headers.contains_key(ORIGIN)
        || headers.contains_key("sec-fetch-site")
        || header(headers, "user-agent").is_some_and(|agent| agent.starts_with("Mozilla/"))
}

/// Runs work that may wait for the disk on a thread that may block.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

pub fn serve(listener: Listener, api: Api, shutdown: &Shutdown) {
    let (api, stop) = (Arc::new(api), shutdown.requested.clone());
    let (rights, trusts_loopback) = (listener.rights(), listener.trusts_loopback());
    listener.serve(shutdown, move |stream, peer| {
        let (api, stopping, stop) = (api.clone(), stop.child_token(), stop.clone());
        let alert = Arc::new(Alert::default());
        let answers = alert.clone();
        let service = service_fn(move |http: hyper::Request<Incoming>| {
            let alert = (http.method() == Method::GET).then(|| answers.clone());
            let request = Request { api: api.clone(), peer, rights, route: "", stop: stopping.clone(), http };
            async move {
                let reply = answer(request, trusts_loopback).await.unwrap_or_else(Failure::into_reply);
                alert.inspect(|alert| alert.note_answer());
                Ok::<_, Infallible>(reply::with_common_headers(reply))
            }
        });
        async move {
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).title_case_headers(true);
            let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
            if stop.run_until_cancelled(alert.run(connection.as_mut())).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    });
}

async fn answer(request: Request, trusts_loopback: bool) -> Result<Reply, Failure> {
    let headers = request.http.headers();
    let (origin, host) = (header(headers, ORIGIN), header(headers, HOST).unwrap_or_default());
    check_origin(origin, host, is_from_browser(headers), trusts_loopback)
        .map_err(|why| Failure::new(StatusCode::FORBIDDEN, why))?;
    let route = routes::find(request.http.method(), request.http.uri().path())?;
    route.needs.map_or(Ok(()), |right| request.require(right))?;
    (route.handler)(Request { route: route.path, ..request }).await
}
