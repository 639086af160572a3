//! The kinds of device: their measurements, tags and fields.

use fastrand::Rng;

pub const MAX_FIELDS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// TSBS's cpu-only hosts: ten tags and ten integer fields
    CpuOnly,
    /// Sensors of three kinds, with three to five fields: decimals, integers, booleans and strings
    Mixed,
    /// Electricity meters: five numeric fields
    Meters,
    /// One decimal value a reading
    Single,
}

impl Shape {
    /// The kinds that a fleet's devices are of, in rotation.
    pub fn kinds(self) -> &'static [Kind] {
        match self {
            Shape::CpuOnly => &[HOST],
            Shape::Mixed => &[CLIMATE, PUMP, PLUG],
            Shape::Meters => &[METER],
            Shape::Single => &[PROBE],
        }
    }

    pub fn kind_of(self, device: u64) -> &'static Kind {
        &self.kinds()[device as usize % self.kinds().len()]
    }
}

/// No name or tag value needs escaping, and the first tag tells a device from all others.
#[derive(Debug)]
pub struct Kind {
    pub measurement: &'static str,
    pub fields: &'static [Field],
}

/// A field is a random walk between two bounds, counted in the unit of its last digit and truncated.
#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    format: Format,
    pub low: f64,
    pub high: f64,
    /// The mean of a step.
    pub drift: f64,
    /// The standard deviation of a step.
    pub spread: f64,
}

#[derive(Debug)]
enum Format {
    Integer,
    Decimal { divisor: f64 },
    Flag,
    Label(&'static [&'static str]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f64),
    Flag(bool),
    Text(&'static str),
}

impl Field {
    /// The value that a position of the walk stands for. Neighbouring positions never give the same one.
    pub fn value(&self, position: i64) -> Value {
        match self.format {
            Format::Integer => Value::Integer(position),
            Format::Decimal { divisor } => Value::Float(position as f64 / divisor),
            Format::Flag => Value::Flag(position % 2 == 1),
            Format::Label(labels) => Value::Text(labels[position as usize % labels.len()]),
        }
    }

    const fn integer(name: &'static str, low: f64, high: f64, spread: f64) -> Field {
        Field { name, format: Format::Integer, low, high, drift: 0.0, spread }
    }

    const fn percent(name: &'static str) -> Field {
        Field::integer(name, 0.0, 100.0, 1.0)
    }

    const fn decimal(name: &'static str, places: u32, low: f64, high: f64, spread: f64) -> Field {
        let divisor = 10u32.pow(places) as f64;
        let walk = Field::integer(name, low * divisor, high * divisor, spread * divisor);
        Field { format: Format::Decimal { divisor }, ..walk }
    }

    const fn flag(name: &'static str) -> Field {
        Field { format: Format::Flag, ..Field::integer(name, 0.0, 1.99, 0.1) }
    }

    const fn label(name: &'static str, labels: &'static [&'static str]) -> Field {
        Field { format: Format::Label(labels), ..Field::integer(name, 0.0, labels.len() as f64 - 0.01, 0.1) }
    }
}

const HOST: Kind = Kind {
    measurement: "cpu",
    fields: &[
        Field::percent("usage_user"),
        Field::percent("usage_system"),
        Field::percent("usage_idle"),
        Field::percent("usage_nice"),
        Field::percent("usage_iowait"),
        Field::percent("usage_irq"),
        Field::percent("usage_softirq"),
        Field::percent("usage_steal"),
        Field::percent("usage_guest"),
        Field::percent("usage_guest_nice"),
    ],
};

const TEMPERATURE: Field = Field::decimal("temperature", 2, -20.0, 45.0, 0.05);
const VOLTAGE: Field = Field::decimal("voltage", 1, 220.0, 240.0, 0.3);
const CURRENT: Field = Field::decimal("current", 3, 0.0, 16.0, 0.05);
const POWER: Field = Field::decimal("power", 1, 0.0, 3600.0, 10.0);
const ENERGY: Field = Field { drift: 5.0, ..Field::decimal("energy", 3, 0.0, 100_000.0, 0.001) };

const CLIMATE: Kind = Kind {
    measurement: "climate",
    fields: &[
        TEMPERATURE,
        Field::decimal("humidity", 1, 10.0, 100.0, 0.2),
        Field::integer("battery", 0.0, 100.0, 0.02),
    ],
};

const PUMP: Kind = Kind {
    measurement: "pump",
    fields: &[
        Field::decimal("pressure", 2, 0.0, 10.0, 0.03),
        Field::integer("rpm", 0.0, 3000.0, 8.0),
        Field::flag("alarm"),
        Field::label("state", &["stopped", "priming", "running", "running hot"]),
    ],
};

const PLUG: Kind = Kind { measurement: "plug", fields: &[VOLTAGE, CURRENT, POWER, ENERGY, Field::flag("relay")] };

const METER: Kind = Kind {
    measurement: "meter",
    fields: &[VOLTAGE, CURRENT, POWER, ENERGY, Field::decimal("frequency", 2, 49.8, 50.2, 0.01)],
};

const PROBE: Kind = Kind { measurement: "probe", fields: &[Field { name: "value", ..TEMPERATURE }] };

/// Each region with the letters of its data centres.
const REGIONS: [(&str, &[char]); 9] = [
    ("ap-northeast-1", &['a', 'c']),
    ("ap-southeast-1", &['a', 'b']),
    ("ap-southeast-2", &['a', 'b']),
    ("eu-central-1", &['a', 'b']),
    ("eu-west-1", &['a', 'b', 'c']),
    ("sa-east-1", &['a', 'b', 'c']),
    ("us-east-1", &['a', 'b', 'c', 'e']),
    ("us-west-1", &['a', 'b']),
    ("us-west-2", &['a', 'b', 'c']),
];

/// A device's tags, as line protocol.
pub fn tags(shape: Shape, device: u64, rng: &mut Rng) -> String {
    match shape {
        Shape::CpuOnly => host_tags(device, rng),
        Shape::Mixed | Shape::Meters => format!("device=d{device},site=site_{},floor={}", rng.u8(..50), rng.u8(..8)),
        Shape::Single => format!("device=d{device}"),
    }
}

/// The names, order and vocabularies are those of TSBS, so that results can be set beside published ones.
fn host_tags(host: u64, rng: &mut Rng) -> String {
    let (region, centres) = pick(rng, &REGIONS);
    let centre = pick(rng, centres);
    let rack = rng.u8(..100);
    let os = pick(rng, &["Ubuntu15.10", "Ubuntu16.04LTS", "Ubuntu16.10"]);
    let arch = pick(rng, &["x64", "x86"]);
    let team = pick(rng, &["CHI", "LON", "NYC", "SF"]);
    let (service, version) = (rng.u8(..20), rng.u8(..2));
    let environment = pick(rng, &["production", "staging", "test"]);
    format!(
        "hostname=host_{host},region={region},datacenter={region}{centre},rack={rack},os={os},arch={arch},team={team},\
         service={service},service_version={version},service_environment={environment}"
    )
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize]
}
