//! Which edges an output takes.

use crate::expr::Absent;
use crate::journal::{EdgeState, EdgeStates};
use crate::plan::{EdgeId, Graph, Relation};
use crate::state::StageOutput;

/// Settles `edges` in order, up to the first loop that runs; those after it wait for its end.
pub(super) fn edge_states(
    graph: &Graph,
    edges: &[EdgeId],
    seen: StageOutput<'_>,
    failed: bool,
) -> Result<EdgeStates, String> {
    let relations = || edges.iter().map(|&edge| &graph.edges[edge].relation);
    let taken_if = |taken| if taken { EdgeState::Taken } else { EdgeState::Skipped };
    if failed {
        let is_handled = relations().any(Relation::handles_failure);
        let edge_state =
            |relation: &Relation| if is_handled { taken_if(relation.handles_failure()) } else { EdgeState::Broken };
        return Ok(relations().map(edge_state).collect());
    }
    let mut edge_states = EdgeStates::new();
    for relation in relations() {
        let taken = match relation {
            Relation::OnFail | Relation::Undo | Relation::Tool { .. } => Ok(false),
            Relation::Branch(name) => branch(seen).map(|branch| branch.as_ref() == Some(name)),
            Relation::If(condition) => condition.test(&seen),
            _ => Ok(true),
        };
        edge_states.push(match taken {
            Ok(taken) => taken_if(taken),
            // A preview shows every way that the run could go.
            Err(Absent::Unknown) => EdgeState::Taken,
            Err(absent) => return Err(absent.into_reason()),
        });
        if relation.is_loop() {
            break;
        }
    }
    Ok(edge_states)
}

fn branch(seen: StageOutput<'_>) -> Result<Option<String>, Absent> {
    for keys in [&["data", "branch"][..], &["branch"], &["data", "result"], &["result"]] {
        match seen.read(&keys.iter().map(|key| (*key).into()).collect::<Vec<_>>()) {
            Ok(value) if value.as_bool().is_some() || (keys.ends_with(&["branch"]) && !value.is_null()) => {
                return Ok(Some(value.as_text().into()));
            }
            Ok(_) | Err(Absent::Missing { .. }) => {}
            Err(absent) => return Err(absent),
        }
    }
    Ok(None)
}
