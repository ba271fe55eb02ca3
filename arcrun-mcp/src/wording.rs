//! Words each next step as a tool call.

use arcrun_core::NextAction;
use arcrun_core::internal::DEFAULT_NAMESPACE;
use serde_json::{Value, json};

use crate::catalog::PREFIX;

/// Such as `arcrun_get_skill({"slug":"language"})`.
pub(crate) fn call(tool: &str, arguments: Value) -> String {
    format!("{PREFIX}{tool}({arguments})")
}

pub(crate) fn word(action: &NextAction) -> String {
    let on = |tool, id: &str| call(tool, json!({"execution_id": id}));
    match action {
        NextAction::ListComponents => {
            "find one with arcrun_search_components, or see all with arcrun_list_components".into()
        }
        NextAction::ListExecutions => "see the ids with arcrun_list_recent_executions".into(),
        NextAction::ListPauses(id) => {
            format!(
                "only the first pauses are listed; page through all with {}",
                call("list_paused_executions", json!({"execution_id": id}))
            )
        }
        NextAction::ListWorkflows => {
            "see the names with arcrun_list_workflows, or store it with arcrun_push_workflow".into()
        }
        NextAction::ListSkills => "see the slugs with arcrun_list_skills".into(),
        NextAction::NextPage(cursor) => format!("there is more: repeat this call with \"cursor\": \"{cursor}\""),
        NextAction::StartWorker => "ask a person to start `arcrun worker`".into(),
        NextAction::ChooseStore => "ask a person to start the server with `--store PATH`".into(),
        NextAction::Follow(id) => {
            format!(
                "it continues in the server; wait for it with {}",
                call("get_execution_progress", json!({"execution_id": id, "wait_ms": 25_000}))
            )
        }
        NextAction::Status(id) => format!("look at it with {}", on("get_execution_progress", id)),
        NextAction::Trace(id) => format!("see each step with {}", on("get_execution_trace", id)),
        NextAction::Resume(id) => format!("resume it with {}", on("resume_execution", id)),
        NextAction::Retry(id) => format!(
            "redo what did not succeed, or was undone, with {}; add `yaml` for a fixed workflow, whose changed steps repeat their effects",
            on("retry_execution", id)
        ),
        NextAction::Cancel(id) => format!("stop it with {}", on("cancel_execution", id)),
        NextAction::SendEvent(name) => {
            format!("send its event with {} and `data`", call("send_event", json!({"name": name})))
        }
        NextAction::ListLimits => "see who holds the limit with arcrun_list_limits".into(),
        NextAction::Answer { execution_id, pause_id, .. } => format!(
            "answer with {} and `data`, a JSON value that fits the pause's `schema`; or give `fail`",
            call("resume_execution", json!({"execution_id": execution_id, "pause_id": pause_id}))
        ),
        NextAction::AskPerson { namespace, execution_id, pause_id, .. } => {
            ask_a_person(namespace, execution_id, pause_id)
        }
        NextAction::SettleDoubt { execution_id, pause_id, .. } => format!(
            "check whether the step had its effect, then call {}, or give `data` or `fail` as its result",
            call("resume_execution", json!({"execution_id": execution_id, "pause_id": pause_id, "rerun": true}))
        ),
        advice => advice.to_string(),
    }
}

/// The command that an agent passes on to a person, whichever interface the agent uses.
#[doc(hidden)]
pub fn ask_a_person(namespace: &str, execution_id: &str, pause_id: &str) -> String {
    // The agent chose the id, and a person will paste this into a shell.
    let [namespace, id] = [namespace, execution_id].map(|word| shlex::try_quote(word).unwrap_or_default());
    let place = if namespace == DEFAULT_NAMESPACE { String::new() } else { format!(" --namespace={namespace}") };
    let options = format!("--pause {pause_id} --data JSON");
    let words = if execution_id.starts_with('-') { format!("{options} -- {id}") } else { format!("{id} {options}") };
    format!("ask a person to run `arcrun{place} resume {words}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_for_a_person_keeps_any_id_one_word() {
        let words = |namespace, id| shlex::split(ask_a_person(namespace, id, "p1").split('`').nth(1).unwrap()).unwrap();
        assert_eq!(words("default", "a; $(b)"), ["arcrun", "resume", "a; $(b)", "--pause", "p1", "--data", "JSON"]);
        assert_eq!(
            words("my team", "-x"),
            ["arcrun", "--namespace=my team", "resume", "--pause", "p1", "--data", "JSON", "--", "-x"]
        );
    }
}
