//! The requests that read readings.

use super::Request;
use super::reply::{Failure, Reply};
use crate::query::{
    self, Bucketed, Bucketing, Gaps, LatestValues, Parameters, Plan, Range, Results, SeriesList, format,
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
    request.api.queries.send(results, None, timer).await
}
