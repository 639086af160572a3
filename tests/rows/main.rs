//! Plain tables as HBase's clients see them: random histories against a model, and a real daemon over Thrift.
//!
//! A failing history names its seed and step. `SALTERN_SEEDS=0..2000 cargo test --test rows histories` runs more.

#[path = "../../benches/compare/hbase/thrift.rs"]
mod client;
#[path = "../common/mod.rs"]
mod common;

mod histories;
mod model;
mod node;
mod reads;
mod scenarios;
mod thrift;
