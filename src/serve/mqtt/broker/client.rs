//! A client that has been let in: what each of its packets does.

use std::net::SocketAddr;
use std::sync::Arc;

use hashbrown::HashMap;
use rmqtt_codec::v5::{
    self, ConnectAck, DisconnectReasonCode as Code, Packet, RetainHandling, SubscribeAckReason, UnsubscribeAckReason,
};

use super::Broker;
use super::connection::Greeting;
use super::mailbox::Mailbox;
use super::routes::{Relay, Subscription};
use super::seats::Seat;
use super::sessions::Session;
use super::will::Will;
use crate::base::limits::TOPIC_BYTES;
use crate::ingest::message::Message;
use crate::ingest::{Intake, Permit};
use crate::serve::access::{Caller, Topics};
use crate::serve::mqtt::ending::Ending;
use crate::serve::mqtt::filter;
use crate::serve::mqtt::link::Turn;
use crate::serve::mqtt::wire::{Framer, Post, Publish, Refusal, Version, control};
use crate::store;

const MAX_TOPIC_ALIASES: u16 = 64;
const MAX_SUBSCRIPTIONS: usize = 10_000;

pub struct Client<'a> {
    pub turn: Turn,
    pub mailbox: Arc<Mailbox>,
    /// Nothing more may be read or relayed until the turn has committed: it changes a persistent session, or holds a
    /// CONNACK or SUBACK, which must come before the messages that it lets in.
    pub must_settle: bool,
    pub caller: Caller,
    broker: &'a Broker,
    seat: &'a Seat<'a>,
    session: Session,
    may_publish: Topics,
    may_subscribe: Topics,
    permit: Option<Box<Permit>>,
    /// Its user's name, never a token. That of an anonymous client is only what it claims.
    user: Option<Arc<str>>,
    /// Only if the client chose it. One that was made up for it would start a new series on every connection.
    client_id: Option<Box<str>>,
    aliases: HashMap<u16, Arc<[u8]>>,
    will: Option<Will>,
}

impl<'a> Client<'a> {
    /// Starts or resumes its session. The first turn holds the CONNACK.
    pub async fn admit(
        broker: &'a Broker,
        seat: &'a Seat<'a>,
        client_id: Box<str>,
        Greeting { connect, version, caller, will }: Greeting,
        peer: SocketAddr,
    ) -> store::Result<Client<'a>> {
        let found = if connect.clean_start { None } else { Session::find(broker, &seat.key).await? };
        let is_named = !connect.client_id.is_empty();
        let mut turn = Turn::new(version, Intake::new(broker.ingest.clone(), broker.account.clone(), Some(peer)));
        let ack = ConnectAck {
            session_present: found.is_some(),
            assigned_client_id: (!is_named).then(|| (*client_id).into()),
            topic_alias_max: MAX_TOPIC_ALIASES,
            shared_subscription_available: false,
            ..ConnectAck::default()
        };
        turn.reply(ack.into());
        let expiry_seconds = connect.session_expiry_interval_secs;
        let mut session = Session::begin(found, expiry_seconds, broker, &seat.key, &mut turn.intake);
        session.save(&seat.key, &mut turn.intake);

