//! Reads `flow` into nodes and edges, and puts them in order.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use serde_json::Value;

use super::relation;
use crate::base::{json, limits, text};
use crate::plan::{Action, Edge, Graph, Node, NodeId, Relation};
use crate::yaml::{Findings, Place};

const LINE_FIX: &str = r#"write one edge a line, like "fetch >> ON_SUCCESS >> save""#;

/// Gives the nodes with each after its predecessors, unless there are too many.
pub(super) fn read(flow: &[Value], graph: &mut Graph, findings: &mut Findings) -> Option<Vec<NodeId>> {
    let mut edges = Vec::with_capacity(flow.len());
    for (line, text) in flow.iter().enumerate() {
        edges.extend(read_line(line, text, graph, findings));
        if graph.nodes.len() > limits::NODES {
            let message = format!("the workflow has more than the limit of {} nodes", limits::NODES);
            findings.error(
                "limit_exceeded",
                place_of_line(line),
                message,
                "use a loop, or split it into child workflows",
            );
            return None;
        }
    }
    let order = toposort(&topology(graph, &edges), None).or_else(|_| {
        break_cycles(graph, &mut edges, findings);
        toposort(&topology(graph, &edges), None)
    });
    // Neither an undo nor a tool sees the loops of its source.
    edges.sort_by_key(|edge| (!matches!(edge.relation, Relation::Undo), edge.relation.tool().is_none()));
    for mut edge in edges {
        if let Relation::Undo = edge.relation {
            (graph.nodes[edge.source].undo, graph.nodes[edge.target].undoes) = (Some(edge.target), Some(edge.source));
        }
        edge.position = graph.nodes[edge.source].outgoing.len();
        edge.loops_before = graph.loop_count(edge.source);
        graph.nodes[edge.source].outgoing.push(graph.edges.len());
        graph.nodes[edge.target].incoming.push(graph.edges.len());
        graph.edges.push(edge);
    }
    Some(order.ok()?.into_iter().map(NodeIndex::index).collect())
}

pub(super) fn place_of_line(line: usize) -> Place {
    Place::top("flow").join(line)
}

/// Where `flow` first names a node.
pub(crate) fn place_of_node(graph: &Graph, node: NodeId) -> Place {
    let node = &graph.nodes[node];
    let first_edge = node.incoming.first().into_iter().chain(node.outgoing.first()).min();
    first_edge.map_or(Place::top("flow"), |&edge| place_of_line(graph.edges[edge].line)).word(&node.name)
}

fn read_line(line: usize, value: &Value, graph: &mut Graph, findings: &mut Findings) -> Option<Edge> {
    let Some(text) = value.as_str() else {
        let message = format!("a line of `flow` must be text, and this one is {}", json::kind(value));
        findings.error("invalid_edge", place_of_line(line), message, format!("{LINE_FIX}, in quotes"));
        return None;
    };
    let parts = split(text);
    let &[source, written, target] = parts.as_slice() else {
        let message = format!("`{}` has {} parts, and an edge has 3", text::cut(text, 120), parts.len());
        findings.error("invalid_edge", place_of_line(line).word(text), message, LINE_FIX);
        return None;
    };
    let [source, target] = [source, target].map(|name| node_named(name, line, graph, findings));
    let relation = relation::parse(written).unwrap_or_else(|refusal| {
        findings.error(refusal.code, place_of_line(line).word(written), refusal.message, refusal.fix);
        *refusal.stand_in
    });
    Some(Edge { source, target, relation, written: written.into(), line, position: 0, loops_before: 0 })
}

/// Splits at each `>>` that is not inside a relation's brackets.
fn split(text: &str) -> Vec<&str> {
    let inside = text.find(['(', '（']).unwrap_or(0)..text.rfind([')', '）']).unwrap_or(0);
    let has_quotes_inside = text.get(inside.clone()).is_some_and(|inside| inside.contains(['"', '\'']));
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, _) in text.match_indices(">>") {
        if !(has_quotes_inside && inside.contains(&at)) {
            parts.push(text[start..at].trim());
            start = at + 2;
        }
    }
    parts.push(text[start..].trim());
    parts
}

fn node_named(name: &str, line: usize, graph: &mut Graph, findings: &mut Findings) -> NodeId {
    if let Some(&known) = graph.by_name.get(name) {
        return known;
    }
    if !text::is_name(&name.replace(' ', "")) {
        let message = format!("`{name}` cannot be a node's name");
        let fix = "use only letters, digits, `_`, `-` and inner spaces; a URL goes under `component` in `config`";
        findings.error("invalid_name", place_of_line(line).word(name), message, fix);
    }
    let name = Arc::<str>::from(name);
    graph.by_name.insert(name.clone(), graph.nodes.len());
    graph.nodes.push(Node::new(name, Action::Unknown));
    graph.nodes.len() - 1
}

fn topology(graph: &Graph, edges: &[Edge]) -> DiGraph<(), ()> {
    let mut topology = DiGraph::with_capacity(graph.nodes.len(), edges.len());
    graph.nodes.iter().for_each(|_| _ = topology.add_node(()));
    topology.extend_with_edges(edges.iter().map(|edge| (NodeIndex::new(edge.source), NodeIndex::new(edge.target))));
    topology
}

/// Names one cycle of each knot, then drops the knot's edges that lead back to an earlier node.
fn break_cycles(graph: &Graph, edges: &mut Vec<Edge>, findings: &mut Findings) {
    let mut knot_of = vec![0; graph.nodes.len()];
    for (knot, members) in kosaraju_scc(&topology(graph, edges)).into_iter().enumerate() {
        members.into_iter().for_each(|member| knot_of[member.index()] = knot);
    }
    let in_knot = |edge: &Edge| knot_of[edge.source] == knot_of[edge.target];
    let onward: HashMap<NodeId, &Edge> =
        edges.iter().filter(|edge| in_knot(edge)).map(|edge| (edge.source, edge)).collect();
    let mut named = HashSet::new();
    for start in edges.iter().filter(|edge| in_knot(edge) && named.insert(knot_of[edge.source])) {
        // Every node of a knot has an edge that stays in it, so following those comes round.
        let mut seen = HashSet::new();
        let walk = std::iter::successors(Some(start), |edge| onward.get(&edge.target).copied());
        let walk: Vec<_> = walk.take_while(|edge| seen.insert(edge.source)).collect();
        let Some(closing) = walk.last() else { continue };
        let cycle = walk.iter().skip_while(|edge| edge.source != closing.target).map(|edge| edge.source);
        let names: Vec<_> = cycle.chain([closing.target]).map(|node| &*graph.nodes[node].name).collect();
        findings.error(
            "cycle",
            place_of_line(closing.line).word(&closing.written),
            format!("the flow has a cycle: {}", names.join(" >> ")),
            "remove this edge; to repeat steps, use `REPEAT x UNTIL(condition)` or `policy.retry`",
        );
    }
    edges.retain(|edge| !in_knot(edge) || edge.source < edge.target);
}
