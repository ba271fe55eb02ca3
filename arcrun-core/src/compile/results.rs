//! Finds out which results of each loop anything can read, so that a run keeps no others in memory.

use std::collections::BTreeMap;

use crate::expr::Path;
use crate::plan::{Action, EdgeId, Graph, Relation, Root, Stage};
use crate::yaml::Place;

pub(super) fn mark_what_is_read(graph: &mut Graph) {
    if graph.scopes.len() == 1 {
        return;
    }
    let mut reads: Vec<(Stage, Vec<String>)> = Vec::new();
    let mut read_path = |roots: &BTreeMap<String, Root>, path: &Path| match roots.get(path.root()) {
        Some(Root::Node(stage)) => reads.push((*stage, path.rest().to_vec())),
        Some(Root::Input(Some(stage))) if !path.rest().is_empty() => reads.push((*stage, path.rest().to_vec())),
        _ => {}
    };
    for templated in graph.nodes.iter().flat_map(|node| node.templates()).chain(&graph.output) {
        templated.shape.each_placeholder(&Place::default(), &mut |placeholder, _| {
            placeholder.paths().for_each(|path| read_path(&templated.roots, path));
        });
    }
    for (id, edge) in graph.edges.iter().enumerate() {
        if let Relation::ForEach { list: Some(path), .. } = &edge.relation {
            read_path(&graph.scopes[graph.body(id)].list_roots, path);
        }
    }
    for (id, edge) in graph.edges.iter().enumerate() {
        let stage = graph.stage_at(id);
        match &edge.relation {
            Relation::If(condition) => {
                reads.extend(condition.paths().into_iter().map(|path| (stage, path.keys().to_vec())))
            }
            Relation::ForEach { variable, list: None } if matches!(variable.as_str(), "result" | "results") => {
                reads.push((stage, Vec::new()));
            }
            _ => {}
        }
        if matches!(graph.nodes[edge.target].action, Action::PassOn) {
            reads.push((stage, Vec::new()));
        }
    }
    for (stage, keys) in reads {
        // The results are those of the last loop that ran, and a loop that fails skips those after it.
        let bodies: Vec<_> = graph.loop_edges(stage.node).take(stage.loops).map(|edge| graph.body(edge)).collect();
        for body in bodies {
            let read = &mut graph.scopes[body].read;
            match keys.as_slice() {
                [first, ..] if first != "results" => {}
                [_, index, ..] => read.items.extend(index.parse::<usize>()),
                _ => read.all = true,
            }
        }
    }
    // An outer body comes before the bodies inside it.
    for body in 0..graph.scopes.len() {
        if graph.scopes[body].edge.is_some_and(|edge| may_be_yielded(graph, edge)) {
            graph.scopes[body].read.all = true;
        }
    }
}

/// Whether the loop's results can become the yield of the scope around it, and that yield is read.
fn may_be_yielded(graph: &Graph, edge: EdgeId) -> bool {
    let source = &graph.nodes[graph.edges[edge].source];
    let around = &graph.scopes[source.scope];
    let is_read = match around.edge {
        None => graph.output.is_none(),
        Some(outer) if matches!(graph.edges[outer].relation, Relation::Repeat { .. } | Relation::Tool { .. }) => true,
        Some(outer) => graph.loop_policy(outer).collect && (around.read.all || !around.read.items.is_empty()),
    };
    let may_stay_untaken = |&later: &EdgeId| {
        matches!(graph.edges[later].relation, Relation::OnFail | Relation::Branch(_) | Relation::If(_))
    };
    is_read && source.outgoing[graph.edges[edge].position + 1..].iter().all(may_stay_untaken)
}
