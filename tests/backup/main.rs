//! Checkpoints of a store, and the `backup` and `restore` commands with a folder. `tests/peers` has those with S3.

#[path = "../common/mod.rs"]
mod common;

mod checkpoints;
mod commands;
