//! Opens the folder or the bucket that a user names.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use crate::base::disk::OsDisk;

/// For one request. It lets several pieces at once through an uplink of 256 kbit/s.
const REQUEST_TIMEOUT: &str = "10m";
const RETRIES: usize = 8;

#[derive(Clone)]
pub enum Location {
    Folder(PathBuf),
    Bucket { bucket: String, prefix: String },
}

impl std::str::FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Location> {
        let Some((scheme, rest)) = text.split_once("://") else { return Ok(Location::Folder(text.into())) };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = !bucket.is_empty() && bucket.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
        ensure!(scheme.eq_ignore_ascii_case("s3") && is_name, "expected a folder, or s3://BUCKET/PREFIX");
        Ok(Location::Bucket { bucket: bucket.into(), prefix: prefix.trim_matches('/').into() })
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Location::Folder(path) => path.display().fmt(out),
            Location::Bucket { bucket, prefix } => write!(out, "s3://{bucket}/{prefix}"),
        }
    }
}

impl Location {
    /// Makes a missing folder as a data directory is made: durably, and for its owner alone.
    pub fn create(&self) -> Result<()> {
        match self {
            Location::Folder(path) if !path.exists() => {
                OsDisk::open(path).map(drop).with_context(|| format!("cannot create {self}"))
            }
            _ => Ok(()),
        }
    }

    pub fn open(&self) -> Result<Arc<dyn ObjectStore>> {
        match self {
            Location::Folder(path) if !path.is_dir() => bail!("{self} is not a folder"),
            Location::Folder(path) => Ok(Arc::new(LocalFileSystem::new_with_prefix(path)?.with_fsync(true))),
            Location::Bucket { bucket, prefix } => {
                let prefix = object_store::path::Path::parse(prefix)?;
                Ok(Arc::new(PrefixStore::new(from_environment()?.with_bucket_name(bucket).build()?, prefix)))
            }
        }
    }
}

fn from_environment() -> Result<AmazonS3Builder> {
    // It fails only if there is one already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build than aws-lc")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let mut builder = AmazonS3Builder::from_env();
    let is_set = |key| builder.get_config_value(key).is_some();
    // Given none of these, the library would ask a metadata address that most machines do not have, and wait.
    let sources: [&[Key]; 5] = [
        &[Key::AccessKeyId, Key::SecretAccessKey],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
        &[Key::MetadataEndpoint],
    ];
    ensure!(
        sources.iter().any(|keys| keys.iter().all(is_set)),
        "there are no credentials for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    );
    let endpoint = builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint));
    if let Some(endpoint) = endpoint {
        let is_url = endpoint.parse::<reqwest::Url>().is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        ensure!(is_url, "AWS_ENDPOINT_URL must be an address such as https://s3.example.com");
        if std::env::var_os("AWS_ALLOW_HTTP").is_none() {
            builder = builder.with_allow_http(endpoint.starts_with("http://"));
        }
    }
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT);
    }
    let retry_timeout = Duration::from_secs(600);
    Ok(builder.with_retry(RetryConfig { max_retries: RETRIES, retry_timeout, ..RetryConfig::default() }))
}
