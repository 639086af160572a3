//! The daemon's options. Each comes from the command line, or else a `SALTERN_*` variable, or else the config file.

use std::fmt::Display;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Deserializer, de};

use super::logging::{LogFormat, LogLevel};
use crate::base::limits::{Budget, QUERY_TIME};
use crate::serve::access::Grant;
use crate::serve::listener::{Protocol, TlsFiles};
use crate::serve::mqtt::subscriber;
use crate::store::SyncPolicy;

#[derive(Debug, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Options {
    /// Where the data is kept [default: the user's data directory, such as ~/.local/share/saltern]
    #[arg(long, env = "SALTERN_DATA_DIR", value_name = "DIR")]
    #[serde(alias = "data_dir")]
    pub data_dir: Option<PathBuf>,

    /// A TOML file with any of these options, by the same names
    #[arg(long, env = "SALTERN_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// A directory of TOML files with table settings and topic rules; changes to it are picked up while running
    #[arg(long, env = "SALTERN_SCHEMAS", value_name = "DIR")]
    pub schemas: Option<PathBuf>,

    /// The ceiling on memory, such as 256MiB [default: a quarter of the machine's]
    #[arg(long, env = "SALTERN_MEMORY", value_name = "SIZE")]
    pub memory: Option<Text<Memory>>,

    /// Refuse writes when the data has this size, such as 20GiB, or evict where a schema says so [default: no cap]
    #[arg(long, env = "SALTERN_MAX_SIZE", value_name = "SIZE")]
    #[serde(alias = "max_size")]
    pub max_size: Option<Text<SizeCap>>,

    /// `always`, or a duration such as 5s: acknowledge first, and lose up to that long on a power cut [default: always]
    #[arg(long, env = "SALTERN_SYNC", value_name = "WHEN")]
    pub sync: Option<Text<Sync>>,

    /// The least important events that are logged; `debug` adds why each connection ended [default: info]
    #[arg(long, env = "SALTERN_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,

    /// Lines for people, or a JSON object a line [default: text]
    #[arg(long, env = "SALTERN_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,

    /// The longest that a query may work without adding to its result, such as 30s, or `off` [default: 5m]
    #[arg(long, env = "SALTERN_QUERY_TIMEOUT", value_name = "TIME")]
    #[serde(alias = "query_timeout")]
    pub query_timeout: Option<Text<TimeLimit>>,

    /// The address of the HTTP API, or `off` [default: 127.0.0.1:8086]
    #[arg(long, env = "SALTERN_HTTP", value_name = "ADDR")]
    pub http: Option<Text<Address>>,

    /// The address of HBase's REST API, such as 127.0.0.1:8080 [default: off]
    #[arg(long, env = "SALTERN_REST", value_name = "ADDR")]
    pub rest: Option<Text<Address>>,

    /// The address for line protocol over TCP, or `off` [default: 127.0.0.1:9009]
    #[arg(long, env = "SALTERN_LINE", value_name = "ADDR")]
    pub line: Option<Text<Address>>,

    /// The table that lines over TCP go to [default: readings]
    #[arg(long, env = "SALTERN_LINE_TABLE", value_name = "NAME")]
    pub line_table: Option<String>,

    /// The address for HBase's Thrift 1 API, as in 127.0.0.1:9090 [default: off]
    #[arg(long, env = "SALTERN_THRIFT", value_name = "ADDR")]
    pub thrift: Option<Text<Address>>,

    /// The address of the MQTT listener, or `off` [default: 127.0.0.1:1883, or off with --subscribe]
    #[arg(long, env = "SALTERN_MQTT", value_name = "ADDR")]
    pub mqtt: Option<Text<Address>>,

    /// A broker to take messages from, such as mqtt://localhost or mqtts://USER@HOST?password-file=FILE; repeatable
    #[arg(long, env = "SALTERN_SUBSCRIBE", value_name = "URL", hide_env_values = true)]
    #[serde(deserialize_with = "one_or_many")]
    pub subscribe: Vec<String>,

    /// A topic filter to subscribe to; repeatable [default: #]
    #[arg(long, env = "SALTERN_TOPIC", value_name = "FILTER")]
    #[serde(deserialize_with = "one_or_many")]
    pub topic: Vec<String>,

    /// Let anyone write to a listener, or do more, from anywhere or not: `mqtt`, `http=read+write`, `line@10.0.0.0/8`
    #[arg(long, env = "SALTERN_ANONYMOUS", value_name = "LISTENER[=RIGHTS][@RANGES]", value_delimiter = ',')]
    #[serde(deserialize_with = "parse_each")]
    pub anonymous: Vec<Text<Anonymous>>,

    /// A PEM file with the certificate chain for TLS; it and the other TLS files are read again when they change
    #[arg(long, env = "SALTERN_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// A PEM file with the certificate's private key [default: the same file]
    #[arg(long, env = "SALTERN_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// A PEM file with the authority of client certificates, each of which stands for the user of its common name
    #[arg(long, env = "SALTERN_TLS_CLIENT_CA", value_name = "FILE")]
    pub tls_client_ca: Option<PathBuf>,

    /// The listeners that use TLS, such as `http,mqtt` [default: all, once there is a --tls-cert]
    #[arg(long, env = "SALTERN_TLS", value_name = "LISTENER", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_many")]
    pub tls: Vec<String>,

    /// A name beside localhost by which browsers without credentials come through loopback, as from a proxy; repeatable
    #[arg(long, env = "SALTERN_HOST_NAME", value_name = "NAME", value_delimiter = ',')]
    #[serde(deserialize_with = "one_or_many")]
    pub host_name: Vec<String>,
}

