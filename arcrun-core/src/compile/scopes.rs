//! Finds the body of each loop.

use super::flow::place_of_line;
use crate::base::limits;
use crate::plan::{EdgeId, Graph, LoopScope, NodeId, ScopeId, TOP};
use crate::yaml::Findings;

/// Puts each node in the innermost body that it belongs to. Returns `false` if loops nest too deep to go on.
pub(super) fn assign(graph: &mut Graph, order: &[NodeId], findings: &mut Findings) -> bool {
    graph.scopes.push(LoopScope::default());
    for &node in order {
        // Of edges that disagree, the one into the deepest body is believed.
        let depth_after = |edge: EdgeId| {
            let edge = &graph.edges[edge];
            graph.scopes[graph.nodes[edge.source].scope].lineage.len() + usize::from(edge.relation.has_body())
        };
        let Some(deepest) = graph.nodes[node].incoming.iter().rev().copied().max_by_key(|&edge| depth_after(edge))
        else {
            continue;
        };
        if depth_after(deepest) > limits::LOOP_DEPTH {
            let edge = &graph.edges[deepest];
            let message = format!("loops nest deeper than the limit of {}", limits::LOOP_DEPTH);
            let place = place_of_line(edge.line).word(&edge.written);
            findings.error("limit_exceeded", place, message, "move the inner loops to a child workflow");
            return false;
        }
        let scope = enter(graph, deepest);
        graph.nodes[node].scope = scope;
        for &other in graph.nodes[node].incoming.iter().filter(|&&other| other != deepest) {
            let edge = &graph.edges[other];
            if edge.relation.has_body() || graph.nodes[edge.source].scope != scope {
                report_edge_into_body(graph, other, scope, findings);
            }
        }
    }
    for node in 0..graph.nodes.len() {
        let scope = graph.nodes[node].scope;
        graph.nodes[node].slot = graph.scopes[scope].nodes.len();
        graph.scopes[scope].nodes.push(node);
        for around in graph.scopes[scope].lineage.clone().into_iter().chain([TOP]) {
            graph.scopes[around].size += 1;
        }
    }
    true
}

/// The scope that an edge leads into: a new one for a loop edge.
fn enter(graph: &mut Graph, edge: EdgeId) -> ScopeId {
    let outer = graph.nodes[graph.edges[edge].source].scope;
    if !graph.edges[edge].relation.has_body() {
        return outer;
    }
    let body = graph.scopes.len();
    let lineage = [&graph.scopes[outer].lineage[..], &[body]].concat();
    graph.scopes.push(LoopScope { lineage, edge: Some(edge), ..LoopScope::default() });
    body
}

fn report_edge_into_body(graph: &Graph, edge: EdgeId, body: ScopeId, findings: &mut Findings) {
    let edge = &graph.edges[edge];
    let (source, target) = (&graph.nodes[edge.source].name, &graph.nodes[edge.target].name);
    let owner = loop_source(graph, body);
    findings.error(
        "edge_into_loop",
        place_of_line(edge.line).word(target),
        format!(
            "`{target}` is in the body of a loop of `{owner}`, and this edge enters it from outside, from `{source}`"
        ),
        format!(
            "to run `{target}` after the loop, reach it only by `{owner} >> ON_SUCCESS >> {target}`, \
             declared after the loop edge, and read {{{{{owner}.results}}}}"
        ),
    );
}

/// The name of the node whose loop runs `body`.
pub(super) fn loop_source(graph: &Graph, body: ScopeId) -> &str {
    graph.loop_source(body).map_or("", |source| &graph.nodes[source].name)
}
