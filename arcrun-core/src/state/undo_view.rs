//! Renders an undo from what its step could see.
//!
//! A retry may bring a new definition of an undo that failed. So the templates go by names, and may be those of another plan.

use std::collections::BTreeMap;

use super::view::{View, render};
use super::{State, StepId};
use crate::base::json::Json;
use crate::expr::{Absent, Found, Lookup, Path, Rendered, walk_output};
use crate::plan::{NodeId, Root, Stage, TOP, Templated};

/// The parameters of an undo and the key of its limit, or why it has none.
pub(crate) type UndoCall = Result<(Rendered, Option<String>), String>;

struct UndoView<'a> {
    step: &'a StepId,
    output: Option<&'a Json>,
    /// What the step saw.
    then: &'a View<'a>,
    /// The top level of the generation that defines the undo.
    now: &'a View<'a>,
    roots: &'a BTreeMap<String, Root>,
}

impl State {
    /// The call of the node `undo` of `definition`, for a step that is about to end with `output`.
    pub fn undo_call(&self, step: &StepId, output: Option<&Json>, definition: &Self, undo: NodeId) -> Option<UndoCall> {
        let (then, now, node) = (&self.view(step)?, &definition.top_view(), &definition.graph().nodes[undo]);
        let render = |templated: &Templated| {
            render(templated, &UndoView { step, output, then, now, roots: &templated.roots }, self.origin.clock)
        };
        let key = node.limit.as_ref().map(|limit| super::view::limit_key(render(&limit.key))).transpose();
        Some(render(&node.parameters).and_then(|parameters| Ok((parameters, key?))))
    }
}

impl Lookup for UndoView<'_> {
    fn lookup(&self, path: &Path) -> Found {
        let (graph, keys) = (self.then.graph(), path.rest());
        let lineage = &graph.scopes[graph.nodes[self.step.node].scope].lineage;
        let is_in_sight =
            |node: &&NodeId| graph.nodes[**node].scope == TOP || lineage.contains(&graph.nodes[**node].scope);
        let missing = || Absent::Missing { unread: keys.len(), instead: "has no output".into() };
        match self.roots.get(path.root()) {
            Some(Root::Node(stage)) => match *graph.by_name.get(path.root()).filter(is_in_sight).ok_or_else(missing)? {
                node if node == self.step.node => walk_output(self.output.ok_or_else(missing)?, keys),
                node => self.then.node_output(Stage { node, loops: stage.loops }, keys),
            },
            Some(&Root::Item(body)) => {
                let depth = self.now.graph().scopes[body].lineage.len() - 1;
                self.then.item(*lineage.get(depth).ok_or_else(missing)?, keys)
            }
            _ => self.now.resolve(self.roots, path),
        }
    }
}