        let packet_limit = connect.max_packet_size.map_or(usize::MAX, |limit| limit.get() as usize);
        let mailbox = Mailbox::new(version, packet_limit, broker.relay_room.clone());
        let (may_publish, may_subscribe) = (caller.topics_to_publish(), caller.topics_to_subscribe());
        for (filter, subscription) in session.subscriptions().iter().filter(|(filter, _)| may_subscribe.cover(filter)) {
            if !broker.routes.write().add(filter, &mailbox, *subscription) {
                tracing::warn!(%peer, "no room to restore an MQTT subscription; raise --memory");
            }
        }
        let is_secret = caller.name().is_some()
            && (connect.password.as_deref() == Some(client_id.as_bytes())
                || broker.entrance.gate.users.is_token(&client_id));
        Ok(Client {
            turn,
            mailbox,
            must_settle: true,
            broker,
            seat,
            session,
            may_publish,
            may_subscribe,
            permit: caller.permit().map(Box::new),
            user: caller.name().cloned().or_else(|| connect.username.as_deref().map(Into::into)),
            client_id: Some(client_id).filter(|_| is_named && !is_secret),
            aliases: HashMap::new(),
            will,
            caller,
        })
    }

    /// Takes one read into the turn.
    pub fn take(&mut self, framer: &mut Framer, bytes: &[u8]) -> Result<(), Ending> {
        let mut relay = Relay::new(&self.broker.routes);
        let taken = framer.feed(bytes, |frame| {
            if frame.is_publish() {
                return self.publish(Publish::parse(frame, self.turn.version)?, &mut relay);
            }
            relay.unlock();
            self.control(control::decode(frame.bytes, self.turn.version)?)
        });
        for (topic, payload) in &self.turn.intake.take_requests() {
            relay.send(&Post { topic, payload, ..Post::default() }, None);
        }
        self.must_settle |= self.session.save(&self.seat.key, &mut self.turn.intake);
        taken
    }

    #[inline]
    fn publish(&mut self, publish: Publish, relay: &mut Relay) -> Result<(), Ending> {
        if self.may_publish.is_empty() {
            return Err(Ending::Dismissed(Code::NotAuthorized, "the client may not publish"));
        }
        let aliased = publish.properties.topic_alias.map(|alias| self.resolve(alias, publish.topic)).transpose()?;
        let publish = aliased.as_deref().map_or(publish, |topic| publish.with_topic(topic));

        let is_duplicate = publish.qos == 2 && self.session.holds(publish.id);
        let refusal = if is_duplicate { None } else { self.accept(&publish, relay).err() };
        // Only MQTT 5 is told of a refusal, which ends the exchange: no PUBREL follows.
        let refusal = refusal.filter(|_| self.turn.version == Version::V5);
        if publish.qos == 2 && refusal.is_none() {
            self.session.hold(publish.id);
        }
        publish.acknowledge(refusal, &mut self.turn.replies);
        Ok(())
    }

    /// The topic that an alias stands for, from now on if `topic` is given.
    fn resolve(&mut self, alias: u16, topic: &[u8]) -> Result<Arc<[u8]>, Ending> {
        if !topic.is_empty() && (1..=MAX_TOPIC_ALIASES).contains(&alias) {
            // A topic that is too long stays just too long.
            self.aliases.insert(alias, topic[..topic.len().min(TOPIC_BYTES + 1)].into());
        }
        self.aliases.get(&alias).cloned().ok_or(Ending::Dismissed(Code::TopicAliasInvalid, "no such topic alias"))
    }

    /// Stores, retains and relays a message.
    #[inline]
    fn accept(&mut self, publish: &Publish, relay: &mut Relay) -> Result<(), Refusal> {
        let allowed = |post: &Post| self.may_publish.cover(post.topic);
        let post = publish.post().and_then(|post| Some(post).filter(allowed).ok_or(Refusal::NotAuthorized));
        let post = post.inspect_err(|refusal| self.turn.reject(publish, *refusal))?;
        let (user, client_id, permit) = (self.user.as_deref(), self.client_id.as_deref(), self.permit.as_deref());
        let message =
            Message { topic: post.topic, payload: post.payload, user, client_id, permit, ..Message::default() };
        let taken = self.turn.intake.message(&message);
        if taken.is_forbidden {
            return Err(Refusal::NotAuthorized);
        } else if post.retain {
            self.broker.retained.set(&post, taken.may_be_secret, || self.broker.now(), &mut self.turn.intake);
        }
        relay.send(&post, Some(&self.mailbox));
        Ok(())
    }

    fn control(&mut self, packet: Packet) -> Result<(), Ending> {
        let reply = match packet {
            Packet::PingRequest => Packet::PingResponse,
            Packet::PublishRelease(release) => {
                self.session.release(release.packet_id.get());
                Packet::PublishComplete(control::release(release.packet_id))
            }
            Packet::Subscribe(request) => {
                let id = request.id.map(u32::from);
                let status = request.topic_filters.iter().map(|(filter, options)| self.subscribe(filter, options, id));
                control::subscribe_ack(request.packet_id, status.collect())
            }
            Packet::Unsubscribe(request) => {
                let status = request.topic_filters.iter().map(|filter| self.unsubscribe(filter));
                control::unsubscribe_ack(request.packet_id, status.collect())
            }
            Packet::Disconnect(goodbye) => {
                if let Some(seconds) = goodbye.session_expiry_interval_secs.filter(|_| self.session.expiry_seconds > 0)
                {
                    self.session.expiry_seconds = seconds;
                }
                return Err(Ending::Disconnected(goodbye.reason_code));
            }
            _ => return Err(Ending::UNEXPECTED_PACKET),
        };
        self.turn.reply(reply);
        Ok(())
    }

    fn subscribe(&mut self, filter: &str, options: &v5::SubscriptionOptions, id: Option<u32>) -> SubscribeAckReason {
        let v5::SubscriptionOptions { no_local, retain_as_published, retain_handling, .. } = *options;
        let subscription = Subscription { id, no_local, retain_as_published };
        let is_new = !self.session.subscriptions().contains_key(filter);
        let is_one_too_many = is_new && self.session.subscriptions().len() >= MAX_SUBSCRIPTIONS;
        if !self.may_subscribe.cover(filter) {
            return SubscribeAckReason::NotAuthorized;
        } else if filter::check(filter).is_err() {
            return SubscribeAckReason::TopicFilterInvalid;
        } else if filter::is_shared(filter) {
            return SubscribeAckReason::SharedSubscriptionNotSupported;
        } else if is_one_too_many || !self.broker.routes.write().add(filter, &self.mailbox, subscription) {
            return SubscribeAckReason::QuotaExceeded;
        }
        self.session.subscribe(filter, subscription);
        self.must_settle = true;
        if retain_handling == RetainHandling::AtSubscribe
            || (retain_handling == RetainHandling::AtSubscribeNew && is_new)
        {
            self.mailbox.start_replay(filter, id);
        }
        SubscribeAckReason::GrantedQos0
    }

    fn unsubscribe(&mut self, filter: &str) -> UnsubscribeAckReason {
        self.broker.routes.write().remove(filter, &self.mailbox);
        self.mailbox.stop_replay(filter);
        let existed = self.session.unsubscribe(filter);
        if existed { UnsubscribeAckReason::Success } else { UnsubscribeAckReason::NoSubscriptionExisted }
    }

    /// Ends its subscriptions, publishes its will if that is due, and leaves its session for the next connection.
    pub async fn depart(mut self, has_vanished: bool) {
        for filter in self.session.subscriptions().keys() {
            self.broker.routes.write().remove(filter, &self.mailbox);
        }
        self.session.end(self.broker, &self.seat.key, &mut self.turn.intake);
        if let Some(will) = self.will.take().filter(|_| has_vanished) {
            let delay = will.delay(self.session.expiry_seconds);
            if !delay.is_zero() {
                self.commit().await;
                let _ =
                    self.seat.dismissed().run_until_cancelled(tokio::time::timeout(delay, self.caller.revoked())).await;
            }
            let is_due = delay.is_zero() || !self.seat.is_resumed();
            if let Some(publish) = will.publish().filter(|_| is_due && !self.caller.is_revoked()) {
                let _ = self.accept(&publish, &mut Relay::new(&self.broker.routes));
            }
        }
        self.commit().await;
    }

    /// There is nobody left to tell of a failure. The account has it.
    async fn commit(&mut self) {
        if !self.turn.intake.is_empty() {
            let _ = self.turn.intake.submit(false).await.await;
        }
    }
}
