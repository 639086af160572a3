//! Asking the daemon about one device.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use ureq::http::StatusCode;

use crate::api::{Api, Refusal};
use crate::fleet::{Device, Payload, Time};

#[derive(Deserialize)]
pub struct Answer {
    pub series: Vec<Series>,
}

#[derive(Deserialize)]
pub struct Series {
    pub measurement: String,
    pub tags: BTreeMap<String, String>,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<serde_json::Value>>,
}

/// The series in which a device's readings end up.
pub struct Subject {
    /// The measurement and all tags, as line protocol.
    pub series: String,
    pub selector: String,
}

impl Subject {
    pub fn new(device: &Device, payload: Payload) -> Subject {
        match payload {
            Payload::Line => Subject { series: device.series().to_owned(), selector: device.identity().to_owned() },
            Payload::Json => {
                let series = format!("mqtt,topic={}", device.topic());
                Subject { selector: series.clone(), series }
            }
        }
    }

    pub fn latest(&self, api: &Api) -> Result<String> {
        self.ask(api, "/api/v1/latest", &[])
    }

    /// The readings from `from` and before `to`, oldest first.
    pub fn range(&self, api: &Api, from: Option<Time>, to: Option<Time>) -> Result<String> {
        let bounds = [("from", from), ("to", to)].map(|(name, time)| Some((name, time?.to_string())));
        let bounds = bounds.iter().flatten().map(|(name, time)| (*name, time.as_str()));
        self.ask(api, "/api/v1/range", &bounds.chain([("order", "asc")]).collect::<Vec<_>>())
    }

    fn ask(&self, api: &Api, path: &str, parameters: &[(&str, &str)]) -> Result<String> {
        let answer = api.get(path, &[parameters, &[("match", &self.selector), ("epoch", "ns")]].concat());
        match answer.as_ref().err().and_then(anyhow::Error::downcast_ref) {
            // The table does not exist before its first write.
            Some(Refusal { status: StatusCode::NOT_FOUND, body }) if body.starts_with("{\"error\"") => {
                Ok(r#"{"series":[]}"#.to_owned())
            }
            _ => answer,
        }
    }
}
