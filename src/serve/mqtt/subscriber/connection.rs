//! One connection to a broker, from its CONNACK to its end.

use std::task::Poll;
use std::time::{Duration, Instant};

use rmqtt_codec::v5::{Disconnect, Packet};
use tokio::time::MissedTickBehavior;

use super::Subscriber;
use super::dial::Line;
use super::filters::Filters;
use super::pace::Pace;
use crate::ingest::message::Message;
use crate::serve::mqtt::ending::Ending;
use crate::serve::mqtt::link::{Link, Stream, Turn};
use crate::serve::mqtt::wire::{Framer, Post, Publish, Version, control};

struct Connection<'a> {
    subscriber: &'a Subscriber,
    turn: Turn,
    filters: Filters<'a>,
    /// The messages of the turn that need an acknowledgement.
    unacknowledged: usize,
}

pub async fn run(subscriber: &Subscriber, Line { stream, version, keep_alive, session_present }: Line) -> Ending {
    note_connect(subscriber, version, session_present);
    let mut turn = Turn::new(version, subscriber.intake());
    let mut connection = match Filters::request(subscriber, &mut turn).await {
        Ok(filters) => Connection { subscriber, turn, filters, unacknowledged: 0 },
        Err(error) => return error.into(),
    };
    let mut link = Link::new(stream, subscriber.room.clone(), keep_alive);
    let ending = connection.converse(&mut link, keep_alive / 2).await;
    let _ = link.settle().await;
    link.close(ending.code().map(|_| Packet::Disconnect(Disconnect::default())), version).await;
    ending
}

fn note_connect(subscriber: &Subscriber, version: Version, session_present: bool) {
    let state = &mut *subscriber.state.lock();
    if state.connects > 0 && !session_present {
        tracing::warn!("{} has not kept the session, so messages may have been missed", subscriber.account.source);
    }
    state.connects += 1;
    state.version = Some(if version == Version::V5 { "5" } else { "3.1.1" });
}

impl Connection<'_> {
    async fn converse(&mut self, link: &mut Link<impl Stream>, ping_period: Duration) -> Ending {
        let mut pings = tokio::time::interval_at(tokio::time::Instant::now() + ping_period, ping_period);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut shutdown, mut outcome) = (std::pin::pin!(self.subscriber.shutdown.cancelled()), Ok(()));
        // In MQTT 3 the broker cannot be asked for a wide window, and its queue beyond that is usually short.
        let mut pace = (self.turn.version == Version::V5).then(Pace::default);
        loop {
            link.submit(&mut self.turn).await;
            if let Err(ending) = outcome {
                return ending;
            }
            let messages = std::mem::take(&mut self.unacknowledged);
            if let Some(pause) = pace.as_mut().and_then(|pace| pace.pause_after(messages, Instant::now())) {
                link.rest(pause).await;
            }
            tokio::select! {
                biased;
                () = &mut shutdown, if !link.is_winding_down() => link.wind_down(),
                _ = pings.tick() => {
                    self.turn.reply(Packet::PingRequest);
                    self.filters.retry_refused(&mut self.turn);
                }
                read = link.read(|framer, bytes| self.take(framer, bytes), |_| Poll::Pending) => outcome = read,
            }
        }
    }

    fn take(&mut self, framer: &mut Framer, bytes: &[u8]) -> Result<(), Ending> {
        let (version, mut has_messages) = (self.turn.version, false);
        let taken = framer.feed(bytes, |frame| {
            if !frame.is_publish() {
                return self.control(control::decode(frame.bytes, version)?);
            }
            has_messages = true;
            self.publish(&Publish::parse(frame, version)?);
            Ok(())
        });
        for (topic, payload) in &self.turn.intake.take_requests() {
            Post { topic, payload, ..Post::default() }.encode(version, &[], &mut self.turn.replies);
        }
        if has_messages {
            self.subscriber.state.lock().last_message = Some(Instant::now());
        }
        taken
    }

    #[inline]
    fn publish(&mut self, publish: &Publish) {
        match publish.post() {
            Ok(Post { topic, payload, retain: retained, .. }) => {
                self.turn.intake.message(&Message { topic, payload, retained, ..Message::default() });
            }
            Err(refusal) => self.turn.reject(publish, refusal),
        }
        publish.acknowledge(None, &mut self.turn.replies);
        self.unacknowledged += usize::from(publish.qos > 0);
    }

    fn control(&mut self, packet: Packet) -> Result<(), Ending> {
        match packet {
            Packet::PingResponse => {}
            Packet::SubscribeAck(ack) => self.subscriber.report(self.filters.subscribed(&ack.status)),
            Packet::UnsubscribeAck(_) => self.filters.unsubscribed(&mut self.turn),
            // QoS 2 is never asked for, but a session that another program began may hold some.
            Packet::PublishRelease(it) => self.turn.reply(Packet::PublishComplete(control::release(it.packet_id))),
            Packet::Disconnect(goodbye) => return Err(Ending::Disconnected(goodbye.reason_code)),
            _ => return Err(Ending::UNEXPECTED_PACKET),
        }
        Ok(())
    }
}
