//! Sockets: line protocol over TCP, MQTT, HTTP, and who may connect.

pub mod access;
pub mod http;
mod incidents;
pub mod line;
pub mod listener;
pub mod metrics;
pub mod mqtt;
mod read_buffer;
pub mod rest;
pub mod shell;
pub mod thrift;