impl Options {
    /// Fills in what is not set from the config file, if there is one. Its paths are relative to itself.
    pub fn with_config_file(self) -> Result<Options> {
        let Some(path) = &self.config else { return Ok(self) };
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let file: Options = super::toml_file::parse(path, &text)?;
        // No shell has seen these paths, so a leading `~` is still there.
        let beside_file = |given: PathBuf| match (given.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.with_file_name("").join(given),
        };
        Ok(Options {
            data_dir: self.data_dir.or(file.data_dir.map(beside_file)),
            schemas: self.schemas.or(file.schemas.map(beside_file)),
            memory: self.memory.or(file.memory),
            max_size: self.max_size.or(file.max_size),
            sync: self.sync.or(file.sync),
            log_level: self.log_level.or(file.log_level),
            log_format: self.log_format.or(file.log_format),
            query_timeout: self.query_timeout.or(file.query_timeout),
            http: self.http.or(file.http),
            rest: self.rest.or(file.rest),
            line: self.line.or(file.line),
            thrift: self.thrift.or(file.thrift),
            line_table: self.line_table.or(file.line_table),
            mqtt: self.mqtt.or(file.mqtt),
            subscribe: if self.subscribe.is_empty() { file.subscribe } else { self.subscribe },
            topic: if self.topic.is_empty() { file.topic } else { self.topic },
            anonymous: if self.anonymous.is_empty() { file.anonymous } else { self.anonymous },
            tls_cert: self.tls_cert.or(file.tls_cert.map(beside_file)),
            tls_key: self.tls_key.or(file.tls_key.map(beside_file)),
            tls_client_ca: self.tls_client_ca.or(file.tls_client_ca.map(beside_file)),
            tls: if self.tls.is_empty() { file.tls } else { self.tls },
            host_name: if self.host_name.is_empty() { file.host_name } else { self.host_name },
            config: self.config,
        })
    }

    pub fn data_dir(&self) -> Result<PathBuf> {
        let default = || Some(dirs::data_dir()?.join("saltern"));
        self.data_dir.clone().or_else(default).context("there is no home directory; give --data-dir")
    }

    pub fn budget(&self) -> Result<Budget> {
        self.memory.map_or_else(default_budget, |Text(Memory(budget))| Ok(budget))
    }

    pub fn sync_policy(&self) -> SyncPolicy {
        self.sync.map_or(SyncPolicy::Always, |Text(Sync(policy))| policy)
    }

    pub fn query_timeout(&self) -> Duration {
        self.query_timeout.map_or(QUERY_TIME, |Text(TimeLimit(limit))| limit)
    }

    /// The brokers to subscribe to. One value may hold several URLs, apart by spaces, since a variable cannot repeat.
    pub fn brokers(&self) -> Result<Vec<subscriber::Settings>> {
        ensure!(self.topic.is_empty() || !self.subscribe.is_empty(), "--topic needs --subscribe");
        subscriber::Settings::parse_all(self.subscribe.iter().flat_map(|urls| urls.split_whitespace()), &self.topic)
    }

    /// A daemon that subscribes is likely to be beside a broker, which has the usual port.
    pub fn mqtt_address(&self) -> Option<Text<Address>> {
        self.mqtt.or((!self.subscribe.is_empty()).then_some(Text(Address(None))))
    }

    pub fn grants(&self, listener: &str) -> Vec<Grant> {
        self.anonymous.iter().filter(|it| it.0.listener == listener).map(|it| it.0.grant.clone()).collect()
    }

