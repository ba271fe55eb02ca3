//! What the generations before a retry left behind: results to reuse, and keys and children to keep.
//!
//! An earlier step is followed by at most one new step, of the same node and fingerprint. In a loop it must also be for
//! the same item, wherever that has moved, or for an item that is no longer in its list. So a step that reads nothing of
//! its item never takes the result of another item that is still there.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::base::digest::{self, Fingerprint};
use crate::journal::{Attempt, Event, JournalEntry, Seq, Undoes, is_outcome_unknown};
use crate::model::{PauseKind, StepPath};
use crate::state::TakenEvents;

/// How many steps of other items are looked at, for one whose item is gone.
const MOST_LOOKED_AT: usize = 64;

/// A step as it stood when its generation ended.
pub(super) struct PreviousStep {
    /// The position of its first record.
    pub seq: Seq,
    pub attempt: Attempt,
    pub end: End,
    /// Whether any call under its key may have had its effect, with no word that it did not.
    pub outcome_unknown: bool,
    /// Whether its result is, or may hold, the answer to a question.
    pub has_asked: bool,
    /// For a model: the record of its last turn, or of the call that followed that.
    pub last_turn: Option<Seq>,
    path: StepPath,
}

impl PreviousStep {
    /// Whether it did not succeed, and yet may have had its effect.
    pub fn is_in_doubt(&self) -> bool {
        self.end == End::CutShort || (self.end == End::Failed && self.outcome_unknown)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    /// Its effect may have happened, under its key.
    CutShort,
    Failed,
    /// With the output of this record.
    Succeeded(Seq),
}

#[derive(PartialEq, Eq, Hash)]
enum Index {
    Path(StepPath),
    Item(Arc<str>, Vec<u64>),
    /// An item of an inner loop stays the same when its outer item changes.
    InnermostItem(Arc<str>, Option<u64>),
    Fingerprint(Arc<str>, Option<Fingerprint>),
}

#[derive(Default)]
pub(crate) struct PreviousResults {
    /// Those that no step of this generation follows yet.
    steps_by_seq: BTreeMap<Seq, PreviousStep>,
    index: HashMap<Index, BTreeSet<Seq>>,
    /// The steps of the generation whose entries are being fed in.
    being_read: HashMap<StepPath, PreviousStep>,
    /// The undos that have started and not finished, with what each takes back.
    undoing: HashMap<StepPath, Undoes>,
    pub(super) taken: TakenEvents,
    /// By node and item: how often a function has been undone as a whole, which leaves nothing of its inner steps.
    undone_functions: HashMap<Index, u32>,
    /// The scopes of functions, and the names of conversations, that are of no use since a step inside them has been undone.
    spoiled: HashSet<u64>,
    /// By scope: that of the function which called it.
    callers: HashMap<u64, u64>,
}

/// What stands for the items of an inner step: its function's scope, its branch, and its number among those of its name.
pub(super) fn inner_marks(path: &StepPath, scope: u64) -> [u64; 3] {
    [
        scope,
        path.numbered_branch().map_or(0, |branch| digest::number(&branch)),
        path.items.first().copied().unwrap_or(0).into(),
    ]
}

/// In the order that they are tried.
fn indexes(path: &StepPath, attempt: &Attempt) -> [Index; 4] {
    let name = path.name_in_any_item();
    let node = || name.clone();
    [
        Index::Path(path.clone()),
        Index::Item(node(), attempt.items.to_vec()),
        Index::InnermostItem(node(), attempt.items.last().copied()),
        Index::Fingerprint(node(), attempt.fingerprint),
    ]
}

impl PreviousResults {
    /// Takes in the next entry of the journal, for the generation that starts at `start`.
    pub fn feed(&mut self, JournalEntry { seq, event, .. }: JournalEntry, start: Seq) {
        match &event {
            Event::Started { step, attempt: Attempt { undoes: Some(undoes), .. }, .. } => {
                _ = self.undoing.insert(step.clone(), (**undoes).clone())
            }
            // Neither a step that was undone nor its undo leaves anything to follow.
            Event::Finished { step, error, .. }
                if let Some(undoes) = self.undoing.remove(step).filter(|_| error.is_none()) =>
            {
                self.being_read.remove(step);
                self.forget(&undoes);
            }
            _ => {}
        }
        match event {
            Event::Defined(_) => self.end_generation(),
            // Another attempt of its function has reached it anew.
            Event::Reached { step, .. } => _ = self.being_read.remove(&step),
            Event::Turned { step, .. } | Event::Recalled { step } => {
                self.update(&step, |step| (step.last_turn, step.outcome_unknown) = (Some(seq), false))
            }
            Event::Took { awaited, event } if seq < start => self.taken.add(&awaited, &event),
            Event::Queued { attempt: Attempt { follows: Some(followed), .. }, .. } if seq > start => {
                _ = self.remove(followed)
            }
            Event::Started { step: path, attempt, continued } if attempt.fingerprint.is_some() => {
                if attempt.scope != 0 && attempt.reuses.is_none() {
                    self.spoiled.remove(&attempt.scope);
                    self.callers.extend(
                        attempt
                            .items
                            .first()
                            .filter(|_| path.node.contains('/'))
                            .map(|caller| (attempt.scope, *caller)),
                    );
                }
                if !self.spoiled.is_empty() && !attempt.reads_journal() && attempt.turn == 0 {
                    self.spoiled.remove(&attempt.conversation(&path.node));
                }
                let followed = attempt.follows.and_then(|followed| self.remove(followed));
                if let Some(step) = self.being_read.get_mut(&path) {
                    // The same attempt starts again only if nobody heard back from it.
                    step.outcome_unknown |=
                        !continued && (attempt.number, attempt.turn) == (step.attempt.number, step.attempt.turn);
                    (step.attempt.number, step.attempt.turn) = (attempt.number, attempt.turn);
                    // The results so far have gone to the model, and so are final.
                    step.last_turn = (attempt.turn > 0).then_some(seq).or(step.last_turn);
                } else if seq < start {
                    let end = attempt.reuses.map_or(End::CutShort, End::Succeeded);
                    let has_asked =
                        attempt.child.is_some() || followed.as_ref().is_some_and(|followed| followed.has_asked);
                    let outcome_unknown = attempt.follows_unknown_outcome;
                    let last_turn = attempt
                        .recalls
                        .or(followed.and_then(|followed| followed.last_turn).filter(|_| attempt.reuses.is_some()));
                    self.being_read.insert(
                        path.clone(),
                        PreviousStep { seq, attempt, end, outcome_unknown, has_asked, last_turn, path },
                    );
                }
            }
            Event::Paused { step: path, pause } => self.update(&path, |step| {
                step.has_asked |= pause.kind == PauseKind::Input;
                step.outcome_unknown |= pause.kind == PauseKind::InDoubt;
            }),
            Event::BackedOff { step: path, error, outcome_unknown, .. } => {
                self.update(&path, |step| step.outcome_unknown |= is_outcome_unknown(outcome_unknown, &error));
            }
            Event::Finished { step: path, error, outcome_unknown, warning, .. } => self.update(&path, |step| {
                // One that is failed at its breakpoint has had its effect.
                step.outcome_unknown |= error.as_ref().is_some_and(|error| {
                    is_outcome_unknown(outcome_unknown, error) || matches!(step.end, End::Succeeded(_))
                });
                step.end = if error.is_none() && warning.is_none() { End::Succeeded(seq) } else { End::Failed };
            }),
            _ => {}
        }
    }

