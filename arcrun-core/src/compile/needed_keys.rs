//! Finds the keys of each node's output that the workflow cannot do without.
//!
//! A missing key reads as false in a condition, and is left out as a parameter. So a component that cannot give one of
//! these keys must fail, or a loop would end early under success.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::expr::Path;
use crate::plan::{Graph, NodeId, Relation, Root, ScopeId};
use crate::yaml::Place;

pub(super) fn mark(graph: &mut Graph) {
    for (node, key) in needed(graph) {
        Arc::make_mut(&mut graph.nodes[node].needed_keys).insert(key);
    }
}

fn needed(graph: &Graph) -> Vec<(NodeId, String)> {
    let mut needed = Vec::new();
    let mut need = |nodes: Vec<NodeId>, keys: &[String]| {
        let key = keys.get(usize::from(keys.first().is_some_and(|first| first == "data")));
        needed.extend(key.into_iter().flat_map(|key| nodes.iter().map(|&node| (node, key.clone()))));
    };
    let mut read = |roots: &BTreeMap<String, Root>, path: &Path| match (roots.get(path.root()), path.rest()) {
        (Some(Root::Node(stage)), keys) => need(vec![stage.node], keys),
        (Some(&Root::Item(body)), [first, keys @ ..]) if first == "previous" => need(last_nodes(graph, body), keys),
        _ => {}
    };
    for templated in graph.nodes.iter().flat_map(|node| node.templates()).chain(&graph.output) {
        templated.shape.each_placeholder(&Place::default(), &mut |placeholder, _| {
            placeholder
                .path()
                .filter(|_| !placeholder.has_default())
                .into_iter()
                .for_each(|path| read(&templated.roots, path));
        });
    }
    for (id, edge) in graph.edges.iter().enumerate() {
        if let Relation::ForEach { list: Some(path), .. } = &edge.relation {
            read(&graph.scopes[graph.body(id)].list_roots, path);
        }
    }
    for (id, edge) in graph.edges.iter().enumerate() {
        let (condition, tested) = match &edge.relation {
            Relation::If(condition) => (condition, vec![edge.source]),
            Relation::Repeat { until, .. } => (until, last_nodes(graph, graph.body(id))),
            _ => continue,
        };
        condition.sure_paths().into_iter().for_each(|path| need(tested.clone(), path.keys()));
    }
    needed
}

/// The nodes whose output can be the yield of a round of a `REPEAT`.
fn last_nodes(graph: &Graph, body: ScopeId) -> Vec<NodeId> {
    let scope = &graph.scopes[body];
    let is_repeat = scope.edge.is_some_and(|edge| matches!(graph.edges[edge].relation, Relation::Repeat { .. }));
    let always_leads_on = |node: NodeId| {
        let mut relations = graph.nodes[node].outgoing.iter().map(|&edge| &graph.edges[edge].relation);
        relations.any(|relation| matches!(relation, Relation::OnSuccess | Relation::Pipe))
    };
    scope.nodes.iter().copied().filter(|&node| is_repeat && !always_leads_on(node)).collect()
}
