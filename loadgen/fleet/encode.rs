//! Readings as they go over the wire.

use super::{Device, Reading, Value};

const MILLISECOND: i64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Payload {
    /// Line protocol
    Line,
    /// A JSON object of the time and the fields; only the topic tells the device
    Json,
}

impl Device<'_> {
    /// The measurement and the one tag that are enough to single out this device.
    pub fn identity(&self) -> &str {
        let series = self.series();
        series.match_indices(',').nth(1).map_or(series, |(end, _)| &series[..end])
    }

    /// The MQTT topic, such as `loadgen/cpu/hostname/host_7`.
    pub fn topic(&self) -> String {
        format!("loadgen/{}", self.identity().replace([',', '='], "/"))
    }

    pub fn encode(&self, reading: &Reading, payload: Payload, out: &mut Vec<u8>) {
        match payload {
            Payload::Line => self.encode_line(reading, out),
            Payload::Json => self.encode_json(reading, out),
        }
    }

    fn encode_line(&self, reading: &Reading, out: &mut Vec<u8>) {
        out.extend_from_slice(self.series().as_bytes());
        for (index, (field, position)) in self.fields().iter().zip(reading.values).enumerate() {
            out.push(if index == 0 { b' ' } else { b',' });
            out.extend_from_slice(field.name.as_bytes());
            out.push(b'=');
            let value = field.value(position);
            encode_value(value, out);
            if let Value::Integer(_) = value {
                out.push(b'i');
            }
        }
        out.push(b' ');
        encode_value(Value::Integer(reading.time), out);
        out.push(b'\n');
    }

    fn encode_json(&self, reading: &Reading, out: &mut Vec<u8>) {
        // Devices count in milliseconds. Nanoseconds are for the times that would lose digits that way.
        let time = if reading.time % MILLISECOND == 0 { reading.time / MILLISECOND } else { reading.time };
        out.extend_from_slice(b"{\"time\":");
        encode_value(Value::Integer(time), out);
        for (field, position) in self.fields().iter().zip(reading.values) {
            out.push(b',');
            encode_value(Value::Text(field.name), out);
            out.push(b':');
            encode_value(field.value(position), out);
        }
        out.push(b'}');
    }
}

/// What line protocol and JSON write alike.
fn encode_value(value: Value, out: &mut Vec<u8>) {
    match value {
        Value::Integer(integer) => out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes()),
        Value::Float(float) => out.extend_from_slice(zmij::Buffer::new().format(float).as_bytes()),
        Value::Flag(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
        Value::Text(text) => {
            out.push(b'"');
            out.extend_from_slice(text.as_bytes());
            out.push(b'"');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Fleet, Shape};
    use super::*;

    fn encoded(device: &Device, time: i64, payload: Payload) -> String {
        let mut out = Vec::new();
        device.encode(&Reading { time, values: [507, 1450, 1, 3, 0, 0, 0, 0, 0, 0] }, payload, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn each_type_has_its_spelling() {
        let fleet = Fleet::new(Shape::Mixed, 2);
        let pump = fleet.device(1);
        assert_eq!(
            encoded(&pump, fleet.start, Payload::Line),
            format!("{} pressure=5.07,rpm=1450i,alarm=true,state=\"running hot\" 1451606400000000000\n", pump.series())
        );
        assert_eq!(
            encoded(&pump, fleet.start, Payload::Json),
            r#"{"time":1451606400000,"pressure":5.07,"rpm":1450,"alarm":true,"state":"running hot"}"#
        );
        assert!(encoded(&pump, fleet.start + 1, Payload::Json).starts_with(r#"{"time":1451606400000000001,"#));
    }

    #[test]
    fn a_label_shows_in_every_name_of_a_device() {
        let fleet = Fleet { label: Some("a".into()), ..Fleet::new(Shape::CpuOnly, 8) };
        let host = fleet.device(7);
        assert_eq!(host.identity(), "cpu_a,hostname=host_7");
        assert_eq!(host.topic(), "loadgen/cpu_a/hostname/host_7");
        let tags: Vec<_> = host.series().split(',').filter_map(|tag| Some(tag.split_once('=')?.0)).collect();
        assert_eq!(
            tags.join(" "),
            "hostname region datacenter rack os arch team service service_version service_environment"
        );
    }
}
