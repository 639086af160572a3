//! Queries, and the streaming of their results.

use std::io;

use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use prometheus::HistogramTimer;

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::query::{
    self, Bucketed, Bucketing, Chunks, Gaps, LatestValues, Parameters, Plan, Range, Results, SeriesList, format,
};
use crate::table::Database;

pub async fn latest(request: Request) -> Result<Reply, Failure> {
    answer(request, |parameters, database| {
        let plan = Plan::take_with_order(parameters, database)?.with_tests_of_latest(parameters)?;
        Ok(Results::new(LatestValues::new(plan), format::take(parameters)?))
    })
    .await
}

pub async fn range(request: Request) -> Result<Reply, Failure> {
    answer(request, |parameters, database| {
        let plan = Plan::take_with_order(parameters, database)?.with_conditions(parameters)?;
        let (bucketing, format) = (Bucketing::take(parameters, plan.zone)?, format::take(parameters)?);
        Ok(match bucketing {
            Some(bucketing) => Results::new(Bucketed::new(plan, bucketing, database.budget.query()), format),
            None => Results::new(Range::new(plan), format),
        })
    })
    .await
}

pub async fn series(request: Request) -> Result<Reply, Failure> {
    answer(request, |parameters, database| {
        let plan = Plan::take(parameters, database)?.with_tests_of_latest(parameters)?;
        Ok(Results::new(SeriesList::new(plan), format::take(parameters)?))
    })
    .await
}

pub async fn gaps(request: Request) -> Result<Reply, Failure> {
    answer(request, |parameters, database| {
        let gaps = Gaps::take(Plan::take_with_order(parameters, database)?, parameters)?;
        Ok(Results::new(gaps, format::take(parameters)?))
    })
    .await
}

async fn answer(
    request: Request,
    prepare: fn(&mut Parameters, &Database) -> query::Result<Results>,
) -> Result<Reply, Failure> {
    let timer = request.api.metrics.query_seconds.with_label_values(&[request.route]).start_timer();
    let mut parameters = request.url_parameters();
    let results = prepare(&mut parameters, request.api.database())?;
    parameters.finish()?;
    let results = results.rehearsed(|| prepare(&mut request.url_parameters(), request.api.database()))?;
    send(results, timer).await
}

/// A failure in the first chunk is an ordinary error reply. A later one breaks the connection before the chunk that
/// ends the body, so that what was sent cannot pass for all of it.
pub async fn send(mut results: impl Chunks, timer: HistogramTimer) -> Result<Reply, Failure> {
    let mut first = if results.is_at_hand() { results.next_chunk()? } else { Vec::new() };
    while first.is_empty() && !results.is_finished() {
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

async fn next_chunk<C: Chunks>(mut results: C) -> Result<(Vec<u8>, C), Failure> {
    if results.has_chunk() {
        return Ok((results.next_chunk()?, results));
    }
    Ok(blocking(move || results.next_chunk().map(|chunk| (chunk, results))).await??)
}
