//! Checks the command lines of nodes, and lists their programs, which the operator must allow.

use serde_json::Value;

use super::interpreters::sources_after;
use super::nodes::Site;
use crate::base::json;
use crate::component::ParameterKind;
use crate::expr::Shape;
use crate::plan::{Graph, NodeId};
use crate::yaml::Findings;

pub(super) fn read(graph: &mut Graph, id: NodeId, site: &Site<'_>, findings: &mut Findings) {
    let node = &graph.nodes[id];
    let kinds = node.binding().into_iter().flat_map(|binding| &binding.kinds);
    for (key, _) in kinds.filter(|(_, kind)| **kind == ParameterKind::Command) {
        let is_written =
            |at: usize| matches!(node.parameters.shape.at(&[key, &at.to_string()]), Some(Shape::Literal(_)));
        let place = site.place.join(key);
        let arguments = match site.entry.get(key) {
            Some(Value::Array(arguments)) if is_written(0) => Vec::from_iter(arguments.iter().map(json::as_text)),
            Some(Value::Array(_) | Value::String(_)) => {
                let message =
                    format!("the `{key}` of node `{}` must be a list that names its program outright", site.name);
                let fix = r#"write it like [python3, job.py, "{{input.day}}"]; there is no shell to split a line"#;
                findings.error("invalid_parameter", place, message, fix);
                continue;
            }
            _ => continue,
        };
        for source in (0..arguments.len()).flat_map(|at| sources_after(&arguments, at)).filter(|at| !is_written(*at)) {
            let message = format!(
                "node `{}` has a template in the source of a script, where a value could run as code",
                site.name
            );
            let fix = r#"pass the value in `env`: {argv: [sh, -c, 'echo "$TEXT"'], env: {TEXT: "{{input.text}}"}}"#;
            findings.error("template_in_script", place.join(source), message, fix);
        }
        graph.programs.extend(arguments.first().map(ToString::to_string));
    }
}
