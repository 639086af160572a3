//! Cuts a connection's bytes into messages. An unframed one says nowhere how long it is, so it is walked as it arrives.

use super::walk::Walk;
use super::wire::{BINARY, COMPACT, Reader, STRUCT, Wire, WireError};
use crate::base::limits::KIB;
use crate::serve::listener::Lease;

/// What a connection may hold without a lease.
const SMALL_BYTES: usize = 16 * KIB;
pub const FRAME_BYTES: usize = 4;

pub struct Inbox {
    bytes: Vec<u8>,
    lease: Lease,
    most_bytes: usize,
    /// Of the first message, once it has arrived.
    head: Option<Head>,
    walk: Walk,
    /// How many of the first message's bytes have been let go, because there was no room for it.
    dropped: usize,
}

pub struct Head {
    pub method: Vec<u8>,
    pub sequence: u32,
    pub is_compact: bool,
    /// The length of the message with its frame, if it has one.
    pub framed_len: Option<usize>,
    arguments_at: usize,
}

pub struct Message<'a> {
    pub head: &'a Head,
    /// Or else the size of the message that had to be passed over.
    pub arguments: Result<&'a [u8], usize>,
}

impl Inbox {
    pub fn new(lease: Lease, most_bytes: usize) -> Inbox {
        Inbox { bytes: Vec::new(), lease, most_bytes, head: None, walk: Walk::default(), dropped: 0 }
    }

    /// Gives their count.
    pub fn add(&mut self, bytes: &[u8]) -> usize {
        self.bytes.extend_from_slice(bytes);
        bytes.len()
    }

    /// Whether a message has begun that holds room, or has been refused it.
    pub fn is_large(&self) -> bool {
        self.lease.bytes() > 0 || self.dropped > 0
    }

    /// The first message, if all of it is here. After an error, nothing says where the next would start.
    pub fn next(&mut self) -> Wire<Option<Message<'_>>> {
        match self.walk_on() {
            Err(WireError::Short) => {
                self.make_room();
                return Ok(None);
            }
            walked => walked?,
        }
        let (Some(head), len) = (&self.head, self.dropped.saturating_add(self.walk.at)) else { return Ok(None) };
        if head.framed_len.is_some_and(|framed_len| framed_len != len) {
            return Err(WireError::Bad("a frame is not as long as its message"));
        }
        let is_kept = self.dropped == 0 && len <= self.most_bytes;
        Ok(Some(Message { head, arguments: if is_kept { Ok(&self.bytes[head.arguments_at..len]) } else { Err(len) } }))
    }

    pub fn finish_message(&mut self) {
        self.bytes.drain(..self.walk.at);
        (self.head, self.dropped) = (None, 0);
        if self.bytes.len() <= SMALL_BYTES {
            self.bytes.shrink_to(SMALL_BYTES);
            self.lease.resize(0);
        }
    }

    fn walk_on(&mut self) -> Wire<()> {
        let head = match &mut self.head {
            Some(head) => head,
            none => {
                let head = none.insert(Head::read(&self.bytes)?);
                self.walk.start(head.arguments_at, STRUCT);
                head
            }
        };
        match self.walk.go_on(&self.bytes, head.is_compact) {
            Err(WireError::Short) if head.framed_len.is_some_and(|len| len <= self.dropped + self.bytes.len()) => {
                Err(WireError::Bad("a frame is shorter than its message"))
            }
            walked => walked,
        }
    }

    /// A message for which there is no room is still walked to its end, so that its sender can be told.
    fn make_room(&mut self) {
        let len = self.bytes.len();
        if self.dropped > 0 || len > self.most_bytes || !self.lease.resize(len.saturating_sub(SMALL_BYTES)) {
            let passed = self.walk.at.min(len);
            self.bytes = self.bytes.split_off(passed);
            (self.dropped, self.walk.at) = (self.dropped.saturating_add(passed), self.walk.at - passed);
            self.lease.resize(0);
        }
    }
}

impl Head {
    fn read(bytes: &[u8]) -> Wire<Head> {
        let (framed_len, message) = match bytes.first().ok_or(WireError::Short)? {
            &BINARY | &COMPACT => (None, bytes),
            _ => {
                let (len, message) = bytes.split_first_chunk().ok_or(WireError::Short)?;
                (Some((u32::from_be_bytes(*len) as usize).saturating_add(FRAME_BYTES)), message)
            }
        };
        let is_compact = message.first() == Some(&COMPACT);
        let mut reader = Reader::new(message, is_compact);
        let (method, sequence) = reader.call()?;
        Ok(Head {
            method: method.into(),
            sequence,
            is_compact,
            framed_len,
            arguments_at: bytes.len() - reader.bytes.len(),
        })
    }
}
