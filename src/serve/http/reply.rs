//! Replies, and failures as replies.

use std::fmt::Display;
use std::io;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use serde_json::json;

use crate::query::QueryError;
use crate::query::rows::RowsError;
use crate::serve::access::Refusal;
use crate::store;
use crate::table::TableError;

/// The InfluxDB release whose API clients should expect.
pub const INFLUX_VERSION: &str = "1.8.10-saltern";

pub type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Reply = hyper::Response<Body>;

pub fn with_body(status: StatusCode, content_type: &'static str, body: Body) -> Reply {
    let mut reply = Reply::new(body);
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

pub fn whole(bytes: Vec<u8>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub fn json(status: StatusCode, value: &serde_json::Value) -> Reply {
    with_body(status, "application/json", whole(format!("{value}\n").into_bytes()))
}

pub fn no_content() -> Reply {
    let mut reply = Reply::new(whole(Vec::new()));
    *reply.status_mut() = StatusCode::NO_CONTENT;
    reply
}

pub fn with_common_headers(mut reply: Reply) -> Reply {
    const VERSION: HeaderName = HeaderName::from_static("x-influxdb-version");
    reply.headers_mut().insert(VERSION, HeaderValue::from_static(INFLUX_VERSION));
    reply.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    reply
}

#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Display) -> Failure {
        Failure { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl Display) -> Failure {
        Failure::new(StatusCode::BAD_REQUEST, message)
    }

    /// The one status after which every InfluxDB client tries again.
    pub fn unavailable(message: impl Display) -> Failure {
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn into_reply(self) -> Reply {
        let mut reply = json(self.status, &json!({ "error": self.message }));
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        reply
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Failure {
        if error.is_passing() {
            Failure::unavailable(error)
        } else {
            Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error)
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        match refusal {
            Refusal::Unknown(why) => Failure::new(StatusCode::UNAUTHORIZED, why),
            Refusal::Forbidden(why) => Failure::new(StatusCode::FORBIDDEN, why),
        }
    }
}

impl From<QueryError> for Failure {
    fn from(error: QueryError) -> Failure {
        match error {
            QueryError::Invalid(why) => Failure::bad_request(why),
            QueryError::NotFound(why) => Failure::new(StatusCode::NOT_FOUND, why),
            QueryError::Busy(why) => Failure::unavailable(why),
            QueryError::Store(error) => error.into(),
        }
    }
}

impl From<RowsError> for Failure {
    fn from(error: RowsError) -> Failure {
        let status = match error {
            RowsError::UnknownTable(_) | RowsError::UnknownFamily { .. } => StatusCode::NOT_FOUND,
            RowsError::Enabled(_) | RowsError::Exists(_) => StatusCode::CONFLICT,
            RowsError::Invalid(_) => StatusCode::BAD_REQUEST,
            RowsError::Disabled(_) | RowsError::Retryable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Failure::new(status, error)
    }
}

impl From<TableError> for Failure {
    fn from(error: TableError) -> Failure {
        QueryError::from(error).into()
    }
}
