//! Merges sources into one order: by key, then family, then as within a source, and of equal cells the later written.

use std::cmp::Ordering;

use super::source::Source;
use crate::store::error::Result;

#[derive(Default)]
pub struct Merge {
    sources: Vec<Source>,
    /// The sources that have a cell left, each with the prefix of its key, sorted so that the next is last.
    queue: Vec<(u64, usize)>,
    /// Whether rows come last first. The cells of a row keep their order.
    reversed: bool,
}

impl Merge {
    /// Each source must be at its first cell.
    pub fn new(sources: Vec<Source>, reversed: bool) -> Merge {
        let mut merge = Merge { queue: Vec::with_capacity(sources.len()), sources, reversed };
        (0..merge.sources.len()).for_each(|index| merge.enqueue(index));
        merge
    }

    #[inline(always)]
    pub fn next(&self) -> Option<&Source> {
        self.queue.last().map(|&(_, index)| &self.sources[index])
    }

    /// Moves the next source, which is in `row`, forwards.
    #[inline(always)]
    pub fn advance(&mut self, row: &[u8], advance: impl FnOnce(&mut Source) -> Result<()>) -> Result<()> {
        let Some((_, index)) = self.queue.pop() else { return Ok(()) };
        let source = &mut self.sources[index];
        advance(source)?;
        if self.reversed && (source.is_over() || source.key() != row) {
            source.start_before(Some(row))?;
        }
        self.enqueue(index);
        Ok(())
    }

    #[inline(always)]
    fn enqueue(&mut self, index: usize) {
        let source = &self.sources[index];
        if source.is_over() {
            return;
        }
        let prefix = if self.reversed { !source.prefix() } else { source.prefix() };
        let mut at = self.queue.len();
        self.queue.push((prefix, index));
        while let Some(&(its_prefix, other)) = at.checked_sub(1).map(|before| &self.queue[before])
            && its_prefix.cmp(&prefix).then_with(|| self.compare(&self.sources[other], source)).is_lt()
        {
            self.queue[at] = (its_prefix, other);
            at -= 1;
        }
        self.queue[at] = (prefix, index);
    }

    #[inline(never)]
    fn compare(&self, a: &Source, b: &Source) -> Ordering {
        let by_key = if self.reversed { b.key().cmp(a.key()) } else { a.key().cmp(b.key()) };
        let rank = |source| (Source::cell(source).rank(), !source.recency());
        by_key.then(a.family.cmp(&b.family)).then_with(|| rank(a).cmp(&rank(b)))
    }
}
