//! The tree of work in progress: a frame for the top level, and one for each loop item in flight.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::conversation::Conversation;
use super::failures::Failures;
use super::item_marks::ItemMarks;
use super::results::Results;
use super::undo::Owed;
use super::{StageOutput, StepId};
use crate::base::json::Json;
use crate::expr::Absent;
use crate::journal::{EdgeState, EdgeStates, Seq};
use crate::plan::{EdgeId, Graph, NodeId, ScopeId, Stage};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Frame {
    pub slots: Vec<Slot>,
    /// How many of its nodes still have edges to settle.
    pub unsettled: usize,
    /// In a `REPEAT`, the yield of the round before.
    pub previous: Option<Json>,
    /// Its unhandled failure that comes first in `flow`, so that timing cannot change which is reported.
    pub error: Option<FrameError>,
    pub failures: Failures,
    /// The undos of its steps, and of the items in it that have succeeded. A workflow that has any gets no snapshots.
    #[serde(skip)]
    pub undos: BTreeMap<Seq, Owed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FrameError {
    pub node: NodeId,
    pub message: String,
    /// If it is the node's loop that failed: the step in there that failed, with its error.
    pub cause: Option<(StepId, String)>,
}

/// One node within one frame.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Slot {
    pub unsettled_incoming: usize,
    /// The last-declared edge that was taken to it.
    pub via: Option<EdgeId>,
    pub is_blocked: bool,
    pub output: Option<StepOutput>,
    /// Of its outgoing edges, as far as they have settled.
    pub edge_states: EdgeStates,
    pub loops: Vec<Loop>,
    /// Until its step finishes. A workflow that has any gets no snapshots.
    #[serde(skip)]
    pub conversation: Option<Box<Conversation>>,
}

#[derive(Clone)]
pub(super) struct StepOutput {
    pub json: Json,
    /// The record that finished the step.
    pub seq: Seq,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Loop {
    pub edge: EdgeId,
    /// The keys of the list in the source's output, unless the edge names it.
    pub(super) list: Option<Vec<String>>,
    /// How many items there are; in a `REPEAT`, how many rounds so far.
    pub count: u32,
    pub failed: u32,
    /// In a `REPEAT`, the last round's yield.
    pub last_yield: Option<Result<Json, Absent>>,
    /// The error of the failed item with the lowest index.
    pub first_error: Option<(u32, String)>,
    /// The step that failed that item, with its error.
    pub(super) first_cause: Option<(StepId, String)>,
    #[serde(skip)]
    pub(super) marks: OnceLock<Option<Arc<ItemMarks>>>,
    pub(super) opened: u32,
    pub(super) open: BTreeMap<u32, Frame>,
    pub(super) failures: Failures,
    pub(super) results: Results,
    pub(super) has_ended: bool,
    pub(super) error: Option<String>,
}

/// The decision that a due step waits for.
pub(crate) enum Due<'a> {
    Start,
    BeginLoop(EdgeId),
    /// No item of the loop is in flight, and none opens by itself.
    ConcludeLoop(&'a Loop),
}

impl Frame {
    pub fn new(graph: &Graph, scope: ScopeId, previous: Option<Json>) -> Self {
        let nodes = &graph.scopes[scope].nodes;
        let slot = |&node: &NodeId| Slot { unsettled_incoming: graph.nodes[node].incoming.len(), ..Slot::default() };
        let slots = nodes.iter().map(slot).collect();
        Self {
            slots,
            unsettled: nodes.len(),
            previous,
            error: None,
            failures: Failures::default(),
            undos: BTreeMap::new(),
        }
    }

    /// What a new frame of a scope takes in memory.
    pub fn empty_bytes(graph: &Graph, scope: ScopeId) -> usize {
        size_of::<Self>() + graph.scopes[scope].nodes.len() * size_of::<Slot>()
    }

    /// Of its outputs and of its loops' results.
    pub fn value_bytes(&self) -> usize {
        let outputs = self.slots.iter().filter_map(|slot| slot.output.as_ref()).map(|output| output.json.text().len());
        outputs.chain(self.slots.iter().flat_map(|slot| &slot.loops).map(|found| found.results.held_bytes())).sum()
    }

    pub fn slot(&self, graph: &Graph, node: NodeId) -> &Slot {
        &self.slots[graph.nodes[node].slot]
    }

    pub fn slot_mut(&mut self, graph: &Graph, node: NodeId) -> &mut Slot {
        &mut self.slots[graph.nodes[node].slot]
    }

    /// From the top level: the frame that a step is in.
    pub fn find_mut(&mut self, graph: &Graph, step: &StepId) -> Option<&mut Self> {
        let bodies = &graph.scopes[graph.nodes[step.node].scope].lineage;
        bodies.iter().zip(&step.items).try_fold(self, |frame, (&body, item)| {
            let slot = frame.slot_mut(graph, graph.loop_source(body)?);
            match graph.tool_edge(body) {
                Some(edge) => slot.conversation.as_mut()?.open.get_mut(&(edge, *item)),
                None => slot.loops.last_mut()?.open.get_mut(item),
            }
        })
    }

