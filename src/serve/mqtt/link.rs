//! One MQTT connection's input and output, tied to the WAL.
//!
//! The packets of one read make a [`Turn`]: a batch, and the replies to it. Turns are submitted without waiting for
//! earlier ones, and each one's replies are written, in order, once it is committed. After a failed commit no later
//! reply is ever written, and since replies belong to their link, none can reach a later connection.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rmqtt_codec::v5::Packet;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::ending::Ending;
use super::wire::{Framer, Publish, Refusal, Version, control};
use crate::base::limits::{Budget, KIB, Pace, TOPIC_BYTES};
use crate::ingest::{Intake, Receipt};
use crate::serve::read_buffer::read_with;
use crate::store;

/// Reading pauses at this many uncommitted turns, or this many bytes of replies that the other end has not taken.
const MAX_TURNS: usize = 32;
const MAX_REPLY_BYTES: usize = 64 * KIB;
/// Any link may hold this much of a packet. A larger one takes its size from the [`PacketRoom`], and must keep coming.
const FREE_PACKET_BYTES: usize = 4 * KIB;
/// After a read this large, other tasks get to run: among them the subscribers that it has relayed to.
const LONG_READ_BYTES: usize = 16 * KIB;
/// A link that is winding down is read until it has been quiet for the first of these, or for at most the second.
const DRAIN_PAUSE: Duration = Duration::from_millis(50);
const DRAIN_TIME: Duration = Duration::from_secs(1);
const CLOSE_TIME: Duration = Duration::from_secs(1);

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// The memory for large packets that are on their way in.
#[derive(Clone)]
pub struct PacketRoom {
    bytes: Arc<Semaphore>,
    largest_packet: usize,
}

impl PacketRoom {
    pub fn new(budget: Budget) -> PacketRoom {
        let bytes = Arc::new(Semaphore::new(budget.mqtt_partial_packets()));
        PacketRoom { bytes, largest_packet: budget.mqtt_packet() }
    }
}

/// What has been taken since the last submit, and what to say once it is durable.
pub struct Turn {
    pub version: Version,
    pub intake: Intake,
    pub replies: Vec<u8>,
}

impl Turn {
    pub fn new(version: Version, intake: Intake) -> Turn {
        Turn { version, intake, replies: Vec::new() }
    }

    pub fn reply(&mut self, packet: Packet) {
        control::encode(packet, self.version, &mut self.replies);
    }

    pub fn reject(&mut self, publish: &Publish, refusal: Refusal) {
        let topic = String::from_utf8_lossy(&publish.topic[..publish.topic.len().min(TOPIC_BYTES)]);
        self.intake.reject_message(&topic, refusal.to_string());
    }
}

/// Bytes to write, and the share of a budget that they hold until then.
#[derive(Default)]
pub struct Parcel {
    pub bytes: Vec<u8>,
    pub room: Option<OwnedSemaphorePermit>,
}

pub struct Link<S> {
    stream: S,
    framer: Framer,
    room: PacketRoom,
    /// The room that the partial packet holds, and when more of it is due.
    large_packet: Option<(OwnedSemaphorePermit, Pace)>,
    uncommitted: VecDeque<(Receipt, Vec<u8>)>,
    /// The first commit that failed.
    failure: Option<Box<store::Error>>,
    /// Replies that are free to go.
    released: Vec<u8>,
    writing: Option<(Parcel, usize)>,
    /// The last read or commit. The other end's silence counts from here.
    heard: Instant,
    last_read_len: usize,
    /// How long the other end may be silent.
    patience: Option<Duration>,
    drain_end: Option<Instant>,
    /// It is put off only when it rings, so that a read does not touch the runtime's timers.
    alarm: Pin<Box<Sleep>>,
}

impl<S: Stream> Link<S> {
    /// The other end may be silent for one and a half times `keep_alive`, or for ever if that is zero.
    pub fn new(stream: S, room: PacketRoom, keep_alive: Duration) -> Link<S> {
        Link {
            stream,
            framer: Framer::new(room.largest_packet),
            room,
            large_packet: None,
            uncommitted: VecDeque::new(),
            failure: None,
            released: Vec::new(),
            writing: None,
            heard: Instant::now(),
            last_read_len: 0,
            patience: Some(keep_alive * 3 / 2).filter(|patience| !patience.is_zero()),
            drain_end: None,
            alarm: Box::pin(sleep(Duration::ZERO)),
        }
    }

