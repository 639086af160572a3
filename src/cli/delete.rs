//! `delete`, which first shows what it would remove.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};

use super::options::{Period, Selection};

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    period: Period,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Only count what would be removed
    #[arg(long)]
    dry_run: bool,
}

impl Delete {
    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        let delete = |dry_run: bool| {
            let parameters =
                [self.selection.parameters(), self.period.parameters(), vec![("dry_run", dry_run.to_string())]]
                    .concat();
            let counts = self.selection.client.post("/api/v1/delete", &parameters)?;
            let text = format!(
                "{} values from {} readings of {} series",
                counts["values"], counts["readings"], counts["series"]
            );
            anyhow::Ok((counts["values"] != 0, text))
        };
        if self.dry_run || !self.yes {
            let (is_any, counts) = delete(true)?;
            writeln!(out, "this would remove {counts}")?;
            if self.dry_run || !is_any {
                return Ok(());
            }
            out.flush()?;
            confirm()?;
        }
        Ok(writeln!(out, "removed {}", delete(false)?.1)?)
    }
}

fn confirm() -> Result<()> {
    if io::stdin().is_terminal() {
        eprint!("remove them for good? [y/N] ");
    }
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    if !["y", "yes"].contains(&&answer.trim().to_lowercase()[..]) {
        bail!("nothing was removed; answer y, or give --yes");
    }
    Ok(())
}
