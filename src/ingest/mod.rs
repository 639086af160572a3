//! Bytes to batches: line protocol, MQTT payloads, topic rules and accounting.

pub mod decoder;
pub mod message;
pub mod payload;
pub mod rules;
