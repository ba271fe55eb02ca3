//! The steps inside durable functions. No plan has a node for one, so its record brings all that a node would say.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{State, StepId, StepState};
use crate::base::json::Json;
use crate::compile;
use crate::component::Binding;
use crate::expr::Rendered;
use crate::journal::{InnerKind, Seq};
use crate::model::{Failure, StepPath};
use crate::plan::{Action, Node};

/// A step mostly has the kind of one just before it, and then shares that one's node.
const REMEMBERED_KINDS: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Inner {
    steps: BTreeMap<StepId, InnerStep>,
    by_path: HashMap<StepPath, StepId>,
    /// By function.
    members: BTreeMap<StepId, Members>,
    kinds: Vec<(Arc<InnerKind>, Arc<Node>)>,
    count: u32,
    /// Whether any has had an undo, or a child that may have.
    pub has_undos: bool,
    pub bytes: usize,
}

#[derive(Clone, Default)]
struct Members {
    all: Vec<StepId>,
    /// In that order.
    ended: Vec<StepId>,
}

#[derive(Clone)]
pub(crate) struct InnerStep {
    pub path: StepPath,
    pub node: Arc<Node>,
    pub kind: Arc<InnerKind>,
    /// `None` for an undo.
    pub function: Option<StepId>,
    pub input: Json,
    pub end: Option<InnerEnd>,
}

#[derive(Clone)]
pub(crate) enum InnerEnd {
    /// With its whole output.
    Succeeded(Json),
    Failed(Box<Failure>),
    Withdrawn,
}

impl InnerStep {
    fn bytes(&self) -> usize {
        let output = if let Some(InnerEnd::Succeeded(output)) = &self.end { output.text().len() } else { 0 };
        3 * size_of::<Self>() + self.input.text().len() + output
    }

    pub(super) fn parameters(&self) -> Rendered {
        Rendered::plain(self.input.clone(), false)
    }
}

impl Inner {
    pub fn get(&self, step: &StepId) -> Option<&InnerStep> {
        step.is_inner().then(|| self.steps.get(step))?
    }

    /// How many there have been.
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn find(&self, path: &StepPath) -> Option<&StepId> {
        self.by_path.get(path)
    }

    fn insert(&mut self, around: &StepId, step: InnerStep) -> Option<StepId> {
        self.count = self.count.checked_add(1)?;
        let id = StepId { inner: self.count, ..around.clone() };
        self.bytes += step.bytes();
        self.by_path.insert(step.path.clone(), id.clone()).is_none().then_some(())?;
        self.steps.insert(id.clone(), step);
        Some(id)
    }

    fn remove(&mut self, id: &StepId) {
        if let Some(step) = self.steps.remove(id) {
            self.bytes -= step.bytes();
            self.by_path.remove(&step.path);
            self.forget_members(id);
        }
    }

    pub fn forget_members(&mut self, function: &StepId) {
        self.members
            .remove(function)
            .into_iter()
            .flat_map(|members| members.all)
            .for_each(|member| self.remove(&member));
    }

    /// For another attempt of a function, which runs again what did not succeed.
    pub fn forget_failures(&mut self, function: &StepId) {
        let Some(Members { all, .. }) = self.members.remove(function) else { return };
        let has_failed = |step: &StepId| {
            self.steps.get(step).is_some_and(|step| matches!(step.end, Some(InnerEnd::Failed(_) | InnerEnd::Withdrawn)))
        };
        let (failed, all): (Vec<_>, _) = all.into_iter().partition(has_failed);
        failed.iter().for_each(|step| self.remove(step));
        self.members.insert(function.clone(), Members { all, ended: Vec::new() });
    }
}

impl State {
    pub fn inner_step(&self, step: &StepId) -> Option<&InnerStep> {
        self.inner.get(step)
    }

    /// All the inner steps of a function, and those that have ended in this attempt, in that order.
    pub fn members(&self, function: &StepId) -> (&[StepId], &[StepId]) {
        self.inner.members.get(function).map_or((&[], &[]), |members| (&members.all, &members.ended))
    }

