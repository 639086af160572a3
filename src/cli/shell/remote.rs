//! Runs a command in the daemon, and passes its output on until it ends or the user presses Ctrl-C.

use std::io::{self, BufRead, Write};
use std::{env, thread};

use anyhow::{Result, anyhow};
use chrono_tz::Tz;
use crossbeam_channel::{Receiver, bounded, never, select};
use serde::Deserialize;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::client::{Client, Parameters};
use crate::query::time_text::parse_zone;

const PATH: &str = "/api/v1/shell";

#[derive(Deserialize)]
pub struct Failure {
    #[serde(rename = "error")]
    pub message: String,
    /// The byte of the command that it is about.
    pub at: Option<usize>,
    /// It is not the daemon's answer to the command.
    #[serde(skip)]
    pub is_local: bool,
}

impl Failure {
    fn new(message: impl ToString) -> Failure {
        Failure { message: message.to_string(), at: None, is_local: true }
    }
}

#[derive(Clone)]
pub struct Remote {
    client: Client,
    zone: Tz,
    is_interactive: bool,
    interrupts: Receiver<()>,
}

impl Remote {
    pub fn new(client: Client, zone: Option<String>, is_interactive: bool) -> Result<Remote> {
        let local = || {
            let names = env::var("TZ").into_iter().chain(iana_time_zone::get_timezone());
            names.into_iter().find_map(|name| name.trim_start_matches(':').parse().ok()).unwrap_or(Tz::UTC)
        };
        let zone = zone.as_deref().map_or_else(|| Ok(local()), parse_zone).map_err(|why| anyhow!("--tz: {why}"))?;
        Ok(Remote { client, zone, is_interactive, interrupts: if is_interactive { interrupts()? } else { never() } })
    }

    /// The output of a short command.
    pub fn lines(&self, command: &str) -> Result<Vec<String>> {
        let reply = send(&self.client, &Parameters::new(), command).map_err(|failure| anyhow!(failure.message))?;
        Ok(reply.lines().collect::<io::Result<_>>()?)
    }

    /// The outer error is that of `out`.
    pub fn run(&self, command: &str, out: &mut impl Write) -> io::Result<Result<(), Failure>> {
        let mut parameters = vec![("tz", self.zone.name().to_owned()), ("echo", self.is_interactive.to_string())];
        parameters.extend(terminal_size::terminal_size_of(io::stdout()).map(|size| ("width", size.0.0.to_string())));
        let (client, command, (sender, pieces)) = (self.client.clone(), command.to_owned(), bounded(1));
        self.interrupts.try_iter().for_each(drop);
        // Once nobody takes its pieces, it closes the connection, which is what stops the daemon's work.
        thread::spawn(move || {
            let relayed = send(&client, &parameters, &command).and_then(|mut reply| {
                let broke_off = |_| Failure::new("the reply broke off, so what is shown is not all of it");
                loop {
                    let piece = reply.fill_buf().map_err(broke_off)?.to_vec();
                    reply.consume(piece.len());
                    if piece.is_empty() || sender.send(Ok(piece)).is_err() {
                        return Ok(());
                    }
                }
            });
            _ = relayed.map_err(|failure| sender.send(Err(failure)));
        });
        loop {
            select! {
                recv(self.interrupts) -> _ => {
                    return Ok(Err(Failure::new("interrupted; a change that had begun may still be made")));
                }
                recv(pieces) -> piece => match piece {
                    Ok(Ok(piece)) => out.write_all(&piece).and_then(|()| out.flush())?,
                    Ok(Err(failure)) => return Ok(Err(failure)),
                    Err(_) => return Ok(Ok(())),
                },
            }
        }
    }
}

fn send(client: &Client, parameters: &Parameters, command: &str) -> Result<impl BufRead + use<>, Failure> {
    let (status, reply) = client.exchange(PATH, parameters, command.as_bytes()).map_err(Failure::new)?;
    if status.is_success() {
        return Ok(reply);
    }
    let failure = serde_json::from_reader(reply).unwrap_or_else(|_| Failure::new(format!("the answer was {status}")));
    Err(if status == 401 { Failure::new(failure.message + "; see --token") } else { failure })
}

/// From now on Ctrl-C is a message, and does not end the process.
fn interrupts() -> io::Result<Receiver<()>> {
    let (runtime, (sender, receiver)) =
        (tokio::runtime::Builder::new_current_thread().enable_io().build()?, bounded(1));
    let mut signals = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    thread::spawn(move || {
        while runtime.block_on(signals.recv()).is_some() {
            _ = sender.try_send(());
        }
    });
    Ok(receiver)
}