    /// About what it takes in memory, with its indexes.
    pub fn held_bytes(&self) -> usize {
        self.steps_by_seq.len() * 4 * size_of::<PreviousStep>() + self.taken.held_bytes()
    }

    /// Drops a step that has been undone.
    pub(super) fn forget(&mut self, Undoes { step: path, key, conversations, .. }: &Undoes) {
        self.spoiled.extend(conversations);
        let is_it = |step: &PreviousStep| step.attempt.key == *key;
        let stored = self
            .index
            .get(&Index::Path(path.clone()))
            .and_then(|seqs| seqs.iter().copied().find(|seq| is_it(&self.steps_by_seq[seq])));
        let dropped = match self.being_read.get(path).is_some_and(is_it) {
            true => self.being_read.remove(path),
            false => stored.and_then(|seq| self.remove(seq)),
        };
        let function = dropped.as_ref().filter(|_| path.node.contains('/')).and_then(|step| step.attempt.items.first());
        self.spoiled.extend(std::iter::successors(function, |scope| self.callers.get(scope)));
        if let Some(function) = dropped.filter(|step| step.attempt.scope != 0) {
            let [_, item, ..] = indexes(path, &function.attempt);
            *self.undone_functions.entry(item).or_default() += 1;
        }
    }

    pub(super) fn times_undone(&self, path: &StepPath, attempt: &Attempt) -> u32 {
        let [_, item, ..] = indexes(path, attempt);
        self.undone_functions.get(&item).copied().unwrap_or(0)
    }

