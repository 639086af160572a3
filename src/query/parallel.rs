//! Spreads work on a list of series over every core, and hands the results over in the list's order.
//!
//! Work happens only inside [`InOrder::step`], a bounded amount at a time. So a stalled client holds no thread, and a
//! query stops when its client leaves.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Result;

/// More tasks than cores, so that one slow task leaves no core idle.
const TASKS_PER_CORE: usize = 4;
/// The first tasks are short, to learn how much output a series makes.
const FIRST_TASK: usize = 4;
/// A query that is over within this gains less from other cores than it may lose waiting for one that is busy.
const SHORT_QUERY: Duration = Duration::from_micros(300);
const LARGEST_TASK: usize = 512;
/// The share of its room that a task is meant to fill. One that fills it all has to wait for its turn.
const PLANNED_LOAD: f32 = 0.5;

/// The work on a stretch of the list.
pub trait Task: Send {
    type Output;

    /// Does a bounded amount of work.
    fn run(&mut self) -> Result<Progress>;

    /// Takes what has been produced so far, which makes room for more.
    fn take(&mut self) -> Self::Output;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// It can go on whether or not its output is taken.
    Working,
    /// It can go on once its output is taken.
    Full,
    /// It has filled the share `load` of the room for its output.
    Done { load: f32 },
}

pub struct InOrder<T> {
    unassigned: Range<usize>,
    task_len: usize,
    most_tasks: usize,
    tasks: VecDeque<(T, Progress)>,
    spent: Duration,
}

/// The most tasks that one query has under way.
pub fn most_tasks() -> usize {
    rayon::current_num_threads() * TASKS_PER_CORE
}

/// Maps `items` in order. The caller works too, and calls for help only once it has worked `alone` for that long.
pub fn on_every_core<T: Send, R: Send>(items: Vec<T>, alone: Duration, map: impl Fn(T) -> R + Sync) -> Vec<R> {
    let (started, mut results) = (Instant::now(), Vec::from_iter(items.iter().map(|_| None)));
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let map_next = || {
        let next = queue.lock().next();
        next.map(|(item, result)| *result = Some(map(item))).is_some()
    };
    while started.elapsed() < alone && map_next() {}
    let helpers = rayon::current_num_threads().min(queue.lock().len()).saturating_sub(1);
    rayon::in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| while map_next() {}));
        while map_next() {}
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

impl<T: Task> InOrder<T> {
    pub fn new(len: usize, most_tasks: usize) -> InOrder<T> {
        InOrder { unassigned: 0..len, task_len: FIRST_TASK, most_tasks, tasks: VecDeque::new(), spent: Duration::ZERO }
    }

    pub fn is_finished(&self) -> bool {
        self.tasks.is_empty() && self.unassigned.is_empty()
    }

    /// Whether the next step will return an output without doing any work.
    pub fn has_output(&self) -> bool {
        self.tasks.front().is_some_and(|first| first.1 != Progress::Working)
    }

    /// Returns the next output if it is ready, or else works towards it. `start` makes the task for a stretch.
    pub fn step(&mut self, start: impl Fn(Range<usize>) -> T) -> Result<Option<T::Output>> {
        if !self.has_output() {
            self.run_all(start)?;
        }
        Ok(match self.tasks.front_mut() {
            None | Some((_, Progress::Working)) => None,
            Some((task, progress @ Progress::Full)) => {
                *progress = Progress::Working;
                Some(task.take())
            }
            Some((_, Progress::Done { .. })) => self.tasks.pop_front().map(|(mut task, _)| task.take()),
        })
    }

    fn run_all(&mut self, start: impl Fn(Range<usize>) -> T) -> Result<()> {
        let projected = self.spent.mul_f32(self.unassigned.end as f32 / self.unassigned.start.max(1) as f32);
        let (started, alone) = (Instant::now(), if projected < SHORT_QUERY { SHORT_QUERY } else { Duration::ZERO });
        self.task_len = self.task_len.min(self.unassigned.len().div_ceil(self.most_tasks)).max(1);
        while self.tasks.len() < self.most_tasks && !self.unassigned.is_empty() {
            let end = self.unassigned.end.min(self.unassigned.start + self.task_len);
            self.tasks.push_back((start(self.unassigned.start..end), Progress::Working));
            self.unassigned.start = end;
        }
        let working = self.tasks.iter_mut().filter(|task| task.1 == Progress::Working).collect();
        let runs = on_every_core(working, alone, |(task, progress): &mut (T, Progress)| {
            task.run().map(|next| *progress = next)
        });
        self.spent += started.elapsed();
        runs.into_iter().collect::<Result<()>>()?;
        let load = |(_, progress): &(T, Progress)| match progress {
            Progress::Working => PLANNED_LOAD,
            Progress::Full => 1.0,
            Progress::Done { load } => *load,
        };
        let mean_load = self.tasks.iter().map(load).sum::<f32>() / self.tasks.len() as f32;
        self.task_len = LARGEST_TASK.min((self.task_len as f32 * PLANNED_LOAD / mean_load) as usize);
        Ok(())
    }
}