    /// Waits for one read and passes it to `take`. Meanwhile it writes the replies that come free, and when there are
    /// none, whatever `more` has. It is safe to cancel.
    pub async fn read(
        &mut self,
        mut take: impl FnMut(&mut Framer, &[u8]) -> Result<(), Ending>,
        mut more: impl FnMut(&mut Context) -> Poll<Parcel>,
    ) -> Result<(), Ending> {
        if std::mem::take(&mut self.last_read_len) >= LONG_READ_BYTES {
            tokio::task::yield_now().await;
        }
        if self.framer.awaited().0 > FREE_PACKET_BYTES && self.large_packet.is_none() {
            Box::pin(self.make_room(&mut more)).await?;
        }
        poll_fn(|context| {
            self.poll_output(context, &mut more)?;
            if self.deadline().is_some_and(|deadline| deadline <= self.heard) {
                return Poll::Ready(Err(Ending::Silent));
            }
            match self.poll_input(context, &mut take) {
                Poll::Pending => self.poll_silence(context).map(Err),
                read => read,
            }
        })
        .await
    }

    /// Queues the turn, waiting while the write queue is full.
    pub async fn submit(&mut self, turn: &mut Turn) {
        if !turn.intake.is_empty() {
            let receipt = turn.intake.submit(!turn.replies.is_empty()).await;
            self.uncommitted.push_back((receipt, Vec::new()));
        }
        let replies = std::mem::take(&mut turn.replies);
        if self.failure.is_none() {
            append(self.uncommitted.back_mut().map_or(&mut self.released, |(_, replies)| replies), replies);
        }
    }

    /// Reads nothing for a while, but writes the replies that come free.
    pub async fn rest(&mut self, pause: Duration) {
        let mut pause = pin!(sleep(pause));
        poll_fn(|context| {
            // The next read reports a failure.
            let _ = self.poll_output(context, &mut |_| Poll::Pending);
            pause.as_mut().poll(context)
        })
        .await;
    }

    /// Waits until all that was submitted has been committed, or has failed to be.
    pub async fn settle(&mut self) -> store::Result<()> {
        poll_fn(|context| self.poll_commits(context)).await;
        self.check_commits()
    }

    /// From now on, [`Link::read`] takes only what is already on its way, and then reports silence.
    pub fn wind_down(&mut self) {
        self.heard = Instant::now();
        (self.patience, self.drain_end) = (Some(DRAIN_PAUSE), Some(self.heard + DRAIN_TIME));
    }

    pub fn is_winding_down(&self) -> bool {
        self.drain_end.is_some()
    }

    /// Writes the replies that are free to go and then `farewell`, and closes the stream.
    pub async fn close(mut self, farewell: Option<Packet>, version: Version) {
        (self.framer, self.large_packet) = (Framer::new(0), None);
        farewell.into_iter().for_each(|packet| control::encode(packet, version, &mut self.released));
        let closing = async {
            poll_fn(|context| self.poll_write(context, &mut |_| Poll::Pending)).await;
            self.stream.shutdown().await?;
            // To close with input unread would reset the connection, which can destroy replies that are on their way.
            while read_with(&mut self.stream, <[u8]>::len).await? > 0 {}
            io::Result::Ok(())
        };
        let _ = timeout(CLOSE_TIME, closing).await;
    }

    async fn make_room(&mut self, more: &mut impl FnMut(&mut Context) -> Poll<Parcel>) -> Result<(), Ending> {
        let mut room = pin!(self.room.bytes.clone().acquire_many_owned(self.framer.awaited().0 as u32));
        let room = poll_fn(|context| {
            self.poll_output(context, more)?;
            match room.as_mut().poll(context) {
                Poll::Pending if self.is_winding_down() => self.poll_silence(context).map(Err),
                room => room.map_err(|_| Ending::Closed),
            }
        });
        let room = room.await?;
        self.heard = Instant::now();
        self.large_packet = Some((room, Pace::new(self.heard.into_std())));
        Ok(())
    }

