//! How the daemon is: for people, for Prometheus, and for whatever probes it.

use std::collections::{BTreeMap, BTreeSet};

use hyper::StatusCode;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, TextEncoder};
use serde::Serialize;
use serde_json::json;

use super::reply::{self, Failure, INFLUX_VERSION, Reply};
use super::{Api, Request, blocking};
use crate::base::time::{SECOND, to_rfc3339};
use crate::ingest::Tally;
use crate::serve::mqtt::broker::BrokerStatus;
use crate::serve::mqtt::subscriber::SubscriberStatus;
use crate::store::{self, Activity, CacheCounts, Damage, Harm, RegionStatus};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize)]
struct Status {
    version: &'static str,
    /// By the daemon's clock.
    time: String,
    uptime_seconds: u64,
    readings_stored: u64,
    series: u64,
    disk_bytes: u64,
    disk_free_bytes: u64,
    /// Writes are refused when no more than this is free.
    disk_reserve_bytes: u64,
    max_size_bytes: Option<u64>,
    damage: Vec<Damage>,
    /// Why the daemon is not ready, if it is not.
    problems: Vec<String>,
    schema_error: Option<String>,
    sources: BTreeMap<String, Tally>,
    /// The MQTT listener, unless it is off.
    mqtt: Option<BrokerStatus>,
    subscriptions: Vec<SubscriberStatus>,
    tables: BTreeMap<String, TableStatus>,
    block_cache: CacheCounts,
    store: Activity,
}

#[derive(Serialize)]
struct TableStatus {
    series: u64,
    ttl_seconds: Option<i64>,
    bytes_per_value: Option<f64>,
    regions: Vec<RegionStatus>,
}

fn gather(api: &Api) -> store::Result<Status> {
    let accounts = api.ingest.accounts();
    let sources: BTreeMap<_, _> =
        accounts.iter().map(|account| (account.source.to_string(), account.tally())).collect();
    let mut tables = BTreeMap::new();
    for table in api.database().tables() {
        let ttl_seconds = table.store.schema().families[0].ttl.map(|ttl| ttl / SECOND);
        let status = TableStatus {
            series: table.series_count().into(),
            ttl_seconds,
            bytes_per_value: table.store.bytes_per_value(),
            regions: table.store.region_statuses(),
        };
        tables.insert(table.store.name.clone(), status);
    }
    let space = api.database().store.space()?;
    Ok(Status {
        version: VERSION,
        time: to_rfc3339(api.database().store.time().now()),
        uptime_seconds: api.started.elapsed().as_secs(),
        readings_stored: sources.values().map(|tally| tally.stored).sum(),
        series: tables.values().map(|table| table.series).sum(),
        disk_bytes: api.database().store.disk_bytes()?,
        disk_free_bytes: space.free_bytes,
        disk_reserve_bytes: space.reserve_bytes,
        max_size_bytes: space.cap_bytes,
        damage: api.database().store.damage(),
        problems: problems(api),
        schema_error: api.ingest.schema_error.lock().clone(),
        sources,
        mqtt: api.mqtt.broker.as_ref().map(|broker| broker.status()),
        subscriptions: api.mqtt.subscribers.iter().map(|subscriber| subscriber.status()).collect(),
        tables,
        block_cache: api.database().store.cache_counts(),
        store: api.database().store.activity()?,
    })
}

fn problems(api: &Api) -> Vec<String> {
    let refusal = api.database().store.failure().map(|error| format!("writes are refused: {error}"));
    refusal.into_iter().chain(api.mqtt.subscribers.iter().filter_map(|subscriber| subscriber.problem())).collect()
}

pub async fn status(request: Request) -> Result<Reply, Failure> {
    request.url_parameters().finish()?;
    let status = blocking(move || gather(&request.api)).await??;
    Ok(reply::json(StatusCode::OK, &json!(status)))
}

pub async fn health(_: Request) -> Result<Reply, Failure> {
    let health = json!({ "name": "saltern", "status": "pass", "message": "ready for queries and writes", "checks": [], "version": VERSION });
    Ok(reply::json(StatusCode::OK, &health))
}

pub async fn ready(request: Request) -> Result<Reply, Failure> {
    match problems(&request.api).join("; ") {
        none if none.is_empty() => Ok(reply::json(StatusCode::OK, &json!({ "status": "ready" }))),
        problems => Err(Failure::unavailable(problems)),
    }
}

