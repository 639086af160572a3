//! Who the caller is, and the management of users. Secrets come already hashed.

use hyper::StatusCode;
use serde_json::json;

use super::reply::{self, Failure, Reply};
use super::{Request, blocking};
use crate::base::limits::USERS_BODY_BYTES;
use crate::serve::access::{Change, UsersError};

pub async fn who_am_i(request: Request) -> Result<Reply, Failure> {
    let Request { caller, entrance, .. } = &request;
    caller.require_admission()?;
    let (user, has_users) = (caller.name().map(|name| &**name), entrance.gate.users.are_in_force());
    Ok(reply::json(StatusCode::OK, &json!({ "user": user, "rights": **caller.rights(), "has_users": has_users })))
}

pub async fn list(request: Request) -> Result<Reply, Failure> {
    request.url_parameters().finish()?;
    let json = blocking(move || serde_json::to_vec(&request.entrance.gate.users.list())).await?;
    let json = json.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(reply::with_body(StatusCode::OK, "application/json", reply::whole(json)))
}

pub async fn change(mut request: Request) -> Result<Reply, Failure> {
    request.url_parameters().finish()?;
    let (body, users) = (request.body(USERS_BODY_BYTES).await?, request.entrance.gate.users.clone());
    request.watch.spare();
    blocking(move || {
        // The parser's own message may quote what it was sent.
        let change: Change = serde_json::from_slice(&body).map_err(|error| {
            Failure::bad_request(format!(
                "this is no change of users, at line {} column {}",
                error.line(),
                error.column()
            ))
        })?;
        users.change(change).map_err(|error| match error {
            UsersError::Invalid(why) => Failure::bad_request(why),
            UsersError::Store(error) => error.into(),
        })
    })
    .await??;
    Ok(reply::no_content())
}
