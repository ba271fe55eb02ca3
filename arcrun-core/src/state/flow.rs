//! How results spread: along edges to the next nodes, into loop items, and back out of them.

use std::collections::VecDeque;

use super::frame::{Due, Frame, FrameError, Loop, StepOutput};
use super::{PassedOver, State, StepId};
use crate::base::json::Json;
use crate::component::failure;
use crate::expr::Absent;
use crate::journal::{EdgeState, EdgeStates};
use crate::plan::{EdgeId, Graph, NodeId, Relation};

/// A failure is handled exactly when some edge after it is taken.
fn unhandled<'a>(error: Option<&'a str>, edges: &[EdgeState]) -> Option<&'a str> {
    error.filter(|_| !edges.contains(&EdgeState::Taken))
}

impl State {
    pub(super) fn finish(
        &mut self,
        step: &StepId,
        output: StepOutput,
        error: Option<&str>,
        detail: Option<&str>,
        edges: &[EdgeState],
    ) -> Option<()> {
        let graph = &self.program.plan.0;
        let frame = self.root.find_mut(graph, step)?;
        self.frame_bytes += output.json.text().len();
        let ended = frame.slot_mut(graph, step.node).conversation.take();
        self.frame_bytes -= ended.map_or(0, |conversation| conversation.bytes);
        // A step that is failed at its breakpoint finishes twice.
        let again = frame.slot_mut(graph, step.node).output.replace(output).is_some();
        let error = unhandled(error, edges);
        if let Some(error) = error {
            frame.fail(step.node, error, None);
            frame.failures.add(step.clone(), error, detail);
            self.has_failures = true;
        }
        if step.items.is_empty() {
            self.counters.node_finished(error.is_some(), again);
        }
        Some(())
    }

    /// Settles a step's next edges, and those of every node that is thereby skipped or blocked.
    pub(super) fn settle(&mut self, step: &StepId, edge_states: &[EdgeState], passed: &mut PassedOver) -> Option<()> {
        let graph = &*self.program.plan.0;
        let frame = self.root.find_mut(graph, step)?;
        let sibling = |node| StepId::new(node, step.items.clone());
        let mut pass_over = |node: NodeId, nodes_counted: usize, edge_state| {
            // An undo has a row only if it runs.
            passed.extend(graph.nodes[node].undoes.is_none().then(|| (sibling(node), edge_state)));
            if step.items.is_empty() && edge_state == EdgeState::Skipped {
                self.counters.skipped += nodes_counted;
            }
        };
        let mut tool_nodes = 0;
        let (mut first, mut unsettled) = (Some((step.node, EdgeStates::from_slice(edge_states))), VecDeque::new());
        while let Some((node, edge_states)) = first.take().or_else(|| unsettled.pop_front()) {
            let slot = frame.slot_mut(graph, node);
            let edges =
                graph.nodes[node].outgoing.get(slot.edge_states.len()..slot.edge_states.len() + edge_states.len())?;
            slot.edge_states.extend_from_slice(&edge_states);
            // Edges settle up to the first loop that runs, or else to the last.
            let runs = |(&edge, edge_state): (&EdgeId, &EdgeState)| {
                graph.edges[edge].relation.is_loop() && *edge_state == EdgeState::Taken
            };
            let running = edges.iter().zip(&edge_states).position(runs);
            if !running.map_or(slot.edge_states.len() == graph.nodes[node].outgoing.len(), |at| at + 1 == edges.len()) {
                return None;
            }
            for (&edge, &edge_state) in edges.iter().zip(&edge_states) {
                let target = graph.edges[edge].target;
                if graph.edges[edge].relation.tool().is_some() {
                    tool_nodes += graph.scopes[graph.body(edge)].size;
                } else if !graph.edges[edge].relation.is_loop() {
                    match arrive(frame.slot_mut(graph, target), edge, edge_state) {
                        Some(EdgeState::Taken) => _ = self.due.insert(sibling(target)),
                        Some(edge_state) => {
                            pass_over(target, 1, edge_state);
                            unsettled.push_back((
                                target,
                                EdgeStates::from_elem(edge_state, graph.nodes[target].outgoing.len()),
                            ));
                        }
                        None => {}
                    }
                } else if edge_state != EdgeState::Taken {
                    let body = &graph.scopes[graph.body(edge)];
                    for &inner in &body.nodes {
                        pass_over(inner, if inner == target { body.size } else { 0 }, edge_state);
                    }
                }
            }
            if running.is_some() {
                self.due.insert(sibling(node));
            } else {
                frame.unsettled = frame.unsettled.checked_sub(1)?;
            }
        }
        self.counters.skipped += if step.items.is_empty() { tool_nodes } else { 0 };
        if frame.unsettled == 0 && !step.items.is_empty() { self.close_item(step) } else { Some(()) }
    }

