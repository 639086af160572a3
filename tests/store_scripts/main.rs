//! Scripts that explain the store one step at a time, and tests of its bytes on disk.
//!
//! `UPDATE_GOLDENFILES=1 cargo test --test store_scripts` rewrites the scripts' output, to be reviewed as a diff.

mod damage;
mod runner;
mod sample;
mod space;

fn run(script: &str) {
    goldenscript::run(&mut runner::Bench::new(), format!("tests/store_scripts/scripts/{script}")).unwrap();
}

#[test]
fn flush() {
    run("flush");
}

#[test]
fn windows() {
    run("windows");
}

#[test]
fn tombstones() {
    run("tombstones");
}

#[test]
fn split() {
    run("split");
}

#[test]
fn formats() {
    run("formats");
}
