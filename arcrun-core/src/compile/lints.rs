//! Warnings about what can never have a value, or can never be taken.

use super::Components;
use super::flow::place_of_line;
use super::references::Problem;
use crate::base::text;
use crate::component::Contract;
use crate::expr::Path;
use crate::plan::{Graph, NodeId, Relation, Stage};
use crate::yaml::Findings;

/// Why `keys`, the end of `path`, cannot be in a node's output.
pub(super) fn ruled_out(
    graph: &Graph,
    components: Components<'_>,
    stage: Stage,
    path: &Path,
    keys: &[String],
) -> Option<Problem> {
    let node = &graph.nodes[stage.node];
    let keys = match keys.split_first()? {
        (first, _) if first == "results" && stage.loops == 0 && graph.loop_count(stage.node) > 0 => {
            let message = format!("the loop of `{}` has not ended here, so `{path}` has no value yet", node.name);
            return Some(("impossible_path", message, "declare the edge that leads here after the loop edge".into()));
        }
        (first, _) if first == "success" || first == "error" || (first == "results" && stage.loops > 0) => {
            return None;
        }
        (first, rest) if first == "data" => rest,
        _ => keys,
    };
    let contract = components.contract(node.component()).filter(|_| node.binding().is_some())?;
    let mut schema = contract.output_schema();
    for key in keys {
        schema = match schema["properties"].get(key) {
            Some(property) => property,
            None if schema["type"] == "array" && (key == "length" || key.parse::<usize>().is_ok()) => &schema["items"],
            None if schema["type"] == "string" && key == "length" => return None,
            None if schema["additionalProperties"] == false
                || schema["type"].as_str().is_some_and(|kind| kind != "object") =>
            {
                let known = schema["properties"].as_object().into_iter().flat_map(|map| map.keys().map(String::as_str));
                let message = format!("`{path}` can have no value: `{}` gives no `{key}` there", contract.id());
                return Some(("impossible_path", message, text::suggest(key, known.collect::<Vec<_>>())));
            }
            None => return None,
        };
    }
    None
}

/// Whether a node's `data` is known to have a key: by its contract, or since it is a `set` that names it.
fn has_key(graph: &Graph, components: Components<'_>, node: NodeId, key: &str) -> bool {
    let node = &graph.nodes[node];
    let is_declared = |contract: &Contract| contract.output_schema()["properties"].get(key).is_some();
    key == "data"
        || node.parameters.shape.at(&["values", key]).is_some()
        || components.contract(node.component()).is_some_and(is_declared)
}

pub(super) fn warn_of_edges(graph: &Graph, components: Components<'_>, findings: &mut Findings) {
    for (id, edge) in graph.edges.iter().enumerate() {
        let (source, place) = (&graph.nodes[edge.source], |word: &str| place_of_line(edge.line).word(word));
        let follows_if = || {
            edge.position
                .checked_sub(1)
                .is_some_and(|before| matches!(graph.edges[source.outgoing[before]].relation, Relation::If(_)))
        };
        let gives_true_or_false = || {
            let keys = components.contract(source.component()).map(|contract| &contract.output_schema()["properties"]);
            keys.is_some_and(|keys| keys["result"]["type"] == "boolean" && keys.get("branch").is_some())
        };
        match &edge.relation {
            Relation::If(condition) => {
                for path in condition.sure_paths() {
                    let lint = if path.root() == &*source.name && !path.rest().is_empty() {
                        let message = format!(
                            "a condition reads the output of `{0}`, so `{path}` looks for a key `{0}` in it",
                            source.name
                        );
                        Some(("impossible_path", message, format!("write `{}`", path.rest().join("."))))
                    } else if !path.rest().is_empty()
                        && (["input", "vars"].contains(&path.root()) || graph.by_name.contains_key(path.root()))
                        && !has_key(graph, components, edge.source, path.root())
                    {
                        let message = format!(
                            "a condition reads only the output of `{}`, so `{path}` looks for a key `{}` in it",
                            source.name,
                            path.root()
                        );
                        Some((
                            "impossible_path",
                            message,
                            "gather the values in a `set` node, and put the condition on its edge".into(),
                        ))
                    } else {
                        ruled_out(graph, components, graph.stage_at(id), path, path.keys())
                    };
                    lint.into_iter().for_each(|(code, message, fix)| {
                        findings.warning(code, place(&path.to_string()), message, fix)
                    });
                }
            }
            Relation::Branch(branch) if branch == "false" && follows_if() && !gives_true_or_false() => {
                let message = format!(
                    "`{}` is no `else` of the `IF` before it: it follows a `result` or `branch` of false",
                    edge.written
                );
                findings.warning(
                    "else_after_if",
                    place(&edge.written),
                    message,
                    "write the opposite condition, as `IF(!(…))`",
                );
            }
            _ => {}
        }
    }
}
