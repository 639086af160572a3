//! Mosquitto, without persistence: it acknowledges and relays, and stores nothing.

use std::fs;
use std::net::SocketAddr;

use anyhow::Result;

use super::program;
use crate::options::Options;
use crate::process::{Process, free_addresses};
use crate::sender;

pub struct Mosquitto {
    pub process: Process,
    pub address: SocketAddr,
}

impl Mosquitto {
    pub fn start(options: &Options) -> Result<Mosquitto> {
        let [address] = free_addresses()?;
        let mut process = Process::start(options, |home| {
            // By default it drops what a subscriber has not taken once 1,000 messages wait. Zero is no limit.
            let (port, host) = (address.port(), address.ip());
            let settings_path = home.join("mosquitto.conf");
            fs::write(
                &settings_path,
                format!("listener {port} {host}\nallow_anonymous true\nmax_queued_messages 0\n"),
            )?;
            let mut command = program("mosquitto", options)?;
            command.arg("-c").arg(settings_path);
            Ok(command)
        })?;
        process.wait_until_up(|| sender::connect(address))?;
        Ok(Mosquitto { process, address })
    }
}
