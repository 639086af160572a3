//! What the queries ask, and their answers as worked out from the fleet that made the input.

use std::collections::BTreeMap;

use crate::fleet::{SECOND, Time};
use crate::input::Input;

pub const THRESHOLD: i64 = 98;

/// Every value in an answer, each with its host or region.
pub type Facts = Vec<(String, f64)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    LatestOfOne,
    LatestOfAll,
    HourOfOne,
    HourlyMean,
    MaxByRegion,
    OverThreshold,
}

pub struct Question {
    pub kind: Kind,
    /// For the questions about one host.
    pub host: String,
    /// In epoch seconds, with `to` left out.
    pub from: i64,
    pub to: i64,
    pub facts: Facts,
}

impl Question {
    pub fn tag(&self) -> &'static str {
        if self.kind == Kind::MaxByRegion { "region" } else { "hostname" }
    }
}

pub fn sort(facts: &mut Facts) {
    facts.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
}

pub fn all(input: &Input) -> Vec<Question> {
    let fleet = &input.fleet;
    let end = fleet.start + (input.lines / fleet.devices) as i64 * fleet.interval;
    let question = |(kind, from): (Kind, Time)| {
        let host = format!("host_{}", fleet.devices / 2);
        let mut question = Question { kind, host, from: from / SECOND, to: end / SECOND, facts: Vec::new() };
        question.facts = answer(&question, input);
        question
    };
    let (last_reading, last_hour) = (end - fleet.interval, end - 3_600 * SECOND);
    let kinds = [
        (Kind::LatestOfOne, last_reading),
        (Kind::LatestOfAll, last_reading),
        (Kind::HourOfOne, last_hour),
        (Kind::HourlyMean, fleet.start),
        (Kind::MaxByRegion, end - 300 * SECOND),
        (Kind::OverThreshold, last_hour),
    ];
    kinds.map(question).into()
}

fn answer(question: &Question, Input { fleet, lines, .. }: &Input) -> Facts {
    let (kind, prefix) = (question.kind, format!("{}=", question.tag()));
    let (mut facts, mut buckets) = (Facts::new(), BTreeMap::<(String, Time), Vec<i64>>::new());
    for mut device in (0..fleet.devices).map(|number| fleet.device(number)) {
        let label = device.series().split(',').find_map(|tag| tag.strip_prefix(&prefix)).unwrap_or_default().to_owned();
        if matches!(kind, Kind::LatestOfOne | Kind::HourOfOne) && label != question.host {
            continue;
        }
        let readings = (0..lines / fleet.devices).map(|_| device.next_reading());
        for reading in readings.filter(|reading| reading.time >= question.from * SECOND) {
            let mut bucket = |seconds| {
                buckets.entry((label.clone(), reading.time / SECOND / seconds)).or_default().push(reading.values[0])
            };
            match kind {
                Kind::HourlyMean => bucket(3_600),
                Kind::MaxByRegion => bucket(60),
                Kind::OverThreshold if reading.values[0] <= THRESHOLD => {}
                _ => facts.extend(reading.values.map(|value| (label.clone(), value as f64))),
            }
        }
    }
    facts.extend(buckets.into_iter().map(|((label, _), values)| match kind {
        Kind::HourlyMean => (label, values.iter().sum::<i64>() as f64 / values.len() as f64),
        _ => (label, values.into_iter().fold(i64::MIN, i64::max) as f64),
    }));
    sort(&mut facts);
    facts
}
