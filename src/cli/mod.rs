//! The commands, and their output.

mod backup;
mod check;
mod client;
mod data_dir;
mod delete;
mod examples;
mod explain;
mod export;
mod import;
mod latest;
mod login;
mod operate;
mod options;
mod plot;
mod progress;
mod read;
mod reply;
mod shell;
mod table;
mod tail;
mod users;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::daemon;
pub use login::Login;

/// A sensor database: MQTT and line protocol in, durable, latest values and ranges out.
#[derive(Parser)]
#[command(name = "saltern", version)]
enum Command {
    /// Run the daemon
    Serve(Box<daemon::Options>),
    /// Show each field's newest value, and its age
    Latest(latest::Latest),
    /// Show readings, newest first, or aggregates of them
    Range(read::Range),
    /// List the series that have readings
    Series(read::Series),
    /// Show readings as they arrive
    Tail(tail::Tail),
    /// Show where series were silent for longer than expected
    Gaps(read::Gaps),
    /// Store the readings in files
    Import(import::Import),
    /// Write readings, oldest first, as CSV, NDJSON, line protocol or Parquet
    Export(export::Export),
    /// Remove readings, after showing what would go
    Delete(delete::Delete),
    /// Show what has been received and stored
    Status(operate::Status),
    /// List input that was rejected or ignored, or replay it
    Rejects(operate::Rejects),
    /// Show what an MQTT message would become; needs no daemon
    Explain(explain::Explain),
    /// Run HBase's shell commands: create, put, get, scan and the rest
    Shell(shell::Shell),
    /// Move everything in memory into store files, and trim the log
    Flush(client::Client),
    /// Rewrite the store files without what was deleted, overwritten or has expired
    Compact(client::Client),
    /// Copy a running daemon's data to a folder or S3, sending only what is new
    Backup(backup::Backup),
    /// Check a backup, and make a new data directory of it; needs no daemon
    Restore(backup::Restore),
    /// Read every byte of a data directory that is not in use, and say what is damaged
    Check(check::Check),
    /// Add, import, list or revoke users
    #[command(subcommand)]
    User(users::Users),
    /// Print the script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let matches = examples::add(Command::command()).get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let out = &mut BufWriter::new(io::stdout());
    let outcome = match command {
        Command::Serve(options) => daemon::run(*options),
        Command::Latest(query) => query.run(out),
        Command::Range(query) => query.run(out),
        Command::Series(query) => query.run(out),
        Command::Tail(query) => query.run(out),
        Command::Gaps(query) => query.run(out),
        Command::Import(import) => import.run(out),
        Command::Export(export) => export.run(out),
        Command::Delete(delete) => delete.run(out),
        Command::Status(status) => status.run(out),
        Command::Rejects(rejects) => rejects.run(out),
        Command::Explain(explain) => explain.run(out),
        Command::Shell(shell) => shell.run(out),
        Command::Flush(client) => operate::maintain(&client, "/api/v1/flush", out),
        Command::Compact(client) => operate::maintain(&client, "/api/v1/compact", out),
        Command::Backup(backup) => backup.run(out),
        Command::Restore(restore) => restore.run(out),
        Command::Check(check) => check.run(out),
        Command::User(users) => users.run(out),
        Command::Completions { shell } => print_completions(shell, out),
    };
    match outcome.and(out.flush().map_err(Into::into)) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has what it wanted.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("saltern: {}", table::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn print_completions(shell: clap_complete::Shell, out: &mut impl Write) -> anyhow::Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "saltern", &mut script);
    Ok(out.write_all(&script)?)
}
