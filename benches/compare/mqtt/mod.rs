//! MQTT: Saltern, which stores and syncs each message, beside Mosquitto, which only passes it on.

mod publisher;

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::api::retry;
use crate::fleet::{Fleet, Shape, readings_of_group};
use crate::options::{Options, System};
use crate::process::{PATIENCE, Process};
use crate::sender::in_parallel;
use crate::systems::{Database, Mosquitto, Saltern, expect_count};
use crate::table::{Better, Column, Figures, Table, medians};
use publisher::{Packets, Publisher};

const METERS: u64 = 4_000;

/// The most messages that wait in the broker for its subscriber. A long queue would cost the broker CPU unfairly.
const MAX_BACKLOG: usize = 10_000;

const THROUGHPUT: &[Column] = &[
    ("thousand messages a second", Better::Higher),
    ("thousand messages a CPU second", Better::Higher),
    ("peak MiB", Better::Lower),
];

/// Messages of five-field JSON, divided among the connections.
struct Traffic {
    connections: Vec<Packets>,
    messages: u64,
    in_flight: u16,
}

impl Traffic {
    fn new(messages: u64, options: &Options) -> Result<Traffic> {
        let (fleet, messages, of) =
            (Fleet::new(Shape::Meters, METERS), options.scaled(messages), options.mqtt_connections);
        let encode = |index| Packets::encode(fleet.group(index, of), readings_of_group(&fleet, index, of, messages));
        Ok(Traffic {
            connections: (0..of).map(encode).collect::<Result<_>>()?,
            messages,
            in_flight: options.mqtt_in_flight,
        })
    }

    fn title(&self, name: &str) -> String {
        let Traffic { connections, messages, in_flight } = self;
        let connections = connections.len();
        format!(
            "{name}: {messages} five-field JSON messages at QoS 1, {connections} connections with {in_flight} in flight"
        )
    }

    fn connect(&self, address: SocketAddr) -> Result<Vec<Publisher<'_>>> {
        let connect =
            |(number, packets)| Ok(Publisher::new(publisher::connect(address, number)?, packets, self.in_flight));
        (0..).zip(&self.connections).map(connect).collect()
    }
}

/// Sends up to `count` more messages on each connection, and gives the number acknowledged so far on all of them.
fn publish(publishers: &mut [Publisher], count: usize) -> Result<u64> {
    in_parallel(publishers.iter_mut().map(|publisher| move || publisher.publish(count)))?;
    Ok(publishers.iter().map(|publisher| publisher.acknowledged as u64).sum())
}

/// Publishing straight to each. Mosquitto has no subscriber.
pub fn listener(options: &Options) -> Result<Table> {
    let traffic = Traffic::new(3_000_000, options)?;
    let mut table = Table::new(traffic.title("MQTT listener"), THROUGHPUT);
    if options.systems.contains(&System::Saltern) {
        table.measure(System::Saltern, "storing", options.repeats, |_| {
            let saltern = Saltern::start(options, &[])?;
            let mut publishers = traffic.connect(saltern.mqtt)?;
            let store = || publish(&mut publishers, usize::MAX).and_then(|_| saltern.flush());
            let figures = saltern.process().throughput(traffic.messages, store)?;
            expect_count(saltern.stored()?, traffic.messages)?;
            Ok(figures)
        });
    }
    if options.systems.contains(&System::Mosquitto) {
        table.measure(System::Mosquitto, "acknowledging", options.repeats, |_| {
            let mosquitto = Mosquitto::start(options)?;
            let mut publishers = traffic.connect(mosquitto.address)?;
            mosquitto.process.throughput(traffic.messages, || publish(&mut publishers, usize::MAX).map(drop))
        });
    }
    Ok(table)
}

/// Publishing to Mosquitto, with Saltern subscribed to it. Both rows come from the same runs.
pub fn subscriber(options: &Options) -> Result<Table> {
    let traffic = Traffic::new(1_000_000, options)?;
    let mut table = Table::new(traffic.title("MQTT subscriber"), THROUGHPUT);
    if options.systems.contains(&System::Saltern) && options.systems.contains(&System::Mosquitto) {
        let mut of_broker = Vec::new();
        table.measure(System::Saltern, "subscribing", options.repeats, |_| {
            let (saltern, broker) = relay(&traffic, options)?;
            of_broker.push(broker);
            Ok(saltern)
        });
        let figures = (!of_broker.is_empty()).then(|| medians(&of_broker));
        table.add(System::Mosquitto, "relaying", figures.ok_or_else(|| anyhow!("no run was completed")));
    }
    Ok(table)
}

/// Saltern's figures and the broker's.
fn relay(traffic: &Traffic, options: &Options) -> Result<(Figures, Figures)> {
    let broker = Mosquitto::start(options)?;
    let saltern = Saltern::start(options, &["--subscribe", &format!("mqtt://{}", broker.address)])?;
    let mut publishers = traffic.connect(broker.address)?;
    let relay_all = || {
        let (mut published, round) = (0, MAX_BACKLOG.div_ceil(publishers.len()));
        while published < traffic.messages {
            published = publish(&mut publishers, round)?;
            retry(PATIENCE, || expect_count(saltern.stored()?, published))?;
        }
        saltern.flush()
    };
    let mut of_saltern = Vec::new();
    let of_broker = broker.process.throughput(traffic.messages, || {
        of_saltern = saltern.process().throughput(traffic.messages, relay_all)?;
        Ok(())
    })?;
    Ok((of_saltern, of_broker))
}

/// Memory with many clients that connect and then say nothing.
pub fn idle(options: &Options) -> Table {
    const COLUMNS: &[Column] = &[("MiB before", Better::Lower), ("MiB with them", Better::Lower)];
    let count = options.scaled(10_000);
    let mut table = Table::new(format!("{count} idle MQTT connections"), COLUMNS);
    if options.systems.contains(&System::Saltern) {
        table.measure(System::Saltern, "listening", options.repeats, |_| {
            let saltern = Saltern::start(options, &[])?;
            hold_connections(saltern.process(), saltern.mqtt, count)
        });
    }
    if options.systems.contains(&System::Mosquitto) {
        table.measure(System::Mosquitto, "listening", options.repeats, |_| {
            let mosquitto = Mosquitto::start(options)?;
            hold_connections(&mosquitto.process, mosquitto.address, count)
        });
    }
    table
}

fn hold_connections(server: &Process, address: SocketAddr, count: u64) -> Result<Figures> {
    let before = server.resident_mib()?;
    let _connections = (0..count).map(|number| publisher::connect(address, number)).collect::<Result<Vec<_>>>()?;
    thread::sleep(Duration::from_secs(1));
    Ok(vec![Some(before), Some(server.resident_mib()?)])
}
