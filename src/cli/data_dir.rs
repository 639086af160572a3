//! The options of the commands that work on a data directory, and not through a daemon.

use std::path::PathBuf;

use anyhow::Result;

use crate::daemon;

#[derive(clap::Args)]
pub struct DataDir {
    /// The data directory [default: the one that `serve` uses]
    #[arg(long, env = "SALTERN_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The daemon's TOML file, for the data directory that it names
    #[arg(long, env = "SALTERN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl DataDir {
    pub fn path(&self) -> Result<PathBuf> {
        let (data_dir, config) = (self.data_dir.clone(), self.config.clone());
        daemon::Options { data_dir, config, ..Default::default() }.with_config_file()?.data_dir()
    }
}
