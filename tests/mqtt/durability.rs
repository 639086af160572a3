//! The listener on a disk that fails and loses power: what it acknowledges is there, and QoS 2 is there once.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::Shutdown::Write as Sending;
use std::sync::Arc;

use saltern::base::clock::ManualClock;
use saltern::base::disk::MemoryDisk;
use saltern::base::limits::{Budget, QUERY_TIME};
use saltern::base::time::SECOND;
use saltern::ingest::Ingest;
use saltern::ingest::rules::Rules;
use saltern::serve::access::Users;
use saltern::serve::http::{self, Api};
use saltern::serve::listener::{Listener, Settings, Shutdown};
use saltern::serve::metrics::Metrics;
use saltern::serve::mqtt::Mqtt;
use saltern::serve::mqtt::broker::Broker;
use saltern::store::{Options, Store, SyncPolicy, Workers};
use saltern::table::Database;
use tokio::runtime::Runtime;

use crate::peer::*;

const BUDGET: Budget = Budget { total: Budget::SMALLEST };
const MESSAGES: u16 = 6;

/// A daemon's parts, in this process.
struct Node {
    _runtime: Runtime,
    workers: Arc<Workers>,
    mqtt: String,
    http: String,
}

impl Node {
    fn start(disk: &MemoryDisk, clock: &Arc<ManualClock>) -> Node {
        let (runtime, shutdown, metrics) = (Runtime::new().unwrap(), Shutdown::default(), Metrics::new().unwrap());
        let _context = runtime.enter();
        let store = Store::open(Arc::new(disk.clone()), clock.clone(), Options::new(BUDGET, 1)).unwrap();
        let database = Arc::new(Database::open(store, BUDGET, 1, Vec::new()).unwrap());
        let workers = Arc::new(Workers::start(database.store.clone(), SyncPolicy::Always, drop).unwrap());
        let (rules, write_seconds) = (Rules::new(Vec::new()), metrics.write_seconds.clone());
        let ingest = Ingest::new(database, workers.clone(), rules, BUDGET, write_seconds).unwrap();
        let users = Users::load(ingest.database.store.clone(), BUDGET).unwrap();
        let settings =
            || Settings { users: users.clone(), grants: vec![], host_names: vec![], tls: None, budget: BUDGET };
        let listeners =
            ["mqtt", "http"].map(|name| Listener::bind(name, ([127, 0, 0, 1], 0).into(), settings()).unwrap());
        let [mqtt, http] = listeners.each_ref().map(|listener| listener.address.to_string());
        let [mqtt_listener, http_listener] = listeners;
        let broker = Broker::serve(mqtt_listener, ingest.clone(), BUDGET, &shutdown).unwrap();
        let parts = Mqtt { broker: Some(broker), subscribers: Vec::new() };
        http::serve(http_listener, Api::new(ingest, metrics, parts, Default::default(), QUERY_TIME), &shutdown);
        Node { _runtime: runtime, workers, mqtt, http }
    }

    /// Sends each message in a write of its own without waiting, and returns those that are acknowledged.
    fn send(&self, qos: u8, ids: &BTreeSet<u16>) -> BTreeSet<u16> {
        let mut client = Peer::dial(&self.mqtt);
        client.send(&v3("meter").resuming().bytes());
        for id in ids {
            let _ = client.stream.write_all(&publish("t", &id.to_string()).qos(qos, *id).bytes());
            std::thread::yield_now();
        }
        let _ = client.stream.shutdown(Sending);
        client.rest().chunks(4).skip(1).map(|ack| ack[3].into()).collect()
    }

    fn stored(&self) -> Vec<u16> {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let reply = agent.get(format!("http://{}/api/v1/range?topic=t", self.http)).call().unwrap();
        let range: serde_json::Value = serde_json::from_reader(reply.into_body().into_reader()).unwrap();
        let rows = range["series"][0]["rows"].as_array().into_iter().flatten();
        let mut values: Vec<_> = rows.map(|row| row[1].as_f64().unwrap() as u16).collect();
        values.sort_unstable();
        values
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.workers.stop();
    }
}

/// Runs `trial` with the disk's fault at each of the first steps, some of which must cost an acknowledgement.
fn at_each_step(trial: impl Fn(u64, MemoryDisk, Arc<ManualClock>, &BTreeSet<u16>) -> usize) {
    let all = (1..=MESSAGES).collect();
    let start = |step| trial(step, MemoryDisk::default(), ManualClock::at(1_800_000_000 * SECOND), &all);
    let acknowledged: BTreeSet<usize> = (0..50).chain([1_000]).map(start).collect();
    assert!(acknowledged.contains(&0) && acknowledged.contains(&all.len()), "{acknowledged:?}");
}

#[test]
fn a_power_cut_takes_nothing_that_was_acknowledged_and_qos_2_is_resent_without_duplicates() {
    for qos in [1, 2] {
        at_each_step(|step, disk, clock, all| {
            let node = Node::start(&disk, &clock);
            disk.fail_after(Some(step));
            let acknowledged = node.send(qos, all);
            drop(node);

            clock.advance(SECOND);
            let node = Node::start(&disk.after_power_cut(&mut fastrand::Rng::with_seed(step)), &clock);
            assert!(acknowledged.is_subset(&node.stored().into_iter().collect()), "step {step}");
            if qos == 2 {
                assert_eq!(&node.send(qos, all), all, "step {step}");
                assert_eq!(node.stored(), Vec::from_iter(1..=MESSAGES), "step {step}");
            }
            acknowledged.len()
        });
    }
}

#[test]
fn a_message_whose_commit_failed_is_no_duplicate_when_it_is_resent() {
    at_each_step(|step, disk, clock, all| {
        let node = Node::start(&disk, &clock);
        disk.fail_once_after(step);
        let acknowledged = node.send(2, all);
        crate::common::eventually("all is acknowledged", || {
            clock.advance(2 * SECOND);
            node.send(2, all) == *all
        });
        assert_eq!(node.stored(), Vec::from_iter(1..=MESSAGES), "step {step}");
        acknowledged.len()
    });
}
