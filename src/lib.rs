//! Saltern takes sensor readings over MQTT and line protocol, makes them durable, and answers "what is it now?" and
//! "what was it between these times?".
//!
//! The layers are listed from the top: each imports only those after it. `docs/architecture.md` is the tour.

pub mod cli;

pub mod daemon;

pub mod serve;

pub mod ingest;

pub mod query;

pub mod table;

pub mod store;

pub mod base;
