//! Which undos are owed, and which runs next.
//!
//! An undo is rendered when its step ends, since the step's loop item may be long gone by the time that it runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Active, State, StepId, UndoCall};
use crate::base::json::{self, Json};
use crate::base::limits;
use crate::expr::Rendered;
use crate::journal::{Attempt, Conclusion, InnerKind, Seq, Undoes};
use crate::model::{StepPath, Warning};
use crate::plan::SharedNode;

#[derive(Clone)]
pub(crate) struct Owed {
    pub step: StepId,
    pub undoes: Undoes,
    pub call: Arc<UndoCall>,
    /// The attempt to take back, if its result may be in the cache.
    pub cached: Option<Box<(SharedNode, Attempt)>>,
    /// Whether it reads the output of a step that gave none.
    pub lacks_output: bool,
}

#[derive(Clone, Default)]
pub(super) struct Undos {
    /// Those that are due or active. One of a failed item comes with a step of that item.
    current: BTreeMap<StepId, (Owed, Option<StepId>)>,
    /// Those that a retry must repeat.
    unpaid: BTreeMap<Seq, Owed>,
    /// By the key of their step: those of earlier generations whose step this one has not come to.
    standing: HashMap<u64, Owed>,
    /// Whether those from before a retry hold all else back.
    pub are_repeated: bool,
    /// The first of the steps that were undone.
    pub done: Vec<String>,
    pub done_count: u64,
    pub bytes: usize,
}

impl Owed {
    fn bytes(&self) -> usize {
        3 * size_of::<Self>() + (*self.call).as_ref().map_or(0, |(parameters, _)| parameters.value.text().len())
    }
}

impl Undos {
    /// Whether one from before a retry has failed again, and the others have run.
    pub fn have_failed_again(&self) -> bool {
        self.are_repeated && self.current.is_empty()
    }
}

impl State {
    /// What an undo that is due or active takes back. `None` for any other step.
    pub fn owed(&self, step: &StepId) -> Option<&Owed> {
        self.undos.current.get(step).map(|(owed, _)| owed)
    }

    /// Whether it or a child may have something to undo.
    pub fn has_undos(&self) -> bool {
        self.inner.has_undos || self.program.has_undos()
    }

    pub fn owes_undos(&self) -> bool {
        !self.root.undos.is_empty() || !self.undos.standing.is_empty()
    }

    /// The undos that have never started, from the first step that finished.
    pub fn standing_undos(&self) -> Vec<&Owed> {
        let due = self.undos.current.values().map(|(owed, _)| owed);
        let mut all: Vec<_> =
            self.root.all_undos().into_iter().chain(self.undos.standing.values()).chain(due).collect();
        all.retain(|owed| !self.undos.unpaid.contains_key(&owed.undoes.seq));
        all.sort_by_key(|owed| owed.undoes.seq);
        all
    }

    pub fn unpaid_undos(&self) -> &BTreeMap<Seq, Owed> {
        &self.undos.unpaid
    }

    /// Whether an active step goes on while the execution unwinds: an undo, a reused result that is being read, or a
    /// child, which may have succeeded, or have undos of its own.
    pub fn outlasts_a_stop(&self, step: &StepId, active: &Active) -> bool {
        let waits_for_child = active.attempt.child.as_ref().is_some_and(|child| !child.detached);
        let is_under_way = !active.is_before_attempt() && active.pause().is_none();
        self.is_undoing(step) || (is_under_way && (waits_for_child || active.attempt.reuses.is_some()))
    }