    /// The node of an inner step, or what is wrong with its policy.
    pub fn inner_node(&self, path: &StepPath, kind: &InnerKind) -> Result<Arc<Node>, String> {
        let name = path.name_in_any_item();
        match self.inner.kinds.iter().rfind(|(known, node)| node.name == name && **known == *kind) {
            Some((_, node)) => Ok(node.clone()),
            None => self.new_node(name, &kind.binding, kind).map(Arc::new),
        }
    }

    fn new_node(&self, name: Arc<str>, binding: &Binding, kind: &InnerKind) -> Result<Node, String> {
        let (policy, limit) = compile::inner_policy(&kind.policy, &format!("{}/{name}", self.graph().name))?;
        Ok(Node {
            policy,
            limit,
            ..Node::new(name, Action::Call { written: binding.id.clone(), binding: binding.clone().into() })
        })
    }

    pub(super) fn reach(&mut self, path: &StepPath, function: &StepPath, kind: &InnerKind, input: Json) -> Option<()> {
        let (function, node) =
            (self.step(function).filter(|step| self.activity.get(step).is_some())?, self.inner_node(path, kind).ok()?);
        let kinds = &mut self.inner.kinds;
        let kind =
            kinds.iter().find(|(_, known)| Arc::ptr_eq(known, &node)).map(|(kind, _)| kind.clone()).unwrap_or_else(
                || {
                    kinds.drain(..kinds.len().saturating_sub(REMEMBERED_KINDS));
                    kinds.push_mut((kind.clone().into(), node.clone())).0.clone()
                },
            );
        self.inner.has_undos |= kind.undo.is_some() || node.runs_child();
        let step = InnerStep { path: path.clone(), node, kind, function: Some(function.clone()), input, end: None };
        let id = self.inner.insert(&function, step)?;
        self.inner.members.entry(function).or_default().all.push(id);
        self.counters.items.total += 1;
        Some(())
    }

    /// The undo of the inner step at `done`. It outlives its function, which `around` is or is in.
    pub(super) fn inner_undo(&mut self, around: &StepId, done: &StepPath, kind: &Arc<InnerKind>) -> Option<StepId> {
        let path = StepPath { node: format!("{done}/undo").into(), items: Default::default() };
        let mut node = self.new_node(done.name_in_any_item(), kind.undo.as_ref()?, kind).ok()?;
        (node.undoes, node.policy.cache, self.inner.has_undos) = (Some(around.node), None, true);
        let step = InnerStep {
            path,
            node: node.into(),
            kind: kind.clone(),
            function: None,
            input: Json::default(),
            end: None,
        };
        match self.inner.find(&step.path).cloned() {
            Some(known) => self.inner.steps.insert(known.clone(), step).map(|_| known),
            None => self.inner.insert(around, step),
        }
    }

    /// Whether it is an undo, or inside one.
    pub fn is_undoing(&self, step: &StepId) -> bool {
        self.owed(step).is_some()
            || self
                .inner
                .get(step)
                .and_then(|inner| inner.function.as_ref())
                .is_some_and(|function| self.is_undoing(function))
    }

    pub(super) fn end_inner(&mut self, step: &StepId, end: InnerEnd, seq: Seq) -> Option<()> {
        self.activity.remove(step)?;
        self.inner.forget_members(step);
        let inner = self.inner.steps.get_mut(step)?;
        let (before, function) = (inner.bytes(), inner.function.clone()?);
        inner.end = Some(end);
        self.inner.bytes += inner.bytes() - before;
        self.inner.members.entry(function).or_default().ended.push(step.clone());
        self.counters.items.done += 1;
        self.wake_function_of(step, seq);
        self.undo_next();
        Some(())
    }

    /// The function takes the result of a step that has ended, and brings the closure of one that starts.
    pub(super) fn wake_function_of(&mut self, step: &StepId, seq: Seq) {
        let Some(function) = self.inner.get(step).and_then(|inner| inner.function.clone()) else { return };
        if self.activity.get(&function).is_some_and(|active| active.is_hosting()) {
            self.activity.enter(function, StepState::Calling { suspended: false }, seq);
        }
    }
}
