//! The life of one connection to the listener, from its first byte to its will.
//!
//! What runs only at the start or the end is boxed, so that the task of an idle connection stays small.

use std::time::Duration;

use rmqtt_codec::error::DecodeError;
use rmqtt_codec::v5::{self, ConnectAck, ConnectAckReason, Disconnect, DisconnectReasonCode as Code, Packet};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Broker;
use super::client::Client;
use super::seats::{self, Seat};
use super::websocket::WebSocket;
use super::will::Will;
use crate::base::limits::GREETING_TIME;
use crate::serve::access::{Caller, Credentials, Visitor};
use crate::serve::mqtt::ending::Ending;
use crate::serve::mqtt::link::{Link, Stream};
use crate::serve::mqtt::wire::{Version, control, read_first_packet};

const CONNECT: u8 = 0x10;
/// The start of an HTTP GET.
const WEBSOCKET: u8 = b'G';
/// A larger CONNECT or WebSocket handshake needs room.
pub const FREE_GREETING_BYTES: usize = 2_048;
const MAX_CLIENT_ID_BYTES: usize = 512;

/// A CONNECT that has been accepted.
pub struct Greeting {
    pub connect: Box<v5::Connect>,
    pub version: Version,
    pub caller: Caller,
    pub will: Option<Will>,
}

pub async fn serve(broker: &Broker, mut stream: impl Stream, visitor: &Visitor) {
    let ending = match promptly(broker, greet(broker, visitor, &mut stream)).await {
        Ok(Some(greeting)) => attend(broker, stream, greeting, visitor).await,
        Ok(None) => Box::pin(serve_websocket(broker, stream, visitor)).await.unwrap_or_else(|ending| ending),
        Err(ending) => ending,
    };
    tracing::debug!(peer = %visitor.peer, %ending, "an MQTT connection has ended");
}

async fn serve_websocket(broker: &Broker, stream: impl Stream, visitor: &Visitor) -> Result<Ending, Ending> {
    let mut stream =
        promptly(broker, WebSocket::accept(stream, WEBSOCKET, visitor, &broker.entrance.rooms.unfinished)).await?;
    let greeting = promptly(broker, greet(broker, visitor, &mut stream)).await?.ok_or(Ending::UNEXPECTED_PACKET)?;
    Ok(attend(broker, stream, greeting, visitor).await)
}

fn promptly<T>(
    broker: &Broker,
    step: impl Future<Output = Result<T, Ending>>,
) -> impl Future<Output = Result<T, Ending>> {
    Box::pin(async {
        let outcome = broker.shutdown.run_until_cancelled(tokio::time::timeout(GREETING_TIME, step)).await;
        outcome.ok_or_else(|| dismissal(broker))?.unwrap_or(Err(Ending::Silent))
    })
}

/// Reads the CONNECT, and answers it if it is refused. `None` if the first byte is that of a WebSocket handshake.
async fn greet(broker: &Broker, visitor: &Visitor, stream: &mut impl Stream) -> Result<Option<Greeting>, Ending> {
    let mut lease = broker.entrance.rooms.unfinished.empty_lease();
    let packet = match stream.read_u8().await? {
        CONNECT => {
            read_first_packet(stream, CONNECT, |len| lease.resize(len.saturating_sub(FREE_GREETING_BYTES))).await?
        }
        WEBSOCKET => return Ok(None),
        _ => return Err(Ending::UNEXPECTED_PACKET),
    };
    let version = control::version_of(&packet);
    let reason_code = match control::decode(&packet, version) {
        Ok(Packet::Connect(mut connect)) => {
            let name = connect.username.as_deref().unwrap_or_default().as_bytes();
            let password = connect.password.as_deref().unwrap_or_default();
            let caller = visitor.sign_in(Credentials::Password { name, password }).await;
            let objection = objection(&caller, &connect);
            match (objection, connect.last_will.take().map(|will| Will::new(will, &broker.will_room))) {
                (Some(reason_code), _) => reason_code,
                (None, Some(None)) => ConnectAckReason::QuotaExceeded,
                (None, will) => return Ok(Some(Greeting { connect, version, caller, will: will.flatten() })),
            }
        }
        Ok(_) => return Err(Ending::UNEXPECTED_PACKET),
        Err(DecodeError::UnsupportedProtocolLevel) => ConnectAckReason::UnsupportedProtocolVersion,
        Err(DecodeError::InvalidClientId) => ConnectAckReason::ClientIdentifierNotValid,
        Err(error) => return Err(error.into()),
    };
    let mut refusal = Vec::new();
    control::encode(ConnectAck { reason_code, ..ConnectAck::default() }.into(), version, &mut refusal);
    stream.write_all(&refusal).await?;
    stream.shutdown().await?;
    Err(Ending::Dismissed(Code::NotAuthorized, reason_code.reason()))
}

