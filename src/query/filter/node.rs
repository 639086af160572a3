//! A filter at work: how `AND`, `OR`, `SKIP` and `WHILE` combine their terms in each phase.
//!
//! Terms that count or remember are affected by which cells reach them, so each is shown just what HBase would show it.

use super::rule::{Memory, Resume, Verdict};
use super::{Cell, Filter, Rule};

enum Kind {
    Rule(Rule),
    All,
    Any,
    Skip,
    While,
}

pub struct Node {
    kind: Kind,
    terms: Vec<Node>,
    memory: Memory,
    reversed: bool,
    /// What it said of the last cell that it was offered.
    kept: bool,
    /// It has asked to see nothing before this, counting from the column below.
    resume: Resume,
    family: Vec<u8>,
    qualifier: Vec<u8>,
}

impl Node {
    pub fn new(filter: &Filter, reversed: bool) -> Node {
        let kind = match filter {
            Filter::Rule(rule) => Kind::Rule(rule.clone()),
            Filter::Any(terms) if !terms.is_empty() => Kind::Any,
            Filter::All(_) | Filter::Any(_) => Kind::All,
            Filter::Skip(_) => Kind::Skip,
            Filter::While(_) => Kind::While,
        };
        let mut memory = Memory::default();
        memory.done = matches!(kind, Kind::Rule(Rule::Page(0)));
        let terms = filter.terms().iter().map(|term| Node::new(term, reversed)).collect();
        let (family, qualifier) = Default::default();
        Node { kind, terms, memory, reversed, kept: true, resume: Resume::NextCell, family, qualifier }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.memory.done || (!self.terms.is_empty() && self.terms_are_done())
    }

    fn terms_are_done(&self) -> bool {
        match self.kind {
            Kind::All | Kind::While => self.terms.iter().any(Node::is_done),
            Kind::Any => self.terms.iter().all(Node::is_done),
            Kind::Rule(_) | Kind::Skip => false,
        }
    }

    pub fn start_row(&mut self) {
        self.memory.start_row();
        self.resume = Resume::NextCell;
        if matches!(self.kind, Kind::Rule(Rule::ColumnCountGet(_))) {
            self.memory.done = false;
        }
        self.terms.iter_mut().for_each(Node::start_row);
    }

    pub fn admits(&mut self, key: &[u8]) -> bool {
        match &self.kind {
            Kind::Rule(rule) => rule.admits(key, self.reversed, &mut self.memory),
            Kind::All => self.terms.iter_mut().fold(true, |all, term| term.admits(key) & all),
            Kind::Any => self.terms.iter_mut().fold(false, |any, term| (!term.is_done() && term.admits(key)) | any),
            Kind::Skip => true,
            Kind::While => {
                self.memory.done |= !self.terms[0].admits(key);
                !self.memory.done
            }
        }
    }

    /// As `judge`, but rejects the cells that it has asked not to see.
    #[inline]
    pub fn offer(&mut self, cell: &Cell) -> Verdict {
        let unseen = match &self.resume {
            Resume::NextCell => false,
            Resume::NextRow => true,
            _ if cell.family != self.family => false,
            Resume::NextColumn => cell.qualifier == self.qualifier,
            // A reversed scan cannot seek forward.
            Resume::Qualifier(next) => !self.reversed && cell.qualifier < &next[..],
            Resume::NextFamily => true,
        };
        if unseen {
            self.kept = false;
            return Verdict::reject(self.resume.clone());
        }
        let verdict = self.judge(cell);
        if verdict.resume != Resume::NextCell {
            cell.family.clone_into(&mut self.family);
            cell.qualifier.clone_into(&mut self.qualifier);
        }
        (self.kept, self.resume) = (verdict.keep, verdict.resume.clone());
        verdict
    }

    #[inline]
    fn judge(&mut self, cell: &Cell) -> Verdict {
        match &self.kind {
            Kind::Rule(rule) => rule.cell(cell, &mut self.memory),
            Kind::All => self.judge_all(cell),
            Kind::Any => self.judge_any(cell),
            Kind::Skip | Kind::While => self.judge_wrapped(cell),
        }
    }

    fn judge_wrapped(&mut self, cell: &Cell) -> Verdict {
        let verdict = self.terms[0].judge(cell);
        let outcome = if matches!(self.kind, Kind::Skip) { &mut self.memory.failed } else { &mut self.memory.done };
        *outcome |= verdict != Verdict::KEEP;
        // Neither passes on where to seek to, and one that has ended holds no other term back.
        match verdict.seeks() {
            true if self.memory.done => Verdict::reject(Resume::NextRow),
            true => Verdict::reject(Resume::Qualifier(Default::default())),
            false => verdict,
        }
    }

    /// The farthest skip wins, but a seek wins over all, even one by a term after the rejection.
    fn judge_all(&mut self, cell: &Cell) -> Verdict {
        let mut all = Verdict::KEEP;
        for term in &mut self.terms {
            let late = !all.keep;
            if late && !matches!(&term.kind, Kind::Rule(rule) if rule.may_seek()) {
                continue;
            }
            let verdict = if term.is_done() { Verdict::reject(Resume::NextFamily) } else { term.judge(cell) };
            all.keep &= verdict.keep;
            if (verdict.seeks() || !late) && (verdict.seeks(), &verdict.resume) > (all.seeks(), &all.resume) {
                all.resume = verdict.resume;
            }
        }
        all
    }

    /// The nearest skip wins. A seek stands only if every term seeks.
    fn judge_any(&mut self, cell: &Cell) -> Verdict {
        let verdicts = self.terms.iter_mut().filter_map(|term| {
            term.kept = false;
            (!term.is_done()).then(|| term.offer(cell))
        });
        let any = verdicts.reduce(|one, other| Verdict {
            keep: one.keep || other.keep,
            resume: if one.seeks() == other.seeks() { one.resume.min(other.resume) } else { Resume::NextCell },
        });
        any.unwrap_or(Verdict::reject(Resume::NextCell))
    }

    /// Calls `change` with the argument of each `KeyOnlyFilter` that had a part in keeping the last cell.
    pub fn for_each_key_only(&self, change: &mut impl FnMut(bool)) {
        if let Kind::Rule(Rule::KeyOnly { length_as_value }) = self.kind {
            change(length_as_value);
        }
        self.terms.iter().filter(|term| term.kept).for_each(|term| term.for_each_key_only(change));
    }

    pub fn retains(&self, cell: &Cell) -> bool {
        match &self.kind {
            Kind::Rule(rule) => rule.retains(cell, &self.memory),
            Kind::All | Kind::Any => self.terms.iter().all(|term| term.retains(cell)),
            Kind::Skip | Kind::While => true,
        }
    }

    pub fn accepts_row(&mut self) -> bool {
        match &self.kind {
            Kind::Rule(rule) => rule.accepts_row(&mut self.memory),
            Kind::All => self.terms.iter_mut().all(Node::accepts_row),
            Kind::Any => self.terms.iter_mut().any(Node::accepts_row),
            Kind::Skip => !self.memory.failed,
            Kind::While => {
                let accepted = self.terms[0].accepts_row();
                self.memory.done |= !accepted;
                accepted
            }
        }
    }
}
