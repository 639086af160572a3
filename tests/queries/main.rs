//! The native queries: scripts against a real daemon, and random histories against a naive computation.
//!
//! `UPDATE_GOLDENFILES=1 cargo test --test queries` rewrites the scripts' output, to be reviewed as a diff.

#[path = "../common/mod.rs"]
mod common;
mod histories;
mod limits;
mod naive;
mod runner;
mod streams;

fn run(script: &str) {
    goldenscript::run(&mut runner::Client(common::Daemon::start()), format!("tests/queries/scripts/{script}")).unwrap();
}

#[test]
fn aggregates() {
    run("aggregates");
}

#[test]
fn filling() {
    run("filling");
}

#[test]
fn conditions() {
    run("conditions");
}

#[test]
fn gaps() {
    run("gaps");
}
