//! A tool's reply as the agent gets it: within its bounds, and with a tool to call next.

use arcrun_core::Error;
use arcrun_core::internal::{Json, Reply};
use serde_json::json;

use crate::bounds;
use crate::catalog::{PREFIX, spec_of};
use crate::wording::{call, word};

/// These give a document that was asked for by name, which comes whole.
const UNBOUNDED: [&str; 4] = ["get_onboarding", "get_skill", "get_workflow", "get_component_contract"];

pub(crate) fn render(tool: &str, mut reply: Reply) -> Json {
    reply.error = reply.error.map(with_a_tool_to_call);
    let name = spec_of(tool).map_or("", |spec| &spec.name);
    if reply.error.is_none() && UNBOUNDED.contains(&name) {
        return reply.into_json(word);
    }
    let id = reply.data.get("execution").unwrap_or_else(|| reply.data.clone()).get_or_null("execution_id");
    let how_to_read_on = match (id.as_str(), name) {
        (Some(id), _) => {
            format!("read it whole with {}", call("get_execution_trace", json!({"execution_id": id, "path": "$"})))
        }
        (_, "get_execution_trace") => "give a step's `path` to read it whole".into(),
        (_, "list_paused_executions") => "read one whole with arcrun_get_execution_trace and the `path` `$`".into(),
        (_, "kbdb_search") => "read one whole with arcrun_kbdb_get_block".into(),
        _ if reply.data.get("diagnostics").is_some() => "fix these, and check it again for the rest".into(),
        (_, "diff_workflow" | "push_workflow") => "arcrun_get_workflow gives the stored text whole".into(),
        _ => "a person can see all of it with the same command of the CLI".into(),
    };
    bounds::fit(&reply.into_json(word), &how_to_read_on)
}

fn with_a_tool_to_call(error: Error) -> Error {
    if error.message().starts_with("the workflow") && !error.diagnostics().is_empty() {
        let reference = call("get_skill", json!({"slug": "language"}));
        error.or(format!("check the fixed text with arcrun_validate_yaml; the reference is {reference}"))
    } else if error.next_actions().iter().any(|action| word(action).contains(PREFIX)) {
        error
    } else {
        error.or("if that does not help, see arcrun_get_onboarding, or report it with arcrun_report_feedback")
    }
}
