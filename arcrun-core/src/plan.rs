//! A compiled workflow.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::base::cron::Schedule;
use crate::base::schema::Schema;
use crate::component::{Binding, CHILD, ENDPOINT, Effect};
use crate::expr::{Condition, Path, Shape};
use crate::model::{Diagnostic, Format, Result, Webhook};

/// A workflow that has passed every check. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Plan(pub(crate) Arc<Graph>);

impl Plan {
    /// The workflow's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The names of the nodes, in the order that `flow` first mentions them.
    pub fn nodes(&self) -> Vec<&str> {
        self.0.nodes.iter().map(|node| &*node.name).collect()
    }

    /// The interrupt set: the nodes after which a run in step mode pauses, sorted by name.
    pub fn interrupt_after(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.nodes.iter().filter(|node| node.interrupts()).map(|node| &*node.name).collect();
        names.sort_unstable();
        names
    }

    /// The compiler's warnings.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.warnings
    }
}

/// As `validate` reports it.
impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (nodes, interrupt_after) = (self.nodes(), self.interrupt_after());
        json!({"name": self.name(), "nodes": nodes, "interrupt_after": interrupt_after, "diagnostics": self.diagnostics()})
            .serialize(serializer)
    }
}

/// A node's place in the order of first mention.
pub(crate) type NodeId = usize;
/// An edge's place in the order of declaration.
pub(crate) type EdgeId = usize;
pub(crate) type ScopeId = usize;
/// The scope of the nodes outside all loops.
pub(crate) const TOP: ScopeId = 0;

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub name: String,
    pub description: Option<String>,
    pub source: String,
    /// The oldest format that has every feature which it uses.
    pub format: Format,
    pub is_exposed: bool,
    pub reads_headers: bool,
    pub reads_query: bool,
    /// How the sender of its webhook signs.
    pub webhook: Option<Webhook>,
    /// The programs that its nodes run.
    pub programs: BTreeSet<String>,
    /// Those of its `cron` nodes.
    pub schedules: Vec<(Arc<str>, Schedule)>,
    pub nodes: Vec<Node>,
    pub by_name: HashMap<Arc<str>, NodeId>,
    pub edges: Vec<Edge>,
    pub scopes: Vec<LoopScope>,
    pub vars: Map<String, Value>,
    pub input_schema: Option<(Value, Schema)>,
    pub output: Option<Templated>,
    /// The idempotency key of a run that brings none.
    pub run_key: Option<Templated>,
    pub limit: Option<Limit>,
    pub timeout: Option<Duration>,
    /// The workflow to run when it fails.
    pub on_failure: Option<String>,
    /// The workflow to run for each question.
    pub on_pause: Option<String>,
    /// A mapping.
    pub labels: Option<Templated>,
    pub has_undos: bool,
    /// Whether it or any node has a limit.
    pub has_limits: bool,
    pub has_functions: bool,
    pub has_tools: bool,
    /// By each `component` as the workflow writes it.
    pub bindings: BTreeMap<Arc<str>, Arc<Binding>>,
    /// The credentials that any node names.
    pub credentials: BTreeSet<String>,
    /// The names that may fall back to the operator's `vars`.
    pub open_names: BTreeSet<String>,
    pub warnings: Vec<Diagnostic>,
}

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

/// Templates, and what their roots stand for.
#[derive(Debug)]
pub(crate) struct Templated {
    pub shape: Shape,
    pub roots: BTreeMap<String, Root>,
}

impl Templated {
    /// Its roots are resolved later.
    pub fn new(shape: Shape) -> Self {
        Self { shape, roots: BTreeMap::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Root {
    /// The current item of the loop with this body.
    Item(ScopeId),
    Node(Stage),
    /// The input, with the `results` of the input node if that is upstream.
    Input(Option<Stage>),
    Vars,
    Credential,
    /// `step.idempotency_key`. A lone `step` is still an open name.
    Step,
    Execution,
    Clock,
    /// A lone name: a var, a key of the input, or one of the operator's vars.
    Open,
}

/// A node's output as it is once the first `loops` of its loops have ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stage {
    pub node: NodeId,
    pub loops: usize,
}

#[derive(Debug)]
pub(crate) struct Edge {
    pub source: NodeId,
    pub target: NodeId,
    pub relation: Relation,
    pub written: String,
    /// Its place in `flow`.
    pub line: usize,
    /// Its place among the edges of its source.
    pub position: usize,
    /// How many loop edges its source declares before it.
    pub loops_before: usize,
}

#[derive(Debug, Clone)]
pub(crate) enum Relation {
    OnSuccess,
    OnFail,
    Pipe,
    Branch(String),
    If(Condition),
    Subflow,
    /// Never taken as other edges are. It comes first among the edges of its source.
    Undo,
    /// Its body runs for each call that its source's model makes, before that finishes. These come next.
    Tool {
        name: String,
    },
    ForEach {
        variable: String,
        list: Option<Path>,
    },
    Repeat {
        variable: String,
        until: Condition,
    },
}

/// The top level, or a loop's body without the bodies inside it.
#[derive(Debug, Default)]
pub(crate) struct LoopScope {
    pub nodes: Vec<NodeId>,
    /// The bodies from the outermost down to this one; empty for the top level.
    pub lineage: Vec<ScopeId>,
    /// The loop edge that runs this body.
    pub edge: Option<EdgeId>,
    /// Its nodes, with those of the bodies inside it.
    pub size: usize,
    /// What the roots of the loop's `IN` path stand for.
    pub list_roots: BTreeMap<String, Root>,
    pub read: ResultsRead,
}

/// Which of a loop's results anything can read. The others are not kept in memory.
#[derive(Debug, Default)]
pub(crate) struct ResultsRead {
    pub all: bool,
    pub items: BTreeSet<usize>,
}

#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub retry: Backoff,
    pub timeout: Option<Duration>,
    pub cache: Option<Duration>,
    pub ask_on_crash: bool,
    pub concurrency: usize,
    pub max_failures: Option<usize>,
    pub collect: bool,
    pub max_iterations: usize,
    pub interval: Option<Duration>,
}

#[derive(Debug, Clone)]
pub(crate) struct Backoff {
    pub attempts: u32,
    pub delay: Duration,
    pub factor: f64,
    pub max_delay: Duration,
}

/// A limit across executions, on those of a workflow or on the attempts of a node.
#[derive(Debug)]
pub(crate) struct Limit {
    pub key: Templated,
    pub capacity: Capacity,
    /// Whether an execution ends when it is full, and does not wait.
    pub skips: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Capacity {
    pub concurrency: Option<usize>,
    pub rate: Option<Rate>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub starts: usize,
    pub period_ms: i64,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            retry: Backoff {
                attempts: 1,
                delay: Duration::from_secs(1),
                factor: 2.0,
                max_delay: Duration::from_secs(300),
            },
            timeout: None,
            cache: None,
            ask_on_crash: false,
            concurrency: 1,
            max_failures: None,
            collect: true,
            max_iterations: 1_000,
            interval: None,
        }
    }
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