pub async fn ping(request: Request) -> Result<Reply, Failure> {
    let verbose = request.url_parameters().take_flag("verbose")?;
    Ok(if verbose { reply::json(StatusCode::OK, &json!({ "version": INFLUX_VERSION })) } else { reply::no_content() })
}

pub async fn metrics(request: Request) -> Result<Reply, Failure> {
    let mut families = request.api.metrics.registry.gather();
    let status = blocking(move || gather(&request.api)).await??;
    let text = status_metrics(&status).and_then(|more| {
        families.extend(more);
        TextEncoder::new().encode_to_string(&families)
    });
    let text = text.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(reply::with_body(StatusCode::OK, prometheus::TEXT_FORMAT, reply::whole(text.into_bytes())))
}

/// A name, its help text, and where its value is in a `T`.
type Metric<T> = (&'static str, &'static str, fn(&T) -> u64);

fn status_metrics(status: &Status) -> prometheus::Result<Vec<MetricFamily>> {
    let mut families = Vec::new();
    let harmful: BTreeSet<_> = status.damage.iter().filter(|it| it.harm != Harm::None).map(|it| &it.file).collect();
    let mqtt = |count: fn(&BrokerStatus) -> u64| status.mqtt.as_ref().map_or(0, count);
    let by_source: [Metric<Tally>; 5] = [
        ("saltern_received_total", "Readings, and lines or messages that gave none.", |tally| tally.received),
        ("saltern_stored_total", "Readings that became readable.", |tally| tally.stored),
        ("saltern_ignored_total", "Input that is no reading and no mistake.", |tally| tally.ignored),
        ("saltern_rejected_total", "Input that could not be stored.", |tally| tally.rejected),
        ("saltern_unusable_times_total", "Readings stored at their arrival instead of their own time.", |tally| {
            tally.unusable_times
        }),
    ];
    for (name, help, count) in by_source {
        let counters = IntCounterVec::new(Opts::new(name, help), &["source"])?;
        status.sources.iter().for_each(|(source, tally)| counters.with_label_values(&[source]).inc_by(count(tally)));
        families.extend(counters.collect());
    }
    let by_table: [Metric<TableStatus>; 5] = [
        ("saltern_series", "Series in the catalog.", |table| table.series),
        ("saltern_regions", "Regions.", |table| table.regions.len() as u64),
        ("saltern_memstore_bytes", "Memory in memstores.", |table| {
            table.regions.iter().map(|it| it.memstore_bytes as u64).sum()
        }),
        ("saltern_store_files", "Store files.", |table| table.regions.iter().map(|it| it.files as u64).sum()),
        ("saltern_store_file_bytes", "The size of the store files.", |table| {
            table.regions.iter().map(|it| it.file_bytes).sum()
        }),
    ];
    for (name, help, size) in by_table {
        let gauges = IntGaugeVec::new(Opts::new(name, help), &["table"])?;
        status.tables.iter().for_each(|(name, table)| gauges.with_label_values(&[name]).set(size(table) as i64));
        families.extend(gauges.collect());
    }
    for (name, help, size) in [
        ("saltern_disk_bytes", "The size of the data directory.", status.disk_bytes),
        ("saltern_disk_free_bytes", "What is free on the data directory's file system.", status.disk_free_bytes),
        ("saltern_damaged_files", "Files whose damage has cost data, or fails reads.", harmful.len() as u64),
        ("saltern_block_cache_bytes", "Memory in the block cache.", status.block_cache.bytes),
        ("saltern_problems", "Reasons why /ready fails.", status.problems.len() as u64),
        ("saltern_mqtt_connections", "Clients of the MQTT listener.", mqtt(|it| it.connections as u64)),
    ] {
        let gauge = IntGauge::new(name, help)?;
        gauge.set(size as i64);
        families.extend(gauge.collect());
    }
    for (name, help, count) in [
        ("saltern_block_cache_misses_total", "Reads from store files by queries.", status.block_cache.misses),
        ("saltern_bloom_skips_total", "Reads that a Bloom filter spared.", status.block_cache.bloom_skips),
        ("saltern_mqtt_relays_dropped_total", "Messages that a subscriber missed.", mqtt(|it| it.relays_dropped)),
    ] {
        let counter = IntCounter::new(name, help)?;
        counter.inc_by(count);
        families.extend(counter.collect());
    }
    Ok(families)
}
