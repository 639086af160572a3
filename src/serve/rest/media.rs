//! The formats of bodies, and which of them a request names.

use hyper::StatusCode;

use super::Result;
use crate::serve::http::reply::Failure;

pub const TEXT: &str = "text/plain; charset=utf-8";

#[derive(Clone, Copy, PartialEq)]
pub enum Media {
    Json,
    Bytes,
    Text,
}

impl Media {
    pub fn name(self) -> &'static str {
        match self {
            Media::Json => "application/json",
            Media::Bytes => "application/octet-stream",
            Media::Text => "text/plain",
        }
    }

    /// The first that the client names, or if it takes anything the first that is offered.
    pub fn accepted(header: Option<&str>, offered: &[Media]) -> Result<Media> {
        let header = header.unwrap_or("*/*");
        let any = || offered.first().copied().filter(|_| header.contains("*/*") || header.contains("application/*"));
        named(header, offered)
            .or_else(any)
            .ok_or_else(|| refusal(StatusCode::NOT_ACCEPTABLE, "Accept", header, offered))
    }

    pub fn sent(header: Option<&str>, offered: &[Media]) -> Result<Media> {
        let header = header.unwrap_or_default();
        named(header, offered)
            .ok_or_else(|| refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Type", header, offered))
    }
}

fn named(header: &str, offered: &[Media]) -> Option<Media> {
    let mut names = header.split([',', ';']).map(str::trim);
    names.find_map(|name| offered.iter().copied().find(|media| name.eq_ignore_ascii_case(media.name())))
}

fn refusal(status: StatusCode, name: &str, header: &str, offered: &[Media]) -> Failure {
    let lacking = [("xml", "XML is not supported; "), ("protobuf", "protobuf is not supported; ")];
    let (_, lacking) = lacking.into_iter().find(|(word, _)| header.contains(word)).unwrap_or_default();
    let names = Vec::from_iter(offered.iter().map(|media| media.name())).join(" or ");
    Failure::new(status, format!("{lacking}set {name} to {names}"))
}
