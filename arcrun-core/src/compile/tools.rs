//! Checks that the `TOOL` edges of a node and its `tools` name the same tools.

use std::collections::HashSet;

use super::flow::place_of_line;
use crate::expr::Shape;
use crate::plan::{Action, Graph};
use crate::yaml::{Findings, Place};

const BUILT_IN_NAMES: [&str; 3] = ["input", "vars", "credential"];

pub(super) fn check(graph: &mut Graph, findings: &mut Findings) {
    for (id, node) in graph.nodes.iter().enumerate() {
        let (name, mut seen) = (&node.name, HashSet::new());
        // `None` if a template gives them.
        let described: Option<Vec<&str>> = match node.parameters.shape.at(&["tools"]) {
            Some(Shape::Text(_)) => None,
            Some(Shape::Literal(tools)) => {
                Some(tools.as_object().into_iter().flat_map(|tools| tools.keys().map(String::as_str)).collect())
            }
            tools => Some(tools.into_iter().flat_map(Shape::keys).collect()),
        };
        for (edge, tool) in graph.tools(id) {
            let (message, fix) = match () {
                () if matches!(node.action, Action::Unknown) => continue,
                () if !node.takes_turns() => (
                    format!("`{name}` is no `agent`, so it has no tools"),
                    "give it `component: agent`, or use another relation".into(),
                ),
                () if BUILT_IN_NAMES.contains(&tool) && seen.insert(tool) => (
                    format!("the arguments of a tool named `{tool}` would hide the built-in `{tool}`"),
                    "rename the tool".into(),
                ),
                () if !seen.insert(tool) => (
                    format!("`{name}` has two edges for the tool `{tool}`"),
                    "keep one, and lead on from its target".into(),
                ),
                () if described.as_ref().is_some_and(|described| !described.contains(&tool)) => (
                    format!("`{name}` does not describe the tool `{tool}`"),
                    format!("add `{tool}: {{description: …, schema: …}}` to its `tools`"),
                ),
                () => continue,
            };
            let fix: String = fix;
            findings.error("invalid_tool", place_of_line(graph.edges[edge].line).word(tool), message, fix);
        }
        for tool in described.into_iter().flatten().filter(|tool| node.takes_turns() && !seen.contains(tool)) {
            let (place, message) = (
                Place::top("config").join(name).join("tools").join(tool).key(),
                format!("the tool `{tool}` of `{name}` has no edge"),
            );
            findings.error("invalid_tool", place, message, format!("add `{name} >> TOOL {tool} >> NODE` to `flow`"));
        }
        if (node.is_function() || !seen.is_empty()) && node.policy.cache.is_some() {
            let message = match node.is_function() {
                true => format!("`{name}` is a durable function, which is never cached"),
                false => format!("when `{name}` gives a cached answer, none of its tools runs"),
            };
            let place = Place::top("config").join(name).join("policy").join("cache").key();
            findings.warning("misplaced_cache", place, message, "cache the steps inside it instead");
        }
    }
    graph.has_tools = graph.nodes.iter().any(|node| node.takes_turns());
    graph.has_functions = graph.nodes.iter().any(|node| node.is_function());
    graph.has_limits |= graph.has_functions;
}