    pub(super) fn begin_loop(
        &mut self,
        source: &StepId,
        list: Option<Vec<String>>,
        count: u32,
        is_guess: bool,
    ) -> Option<()> {
        let graph = &self.program.plan.0;
        let slot = self.root.find_mut(graph, source)?.slot_mut(graph, source.node);
        let Due::BeginLoop(edge) = slot.due(graph, source.node) else { return None };
        slot.loops.push_mut(Loop::new(graph, edge, list, count)).results.is_guess = is_guess;
        self.counters.items.total += u64::from(count);
        if source.items.is_empty() {
            self.counters.in_loops += graph.scopes[graph.body(edge)].size;
        }
        self.open_items(source)
    }

    pub(super) fn repeat(&mut self, source: &StepId) -> Option<()> {
        let graph = &self.program.plan.0;
        let repeats = |running: &&mut Loop| matches!(graph.edges[running.edge].relation, Relation::Repeat { .. });
        running_loop(&mut self.root, graph, source).filter(repeats)?.count += 1;
        self.counters.items.total += 1;
        self.open_items(source)
    }

    /// Opens as many items as the loop's policy allows. With none in flight, the loop is due to be concluded.
    fn open_items(&mut self, source: &StepId) -> Option<()> {
        let graph = &self.program.plan.0;
        let running = running_loop(&mut self.root, graph, source)?;
        while running.opened < running.count
            && running.open.len() < graph.loop_policy(running.edge).concurrency
            && !running.has_too_many_failures(graph)
        {
            let previous = running.last_yield.take().and_then(Result::ok);
            running.open.insert(running.opened, Frame::new(graph, graph.body(running.edge), previous));
            self.frame_bytes += Frame::empty_bytes(graph, graph.body(running.edge));
            self.open_nodes += graph.scopes[graph.body(running.edge)].nodes.len();
            let items = source.items.iter().copied().chain([running.opened]).collect();
            self.due.insert(StepId::new(graph.edges[running.edge].target, items));
            running.opened += 1;
        }
        if running.open.is_empty() {
            self.due.insert(source.clone());
        }
        Some(())
    }

