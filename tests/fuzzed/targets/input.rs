//! What devices send, and the files that users write.

use std::path::Path;
use std::sync::LazyLock;

use clap::Parser;
use saltern::base::disk::MemoryDisk;
use saltern::base::limits::MIB;
use saltern::base::time::DAY;
use saltern::daemon::schemas::Schemas;
use saltern::ingest::decoder::Decoder;
use saltern::ingest::import::{self, Question, Reading};
use saltern::ingest::line::{Dialect, Point, Precision};
use saltern::ingest::message::{Message, Outcome};
use saltern::ingest::payload::sparkplug::Aliases;
use saltern::ingest::rules::Rules;

use super::sample::{self, Sample};
use super::{arguments_of, seeds, split, unquoted};

/// However the lines are cut into reads, they give as many readings.
pub fn lines(input: &[u8]) -> bool {
    static SAMPLE: LazyLock<Sample> = LazyLock::new(|| Sample::new(&MemoryDisk::default()));
    let readings = [true, false].map(|framed| {
        let dialect = Dialect { precision: Precision::Auto, framed };
        let whole = SAMPLE.read_lines([input], dialect).readings();
        assert_eq!(SAMPLE.read_lines(input.chunks(1 + input.len() % 13), dialect).readings(), whole);
        whole
    });
    readings[0] > 0
}

pub fn line_seeds() -> Vec<Vec<u8>> {
    let odd = "\u{feff}# note\r\nm\\ 1,b=\\,,a=\\= s=\"x\\\"\ny\",f\\ g=-1.5e-3,t=T,u=1u 1741944413000\r\n\nm v=1";
    seeds(sample::lines(0).split_inclusive('\n').skip(138).chain([odd, &sample::lines(0)[..900]]))
}

static BUILT_IN: LazyLock<Rules> = LazyLock::new(|| Rules::new(Vec::new()));

/// Says whether it gave a reading.
fn decode(rules: &Rules, aliases: &Aliases, topic: &str, payload: &[u8]) -> bool {
    let (mut has_reading, arrival) = (false, 20_161 * DAY);
    let message = Message { topic, payload, arrival, user: Some("user"), client_id: Some("id"), ..Message::default() };
    Decoder::default().decode(rules, aliases, &message, |outcome| {
        assert!(!outcome.to_string().is_empty());
        if let Outcome::Lines { text, .. } = outcome {
            Point::read_all(text, &mut has_reading, |_, _, _| {}, |has_reading, point| *has_reading |= point.is_ok());
        }
        has_reading |= matches!(outcome, Outcome::Reading(_));
    });
    has_reading
}

/// A topic, a newline and a payload.
pub fn payload(input: &[u8]) -> bool {
    let (topic, payload) = split(input, b'\n');
    decode(&BUILT_IN, &Aliases::new(MIB), &topic, payload)
}

fn published(arguments: &str) -> Option<String> {
    arguments.split_once(' ').map(|(topic, payload)| format!("{topic}\n{}", unquoted(payload)))
}

pub fn payload_seeds() -> Vec<Vec<u8>> {
    let cases = include_str!("../../data/mqtt-cases.jsonl").lines().filter_map(|line| {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        Some(format!("{}\n{}", case["topic"].as_str()?, case["payload"].as_str()?))
    });
    let scripts = [include_str!("../../scripts/payloads"), include_str!("../../scripts/devices")];
    seeds(scripts.into_iter().flat_map(|it| arguments_of("publish", it)).filter_map(|it| published(&it)).chain(cases))
}

/// The payload of each kind of message, in the order of a node's life.
pub fn sparkplug(input: &[u8]) -> bool {
    let aliases = Aliases::new(MIB);
    let topics =
        ["NBIRTH/node", "DBIRTH/node/pump", "NDATA/node", "DDATA/node/pump", "DDATA/other/pump", "NDEATH/node"];
    topics.map(|topic| decode(&BUILT_IN, &aliases, &format!("spBv1.0/plant/{topic}"), input))[0]
}

pub fn sparkplug_seeds() -> Vec<Vec<u8>> {
    let field = |tag: &[u8], content: &[u8]| [tag, &[content.len() as u8], content].concat();
    let metric =
        |datatype: u8, value: &[u8]| field(b"\x12", &[b"\x0a\x01m\x10\x07\x20", &[datatype][..], value].concat());
    let (int, by_alias) = (metric(3, b"\x50\x05"), field(b"\x12", b"\x10\x07\x28\x01\x58\x09"));
    let metrics = [
        metric(1, b"\x50\xff\x01"),
        metric(9, b"\x65\0\0\xc0\x3f"),
        metric(11, b"\x70\x01"),
        metric(12, &field(b"\x7a", b"text")),
        metric(13, b"\x58\x80\x80\x04"),
        metric(19, &field(b"\x92\x01", &int)),
        metric(24, &field(b"\x82\x01", b"\x01\0\0\0\x02\0\0\0")),
        metric(32, &field(b"\x82\x01", b"\x03\0\0\0\xa0")),
    ];
    seeds(metrics.map(|metric| [&b"\x08\xc8\xa6\xd4\x9e\xd9\x32"[..], &metric, &by_alias].concat()))
}

