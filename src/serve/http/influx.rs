//! InfluxDB's `/query`.

use hyper::header::{ACCEPT, REFERER};
use hyper::{Method, StatusCode};

use super::connection::is_from_browser;
use super::reply::{Failure, Reply};
use super::{Request, header};
use crate::base::time::{HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};
use crate::query::influxql::{Bindings, Effect, Query, Scope, Style};
use crate::query::{self, Parameters};
use crate::serve::access::Right;

const CHUNK_ROWS: usize = 10_000;

pub async fn query(mut request: Request) -> Result<Reply, Failure> {
    request.caller.require_admission()?;
    let timer = request.api.metrics.query_seconds.with_label_values(&[request.route]).start_timer();
    if header(request.http.headers(), ACCEPT).is_some_and(|kind| ["application/csv", "text/csv"].contains(&kind)) {
        let why = "CSV is not supported here; ask for JSON, or for /api/v1/range?format=csv";
        return Err(Failure::new(StatusCode::NOT_ACCEPTABLE, why));
    }
    // Clients send parameters of their own, such as `u` and `p`, so others are passed over.
    let mut parameters = request.parameters().await?;
    let (text, style) = (parameters.take_text("q")?.unwrap_or_default(), take_style(&mut parameters)?);
    let bindings = parameters.take("params", parse_bindings)?.unwrap_or_default();
    let mut scope =
        Scope::new(request.api.database().clone(), parameters.take_text("db")?, parameters.take_text("rp")?);
    if !request.caller.may_on_all(Right::Read) {
        let caller = request.caller.clone();
        scope.is_visible = Box::new(move |table| caller.may(Right::Read, table));
    }
    let is_short = Query::is_short(&text, &bindings);
    let parse = move || Query::parse(&text, &bindings, scope, style);
    let seat = if is_short { None } else { Some(request.api.queries.seat().await?) };
    let query = if is_short { parse()? } else { super::blocking(parse).await?? };
    query.effects().try_for_each(|(effect, tables)| check_allowed(&request, effect, &tables))?;
    request.api.queries.send(query, seat, timer).await
}

fn take_style(parameters: &mut Parameters) -> query::Result<Style> {
    let micro = MICROSECOND;
    let small = [("", 0), ("rfc3339", 0), ("n", 1), ("ns", 1), ("u", micro), ("us", micro), ("µ", micro)];
    let units = [&small[..], &[("ms", MILLISECOND), ("s", SECOND), ("m", MINUTE), ("h", HOUR)]].concat();
    let chunk_rows = parameters.take_text("chunk_size")?.and_then(|size| size.parse().ok()).filter(|&size| size > 0);
    Ok(Style {
        epoch: parameters.take_choice("epoch", &units)?.filter(|&unit| unit > 0),
        chunk_rows: parameters.take_flag("chunked")?.then(|| chunk_rows.unwrap_or(CHUNK_ROWS)),
        pretty: parameters.take_flag("pretty")?,
    })
}

/// The `influx` client sends `null` when there are none.
fn parse_bindings(text: &str) -> Result<Bindings, String> {
    let bindings = serde_json::from_str::<Option<Bindings>>(if text.is_empty() { "null" } else { text });
    bindings.map(Option::unwrap_or_default).map_err(|why| format!("expected a JSON object: {why}"))
}

/// InfluxDB's libraries send changes by GET too. So can any web page, as the address of an image, with no `Origin`.
fn check_allowed(request: &Request, effect: Effect, tables: &[String]) -> Result<(), Failure> {
    let right = match effect {
        Effect::Reads => Right::Read,
        Effect::Creates => Right::Write,
        Effect::Changes => Right::Admin,
    };
    request.caller.require_on_some(right)?;
    tables.iter().try_for_each(|table| request.caller.require(right, table))?;
    let (method, headers) = (request.http.method(), request.http.headers());
    let is_library = || method == Method::GET && !is_from_browser(headers) && !headers.contains_key(REFERER);
    if effect == Effect::Reads || method == Method::POST || is_library() {
        return Ok(());
    }
    Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "a statement that changes data must be sent by POST"))
}
