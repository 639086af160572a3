//! Fuzzes the target that `SALTERN_FUZZ` names, or without it lists them. It first writes the target's seeds to the
//! folder `SALTERN_FUZZ_SEEDS`.

#![no_main]

#[path = "../tests/fuzzed/targets/mod.rs"]
mod targets;

use std::path::Path;
use std::sync::LazyLock;

use targets::{TARGETS, Target};

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = std::env::var("SALTERN_FUZZ") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0);
    };
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

fn write_seeds(target: &Target) {
    let Some(folder) = std::env::var_os("SALTERN_FUZZ_SEEDS") else { return };
    for (index, seed) in (target.seeds)().into_iter().enumerate() {
        std::fs::write(Path::new(&folder).join(format!("seed-{index}")), seed).expect("cannot write a seed");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(&CHOSEN), |input: &[u8]| {
    (CHOSEN.run)(input);
});
