//! The parts of Sparkplug B's Protobuf messages that hold readings. Protobuf skips the rest.
//!
//! Metrics stay encoded until they are read, so a damaged one costs only itself and memory follows the payload's size.

use prost::{Message, Oneof};

pub const INT8: u32 = 1;
pub const INT16: u32 = 2;
pub const INT32: u32 = 3;
pub const INT64: u32 = 4;
pub const UINT64: u32 = 8;
pub const BOOLEAN: u32 = 11;
pub const DATE_TIME: u32 = 13;

#[derive(Clone, PartialEq, Message)]
pub struct Payload {
    /// In epoch milliseconds, as are the metrics' own.
    #[prost(uint64, optional, tag = "1")]
    pub timestamp: Option<u64>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub metrics: Vec<Vec<u8>>,
    #[prost(string, optional, tag = "4")]
    pub uuid: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Metric {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(uint64, optional, tag = "2")]
    pub alias: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub timestamp: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    pub datatype: Option<u32>,
    #[prost(bool, tag = "5")]
    pub is_historical: bool,
    #[prost(bool, tag = "6")]
    pub is_transient: bool,
    #[prost(bool, tag = "7")]
    pub is_null: bool,
    #[prost(oneof = "MetricValue", tags = "10, 11, 12, 13, 14, 15, 16, 17, 18")]
    pub value: Option<MetricValue>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum MetricValue {
    #[prost(uint32, tag = "10")]
    Int(u32),
    #[prost(uint64, tag = "11")]
    Long(u64),
    #[prost(float, tag = "12")]
    Float(f32),
    #[prost(double, tag = "13")]
    Double(f64),
    #[prost(bool, tag = "14")]
    Boolean(bool),
    #[prost(string, tag = "15")]
    Text(String),
    #[prost(bytes, tag = "16")]
    Bytes(Vec<u8>),
    #[prost(bytes, tag = "17")]
    DataSet(Vec<u8>),
    #[prost(message, tag = "18")]
    Template(Template),
}

#[derive(Clone, PartialEq, Message)]
pub struct Template {
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub metrics: Vec<Vec<u8>>,
    #[prost(bool, tag = "5")]
    pub is_definition: bool,
}