fn objection(caller: &Caller, connect: &v5::Connect) -> Option<ConnectAckReason> {
    if connect.client_id.len() > MAX_CLIENT_ID_BYTES {
        Some(ConnectAckReason::ClientIdentifierNotValid)
    } else if connect.auth_method.is_some() {
        Some(ConnectAckReason::BadAuthenticationMethod)
    } else if caller.is_stranger() && (connect.username.is_some() || connect.password.is_some()) {
        Some(ConnectAckReason::BadUserNameOrPassword)
    } else if (caller.topics_to_publish().is_empty() && caller.topics_to_subscribe().is_empty())
        || connect.last_will.as_ref().is_some_and(|will| !caller.topics_to_publish().cover(&will.topic))
    {
        Some(ConnectAckReason::NotAuthorized)
    } else {
        None
    }
}

async fn attend(broker: &Broker, stream: impl Stream, greeting: Greeting, visitor: &Visitor) -> Ending {
    let (connect, version) = (&greeting.connect, greeting.version);
    let client_id = match &*connect.client_id {
        "" => format!("auto-{:032x}", fastrand::u128(..)).into(),
        chosen => Box::from(chosen),
    };
    let key = seats::key(greeting.caller.name().map(|name| &**name), &client_id);
    let keep_alive = Duration::from_secs(connect.keep_alive.into());
    let seat = Box::pin(broker.seats.take(key, !connect.clean_start, &broker.shutdown)).await;
    let mut client = match Box::pin(Client::admit(broker, &seat, client_id, greeting, visitor.peer)).await {
        Ok(client) => client,
        Err(error) => return error.into(),
    };
    let mut link = Link::new(stream, broker.packet_room.clone(), keep_alive);

    let ending = match converse(broker, &seat, &mut client, &mut link).await {
        Ending::Silent if link.is_winding_down() => dismissal(broker),
        ending => ending,
    };
    let _ = link.settle().await;
    let farewell = ending.code().map(|code| Packet::Disconnect(Disconnect::new(code)));
    let has_vanished = match ending {
        Ending::Disconnected(code) => code != Code::NormalDisconnection,
        // It is this end that is going away, and the will would be a false reading.
        _ => !broker.shutdown.is_cancelled(),
    };
    // Neither waits for the other: a successor must not wait for a dead socket, nor the socket for a delayed will.
    let departure = async {
        client.depart(has_vanished).await;
        seat.vacate();
    };
    Box::pin(async { tokio::join!(departure, link.close(farewell, version)) }).await;
    ending
}

async fn converse(broker: &Broker, seat: &Seat<'_>, client: &mut Client<'_>, link: &mut Link<impl Stream>) -> Ending {
    let (mailbox, mut dismissed) = (client.mailbox.clone(), std::pin::pin!(seat.dismissed().cancelled()));
    let (mut revoked, mut outcome) = (std::pin::pin!(client.caller.revoked()), Ok(()));
    loop {
        link.submit(&mut client.turn).await;
        if std::mem::take(&mut client.must_settle) {
            outcome = outcome.and(link.settle().await.map_err(Ending::from));
        }
        if let Err(ending) = outcome {
            return ending;
        }
        let is_winding_down = link.is_winding_down();
        let read = link.read(|framer, bytes| client.take(framer, bytes), |context| mailbox.poll_take(context, broker));
        outcome = tokio::select! {
            biased;
            () = &mut revoked => Err(Ending::Dismissed(Code::NotAuthorized, "the client's right has been revoked")),
            () = &mut dismissed, if !is_winding_down => {
                link.wind_down();
                Ok(())
            }
            outcome = read => outcome,
        };
    }
}

fn dismissal(broker: &Broker) -> Ending {
    if broker.shutdown.is_cancelled() {
        Ending::Dismissed(Code::ServerShuttingDown, "the daemon is shutting down")
    } else {
        Ending::Dismissed(Code::SessionTakenOver, "another connection has the same client id")
    }
}
