//! Each question in each system's language, and how to read the answers. Every system answers in its default form.

use chrono::DateTime;
use serde_json::Value as Json;

use super::questions::{Facts, Kind, Question, THRESHOLD};

#[derive(Clone, Copy)]
pub enum Language {
    Native,
    InfluxQl,
    Sql,
    MetricsQl,
}

/// A path and its parameters.
type Request = (&'static str, Vec<(&'static str, String)>);

impl Language {
    pub fn request(self, question: &Question) -> Option<Request> {
        match self {
            Language::Native => Some(native(question)),
            Language::InfluxQl => Some(("/query", vec![("db", "readings".into()), ("q", influxql(question))])),
            Language::Sql => Some(("/exec", vec![("query", sql(question))])),
            Language::MetricsQl => metricsql(question),
        }
    }

    /// Times are text in every table, so the numbers in a row are its values.
    pub fn facts(self, answer: &Json, tag: &str) -> Facts {
        let of_table = |table: &Json, rows: &str| -> Facts {
            let column = items(&table["columns"]).position(|column| column == tag || column["name"] == tag);
            let of_row = |row: &Json| {
                let label = text(column.map_or(&table["tags"][tag], |column| &row[column]));
                items(row).filter_map(Json::as_f64).map(|value| (label.clone(), value)).collect::<Facts>()
            };
            items(&table[rows]).flat_map(of_row).collect()
        };
        let of_metric = |metric: &Json| -> Facts {
            let samples = items(&metric["values"]).chain(metric.get("value"));
            samples
                .filter_map(|sample| Some((text(&metric["metric"][tag]), sample[1].as_str()?.parse().ok()?)))
                .collect()
        };
        match self {
            Language::Native => items(&answer["series"]).flat_map(|series| of_table(series, "rows")).collect(),
            Language::InfluxQl => {
                items(&answer["results"][0]["series"]).flat_map(|it| of_table(it, "values")).collect()
            }
            Language::Sql => of_table(answer, "dataset"),
            Language::MetricsQl => items(&answer["data"]["result"]).flat_map(of_metric).collect(),
        }
    }
}

fn items(array: &Json) -> impl Iterator<Item = &Json> {
    array.as_array().into_iter().flatten()
}

fn text(json: &Json) -> String {
    json.as_str().unwrap_or_default().to_owned()
}

fn native(Question { kind, host, from, to, .. }: &Question) -> Request {
    let (one, all) = (("match", format!("cpu,hostname={host}")), ("match", "cpu".to_owned()));
    let of_all = |more: &[(&'static str, &str)]| {
        more.iter().map(|&(name, value)| (name, value.to_owned())).chain([all.clone()]).collect()
    };
    let mut parameters: Vec<_> = match kind {
        Kind::LatestOfOne => return ("/api/v1/latest", vec![one]),
        Kind::LatestOfAll => return ("/api/v1/latest", vec![all]),
        Kind::HourOfOne => vec![one],
        Kind::HourlyMean => of_all(&[("fields", "usage_user"), ("every", "1h"), ("agg", "mean")]),
        Kind::MaxByRegion => of_all(&[("fields", "usage_user"), ("every", "1m"), ("agg", "max"), ("by", "region")]),
        Kind::OverThreshold => of_all(&[("where", &format!("usage_user>{THRESHOLD}"))]),
    };
    parameters.extend([("from", from.to_string()), ("to", to.to_string())]);
    ("/api/v1/range", parameters)
}

fn influxql(Question { kind, host, from, to, .. }: &Question) -> String {
    let times = format!("time >= {from}s AND time < {to}s");
    match kind {
        Kind::LatestOfOne => format!("SELECT * FROM cpu WHERE hostname = '{host}' ORDER BY time DESC LIMIT 1"),
        Kind::LatestOfAll => "SELECT * FROM cpu GROUP BY hostname ORDER BY time DESC LIMIT 1".into(),
        Kind::HourOfOne => format!("SELECT * FROM cpu WHERE hostname = '{host}' AND {times} GROUP BY *"),
        Kind::HourlyMean => format!("SELECT mean(usage_user) FROM cpu WHERE {times} GROUP BY time(1h), hostname"),
        Kind::MaxByRegion => format!("SELECT max(usage_user) FROM cpu WHERE {times} GROUP BY time(1m), region"),
        Kind::OverThreshold => format!("SELECT * FROM cpu WHERE usage_user > {THRESHOLD} AND {times}"),
    }
}

fn sql(Question { kind, host, from, to, .. }: &Question) -> String {
    let [from, to] = [from, to].map(|&seconds| DateTime::from_timestamp(seconds, 0).unwrap_or_default().to_rfc3339());
    let times = format!("timestamp >= '{from}' AND timestamp < '{to}'");
    match kind {
        Kind::LatestOfOne => {
            format!("SELECT * FROM cpu WHERE hostname = '{host}' LATEST ON timestamp PARTITION BY hostname")
        }
        Kind::LatestOfAll => "SELECT * FROM cpu LATEST ON timestamp PARTITION BY hostname".into(),
        Kind::HourOfOne => format!("SELECT * FROM cpu WHERE hostname = '{host}' AND {times}"),
        Kind::HourlyMean => format!("SELECT timestamp, hostname, avg(usage_user) FROM cpu WHERE {times} SAMPLE BY 1h"),
        Kind::MaxByRegion => format!("SELECT timestamp, region, max(usage_user) FROM cpu WHERE {times} SAMPLE BY 1m"),
        Kind::OverThreshold => format!("SELECT * FROM cpu WHERE usage_user > {THRESHOLD} AND {times}"),
    }
}

/// Its windows leave out their start and include their end, so each is asked for a second early.
fn metricsql(Question { kind, host, from, to, .. }: &Question) -> Option<Request> {
    let instant = |query: String| ("/api/v1/query", vec![("query", query), ("time", (to - 1).to_string())]);
    let stepped = |query: &str, step: i64| {
        let numbers = [("start", from + step - 1), ("end", to - 1), ("step", step), ("nocache", 1)];
        let numbers = numbers.into_iter().map(|(name, number)| (name, number.to_string()));
        ("/api/v1/query_range", numbers.chain([("query", query.to_owned())]).collect())
    };
    let of_host = format!(r#"{{__name__=~"cpu_.*",hostname="{host}"}}"#);
    Some(match kind {
        Kind::LatestOfOne => instant(of_host),
        Kind::LatestOfAll => instant(r#"{__name__=~"cpu_.*"}"#.into()),
        Kind::HourOfOne => instant(format!("{of_host}[1h]")),
        Kind::HourlyMean => stepped("avg_over_time(cpu_usage_user[1h])", 3_600),
        Kind::MaxByRegion => stepped("max by (region) (max_over_time(cpu_usage_user[1m]))", 60),
        Kind::OverThreshold => return None,
    })
}
