//! `/metrics`: the status and the latencies, for Prometheus.

use std::collections::BTreeSet;

use hyper::StatusCode;
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntCounterVec, IntGaugeVec, Opts, TextEncoder};

use super::reply::{self, Failure, Reply};
use super::status::{Status, TableStatus, gather};
use super::{Request, blocking};
use crate::ingest::Tally;
use crate::serve::mqtt::broker::BrokerStatus;
use crate::serve::mqtt::subscriber::SubscriberStatus;
use crate::store::{Harm, RegionStatus};

/// A name, its help text, and where its value is in a `T`. It is a counter if its name ends in `_total`.
type Metric<T> = (&'static str, &'static str, fn(&T) -> u64);

const OF_DAEMON: &[Metric<Status>] = &[
    ("saltern_uptime_seconds", "The time since the daemon started.", |it| it.uptime_seconds),
    ("saltern_problems", "Reasons why /ready fails.", |it| it.problems.len() as u64),
    ("saltern_schema_error", "1 while the schema files have a mistake.", |it| it.traffic.schema_error.is_some().into()),
    ("saltern_disk_bytes", "The size of the data directory.", |it| it.disk_bytes),
    ("saltern_disk_free_bytes", "What is free on the data directory's file system.", |it| it.disk_free_bytes),
    ("saltern_disk_reserve_bytes", "Writes are refused when no more than this is free.", |it| it.disk_reserve_bytes),
    ("saltern_damaged_files", "Files whose damage has cost data, or fails reads.", harmed_files),
    ("saltern_wal_bytes", "The size of the write-ahead log.", |it| it.store.wal_bytes),
    ("saltern_flushes_total", "Flushes of the memstores.", |it| it.store.flushes),
    ("saltern_compactions_total", "Merges of store files.", |it| it.store.compactions),
    ("saltern_block_cache_bytes", "Memory in the block cache.", |it| it.block_cache.bytes),
    ("saltern_block_cache_misses_total", "Reads from store files by queries.", |it| it.block_cache.misses),
    ("saltern_bloom_checks_total", "Look-ups in Bloom filters.", |it| it.block_cache.bloom_checks),
    ("saltern_bloom_skips_total", "Reads that a Bloom filter spared.", |it| it.block_cache.bloom_skips),
];

const BY_SOURCE: &[Metric<Tally>] = &[
    ("saltern_received_total", "Readings, and lines or messages that gave none.", |it| it.received),
    ("saltern_stored_total", "Readings that became readable.", |it| it.stored),
    ("saltern_ignored_total", "Input that is no reading and no mistake.", |it| it.ignored),
    ("saltern_rejected_total", "Input that could not be stored.", |it| it.rejected),
    ("saltern_unusable_times_total", "Readings stored at their arrival, not their own time.", |it| it.unusable_times),
];

const BY_TABLE: &[Metric<TableStatus>] = &[
    ("saltern_series", "Series in the catalog.", |it| it.series),
    ("saltern_regions", "Regions.", |it| it.regions.len() as u64),
    ("saltern_memstore_bytes", "Memory in memstores.", |it| sum(it, |region| region.memstore_bytes as u64)),
    ("saltern_store_files", "Store files.", |it| sum(it, |region| region.files as u64)),
    ("saltern_store_file_bytes", "The size of the store files.", |it| sum(it, |region| region.file_bytes)),
];

const OF_MQTT_LISTENER: &[Metric<BrokerStatus>] = &[
    ("saltern_mqtt_connections", "Clients of the MQTT listener.", |it| it.connections as u64),
    ("saltern_mqtt_connections_refused_total", "Clients that came when it was full.", |it| it.connections_refused),
    ("saltern_mqtt_relays_dropped_total", "Messages that a subscriber missed.", |it| it.relays_dropped),
];

const BY_BROKER: &[Metric<SubscriberStatus>] =
    &[("saltern_subscribed", "1 while the subscription to a broker is up.", |it| it.subscribed.into())];

fn harmed_files(status: &Status) -> u64 {
    status.damage.iter().filter(|it| it.harm != Harm::None).map(|it| &it.file).collect::<BTreeSet<_>>().len() as u64
}

fn sum(table: &TableStatus, of_region: fn(&RegionStatus) -> u64) -> u64 {
    table.regions.iter().map(of_region).sum()
}

pub async fn metrics(request: Request) -> Result<Reply, Failure> {
    let mut families = request.api.metrics.registry.gather();
    let status = blocking(move || gather(&request.api, &request.caller)).await??;
    let text = status_metrics(&status).and_then(|more| {
        families.extend(more);
        TextEncoder::new().encode_to_string(&families)
    });
    let text = text.map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(reply::with_body(StatusCode::OK, prometheus::TEXT_FORMAT, reply::whole(text.into_bytes())))
}

fn status_metrics(status: &Status) -> prometheus::Result<Vec<MetricFamily>> {
    let (traffic, unlabelled) = (&status.traffic, &String::new());
    let groups = [
        collect(OF_DAEMON, None, [(unlabelled, status)].into_iter())?,
        collect(BY_SOURCE, Some("source"), traffic.sources.iter())?,
        collect(BY_TABLE, Some("table"), status.tables.iter())?,
        collect(OF_MQTT_LISTENER, None, traffic.mqtt.iter().map(|listener| (unlabelled, listener)))?,
        collect(BY_BROKER, Some("broker"), traffic.subscriptions.iter().map(|it| (&it.broker, it)))?,
    ];
    Ok(groups.into_iter().flatten().filter(|family| !family.get_metric().is_empty()).collect())
}

/// Each metric of each subject, which comes with its value of `label`.
fn collect<'a, T: 'a>(
    metrics: &[Metric<T>],
    label: Option<&str>,
    subjects: impl Iterator<Item = (&'a String, &'a T)> + Clone,
) -> prometheus::Result<Vec<MetricFamily>> {
    let mut families = Vec::new();
    for &(name, help, value_of) in metrics {
        let values = subjects.clone().map(|(name, subject)| (label.and(Some(name)), value_of(subject)));
        if name.ends_with("_total") {
            let counters = IntCounterVec::new(Opts::new(name, help), label.as_slice())?;
            values.for_each(|(name, value)| counters.with_label_values(name.as_slice()).inc_by(value));
            families.extend(counters.collect());
        } else {
            let gauges = IntGaugeVec::new(Opts::new(name, help), label.as_slice())?;
            values.for_each(|(name, value)| gauges.with_label_values(name.as_slice()).set(value as i64));
            families.extend(gauges.collect());
        }
    }
    Ok(families)
}
