//! Where an execution stands. It changes only by [`State::apply`], so a live run and a replay cannot differ.

mod activity;
mod apply;
mod conversation;
mod counters;
mod failures;
mod flow;
mod frame;
mod inner;
mod item_marks;
mod results;
mod snapshot;
mod stage;
mod taken;
mod undo;
mod undo_view;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use activity::{Active, Activity, Name, OpenPause, StepState};
pub(crate) use conversation::Turn;
pub use conversation::{ShownCall, ShownTurn};
pub(crate) use frame::{Due, Loop};
pub(crate) use inner::InnerEnd;
pub(crate) use stage::StageOutput;
pub(crate) use taken::TakenEvents;
pub(crate) use undo::Owed;
pub(crate) use undo_view::UndoCall;
pub(crate) use view::View;

use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::journal::{Child, Conclusion, EdgeState, Ending, Origin, Program, Seq};
use crate::model::{Format, Items, Progress, Status, StepPath, Usage, Warning};
use crate::plan::{EdgeId, Graph, Node, NodeId, SharedNode, TOP};
use counters::Counters;
use frame::{Frame, FrameError};
use inner::Inner;
use undo::Undos;

/// A step within one plan. Steps sort by the node's first mention, then by item.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct StepId {
    pub node: NodeId,
    pub items: Items,
    /// For a step inside the function that those name, a number from 1.
    #[serde(default)]
    inner: u32,
}

impl StepId {
    pub fn new(node: NodeId, items: Items) -> Self {
        Self { node, items, inner: 0 }
    }

    pub fn is_inner(&self) -> bool {
        self.inner > 0
    }
}

/// Steps that will never run, each with the edge state that reached it.
pub(crate) type PassedOver = Vec<(StepId, EdgeState)>;

#[derive(Clone)]
pub(crate) struct State {
    pub origin: Arc<Origin>,
    pub program: Arc<Program>,
    /// Where each generation starts in the journal.
    pub definitions: Vec<Seq>,
    /// The position of the next record.
    pub length: Seq,
    /// When the last record was made, by which a kept state knows its journal.
    pub last_at: Millis,
    /// How many steps have started or been passed over, which is how many rows its trace has.
    pub rows: u64,
    /// Whether it comes from a snapshot, and so lacks results, closed pauses and children. It can then only be read.
    pub is_partial: bool,
    /// The newest format of any record in the journal, earlier generations included.
    pub format: Format,
    /// The steps that wait for a decision of the scheduler.
    pub due: BTreeSet<StepId>,
    pub activity: Activity,
    /// The pauses that are over, oldest first.
    pub closed: Vec<ClosedPause>,
    /// By task: the stamp and the output of a callback whose pause has not come yet.
    pub early_callbacks: HashMap<String, (String, Json)>,
    pub children: Vec<Child>,
    pub taken: TakenEvents,
    /// Whether it has its place under the workflow's limit, or needs none.
    pub is_admitted: bool,
    pub conclusion: Option<Conclusion>,
    pub ended: Option<(Ending, Option<Json>)>,
    undos: Undos,
    inner: Inner,
    /// Of the calls that have ended.
    usage: Usage,
    /// By step: that of its child so far.
    child_usage: BTreeMap<StepId, Usage>,
    may_have_written: bool,
    warnings: Vec<Warning>,
    root: Frame,
    counters: Counters,
    /// What the frames take in memory, with their outputs and results.
    frame_bytes: usize,
    /// How many nodes the frames have in all.
    open_nodes: usize,
    has_failures: bool,
}

#[derive(Clone)]
pub(crate) struct ClosedPause {
    pub id: String,
    pub task: Option<String>,
    /// Of its answer; `None` if it got none in time.
    pub stamp: Option<String>,
    /// Its step, if that went on to another attempt.
    pub retried_by: Option<StepId>,
}

impl State {
    /// The state right after the last of `definitions`.
    pub fn new(origin: Arc<Origin>, program: Arc<Program>, definitions: Vec<Seq>) -> Self {
        let graph = &program.plan.0;
        let sources = graph.scopes[TOP].nodes.iter().filter(|&&node| graph.nodes[node].incoming.is_empty());
        Self {
            due: sources.map(|&node| StepId::new(node, Items::new())).collect(),
            length: definitions.last().map_or(0, |seq| seq + 1),
            last_at: origin.clock,
            rows: 0,
            is_partial: false,
            frame_bytes: 0,
            open_nodes: graph.scopes[TOP].nodes.len(),
            has_failures: false,
            format: program.format().max(origin.began.format()),
            activity: Activity::default(),
            closed: Vec::new(),
            early_callbacks: HashMap::new(),
            children: Vec::new(),
            taken: TakenEvents::default(),
            is_admitted: graph.limit.is_none(),
            conclusion: None,
            ended: None,
            undos: Undos::default(),
            inner: Inner::default(),
            usage: program.defined.usage,
            child_usage: BTreeMap::new(),
            may_have_written: false,
            warnings: Vec::new(),
            root: Frame::new(graph, TOP, None),
            counters: Counters::new(graph.nodes.len()),
            origin,
            program,
            definitions,
        }
    }

    /// Adds the format of the records that came before this generation.
    pub fn after_format(self, earlier: Format) -> Self {
        Self { format: self.format.max(earlier), ..self }
    }

    pub fn graph(&self) -> &Graph {
        &self.program.plan.0
    }

    pub fn node(&self, step: &StepId) -> &Node {
        self.inner.get(step).map_or(&self.graph().nodes[step.node], |inner| &inner.node)
    }

    pub fn shared_node(&self, step: &StepId) -> SharedNode {
        let written = || SharedNode::Written(self.program.plan.clone(), step.node);
        self.inner.get(step).map_or_else(written, |inner| SharedNode::Inner(inner.node.clone()))
    }

