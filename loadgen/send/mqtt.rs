//! MQTT 3.1.1, one reading a message. One thread publishes on schedule while another drives the connection.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::{Receiver, Sender, unbounded};
use rumqttc::{Client, Connection, Event, MqttOptions, Outgoing, Packet, QoS};

use super::{Batch, Feed};
use crate::options::Options;

/// What the connection's thread tells the publisher. No more of them wait than there are messages in flight.
enum News {
    Acknowledged(Instant),
    Ended(Result<()>),
}

pub fn send(feed: &mut Feed, options: &Options) -> Result<()> {
    let (client, connection) = client(options)?;
    let (tell, news) = unbounded();
    // Not joined: it ends with the connection, which a silent server may keep open for longer than we wait.
    thread::Builder::new().spawn(move || tell.send(News::Ended(drive(connection, &tell))))?;
    let mut window = Window { in_flight: VecDeque::new(), news, timeout: options.timeout };

    let qos = rumqttc::qos(options.qos)?;
    loop {
        window.shrink_to(usize::from(options.in_flight) - 1, feed)?;
        let (mut topic, mut payload) = (String::new(), Vec::new());
        let Some(batch) = feed.next_batch(|device, reading| {
            topic = device.topic();
            device.encode(reading, options.payload, &mut payload);
            payload.len()
        }) else {
            break;
        };
        if client.publish(topic, qos, false, payload).is_err() {
            return window.wait_for_end(feed);
        }
        if qos != QoS::AtMostOnce {
            window.in_flight.push_back(batch);
        }
    }
    window.shrink_to(0, feed)?;
    // This fails only on a connection that has ended, and the news says why it did.
    client.disconnect().ok();
    window.wait_for_end(feed)
}

fn client(options: &Options) -> Result<(Client, Connection)> {
    let (host, port) = options.mqtt.rsplit_once(':').context("an address is HOST:PORT")?;
    let id = format!("loadgen{:016x}", fastrand::u64(..));
    let mut settings = MqttOptions::new(id, host, port.parse().context("an address is HOST:PORT")?);
    settings.set_inflight(options.in_flight);
    if let Some(token) = options.login.token() {
        let (name, password) = token.split_once(':').unwrap_or(("loadgen", token));
        settings.set_credentials(name, password);
    }
    let (client, mut connection) = Client::new(settings, usize::from(options.in_flight));
    let network = &mut connection.eventloop.network_options;
    network.set_tcp_nodelay(true);
    network.set_connection_timeout(options.timeout.as_secs().max(1));
    Ok((client, connection))
}

/// Runs the connection once: rumqttc would reconnect and send again, which would spoil the order of the writes.
fn drive(mut connection: Connection, tell: &Sender<News>) -> Result<()> {
    let mut unacknowledged = VecDeque::new();
    let mut leaving = false;
    for event in connection.iter() {
        let id = match event {
            Ok(Event::Incoming(Packet::PubAck(ack))) => ack.pkid,
            Ok(Event::Incoming(Packet::PubRec(received))) => received.pkid,
            Ok(Event::Outgoing(Outgoing::Publish(id))) if id != 0 => {
                unacknowledged.push_back(id);
                continue;
            }
            Ok(event) => {
                leaving |= event == Event::Outgoing(Outgoing::Disconnect);
                continue;
            }
            // The server closes when it reaches our DISCONNECT, and so has read all that came before.
            Err(_) if leaving => break,
            Err(error) => bail!("{error}"),
        };
        ensure!(unacknowledged.pop_front() == Some(id), "message {id} was acknowledged out of order");
        tell.send(News::Acknowledged(Instant::now())).ok();
    }
    Ok(())
}

/// The messages that wait for their acknowledgements, oldest first.
struct Window {
    in_flight: VecDeque<Batch>,
    news: Receiver<News>,
    timeout: Duration,
}

impl Window {
    fn shrink_to(&mut self, size: usize, feed: &mut Feed) -> Result<()> {
        while self.in_flight.len() > size {
            ensure!(self.hear(feed)?, "the connection closed");
        }
        Ok(())
    }

    fn wait_for_end(&mut self, feed: &mut Feed) -> Result<()> {
        while self.hear(feed)? {}
        Ok(())
    }

    /// Takes in one piece of news, and says whether the connection is still open.
    fn hear(&mut self, feed: &mut Feed) -> Result<bool> {
        match self.news.recv_timeout(self.timeout).context("no answer")? {
            News::Acknowledged(at) => {
                feed.acknowledge(self.in_flight.pop_front().context("an acknowledgement of nothing")?, at);
                Ok(true)
            }
            News::Ended(result) => result.map(|()| false),
        }
    }
}
