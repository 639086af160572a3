//! The log, on standard error. Nothing is logged per request or per connection unless `debug` is asked for.

use serde::Deserialize;
use tracing::level_filters::LevelFilter;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Off,
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

pub fn start(level: Option<LogLevel>, format: Option<LogFormat>) {
    let level = match level.unwrap_or_default() {
        LogLevel::Off => LevelFilter::OFF,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    match format.unwrap_or_default() {
        LogFormat::Text => log.with_max_level(level).init(),
        LogFormat::Json => log.with_max_level(level).json().flatten_event(true).init(),
    }
}