    /// The frame of an item or a tool call that is in flight.
    pub fn item(&self, graph: &Graph, body: ScopeId, index: u32) -> Option<&Self> {
        let slot = self.slot(graph, graph.loop_source(body)?);
        match graph.tool_edge(body) {
            Some(edge) => slot.conversation.as_ref()?.open.get(&(edge, index)),
            None => slot.loops.last()?.open.get(&index),
        }
    }

    /// The loop of this frame that is running `body`.
    pub fn loop_of(&self, graph: &Graph, body: ScopeId) -> Option<&Loop> {
        self.slot(graph, graph.loop_source(body)?).loops.last().filter(|_| graph.tool_edge(body).is_none())
    }

    pub fn fail(&mut self, node: NodeId, error: &str, cause: Option<(StepId, String)>) {
        if self.error.as_ref().is_none_or(|first| node < first.node) {
            self.error = Some(FrameError { node, message: error.into(), cause });
        }
    }

    /// Its failures, with those of the loops that have not ended.
    pub fn failures_so_far(&self) -> Failures {
        let mut failures = self.failures.clone();
        for running in self.slots.iter().flat_map(|slot| &slot.loops).filter(|found| !found.has_ended) {
            failures.absorb(running.failures.clone());
            running.open.values().for_each(|frame| failures.absorb(frame.failures_so_far()));
        }
        failures
    }

    /// Its undos, with those of the items in flight.
    pub fn all_undos(&self) -> Vec<&Owed> {
        let mut undos = Vec::from_iter(self.undos.values());
        for Slot { loops, conversation, .. } in &self.slots {
            let calls = conversation.iter().flat_map(|conversation| conversation.open.values());
            undos.extend(loops.iter().flat_map(|found| found.open.values()).chain(calls).flat_map(Self::all_undos));
        }
        undos
    }

    /// Takes the same out.
    pub fn take_undos(&mut self) -> BTreeMap<Seq, Owed> {
        let mut undos = std::mem::take(&mut self.undos);
        for Slot { loops, conversation, .. } in &mut self.slots {
            let calls = conversation.iter_mut().flat_map(|conversation| conversation.open.values_mut());
            undos.extend(
                loops.iter_mut().flat_map(|found| found.open.values_mut()).chain(calls).flat_map(Self::take_undos),
            );
        }
        undos
    }

    /// `None` if the node did not run.
    pub fn stage(&self, graph: &Graph, stage: Stage) -> Option<StageOutput<'_>> {
        let slot = self.slot(graph, stage.node);
        let ended =
            slot.loops.iter().rfind(|found| found.has_ended && graph.edges[found.edge].loops_before < stage.loops);
        let output = &slot.output.as_ref()?.json;
        Some(
            ended.map_or(StageOutput::plain(output), |ended| StageOutput::after(output, ended, ended.error.as_deref())),
        )
    }

    /// What a whole scope yields, once it has settled without a failure.
    pub fn yielded(&self, graph: &Graph, scope: ScopeId) -> Result<Json, Absent> {
        let nothing = || Absent::Refused("no node gave an output".into());
        let mut node = graph.yielder(scope).ok_or_else(nothing)?;
        let loops = loop {
            let taken =
                self.slot(graph, node).edge_states.iter().rposition(|edge_state| *edge_state == EdgeState::Taken);
            match taken.map(|position| &graph.edges[graph.nodes[node].outgoing[position]]) {
                None => break 0,
                Some(edge) if edge.relation.is_loop() => break edge.loops_before + 1,
                Some(edge) => node = edge.target,
            }
        };
        self.stage(graph, Stage { node, loops }).ok_or_else(nothing)?.whole()
    }
}

impl Slot {
    pub fn due(&self, graph: &Graph, node: NodeId) -> Due<'_> {
        match (self.loops.last().filter(|last| !last.has_ended), self.edge_states.len().checked_sub(1)) {
            (Some(running), _) => Due::ConcludeLoop(running),
            (None, Some(position)) => Due::BeginLoop(graph.nodes[node].outgoing[position]),
            (None, None) => Due::Start,
        }
    }
}

impl Loop {
    pub(super) fn new(graph: &Graph, edge: EdgeId, list: Option<Vec<String>>, count: u32) -> Self {
        Self {
            edge,
            list,
            count,
            failed: 0,
            last_yield: None,
            first_error: None,
            first_cause: None,
            marks: OnceLock::new(),
            opened: 0,
            open: BTreeMap::new(),
            failures: Failures::default(),
            results: Results::new(graph.loop_policy(edge).collect),
            has_ended: false,
            error: None,
        }
    }

    pub fn has_too_many_failures(&self, graph: &Graph) -> bool {
        graph.loop_policy(self.edge).max_failures.is_some_and(|most| self.failed as usize > most)
    }
}
