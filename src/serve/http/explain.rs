//! What an MQTT message would become under the daemon's rules.

use hyper::StatusCode;
use serde_json::json;

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::base::limits::KIB;
use crate::ingest::message::Message;

/// An explanation is many times the size of its payload, and is made in memory.
const PAYLOAD_BYTES: usize = 64 * KIB;

pub async fn explain(mut request: Request) -> Result<Reply, Failure> {
    let mut parameters = request.parameters().await?;
    let (topic, payload) = (parameters.take_text("topic")?, parameters.take_text("payload")?.unwrap_or_default());
    let (user, client_id) = (parameters.take_text("user")?, parameters.take_text("client_id")?);
    let retained = parameters.take_flag("retained")?;
    parameters.finish()?;
    let topic = topic.ok_or_else(|| Failure::bad_request("give the message's topic, and its payload"))?;
    if payload.len() > PAYLOAD_BYTES {
        let why = format!("the payload is over {PAYLOAD_BYTES} bytes; the command `saltern explain` takes any size");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    let ingest = request.api.ingest.clone();
    let explain = move || {
        let (user, client_id, arrival) = (user.as_deref(), client_id.as_deref(), ingest.database.store.time().now());
        json!(ingest.explain(&Message {
            topic: &topic,
            payload: payload.as_bytes(),
            user,
            client_id,
            permit: None,
            retained,
            arrival
        }))
    };
    Ok(reply::json(StatusCode::OK, &blocking(explain).await?))
}
