//! One HTTP connection: its time limits, who is calling, and its end when they are revoked.
//!
//! [`serve`] is all that a listener which speaks HTTP needs. Its handler gets each request as a [`Call`], once pages from
//! other origins have been refused and the credentials have been read. It must still ask the call's `caller` for the
//! right that the request needs; a `Refusal` converts to a [`Failure`] of 401 or 403.

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN, WWW_AUTHENTICATE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::time::{Sleep, sleep};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::alert::Alert;
use super::header;
use super::reply::{Failure, Reply};
use crate::base::limits::{GREETING_TIME, HTTP_IDLE_TIME, KIB};
use crate::serve::access::{Caller, Credentials, Visitor};
use crate::serve::listener::{Lease, Listener, Shutdown, Stream};

/// A head that is longer and still unfinished needs a lease.
const FREE_HEAD_BYTES: usize = 16 * KIB;

pub struct Call {
    pub http: hyper::Request<Incoming>,
    pub caller: Caller,
    pub peer: SocketAddr,
    /// Cancelled when the daemon is asked to stop.
    pub stop: CancellationToken,
    pub(super) watch: Arc<Watch>,
}

/// Answers requests until shutdown.
pub fn serve<F>(listener: Listener, shutdown: &Shutdown, handler: impl Fn(Call) -> F + Clone + Send + Sync + 'static)
where
    F: Future<Output = Reply> + Send + 'static,
{
    let (stop, room) = (shutdown.requested.clone(), listener.entrance.rooms.unfinished.clone());
    listener.serve(shutdown, move |stream, visitor| {
        converse(stream, visitor, room.empty_lease(), stop.child_token(), handler.clone())
    });
}

async fn converse<F: Future<Output = Reply> + Send + 'static>(
    mut stream: Stream,
    visitor: Visitor,
    head_lease: Lease,
    stop: CancellationToken,
    handler: impl Fn(Call) -> F + Clone + Send + 'static,
) {
    let watch = Arc::new(Watch::new(head_lease));
    stream.count_reads(watch.head_bytes.clone());
    let service = service_fn(|http: hyper::Request<Incoming>| {
        let (visitor, watch, stop, handler) = (visitor.clone(), watch.clone(), stop.clone(), handler.clone());
        watch.start_request();
        async move {
            let (is_get, is_browser) = (http.method() == Method::GET, is_from_browser(http.headers()));
            let mut reply = match admit(&http, &visitor, is_browser).await {
                Ok(caller) => {
                    watch.follow(&caller);
                    handler(Call { http, caller, peer: visitor.peer, stop, watch: watch.clone() }).await
                }
                Err(failure) => failure.into_reply(),
            };
            if reply.status() == StatusCode::UNAUTHORIZED {
                // Some clients send a password only when challenged for it, but a browser would open a dialog.
                let challenge = if is_browser { "Bearer realm=\"saltern\"" } else { "Basic realm=\"saltern\"" };
                reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
            }
            watch.end_request(is_get);
            Ok::<_, Infallible>(reply)
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HTTP_IDLE_TIME).title_case_headers(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if stop.run_until_cancelled(watch.run(connection.as_mut())).await.is_none() {
        connection.as_mut().graceful_shutdown();
        watch.run(connection).await;
    }
}

async fn admit(http: &hyper::Request<Incoming>, visitor: &Visitor, is_browser: bool) -> Result<Caller, Failure> {
    let (headers, caller) = (http.headers(), sign_in(http, visitor).await);
    if is_browser {
        let checked =
            visitor.check_browser(header(headers, ORIGIN), header(headers, HOST).unwrap_or_default(), &caller);
        checked.map_err(|why| Failure::new(StatusCode::FORBIDDEN, why))?;
    }
    Ok(caller)
}

/// By `Authorization`, whose scheme is `Basic` or else taken for a token's, or by InfluxDB's parameters `u` and `p`.
async fn sign_in(http: &hyper::Request<Incoming>, visitor: &Visitor) -> Caller {
    if let Some(authorization) = http.headers().get(AUTHORIZATION).map(HeaderValue::as_bytes) {
        let (scheme, text) = split_at_first(b' ', authorization);
        if !scheme.eq_ignore_ascii_case(b"basic") {
            return visitor.sign_in(Credentials::Token(text.trim_ascii())).await;
        }
        let pair = BASE64_STANDARD.decode(text.trim_ascii()).unwrap_or_default();
        let (name, password) = split_at_first(b':', &pair);
        return visitor.sign_in(Credentials::Password { name, password }).await;
    }
    let query = http.uri().query().unwrap_or_default();
    let parameter = |start: &str| {
        let pair = query.split('&').find(|pair| pair.starts_with(start)).unwrap_or_default();
        form_urlencoded::parse(pair.as_bytes()).next().unwrap_or_default().1
    };
    let (name, password) = (parameter("u="), parameter("p="));
    visitor.sign_in(Credentials::Password { name: name.as_bytes(), password: password.as_bytes() }).await
}

fn split_at_first(separator: u8, bytes: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(separator, bytes).map_or((bytes, &[]), |at| (&bytes[..at], &bytes[at + 1..]))
}

/// Node's `fetch` sends `Sec-Fetch-Mode` too, but only browsers send `Sec-Fetch-Site`.
pub fn is_from_browser(headers: &HeaderMap) -> bool {
    headers.contains_key(ORIGIN)
        || headers.contains_key("sec-fetch-site")
        || header(headers, "user-agent").is_some_and(|agent| agent.starts_with("Mozilla/"))
}

/// Ends a connection whose last caller is revoked, or whose next head is too slow or finds no room.
pub(super) struct Watch {
    alert: Alert,
    /// What has been read since the last request was answered.
    head_bytes: Arc<AtomicUsize>,
    state: Mutex<State>,
}

struct State {
    is_answering: bool,
    caller: Option<(Caller, Pin<Box<WaitForCancellationFutureOwned>>)>,
    head_alarm: Option<Pin<Box<Sleep>>>,
    head_lease: Lease,
}

impl Watch {
    fn new(head_lease: Lease) -> Watch {
        let state = State { is_answering: false, caller: None, head_alarm: alarm(GREETING_TIME), head_lease };
        Watch { alert: Alert::default(), head_bytes: Arc::default(), state: state.into() }
    }

    fn start_request(&self) {
        let mut state = self.state.lock();
        (state.is_answering, state.head_alarm) = (true, None);
        state.head_lease.resize(0);
    }

    fn follow(&self, caller: &Caller) {
        let mut state = self.state.lock();
        if !state.caller.as_ref().is_some_and(|(last, _)| last.is_same(caller)) {
            state.caller = Some((caller.clone(), Box::pin(caller.revoked())));
        }
    }

    /// Lets a request that may revoke its own caller be answered.
    pub(super) fn spare(&self) {
        self.state.lock().caller = None;
    }

    fn end_request(&self, is_get: bool) {
        let mut state = self.state.lock();
        state.is_answering = false;
        self.head_bytes.store(0, Relaxed);
        // A stranger may not hold a place for as long as a client that is idle.
        if state.caller.as_ref().is_some_and(|(caller, _)| caller.is_stranger()) {
            state.head_alarm = alarm(GREETING_TIME);
        }
        if is_get {
            self.alert.note_answer();
        }
    }

    async fn run(&self, mut connection: Pin<&mut impl Future>) {
        let watched = poll_fn(|context| {
            // Before, so that nothing more is served to a revoked caller; after, to be woken for a new one.
            let is_over = self.must_end(context) || connection.as_mut().poll(context).is_ready();
            if is_over || self.must_end(context) { Poll::Ready(()) } else { Poll::Pending }
        });
        self.alert.run(watched).await;
    }

    fn must_end(&self, context: &mut Context) -> bool {
        let State { is_answering, caller, head_alarm, head_lease } = &mut *self.state.lock();
        let head_bytes = if *is_answering { 0 } else { self.head_bytes.load(Relaxed) };
        if head_bytes > 0 && head_alarm.is_none() {
            *head_alarm = alarm(GREETING_TIME);
        }
        // A buffer that grows by doubling may be twice as large as what it holds.
        !head_lease.resize(2 * head_bytes.saturating_sub(FREE_HEAD_BYTES))
            || head_alarm.as_mut().is_some_and(|alarm| alarm.as_mut().poll(context).is_ready())
            || caller.as_mut().is_some_and(|(_, revoked)| revoked.as_mut().poll(context).is_ready())
    }
}

fn alarm(after: Duration) -> Option<Pin<Box<Sleep>>> {
    Some(Box::pin(sleep(after)))
}