    fn poll_input(
        &mut self,
        context: &mut Context,
        take: &mut impl FnMut(&mut Framer, &[u8]) -> Result<(), Ending>,
    ) -> Poll<Result<(), Ending>> {
        // Whatever ends either pause wakes the task, by way of `poll_output`.
        if self.uncommitted.len() >= MAX_TURNS || self.released.len() >= MAX_REPLY_BYTES {
            return Poll::Pending;
        }
        // A read may end within a packet, so it goes no further than there is room to keep.
        let missing = self.framer.awaited().1;
        let limit = missing + self.room.bytes.available_permits().max(FREE_PACKET_BYTES);
        let (stream, framer) = (&mut (&mut self.stream).take(limit as u64), &mut self.framer);
        let (len, taken) = ready!(pin!(read_with(stream, |bytes| (bytes.len(), take(framer, bytes)))).poll(context))?;
        (self.heard, self.last_read_len) = (Instant::now(), len);
        self.large_packet.take_if(|_| len >= missing);
        if let Some((_, pace)) = &mut self.large_packet {
            pace.note(len, self.heard.into_std());
        }
        Poll::Ready(if len == 0 { Err(Ending::Closed) } else { taken })
    }

    fn poll_output(
        &mut self,
        context: &mut Context,
        more: &mut impl FnMut(&mut Context) -> Poll<Parcel>,
    ) -> store::Result<()> {
        let _ = self.poll_commits(context);
        let _ = self.poll_write(context, more);
        self.check_commits()
    }

    /// Ready once no turn is uncommitted.
    fn poll_commits(&mut self, context: &mut Context) -> Poll<()> {
        while let Some((receipt, replies)) = self.uncommitted.front_mut() {
            let outcome = ready!(Pin::new(receipt).poll(context));
            self.failure = self.failure.take().or(outcome.err().map(Box::new));
            if self.failure.is_none() {
                append(&mut self.released, std::mem::take(replies));
            }
            self.uncommitted.pop_front();
            self.heard = Instant::now();
        }
        Poll::Ready(())
    }

    fn check_commits(&self) -> store::Result<()> {
        self.failure.as_deref().cloned().map_or(Ok(()), Err)
    }

    /// Ready once there is nothing to write.
    fn poll_write(&mut self, context: &mut Context, more: &mut impl FnMut(&mut Context) -> Poll<Parcel>) -> Poll<()> {
        loop {
            if let Some((parcel, written)) = &mut self.writing {
                // A failure is left for reading to find, since messages that came before it may still be unread.
                let _ = ready!(poll_write_all(&mut self.stream, context, &parcel.bytes, written));
                self.writing = None;
            }
            let parcel = if self.released.is_empty() {
                let Poll::Ready(parcel) = more(context) else { return Poll::Ready(()) };
                parcel
            } else {
                Parcel { bytes: std::mem::take(&mut self.released), room: None }
            };
            self.writing = Some((parcel, 0));
        }
    }

    /// When the link ends, however much the other end has to say.
    fn deadline(&self) -> Option<Instant> {
        self.drain_end.or(self.large_packet.as_ref().map(|(_, pace)| pace.due().into()))
    }

    fn poll_silence(&mut self, context: &mut Context) -> Poll<Ending> {
        loop {
            // The other end may be waiting for a reply that a slow disk holds up. The commit will wake the task.
            let impatient = self.patience.filter(|_| self.uncommitted.is_empty()).map(|patience| self.heard + patience);
            let Some(due) = impatient.into_iter().chain(self.deadline()).min() else { return Poll::Pending };
            if due < self.alarm.deadline() {
                self.alarm.as_mut().reset(due);
            }
            ready!(self.alarm.as_mut().poll(context));
            if due <= self.alarm.deadline() {
                return Poll::Ready(Ending::Silent);
            }
            self.alarm.as_mut().reset(due);
        }
    }
}

fn poll_write_all(
    stream: &mut impl Stream,
    context: &mut Context,
    bytes: &[u8],
    written: &mut usize,
) -> Poll<io::Result<()>> {
    while *written < bytes.len() {
        match ready!(Pin::new(&mut *stream).poll_write(context, &bytes[*written..]))? {
            0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
            len => *written += len,
        }
    }
    Pin::new(stream).poll_flush(context)
}

fn append(queue: &mut Vec<u8>, bytes: Vec<u8>) {
    if queue.is_empty() { *queue = bytes } else { queue.extend_from_slice(&bytes) }
}
