//! `shell`: HBase's shell. This end cuts the input into commands and shows the replies; the daemon runs them.

mod completion;
mod input;
mod remote;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use unicode_width::UnicodeWidthChar;

use super::client::Client;
use super::table::{counted, printable};
use crate::serve::shell::{COMMANDS, took};
use input::{Command, Input};
use remote::{Failure, Remote};

/// How much of a long line is shown on each side of a mistake.
const CONTEXT_CHARS: usize = 60;

#[derive(clap::Args)]
pub struct Shell {
    /// A file of commands [default: standard input]
    script: Option<PathBuf>,
    /// Go on after a command of a script has failed. The exit status still says so
    #[arg(long)]
    keep_going: bool,
    /// Read standard input as a script even if it is a terminal
    #[arg(long, short)]
    noninteractive: bool,
    /// The time zone in which timestamps are shown [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Shell {
    pub fn run(self, out: &mut impl Write) -> Result<()> {
        let script = self.script.filter(|path| path.as_os_str() != "-");
        let is_interactive = script.is_none() && !self.noninteractive && io::stdin().is_terminal();
        let remote = Remote::new(self.client, self.tz, is_interactive)?;
        let mut input = if is_interactive {
            let version = remote.lines("version")?.into_iter().next().unwrap_or_default();
            writeln!(out, "{}. Type help to see the commands, and exit to leave.", printable(&version))?;
            Input::terminal(remote.clone())?
        } else {
            Input::script(script.as_deref())?
        };
        let (mut failures, mut first_failed_line) = (0, None);
        while let Some(command) = out.flush().map_err(Into::into).and_then(|()| input.next_command())? {
            if matches!(command.name.as_str(), "exit" | "quit") {
                break;
            }
            let started = Instant::now();
            let Err(failure) = remote.run(&command.text, out)? else { continue };
            out.flush()?;
            eprintln!("{}{}", describe(&failure, &command), took(started.elapsed()));
            if !is_interactive {
                failures += 1;
                first_failed_line.get_or_insert(command.line_of(failure.at.unwrap_or(command.start)));
                if !self.keep_going {
                    break;
                }
            }
        }
        match first_failed_line {
            Some(line) if self.keep_going => bail!("{} failed, starting at line {line}", counted(failures, "command")),
            Some(line) => bail!("the script stopped at line {line}"),
            None => Ok(()),
        }
    }
}

fn describe(failure: &Failure, command: &Command) -> String {
    let mut text = format!("\nERROR: {}\n", printable(&failure.message));
    if let Some((before, after)) = failure.at.and_then(|at| command.text.split_at_checked(at)) {
        text += &pointer(before, after);
    }
    if !failure.is_local && COMMANDS.iter().any(|known| known.name == command.name) {
        text += &format!("\nFor usage try 'help \"{}\"'\n", command.name);
    }
    text + "\n"
}

/// The line on which `before` ends and `after` starts, with a mark under that place.
fn pointer(before: &str, after: &str) -> String {
    let (before, after) = if after.is_empty() { (before.trim_end(), after) } else { (before, after) };
    let shown = |chars: Vec<char>| printable(&String::from_iter(chars).replace('\t', " "));
    let mut before: Vec<char> = before.chars().rev().take_while(|&it| it != '\n').take(CONTEXT_CHARS).collect();
    before.reverse();
    let (before, after) =
        (shown(before), shown(after.chars().take_while(|&it| it != '\n').take(CONTEXT_CHARS).collect()));
    let indent: usize = before.chars().filter_map(char::width).sum();
    format!("  {before}{after}\n  {:indent$}^\n", "")
}