    pub fn path(&self, step: &StepId) -> StepPath {
        if let Some(inner) = self.inner.get(step) {
            return inner.path.clone();
        }
        StepPath { node: self.graph().nodes[step.node].name.clone(), items: step.items.clone() }
    }

    pub fn step(&self, path: &StepPath) -> Option<StepId> {
        let graph = self.graph();
        let Some(&node) = graph.by_name.get(&path.node) else { return self.inner.find(path).cloned() };
        let loops_around = graph.scopes[graph.nodes[node].scope].lineage.len();
        (path.items.len() == loops_around).then(|| StepId::new(node, path.items.clone()))
    }

    /// The step that a path begins with, and the rest of the path, which leads into that step's child.
    pub fn split_path<'a>(&self, path: &'a str) -> Option<(StepId, &'a str)> {
        let mut ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]).rev();
        ends.find_map(|end| Some((self.step(&StepPath::parse(&path[..end])?)?, path[end..].trim_start_matches('/'))))
    }

    /// Whether the journal holds nothing but the execution's creation.
    pub fn is_unstarted(&self) -> bool {
        self.length == 2
    }

    /// Whether no step is left to run.
    pub fn is_complete(&self) -> bool {
        match self.conclusion {
            Some(_) => self.activity.is_empty() && self.due.is_empty(),
            None => self.root.unsettled == 0 || self.undos.have_failed_again(),
        }
    }

    /// The step to decide on next.
    pub fn next_due(&self) -> Option<&StepId> {
        let may_start = |step: &&StepId| !self.undos.are_repeated || self.owed(step).is_some();
        self.is_admitted.then(|| self.due.iter().find(may_start))?
    }

    pub fn awaits_admission(&self) -> bool {
        !self.is_admitted && self.conclusion.is_none() && self.ended.is_none()
    }

    /// When the workflow's `timeout` passes, while that can still stop it.
    pub fn deadline(&self) -> Option<Millis> {
        let timeout = self
            .graph()
            .timeout
            .filter(|_| self.conclusion.is_none() && self.ended.is_none() && !self.is_complete())?;
        Some(time::after(self.program.defined.retried_at.unwrap_or(self.origin.clock), timeout))
    }

    pub fn status(&self) -> Status {
        match &self.ended {
            Some((ending, _)) => ending.status,
            None if self.activity.is_all_paused() && self.next_due().is_none() => Status::Paused,
            None => Status::Running,
        }
    }

    /// When there is next work to do without a message. `next_look` is when to look at a limit that it waits for.
    pub fn wake_at(&self, next_look: Millis) -> Option<Millis> {
        let has_calls = self.activity.has_calls() || !self.activity.unannounced().is_empty();
        if self.ended.is_none() && (self.next_due().is_some() || has_calls || self.is_complete()) {
            return Some(0);
        }
        let is_queued = self.awaits_admission() || self.activity.queues().next().is_some();
        [self.activity.next_timer().map(|(at, _)| at), self.deadline(), is_queued.then_some(next_look)]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn progress(&self) -> Progress {
        self.counters.progress(self.status(), self.activity.busy_outside_loops())
    }

    /// About what it takes in memory, apart from its program.
    pub fn held_bytes(&self) -> usize {
        let history = self.closed.len() * size_of::<ClosedPause>() + self.children.len() * size_of::<Child>();
        // The input node's output counts once it has finished, and is the same text as the input.
        self.frame_bytes.max(self.origin.input.text().len())
            + self.activity.bytes()
            + self.undos.bytes
            + self.inner.bytes
            + self.taken.held_bytes()
            + history * 2
    }

    /// What the items that a loop opens at once would add to that.
    pub fn bytes_to_open(&self, edge: EdgeId, count: usize) -> usize {
        count.min(self.graph().loop_policy(edge).concurrency)
            * Frame::empty_bytes(self.graph(), self.graph().body(edge))
    }

    /// The unhandled failure outside loops that comes first in `flow`.
    pub fn error(&self) -> Option<String> {
        let FrameError { node, message, cause } = self.root.error.as_ref()?;
        let Some((step, error)) = cause else {
            let name = &self.graph().nodes[*node].name;
            // The error of a function may name its inner step already.
            return Some(if message.starts_with(&format!("`{name}/")) {
                message.clone()
            } else {
                format!("`{name}` failed: {message}")
            });
        };
        // What a `FOREACH` says before it quotes the item.
        let of_loop = message.split_once("; item ").filter(|(reason, _)| !reason.starts_with("round "));
        let of_loop = of_loop.map(|(reason, _)| format!(" ({reason})")).unwrap_or_default();
        Some(format!("`{}` failed: {error}{of_loop}", self.path(step)))
    }

    /// How many of its children succeeded with failed items.
    pub fn incomplete_children(&self) -> u64 {
        self.warnings.iter().filter(|warning| warning.code == Warning::CHILD_FAILED_ITEMS).count() as u64
    }

    /// What the execution reports, were it to end now with this status.
    pub fn ending(&self, status: Status, error: Option<String>) -> Ending {
        let failures = if self.has_failures { self.root.failures_so_far() } else { Default::default() };
        Ending {
            status,
            error,
            failure_count: failures.count,
            failures: failures.listed(|step| self.path(step)),
            warnings: self.warnings.clone(),
            undone: self.undos.done.clone(),
            undone_count: self.undos.done_count,
            usage: self.child_usage.values().fold(self.usage, |sum, usage| sum + *usage),
            earlier_usage: self.program.defined.usage,
            may_have_written: self.may_have_written,
            ..Ending::default()
        }
    }
}
