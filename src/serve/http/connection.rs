//! One HTTP connection: its time limits, who is calling, and its end when they are revoked.
//!
//! [`serve`] is all that a listener which speaks HTTP needs. Its handler gets each request as a [`Call`], once pages from
//! other origins have been refused and the credentials have been read. It must still ask the call's `caller` for the
//! right that the request needs; a `Refusal` converts to a [`Failure`] of 401 or 403.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN, WWW_AUTHENTICATE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio_util::sync::CancellationToken;

use super::header;
use super::reply::{Failure, Reply};
use super::watch::Watch;
use crate::base::limits::HTTP_IDLE_TIME;
use crate::serve::access::{Caller, Credentials, Visitor};
use crate::serve::listener::{Entrance, Listener, Shutdown, Stream};

pub struct Call {
    pub http: hyper::Request<Incoming>,
    pub caller: Caller,
    pub peer: SocketAddr,
    /// Cancelled when the daemon is asked to stop.
    pub stop: CancellationToken,
    pub entrance: Arc<Entrance>,
    pub(super) watch: Arc<Watch>,
}

/// Answers requests until shutdown.
pub fn serve<F>(listener: Listener, shutdown: &Shutdown, handler: impl Fn(Call) -> F + Clone + Send + Sync + 'static)
where
    F: Future<Output = Reply> + Send + 'static,
{
    let (stop, entrance) = (shutdown.requested.clone(), listener.entrance.clone());
    listener.serve(shutdown, move |stream, visitor| {
        converse(stream, visitor, entrance.clone(), stop.child_token(), handler.clone())
    });
}

async fn converse<F: Future<Output = Reply> + Send + 'static>(
    mut stream: Stream,
    visitor: Visitor,
    entrance: Arc<Entrance>,
    stop: CancellationToken,
    handler: impl Fn(Call) -> F + Clone + Send + 'static,
) {
    let watch = Arc::new(Watch::new(entrance.rooms.unfinished.empty_lease()));
    stream.count_reads(watch.head_bytes.clone());
    let service = service_fn(|http: hyper::Request<Incoming>| {
        let (visitor, watch, stop, handler) = (visitor.clone(), watch.clone(), stop.clone(), handler.clone());
        let entrance = entrance.clone();
        watch.start_request();
        async move {
            let (is_get, is_browser) = (http.method() == Method::GET, is_from_browser(http.headers()));
            let mut reply = match admit(&http, &visitor, is_browser).await {
                Ok(caller) => {
                    watch.follow(&caller);
                    handler(Call { http, caller, peer: visitor.peer, stop, entrance, watch: watch.clone() }).await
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
