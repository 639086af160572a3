//! A count of the work done, shown on one line of a terminal.

use std::io::{IsTerminal, stderr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, bounded};

const REFRESH: Duration = Duration::from_millis(250);
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Default)]
pub struct Progress(AtomicU64);

impl Progress {
    pub fn add(&self, readings: u64) {
        self.0.fetch_add(readings, Ordering::Relaxed);
    }

    pub fn readings(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Runs `work` for each of `count` connections, on a thread of its own, and shows the readings `done` meanwhile.
    pub fn of_each<T: Send>(&self, done: &str, count: u64, work: impl Fn(u64) -> T + Sync) -> Vec<T> {
        let (working, all_ended) = bounded::<()>(0);
        let (work, started) = (&work, Instant::now());
        thread::scope(|scope| {
            let spawn = |index| {
                let working = working.clone();
                scope.spawn(move || {
                    let _until_the_end = working;
                    work(index)
                })
            };
            let threads: Vec<_> = (0..count).map(spawn).collect();
            drop(working);
            if stderr().is_terminal() {
                while all_ended.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                    let (readings, seconds) = (self.readings(), started.elapsed().as_secs_f64());
                    let rate = readings as f64 / seconds;
                    eprint!("{ERASE_LINE}{seconds:.1} s: {readings} readings {done}, {rate:.0} a second");
                }
                eprint!("{ERASE_LINE}");
            }
            threads.into_iter().map(join).collect()
        })
    }
}

/// A thread's result. Its panic becomes the caller's.
pub fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
