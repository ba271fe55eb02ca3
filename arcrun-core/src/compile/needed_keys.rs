//! Finds the keys of each node's output that the workflow cannot do without.
//!
//! A missing key reads as false in a condition, and is left out as a parameter. So a component that cannot give one of
//! these keys must fail, or a loop would end early under success.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::expr::{Placeholder, Shape};
use crate::plan::{Action, EdgeId, Graph, Node, NodeId, Relation, Root};
use crate::yaml::Place;

/// Reads through other nodes are followed over at most this many nodes, since their ways can multiply.
const MOST_FOLLOWED: usize = 100_000;

struct Needs<'a> {
    graph: &'a Graph,
    found: Vec<(NodeId, String)>,
    followed: usize,
}

pub(super) fn mark(graph: &mut Graph) {
    let mut needs = Needs { graph, found: Vec::new(), followed: 0 };
    needs.of_templates();
    needs.of_edges();
    graph.nodes.iter().for_each(|node| needs.of_own_conditions(node));
    for (node, key) in needs.found {
        Arc::make_mut(&mut graph.nodes[node].needed_keys).insert(key);
    }
}

impl Needs<'_> {
    fn of_templates(&mut self) {
        for templated in self.graph.nodes.iter().flat_map(|node| node.templates()).chain(&self.graph.output) {
            templated.shape.each_placeholder(&Place::default(), &mut |placeholder, _| {
                self.in_placeholder(&templated.roots, placeholder, &[]);
            });
        }
    }

    fn of_edges(&mut self) {
        let graph = self.graph;
        for (id, edge) in graph.edges.iter().enumerate() {
            let (condition, tested) = match &edge.relation {
                Relation::If(condition) => (condition, vec![edge.source]),
                Relation::Repeat { until, .. } => (until, graph.last_nodes(graph.body(id))),
                Relation::ForEach { list: Some(path), .. } => {
                    self.in_root(graph.scopes[graph.body(id)].list_roots.get(path.root()), path.rest());
                    continue;
                }
                _ => continue,
            };
            condition.sure_paths().into_iter().for_each(|path| self.in_outputs(&tested, path.keys()));
        }
    }

    /// A condition among a node's parameters tests another of them, or each item of that.
    fn of_own_conditions(&mut self, node: &Node) {
        let shape = &node.parameters.shape;
        for (_, condition) in node.conditions() {
            for (path, parameter) in
                condition.sure_paths().iter().flat_map(|path| shape.keys().map(move |key| (path, key)))
            {
                for start in [&[parameter.into()][..], &[parameter.into(), "0".into()]] {
                    self.in_parameters(node, &[start, path.keys()].concat());
                }
            }
        }
    }

    fn in_parameters(&mut self, node: &Node, keys: &[String]) {
        let template_at = |depth| match node.parameters.shape.at(&keys[..depth])? {
            Shape::Text(template) => Some((template, &keys[depth..])),
            _ => None,
        };
        if let Some((template, rest)) = (1..keys.len()).find_map(template_at) {
            template
                .placeholders()
                .for_each(|placeholder| self.in_placeholder(&node.parameters.roots, placeholder, rest));
        }
    }

    /// `further` is what is read in the placeholder's value.
    fn in_placeholder(&mut self, roots: &BTreeMap<String, Root>, placeholder: &Placeholder, further: &[String]) {
        if let Some(path) = placeholder.path().filter(|_| !placeholder.has_default()) {
            self.in_root(roots.get(path.root()), &[path.rest(), further].concat());
        }
    }

    fn in_root(&mut self, root: Option<&Root>, keys: &[String]) {
        let graph = self.graph;
        let is_repeat = |edge: EdgeId| matches!(graph.edges[edge].relation, Relation::Repeat { .. });
        match (root, keys) {
            (Some(Root::Node(stage) | Root::Input(Some(stage))), _) => self.in_outputs(&[stage.node], keys),
            (Some(&Root::Item(body)), [first, keys @ ..])
                if first == "previous" && graph.scopes[body].edge.is_some_and(is_repeat) =>
            {
                self.in_outputs(&graph.last_nodes(body), keys)
            }
            _ => {}
        }
    }

    /// Follows the keys back to the nodes that give them: into a loop's results, and through a node that only passes an output on.
    fn in_outputs(&mut self, nodes: &[NodeId], keys: &[String]) {
        let (graph, mut unread) = (self.graph, Vec::from_iter(nodes.iter().map(|&node| (node, keys))));
        while let Some((id, keys)) = unread.pop() {
            let (node, keys) = (&graph.nodes[id], &keys[usize::from(keys.first().is_some_and(|key| key == "data"))..]);
            let may_follow = self.followed < MOST_FOLLOWED;
            match keys {
                [] => {}
                [first, _index, rest @ ..] if may_follow && first == "results" && graph.loop_count(id) > 0 => {
                    for body in graph.loop_edges(id).map(|edge| graph.body(edge)) {
                        self.followed += graph.scopes[body].nodes.len();
                        unread.extend(graph.last_nodes(body).into_iter().map(|last| (last, rest)));
                    }
                }
                _ if may_follow && matches!(node.action, Action::PassOn) => {
                    self.followed += node.incoming.len();
                    unread.extend(node.incoming.iter().map(|&edge| (graph.edges[edge].source, keys)));
                }
                [key, ..] => self.found.push((id, key.clone())),
            }
        }
    }
}
