//! Runs each fuzz target on its seeds, on a few seeded mutations of them, and on every input that once broke it.
//! `fuzz/run` runs the same targets under a fuzzer.

mod targets;

use std::panic::catch_unwind;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use targets::{TARGETS, Target};

const MUTATIONS: usize = 50;

/// A panic in one of the daemon's threads ends only that thread, so they are counted.
static PANICS: AtomicUsize = AtomicUsize::new(0);

fn run(target: &Target, input: &[u8]) -> bool {
    let is_accepted = catch_unwind(|| (target.run)(input));
    assert_eq!(PANICS.load(SeqCst), 0, "{} failed on {}", target.name, input.escape_ascii());
    is_accepted.unwrap()
}

#[test]
fn no_seed_mutation_or_past_finding_breaks_a_target() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| (PANICS.fetch_add(1, SeqCst), report(panic)).1));
    let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzzed/findings");
    for target in TARGETS {
        let (seeds, mut random) = ((target.seeds)(), fastrand::Rng::with_seed(1));
        let accepted = seeds.iter().filter(|seed| run(target, seed)).count();
        assert!(2 * accepted > seeds.len(), "only {accepted} of the {} seeds of {} work", seeds.len(), target.name);
        for _ in 0..MUTATIONS {
            let mut input = random.choice(&seeds).unwrap().clone();
            let place = random.usize(..input.len());
            input[place] = random.u8(..);
            run(target, &input);
        }
        for finding in std::fs::read_dir(findings.join(target.name)).into_iter().flatten() {
            run(target, &std::fs::read(finding.unwrap().path()).unwrap());
        }
    }
    targets::daemon::DIRECTORY.lock().unwrap().take();
}

/// A reversed read once came back for ever to a key that was later than its file's index said. The input is made here,
/// since a saved one would stop meaning that when the sample's files change.
#[test]
fn a_key_out_of_order_in_a_file_of_cells_is_damage() {
    let target = TARGETS.iter().find(|target| target.name == "store-file").unwrap();
    let disorder = |mut seed: Vec<u8>| memchr::memmem::find(&seed, b"\x04one").map(|at| (seed[at + 1] = b'z', seed).1);
    let inputs: Vec<_> = (target.seeds)().into_iter().filter_map(disorder).collect();
    assert!(inputs.iter().filter(|input| !run(target, input)).count() > 0);
}
