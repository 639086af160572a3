//! Spreads work on a list of series over every core, and hands the results over in the list's order.
//!
//! Work happens only inside [`InOrder::step`], a bounded amount at a time. So a stalled client holds no thread, and a
//! query stops when its client leaves.

use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;

use super::Result;

/// More tasks than cores, so that one slow task leaves no core idle.
const TASKS_PER_CORE: usize = 4;
const LARGEST_TASK: usize = 256;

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
    /// With `room_to_spare`, a task twice as long would have fitted too.
    Done { room_to_spare: bool },
}

pub struct InOrder<T> {
    unassigned: Range<usize>,
    /// Follows the size of the results, so that a task seldom fills up and has to wait for its turn.
    task_len: usize,
    tasks: VecDeque<(T, Progress)>,
}

/// The most tasks that one query has under way.
pub fn most_tasks() -> usize {
    rayon::current_num_threads() * TASKS_PER_CORE
}

impl<T: Task> InOrder<T> {
    pub fn new(len: usize) -> InOrder<T> {
        let task_len = len.div_ceil(most_tasks()).clamp(1, LARGEST_TASK);
        InOrder { unassigned: 0..len, task_len, tasks: VecDeque::new() }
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
        while self.tasks.len() < most_tasks() && !self.unassigned.is_empty() {
            let end = self.unassigned.end.min(self.unassigned.start + self.task_len);
            self.tasks.push_back((start(self.unassigned.start..end), Progress::Working));
            self.unassigned.start = end;
        }
        let mut working: Vec<_> = self.tasks.iter_mut().filter(|task| task.1 == Progress::Working).collect();
        let run = |(task, progress): &mut (T, Progress)| task.run().map(|next| *progress = next);
        match &mut working[..] {
            [only] => run(only)?,
            several => several.par_iter_mut().try_for_each(|task| run(task))?,
        }
        if self.tasks.iter().any(|task| task.1 == Progress::Full) {
            self.task_len = self.task_len.div_ceil(2);
        } else if self.tasks.iter().all(|task| task.1 == Progress::Done { room_to_spare: true }) {
            self.task_len = LARGEST_TASK.min(self.task_len * 2);
        }
        Ok(())
    }
}