/// A schema file, a zero byte, and a message as for [`payload`].
pub fn schema(input: &[u8]) -> bool {
    let (text, message) = split(input, 0);
    let Ok(Schemas { rules, .. }) = toml::from_str(&text) else { return false };
    let (topic, payload) = split(message, b'\n');
    decode(&Rules::new(rules), &Aliases::new(MIB), &topic, payload);
    true
}

pub fn schema_seeds() -> Vec<Vec<u8>> {
    let (mut rules, mut all) = (String::new(), Vec::new());
    for line in include_str!("../../scripts/rules").lines() {
        if let Some(lines) = line.strip_prefix("rules ") {
            rules = unquoted(lines).replace("' '", "\n");
        }
        all.extend(line.strip_prefix("publish ").and_then(published).map(|message| format!("{rules}\0{message}")));
    }
    all.push(include_str!("../../../schemas/examples/plant.toml").into());
    seeds(all)
}

#[derive(Parser)]
struct Import {
    file: String,
    #[command(flatten)]
    options: import::Options,
}

struct Readings(usize);

impl import::Sink for Readings {
    fn reading(&mut self, _: Reading) -> anyhow::Result<()> {
        self.0 += 1;
        Ok(())
    }

    fn bad_row(&mut self, _: u64, _: &str) {}

    fn explain(&mut self, _: &str, _: &str) {}

    fn ask(&mut self, question: Question) -> anyhow::Result<usize> {
        Ok(question.value.len() % 2)
    }
}

/// The arguments of `saltern import`, which only name the file, a newline, and the file.
pub fn import(input: &[u8]) -> bool {
    let (arguments, file) = split(input, b'\n');
    let Ok(Import { file: name, options }) = Import::try_parse_from(["import"].into_iter().chain(arguments.split(' ')))
    else {
        return false;
    };
    let mut readings = Readings(0);
    import::read(file, Some(Path::new(&name)), &options, &mut readings).is_ok() && readings.0 > 0
}

pub fn import_seeds() -> Vec<Vec<u8>> {
    seeds([
        "a.csv\ntime,temp,note\n2026-01-02T03:04:05.5+01:00,21.5,\"a, \"\"b\"\"\nc\"\n2026-01-02 03:05,NaN,\n",
        "a.csv --tz=Europe/Berlin --tag=Ort\n\u{feff}Titel\r\nDatum;Zeit;Ort;Wert\r\n;;;°C\r\n25.10.2026;02:30;A;1.234,5\r\n",
        "a.tsv --time=year,month,day --missing=-9\nyear\tmonth\tday\tid\train\n2026\t1\t2\t007\t-9\n2026\t1\t3\t008\t1e3\n",
        "a --time-format=excel --columns=time,v --separator=|\n46024.5|1\n46024.75|true\n",
        "a.csv --time-format=%d%b%Y_%I%p --mixed=v\ntime,v\n02Jan2026_03PM,1\n03Jan2026_04AM,off\n",
        "a.csv\ndate,v\n01/02/2026 3:04 PM,\"1,234\"\n02/02/26 15:04:05,5%\n\"Jan 5, 2026\",1\n",
        "a.csv\n#group,false,false,true,true\n#datatype,dateTime:RFC3339,double,string,string\n,_time,_value,_field,_measurement\n,2026-01-02T00:00:00Z,1,v,m\n",
        "a.jsonl --tag=id\n{\"time\":1767323045,\"id\":\"a\",\"v\":{\"x\":[1,2.5]}}\n{\"ts\":\"2026-01-02\",\"s\":\"\\u00e9\"}\n",
        "a.ndjson\n{\"measurement\":\"m\",\"tags\":{\"a\":\"b\"},\"time\":\"2026-01-02T00:00:00Z\",\"fields\":{\"v\":1}}\n",
        "a\n# DDL\nCREATE DATABASE d\n# DML\n# CONTEXT-DATABASE:d\n# CONTEXT-RETENTION-POLICY:r\nm,a=b v=1i,s=\"x\" 1767323045\n",
    ])
}