    pub fn tls_files(&self) -> Result<Option<TlsFiles>> {
        self.tls.iter().try_for_each(|name| Protocol::named(name).map(drop)).map_err(|why| anyhow!("--tls: {why}"))?;
        let Some(certificate) = self.tls_cert.clone() else {
            let is_asked_for = !self.tls.is_empty() || self.tls_key.is_some() || self.tls_client_ca.is_some();
            ensure!(!is_asked_for, "TLS needs --tls-cert");
            return Ok(None);
        };
        let key = self.tls_key.clone().unwrap_or_else(|| certificate.clone());
        Ok(Some(TlsFiles { certificate, key, client_ca: self.tls_client_ca.clone() }))
    }

    /// Whether a listener uses the TLS files, if there are any.
    pub fn wants_tls(&self, listener: &str) -> bool {
        self.tls.is_empty() || self.tls.iter().any(|name| name == listener)
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Strings {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Strings::deserialize(input)? {
        Strings::One(one) => vec![one],
        Strings::Many(many) => many,
    })
}

fn parse_each<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(input: D) -> Result<Vec<T>, D::Error> {
    one_or_many(input)?.iter().map(|text| text.parse().map_err(de::Error::custom)).collect()
}

fn default_budget() -> Result<Budget> {
    let mut system = sysinfo::System::new().context("cannot tell how much memory there is; give --memory")?;
    system.refresh_memory();
    let total = system.total_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory));
    Ok(Budget { total: usize::try_from(total / 4).unwrap_or(usize::MAX / 4).max(Budget::SMALLEST) })
}

/// A value that is written the same way on the command line and in the file.
#[derive(Clone, Copy, Debug)]
pub struct Text<T>(pub T);

impl<T: FromStr> FromStr for Text<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Text<T>, T::Err> {
        text.parse().map(Text)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Text<T>, D::Error> {
        // A bare number gets the option's own account of what it takes.
        let value = toml::Value::deserialize(input)?;
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse).map_err(de::Error::custom)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Memory(Budget);

impl FromStr for Memory {
    type Err = String;

    fn from_str(text: &str) -> Result<Memory, String> {
        let total = text.parse::<bytesize::ByteSize>().ok().and_then(|size| usize::try_from(size.0).ok());
        let budget = total.filter(|&total| total >= Budget::SMALLEST).map(|total| Memory(Budget { total }));
        budget.ok_or(format!("expected a size such as 256MiB or 2GiB, and at least {}MiB", Budget::SMALLEST >> 20))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SizeCap(pub u64);

impl FromStr for SizeCap {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<SizeCap, Self::Err> {
        let size = text.parse::<bytesize::ByteSize>().ok().filter(|&size| size >= bytesize::ByteSize::mb(4));
        size.map(|size| SizeCap(size.0)).ok_or("expected a size such as 500MiB or 20GiB, and at least 4MB")
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sync(SyncPolicy);

impl FromStr for Sync {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Sync, Self::Err> {
        match humantime::parse_duration(text) {
            _ if text == "always" => Ok(Sync(SyncPolicy::Always)),
            Ok(delay) if !delay.is_zero() && delay.as_secs() <= 86_400 => Ok(Sync(SyncPolicy::Within(delay))),
            _ => Err("expected always, or a duration of up to a day such as 5s"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TimeLimit(Duration);

impl FromStr for TimeLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<TimeLimit, Self::Err> {
        let limit = if text == "off" { Some(Duration::MAX) } else { humantime::parse_duration(text).ok() };
        limit.filter(|limit| !limit.is_zero()).map(TimeLimit).ok_or("expected a duration such as 30s, or off")
    }
}

/// `None` is off.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub Option<SocketAddr>);

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Address, Self::Err> {
        if text == "off" {
            return Ok(Address(None));
        }
        // `localhost` is also ::1, but most devices and clients try only IPv4.
        let address = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
        address
            .map(|address| Address(Some(address)))
            .ok_or("expected an address and port such as 127.0.0.1:8086, or off")
    }
}

#[derive(Clone, Debug)]
pub struct Anonymous {
    listener: &'static str,
    grant: Grant,
}

impl FromStr for Anonymous {
    type Err = String;

    fn from_str(text: &str) -> Result<Anonymous, String> {
        let (listener, grant) = text.split_at(text.find(['=', '@']).unwrap_or(text.len()));
        Ok(Anonymous { listener: Protocol::named(listener)?.name, grant: grant.trim_start_matches('=').parse()? })
    }
}
