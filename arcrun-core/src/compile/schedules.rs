//! Reads the schedule of each `cron` node.

use super::flow::place_of_node;
use crate::base::cron::{self, Schedule};
use crate::base::json::Json;
use crate::base::schema;
use crate::component::CRON;
use crate::expr::{Shape, walk};
use crate::plan::Graph;
use crate::yaml::{Findings, Place};

pub(super) fn read(graph: &mut Graph, findings: &mut Findings) {
    for (id, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.component_identity() == CRON) {
        let (name, parameters) = (&node.name, &node.parameters.shape);
        let place = |key: &str| Place::top("config").join(name).join(key);
        if let Some(key) = parameters.keys().find(|key| matches!(parameters.at(&[key]), Some(Shape::Text(_)))) {
            let message =
                format!("the `{key}` of node `{name}` holds a template, and a schedule is fixed before any run");
            findings.error("invalid_parameter", place(key), message, "write the value itself");
            continue;
        }
        // The contract has reported one that is missing.
        let Some(expression) = parameters.literal_text("cron_expr") else { continue };
        if cron::restricts_both_days(expression) {
            let message = format!(
                "`{name}` limits both the day of the month and the weekday, so it fires when either fits; \
                 other crons may need both to fit"
            );
            let fix = "write `*` in one of the two fields, and test the other day in the workflow";
            findings.warning("ambiguous_schedule", place("cron_expr"), message, fix);
        }
        match Schedule::new(expression, |key| parameters.literal_text(key)) {
            Err(invalid) => {
                let message = format!("the `{}` of node `{name}` {}", invalid.key, invalid.problem);
                findings.error("invalid_parameter", place(invalid.key), message, invalid.fix);
            }
            Ok(schedule) if node.incoming.is_empty() => {
                if let Some((first, _)) = graph.schedules.first() {
                    let message =
                        format!("a tick of either `{first}` or `{name}` runs the whole workflow, and so both");
                    findings.warning(
                        "shared_schedule",
                        place_of_node(graph, id),
                        message,
                        "give each job a workflow of its own",
                    );
                } else if let Some(problem) = refusal_of_no_input(graph) {
                    let message = format!("a tick of `{name}` has no input, which `input_schema` refuses: {problem}");
                    findings.error(
                        "invalid_schema",
                        Place::top("input_schema").key(),
                        message,
                        "give each required key a `default`",
                    );
                } else if let Some(path) = missing_in_limit_key(graph) {
                    let message =
                        format!("a tick of `{name}` has no input, so `{path}` in the key of its `limit` has no value");
                    findings.error("invalid_policy", Place::top("limit").join("key"), message, "add `| default(…)`");
                }
                graph.schedules.push((name.clone(), schedule));
            }
            Ok(_) => {
                let message =
                    format!("an edge leads to the `cron` node `{name}`, so it starts nothing and passes at once");
                findings.warning("idle_schedule", place_of_node(graph, id), message, "remove that edge, or use `wait`");
            }
        }
    }
}

fn refusal_of_no_input(graph: &Graph) -> Option<String> {
    let (written, schema) = graph.input_schema.as_ref()?;
    schema.check(&schema::with_defaults(written, &Json::of(&serde_json::json!({}))).to_value()).err()
}

fn missing_in_limit_key(graph: &Graph) -> Option<String> {
    let nothing = Json::of(&serde_json::json!({}));
    let input = graph.input_schema.iter().fold(nothing, |input, (written, _)| schema::with_defaults(written, &input));
    let mut missing = None;
    graph.limit.as_ref()?.key.shape.each_placeholder(&Place::default(), &mut |placeholder, _| {
        let path = placeholder.path().filter(|path| path.root() == "input" && !placeholder.has_default());
        missing = missing.take().or(path.filter(|path| walk(&input, path.rest()).is_err()).map(ToString::to_string));
    });
    missing
}
