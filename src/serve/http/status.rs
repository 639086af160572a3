//! How the daemon is: for people, and for whatever probes it.

use std::collections::BTreeMap;

use hyper::StatusCode;
use serde::Serialize;
use serde_json::json;

use super::reply::{self, Failure, INFLUX_VERSION, Reply};
use super::{Api, Request, blocking};
use crate::base::time::{SECOND, to_rfc3339};
use crate::ingest::Tally;
use crate::serve::access::{Caller, Right};
use crate::serve::mqtt::broker::BrokerStatus;
use crate::serve::mqtt::subscriber::SubscriberStatus;
use crate::store::{self, Activity, CacheCounts, Damage, Family, RegionStatus, Table, TableKind};
use crate::table::settings::check_table_name;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize)]
pub struct Status {
    version: &'static str,
    /// By the daemon's clock.
    time: String,
    pub uptime_seconds: u64,
    /// Who is asking, if they have signed in.
    user: Option<String>,
    /// Whether the caller may read only some tables, and so is told nothing of `traffic`.
    is_partial: bool,
    series: u64,
    pub disk_bytes: u64,
    pub disk_free_bytes: u64,
    /// Writes are refused when no more than this is free.
    pub disk_reserve_bytes: u64,
    max_size_bytes: Option<u64>,
    pub damage: Vec<Damage>,
    /// Why the daemon is not ready, if it is not.
    pub problems: Vec<String>,
    listeners: BTreeMap<&'static str, String>,
    #[serde(flatten)]
    pub traffic: Traffic,
    pub tables: BTreeMap<String, TableStatus>,
    pub block_cache: CacheCounts,
    pub store: Activity,
}

/// What comes in, for whichever table.
#[derive(Default, Serialize)]
pub struct Traffic {
    readings_stored: u64,
    pub schema_error: Option<String>,
    /// How different readings may share a row, or have.
    rowkey_warnings: Vec<String>,
    pub sources: BTreeMap<String, Tally>,
    /// The MQTT listener, unless it is off.
    pub mqtt: Option<BrokerStatus>,
    pub subscriptions: Vec<SubscriberStatus>,
}

#[derive(Serialize)]
pub struct TableStatus {
    kind: &'static str,
    pub series: u64,
    salt_buckets: Option<u16>,
    /// The first family's.
    ttl_seconds: Option<i64>,
    families: Vec<FamilyStatus>,
    region_limit_bytes: u64,
    bytes_per_value: Option<f64>,
    pub regions: Vec<RegionStatus>,
}

#[derive(Serialize)]
struct FamilyStatus {
    name: String,
    versions: Option<u32>,
    ttl_seconds: Option<i64>,
}

pub fn gather(api: &Api, caller: &Caller) -> store::Result<Status> {
    let (store, is_partial) = (&api.database().store, !caller.may_on_all(Right::Read));
    let mut tables = store.tables();
    // The daemon's own tables have names that no user may give.
    tables.retain(|table| check_table_name(&table.name).is_ok() && caller.may(Right::Read, &table.name));
    let tables: BTreeMap<_, _> = tables.iter().map(|table| (table.name.clone(), table_status(table))).collect();
    let (space, mut damage) = (store.space()?, store.damage());
    damage.retain(|it| it.table.as_ref().is_none_or(|table| caller.may(Right::Read, table)));
    Ok(Status {
        version: VERSION,
        time: to_rfc3339(store.time().now()),
        uptime_seconds: api.started.elapsed().as_secs(),
        user: caller.name().map(|name| name.to_string()),
        is_partial,
        series: tables.values().map(|table| table.series).sum(),
        disk_bytes: store.disk_bytes()?,
        disk_free_bytes: space.free_bytes,
        disk_reserve_bytes: space.reserve_bytes,
        max_size_bytes: space.cap_bytes,
        damage,
        problems: problems(api, caller),
        listeners: api.listeners.clone(),
        traffic: if is_partial { Traffic::default() } else { traffic(api) },
        tables,
        block_cache: store.cache_counts(),
        store: store.activity()?,
    })
}

fn traffic(api: &Api) -> Traffic {
    let accounts = api.ingest.accounts();
    let sources: BTreeMap<_, _> = accounts.iter().map(|it| (it.source.to_string(), it.tally())).collect();
    Traffic {
        readings_stored: sources.values().map(|tally| tally.stored).sum(),
        schema_error: api.ingest.schema_error.lock().clone(),
        rowkey_warnings: api.database().rowkey_warnings(),
        sources,
        mqtt: api.mqtt.broker.as_ref().map(|broker| broker.status()),
        subscriptions: api.mqtt.subscribers.iter().map(|subscriber| subscriber.status()).collect(),
    }
}

fn table_status(table: &Table) -> TableStatus {
    let schema = table.schema();
    let family = |Family { name, versions, ttl, .. }: &Family| FamilyStatus {
        name: name.clone(),
        versions: *versions,
        ttl_seconds: ttl.map(|ttl| ttl / SECOND),
    };
    let families: Vec<_> = schema.families.iter().map(family).collect();
    let salt_buckets = if let TableKind::Readings { salt_buckets } = schema.kind { Some(salt_buckets) } else { None };
    TableStatus {
        kind: if salt_buckets.is_some() { "readings" } else { "plain" },
        series: table.dictionary.keys.count().into(),
        salt_buckets,
        ttl_seconds: families.first().and_then(|family| family.ttl_seconds),
        families,
        region_limit_bytes: schema.region_bytes,
        bytes_per_value: table.bytes_per_value(),
        regions: table.region_statuses(),
    }
}

/// The details name files and brokers, and are for those who may read everything.
fn problems(api: &Api, caller: &Caller) -> Vec<String> {
    let tell = |what: &str, details: String| if caller.may_on_all(Right::Read) { details } else { what.into() };
    let refusal =
        api.database().store.failure().map(|it| tell("writes are refused", format!("writes are refused: {it}")));
    let outages = api.mqtt.subscribers.iter().filter_map(|it| Some(tell("a subscription is down", it.problem()?)));
    refusal.into_iter().chain(outages).collect()
}

pub async fn status(request: Request) -> Result<Reply, Failure> {
    request.url_parameters().finish()?;
    let status = blocking(move || gather(&request.api, &request.caller)).await??;
    Ok(reply::json(StatusCode::OK, &json!(status)))
}

pub async fn health(_: Request) -> Result<Reply, Failure> {
    let health = json!({ "name": "saltern", "status": "pass", "message": "ready for queries and writes", "checks": [], "version": VERSION });
    Ok(reply::json(StatusCode::OK, &health))
}

pub async fn ready(request: Request) -> Result<Reply, Failure> {
    match problems(&request.api, &request.caller).join("; ") {
        none if none.is_empty() => Ok(reply::json(StatusCode::OK, &json!({ "status": "ready" }))),
        problems => Err(Failure::unavailable(problems)),
    }
}

pub async fn ping(request: Request) -> Result<Reply, Failure> {
    let verbose = request.url_parameters().take_flag("verbose")?;
    Ok(if verbose { reply::json(StatusCode::OK, &json!({ "version": INFLUX_VERSION })) } else { reply::no_content() })
}
