//! One node of a plan, and what can be told of it before a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{EdgeId, Limit, NodeId, Plan, Policy, Root, ScopeId, TOP, Templated};
use crate::component::{Binding, CHILD, ENDPOINT, Effect, ParameterKind};
use crate::expr::{Condition, Shape};

#[derive(Debug)]
pub(crate) struct Node {
    pub name: Arc<str>,
    pub action: Action,
    pub parameters: Templated,
    pub policy: Policy,
    pub limit: Option<Limit>,
    /// The node that takes it back.
    pub undo: Option<NodeId>,
    /// The node that it takes back.
    pub undoes: Option<NodeId>,
    /// The keys of its output that a condition reads, or a template with no default.
    pub needed_keys: Arc<BTreeSet<String>>,
    pub incoming: Vec<EdgeId>,
    pub outgoing: Vec<EdgeId>,
    pub scope: ScopeId,
    /// Its place among the nodes of its scope.
    pub slot: usize,
}

#[derive(Debug)]
pub(crate) enum Action {
    /// Stands for the execution's input.
    Input,
    /// Passes on its predecessor's output.
    PassOn,
    /// Runs a component, named as the workflow writes it.
    Call { written: Arc<str>, binding: Arc<Binding> },
    /// Runs the workflow of the node's name, with its predecessor's `data`.
    Subflow,
    /// Only in a workflow that is refused.
    Unknown,
}

/// A node that can be held apart from its state.
#[derive(Clone)]
pub(crate) enum SharedNode {
    Written(Plan, NodeId),
    /// That of an inner step.
    Inner(Arc<Node>),
}

impl std::ops::Deref for SharedNode {
    type Target = Node;

    fn deref(&self) -> &Node {
        match self {
            Self::Written(plan, node) => &plan.0.nodes[*node],
            Self::Inner(node) => node,
        }
    }
}

impl Node {
    /// One with no edges yet.
    pub fn new(name: Arc<str>, action: Action) -> Self {
        let (parameters, policy) = (Templated::new(Shape::Map(Vec::new())), Policy::default());
        let (limit, undo, undoes, needed_keys, incoming, outgoing) = Default::default();
        Self {
            name,
            action,
            parameters,
            policy,
            limit,
            undo,
            undoes,
            needed_keys,
            incoming,
            outgoing,
            scope: TOP,
            slot: 0,
        }
    }

    pub fn binding(&self) -> Option<&Binding> {
        match &self.action {
            Action::Call { binding, .. } => Some(binding),
            _ => None,
        }
    }

    /// What the trace calls the node's component.
    pub fn component(&self) -> &str {
        match &self.action {
            Action::Call { written, .. } => written,
            Action::Input => "input",
            Action::PassOn => "output",
            Action::Subflow => CHILD,
            Action::Unknown => "",
        }
    }

    /// The same for every alias of a component, and different for every URL.
    pub fn component_identity(&self) -> &str {
        self.binding().filter(|binding| &*binding.id != ENDPOINT).map_or(self.component(), |binding| &binding.id)
    }

    /// Whether asking is all that its component does.
    pub fn is_question(&self) -> bool {
        self.binding().is_some_and(Binding::always_asks)
    }

    /// Whether it is a question, or has parameters with which its component asks one.
    pub fn asks(&self) -> bool {
        let is_given = |(key, value): (&String, &String)| self.parameters.shape.literal_text(key) == Some(value);
        let asks_when = self.binding().and_then(|binding| binding.asks_when.as_ref());
        self.is_question() || asks_when.is_some_and(|parameters| parameters.iter().all(is_given))
    }

    /// Whether it may pause for an answer that only a person can give, or run a child that is not known yet.
    pub fn may_need_a_person(&self) -> bool {
        let parameters = &self.parameters.shape;
        let is_open_to_all =
            parameters.at(&["answer_by"]).is_none() || parameters.literal_text("answer_by") == Some("anyone");
        self.binding().is_some_and(|binding| binding.asks_a_person || binding.is_function)
            || (self.is_question() && !is_open_to_all)
            || (self.runs_child() && self.child_name().is_none())
    }

    pub fn is_function(&self) -> bool {
        self.binding().is_some_and(|binding| binding.is_function)
    }

    pub fn takes_turns(&self) -> bool {
        self.binding().is_some_and(|binding| binding.takes_turns)
    }

    /// Whether its call only waits for other steps.
    pub fn runs_others(&self) -> bool {
        self.runs_child() || self.is_function()
    }

    pub fn runs_child(&self) -> bool {
        self.component() == CHILD
    }

    /// The workflow that the node runs as a child, unless a template chooses it.
    pub fn child_name(&self) -> Option<&str> {
        match self.action {
            Action::Subflow => Some(&self.name),
            _ => self.parameters.shape.literal_text("workflow_name").filter(|_| self.runs_child()),
        }
    }

    pub fn is_pure(&self) -> bool {
        !self.runs_others() && self.binding().is_none_or(|binding| binding.effect == Effect::Pure)
    }

    pub fn writes(&self) -> bool {
        self.binding().is_some_and(|binding| binding.effect == Effect::Write)
    }

    pub fn interrupts(&self) -> bool {
        self.outgoing.len() > usize::from(self.undo.is_some()) && !self.is_question()
    }

    /// Its parameters, and the key of its limit.
    pub fn templates(&self) -> impl Iterator<Item = &Templated> {
        [&self.parameters].into_iter().chain(self.limit.as_ref().map(|limit| &limit.key))
    }

    /// Its parameters that are conditions, and hold no template.
    pub fn conditions(&self) -> impl Iterator<Item = (&str, Condition)> {
        let kinds = self.binding().into_iter().flat_map(|binding| &binding.kinds);
        let keys = kinds.filter(|(_, kind)| **kind == ParameterKind::Condition).map(|(key, _)| key.as_str());
        keys.filter_map(|key| Some((key, Condition::parse(self.parameters.shape.literal_text(key)?).ok()?)))
    }

    pub fn reads(&self, other: NodeId) -> bool {
        let mut roots = self.templates().flat_map(|templated| templated.roots.values());
        roots.any(|root| matches!(root, Root::Node(stage) if stage.node == other))
    }
}
