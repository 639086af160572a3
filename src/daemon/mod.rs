//! The wiring: options, start-up and shutdown.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod logging;
mod options;
pub mod schemas;
mod toml_file;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

pub use options::Options;
use options::{Address, Text};
use schemas::SchemaFiles;

use crate::base::clock::SystemClock;
use crate::base::disk::OsDisk;
use crate::base::limits::Budget;
use crate::ingest::Ingest;
use crate::ingest::rules::Rules;
use crate::serve::access::Users;
use crate::serve::listener::{Listener, Settings, Shutdown, Tls};
use crate::serve::metrics::Metrics;
use crate::serve::mqtt::Mqtt;
use crate::serve::mqtt::broker::Broker;
use crate::serve::mqtt::subscriber::{self, Subscriber};
use crate::serve::{http, line, rest, thrift};
use crate::store::{self, Store, Workers};
use crate::table::{DEFAULT_TABLE, Database};

/// How long connections get to finish when the daemon is asked to stop.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves until SIGTERM or SIGINT, and then drains and syncs.
pub fn run(options: Options) -> Result<()> {
    let options = options.with_config_file()?;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::fit_to(options.budget()?);
    logging::start(options.log_level, options.log_format);
    // Each connection takes a file descriptor, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let start_runtime = |threads| {
        Builder::new_multi_thread().worker_threads(threads).max_blocking_threads(2 * cores + 2).enable_all().build()
    };
    let runtime = start_runtime(cores)?;
    // Thrift's calls are so small that a thread for each core spends a third of its time waking the others.
    let for_thrift = options.thrift.map(|_| start_runtime(cores.div_ceil(2))).transpose()?;
    let served = runtime.block_on(serve(&options, cores, for_thrift.as_ref().unwrap_or(&runtime)));
    for_thrift.into_iter().chain([runtime]).for_each(Runtime::shutdown_background);
    served
}

async fn serve(options: &Options, cores: usize, for_thrift: &Runtime) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Once this is handled, a write beyond `ulimit -f` fails as on a full disk, and does not kill the daemon.
    let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let schema_files = SchemaFiles::read(options.schemas.as_deref())?;
    let (schemas, brokers) = (schema_files.parse()?, options.brokers()?);
    let (path, budget, metrics) = (options.data_dir()?, options.budget()?, Metrics::new()?);
    let store = open_store(&path, budget, cores)?;
    store.set_size_cap(options.max_size.map(|Text(cap)| cap.0));
    store.damage().iter().for_each(|damage| tracing::error!("{}; see `saltern check`", damage.description));
    let database = Arc::new(Database::open(store, budget, cores, schemas.tables)?);

    let (users, tls) =
        (Users::load(database.store.clone(), budget)?, options.tls_files()?.map(Tls::start).transpose()?);
    let doors = &Doors { options, users, tls, budget };

    // Bound only now, so that whoever can connect is served.
    let http = bind("http", options.http, 8086, doors)?;
    let rest = bind("rest", options.rest.or(Some(Text(Address(None)))), 8080, doors)?;
    let line = bind("line", options.line, 9009, doors)?;
    let mqtt = bind("mqtt", options.mqtt_address(), 1883, doors)?;
    let thrift = bind("thrift", options.thrift.or(Some(Text(Address(None)))), 9090, doors)?;
    let listeners = [("http", &http), ("line", &line), ("mqtt", &mqtt), ("rest", &rest)];
    let urls = listeners.into_iter().filter_map(|(name, listener)| Some((name, listener.as_ref()?.url()))).collect();

    let fsync_seconds = metrics.fsync_seconds.clone();
    let on_sync = move |took: Duration| fsync_seconds.observe(took.as_secs_f64());
    let workers = Arc::new(Workers::start(database.store.clone(), options.sync_policy(), on_sync)?);
    let ingest = Ingest::new(
        database.clone(),
        workers.clone(),
        Rules::new(schemas.rules),
        budget,
        metrics.write_seconds.clone(),
    )?;
    if let Some(directory) = options.schemas.clone() {
        tokio::spawn(schemas::watch(directory, schema_files, ingest.clone()));
    }

    let (shutdown, mut banner) = (Shutdown::default(), format!("saltern {}\n", env!("CARGO_PKG_VERSION")));
    banner += &format!("  data  {}\n", path.display());
    let (mqtt, mqtt_banner) = start_mqtt(mqtt, brokers, &ingest, budget, &shutdown).await?;
    if let Some(listener) = http {
        banner += &format!("  http  {}\n", listener.url());
        http::serve(listener, http::Api::new(ingest.clone(), metrics, mqtt, urls, options.query_timeout()), &shutdown);
    }
    if let Some(listener) = rest {
        banner += &format!("  rest  {}\n", listener.url());
        rest::serve(listener, &ingest, options.query_timeout(), &shutdown);
    }
    if let Some(listener) = line {
        banner += &format!("  line  {}\n", listener.url());
        let table = database.destination_or_create(options.line_table.as_deref().unwrap_or(DEFAULT_TABLE))?;
        line::serve(listener, ingest.clone(), table, &shutdown);
    }
    if let Some(listener) = thrift {
        banner += &format!("  thrift {}\n", listener.url());
        let _spawning_there = for_thrift.enter();
        thrift::serve(listener, &ingest, options.query_timeout(), &shutdown);
    }
    // Nobody may be reading, and that is no reason to stop.
    let _ = writeln!(std::io::stdout(), "{banner}{mqtt_banner}ready");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    database.store.stop_compacting();
    shutdown.requested.cancel();
    shutdown.tasks.close();
    if tokio::time::timeout(DRAIN_TIMEOUT, shutdown.tasks.wait()).await.is_err() {
        tracing::warn!("stopping with {} connections still busy", shutdown.tasks.len());
    }
    workers.stop().context("cannot sync the last writes")?;
    // Store files have a size on record and the WAL has not, so only then is a file that gets cut short noticed.
    if let Err(error) = database.store.flush() {
        tracing::warn!(%error, "cannot flush, so the next start will read the log");
    }
    Ok(())
}

