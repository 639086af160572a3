//! Comparing an answer with what was sent.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::expected::Slot;
use crate::fleet::{Field, Payload, Reading, Time, Value};
use crate::query::{Answer, Series, Subject};

const MAX_EXAMPLES: usize = 10;

#[derive(Default)]
pub struct Findings {
    /// Stored readings that are as they were sent.
    pub readings: u64,
    pub values: u64,
    pub differences: u64,
    pub examples: Vec<String>,
}

/// A row's values by field, without the nulls.
type Row<'a> = BTreeMap<&'a str, &'a Json>;

impl Findings {
    pub fn add(&mut self, other: Findings) {
        self.readings += other.readings;
        self.values += other.values;
        self.differences += other.differences;
        self.examples.extend(other.examples);
        self.examples.truncate(MAX_EXAMPLES);
    }

    pub(super) fn compare(
        &mut self,
        subject: &Subject,
        fields: &[Field],
        payload: Payload,
        mut slots: BTreeMap<Time, Slot>,
        answer: &Answer,
    ) {
        for series in &answer.series {
            if !is_series(series, &subject.series) {
                self.differ(subject, format!("found as {} {:?}", series.measurement, series.tags));
                continue;
            }
            for cells in &series.rows {
                let cells = series.columns.iter().map(String::as_str).zip(cells);
                let mut row: Row = cells.filter(|(_, value)| !value.is_null()).collect();
                let time = row.remove("time").unwrap_or(&Json::Null);
                let Some(slot) = time.as_i64().and_then(|time| slots.remove(&time)) else {
                    self.differ(subject, format!("at {time}: a reading that was not sent, or is there twice"));
                    continue;
                };
                let mut allowed = slot.acknowledged.iter().chain(&slot.in_doubt);
                if allowed.clone().any(|reading| is_reading(&row, reading, fields, payload)) {
                    self.readings += 1;
                    self.values += fields.len() as u64;
                } else if let Some(reading) = allowed.next() {
                    let sent: Vec<_> = values(reading, fields).collect();
                    self.differ(subject, format!("at {time}: sent {sent:?}, found {}", serde_json::json!(row)));
                }
            }
        }
        for lost in slots.values().filter_map(|slot| slot.acknowledged) {
            self.differ(subject, format!("at {}: acknowledged, but missing", lost.time));
        }
    }

    fn differ(&mut self, subject: &Subject, how: String) {
        self.differences += 1;
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(format!("{} {how}", subject.selector));
        }
    }
}

fn is_series(found: &Series, sent: &str) -> bool {
    let tags: BTreeMap<_, _> = sent.split(',').filter_map(|tag| tag.split_once('=')).collect();
    sent.split(',').next() == Some(&found.measurement)
        && found.tags.iter().map(|(name, value)| (name.as_str(), value.as_str())).eq(tags)
}

fn values(reading: &Reading, fields: &[Field]) -> impl Iterator<Item = (&'static str, Value)> {
    fields.iter().zip(reading.values).map(|(field, position)| (field.name, field.value(position)))
}

fn is_reading(row: &Row, reading: &Reading, fields: &[Field], payload: Payload) -> bool {
    row.len() == fields.len()
        && values(reading, fields).all(|(name, sent)| row.get(name).is_some_and(|found| is_value(found, sent, payload)))
}

fn is_value(found: &Json, sent: Value, payload: Payload) -> bool {
    match sent {
        // The daemon stores a JSON payload's numbers as floats.
        Value::Integer(integer) if payload == Payload::Json => found.as_f64() == Some(integer as f64),
        Value::Integer(integer) => found.as_i64() == Some(integer),
        Value::Float(float) => found.as_f64().map(f64::to_bits) == Some(float.to_bits()),
        Value::Flag(flag) => found.as_bool() == Some(flag),
        Value::Text(text) => found.as_str() == Some(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::Shape;

    const FIRST: &str = r#"[1,false,5.07,100,"stopped"]"#;
    const SECOND: &str = r#"[2,false,5.07,200,"stopped"]"#;

    /// Time 1 is acknowledged, time 2 is too but has a correction in doubt, and time 3 is only in doubt.
    fn differences(tags: &str, rows: &[&str]) -> Vec<String> {
        let reading = |time, rpm| Reading { time, values: [507, rpm, 0, 0, 0, 0, 0, 0, 0, 0] };
        let slots = BTreeMap::from([
            (1, Slot { acknowledged: Some(reading(1, 100)), in_doubt: vec![] }),
            (2, Slot { acknowledged: Some(reading(2, 200)), in_doubt: vec![reading(2, 201)] }),
            (3, Slot { acknowledged: None, in_doubt: vec![reading(3, 300)] }),
        ]);
        let answer = format!(
            r#"{{"series":[{{"measurement":"pump","tags":{tags},
                "columns":["time","alarm","pressure","rpm","state","other"],"rows":[{}]}}]}}"#,
            rows.join(",")
        );
        let subject = Subject { series: "pump,b=1,a=2".into(), selector: "pump".into() };
        let mut findings = Findings::default();
        let fields = Shape::Mixed.kind_of(1).fields;
        findings.compare(&subject, fields, Payload::Line, slots, &serde_json::from_str(&answer).unwrap());
        findings.examples
    }

    fn differences_in(rows: &[&str]) -> Vec<String> {
        differences(r#"{"a":"2","b":"1"}"#, rows)
    }

    #[test]
    fn writes_in_doubt_may_be_there_or_not() {
        assert_eq!(differences_in(&[FIRST, SECOND]), [""; 0]);
        let in_doubt = [FIRST, r#"[2,false,5.07,201,"stopped",null]"#, r#"[3,false,5.07,300,"stopped"]"#];
        assert_eq!(differences_in(&in_doubt), [""; 0]);
    }

    #[test]
    fn a_lost_doubled_or_invented_reading_is_a_difference() {
        assert_eq!(differences_in(&[FIRST]), ["pump at 2: acknowledged, but missing"]);
        assert_eq!(differences_in(&[FIRST, FIRST, SECOND]).len(), 1);
        assert_eq!(differences_in(&[FIRST, SECOND, r#"[4,false,5.07,100,"stopped"]"#]).len(), 1);
    }

    #[test]
    fn the_least_change_to_a_value_is_a_difference() {
        for changed in [
            r#"[1,false,5.070000000000001,100,"stopped"]"#,
            r#"[1,false,5.07,100.0,"stopped"]"#,
            r#"[1,0,5.07,100,"stopped"]"#,
            r#"[1,false,5.07,100,null]"#,
            r#"[1,false,5.07,100,"stopped",1]"#,
        ] {
            let found = differences_in(&[changed, SECOND]);
            assert!(matches!(&found[..], [one] if one.starts_with("pump at 1: sent")), "{changed}: {found:?}");
        }
    }

    #[test]
    fn readings_under_other_tags_do_not_count() {
        assert_eq!(differences(r#"{"b":"1"}"#, &[FIRST, SECOND]).len(), 3);
    }
}
