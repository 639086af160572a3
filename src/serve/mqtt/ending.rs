//! The ways in which a connection ends.

use std::io;

use rmqtt_codec::error::DecodeError;
use rmqtt_codec::v5::{DisconnectReasonCode as Code, ToReasonCode};

use crate::store;

#[derive(Debug, thiserror::Error)]
pub enum Ending {
    #[error("the other end disconnected ({0:?})")]
    Disconnected(Code),
    #[error("the other end closed the connection")]
    Closed,
    #[error("the other end did not send in time")]
    Silent,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a packet cannot be read: {0}")]
    Malformed(#[from] DecodeError),
    #[error("messages cannot be stored: {0}")]
    NotStored(#[from] store::Error),
    /// This end's decision.
    #[error("{1}")]
    Dismissed(Code, &'static str),
}

impl Ending {
    pub const UNEXPECTED_PACKET: Ending = Ending::Dismissed(Code::ProtocolError, "a packet came out of turn");
    pub const NO_ROOM: Ending = Ending::Dismissed(Code::ServerBusy, "there is no room for so large a greeting");

    /// What to tell the other end, if it is still there.
    pub fn code(&self) -> Option<Code> {
        match self {
            Ending::Disconnected(_) | Ending::Closed | Ending::Io(_) => None,
            Ending::Silent => Some(Code::KeepAliveTimeout),
            Ending::Malformed(error) => Some(error.to_reason_code()),
            Ending::NotStored(_) => Some(Code::ServerBusy),
            Ending::Dismissed(code, _) => Some(*code),
        }
    }
}
