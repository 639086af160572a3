use std::collections::BTreeMap;

use super::wire::{INT8, INT16, INT32, INT64, Template, UINT64};
use super::*;
use crate::base::time::{MINUTE, SECOND};
use crate::ingest::decoder::Decoder;
use crate::ingest::message::{Message as Mqtt, Outcome};
use crate::ingest::rules::Rules;

const SENT: u64 = 1_741_944_413_000;
const NODE: &str = "readings mqtt,topic=spBv1.0/plant/NDATA/edge";
const DEVICE: &str = "readings mqtt,topic=spBv1.0/plant/DDATA/edge/pump";
const AT: &str = "2025-03-14T09:26:53Z";

/// A host application, with the entries that it would have committed.
struct Host {
    rules: Rules,
    aliases: Aliases,
    stored: BTreeMap<Vec<u8>, Vec<u8>>,
    now: Time,
    retained: bool,
}

impl Host {
    fn new() -> Host {
        let now = SENT as i64 * MILLISECOND + SECOND;
        Host { rules: Rules::default(), aliases: Aliases::new(1 << 20), stored: BTreeMap::new(), now, retained: false }
    }

    fn send(&mut self, topic: &str, metrics: &[Metric]) -> Vec<String> {
        self.send_bytes(topic, &encode(metrics))
    }

    fn send_bytes(&mut self, topic: &str, payload: &[u8]) -> Vec<String> {
        let topic = &format!("spBv1.0/plant/{topic}");
        let message = Mqtt { topic, payload, arrival: self.now, retained: self.retained, ..Mqtt::default() };
        let mut outcomes = Vec::new();
        Decoder::default().decode(&self.rules, &self.aliases, &message, |outcome| {
            match outcome {
                Outcome::Remember { key, value: Some(value) } => _ = self.stored.insert(key.into(), value.into()),
                Outcome::Remember { key, value: None } => _ = self.stored.remove(key),
                _ => {}
            }
            outcomes.push(outcome.to_string());
        });
        outcomes
    }

    fn restart(&mut self) {
        self.aliases = Aliases::new(1 << 20);
        self.stored.iter().for_each(|(key, value)| self.aliases.restore(key, value).unwrap());
    }
}

fn encode(metrics: &[Metric]) -> Vec<u8> {
    let metrics = metrics.iter().map(Metric::encode_to_vec).collect();
    Payload { timestamp: Some(SENT), metrics, uuid: None }.encode_to_vec()
}

fn named(name: &str, value: MetricValue) -> Metric {
    Metric { name: Some(name.into()), value: Some(value), ..Metric::default() }
}

fn integer(name: &str, datatype: u32, value: MetricValue) -> Metric {
    Metric { datatype: Some(datatype), ..named(name, value) }
}

fn level(value: i16) -> Metric {
    Metric { alias: Some(7), ..integer("level", INT16, MetricValue::Int(value as u32)) }
}

fn level_by_alias(value: i16) -> Metric {
    Metric { name: None, datatype: None, ..level(value) }
}

fn session(number: u64) -> Metric {
    integer("bdSeq", UINT64, MetricValue::Long(number))
}

#[test]
fn a_birth_holds_values_and_names_the_data_that_follows_even_after_a_restart() {
    let mut host = Host::new();
    let birth = host.send("NBIRTH/edge", &[session(0), named(REBIRTH, MetricValue::Boolean(false)), level(5)]);
    let online = format!("{NODE} arrival _online=true");
    assert_eq!(birth, [format!("{NODE} {AT} level=5i"), online, "remember plant/edge".into()]);
    host.restart();
    assert_eq!(host.send("NDATA/edge", &[level_by_alias(-3)]), [format!("{NODE} {AT} level=-3i")]);
}

#[test]
fn signed_integers_are_read_however_far_their_sign_was_extended() {
    let metrics = [
        integer("a", INT8, MetricValue::Int(0xff)),
        integer("b", INT8, MetricValue::Int(u32::MAX)),
        integer("c", INT32, MetricValue::Int(1 << 31)),
        integer("d", INT64, MetricValue::Long(u64::MAX)),
        integer("e", UINT64, MetricValue::Long(u64::MAX)),
    ];
    let fields = "a=-1i b=-1i c=-2147483648i d=-1i e=18446744073709551615u";
    assert_eq!(Host::new().send("NDATA/edge", &metrics), [format!("{NODE} {AT} {fields}")]);
}

#[test]
fn an_unknown_alias_costs_only_itself_and_asks_for_a_rebirth_now_and_then() {
    let mut host = Host::new();
    let data = [level_by_alias(1), named("amps", MetricValue::Float(2.5))];
    let outcomes = [
        &format!("{DEVICE} {AT} amps=2.5"),
        "rejected: Sparkplug alias 7 is in no birth that was seen",
        "publish spBv1.0/plant/NCMD/edge",
    ];
    assert_eq!(host.send("DDATA/edge/pump", &data), outcomes);
    assert_eq!(host.send("DDATA/edge/pump", &data), outcomes[..2]);
    host.now += MINUTE;
    assert_eq!(host.send("DDATA/edge/pump", &data), outcomes);
}