    /// Notes the undo of an active step that ends with the record `seq`. `output` is that of a success.
    pub(super) fn owe(&mut self, step: &StepId, seq: Seq, output: Option<&Json>, is_unknown: bool) -> Option<()> {
        let kind = self.inner_step(step).map(|inner| inner.kind.clone()).filter(|kind| kind.undo.is_some());
        if (self.node(step).undo.is_none() && kind.is_none()) || self.is_undoing(step) {
            return Some(());
        }
        let (program, node, attempt) =
            (self.program.clone(), self.shared_node(step), self.activity.get(step)?.attempt.clone());
        let (graph, undoes) =
            (&program.plan.0, Undoes { step: self.path(step), key: attempt.key, seq, conversations: Vec::new() });
        // A child that did not succeed has undone its own steps.
        let may_have_acted = (is_unknown || attempt.follows_unknown_outcome) && !node.is_pure() && !node.runs_child();
        let owes = self.view(step).is_none_or(|view| view.output().is_none()) && (output.is_some() || may_have_acted);
        // A stop may have come before the child was retried, and so before it could undo anything.
        let is_replaced = owes || (node.runs_child() && self.conclusion.is_none());
        if let Some(replaced) =
            attempt.replaces.filter(|_| is_replaced).and_then(|key| self.undos.standing.remove(&key))
        {
            self.undos.bytes -= replaced.bytes();
            if !owes {
                let (done, undo) = (&undoes.step, &graph.nodes[replaced.step.node].name);
                let message = format!(
                    "`{done}` had succeeded before the retry, and now its child has not, so `{undo}` will not run; check what the child left"
                );
                self.warn_of_data(&Warning::new(Warning::NOT_UNDONE, message));
            }
        }
        if !owes {
            return Some(());
        }
        let (undo, call, lacks_output) = match kind {
            Some(kind) => {
                let data = output.map(|output| output.get_or_null("data")).unwrap_or_default();
                let parameters = Json::mapping([("input", self.inner_step(step)?.input.clone()), ("output", data)]);
                let known = self.inner.count();
                let undo = self.inner_undo(step, &undoes.step, &kind)?;
                // An earlier attempt of its function may have owed it already.
                if self.inner.count() == known && self.activity.get(&undo).is_none() {
                    self.root.find_mut(graph, step)?.undos.retain(|_, owed| owed.step != undo);
                }
                (undo, Ok((Rendered::plain(parameters, false), None)), false)
            }
            None => {
                let lacks_output = output.is_none() && graph.nodes[node.undo?].reads(step.node);
                (
                    StepId::new(node.undo?, step.items.clone()),
                    self.undo_call(step, output, self, node.undo?)?,
                    lacks_output,
                )
            }
        };
        let cached = node.policy.cache.map(|_| (node.clone(), attempt).into());
        let owed = Owed { step: undo, undoes, call: call.into(), cached, lacks_output };
        self.undos.bytes += owed.bytes();
        let frame = if self.conclusion.is_some() { &mut self.root } else { self.root.find_mut(graph, step)? };
        frame.undos.insert(seq, owed);
        Some(())
    }

    /// The step of the workflow that a path is, or is inside.
    pub fn outermost_step(&self, path: &StepPath) -> Option<StepId> {
        self.step(&StepPath::parse(path.to_string().split('/').next()?)?)
    }

    /// These come in the order that they run.
    pub(super) fn owe_again(
        &mut self,
        undoes: &Undoes,
        kind: Option<&InnerKind>,
        call: &Json,
        is_standing: bool,
    ) -> Option<()> {
        let step = match kind {
            Some(kind) => self.inner_undo(&self.outermost_step(&undoes.step)?, &undoes.step, &kind.clone().into())?,
            None => self.step(&undoes.step).and_then(|done| Some(StepId::new(self.node(&done).undo?, done.items)))?,
        };
        let call = Arc::new(json::parse_unchecked(call.text()).ok()?);
        let owed = Owed { step, undoes: undoes.clone(), call, cached: None, lacks_output: false };
        self.undos.bytes += owed.bytes();
        if is_standing {
            return self.undos.standing.insert(undoes.key, owed).is_none().then_some(());
        }
        self.undos.are_repeated = true;
        self.undos.unpaid.insert(undoes.seq, owed.clone());
        self.root.undos.insert(undoes.seq, owed);
        self.undo_next();
        Some(())
    }

