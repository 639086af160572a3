//! `check`: verifies a data directory that no daemon is using.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;

use super::data_dir::DataDir;
use super::table::{counted, printable};
use crate::base::clock::SystemClock;
use crate::base::disk::OsDisk;
use crate::base::limits::{Budget, MIB};
use crate::base::time::to_rfc3339;
use crate::store::{self, Damage, Harm};

/// How many of the rowkeys that one file has lost are named.
const KEYS_LISTED: usize = 20;
const BUDGET: Budget = Budget { total: 128 * MIB };

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    data_dir: DataDir,
    /// Keep what can be read of each damaged file, and rename the file to end in .damaged
    #[arg(long)]
    set_aside: bool,
}

impl Check {
    pub fn run(self, out: &mut impl Write) -> Result<()> {
        let path = self.data_dir.path()?;
        ensure!(path.is_dir(), "there is no data directory at {}", path.display());
        let cannot = |verb: &str| format!("cannot {verb} {}", path.display());
        let disk = Arc::new(OsDisk::open(&path).with_context(|| cannot("check"))?);
        store::Restoration::check_none_unfinished(&*disk).with_context(|| cannot("check"))?;
        let options = store::Options::new(BUDGET, std::thread::available_parallelism().map_or(1, usize::from));
        let check =
            store::Check::run(disk, Arc::new(SystemClock::default()), options).with_context(|| cannot("check"))?;
        let (damage, size) = (check.store().damage(), ByteSize(check.store().disk_bytes()?));
        for damage in &damage {
            writeln!(out, "{}", printable(&damage.description))?;
            describe_loss(&check, damage, out)?;
        }
        out.flush()?;
        let faults = counted(damage.len() as u64, "fault");
        if damage.is_empty() {
            writeln!(out, "{size} checked in {}; all is sound", path.display())?;
        } else if self.set_aside {
            check.set_aside().with_context(|| cannot("mend"))?;
            writeln!(out, "{faults} dealt with; files that end in .damaged are no longer used")?;
        } else if damage.iter().all(|damage| damage.harm == Harm::None) {
            bail!("{faults} found, which the next start or --set-aside will mend");
        } else {
            bail!("{faults} found; restore a backup, or give up what is named above with --set-aside");
        }
        Ok(())
    }
}

fn describe_loss(check: &store::Check, damage: &Damage, out: &mut impl Write) -> Result<()> {
    if damage.harm != Harm::Unreadable {
        return Ok(());
    }
    let Some(keys) = check.keys_lost_from(damage) else {
        return Ok(writeln!(
            out,
            "  none of it can be saved; without it, what it overwrote or deleted may show again"
        )?);
    };
    writeln!(out, "  all of it can be saved{}", if keys.is_empty() { "" } else { " but for:" })?;
    for (key, times) in keys.iter().take(KEYS_LISTED) {
        let key = printable(&String::from_utf8_lossy(key));
        writeln!(out, "    {key} from {} to {}", to_rfc3339(times.oldest), to_rfc3339(times.newest))?;
    }
    if keys.len() > KEYS_LISTED {
        writeln!(out, "    and {} more", keys.len() - KEYS_LISTED)?;
    }
    Ok(())
}
