//! Deletes, flushes and compactions.

use hyper::StatusCode;
use serde_json::json;

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::query::{Deletion, Plan};
use crate::serve::access::Right;
use crate::store::{self, Pace, Store};

pub async fn delete(mut request: Request) -> Result<Reply, Failure> {
    let mut parameters = request.parameters().await?;
    request.require_on_table(Right::Admin, || parameters.clone())?;
    if parameters.has("where") {
        return Err(Failure::bad_request(
            "a delete takes no where: find the readings with range, and delete their times with from and to",
        ));
    }
    let names_series = ["match", "series", "topic"].iter().any(|name| parameters.has(name));
    let (plan, dry_run) = (Plan::take(&mut parameters, request.api.database())?, parameters.take_flag("dry_run")?);
    parameters.finish()?;
    if !names_series {
        return Err(Failure::bad_request(
            "say which series to delete from with match or topic; match=* is all of them",
        ));
    }
    let (meter, mut clock) = (plan.meter.clone(), request.api.queries.clock());
    let (ingest, table, mut deletion) = (request.api.ingest.clone(), plan.table.store.clone(), Deletion::new(plan));
    let work = async move {
        loop {
            let batch;
            let step = move || (deletion.next_batch(), deletion);
            (batch, deletion) = if dry_run { clock.run(meter.clone(), step).await? } else { blocking(step).await? };
            match batch? {
                None => return Ok::<_, Failure>(deletion),
                Some(batch) if !dry_run => ingest.commit(table.clone(), batch).await?,
                Some(_) => {}
            }
        }
    };
    // A task of its own goes on if the client leaves, so that a delete is not left half done.
    let Deletion { series, readings, values, .. } =
        if dry_run { work.await? } else { tokio::spawn(work).await.map_err(Failure::unavailable)?? };
    Ok(reply::json(
        StatusCode::OK,
        &json!({ "series": series, "readings": readings, "values": values, "dry_run": dry_run }),
    ))
}

pub async fn flush(request: Request) -> Result<Reply, Failure> {
    maintain(request, Store::flush).await
}

pub async fn compact(request: Request) -> Result<Reply, Failure> {
    maintain(request, |store| store.flush().and_then(|()| store.compact(Pace::Major)).map(drop)).await
}

async fn maintain(mut request: Request, work: fn(&Store) -> store::Result<()>) -> Result<Reply, Failure> {
    request.parameters().await?.finish()?;
    let (_turn, store) = (request.api.maintenance.lock().await, request.api.database().store.clone());
    let disk_bytes = blocking(move || work(&store).and_then(|()| store.disk_bytes())).await??;
    Ok(reply::json(StatusCode::OK, &json!({ "disk_bytes": disk_bytes })))
}