    pub(super) fn conclude(&mut self, conclusion: &Conclusion) -> Option<()> {
        self.conclusion = Some(conclusion.clone());
        self.due.clear();
        self.undos.are_repeated = false;
        let is_stopped =
            |(step, active): &(&StepId, &Active)| !(conclusion.undoes && self.outlasts_a_stop(step, active));
        let stopped: Vec<_> =
            self.activity.iter().filter(is_stopped).map(|(step, active)| (step.clone(), active.since)).collect();
        for (step, seq) in stopped {
            self.owe(&step, seq, None, false)?;
            self.activity.remove(&step);
        }
        self.root.undos = self.root.take_undos();
        for (step, (owed, _)) in std::mem::take(&mut self.undos.current) {
            match self.activity.get(&step) {
                Some(_) => _ = self.undos.current.insert(step, (owed, None)),
                None => _ = self.root.undos.insert(owed.undoes.seq, owed),
            }
        }
        self.undo_next();
        Some(())
    }

    /// Makes the execution's next undo due, once nothing else is active.
    pub(super) fn undo_next(&mut self) {
        // Not before, since a step that outlasts the stop may yet replace one of these with its own.
        if self.conclusion.is_some() && self.activity.is_empty() {
            self.root.undos.extend(self.undos.standing.drain().map(|(_, owed)| (owed.undoes.seq, owed)));
        }
        let unwinds = self.undos.are_repeated || self.conclusion.as_ref().is_some_and(|conclusion| conclusion.undoes);
        while unwinds
            && self.undos.current.is_empty()
            && self.activity.is_empty()
            && let Some((_, owed)) = self.root.undos.pop_last()
        {
            self.make_due(owed, None);
        }
        self.undos.are_repeated &= !self.undos.unpaid.is_empty();
    }

    /// Makes the next undo of a settled item due, if the item has failed. Says whether there was one.
    pub(super) fn undo_item(&mut self, step: &StepId) -> Option<bool> {
        loop {
            let frame = self.root.find_mut(&self.program.plan.0, step)?;
            let Some((_, owed)) = frame.error.is_some().then(|| frame.undos.pop_last()).flatten() else {
                return Some(false);
            };
            if self.make_due(owed, Some(step.clone())) {
                return Some(true);
            }
        }
    }

    /// Only warns of one that cannot run.
    fn make_due(&mut self, owed: Owed, item: Option<StepId>) -> bool {
        if owed.lacks_output {
            let (done, undo) = (&owed.undoes.step, &self.graph().nodes[owed.step.node].name);
            let message = format!(
                "`{done}` may have had its effect, and `{undo}` cannot undo that without its output; check with the service"
            );
            self.warn_of_data(&Warning::new(Warning::NOT_UNDONE, message));
            return false;
        }
        self.due.insert(owed.step.clone());
        self.undos.current.insert(owed.step.clone(), (owed, item));
        true
    }

    pub(super) fn start_undo(&mut self, step: &StepId) -> Option<()> {
        let owed = self.owed(step)?.clone();
        self.undos.unpaid.insert(owed.undoes.seq, owed);
        self.due.remove(step).then_some(())
    }

    pub(super) fn finish_undo(&mut self, step: &StepId, error: Option<&str>, detail: Option<&str>) -> Option<()> {
        self.activity.remove(step)?;
        self.inner.forget_members(step);
        let (owed, item) = self.undos.current.remove(step)?;
        self.undos.bytes -= owed.bytes();
        if let Some(error) = error {
            self.root.failures.add(step.clone(), error, detail);
            self.has_failures = true;
            if self.undos.are_repeated {
                self.root.fail(step.node, error, Some((step.clone(), error.into())));
            }
            let message = format!(
                "`{}` was not undone, since `{}` failed; a retry repeats that undo, and then runs the execution again",
                owed.undoes.step,
                self.path(step)
            );
            self.warn_of_data(&Warning::new(Warning::NOT_UNDONE, message));
        } else {
            self.undos.unpaid.remove(&owed.undoes.seq);
            self.undos.done_count += 1;
            if self.undos.done.len() < limits::LISTED_UNDOS {
                self.undos.done.push(owed.undoes.step.to_string());
            }
        }
        match item {
            Some(step) => self.close_item(&step)?,
            None => self.undo_next(),
        }
        Some(())
    }
}
