//! MQTT messages through the decoder. `UPDATE_GOLDENFILES=1 cargo test --test decoder` rewrites the scripts' output.

use std::collections::BTreeMap;
use std::error::Error;

use saltern::base::time::{Time, to_rfc3339};
use saltern::base::value::Value;
use saltern::ingest::decoder::Decoder;
use saltern::ingest::message::{Message, Outcome};
use saltern::ingest::payload::sparkplug::Aliases;
use saltern::ingest::payload::{MAX_DEPTH, MAX_FIELDS, MAX_NAME_BYTES, MAX_NODES, MAX_READINGS, MAX_TEXT_BYTES};
use saltern::ingest::rules::{Rule, Rules};
use saltern::table::series::Series;
use serde::Deserialize;
use serde_json::{Value as Json, json};

/// 2025-03-14T10:00:00Z.
const ARRIVAL: Time = 1_741_946_400_000_000_000;

struct Bench {
    decoder: Decoder,
    rules: Rules,
    aliases: Aliases,
}

impl Bench {
    fn new(schema: &str) -> Result<Bench, toml::de::Error> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            rule: Vec<Rule>,
        }
        let rules = Rules::new(toml::from_str::<File>(schema)?.rule);
        Ok(Bench { decoder: Decoder::default(), rules, aliases: Aliases::new(1 << 20) })
    }

    fn decode(&mut self, topic: &str, payload: &[u8], report: impl FnMut(Outcome)) {
        let message = Message { topic, payload, arrival: ARRIVAL, ..Message::default() };
        self.decoder.decode(&self.rules, &self.aliases, &message, report);
    }

    fn outcomes(&mut self, payload: &str) -> Vec<String> {
        let mut outcomes = Vec::new();
        self.decode("t", payload.as_bytes(), |outcome| outcomes.push(outcome.to_string()));
        outcomes
    }
}

#[derive(goldenscript::Command)]
enum Command {
    /// Replaces the user's rules with a schema file, given line by line.
    Rules(#[arg(optional)] Vec<String>),
    Load(String),
    Publish {
        topic: String,
        payload: String,
        #[arg(key)]
        user: Option<String>,
        #[arg(key)]
        client_id: Option<String>,
        #[arg(key, optional)]
        retained: bool,
    },
}

impl goldenscript::Runner for Bench {
    type Command = Command;

