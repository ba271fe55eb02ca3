//! What pushing a workflow would change.

use std::collections::HashSet;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::plan::Graph;
use crate::yaml::{self, Findings};

/// How a workflow differs from its stored version.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The workflow's name.
    pub name: String,
    /// The version that it is compared with; `None` if none is stored.
    pub stored_version: Option<u64>,
    /// Whether the text differs at all.
    pub changed: bool,
    /// The nodes that are new.
    pub nodes_added: Vec<String>,
    /// The nodes that are gone.
    pub nodes_removed: Vec<String>,
    /// The edges that are new.
    pub edges_added: Vec<String>,
    /// The edges that are gone.
    pub edges_removed: Vec<String>,
    /// The values that differ, in nodes that both have and in the top-level keys.
    pub changes: Vec<Change>,
    /// The difference in unified form.
    pub text: String,
}

/// A value that differs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its keys, such as `config.post.url`.
    pub path: String,
    /// The stored value, if there is one.
    pub before: Option<Value>,
    /// The new value, if there is one.
    pub after: Option<Value>,
}

impl Diff {
    pub(crate) fn new(stored_version: Option<u64>, old: &Graph, new: &Graph) -> Self {
        let [old_nodes, new_nodes] =
            [old, new].map(|graph| graph.nodes.iter().map(|node| node.name.to_string()).collect::<Vec<_>>());
        let [old_edges, new_edges] = [old, new].map(edge_lines);
        let (edges_added, edges_removed) = (only_in(&new_edges, &old_edges), only_in(&old_edges, &new_edges));
        let [before, after] = [(old, new), (new, old)].map(|(graph, other)| {
            let mut document = yaml::load(&graph.source, &mut Findings::default()).unwrap_or_default();
            if let Some(config) = document.get_mut("config").and_then(Value::as_object_mut) {
                config.retain(|node, _| other.by_name.contains_key(node.as_str()));
            }
            // The order of edges matters, and shows only here when none is added or removed.
            let is_reordered = edges_added.is_empty() && edges_removed.is_empty() && old_edges != new_edges;
            document.as_object_mut().filter(|_| !is_reordered).and_then(|top| top.shift_remove("flow"));
            document
        });
        let mut changes = Vec::new();
        if stored_version.is_some() {
            compare("", Some(&before), Some(&after), &mut changes);
        }
        let lines = similar::TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&old.source, &new.source);
        Self {
            name: new.name.clone(),
            stored_version,
            changed: old.source != new.source,
            nodes_added: only_in(&new_nodes, &old_nodes),
            nodes_removed: only_in(&old_nodes, &new_nodes),
            edges_added,
            edges_removed,
            changes,
            text: lines.unified_diff().header("stored", "new").to_string(),
        }
    }
}

fn edge_lines(graph: &Graph) -> Vec<String> {
    let name = |node: usize| &graph.nodes[node].name;
    graph
        .edges
        .iter()
        .map(|edge| format!("{} >> {} >> {}", name(edge.source), edge.written, name(edge.target)))
        .collect()
}

fn only_in(these: &[String], others: &[String]) -> Vec<String> {
    let others: HashSet<_> = others.iter().collect();
    these.iter().filter(|line| !others.contains(line)).cloned().collect()
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<Change>) {
    let none = Map::new();
    let keys_of = |value: Option<_>| value.map_or(Some(&none), Value::as_object);
    match keys_of(before).zip(keys_of(after)) {
        Some((before, after)) => {
            for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&path, before.get(key), after.get(key), changes);
            }
        }
        None if before == after => {}
        None => changes.push(Change { path: path.into(), before: before.cloned(), after: after.cloned() }),
    }
}