fn open_store(path: &Path, budget: Budget, cores: usize) -> Result<Store> {
    let cannot_open = || format!("cannot open the data directory {}", path.display());
    let disk = Arc::new(OsDisk::open(path).with_context(cannot_open)?);
    store::Restoration::check_none_unfinished(&*disk).with_context(cannot_open)?;
    Store::open(disk, Arc::new(SystemClock::default()), store::Options::new(budget, cores)).with_context(cannot_open)
}

/// The users in the data directory of a daemon that is not running.
pub fn open_users(path: &Path) -> Result<Arc<Users>> {
    let budget = Options::default().budget()?;
    Ok(Users::load(open_store(path, budget, 1)?.into(), budget)?)
}

/// Returns the parts that run, and their start-up lines.
async fn start_mqtt(
    listener: Option<Listener>,
    brokers: Vec<subscriber::Settings>,
    ingest: &Arc<Ingest>,
    budget: Budget,
    shutdown: &Shutdown,
) -> Result<(Mqtt, String)> {
    let mut banner = listener.as_ref().map_or(String::new(), |it| format!("  mqtt  {}\n", it.url()));
    banner.extend(brokers.iter().map(|broker| format!("  from  {}\n", broker.name())));
    let broker = listener.map(|listener| Broker::serve(listener, ingest.clone(), budget, shutdown)).transpose()?;
    let subscribers = Subscriber::start_all(brokers, ingest, budget, shutdown).await?;
    Ok((Mqtt { broker, subscribers }, banner))
}

/// What decides who may use a listener, and how.
struct Doors<'a> {
    options: &'a Options,
    users: Arc<Users>,
    tls: Option<Arc<Tls>>,
    budget: Budget,
}

fn bind(name: &str, given: Option<Text<Address>>, default_port: u16, doors: &Doors) -> Result<Option<Listener>> {
    let address =
        given.map_or(Some(SocketAddr::from((Ipv4Addr::LOCALHOST, default_port))), |Text(Address(address))| address);
    let settings = Settings {
        users: doors.users.clone(),
        grants: doors.options.grants(name),
        host_names: doors.options.host_name.clone(),
        tls: doors.tls.clone().filter(|_| doors.options.wants_tls(name)),
        budget: doors.budget,
    };
    address.map(|address| Listener::bind(name, address, settings).map_err(|why| anyhow!(why))).transpose()
}
