//! HBase's shell commands, run one at a time for `saltern shell`. `commands.rs` lists them.
//!
//! The daemon reads a command and lays out its output, so the client only has to know where a command ends.

mod about;
mod arguments;
mod cells;
mod commands;
mod families;
mod quoted;
mod reads;
mod screen;
pub mod syntax;
mod tables;
mod writes;

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::mpsc;

pub use commands::COMMANDS;
pub use screen::{Screen, readable, took};

use super::access::{Caller, Refusal, Right};
use crate::base::limits::{KIB, SHELL_COMMAND_LINES};
use crate::query::rows::{Page, Rows, RowsError, Scanner};
use crate::table::Database;
use arguments::{Arguments, closest};
use syntax::{Mistake, parse};

/// Output is sent once there is this much of it.
const PIECE_BYTES: usize = 64 * KIB;
const PAGE_ROWS: usize = 1_000;

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error(transparent)]
    Refusal(#[from] Refusal),
    #[error(transparent)]
    Rows(#[from] RowsError),
}

type Outcome = Result<(), ShellError>;

/// One command's surroundings.
pub struct Session {
    pub database: Arc<Database>,
    pub rows: Rows,
    pub caller: Caller,
    pub screen: Screen,
    /// Takes the output. While it is full, the command waits.
    pub pieces: mpsc::Sender<String>,
}

impl Session {
    pub async fn run(mut self, text: &str) -> Outcome {
        let started = Instant::now();
        let Some(call) = parse(text).map_err(|mistake| unfinished_within_limit(mistake, text))? else { return Ok(()) };
        if parse(&text[call.end..]).map_or(true, |next| next.is_some()) {
            return Err(Mistake::new(call.end, "send one command at a time").into());
        }
        let command = commands::find(&call.name, call.at)?;
        let (mut arguments, mut table, mut at) = (Arguments::new(call, command.options), String::new(), 0);
        if let Some(rights) = command.table_rights {
            let name = arguments.required("a table's name")?;
            (at, table) = (name.at, name.text()?);
            let rights = if rights.is_empty() && !self.caller.knows(&table) { &[Right::Read] } else { rights };
            rights.iter().try_for_each(|&right| self.caller.require(right, &table))?;
        }
        match (command.run)(&mut self, &table, arguments).await {
            Err(ShellError::Rows(error)) => return Err(self.reworded(error, command.name, at)),
            outcome => outcome?,
        }
        self.screen.finish(started.elapsed());
        self.send().await;
        Ok(())
    }

    /// In HBase's words, which scripts look for.
    fn reworded(&self, error: RowsError, command: &str, at: usize) -> ShellError {
        let message = match error {
            RowsError::UnknownTable(table) => {
                let known = self.known_tables();
                let meant = closest(&table, known.iter().map(String::as_str));
                let hint = meant.map(|meant| format!(" Did you mean '{meant}'?")).unwrap_or_default();
                match command {
                    "describe" | "desc" | "enable" | "disable" | "drop" => {
                        format!("Table {table} does not exist.{hint}")
                    }
                    _ => format!("Unknown table {table}!{hint}"),
                }
            }
            RowsError::Exists(table) => format!("Table already exists: {table}!"),
            RowsError::Disabled(table) => format!("Table {table} is disabled!"),
            RowsError::Enabled(table) => format!("Table {table} is enabled. Disable it first."),
            RowsError::UnknownFamily { table, family } => {
                let families = self.rows.describe(&table).into_iter().flat_map(|table| table.families);
                let names: Vec<String> = families.map(|family| family.name).collect();
                let why = format!("Unknown column family {family}! Table {table} has {}.", names.join(", "));
                return RowsError::Invalid(why).into();
            }
            other => return other.into(),
        };
        Mistake::new(at, message).into()
    }

    fn known_tables(&self) -> Vec<String> {
        self.rows.names().into_iter().filter(|name| self.caller.knows(name)).collect()
    }

    /// The next page may be long in coming, so a terminal is first shown what there is.
    async fn next_page(&mut self, scanner: &Scanner) -> Result<Option<Page>, RowsError> {
        if self.screen.width.is_some() {
            self.send().await
        } else {
            self.send_if_full().await
        }
        Ok(Some(scanner.next(PAGE_ROWS).await?).filter(|page| !page.is_empty()))
    }

    async fn send(&mut self) {
        if !self.screen.text.is_empty() {
            // Whoever runs a command drops it when its client has gone.
            _ = self.pieces.send(std::mem::take(&mut self.screen.text)).await;
        }
    }

    async fn send_if_full(&mut self) {
        if self.screen.text.len() >= PIECE_BYTES {
            self.send().await;
        }
    }
}

/// The client gives up waiting for the end of a command after so many lines.
fn unfinished_within_limit(mut mistake: Mistake, text: &str) -> Mistake {
    if mistake.is_unfinished && text.lines().count() >= SHELL_COMMAND_LINES {
        mistake.message += &format!(" within the {SHELL_COMMAND_LINES} lines that a command may have");
    }
    mistake
}
