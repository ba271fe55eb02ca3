//! Checks the edges of `ON_UNDO`, and the nodes that they lead to.

use serde_json::Value;

use super::flow::place_of_line;
use crate::expr::Shape;
use crate::model::Format;
use crate::plan::{Graph, Relation};
use crate::yaml::{Findings, Place};

pub(super) fn check(graph: &mut Graph, findings: &mut Findings) {
    for edge in graph.edges.iter().filter(|edge| matches!(edge.relation, Relation::Undo)) {
        let (source, undo) = (&graph.nodes[edge.source], &graph.nodes[edge.target]);
        let (name, place) = (&undo.name, place_of_line(edge.line).word(&undo.name));
        let config = Place::top("config").join(name);
        if edge.position > 0 {
            let message = format!("`{}` has more than one undo", source.name);
            findings.error(
                "invalid_undo",
                place,
                message,
                "keep one, and let it call a child that has the other steps",
            );
        } else if undo.incoming.len() + undo.outgoing.len() > 1 {
            let message = format!("`{name}` is the undo of `{}`, and an undo has no other edge", source.name);
            let fix = "give each node an undo of its own; for more steps, let the undo call a child";
            findings.error("invalid_undo", place, message, fix);
        }
        if undo.runs_child() && matches!(undo.parameters.shape.at(&["wait"]), Some(Shape::Literal(Value::Bool(false))))
        {
            let message = format!("`{name}` is an undo, so it must wait for its child to know that it is done");
            findings.error("invalid_undo", config.join("wait").key(), message, "remove `wait: false`");
        }
        if undo.policy.cache.is_some() {
            let message = format!("`{name}` is an undo, which is never cached");
            findings.warning("cached_undo", config.join("policy").join("cache").key(), message, "remove `cache`");
        }
    }
    for undo in graph.nodes.iter_mut().filter(|node| node.undoes.is_some()) {
        (undo.policy.cache, graph.has_undos, graph.format) = (None, true, graph.format.max(Format::SECOND));
    }
}
