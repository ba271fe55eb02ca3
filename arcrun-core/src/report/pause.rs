//! A pause as its caller sees it.

use serde::Serialize;
use serde_json::Value;

use crate::base::{json, time};
use crate::model::{AnswerBy, NextAction, PauseKind};
use crate::state::OpenPause;
use crate::store::block_kinds::DEFAULT_NAMESPACE;

/// A step that waits for an answer.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pause {
    /// The id that an answer names.
    pub pause_id: String,
    /// The step. One inside a child follows the path of the step that runs the child, as in `call/ask`.
    pub path: String,
    /// Why it waits.
    pub kind: PauseKind,
    /// What is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The JSON Schema that an answer must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// Who may answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer_by: Option<AnswerBy>,
    /// When the step fails for want of an answer, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    /// The task whose callback it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
}

impl Pause {
    pub(crate) fn new(path: String, open: &OpenPause, expires_at: Option<time::Millis>) -> Self {
        let detail =
            |key: &str| open.details.as_ref().map(|details| &details.value()[key]).filter(|value| !value.is_null());
        Self {
            pause_id: open.head.id.clone(),
            path,
            kind: open.head.kind,
            prompt: detail("prompt").map(|prompt| json::as_text(prompt).into()),
            schema: detail("schema").cloned(),
            answer_by: open.head.answer_by,
            expires_at: expires_at.map(time::rfc3339),
            task_id: open.head.task.clone(),
        }
    }

    /// What an agent can do about a pause that only a person answers.
    pub(crate) fn for_a_person(&self, namespace: &str, execution_id: &str) -> NextAction {
        // The agent chose the id, and a person will paste this into a shell.
        let [namespace, id] = [namespace, execution_id].map(|word| shlex::try_quote(word).unwrap_or_default());
        let place = if namespace == DEFAULT_NAMESPACE { String::new() } else { format!(" --namespace={namespace}") };
        let options = format!("--pause {} --data JSON", self.pause_id);
        let words =
            if execution_id.starts_with('-') { format!("{options} -- {id}") } else { format!("{id} {options}") };
        format!("ask a person to run `arcrun{place} resume {words}`").into()
    }

    pub(crate) fn next_action(&self, execution_id: &str) -> NextAction {
        let (execution_id, pause_id) = (execution_id.into(), self.pause_id.clone());
        match self.kind {
            PauseKind::Breakpoint => NextAction::Resume(execution_id),
            PauseKind::InDoubt => NextAction::SettleDoubt { execution_id, pause_id },
            PauseKind::Input | PauseKind::Callback => NextAction::Answer { execution_id, pause_id },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_for_a_person_keeps_any_id_one_word() {
        let head = crate::journal::PauseHead::new("p1".into(), PauseKind::Input);
        let pause = Pause::new("ask".into(), &OpenPause { head, details: None, held: Vec::new() }, None);
        let words = |namespace, id| {
            shlex::split(pause.for_a_person(namespace, id).to_string().split('`').nth(1).unwrap()).unwrap()
        };
        assert_eq!(words("default", "a; $(b)"), ["arcrun", "resume", "a; $(b)", "--pause", "p1", "--data", "JSON"]);
        assert_eq!(
            words("my team", "-x"),
            ["arcrun", "--namespace=my team", "resume", "--pause", "p1", "--data", "JSON", "--", "-x"]
        );
    }
}
