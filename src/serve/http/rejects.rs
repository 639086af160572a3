//! Lists rejected and ignored input, and replays what was rejected.

use std::cmp::Reverse;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::base::limits::KIB;
use crate::base::time::{Time, to_rfc3339};
use crate::ingest::{Ingest, Notice, Origin, Reject};
use crate::serve::access::{Caller, Right};
use crate::store;

const DEFAULT_LIMIT: usize = 100;
/// How much of each input is listed.
const SHOWN_BYTES: usize = KIB;
/// How many rejects are in memory at once during a replay.
const REPLAYED_AT_ONCE: usize = 16;

pub async fn list(request: Request) -> Result<Reply, Failure> {
    let mut parameters = request.url_parameters();
    let limit = parameters.take_count("limit")?.unwrap_or(DEFAULT_LIMIT);
    parameters.finish()?;
    let entries = blocking(move || entries(&request.api.ingest, limit, &request.caller)).await??;
    Ok(reply::json(StatusCode::OK, &json!({ "rejects": entries })))
}

/// The newest saved rejects and the newest notices, up to `limit` of each so that neither hides the other.
///
/// Only lines say which table they were meant for, so the rest is for those who may read all tables.
fn entries(ingest: &Ingest, limit: usize, caller: &Caller) -> store::Result<Vec<Value>> {
    let mut entries: Vec<(Time, Value)> = Vec::new();
    let sees_all = caller.may_on_all(Right::Read);
    let is_own = |it: &Reject| matches!(&it.origin, Origin::Line { table, .. } if caller.may(Right::Read, table));
    for id in ingest.rejects.ids().into_iter().rev() {
        if entries.len() == limit {
            break;
        }
        let reject = ingest.rejects.get(id, &ingest.database.notes)?.filter(|reject| sees_all || is_own(reject));
        entries.extend(reject.map(|reject| (reject.time, describe(id, reject))));
    }
    let notices = if sees_all { ingest.rejects.notices() } else { Vec::new() };
    for Notice { time, source, topic, reason, rejected, count } in notices.into_iter().take(limit) {
        let (kind, text) = (if rejected { "rejected" } else { "ignored" }, to_rfc3339(time));
        entries.push((
            time,
            json!({ "kind": kind, "time": text, "source": source, "topic": topic, "reason": reason, "count": count }),
        ));
    }
    entries.sort_by_key(|&(time, _)| Reverse(time));
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

fn describe(id: u64, Reject { time, source, peer, reason, origin, replayable, input }: Reject) -> Value {
    let mut entry = json!({
        "id": id, "kind": "rejected", "time": to_rfc3339(time), "source": source, "peer": peer, "reason": reason,
        "input": String::from_utf8_lossy(&input[..input.len().min(SHOWN_BYTES)]), "replayable": replayable,
    });
    match origin {
        Origin::Line { table, number, .. } => (entry["table"], entry["line"]) = (table.into(), number.into()),
        Origin::Message { topic, .. } => entry["topic"] = topic.into(),
    }
    entry
}

pub async fn replay(mut request: Request) -> Result<Reply, Failure> {
    let mut parameters = request.parameters().await?;
    let chosen =
        parameters.take_all("id", |id| id.parse::<u64>().map_err(|_| "expected the number of a reject".into()))?;
    parameters.finish()?;
    let (_turn, ingest) = (request.api.maintenance.lock().await, &request.api.ingest);
    let mut ids = ingest.rejects.ids();
    if let Some(unknown) = chosen.iter().find(|id| ids.binary_search(id).is_err()) {
        return Err(Failure::new(StatusCode::NOT_FOUND, format!("no reject {unknown} is saved")));
    }
    ids.retain(|id| chosen.is_empty() || chosen.contains(id));
    let mut mended = 0;
    for ids in ids.chunks(REPLAYED_AT_ONCE).map(<[u64]>::to_vec) {
        let reader = ingest.clone();
        let load =
            move |id| Some(reader.rejects.get(id, &reader.database.notes).transpose()?.map(|reject| (id, reject)));
        let rejects = blocking(move || ids.into_iter().filter_map(load).collect::<store::Result<Vec<_>>>()).await??;
        mended += ingest.replay(&rejects).await?;
    }
    Ok(reply::json(StatusCode::OK, &json!({ "mended": mended, "still_rejected": ids.len() - mended })))
}
