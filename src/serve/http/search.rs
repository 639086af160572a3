//! Searches among series, and their tree.

use hyper::StatusCode;
use serde::Serialize;
use serde_json::json;

use super::Request;
use super::reply::{self, Failure, Reply};
use crate::query::{self, Search};

pub async fn series(request: Request) -> Result<Reply, Failure> {
    answer(request, Search::series).await
}

pub async fn tree(request: Request) -> Result<Reply, Failure> {
    answer(request, Search::branches).await
}

async fn answer<T: Serialize + Send + 'static>(
    request: Request,
    list: fn(&Search) -> query::Result<T>,
) -> Result<Reply, Failure> {
    let _timer = request.api.metrics.query_seconds.with_label_values(&[request.route]).start_timer();
    let mut parameters = request.url_parameters();
    let search = Search::take(&mut parameters, request.api.database())?;
    parameters.finish()?;
    let (_seat, mut clock) = (request.api.queries.seat().await?, request.api.queries.clock());
    let listing = clock.run(search.plan.meter.clone(), move || list(&search)).await??;
    Ok(reply::json(StatusCode::OK, &json!(listing)))
}