    pub fn reads(&self, other: NodeId) -> bool {
        let mut roots = self.templates().flat_map(|templated| templated.roots.values());
        roots.any(|root| matches!(root, Root::Node(stage) if stage.node == other))
    }
}

impl Relation {
    /// The variable of a loop or a tool; `None` for a plain edge.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::ForEach { variable, .. } | Self::Repeat { variable, .. } | Self::Tool { name: variable } => {
                Some(variable)
            }
            _ => None,
        }
    }

    pub fn has_body(&self) -> bool {
        self.variable().is_some()
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Self::ForEach { .. } | Self::Repeat { .. })
    }

    pub fn tool(&self) -> Option<&str> {
        if let Self::Tool { name } = self { Some(name) } else { None }
    }

    pub fn handles_failure(&self) -> bool {
        matches!(self, Self::OnFail | Self::Pipe)
    }
}

impl Graph {
    /// The scope that a loop edge runs.
    pub fn body(&self, edge: EdgeId) -> ScopeId {
        self.nodes[self.edges[edge].target].scope
    }

    /// The node whose loop runs `body`.
    pub fn loop_source(&self, body: ScopeId) -> Option<NodeId> {
        Some(self.edges[self.scopes[body].edge?].source)
    }

    /// The edges of a node's tools, each with the tool's name.
    pub fn tools(&self, node: NodeId) -> impl Iterator<Item = (EdgeId, &str)> {
        self.nodes[node].outgoing.iter().filter_map(|&edge| Some((edge, self.edges[edge].relation.tool()?)))
    }

    /// The edge of a body that is a tool's.
    pub fn tool_edge(&self, body: ScopeId) -> Option<EdgeId> {
        self.scopes[body].edge.filter(|&edge| self.edges[edge].relation.tool().is_some())
    }

    /// Whether its state grows with its journal, so that a snapshot would spare nothing.
    pub fn has_growing_state(&self) -> bool {
        self.has_undos || self.has_functions || self.has_tools
    }

    /// A loop's policy stands on the first node of its body.
    pub fn loop_policy(&self, edge: EdgeId) -> &Policy {
        &self.nodes[self.edges[edge].target].policy
    }

    pub fn loop_edges(&self, node: NodeId) -> impl Iterator<Item = EdgeId> {
        self.nodes[node].outgoing.iter().copied().filter(|&edge| self.edges[edge].relation.is_loop())
    }

    pub fn loop_count(&self, node: NodeId) -> usize {
        let last = self.nodes[node].outgoing.last().map(|&edge| &self.edges[edge]);
        last.map_or(0, |edge| edge.loops_before + usize::from(edge.relation.is_loop()))
    }

    /// The source's output as an edge sees it.
    pub fn stage_at(&self, edge: EdgeId) -> Stage {
        Stage { node: self.edges[edge].source, loops: self.edges[edge].loops_before }
    }

    /// The node whose yield is the yield of a whole scope.
    pub fn yielder(&self, scope: ScopeId) -> Option<NodeId> {
        match self.scopes[scope].edge {
            Some(edge) => Some(self.edges[edge].target),
            None => self.scopes[scope].nodes.iter().copied().rfind(|&node| self.nodes[node].incoming.is_empty()),
        }
    }

    /// Whether it is meant to be started by its webhook.
    pub fn is_webhook(&self) -> bool {
        self.webhook.is_some() || self.by_name.get("webhook").is_some_and(|&node| self.nodes[node].incoming.is_empty())
    }

    /// The names of the children that are known before a run.
    pub fn child_names(&self) -> BTreeSet<&str> {
        self.nodes.iter().filter_map(Node::child_name).collect()
    }
}
