//! Opens a connection to a broker, as far as its CONNACK.

use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rmqtt_codec::v5::{Connect, ConnectAck, ConnectAckReason, Packet};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::ServerName;

use super::settings::Settings;
use crate::serve::mqtt::link::Stream;
use crate::serve::mqtt::wire::{Version, control, read_first_packet};

const CONNACK: u8 = 0x20;
const DIAL_TIME: Duration = Duration::from_secs(15);
const KEEP_ALIVE_SECONDS: u16 = 30;

pub struct Dialer<'a> {
    settings: &'a Settings,
    client_id: &'a str,
    /// Once the broker has spoken MQTT 5, a failure is never taken to mean that it cannot.
    version: Option<Version>,
}

/// A connection that the broker has accepted.
pub struct Line {
    pub stream: Box<dyn Stream>,
    pub version: Version,
    pub keep_alive: Duration,
    pub session_present: bool,
}

impl<'a> Dialer<'a> {
    pub fn new(settings: &'a Settings, client_id: &'a str) -> Dialer<'a> {
        Dialer { settings, client_id, version: settings.version }
    }

    pub async fn dial(&mut self) -> Result<Line> {
        let line =
            tokio::time::timeout(DIAL_TIME, self.negotiate()).await.ok().context("the broker does not answer")??;
        if line.version == Version::V5 {
            self.version = Some(Version::V5);
        }
        Ok(line)
    }

    async fn negotiate(&self) -> Result<Line> {
        let (mut stream, mut version) = (self.open().await?, self.version.unwrap_or(Version::V5));
        let mut ack = self.greet(&mut stream, version).await;
        // An older broker says that it does not know the version, or just hangs up.
        let is_understood =
            ack.as_ref().is_ok_and(|ack| ack.reason_code != ConnectAckReason::UnsupportedProtocolVersion);
        if !is_understood && self.version.is_none() {
            (stream, version) = (self.open().await?, Version::V3);
            ack = self.greet(&mut stream, version).await;
        }
        let ConnectAck { reason_code, session_present, server_keepalive_sec, .. } = *ack?;
        ensure!(reason_code == ConnectAckReason::Success, "the broker refused the connection ({reason_code:?})");
        let keep_alive = server_keepalive_sec.filter(|seconds| *seconds > 0).unwrap_or(KEEP_ALIVE_SECONDS);
        Ok(Line { stream, version, keep_alive: Duration::from_secs(keep_alive.into()), session_present })
    }

    async fn open(&self) -> Result<Box<dyn Stream>> {
        let Settings { host, port, tls, .. } = self.settings;
        let stream = TcpStream::connect((host.as_str(), *port)).await?;
        stream.set_nodelay(true)?;
        let Some(tls) = tls else { return Ok(Box::new(stream)) };
        Ok(Box::new(tls.connector()?.connect(ServerName::try_from(host.clone())?, stream).await.context("TLS")?))
    }

    async fn greet(&self, stream: &mut Box<dyn Stream>, version: Version) -> Result<Box<ConnectAck>> {
        // It names no largest packet: the broker would drop a larger one without a trace.
        let connect = Connect {
            client_id: self.client_id.into(),
            clean_start: false,
            session_expiry_interval_secs: control::NEVER_EXPIRES,
            keep_alive: KEEP_ALIVE_SECONDS,
            receive_max: Some(NonZeroU16::MAX),
            username: self.settings.user.as_deref().map(Into::into),
            password: self.settings.password()?.map(Into::into),
            ..Connect::default()
        };
        let mut packet = Vec::new();
        control::encode(connect.into(), version, &mut packet);
        stream.write_all(&packet).await?;
        stream.flush().await?;

        let first_byte = stream.read_u8().await.context("the broker hung up")?;
        ensure!(first_byte == CONNACK, "the answer is not MQTT");
        let answer = read_first_packet(stream, first_byte, |_| true).await?;
        // A refusal may be in the form of MQTT 3, whatever was asked for.
        match control::decode(&answer, version).or_else(|_| control::decode(&answer, Version::V3))? {
            Packet::ConnectAck(ack) => Ok(ack),
            _ => bail!("the answer is not MQTT"),
        }
    }
}