    /// Folds the settled frame that `step` is in into its loop. One that has failed is undone first.
    pub(super) fn close_item(&mut self, step: &StepId) -> Option<()> {
        if self.has_undos() && self.undo_item(step)? {
            return Some(());
        }
        let graph = &self.program.plan.0;
        let (body, (&index, outer)) = (graph.nodes[step.node].scope, step.items.split_last()?);
        let source = StepId::new(graph.loop_source(body)?, outer.into());
        if let Some(edge) = graph.tool_edge(body) {
            return self.close_tool_call(&source, (edge, index));
        }
        let running = running_loop(&mut self.root, graph, &source)?;
        let frame = running.open.remove(&index)?;
        let share_before = share(graph, running);
        let yielded = || match &frame.error {
            Some(error) => Ok(failure(&error.message)),
            None => frame.yielded(graph, body),
        };
        let freed = Frame::empty_bytes(graph, body) + frame.value_bytes() + running.results.held_bytes();
        running.results.add(index, &graph.scopes[body].read, yielded);
        self.frame_bytes = (self.frame_bytes + running.results.held_bytes()).saturating_sub(freed);
        self.open_nodes -= frame.slots.len();
        if matches!(graph.edges[running.edge].relation, Relation::Repeat { .. }) {
            let last = running.last_yield.insert(yielded());
            let is_unknown = last.as_ref().map_or_else(|absent| matches!(absent, Absent::Unknown), Json::is_unknown);
            running.results.is_guess = is_unknown && !self.is_partial;
        }
        running.failures.absorb(frame.failures);
        if let Some(FrameError { node, message, cause }) = frame.error {
            running.failed += 1;
            if running.first_error.as_ref().is_none_or(|(first, _)| index < *first) {
                running.first_cause = cause.or_else(|| Some((StepId::new(node, step.items.clone()), message.clone())));
                running.first_error = Some((index, message));
            }
            self.counters.items.failed += 1;
        } else {
            self.counters.items.done += 1;
        }
        if outer.is_empty() {
            self.counters.loop_shares += share(graph, running) - share_before;
        }
        if !frame.undos.is_empty() {
            self.root.find_mut(graph, &source)?.undos.extend(frame.undos);
        }
        self.open_items(&source)
    }

    pub(super) fn end_loop(&mut self, source: &StepId, error: Option<&str>, edges: &[EdgeState]) -> Option<()> {
        let graph = &self.program.plan.0;
        let frame = self.root.find_mut(graph, source)?;
        let ended = frame.slot_mut(graph, source.node).loops.last_mut().filter(|found| !found.has_ended)?;
        (ended.has_ended, ended.error, ended.last_yield) = (true, error.map(Into::into), None);
        let (failures, has_failed_items) = (std::mem::take(&mut ended.failures), ended.failed > 0);
        // A loop can also fail for a reason of its own, such as a condition that cannot read its results.
        let is_by_item = ended.failed == ended.count
            || ended.has_too_many_failures(graph)
            || matches!(graph.edges[ended.edge].relation, Relation::Repeat { .. });
        let (cause, unhandled) = (ended.first_cause.take().filter(|_| is_by_item), unhandled(error, edges));
        if source.items.is_empty() {
            let size = graph.scopes[graph.body(ended.edge)].size;
            self.counters.loop_ended(size, share(graph, ended), ended.count, unhandled.is_some());
        }
        if unhandled == error {
            frame.failures.absorb(failures);
        }
        if let Some(error) = unhandled {
            frame.fail(source.node, error, cause);
            self.has_failures = true;
            if !has_failed_items {
                frame.failures.add(source.clone(), error, None);
            }
        }
        Some(())
    }
}

/// Settles one edge into a node. After the last, gives what becomes of the node.
fn arrive(slot: &mut super::frame::Slot, edge: EdgeId, edge_state: EdgeState) -> Option<EdgeState> {
    match edge_state {
        EdgeState::Taken => slot.via = slot.via.max(Some(edge)),
        EdgeState::Broken => slot.is_blocked = true,
        EdgeState::Skipped => {}
    }
    slot.unsettled_incoming = slot.unsettled_incoming.checked_sub(1)?;
    (slot.unsettled_incoming == 0).then_some(match slot.via {
        _ if slot.is_blocked => EdgeState::Broken,
        Some(_) => EdgeState::Taken,
        None => EdgeState::Skipped,
    })
}

fn running_loop<'a>(root: &'a mut Frame, graph: &Graph, source: &StepId) -> Option<&'a mut Loop> {
    root.find_mut(graph, source)?.slot_mut(graph, source.node).loops.last_mut()
}

/// How much of its body a loop has done, for progress. A `REPEAT` is taken to have one round left.
fn share(graph: &Graph, running: &Loop) -> u64 {
    let settled = running.results.length();
    let repeats = matches!(graph.edges[running.edge].relation, Relation::Repeat { .. });
    super::counters::share(
        graph.scopes[graph.body(running.edge)].size,
        settled,
        if repeats { settled + 1 } else { running.count },
    )
}
