//! The one source of time, and the rules that keep a wrong clock from harming data.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::time::{DAY, HOUR, Time};

pub trait Clock: Send + Sync {
    /// The time of day, which may jump.
    fn wall(&self) -> Time;
    /// Nanoseconds since some moment in this process, which never jump.
    fn elapsed(&self) -> i64;
}

pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        SystemClock(Instant::now())
    }
}

impl Clock for SystemClock {
    fn wall(&self) -> Time {
        chrono::Utc::now().timestamp_nanos_opt().unwrap_or_default()
    }

    fn elapsed(&self) -> i64 {
        self.0.elapsed().as_nanos() as i64
    }
}

/// A clock that moves only when told to, so that a test can skip a year.
#[derive(Default)]
pub struct ManualClock {
    wall: AtomicI64,
    elapsed: AtomicI64,
}

impl ManualClock {
    pub fn at(wall: Time) -> Arc<ManualClock> {
        Arc::new(ManualClock { wall: wall.into(), elapsed: 0.into() })
    }

    /// Lets time pass.
    pub fn advance(&self, span: i64) {
        self.jump(span);
        self.elapsed.fetch_add(span, Relaxed);
    }

    /// Sets the time of day forward or back, while no time passes.
    pub fn jump(&self, span: i64) {
        self.wall.fetch_add(span, Relaxed);
    }
}

impl Clock for ManualClock {
    fn wall(&self) -> Time {
        self.wall.load(Relaxed)
    }

    fn elapsed(&self) -> i64 {
        self.elapsed.load(Relaxed)
    }
}

/// A difference above this is a jump, and a jump forward is believed once it has lasted this long.
const PROBATION: i64 = HOUR;

/// What a [`Timekeeper`] needs in order to carry on after a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeMark {
    /// The newest time that is believed.
    pub trusted: Time,
    /// The size of the last jump forward that was believed.
    pub last_jump: i64,
}

/// A jump forward that was believed. Nothing tells a wrong clock from a machine that was switched off for that long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Jump {
    /// When it was believed, by the clock after it.
    at: Time,
    size: i64,
}

impl Jump {
    /// If the clock shows a time that the jump passed over, it was the jump that was wrong.
    fn skipped(self, time: Time) -> bool {
        (self.at.saturating_sub(self.size).max(EARLIEST_TRUE_TIME)..self.at.saturating_sub(PROBATION)).contains(&time)
    }
}

/// The start of 2026. A clock that says less has not been set.
const EARLIEST_TRUE_TIME: Time = 20_454 * DAY;
/// Only the largest are remembered.
const MOST_JUMPS: usize = 32;

/// Turns a clock that may jump, or boot in the wrong year, into arrival times and a safe time to expire data by.
pub struct Timekeeper {
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
}

struct State {
    mark: TimeMark,
    /// The first arrival time not yet given out.
    next_arrival: Time,
    /// The clock's `elapsed` when `mark` was last brought up to date.
    read_at: i64,
    /// The clock's `elapsed` when the wall clock jumped ahead, while that is not believed yet.
    ahead_since: Option<i64>,
    /// Oldest first.
    jumps: Vec<Jump>,
}

impl Timekeeper {
    /// Carries on from `mark`, or trusts the clock if there is none.
    pub fn new(clock: Arc<dyn Clock>, mark: Option<TimeMark>, jumps: Vec<Jump>) -> Timekeeper {
        let mark = mark.unwrap_or(TimeMark { trusted: clock.wall(), last_jump: 0 });
        let state = State { mark, next_arrival: mark.trusted, read_at: clock.elapsed(), ahead_since: None, jumps };
        Timekeeper { clock, state: Mutex::new(state) }
    }

    /// Carries on from a later mark than the one that it was made with.
    pub fn resume(&self, mark: TimeMark) {
        let mut state = self.state.lock();
        state.believe(mark);
        state.next_arrival = mark.trusted;
    }

    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    /// The time of day, or the newest believed time if the clock is behind that.
    pub fn now(&self) -> Time {
        self.state.lock().read(&*self.clock)
    }

    /// Gives out `count` consecutive arrival times, later than all before them, and returns the first.
    pub fn arrivals(&self, count: usize) -> Time {
        let mut state = self.state.lock();
        let first = state.read(&*self.clock).max(state.next_arrival);
        state.next_arrival = first.saturating_add(count as i64);
        first
    }

    /// The time by which to destroy what lives for `ttl`. A jump counts only when that long has passed since, and all
    /// that came before it would have expired without it too.
    pub fn surely_reached(&self, ttl: i64) -> Time {
        let mut state = self.state.lock();
        state.read(&*self.clock);
        let without = |time: Time, jump: &Jump| {
            let is_recent = (0..ttl).contains(&time.saturating_sub(jump.at));
            if is_recent { time.saturating_sub(jump.size) } else { time }
        };
        state.jumps.iter().rev().fold(state.mark.trusted, without).min(self.clock.wall())
    }

    pub fn jumps(&self) -> Vec<Jump> {
        self.state.lock().jumps.clone()
    }

