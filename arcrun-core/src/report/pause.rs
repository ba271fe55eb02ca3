//! A pause as its caller sees it.

use serde::Serialize;
use serde_json::Value;

use crate::base::time;
use crate::model::{AnswerBy, NextAction, PauseKind};
use crate::state::OpenPause;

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
    /// The name of the event that it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    /// The execution of the `on_pause` workflow that it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook_id: Option<String>,
}

impl Pause {
    pub(crate) fn new(path: String, open: &OpenPause, expires_at: Option<time::Millis>) -> Self {
        let detail =
            |key: &str| open.details.as_ref().and_then(|details| details.get(key)).filter(|value| !value.is_null());
        Self {
            pause_id: open.head.id.clone(),
            path,
            kind: open.head.kind,
            prompt: detail("prompt").map(|prompt| prompt.as_text().into()),
            schema: detail("schema").map(|schema| schema.to_value()),
            answer_by: open.head.answer_by,
            expires_at: expires_at.map(time::rfc3339),
            task_id: open.head.task.clone(),
            event: open.head.event.as_ref().map(|awaited| awaited.name.clone()),
            hook_id: open.hook_id.clone(),
        }
    }

    /// What an agent can do about a pause that only a person answers.
    pub(crate) fn for_a_person(&self, namespace: &str, execution_id: &str) -> NextAction {
        let (namespace, execution_id) = (namespace.into(), execution_id.into());
        NextAction::AskPerson { namespace, execution_id, pause_id: self.pause_id.clone() }
    }

    pub(crate) fn next_action(&self, execution_id: &str) -> NextAction {
        let (execution_id, pause_id) = (execution_id.into(), self.pause_id.clone());
        match self.kind {
            PauseKind::Breakpoint => NextAction::Resume(execution_id),
            PauseKind::InDoubt => NextAction::SettleDoubt { execution_id, pause_id },
            PauseKind::Input | PauseKind::Callback | PauseKind::Event => NextAction::Answer { execution_id, pause_id },
        }
    }
}