#[test]
fn a_node_birth_voids_the_aliases_of_its_devices() {
    let mut host = Host::new();
    host.send("DBIRTH/edge/pump", &[level(1)]);
    host.send("DBIRTH/edge2/pump", &[level(1)]);
    assert_eq!(host.send("NBIRTH/edge", &[])[1..], ["forget plant/edge/pump", "remember plant/edge"]);
    assert!(host.send("DDATA/edge/pump", &[level_by_alias(2)])[0].starts_with("rejected"));
    assert!(host.send("DDATA/edge2/pump", &[level_by_alias(2)])[0].ends_with("level=2i"));
}

#[test]
fn history_is_stored_at_its_own_time_or_not_at_all() {
    let old = Metric { is_historical: true, timestamp: Some(SENT - 3_600_000), ..level(1) };
    let undated = Metric { is_historical: true, ..level(2) };
    let outcomes = [
        &format!("{NODE} 2025-03-14T08:26:53Z level=1i"),
        &format!("{NODE} {AT} level=3i"),
        "rejected: historical Sparkplug metric \"level\" has no usable time of its own",
    ];
    assert_eq!(Host::new().send("NDATA/edge", &[level(3), old, undated]), outcomes);
}

#[test]
fn null_and_transient_metrics_are_declared_but_not_stored() {
    let mut host = Host::new();
    host.send("NBIRTH/edge", &[Metric { is_null: true, value: None, ..level(0) }]);
    let unstored = [Metric { is_null: true, ..level_by_alias(0) }, Metric { is_transient: true, ..level_by_alias(9) }];
    assert_eq!(host.send("NDATA/edge", &unstored), ["ignored: the payload holds no value to store"]);
    assert_eq!(host.send("NDATA/edge", &[level_by_alias(4)]), [format!("{NODE} {AT} level=4i")]);
}

#[test]
fn only_the_death_of_the_current_session_takes_a_node_and_its_devices_offline() {
    let mut host = Host::new();
    host.send("NBIRTH/edge", &[session(4)]);
    host.send("DBIRTH/edge/pump", &[]);
    host.restart();
    assert!(host.send("NDEATH/edge", &[session(3)])[0].starts_with("ignored: the death of an earlier"));
    let offline = [NODE, DEVICE].map(|series| format!("{series} arrival _online=false"));
    assert_eq!(host.send("NDEATH/edge", &[session(4)]), offline);
    assert_eq!(host.send("DDEATH/edge/pump", &[]), offline[1..]);
}

#[test]
fn the_members_of_a_template_instance_are_fields_and_a_definition_is_not() {
    let template =
        |is_definition| MetricValue::Template(Template { metrics: vec![level(-1).encode_to_vec()], is_definition });
    let birth = Host::new().send("NBIRTH/edge", &[named("Tank", template(true)), named("north", template(false))]);
    assert_eq!(birth[0], format!("{NODE} {AT} north/level=-1i"));
}

#[test]
fn a_replayed_birth_changes_no_alias() {
    let mut host = Host { retained: true, ..Host::new() };
    assert_eq!(host.send("NBIRTH/edge", &[level(5)])[0], format!("{NODE} {AT} level=5i"));
    assert!(host.stored.is_empty() && host.aliases.get("plant/edge").is_none());
}

#[test]
fn a_birth_beyond_the_budget_is_refused_and_takes_the_old_one_with_it() {
    let mut host = Host { aliases: Aliases::new(100), ..Host::new() };
    host.send("NBIRTH/edge", &[]);
    let birth = host.send("NBIRTH/edge", &[level(5)]);
    assert!(birth[2].starts_with("rejected: no room") && birth[3] == "forget plant/edge", "{birth:?}");
}

#[test]
fn mutated_payloads_are_always_accounted_for() {
    let template = MetricValue::Template(Template { metrics: vec![level(1).encode_to_vec()], is_definition: false });
    let intact = encode(&[session(1), level(2), level_by_alias(3), named("tank", template)]);
    let (mut host, mut random) = (Host::new(), fastrand::Rng::with_seed(1));
    for _ in 0..5_000 {
        let mut payload = intact[..random.usize(intact.len() / 2..=intact.len())].to_vec();
        let position = random.usize(..payload.len());
        payload[position] = random.u8(..);
        let topic = random.choice(["NBIRTH/e", "NDATA/e", "NDEATH/e", "DBIRTH/e/d", "DDATA/e/d", "NDATA/e/d"]).unwrap();
        assert!(!host.send_bytes(topic, &payload).is_empty());
    }
}
