//! A compiled workflow.

mod node;
mod policy;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

pub(crate) use node::{Action, Node, SharedNode};
pub(crate) use policy::{Backoff, Capacity, Limit, Policy, Rate};

use crate::base::cron::Schedule;
use crate::base::schema::Schema;
use crate::component::Binding;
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

    /// The nodes whose output can be the result of a loop's item.
    pub fn last_nodes(&self, body: ScopeId) -> Vec<NodeId> {
        let always_leads_on = |node: NodeId| {
            let mut relations = self.nodes[node].outgoing.iter().map(|&edge| &self.edges[edge].relation);
            relations.any(|relation| matches!(relation, Relation::OnSuccess | Relation::Pipe))
        };
        self.scopes[body]
            .nodes
            .iter()
            .copied()
            .filter(|&node| !always_leads_on(node) && self.nodes[node].undoes.is_none())
            .collect()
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
