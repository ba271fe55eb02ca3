//! Warnings about what can never have a value, or can never be taken.

use super::Components;
use super::flow::place_of_line;
use super::references::Problem;
use crate::base::text;
use crate::component::Contract;
use crate::expr::Path;
use crate::plan::{EdgeId, Graph, NodeId, Relation, Stage};
use crate::yaml::{Findings, Place};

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
        || node.parameters.shape.has(&["values", key]) != Some(false)
        || node.parameters.shape.has(&["assignments"]) == Some(true)
        || components.contract(node.component()).is_some_and(is_declared)
}

/// Whether a path starts as it would in a template of this node, which a condition cannot follow.
fn is_of_a_template(graph: &Graph, node: NodeId, path: &Path) -> bool {
    // A reply is often named like the item that it is about, so a loop's variable counts only where every key is written out.
    let is_written_out = graph.nodes[node].parameters.shape.has(&["values"]) == Some(true);
    let loops = graph.scopes[graph.nodes[node].scope].lineage.iter().filter_map(|&body| graph.scopes[body].edge);
    let variables = loops.filter(|_| is_written_out).filter_map(|edge| graph.edges[edge].relation.variable());
    let mut roots = variables.chain(["input", "vars"]);
    !path.rest().is_empty() && (graph.by_name.contains_key(path.root()) || roots.any(|root| root == path.root()))
}

/// Why a path of an edge's condition has no value in the output that it tests.
fn never_in_output(graph: &Graph, components: Components<'_>, tested: Stage, path: &Path) -> Option<Problem> {
    let (name, root) = (&graph.nodes[tested.node].name, path.root());
    let fix = match path.rest() {
        [_, ..] if root == &**name => format!("write `{}`", path.rest().join(".")),
        _ if is_of_a_template(graph, tested.node, path) && !has_key(graph, components, tested.node, root) => {
            "gather the values in a `set` node, and let the condition test that".into()
        }
        _ => return ruled_out(graph, components, tested, path, path.keys()),
    };
    let message = format!("a condition reads only the output of `{name}`, so `{path}` looks for a key `{root}` in it");
    Some(("impossible_path", message, fix))
}

/// A round may end at any of several nodes, so the path must be in none of them.
fn never_in_round(graph: &Graph, components: Components<'_>, edge: EdgeId, path: &Path) -> Option<Problem> {
    let (body, problem_of) = (graph.body(edge), |node| {
        never_in_output(graph, components, Stage { node, loops: graph.loop_count(node) }, path)
    });
    let problems: Option<Vec<_>> = graph.last_nodes(body).into_iter().map(problem_of).collect();
    let (code, message, fix) = problems?.pop()?;
    let advice = "`UNTIL` tests the last node of a round, so end the round with a `set` that gathers what it needs";
    Some((code, message, if graph.scopes[body].nodes.len() == 1 { fix } else { advice.into() }))
}

/// A condition among a node's parameters tests another of them, or each item of that.
pub(super) fn warn_of_parameters(graph: &Graph, findings: &mut Findings) {
    for (id, node) in graph.nodes.iter().enumerate() {
        let shape = &node.parameters.shape;
        for (key, condition) in node.conditions() {
            for path in condition.sure_paths().into_iter().filter(|path| is_of_a_template(graph, id, path)) {
                let root = path.root();
                // Data from a template may well have a key that is also a node's name.
                let may_have = |keys: &[&str]| shape.has(keys).unwrap_or(!["input", "vars"].contains(&root));
                if !shape.keys().any(|tested| may_have(&[tested, root]) || may_have(&[tested, "0", root])) {
                    let place = Place::top("config").join(&node.name).join(key).word(&path.to_string());
                    let message = format!(
                        "`{key}` reads only what `{}` tests, so `{path}` looks for a key `{root}` in that",
                        node.name
                    );
                    let fix = format!(
                        "pass {{{{{path}}}}} in another parameter, such as the `input` of `if_control`, or the `condition.value` of `filter`"
                    );
                    findings.warning("impossible_path", place, message, fix);
                }
            }
        }
    }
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
            Relation::If(condition) | Relation::Repeat { until: condition, .. } => {
                for path in condition.sure_paths() {
                    let problem = match edge.relation.is_loop() {
                        true => never_in_round(graph, components, id, path),
                        false => never_in_output(graph, components, graph.stage_at(id), path),
                    };
                    if let Some((code, message, fix)) = problem {
                        findings.warning(code, place(&path.to_string()), message, fix);
                    }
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
