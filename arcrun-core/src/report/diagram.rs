//! Draws a plan.

use std::collections::HashMap;

use super::{StepStatus, TraceStep};
use crate::plan::{Graph, Node, Plan, Relation};

/// A language for diagrams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiagramFormat {
    /// A Mermaid flowchart.
    Mermaid,
    /// Graphviz's DOT.
    Dot,
}

/// The colour of each status, by urgency.
const FILLS: [&str; 6] = ["#f8c9c4", "#fdeaa8", "#c5defb", "#c8ecd0", "#c9c9c9", "#eeeeee"];

/// A workflow's nodes and edges, for an adapter to draw.
#[derive(Debug, Clone)]
pub struct Sketch {
    /// Each node's name and component.
    pub nodes: Vec<(String, String)>,
    /// In the order of `flow`.
    pub edges: Vec<SketchEdge>,
}

/// An edge of a [`Sketch`].
#[derive(Debug, Clone)]
pub struct SketchEdge {
    /// By its place among the nodes.
    pub source: usize,
    /// The same.
    pub target: usize,
    /// The relation as it is written.
    pub label: String,
    /// `plain`, `failure`, `loop`, `undo` or `choice`.
    pub kind: &'static str,
}

impl Sketch {
    pub(crate) fn of(graph: &Graph) -> Self {
        let edges = graph.edges.iter().map(|edge| {
            let kind = match &edge.relation {
                Relation::OnSuccess => "plain",
                Relation::OnFail => "failure",
                Relation::Undo => "undo",
                relation if relation.has_body() => "loop",
                _ => "choice",
            };
            SketchEdge { source: edge.source, target: edge.target, label: edge.written.clone(), kind }
        });
        Self {
            nodes: graph.nodes.iter().map(|node| (node.name.to_string(), node.component().into())).collect(),
            edges: edges.collect(),
        }
    }
}

impl Plan {
    /// Its nodes and edges.
    #[doc(hidden)]
    pub fn sketch(&self) -> Sketch {
        Sketch::of(&self.0)
    }

    /// The workflow as a diagram. With the `steps` of a trace, each node shows where it stands.
    pub fn diagram(&self, format: DiagramFormat, steps: &[TraceStep]) -> String {
        let mut ranks = HashMap::new();
        for step in steps {
            let rank = step.status.urgency();
            ranks.entry(step.node.as_str()).and_modify(|best: &mut usize| *best = rank.min(*best)).or_insert(rank);
        }
        let nodes = self.0.nodes.iter().enumerate().map(|(id, node)| {
            let (status, fill) =
                ranks.get(&*node.name).map(|&rank| (StepStatus::BY_URGENCY[rank], FILLS[rank])).unzip();
            let label = format.label(&lines(node, status));
            match (format, fill) {
                (DiagramFormat::Mermaid, None) => format!("  n{id}[{label}]\n"),
                (DiagramFormat::Mermaid, Some(fill)) => {
                    format!("  n{id}[{label}]\n  style n{id} fill:{fill},color:#000\n")
                }
                (DiagramFormat::Dot, None) => format!("  n{id} [label={label}];\n"),
                (DiagramFormat::Dot, Some(fill)) => {
                    format!("  n{id} [label={label}, style=filled, fillcolor=\"{fill}\"];\n")
                }
            }
        });
        let edges = self.0.edges.iter().map(|edge| {
            let (source, target, label) = (edge.source, edge.target, format.label(std::slice::from_ref(&edge.written)));
            let is_undo = matches!(edge.relation, Relation::Undo);
            match (format, edge.relation.has_body()) {
                (DiagramFormat::Mermaid, _) if is_undo => format!("  n{source} -.->|{label}| n{target}\n"),
                (DiagramFormat::Dot, _) if is_undo => {
                    format!("  n{source} -> n{target} [label={label}, style=dashed];\n")
                }
                (DiagramFormat::Mermaid, false) => format!("  n{source} -->|{label}| n{target}\n"),
                (DiagramFormat::Mermaid, true) => format!("  n{source} ==>|{label}| n{target}\n"),
                (DiagramFormat::Dot, false) => format!("  n{source} -> n{target} [label={label}];\n"),
                (DiagramFormat::Dot, true) => format!("  n{source} -> n{target} [label={label}, style=bold];\n"),
            }
        });
        let body: String = nodes.chain(edges).collect();
        match format {
            DiagramFormat::Mermaid => format!("flowchart TD\n{body}"),
            DiagramFormat::Dot => format!("digraph \"{}\" {{\n  node [shape=box];\n{body}}}\n", self.name()),
        }
    }
}

fn lines(node: &Node, status: Option<StepStatus>) -> Vec<String> {
    let component = Some(node.component()).filter(|component| *component != &*node.name);
    [Some(node.name.to_string()), component.map(Into::into), status.map(|status| status.to_string())]
        .into_iter()
        .flatten()
        .collect()
}

impl DiagramFormat {
    /// Quotes lines of a user's text, so that they stay text.
    fn label(self, lines: &[String]) -> String {
        let escape = |c: char| match (self, c) {
            (_, c) if c.is_control() => " ".into(),
            (Self::Mermaid, '"' | '#' | '&' | '<' | '>' | '|' | '`' | '%') => format!("#{};", u32::from(c)),
            (Self::Dot, '"' | '\\') => format!("\\{c}"),
            (Self::Dot, '&') => "&amp;".into(),
            _ => c.to_string(),
        };
        let lines: Vec<String> = lines.iter().map(|line| line.chars().map(escape).collect()).collect();
        format!("\"{}\"", lines.join(if self == Self::Mermaid { "<br>" } else { "\\n" }))
    }
}