    pub fn mark(&self) -> TimeMark {
        let mut state = self.state.lock();
        state.read(&*self.clock);
        let given_out = if state.ahead_since.is_none() { state.next_arrival } else { Time::MIN };
        TimeMark { trusted: state.mark.trusted.max(given_out), ..state.mark }
    }
}

impl State {
    fn believe(&mut self, mark: TimeMark) {
        let (jump, last) = (Jump { at: mark.trusted, size: mark.last_jump }, std::mem::replace(&mut self.mark, mark));
        if jump.size == last.last_jump {
            return;
        } else if jump.size > 0 {
            self.jumps.push(jump);
        } else {
            self.jumps.pop_if(|undone| undone.size == last.last_jump);
        }
        let smallest = (0..self.jumps.len()).min_by_key(|&index| self.jumps[index].size);
        smallest.filter(|_| self.jumps.len() > MOST_JUMPS).map(|index| self.jumps.remove(index));
    }

    fn read(&mut self, clock: &dyn Clock) -> Time {
        let (wall, elapsed) = (clock.wall(), clock.elapsed());
        let passed = elapsed - std::mem::replace(&mut self.read_at, elapsed);
        let expected = self.mark.trusted.saturating_add(passed);
        let lead = wall.saturating_sub(expected);
        if lead > PROBATION {
            self.mark.trusted = expected;
            if elapsed - *self.ahead_since.get_or_insert(elapsed) >= PROBATION {
                self.believe(TimeMark { trusted: wall, last_jump: lead });
                self.ahead_since = None;
            }
            return wall;
        }
        let mut jump_undone = self.ahead_since.take().is_some();
        if lead >= -PROBATION {
            // Half speed while a little ahead, so that the wall clock catches up and no time is repeated.
            self.mark.trusted = wall.max(expected - passed / 2);
        } else if lead.saturating_add(self.mark.last_jump).unsigned_abs() <= PROBATION as u64 {
            self.believe(TimeMark { trusted: wall, last_jump: 0 });
            jump_undone = true;
        } else if let Some(index) = self.jumps.iter().position(|jump| jump.skipped(wall)) {
            self.jumps.truncate(index);
            (self.mark, jump_undone) = (TimeMark { trusted: wall, last_jump: 0 }, true);
        } else {
            self.mark.trusted = expected;
        }
        if jump_undone {
            self.next_arrival = self.mark.trusted;
        }
        self.mark.trusted
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::{MINUTE, SECOND};

    const START: Time = 20_000 * DAY;

    #[test]
    fn arrival_times_go_on_after_a_boot_in_the_past() {
        let before = Timekeeper::new(ManualClock::at(START), None, Vec::new());
        let last = before.arrivals(1_000) + 999;
        let clock = ManualClock::at(0);
        let after = Timekeeper::new(clock.clone(), Some(before.mark()), before.jumps());
        assert_eq!(after.arrivals(1), last + 1);
        clock.advance(MINUTE);
        assert_eq!(after.arrivals(1), last + 1 + MINUTE);
    }

    #[test]
    fn a_small_step_back_is_absorbed() {
        let clock = ManualClock::at(START);
        let keeper = Timekeeper::new(clock.clone(), None, Vec::new());
        clock.jump(-2 * SECOND);
        assert_eq!(keeper.now(), START);
        clock.advance(4 * SECOND);
        assert_eq!(keeper.now(), clock.wall());
    }

    #[test]
    fn a_jump_forward_destroys_nothing_before_its_time() {
        let (clock, ttl) = (ManualClock::at(START), 30 * DAY);
        let mut keeper = Timekeeper::new(clock.clone(), None, Vec::new());
        clock.jump(365 * DAY);
        for day in 0..30 {
            assert_eq!((keeper.now(), keeper.surely_reached(ttl)), (clock.wall(), START + day * DAY));
            clock.advance(DAY);
            keeper = Timekeeper::new(clock.clone(), Some(keeper.mark()), keeper.jumps());
        }
        clock.advance(DAY);
        assert_eq!(keeper.surely_reached(ttl), clock.wall());
    }

    #[test]
    fn a_clock_may_be_put_right_while_the_machine_is_off() {
        let (clock, year) = (ManualClock::at(EARLIEST_TRUE_TIME), 365 * DAY);
        let keeper = Timekeeper::new(clock.clone(), None, Vec::new());
        for jump in [10 * year, DAY] {
            clock.jump(jump);
            keeper.now();
            clock.advance(HOUR);
            keeper.now();
        }
        clock.jump(7 * DAY - 10 * year);
        assert_eq!(Timekeeper::new(clock.clone(), Some(keeper.mark()), keeper.jumps()).arrivals(1), clock.wall());
    }

    #[test]
    fn a_jump_that_is_undone_leaves_no_trace() {
        for lasts in [MINUTE, 3 * DAY] {
            let clock = ManualClock::at(START);
            let keeper = Timekeeper::new(clock.clone(), None, Vec::new());
            clock.jump(9_000 * DAY);
            keeper.arrivals(1);
            clock.advance(lasts);
            keeper.arrivals(1);
            clock.jump(-9_000 * DAY);
            assert_eq!(keeper.arrivals(1), START + lasts);
        }
    }
}
