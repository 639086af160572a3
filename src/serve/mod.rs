//! Sockets: line protocol over TCP, MQTT, HTTP, and who may connect.

pub mod access;
pub mod line;
pub mod listener;
mod read_buffer;
