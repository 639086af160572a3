//! Queries, and the streaming of their results.

use std::io;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use prometheus::HistogramTimer;

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::query::format::{self, Format};
use crate::query::{self, LatestValues, Parameters, Plan, Range, Results, SeriesList};
use crate::table::Database;

pub async fn latest(request: Request) -> Result<Reply, Failure> {
    let (timer, plan, format) = begin(&request, Plan::take_with_order)?;
    let mut answer = LatestValues::new(plan);
    let is_at_hand = answer.is_at_hand();
    let mut results = Results::new(answer, format);
    let first = if is_at_hand { results.next_chunk()? } else { Vec::new() };
    send(results, first, timer).await
}

pub async fn range(request: Request) -> Result<Reply, Failure> {
    let (timer, plan, format) = begin(&request, Plan::take_with_order)?;
    send(Results::new(Range::new(plan), format), Vec::new(), timer).await
}

pub async fn series(request: Request) -> Result<Reply, Failure> {
    let (timer, plan, format) = begin(&request, Plan::take)?;
    send(Results::new(SeriesList::new(plan), format), Vec::new(), timer).await
}

fn begin(
    request: &Request,
    take_plan: fn(&mut Parameters, &Database) -> query::Result<Plan>,
) -> Result<(HistogramTimer, Plan, Box<dyn Format>), Failure> {
    let timer = request.api.metrics.query_seconds.with_label_values(&[request.route]).start_timer();
    let mut parameters = request.url_parameters();
    let (plan, format) = (take_plan(&mut parameters, request.api.database())?, format::take(&mut parameters)?);
    parameters.finish()?;
    Ok((timer, plan, format))
}

/// A failure in the first chunk is an ordinary error reply. A later one breaks the connection before the chunk that
/// ends the body, so that what was sent cannot pass for all of it.
async fn send(mut results: Results, mut first: Vec<u8>, timer: HistogramTimer) -> Result<Reply, Failure> {
    if first.is_empty() && !results.is_finished() {
        (first, results) = next_chunk(results).await?;
    }
    let content_type = results.content_type();
    if results.is_finished() {
        return Ok(reply::with_body(StatusCode::OK, content_type, reply::whole(first)));
    }
    let rest = stream::try_unfold((results, timer), |(results, timer)| async {
        if results.is_finished() {
            return Ok(None);
        }
        let (chunk, results) = next_chunk(results).await.map_err(|failure| {
            tracing::warn!("a query failed after its first rows were sent: {}", failure.message);
            io::Error::other(failure.message)
        })?;
        Ok(Some((chunk, (results, timer))))
    });
    let frames = stream::iter([Ok(first)]).chain(rest).map(|chunk| chunk.map(|chunk| Frame::data(chunk.into())));
    Ok(reply::with_body(StatusCode::OK, content_type, StreamBody::new(frames).boxed_unsync()))
}

async fn next_chunk(mut results: Results) -> Result<(Vec<u8>, Results), Failure> {
    Ok(blocking(move || results.next_chunk().map(|chunk| (chunk, results))).await??)
}
