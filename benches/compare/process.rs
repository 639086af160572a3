//! A server's process and scratch directory, and what Linux says that they use.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::api::retry;
use crate::options::Options;

/// The longest that a server may take over any one step.
pub const PATIENCE: Duration = Duration::from_secs(600);

const START_PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it kills the process and removes the directory.
pub struct Process {
    child: Child,
    command: Command,
    home: TempDir,
}

impl Process {
    /// Starts the command that `prepare` makes for a new, empty directory.
    pub fn start(options: &Options, prepare: impl FnOnce(&Path) -> Result<Command>) -> Result<Process> {
        let home = TempDir::with_prefix_in("compare-", &options.scratch)?;
        let mut command = prepare(home.path())?;
        let log = File::create(home.path().join("output"))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // Settings in the environment would take a system off its defaults.
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        let child = command.spawn().with_context(|| format!("starting {}", command.get_program().display()))?;
        Ok(Process { child, command, home })
    }

    /// Waits for `probe` to succeed, unless the process exits first.
    pub fn wait_until_up<T>(&mut self, mut probe: impl FnMut() -> Result<T>) -> Result<()> {
        let exit = retry(START_PATIENCE, || match self.child.try_wait()? {
            None => probe().map(|_| None),
            exit => Ok(exit),
        })?;
        let Some(status) = exit else { return Ok(()) };
        let output = fs::read_to_string(self.path("output"))?;
        bail!("it ended at once ({status}): {}", output.trim().lines().take(5).collect::<Vec<_>>().join(" "))
    }

    /// Asks it to shut down, and waits until it has.
    pub fn stop(&mut self) -> Result<()> {
        // Once its exit has been seen, its id may belong to another process.
        ensure!(self.child.try_wait()?.is_none(), "it has exited");
        kill_process(Pid::from_child(&self.child), Signal::TERM)?;
        retry(PATIENCE, || self.child.try_wait()?.context("it does not stop")).map(drop)
    }

    /// Starts it again on the same directory, with settings added to its environment.
    pub fn restart(&mut self, settings: &[(&str, &str)]) -> Result<()> {
        self.stop()?;
        self.child = self.command.envs(settings.iter().copied()).spawn()?;
        Ok(())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// User and system time so far, of all its threads.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        // These are fields 14 and 15. The second, the program's name, may hold spaces.
        let (_, after_name) = stat.rsplit_once(") ").context("no name in /proc/PID/stat")?;
        let ticks = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }

    pub fn peak_mib(&self) -> Result<f64> {
        self.status_mib("VmHWM:")
    }

    pub fn resident_mib(&self) -> Result<f64> {
        self.status_mib("VmRSS:")
    }

    fn status_mib(&self, key: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib =
            status.lines().find_map(|line| line.strip_prefix(key)?.strip_suffix("kB")).context("it has exited")?;
        Ok(kib.trim().parse::<f64>()? / 1024.0)
    }

    /// Times `work`, and gives the figures of a throughput table: thousands of items a second, thousands for each
    /// second of this process's CPU, and its peak memory.
    pub fn throughput(&self, items: u64, work: impl FnOnce() -> Result<()>) -> Result<Vec<Option<f64>>> {
        let (cpu_before, started) = (self.cpu_seconds()?, Instant::now());
        work()?;
        let (seconds, cpu_seconds) = (started.elapsed().as_secs_f64(), self.cpu_seconds()? - cpu_before);
        let thousands_per = |seconds: f64| (seconds > 0.0).then(|| items as f64 / 1e3 / seconds);
        Ok(vec![thousands_per(seconds), thousands_per(cpu_seconds), Some(self.peak_mib()?)])
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            self.child.wait().ok();
        }
    }
}

/// Loopback addresses that nothing listens on.
pub fn free_addresses<const N: usize>() -> Result<[SocketAddr; N]> {
    // All stay bound until the last is chosen, so that no two are the same.
    let listeners = (0..N).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<io::Result<Vec<_>>>()?;
    let addresses = listeners.iter().map(TcpListener::local_addr).collect::<io::Result<Vec<_>>>()?;
    Ok(addresses.as_slice().try_into()?)
}

/// Every file under a directory, with its size. The holes in a sparse file, which some peers make, are not counted.
pub fn files(directory: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        match entry.metadata()? {
            metadata if metadata.is_dir() => found.extend(files(&entry.path())?),
            metadata => found.push((entry.path(), metadata.len().min(metadata.blocks() * 512))),
        }
    }
    Ok(found)
}

pub fn size(directory: &Path) -> Result<u64> {
    // A file may be deleted between being listed and being measured.
    Ok(retry(Duration::from_secs(1), || files(directory))?.iter().map(|(_, bytes)| bytes).sum())
}

/// A directory's size once it has stopped changing, for peers that do not say when they have finished.
pub fn settled_size(directory: &Path) -> Result<u64> {
    const QUIET: Duration = Duration::from_secs(5);
    let (mut last, mut changed) = (0, Instant::now());
    retry(PATIENCE, || {
        let now = size(directory)?;
        if now != last {
            (last, changed) = (now, Instant::now());
        }
        ensure!(changed.elapsed() >= QUIET, "its files keep changing");
        Ok(now)
    })
}