    /// Of an inner step, in the function of this scope.
    pub(super) fn has_succeeded(&self, path: &StepPath, scope: u64) -> bool {
        let mut seqs = self
            .index
            .get(&Index::Item(path.name_in_any_item(), inner_marks(path, scope).into()))
            .into_iter()
            .flatten();
        seqs.any(|seq| matches!(self.steps_by_seq[seq].end, End::Succeeded(_)))
    }

    fn update(&mut self, path: &StepPath, change: impl FnOnce(&mut PreviousStep)) {
        if let Some(step) = self.being_read.get_mut(path) {
            change(step);
        }
    }

    /// A result is dropped once its step has run with other parameters, whose effect may have replaced its own.
    /// A key with an unknown outcome stays, in case the old parameters come back.
    pub fn end_generation(&mut self) {
        let steps = std::mem::take(&mut self.being_read);
        let mut latest: HashMap<_, HashSet<_>> = HashMap::new();
        for step in steps.values() {
            let [_, item, ..] = indexes(&step.path, &step.attempt);
            latest.entry(item).or_default().insert(&step.attempt.fingerprint);
        }
        for (item, fingerprints) in latest {
            let older = self.index.get(&item).into_iter().flatten().copied();
            let is_replaced =
                |step: &PreviousStep| !fingerprints.contains(&step.attempt.fingerprint) && !step.is_in_doubt();
            let replaced: Vec<_> = older.filter(|seq| is_replaced(&self.steps_by_seq[seq])).collect();
            replaced.into_iter().for_each(|seq| _ = self.remove(seq));
        }
        for step in steps.into_values() {
            indexes(&step.path, &step.attempt)
                .into_iter()
                .for_each(|index| _ = self.index.entry(index).or_default().insert(step.seq));
            self.steps_by_seq.insert(step.seq, step);
        }
    }

    fn remove(&mut self, seq: Seq) -> Option<PreviousStep> {
        let step = self.steps_by_seq.remove(&seq)?;
        indexes(&step.path, &step.attempt)
            .iter()
            .for_each(|index| _ = self.index.get_mut(index).map(|seqs| seqs.remove(&seq)));
        Some(step)
    }

    /// The step that a new one follows. `is_listed` says whether the loop at some depth still has the item of some mark.
    ///
    /// An answer to a question that does not show its item was given for that item alone.
    pub(super) fn take(
        &mut self,
        path: &StepPath,
        new: &Attempt,
        shows_item: bool,
        is_listed: impl Fn(usize, u64) -> bool,
    ) -> Option<PreviousStep> {
        if self.steps_by_seq.is_empty() {
            return None;
        }
        let indexes = indexes(path, new);
        let candidates = || {
            let seqs =
                indexes.iter().flat_map(|index| self.index.get(index).into_iter().flatten().take(MOST_LOOKED_AT));
            seqs.map(|seq| &self.steps_by_seq[seq])
                .filter(|step| step.attempt.fingerprint == new.fingerprint && step.attempt.undoes == new.undoes)
        };
        let is_orphaned = |step: &&PreviousStep| {
            let mut marks = step.attempt.items.iter().zip(&new.items).enumerate();
            step.attempt.items.len() == new.items.len()
                && marks.all(|(depth, (old, new))| {
                    old == new || (!is_listed(depth, *old) && (shows_item || !step.has_asked))
                })
        };
        let is_exact = |step: &&PreviousStep| step.attempt.items == new.items;
        let has_the_item = |step: &&PreviousStep| step.attempt.items.last() == new.items.last();
        let orphans = || candidates().filter(is_orphaned);
        let seq =
            candidates().find(is_exact).or_else(|| orphans().find(has_the_item)).or_else(|| orphans().next())?.seq;
        let step = self.remove(seq)?;
        let is_spoiled = self.spoiled.contains(&step.attempt.scope)
            || (step.last_turn.is_some() && self.spoiled.contains(&step.attempt.conversation(&path.node)));
        Some(if is_spoiled { PreviousStep { end: End::Failed, last_turn: None, ..step } } else { step })
    }
}
