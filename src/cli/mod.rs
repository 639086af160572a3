//! The commands, and their output.

mod client;
mod explain;
mod operate;
mod read;
mod table;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::daemon;

/// A sensor database: MQTT and line protocol in, durable, latest values and ranges out.
#[derive(Parser)]
#[command(name = "saltern", version)]
enum Command {
    /// Run the daemon
    Serve(Box<daemon::Options>),
    /// Show each field's newest value
    Latest(read::Query),
    /// Show readings, newest first
    Range(read::Query),
    /// List the series that have readings
    Series(read::Query),
    /// Remove readings, after showing what would go
    Delete(read::Delete),
    /// Show what has been received and stored
    Status(operate::Status),
    /// List input that was rejected or ignored, or replay it
    Rejects(operate::Rejects),
    /// Show what an MQTT message would become; needs no daemon
    Explain(explain::Explain),
    /// Move everything in memory into store files, and trim the log
    Flush(client::Client),
    /// Rewrite the store files without what was deleted, overwritten or has expired
    Compact(client::Client),
}

pub fn main() -> ExitCode {
    let out = &mut BufWriter::new(io::stdout());
    let outcome = match Command::parse() {
        Command::Serve(options) => daemon::run(*options),
        Command::Latest(query) => query.run("/api/v1/latest", out),
        Command::Range(query) => query.run("/api/v1/range", out),
        Command::Series(query) => query.run("/api/v1/series", out),
        Command::Delete(delete) => delete.run(out),
        Command::Status(status) => status.run(out),
        Command::Rejects(rejects) => rejects.run(out),
        Command::Explain(explain) => explain.run(out),
        Command::Flush(client) => operate::maintain(&client, "/api/v1/flush", out),
        Command::Compact(client) => operate::maintain(&client, "/api/v1/compact", out),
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
