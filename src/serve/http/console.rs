//! The web console's files, which are built in. They hold no data, so anyone may have them.

use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, ETAG, HeaderValue, IF_NONE_MATCH, REFERRER_POLICY};
use xxhash_rust::xxh3::xxh3_64;

use super::reply::{self, Failure, Reply};
use super::{Request, header};

/// The route of every file but the page itself.
pub const FILES_ROUTE: &str = "/console/";

/// Nothing inline, nothing from elsewhere, no framing, and no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_bytes!(concat!("../../../dashboards/console/", $name)))),*]
    };
}

const PAGE: &[u8] = include_bytes!("../../../dashboards/console/index.html");
static FILES: &[(&str, &[u8])] = files![
    "icon.svg" "styles/base.css" "styles/pages.css" "styles/widgets.css"
    "api.js" "dom.js" "format.js" "health.js" "location.js" "main.js" "series.js" "shell-words.js" "sign-in.js"
    "status.js" "tasks.js" "theme.js" "widgets.js"
    "chart/chart.js" "chart/gestures.js" "chart/lines.js" "chart/states.js" "chart/ticks.js"
    "explore/charts.js" "explore/page.js" "explore/period.js" "explore/picker.js" "explore/readings.js"
    "explore/traces.js" "explore/view.js"
    "ingest/explain.js" "ingest/page.js" "ingest/rejects.js"
    "sensors/fleet.js" "sensors/page.js" "sensors/row.js" "sensors/tree.js" "sensors/virtual-list.js"
    "sensors/welcome.js"
    "storage/page.js" "storage/regions.js"
];

pub async fn page(request: Request) -> Result<Reply, Failure> {
    Ok(send(&request, "text/html; charset=utf-8", PAGE))
}

pub async fn file(request: Request) -> Result<Reply, Failure> {
    let wanted = request.http.uri().path().strip_prefix(FILES_ROUTE);
    let found = FILES.iter().find(|(name, _)| Some(*name) == wanted);
    let (name, bytes) =
        found.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "no such file; the console is at /"))?;
    let content_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(send(&request, content_type, bytes))
}

/// A browser keeps the files but asks each time whether they have changed, so an upgrade never mixes old and new.
fn send(request: &Request, content_type: &'static str, bytes: &'static [u8]) -> Reply {
    let tag = format!("\"{:016x}\"", xxh3_64(bytes));
    let is_known = header(request.http.headers(), IF_NONE_MATCH).is_some_and(|known| known.contains(&tag));
    let (status, bytes) = if is_known { (StatusCode::NOT_MODIFIED, &[][..]) } else { (StatusCode::OK, bytes) };
    let mut reply = reply::with_body(status, content_type, reply::whole(bytes.to_vec()));
    let fixed = [(CACHE_CONTROL, "no-cache"), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "same-origin")];
    reply.headers_mut().extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply.headers_mut().extend(HeaderValue::try_from(tag).map(|tag| (ETAG, tag)));
    reply
}