    fn run(&mut self, command: &Command, _: &goldenscript::Context) -> Result<String, Box<dyn Error>> {
        let mut output = String::new();
        match command {
            Command::Rules(lines) => match Bench::new(&lines.join("\n")) {
                Ok(bench) => *self = bench,
                Err(error) => {
                    let line = lines.join("\n")[..error.span().ok_or("no place")?.start].matches('\n').count() + 1;
                    output = format!("line {line}: {}", error.message());
                }
            },
            Command::Load(path) => *self = Bench::new(&std::fs::read_to_string(path)?)?,
            Command::Publish { topic, payload, user, client_id, retained } => {
                let (payload, user, client_id) = (payload.as_bytes(), user.as_deref(), client_id.as_deref());
                let message =
                    Message { topic, payload, user, client_id, permit: None, retained: *retained, arrival: ARRIVAL };
                let mut outcomes = Vec::new();
                let report = |outcome: Outcome| outcomes.push(outcome.to_string());
                let rule = self.decoder.decode(&self.rules, &self.aliases, &message, report).name();
                let label = if rule == "default" { String::new() } else { format!("[{rule}] ") };
                output.extend(outcomes.iter().map(|outcome| format!("{label}{outcome}\n")));
            }
        }
        Ok(output)
    }
}

#[test]
fn payload_forms() {
    goldenscript::run(&mut Bench::new("").unwrap(), "tests/scripts/payloads").unwrap();
}

#[test]
fn rule_language() {
    goldenscript::run(&mut Bench::new("").unwrap(), "tests/scripts/rules").unwrap();
}

#[test]
fn built_in_rules() {
    goldenscript::run(&mut Bench::new("").unwrap(), "tests/scripts/devices").unwrap();
}

#[derive(Deserialize)]
struct Case {
    name: String,
    family: String,
    topic: String,
    payload: String,
    #[serde(flatten)]
    single: Option<Expected>,
    #[serde(default)]
    readings: Vec<Expected>,
}

#[derive(Debug, Deserialize)]
struct Expected {
    time: String,
    values: BTreeMap<String, Json>,
}

fn cases() -> Vec<Case> {
    include_str!("data/mqtt-cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Whole floats become integers, so that 21 equals 21.0 and large integers are still compared exactly.
fn comparable(value: &Json) -> Json {
    match value.as_f64() {
        Some(float) if value.is_f64() && float.fract() == 0.0 => json!(float as i64),
        _ => value.clone(),
    }
}

fn to_json(value: Value) -> Json {
    match value {
        Value::Float(float) => json!(float),
        Value::Int(int) => json!(int),
        Value::Uint(uint) => json!(uint),
        Value::Bool(flag) => json!(flag),
        Value::Text(text) => json!(text),
        Value::Bytes(bytes) => json!(bytes),
    }
}

#[test]
fn device_cases_store_what_they_should() {
    let mut bench = Bench::new("").unwrap();
    for Case { name, family, topic, payload, single, readings } in cases() {
        let (mut stored, mut is_lines) = (Vec::new(), false);
        bench.decode(&topic, payload.as_bytes(), |outcome| match outcome {
            Outcome::Reading(reading) => {
                assert_eq!(reading.series.tag("topic").unwrap(), topic, "{name}");
                let values = reading.fields().map(|(name, value)| (name.to_owned(), to_json(value))).collect();
                stored.push(Expected { time: reading.time.map_or("arrival".into(), to_rfc3339), values });
            }
            Outcome::Lines { text, .. } => is_lines = text == payload.as_bytes(),
            Outcome::Ignored(_) => {}
            other => panic!("{name}: {other}"),
        });
        assert_eq!(is_lines, family == "line-protocol", "{name}");
        let expected = single.iter().chain(&readings).filter(|expected| !expected.values.is_empty() && !is_lines);
        assert_eq!(stored.len(), expected.clone().count(), "{name}: {stored:?}");
        for (stored, expected) in stored.iter().zip(expected) {
            let instant = |time: &str| chrono::DateTime::parse_from_rfc3339(time).ok();
            assert_eq!(instant(&stored.time), instant(&expected.time), "{name}");
            for (field, value) in &expected.values {
                assert_eq!(stored.values.get(field).map(comparable), Some(comparable(value)), "{name}: {field}");
            }
        }
    }
}

#[test]
fn a_value_beyond_a_limit_costs_only_itself() {
    let mut bench = Bench::new("").unwrap();
    let deep = format!(r#""deep":{}1{}"#, "[".repeat(MAX_DEPTH), "]".repeat(MAX_DEPTH));
    let long_name = format!(r#""{}":1"#, "n".repeat(MAX_NAME_BYTES + 1));
    let long_text = format!(r#""image":"{}""#, "x".repeat(MAX_TEXT_BYTES + 1));
    for (member, reason) in [(deep, "nested more than"), (long_name, "name of more than"), (long_text, "bytes of text")]
    {
        let outcomes = bench.outcomes(&format!(r#"{{{member},"ok":1}}"#));
        assert_eq!(outcomes[0], "readings mqtt,topic=t arrival ok=1");
        assert!(outcomes[1].starts_with("rejected: field") && outcomes[1].contains(reason), "{outcomes:?}");
    }
}

#[test]
fn a_message_beyond_a_limit_says_which() {
    let mut bench = Bench::new("").unwrap();
    let array = |element: &str, count| format!("[{}]", vec![element; count].join(","));
    assert!(bench.outcomes(&array("1", MAX_FIELDS))[0].ends_with(" 9999=1"));
    assert!(bench.outcomes(&array("1", MAX_FIELDS + 1))[0].starts_with("rejected: the reading has more than"));
    assert!(bench.outcomes(&array("1", MAX_NODES))[0].starts_with("rejected: the JSON has more than"));
    let batch = bench.outcomes(&array(r#"{"ts":1741944413,"a":1}"#, MAX_READINGS + 5));
    assert_eq!(batch.len(), MAX_READINGS + 1);
    assert!(batch[MAX_READINGS].starts_with("rejected: the message holds more than"));
}

fn mutate(payload: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let pieces = ["{", "}", "[", "]", "\"", ",", ":", "\n", "\\", ".", "-", "=", " ", "é", "nan", "e99", "\"\":", "[]"];
    let start = random.usize(..=payload.len());
    let end = payload.len().min(start + random.usize(..8));
    match random.u8(..5) {
        0 => payload.truncate(start),
        1 => _ = payload.drain(start..end),
        2 => payload.insert(start, random.u8(..)),
        3 => _ = payload.splice(start..start, payload[start..end].to_vec()),
        _ => _ = payload.splice(start..start, random.choice(pieces).unwrap().bytes()),
    }
}

#[test]
fn mutated_payloads_are_accounted_for_and_give_well_formed_readings() {
    let schema = r#"
        [[rule]]
        topic = "shaped/{rest#}"
        each = "."
        tags = { id = "{payload.id}", key = "{key}" }
        types = { "*e*" = "int", "*" = "text" }
        rename = { "values.*" = "{rest}*", value = "{payload.n}" }
    "#;
    let (mut bench, cases, mut random) = (Bench::new(schema).unwrap(), cases(), fastrand::Rng::with_seed(4));
    for _ in 0..40_000 {
        let case = random.choice(&cases).unwrap();
        let mut payload = case.payload.clone().into_bytes();
        (0..random.u8(1..3)).for_each(|_| mutate(&mut payload, &mut random));
        let mut outcomes = 0;
        let topic = random.choice([&case.topic, "any,topic", "shaped/é"]).unwrap();
        bench.decode(topic, &payload, |outcome| {
            outcomes += 1;
            let Outcome::Reading(reading) = outcome else { return };
            assert!(reading.fields().count() > 0 && reading.fields().all(|(name, _)| !name.is_empty()), "{reading}");
            let mut tags: Vec<_> = reading.series.tags().collect();
            assert_eq!(Series::spell(&mut String::new(), "mqtt", &mut tags), Ok(reading.series));
        });
        assert!(outcomes > 0, "{topic} {}", payload.escape_ascii());
    }
}
